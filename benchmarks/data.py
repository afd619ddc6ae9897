"""The benchmarks' data sets, read from the directory that MICROGRAD_FR_DATA names."""

import os
import random
from pathlib import Path

lazy import micrograd_fr as mg


def get_data_directory():
    return Path(os.environ["MICROGRAD_FR_DATA"])


def load_usps():
    """Return (X_train, t_train, X_test, t_test), with pixels in [0, 1]."""
    X_train, t_train = mg.datasets.load_usps(get_data_directory() / "USPS_train.txt.gz")
    X_test, t_test = mg.datasets.load_usps(get_data_directory() / "USPS_test.txt")
    X_train /= 2
    X_test /= 2
    return X_train, t_train, X_test, t_test


def load_names():
    """Return the shuffled names as token lists: 1 to 26 for the letters, and 0 at both ends."""
    names = (get_data_directory() / "names.txt").read_text().split()
    random.Random(0).shuffle(names)
    return [[0, *(ord(letter) - ord("a") + 1 for letter in name), 0] for name in names]
