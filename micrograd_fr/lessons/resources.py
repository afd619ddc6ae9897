"""Figures and datasets for the lessons."""

import os
import unicodedata
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.datasets import load_digits

from micrograd_fr import datasets
from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.locale.translation import make_translator
lazy from micrograd_fr.plot.style import create_axes_row

type Labels = NDArray[np.int64 | np.float64]


def panels(*titles: str) -> NDArray[np.object_]:
    """Create a figure with one row of axes.

    Args:
        *titles: The title of each panel.

    Returns:
        A 1-D array of matplotlib axes, one per title.
    """
    axes = create_axes_row(len(titles))
    for ax, title in zip(axes, titles):
        ax.set_title(title)
    return axes


def _get_data_directory() -> Path:
    return Path(os.environ.get("MICROGRAD_FR_DATA", "."))


def digits(lang: str = "en") -> tuple[Array, Array, Labels, Labels]:
    """Load handwritten digits, and print their source.

    The USPS files are read from the directory MICROGRAD_FR_DATA, or by default from the current
    one. If there are none, scikit-learn's 8 × 8 digits are used.

    Args:
        lang: The language of the printed text, "en" or "fr".

    Returns:
        `X_train, X_test, t_train, t_test`, with pixels in [0, 1].
    """
    translate = make_translator(lang)
    paths = []
    for split_name in ("train", "test"):
        matches = sorted(_get_data_directory().glob(f"USPS_{split_name}.txt*"))
        if matches:
            paths.append(matches[0])
    if not paths:
        print(
            translate(
                "No USPS file: 8 × 8 digits from scikit-learn (E. Alpaydin and C. Kaynak, UCI)."
            )
        )
        X, t = load_digits(return_X_y=True)
        return datasets.split(X / 16, t)

    print(translate("USPS digits (U.S. Postal Service; Le Cun et al., 1990)."))
    X, t = datasets.load_usps(paths[0])  # Its pixels are in [0, 2].
    if len(paths) == 1:
        print(translate("Only {} was found, so part of it is held out for testing.", paths[0].name))
        return datasets.split(X / 2, t)
    X_test, t_test = datasets.load_usps(paths[1])
    return X / 2, X_test / 2, t, t_test


def first_names() -> list[str]:
    """Load first names, in lower case.

    Returns:
        The names in names.txt, one per line, from the same directory as `digits`. If there is no
        such file, a short built-in list of French names.
    """
    user_file = _get_data_directory() / "names.txt"
    if not user_file.exists():
        return files(__package__).joinpath("first_names.txt").read_text(encoding="utf-8").split()
    # NFC, so that an accented letter is one character.
    text = unicodedata.normalize("NFC", user_file.read_text(encoding="utf-8-sig").lower())
    return [line.strip() for line in text.splitlines() if line.strip()]
