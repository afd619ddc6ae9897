"""Translations of the text in drawings, plots, widgets and reports."""
