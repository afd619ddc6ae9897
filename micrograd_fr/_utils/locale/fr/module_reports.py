"""French text for check_module, check_loss and check_network, keyed by the English text."""

CATALOG = {
    # Mistakes
    (
        "Only the Jacobian's diagonal is used. Each output depends on every input: sum over all the"
        " outputs."
    ): (
        "Seule la diagonale de la jacobienne est utilisée. Chaque sortie dépend de toutes les "
        "entrées : sommez sur toutes les sorties."
    ),
    "The sign is wrong.": "Le signe est faux.",
    "A constant factor: the result is {} times the expected value.": (
        "Un facteur constant : le résultat vaut {} fois ce qu'il devrait."
    ),
    "A transpose is missing or superfluous.": "Il y a une transposée en moins ou en trop.",
    "The gradient is overwritten instead of accumulated: use +=.": (
        "Le gradient est écrasé au lieu d'être accumulé : utilisez +=."
    ),
    "The shape is wrong.": "La forme est fausse.",
    "Its argument is modified in place. Work on a copy.": (
        "Son argument est modifié sur place. Travaillez sur une copie."
    ),
    "The gradient is not reset to zero.": "Le gradient n'est pas remis à zéro.",
    "The step must start from the current weights: use -=.": (
        "Le pas doit partir des poids actuels : utilisez -=."
    ),
    "The result is zero, but the expected value is not.": "Le résultat est nul, à tort.",
    "The weights do not change.": "Les poids ne bougent pas.",
    "It returns None. Is its body still `pass`, or is a `return` missing?": (
        "Elle ne renvoie rien. Est-elle restée à `pass`, ou manque-t-il un `return` ?"
    ),
    "It raises {}": "Erreur : {}",
    "The result is not an array of real numbers.": "Le résultat n'est pas un tableau de réels.",
    "The result is inf or NaN.": "Le résultat vaut inf ou NaN.",
    "The derivative confuses the input of forward with its output.": (
        "La dérivée confond l'entrée et la sortie de forward."
    ),
    "delta is not used: the result must be multiplied by it.": (
        "delta est oublié : il faut multiplier le résultat par delta."
    ),
    "A sum is taken over the wrong axis. The examples are along axis 0.": (
        "Une somme porte sur le mauvais axe. Les exemples sont sur l'axe 0."
    ),
    "Where windows overlap, the last one overwrites the others: use +=.": (
        "Là où les fenêtres se chevauchent, la dernière écrase les autres : utilisez +=."
    ),
    (
        "This is correct only as half of a pair: a softmax that returns delta, with a cross-entropy"
        " that returns p − y. Check them together, with check_network."
    ): (
        "Ce n'est juste qu'en couple : un softmax qui renvoie delta, avec une entropie croisée qui "
        "renvoie p − y. Vérifiez-les ensemble, avec check_network."
    ),
    "The result differs from that of {}.": "Le résultat n'est pas celui de {}.",
    "It disagrees with forward, so one of the two is wrong. like= tells which.": (
        "Elle contredit forward : l'une des deux est fausse. like= dira laquelle."
    ),
    (
        "Each module is correct in isolation, but the network's gradient is not. Check the order of"
        " the calls, the input that each one receives, and any object that is used twice."
    ): (
        "Chaque module est juste, mais pas leur gradient. Regardez l'ordre des appels, l'entrée "
        "donnée à chacun, et tout objet utilisé deux fois."
    ),
    "It uses data from an earlier batch. Does forward clear its list of inputs?": (
        "Un reste d'un lot précédent est utilisé. forward vide-t-elle sa liste d'entrées ?"
    ),
    "forward is correct, and this is not its derivative.": (
        "forward est juste, et ceci n'en est pas la dérivée."
    ),
    # Remarks
    "Warning|in a report": "Attention",
    "Two calls on the same input differ, as in dropout, so it cannot be checked.": (
        "Deux appels sur la même entrée diffèrent, comme avec le dropout : on ne peut rien "
        "vérifier."
    ),
    "Some outputs are too close to 0 or 1 to check the network's gradient. Use smaller weights.": (
        "Des sorties sont trop près de 0 ou de 1 pour vérifier le gradient entier. Prenez des "
        "poids plus petits."
    ),
    (
        "This is an unsupported interface. Write the course's methods, or a backward(delta) that "
        "returns ∂L/∂input and stores the other gradients in attributes."
    ): (
        "Cette interface n'est pas prise en charge. Écrivez les méthodes du cours, ou un "
        "backward(delta) qui renvoie ∂L/∂input et range les autres gradients dans des attributs."
    ),
    "The rows of a batch depend on one another, which only batch normalization needs.": (
        "Les lignes d'un lot dépendent les unes des autres, ce que seule une batch norm devrait "
        "faire."
    ),
    "Some outputs are constant for every input: {} in each example.": (
        "Certaines sorties sont constantes, quelle que soit l'entrée : {} par exemple du lot."
    ),
    "A convention, not a mistake": "Une convention, pas une erreur",
    "It takes the mean over the batch, where the course sums. Only the step size changes.": (
        "C'est une moyenne sur le lot, là où le cours fait une somme. Seule la taille du pas "
        "change."
    ),
    "It returns one loss for the batch, where the course returns one per example.": (
        "Il y a un seul nombre pour le lot, là où le cours en donne un par exemple."
    ),
    "It returns one loss per output, where the course sums them for each example.": (
        "Il y a un nombre par sortie, là où le cours les somme pour chaque exemple."
    ),
    "It is {} times the reference loss. Only the step size changes.": (
        "Ce coût vaut {} fois le nôtre. Seule la taille du pas change."
    ),
    "The last module and the loss are correct as a pair, though neither is correct alone.": (
        "Le dernier module et le coût sont justes ensemble, bien qu'aucun ne le soit seul."
    ),
    "Advice": "Conseil",
    "Check it with other strides too, and with windows that overlap (stride < k_size).": (
        "Vérifiez-le aussi avec d'autres pas, et des fenêtres qui se chevauchent (stride < k_size)."
    ),
    # Titles
    ": all correct": " : tout est juste",
    ": needs fixing": " : à corriger",
    ": not checkable": " : non vérifiable",
    ": backward agrees with forward": " : les dérivées sont bien celles de forward",
    ": backward agrees with forward, which looks suspicious": (
        " : les dérivées sont celles de forward, qui est suspecte"
    ),
    " (found at perturbed inputs and weights)": " (vu avec d'autres entrées et poids)",
    "No mistake was found.": "Aucune erreur trouvée.",
    "No mistake was found, but a part could not be checked.": (
        "Aucune erreur trouvée, mais une partie n'a pas pu être vérifiée."
    ),
    "The first mistake is in {}.": "Le premier en cause est : {}.",
    "the whole network": "le réseau entier",
    # The table of methods
    "method": "méthode",
    "element|of an array": "coefficient",
    "expected": "attendu",
    "received": "obtenu",
    "result|of a check": "verdict",
    "runs, but only like= can check it": "s'exécute, mais seul like= peut la vérifier",
    "not checked": "non vérifié",
    # Templates
    "Code that reproduces the mistake in {}": "Code qui reproduit l'erreur de {}",
    "in {}, line {}": "dans {}, ligne {}",
    "{}: {}": "{} : {}",
}
