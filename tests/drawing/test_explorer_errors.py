"""What `explore` refuses."""

import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn


@pytest.mark.parametrize("width", [2, 30])
def test_graph_computed_before_an_update_raises(width):
    model = nn.MLP(2, [width, 1])
    loss = model([1, 2]) ** 2
    model.layers[0].weight.data[-1, 0] += 0.1
    with pytest.raises(ValueError, match="Evaluate y again"):
        mg.explore(loss)


def test_saving_with_another_suffix_raises(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.html"):
        mg.explore(Value(1) * 2).save(tmp_path / "steps.pdf")
    assert not list(tmp_path.iterdir())
