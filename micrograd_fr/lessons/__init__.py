"""Helpers for the notebooks: an exercise checker, figure layout and data loading.

They are part of the package so that a notebook runs from any directory.
"""

from .checker import Checker
from .resources import digits, first_names, panels

__all__ = ["Checker", "digits", "first_names", "panels"]
