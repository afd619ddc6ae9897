"""Grading of a class: each submission is loaded and checked in its own process."""
