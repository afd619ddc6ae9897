"""Data and a stand-in for the front end, for the Playground's tests."""

import numpy as np

LABELS = np.arange(60) % 3
CLUSTERS = np.random.default_rng(0).normal(LABELS[:, None] - 1, 0.1, (60, 2))
UNSCALED_CLUSTERS = CLUSTERS * [0.5, 300] + [13, 750]


def send_request(playground, action, value=None, **fields):
    """Deliver a request as the front end would."""
    playground._handle_request(playground, {"action": action, "value": value, **fields}, [])
