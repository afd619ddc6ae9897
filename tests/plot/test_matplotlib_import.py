import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("axes", ["mg.plot.tangent(mg.tanh, 1)", "mg.lessons.panels('title')[0]"])
def test_figure_renders_under_lazy_imports(axes, tmp_path):
    path = tmp_path / "figure.png"
    script = f"import sys\nimport micrograd_fr as mg\n{axes}.figure.savefig(sys.argv[1])\n"
    script += "assert sys.get_lazy_imports() == 'all'"
    subprocess.run([sys.executable, "-X", "lazy_imports=all", "-c", script, path], check=True)
    assert path.read_bytes().startswith(b"\x89PNG")
