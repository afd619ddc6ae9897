"""French text for check_engine, keyed by the English text."""

CATALOG = {
    # Mistakes
    "It assigns a gradient with =, which discards the contributions of other paths. Use +=.": (
        "Un gradient est affecté avec =, ce qui perd l'apport des autres chemins. Utilisez +=."
    ),
    "When both operands are the same node, it must receive both contributions.": (
        "Quand les deux opérandes sont le même nœud, il doit recevoir les deux contributions."
    ),
    "It propagates no gradient. Are its parents and its backward rule stored?": (
        "Aucun gradient ne remonte. Les parents et la règle de dérivation sont-ils enregistrés ?"
    ),
    "backward does not reach its ancestors. Store each operand as a parent.": (
        "backward n'atteint pas les nœuds en amont. Enregistrez chaque opérande comme parent."
    ),
    "One of its operands receives no gradient.": "L'un des opérandes ne reçoit pas de gradient.",
    "The exponent receives no gradient. Compute it, or accept only constant exponents.": (
        "L'exposant ne reçoit pas de gradient. Donnez-lui-en un, ou n'y acceptez que des nombres."
    ),
    "Its local gradient has the wrong sign.": "La dérivée locale a le mauvais signe.",
    "Its local gradient is wrong.": "La dérivée locale est fausse.",
    "Each operand receives the gradient of the other.": (
        "Chaque opérande reçoit le gradient destiné à l'autre."
    ),
    "The local gradient must be multiplied by the gradient of the result.": (
        "Il faut multiplier la dérivée locale par le gradient du résultat."
    ),
    "The gradient that a node propagates must be multiplied by the local gradient.": (
        "Ce qu'un nœud transmet doit être multiplié par la dérivée locale."
    ),
    "Its result is wrong.": "Le résultat est faux.",
    "Its operands are swapped: in a reflected method, self is the right operand.": (
        "Les opérandes sont inversés : dans une méthode réfléchie, self est à droite."
    ),
    "It modifies one of its operands. It must return a new node.": (
        "Un opérande est modifié. Il faut créer un nouveau nœud."
    ),
    "It returns {} instead of a node. Is a `return` missing?": (
        "On obtient {} au lieu d'un nœud. Manque-t-il un `return` ?"
    ),
    "The gradient of a new node must be 0.": "Le gradient d'un nouveau nœud doit valoir 0.",
    "The gradient of the output must be set to 1 before any gradient is propagated.": (
        "Il faut mettre le gradient de la sortie à 1 avant de propager quoi que ce soit."
    ),
    (
        "Two nodes with equal data count as one in a set, so one of them may be skipped. Remove "
        "__eq__ and __hash__, or store id(node) in the set. Then check the order again."
    ): (
        "Deux nœuds de même valeur n'en font qu'un dans un ensemble, et l'un peut être sauté. "
        "Retirez __eq__ et __hash__, ou rangez id(noeud) dans l'ensemble. Revérifiez ensuite "
        "l'ordre."
    ),
    "It does not run the backward rules of the nodes.": (
        "Les règles de dérivation des nœuds ne sont pas appliquées."
    ),
    (
        "The nodes are visited in the wrong order, or more than once. Each must propagate its "
        "gradient once, after all the nodes that use it: use reverse topological order."
    ): (
        "Les nœuds sont visités dans un mauvais ordre, ou plusieurs fois. Chacun doit transmettre "
        "son gradient une fois, après tous ceux qui l'utilisent : suivez un ordre topologique à "
        "l'envers."
    ),
    "It does not finish. Look for an infinite loop: {}": (
        "Le calcul ne se termine pas. Cherchez une boucle infinie : {}"
    ),
    (
        "The gradient of a node other than the output is reset to 1, as by a recursive call. Set "
        "it once, on the output only, then visit the nodes in reverse topological order."
    ): (
        "Le gradient d'un autre nœud que la sortie est remis à 1, comme par un appel récursif. "
        "Mettez-le à 1 une seule fois, sur la sortie, puis suivez un ordre topologique à l'envers."
    ),
    (
        "An earlier backward() affects the next graph. Create the list and the set of visited "
        "nodes anew in each call."
    ): (
        "Un backward() précédent influe sur le graphe suivant. Recréez à chaque appel la liste et "
        "l'ensemble des nœuds visités."
    ),
    # Limitations
    "Not defined, so a number cannot be the left operand: {}": (
        "Non défini, donc un nombre ne peut pas être l'opérande de gauche : {}"
    ),
    (
        "A leaf has no gradient by default, so leaves were created with {}. To create them "
        "otherwise, pass a factory in place of the class."
    ): (
        "Par défaut, une feuille n'a pas de gradient : les feuilles ont donc été créées avec {}. "
        "Pour les créer autrement, passez une fonction à la place de la classe."
    ),
    "Limitations, which are not mistakes:": "Des limites, qui ne sont pas des erreurs :",
    "Not supported: {}": "Non pris en charge : {}",
    "A graph of depth 3,000 exceeds the recursion limit in backward.": (
        "Un graphe de 3 000 étapes est trop profond pour la récursion de backward."
    ),
    "A second backward() compounds the gradients left in the intermediate nodes.": (
        "Un second backward() repart des gradients restés dans les nœuds intermédiaires."
    ),
    "Some gradients are nodes instead of plain numbers.": (
        "Certains gradients sont des nœuds, et non de simples nombres."
    ),
    "Overflows: {}": "Dépasse la capacité des flottants : {}",
    # Titles and summary
    ": no mistake found": " : aucune erreur trouvée",
    ": incomplete": " : à compléter",
    "✓ Correct: {}": "✓ Juste : {}",
    "To check once the rest works: {}": "À vérifier quand le reste marchera : {}",
    "Correct once the operations that they use are fixed: {}": (
        "Juste dès que les opérations utilisées seront corrigées : {}"
    ),
    "Not checked: {}": "Non vérifié : {}",
    " (not checked: {})": " (non vérifié : {})",
    "Still to write: {}": "Reste à écrire : {}",
    # Counterexamples
    "✗ {}: {}": "✗ {} : {}",
    "The result depends on the order of a set, so this fixes one.": (
        "Le résultat dépend de l'ordre d'un ensemble : on en fixe donc un."
    ),
    "gives {}, expected {}": "donne {}, au lieu de {}",
    "✗ should be {}": "✗ attendu : {}",
    "∇: your gradients. The first wrong one is marked.": (
        "∇ : vos gradients. Le premier qui est faux est marqué."
    ),
}
