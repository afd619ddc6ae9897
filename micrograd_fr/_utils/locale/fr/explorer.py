"""French text for the explorer, keyed by the English text."""

CATALOG = {
    "Start": "Début",
    "Previous step": "Étape précédente",
    "Play or pause": "Lecture ou pause",
    "Next step": "Étape suivante",
    "End": "Fin",
    "Fit": "Ajuster",
    "Forward": "Propagation",
    "Backward": "Rétropropagation",
    "Click ⊞ to open, a card for its gradient · ← → step · Shift + arrows pan · + − zoom": (
        "Cliquez sur ⊞ pour ouvrir, sur une carte pour son gradient · ← → avancer · "
        "Maj + flèches : déplacer · + − : zoom"
    ),
    "Zoom in": "Agrandir",
    "Zoom out": "Réduire",
    "example": "exemple",
    "find a name": "chercher",
    "Nothing has this name.": "Rien ne porte ce nom.",
    "This fold is too large to open here. Explore a part of the graph, with focus=.": (
        "Ce repli est trop grand pour s'ouvrir ici. Explorez une partie du graphe, avec focus=."
    ),
    "Its gradient is the sum of what each child passes back:": (
        "Son gradient est la somme de ce que lui renvoie chaque enfant :"
    ),
    "This is the output, so its gradient is 1.": "C'est la sortie : son gradient vaut 1.",
    "Close": "Fermer",
    "your answer": "votre réponse",
    "Check": "Vérifier",
    "Score:": "Score :",
    "Right.": "Juste.",
    "Not quite.": "Pas tout à fait.",
    "Type a number, such as −0.25.": "Tapez un nombre, comme −0,25.",
    "Finish the quiz to see this.": "Terminez le quiz pour le voir.",
    "The leaves are given.": "Les feuilles sont données.",
    " (in all)": " (en tout)",
}
