import copy

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import losses, nn
from micrograd_fr.modular import Batched
from tests.modular import students
from tests.modular.students import make_random_array

X = make_random_array(5, 4)
Y = make_random_array(5, 2)


def train_modules(modules, loss):
    """Run three steps of a hand-written training loop, and return the last losses."""
    for _ in range(3):
        activations = [X]
        for module in modules:
            activations.append(module.forward(activations[-1]))
        delta = loss.backward(Y, activations[-1])
        for module, input in reversed(list(zip(modules, activations))):
            module.zero_grad()
            module.backward_update_gradient(input, delta)
            delta = module.backward_delta(input, delta)
            module.update_parameters(0.01)
    return loss.forward(Y, activations[-1])


@pytest.mark.parametrize("compiled", [False, True])
def test_batched_modules_train_like_hand_written_ones(compiled):
    reference = [students.Linear(4, 3), students.CORRECT_MODULES["tanh"], students.Linear(3, 2)]
    linear = Batched(nn.Linear(4, 3), compiled)
    linear._parameters = reference[0]._parameters
    linear._bias[:] = reference[0].biais
    tanh = Batched(nn.Tanh(), compiled)
    modules = [linear, tanh, copy.deepcopy(reference[2])]
    actual_losses = train_modules(modules, Batched(losses.squared_error, compiled))
    assert actual_losses == pytest.approx(train_modules(reference, students.MSE()))
    assert linear._gradient == pytest.approx(reference[0]._gradient)
    assert linear.module.state_dict()["weight"] == pytest.approx(reference[0]._parameters.T)
    assert tanh._parameters is None


def test_convolution_weights_have_the_course_layout():
    convolution = Batched(nn.Conv1D(3, 2, 5))
    assert convolution._parameters.shape == (3, 2, 5)
    assert convolution.module.state_dict()["weight"].shape == (5, 2, 3)
    signal = make_random_array(1, 3, 2)
    expected = np.tensordot(signal[0], convolution._parameters, 2) + convolution._bias
    assert convolution.forward(signal)[0, 0] == pytest.approx(expected)


def test_network_parameters_are_a_dictionary_in_the_course_layout():
    assert Batched(nn.MLP(4, [3, 2]))._parameters["layers.1.weight"].shape == (3, 2)


def test_assigning_wrong_shape_raises_and_keeps_parameters():
    convolution = Batched(nn.Conv1D(3, 2, 5))
    original = convolution._parameters.copy()
    with pytest.raises(ValueError, match=r"\(3, 2, 5\), got \(5, 2, 3\)"):
        convolution._parameters = original.T
    assert (convolution._parameters == original).all()


def test_delta_of_wrong_shape_raises_value_error():
    with pytest.raises(ValueError, match=r"\(1, 1, 5\); got \(1, 5\)"):
        Batched(nn.Conv1D(3, 2, 5)).backward_delta(make_random_array(1, 3, 2), np.ones((1, 5)))


def test_softmax_backward_uses_the_full_jacobian():
    input_gradient = Batched(nn.Softmax()).backward_delta([[1, 2, 3]], [[1, 0, 0]])
    assert input_gradient[0] == pytest.approx([0.0819, -0.0220, -0.0599], abs=1e-4)


def test_changes_to_the_wrapped_module_take_effect():
    layer = nn.Layer(4, 2)
    batched = Batched(layer, compiled=True)
    batched.forward(X)
    layer.neurons[0].activation = mg.relu
    layer.neurons[1].b.data = 5.0
    assert batched.forward(X) == pytest.approx(layer.predict(X))
    assert batched._bias[1] == 5


def test_change_that_does_not_affect_the_first_row_causes_a_new_trace(created_traces):
    class Leaky(nn.Module):
        leak = 0.1

        def forward(self, xs):
            return [x.leaky_relu(self.leak) for x in xs]

    batched = Batched(Leaky(), compiled=True)
    assert batched.forward([[1], [-1]]).tolist() == [[1], [-0.1]]
    Leaky.leak = 0.5
    assert batched.forward([[1], [-1]]).tolist() == [[1], [-0.5]]
    batched.forward([[-2], [3]])
    assert len(created_traces) == 2
