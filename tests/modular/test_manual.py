import copy

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn
from micrograd_fr.modular import Manual
from tests.modular import students
from tests.modular.students import make_random_array, make_stateless, make_subclass

X = make_random_array(5, 4)
Y = make_random_array(5, 2)


def train_as_middle_layer(module):
    model = nn.Sequential(nn.Layer(4, 4, seed=0), module, nn.Linear(3, 2, seed=1))
    return mg.fit(model, X, Y, epochs=3, optimizer=mg.optim.SGD(model.parameters(), 0.05)).loss


@pytest.fixture
def faulty_tanh():
    return Manual(make_stateless(np.tanh, lambda X, delta: 7 * delta))


@pytest.mark.parametrize(
    "module_class", [students.Linear, students.DictionaryLinear, students.BiasAsLastRow]
)
def test_manual_trains_and_saves_like_a_built_in_layer(module_class, tmp_path):
    manual = Manual(module_class())
    bias = manual.predict(np.zeros((1, 4)))[0]
    reference = nn.Linear(4, 3)
    reference.load_state_dict({"weight": (manual.predict(np.eye(4)) - bias).T, "bias": bias})
    actual_losses = train_as_middle_layer(manual)
    assert actual_losses == pytest.approx(train_as_middle_layer(reference), rel=1e-12)
    assert manual.obj.forward(X) == pytest.approx(reference.predict(X))
    manual.save(tmp_path / "model.json")
    loaded = Manual(module_class()).load(tmp_path / "model.json")
    assert loaded.predict(X) == pytest.approx(reference.predict(X))


@pytest.mark.parametrize(
    ("module_class", "expected_shapes"),
    [
        (students.Linear, {"biais": (1, 3), "_parameters": (4, 3)}),
        (students.DictionaryLinear, {"_parameters['W']": (4, 3), "_parameters['b']": (3,)}),
        (students.Gain, {"gain": ()}),
    ],
)
def test_state_dict_has_the_names_and_shapes_of_the_object(module_class, expected_shapes):
    manual = Manual(module_class())
    state = {name: array + 1 for name, array in manual.state_dict().items()}
    assert {name: array.shape for name, array in state.items()} == expected_shapes
    manual.load_state_dict(state)
    assert all((manual.state_dict()[name] == array).all() for name, array in state.items())
    assert len(manual.named_parameters()) == sum(array.size for array in state.values())


def test_gradient_is_added_to_each_array_unless_it_is_frozen():
    manual = Manual(students.Linear())
    bias, weight = manual.weights
    bias.requires_grad = False
    (mg.total(manual(X[0])) + (weight**2).sum()).backward()
    assert weight.grad == pytest.approx(X[0][:, None] + 2 * weight.data)
    assert not bias.grad.any()


def test_backward_uses_the_hand_written_derivative(faulty_tanh):
    assert mg.grad(faulty_tanh)(0.0) == 7


def test_drawing_names_the_manual_operation(faulty_tanh):
    assert "Manual" in mg.draw(faulty_tanh(0.5)).svg


def test_second_derivative_raises_type_error(faulty_tanh):
    with pytest.raises(TypeError, match="first derivatives only"):
        mg.grad(mg.grad(faulty_tanh))(0.0)


def test_required_compilation_raises_compile_error(faulty_tanh):
    with pytest.raises(mg.CompileError, match="Manual"):
        faulty_tanh.predict([1.0], compiled=True)


def test_module_with_row_dependence_raises_value_error():
    with pytest.raises(ValueError, match="depends on the other rows"):
        Manual(students.CORRECT_MODULES["batch centering"])([1.0, 2.0])


@pytest.mark.slow
def test_large_layer_calls_backward_delta_once_per_pass():
    call_count = 0

    def backward_delta(self, input, delta):
        nonlocal call_count
        call_count += 1
        return delta @ self._parameters.T

    manual = Manual(make_subclass(students.Linear, backward_delta=backward_delta)(256, 100))
    xs = [mg.Value(x) for x in make_random_array(256)]
    delta = make_random_array(100)
    loss = mg.dot(delta, manual(xs))
    loss.backward()
    loss.backward()
    assert call_count == 2
    assert [x.grad for x in xs] == pytest.approx(2 * manual.obj._parameters @ delta)
    assert manual.weights[-1].grad[-1, -1] == pytest.approx(2 * xs[-1].data * delta[-1])

    model = nn.Sequential(manual, nn.Tanh(), nn.Linear(100, 2))
    optimizer = mg.optim.SGD(model.parameters(), 0.01)
    history = mg.fit(model, make_random_array(5, 256) / 16, Y, epochs=3, optimizer=optimizer)
    assert history.loss[-1] < history.loss[0]


def test_backward_uses_the_cache_and_weights_of_each_forward_call():
    linear = Manual(students.Linear(4, 4))
    sigmoid = Manual(students.CachingSigmoid())

    def compute_loss(xs):
        return mg.total(sigmoid(linear(sigmoid(linear(xs))))[:3])

    xs = [mg.Value(x) for x in X[0]]
    leaves = [*xs, *linear.parameters()]
    loss = compute_loss(xs)
    linear.parameters()[0].data += 5
    expected = mg.gradients(loss, leaves)
    copy.deepcopy(loss).backward()
    loss.backward()
    assert [leaf.grad for leaf in leaves] == pytest.approx(expected)
    linear.parameters()[0].data -= 5
    assert mg.testing.gradcheck(compute_loss, X[0])
    assert mg.grad(compute_loss, detach=True)(X[0]) == pytest.approx(expected[:4])


def test_parameter_with_late_gradient_requires_example_inputs():
    class LateGradient(students.Gain):
        def zero_grad(self):
            self.grad_gain = None

        def backward_update_gradient(self, input, delta):
            self.grad_gain = float((input * delta).sum())

    with pytest.raises(ValueError, match=r"gain.*Manual\(obj, X\)"):
        Manual(LateGradient())([1.0])
    assert len(Manual(LateGradient(), X).parameters()) == 1
