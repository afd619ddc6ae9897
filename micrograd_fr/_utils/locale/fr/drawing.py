"""French text for drawings of graphs and models, keyed by the English text."""

CATALOG = {
    "mean loss": "coût moyen",
    "1 neuron": "1 neurone",
    "1 value": "1 valeur",
    "1 parameter": "1 paramètre",
    "penalty on 1 weight": "pénalité sur 1 poids",
    "{} of {} neurons": "{} des {} neurones",
    "{} smaller terms": "{} termes plus petits",
    "linear|activation": "linéaire",
    "undefined|gradient": "indéfini",
    "boxes with one name are one node": "les cases de même nom sont un seul nœud",
    "[i, …]: a position in a convolution, counted from 0": (
        "[i, …] : une position dans une convolution, comptée depuis 0"
    ),
    "{} to {}": "{} à {}",
    "⁽ʰ⁾: in layer h": "⁽ʰ⁾ : dans la couche h",
    "[k]: one of several calls of a layer, counted from 0": (
        "[k] : un des appels d'une couche, comptés depuis 0"
    ),
    "shown: example={}": "affiché : example={}",
    "{} neurons": "{} neurones",
    "{} inputs": "{} entrées",
    "other examples: {}": "autres exemples : {}",
    "other terms: {}": "autres termes : {}",
    "penalty on {} weights": "pénalité sur {} poids",
    "the steps between": "étapes intermédiaires",
    "upstream": "en amont",
    "the rest": "le reste",
    "×k: local derivative": "×k : dérivée locale",
    "no gradients yet: call backward()": "pas de gradient : appelez backward()",
    "value": "valeur",
    "positive": "positif",
    "negative": "négatif",
    "stronger = larger": "plus vif = plus grand",
    "a weight's ∇ sums all its uses": "le ∇ d'un poids somme toutes ses utilisations",
    "some ∇ include other calls to backward(), so the links do not add up to them": (
        "certains ∇ viennent d'autres backward() : les flèches ne les expliquent pas"
    ),
    "dashed: stale, as a leaf's .data has changed since. Evaluate again.": (
        "pointillés : périmé, le .data d'une feuille a changé depuis. Recalculez."
    ),
    "weights:": "poids :",
    "{} values": "{} valeurs",
    "neuron {}": "neurone {}",
    "layer {}": "couche {}",
    "⊞ folded: {} of {} values; see level= and focus=": (
        "⊞ repliées : {} valeurs sur {} ; voir level= et focus="
    ),
    "positive|weights": "positifs",
    "negative|weights": "négatifs",
    "{} parameters": "{} paramètres",
    "For the links: draw(model, example)": "Pour les liens : draw(model, exemple)",
    "joined": "réunis",
    "give a target for the δ": "δ : donnez une cible",
    "z: what goes forward": "z : ce qui avance",
}
