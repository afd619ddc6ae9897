"""Model files. docs/saving.md specifies what is saved, and the format."""

from .model_file import load_model, save_model

__all__ = ["load_model", "save_model"]
