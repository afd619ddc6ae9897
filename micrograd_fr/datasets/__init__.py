"""The course's data sets, and functions that split and standardize any data."""

from .preprocessing import split, standardise
from .synthetic import band, checkerboard, circles, gaussians, hills, moons, slope, spirals, xor
from .usps import load_usps

__all__ = [
    "band",
    "checkerboard",
    "circles",
    "gaussians",
    "hills",
    "load_usps",
    "moons",
    "slope",
    "spirals",
    "split",
    "standardise",
    "xor",
]
