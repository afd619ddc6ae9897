"""Loading of the widgets' JavaScript and CSS."""

from importlib.resources import files


def bundle_assets(*paths: str) -> str:
    """Concatenate the files at `paths`, which are relative to this directory.

    anywidget loads a single ES module, so the scripts share one scope and have no imports.
    """
    return "\n".join(files(__package__).joinpath(path).read_text("utf-8") for path in paths)
