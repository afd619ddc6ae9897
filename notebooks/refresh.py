"""Execute notebooks and store them with static outputs: python notebooks/refresh.py [paths]

Drawings are stored as PNG, which both GitHub and an untrusted notebook in JupyterLab display.
"""

import base64
import io
import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

NOTEBOOK_DIRECTORY = Path(__file__).parent
ENGLISH_NOTEBOOKS = ("00_tour", "10_your_own_engine")
WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"

# A temporary first cell. The function keeps its names out of the notebook's namespace.
SETUP_SOURCE = """
def _configure_static_outputs():
    import tempfile
    from pathlib import Path

    from micrograd_fr import drawing
    from micrograd_fr.training import training_loop

    def render_png(picture):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "picture.png")
            picture.save(path)
            return path.read_bytes()

    training_loop.BAR_DELAY = float("inf")  # A progress bar would store machine-specific timings.
    formatter = get_ipython().display_formatter.formatters["image/png"]
    formatter.for_type(drawing.Picture, render_png)
    formatter.for_type(drawing.Explorer, lambda explorer: render_png(explorer._picture))

_configure_static_outputs()
"""


def make_output_static(output, widget_placeholder):
    """Replace a widget with `widget_placeholder`, and reduce an image to a 256-color PNG."""
    data = output.get("data", {})
    if WIDGET_MIME_TYPE in data:
        output.data = {"text/plain": widget_placeholder}
    elif "image/png" in data:
        image = Image.open(io.BytesIO(base64.b64decode(data["image/png"])))
        buffer = io.BytesIO()
        image.convert("RGB").quantize(256).save(buffer, "png", optimize=True)
        if "image/svg+xml" in data:  # Drawings are rasterized at twice their display size.
            output.metadata = {"image/png": {"width": image.width // 2}}
        output.data = {
            "image/png": base64.b64encode(buffer.getvalue()).decode(),
            "text/plain": data["text/plain"],
        }


def refresh_notebook(path):
    """Execute the notebook at `path`, and overwrite it with the result."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SETUP_SOURCE))
    client = NotebookClient(notebook, record_timing=False, store_widget_state=False)
    client.execute(cwd=NOTEBOOK_DIRECTORY)
    del notebook.cells[0]

    if path.stem in ENGLISH_NOTEBOOKS:
        widget_placeholder = "Run the cell to see this widget."
    else:
        widget_placeholder = "Exécutez la cellule pour voir ce widget."
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        cell.execution_count -= 1  # The setup cell ran first.
        for output in cell.outputs:
            assert output.get("name") != "stderr", f"{path.name} wrote to stderr: {output.text}"
            if "execution_count" in output:
                output.execution_count = cell.execution_count
            make_output_static(output, widget_placeholder)
    nbformat.write(notebook, path)
    print(f"{path.name}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    os.environ.pop("MICROGRAD_FR_DATA", None)  # Stored outputs must not contain the USPS data.
    for argument in sys.argv[1:] or sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")):
        refresh_notebook(Path(argument))
