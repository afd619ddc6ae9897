"""Seeded worksheets and their answer keys, as A4 PDFs."""
