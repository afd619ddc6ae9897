"""French text for plots, keyed by the English text."""

CATALOG = {
    "training": "apprentissage",
    "score (dotted)": "score (pointillés)",
    "epoch": "époque",
    "loss": "coût",
    "layer": "couche",
    "size of the gradient": "taille du gradient",
    "run {}": "essai {}",
    "mean": "moyenne",
    "std": "écart type",
    "inactive": "inactifs",
    "activation gradient": "gradient des activations",
    "weight gradient": "gradient des poids",
    "gradient / weight": "gradient / poids",
    "predicted": "prédite",
    "true": "vraie",
}
