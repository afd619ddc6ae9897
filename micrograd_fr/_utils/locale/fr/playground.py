"""French text for the Playground and the sliders, keyed by the English text."""

CATALOG = {
    "play": "lancer",
    "step": "une époque",
    "reset": "réinitialiser",
    "data": "données",
    "noise": "bruit",
    "layers": "couches",
    "optimiser": "optimiseur",
    "lr": "pas ε",
    "weight": "poids",
    "own": "les vôtres",
    "circles": "cercles",
    "gaussians": "gaussiennes",
    "band": "bande",
    "moons": "lunes",
    "spirals": "spirales",
    "checkerboard": "échiquier",
    "slope": "plan incliné",
    "hills": "collines",
    "linear": "linéaire",
    "more": "plus",
    "new data": "nouveau tirage",
    "inputs": "entrées",
    "batch": "lot",
    "penalty": "pénalité",
    "none": "aucune",
    "rate": "taux",
    "test share": "part de test",
    "test points": "points de test",
    "hard decision": "décision nette",
    "lines show gradients": "gradients sur les traits",
    "a click": "un clic",
    "adds": "ajoute",
    "follows a point": "suit un point",
    "remove added points": "retirer les points ajoutés",
    "go back": "revenir à l'époque",
    "edit a weight": "modifier un poids",
    "Python code": "code Python",
    "training loss": "apprentissage",
    "test loss": "test",
    "Lines show the size of the gradient, on a logarithmic scale.": (
        "Les traits montrent la taille du gradient, en échelle logarithmique."
    ),
    "Each box has its value, then its δ. The arrows step through the pass.": (
        "Chaque case donne sa valeur, puis son δ. Les flèches déroulent le calcul."
    ),
    "Forward: z = g(Σ w·z + b). Lines show w·z.": (
        "Propagation : z = g(Σ w·z + b). Les traits montrent w·z."
    ),
    "Forward: the inputs.": "Propagation : les entrées.",
    "Backward: δ = ∂L/∂a at the output.": "Rétropropagation : δ = ∂L/∂a en sortie.",
    "Backward: δ = g′(a) Σ w·δ. Lines show w·δ.": (
        "Rétropropagation : δ = g′(a) Σ w·δ. Les traits montrent w·δ."
    ),
    "The kernel has stopped or restarted. Run this cell again.": (
        "Le noyau s'est arrêté ou a redémarré. Réexécutez cette cellule."
    ),
    "Waiting for the kernel…": "En attente du noyau…",
    "The model's weights have changed. Run this cell again to show them.": (
        "Les poids du modèle ont changé. Réexécutez cette cellule pour les afficher."
    ),
    "momentum": "inertie",
    "Click a point to follow it, a neuron to see its lines alone, or a line to edit it.": (
        "Cliquez sur un point pour le suivre, sur un neurone pour isoler ses traits, "
        "sur un trait pour modifier son poids."
    ),
    "Training diverged. Choose a smaller lr, then reset.": (
        "L'apprentissage a divergé. Choisissez un pas plus petit, puis réinitialisez."
    ),
}
