"""French text for the lessons' checker, keyed by the English text."""

CATALOG = {
    "A local gradient must be a plain number, such as b.data, and not a node.": (
        "Une pente doit être un simple nombre, comme b.data, et non un nœud."
    ),
    "{} must work too, with a plain number.": "{} doit fonctionner aussi, avec un simple nombre.",
    "To do: complete the cell above, run it, then run this one again.": (
        "À faire : complétez la cellule précédente, exécutez-la, puis relancez celle-ci."
    ),
    "✓ That is right.": "✓ C'est juste.",
    "✗ Not yet. {}": "✗ Pas encore. {}",
    "Your code raised an exception.\n{}": "Votre code s'arrête sur une erreur.\n{}",
    "Your function returns nothing. Is a `return` missing?": (
        "Votre fonction ne renvoie rien. Manque-t-il un `return` ?"
    ),
    "The answer must be numeric, got {}.": ("La réponse doit être faite de nombres, et vaut {}."),
    "Python writes decimals with a point, as in 0.2. A comma separates two numbers.": (
        "En Python, les décimales suivent un point, comme dans 0.2. Une virgule sépare deux "
        "nombres."
    ),
    "The shape must be {}, got {}.": "La forme doit être {}, et non {}.",
    "{} is too large.": "{} est trop grand.",
    "{} is too small.": "{} est trop petit.",
    "{} is close: give more digits.": "{} est proche : donnez plus de chiffres.",
    "{} gives {}, and should give {}.": "{} donne {}, au lieu de {}.",
    "The score is {} %, and it must reach {} %.": "Le score est de {} %, et doit atteindre {} %.",
    "At index {}: {}": "À l'indice {} : {}",
    "The largest error is at index {}.": "Le plus grand écart est à l'indice {}.",
    "Your answer contains {}, an unknown name.": "Votre réponse contient {}, un nom inconnu.",
    "Your function returns {}, which is not what the exercise asks for.\nDetail: {}": (
        "Votre fonction renvoie {}, ce qui ne correspond pas à l'énoncé.\nDétail : {}"
    ),
    "The check could not run. Run the cells above again, in order, then this one.\n{}": (
        "La vérification n'a pas pu se faire. Réexécutez dans l'ordre les cellules précédentes, "
        "puis celle-ci.\n{}"
    ),
    "Your function never calls backward().": "Votre fonction n'appelle jamais backward().",
    "The weights receive no gradient. Compute the loss with nodes, not .data.": (
        "Les poids ne reçoivent aucun gradient. Calculez le coût avec les nœuds, sans .data."
    ),
    "The weights have not changed. Write `weight.data -= …`, before resetting the "
    "gradients: `weight -= …` only creates a new node.": (
        "Les poids n'ont pas changé. Écrivez `poids.data -= …`, avant de remettre les gradients à "
        "zéro : `poids -= …` ne fait que créer un nouveau nœud."
    ),
    "The gradients accumulate from one step to the next. Reset them to zero.": (
        "Les gradients s'accumulent d'un pas à l'autre. Remettez-les à zéro."
    ),
    "Check the sign and the size of the update, and the number of steps.": (
        "Vérifiez le signe et la taille de la correction, ainsi que le nombre de pas."
    ),
    "USPS digits (U.S. Postal Service; Le Cun et al., 1990).": (
        "Chiffres USPS (U.S. Postal Service ; Le Cun et al., 1990)."
    ),
    "Only {} was found, so part of it is held out for testing.": (
        "Seul {} est présent : une partie en est réservée au test."
    ),
    "No USPS file: 8 × 8 digits from scikit-learn (E. Alpaydin and C. Kaynak, UCI).": (
        "Pas de fichier USPS : chiffres 8 × 8 de scikit-learn (E. Alpaydin et C. Kaynak, UCI)."
    ),
}
