"""French text for `explain`, keyed by the English text."""

CATALOG = {
    "through the δs": "avec les δ",
    "too many paths to list, so": "trop de chemins, d'où",
    "where": "où",
    "given": "données",
    "forward": "propagation",
    "the δs": "les δ",
    "gradients of the computed values": "gradients des valeurs calculées",
    "gradients of the weights and inputs": "gradients des poids et des entrées",
    "{} more terms": "{} autres termes",
    "{} more factors": "{} autres facteurs",
    (
        "Neuron j has the weighted sum aj, the output zj and the error δj. Its weight wij "
        "comes from input i, and w0j is its bias."
    ): (
        "Le neurone j a pour somme pondérée aj, pour sortie zj et pour erreur δj. Son poids wij "
        "vient de l'entrée i, et w0j est son biais."
    ),
    "A raised number in brackets is the layer.": "L'exposant entre parenthèses est la couche.",
    "[k] tells apart the examples, or the steps, counting from 0.": (
        "[k] distingue les exemples, ou les étapes, comptés depuis 0."
    ),
    "A derivative in square brackets is the direct effect, without the other paths.": (
        "Une dérivée entre crochets est le seul effet direct, sans les autres chemins."
    ),
    "step(u) is 1 if u > 0, and 0 otherwise.": "step(u) vaut 1 si u > 0, et 0 sinon.",
    "sign(u) is 1 if u > 0, −1 if u < 0, and 0 at 0.": (
        "sign(u) vaut 1 si u > 0, −1 si u < 0, et 0 en 0."
    ),
    "equal(u, v) is 1 if u = v, and 0 otherwise.": "equal(u, v) vaut 1 si u = v, et 0 sinon.",
    "greater(u, v) is 1 if u > v, and 0 otherwise.": "greater(u, v) vaut 1 si u > v, et 0 sinon.",
    "less(u, v) is 1 if u < v, and 0 otherwise.": "less(u, v) vaut 1 si u < v, et 0 sinon.",
    "above(u, v) is 1 if u > v, ½ if u = v, and 0 otherwise.": (
        "above(u, v) vaut 1 si u > v, ½ si u = v, et 0 sinon."
    ),
    "normal_cdf(u) is the probability that a standard Gaussian is below u.": (
        "normal_cdf(u) est la probabilité qu'une gaussienne centrée réduite soit sous u."
    ),
    "sech2(u) is 1 − tanh(u)².": "sech2(u) vaut 1 − tanh(u)².",
    "softplus(u) is log(1 + exp(u)).": "softplus(u) vaut log(1 + exp(u)).",
    "logsumexp(u, v, …) is log(exp(u) + exp(v) + …).": (
        "logsumexp(u, v, …) vaut log(exp(u) + exp(v) + …)."
    ),
}
