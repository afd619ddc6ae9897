"""French text for slides, worksheets and grading, keyed by the English text."""

CATALOG = {
    "Forward pass: {}": "Propagation : {}",
    "Backward pass: {}": "Rétropropagation : {}",
    "Backpropagation by hand": "La rétropropagation à la main",
    "Name:": "Nom :",
    "Given:": "Données :",
    "Forward pass": "Propagation",
    "Backward pass": "Rétropropagation",
    "three significant digits": "trois chiffres significatifs",
    "Worked solution": "Solution détaillée",
    "An answer from rounded values may differ slightly.": (
        "Un résultat calculé avec des valeurs arrondies peut différer un peu."
    ),
    "Use tanh′ = 1 − tanh², tanh(−a) = −tanh(a) and:  {}.": (
        "On donne tanh′ = 1 − tanh², tanh(−a) = −tanh(a) et :  {}."
    ),
    "Variant {}": "Sujet {}",
    "Answer key for variant {} (seed {})": "Corrigé du sujet {} (graine {})",
    "{}, cell {}": "{}, cellule {}",
    "Skipped {}: {}": "Partie ignorée, {} : {}",
    "Graded {} from {}.": "Classe notée : {}, dans {}.",
    "It is not implemented.": "Cette partie n'est pas écrite.",
    "It cannot be checked: {}": "La vérification est impossible : {}",
    "No class of your own was found among: {}.": (
        "Aucune classe écrite par vous n'a été trouvée parmi : {}."
    ),
    "The code did not finish within {} s. Look for an infinite loop.": (
        "Le code ne s'est pas terminé en {} s. Cherchez une boucle infinie."
    ),
    "The code ended its process before the checks did (exit code {}).": (
        "Le code a arrêté son processus avant la fin des vérifications (code de sortie {})."
    ),
    "✓ correct|mark": "✓ juste",
    "✗ has a mistake": "✗ contient une erreur",
    "✗ repeats a mistake that is already counted": "✗ répète une erreur déjà comptée",
    "– cannot be checked until the rest works": "– invérifiable tant que le reste est faux",
    "– not implemented": "– à écrire",
    "full marks": "tous les points",
    "needs fixing|submission": "à corriger",
    "timed out": "délai dépassé",
    "could not be checked": "vérification impossible",
    "Class summary": "Bilan de la classe",
    "Submissions graded: {} of {}.": "Rendus notés : {} sur {}.",
    "Most frequent mistakes": "Erreurs les plus fréquentes",
    "Submissions": "Rendus",
    "Submission": "Rendu",
    "Students": "Étudiants",
    "Part": "Partie",
    "Mistake": "Erreur",
    "Points": "Points",
    "Result": "Résultat",
}
