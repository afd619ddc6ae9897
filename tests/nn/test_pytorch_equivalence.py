"""Convolution, pooling and LayerNorm have the same outputs and gradients as PyTorch's."""

import numpy as np
import pytest

from micrograd_fr import nn
from micrograd_fr.modular import Batched


@pytest.mark.slow  # importing PyTorch takes seconds
@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    ("class_name", "arguments", "torch_arguments", "example_shape"),
    [
        ("Conv2D", (3, 2, 4, 2), (2, 4, 3, 2), (7, 6, 2)),
        ("Conv2D", (1, 3, 1), (3, 1, 1), (2, 3, 3)),
        ("MaxPool2D", (2,), (2,), (7, 6, 2)),
        ("MaxPool2D", (3, 1), (3, 1), (4, 5, 1)),
        ("AvgPool2D", (3, 2), (3, 2), (7, 6, 2)),
        ("AvgPool1D", (2,), (2,), (7, 2)),
        ("LayerNorm", (4,), (4,), (3, 4)),
    ],
)
def test_outputs_and_gradients_match_pytorch(class_name, arguments, torch_arguments, example_shape):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    module = getattr(nn, class_name)(*arguments)
    reference = getattr(torch.nn, class_name.replace("D", "d"))(*torch_arguments).double()
    state = {name: rng.normal(size=array.shape) for name, array in module.state_dict().items()}
    module.load_state_dict(state)
    reference.load_state_dict(
        {name: torch.tensor(array) for name, array in module.state_dict().items()}
    )

    inputs = rng.normal(size=(3, *example_shape))
    torch_inputs = torch.tensor(inputs, requires_grad=True)
    channel_axis = -1 if class_name == "LayerNorm" else 1
    expected = reference(torch_inputs.movedim(-1, channel_axis)).movedim(channel_axis, -1)
    output_grads = rng.normal(size=expected.shape)
    (expected * torch.tensor(output_grads)).sum().backward()

    assert module.predict(inputs) == pytest.approx(expected.detach().numpy())
    batched = Batched(module)
    assert batched.backward_delta(inputs, output_grads) == pytest.approx(torch_inputs.grad.numpy())
    if class_name == "Conv2D":
        batched.backward_update_gradient(inputs, output_grads)
        assert batched._gradient == pytest.approx(reference.weight.grad.permute(2, 3, 1, 0).numpy())
