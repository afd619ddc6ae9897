"""`mean_loss` behaves like the mean of the per-example losses, as a single node."""

import pickle

import numpy as np
import pytest
from hypothesis import given

import micrograd_fr as mg
from micrograd_fr import losses, nn, optim, testing
from tests.training.helpers import eager_and_compiled

X, t = mg.datasets.moons(37)

pytestmark = pytest.mark.usefixtures("backend")


def get_gradients(model):
    return [parameter.grad for parameter in model.parameters()]


def compute_value_and_gradients(model, loss):
    model.zero_grad()
    loss.backward()
    return [loss.data, *get_gradients(model)]


def build_l2_penalty(model):
    return 0.01 * mg.total([parameter * parameter for parameter in model.parameters()])


@pytest.mark.slow
@eager_and_compiled
@given(model=testing.networks(max_width=9))
def test_value_and_gradients_match_explicit_mean(compiled, model):
    mean = mg.mean_loss(model, X, t, loss=losses.logistic, compiled=compiled)
    assert set(mean.parents) == set(model.parameters())
    assert mean.op == "mean_loss"
    explicit_mean = sum(losses.logistic(model(x), y) for x, y in zip(X, t)) / len(X)
    expected = compute_value_and_gradients(model, 2 * explicit_mean + build_l2_penalty(model))
    actual = compute_value_and_gradients(model, 2 * mean + build_l2_penalty(model))
    assert actual == pytest.approx(expected, rel=1e-10, abs=1e-13)


@eager_and_compiled
def test_manual_loop_matches_fit_and_only_backward_changes_gradients(compiled):
    model = nn.MLP(2, [5, 1], seed=0)
    reference_model = nn.MLP(2, [5, 1], seed=0)
    optimizer = optim.SGD(model.parameters(), 0.1, 0.9)
    reference_optimizer = optim.SGD(reference_model.parameters(), 0.1, 0.9)
    history = mg.fit(reference_model, X, t, epochs=10, optimizer=reference_optimizer)
    for expected_loss in history.loss:
        previous_gradients = get_gradients(model)
        loss = mg.mean_loss(model, X, t, compiled=compiled)
        assert loss.data == pytest.approx(expected_loss)
        assert get_gradients(model) == previous_gradients
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


@eager_and_compiled
def test_values_captured_by_loss_receive_gradients(compiled):
    weight = mg.Value(2.0)
    scale = mg.Value(3.0)
    mean = mg.mean_loss(
        nn.Flatten(), [1, 3], [0, 0], loss=lambda y, _: weight * y * scale, compiled=compiled
    )
    mean.backward()
    assert (weight.grad, scale.grad) == (6, 4)


@eager_and_compiled
def test_label_error_names_row(compiled):
    labels = [0] * 20 + [3] * 17
    with pytest.raises(losses.LabelError, match=r"row 20.*from 0 to 2"):
        mg.mean_loss(nn.MLP(2, [3]), X, labels, loss=losses.cross_entropy, compiled=compiled)


@eager_and_compiled
def test_gradient_error_names_row_and_operation(compiled):
    model = nn.MLP(1, [1], output=mg.sqrt)
    model.load_state_dict({"layers.0.weight": [[1]], "layers.0.bias": [0]})
    with pytest.raises(mg.GradientError, match=r"row 1.*sqrt"):
        mg.mean_loss(model, [1, 0], [1, 1], compiled=compiled)


@eager_and_compiled
def test_higher_order_derivatives_raise(compiled):
    model = nn.MLP(2, [3])
    loss = mg.mean_loss(model, X, np.zeros((37, 3)), compiled=compiled)
    with pytest.raises(TypeError, match="first derivatives only"):
        mg.gradients(loss, model.parameters(), create_graph=True)


@eager_and_compiled
def test_pickling_preserves_local_gradients(compiled):
    loss = mg.mean_loss(nn.MLP(2, [3]), X, np.zeros((37, 3)), compiled=compiled)
    assert pickle.loads(pickle.dumps(loss)).local_grads == loss.local_grads


@pytest.mark.parametrize("level", [None, "values"])
def test_drawing_has_one_node_box(level):
    loss = mg.mean_loss(nn.MLP(2, [300, 1]), X, t)
    loss.backward()
    picture = mg.draw(loss, level=level)
    assert "of 1 nodes" in repr(picture)
    assert "1,201 parameters" in picture.svg


def test_drawing_with_penalty_keeps_weights_collapsed():
    model = nn.MLP(2, [6, 1])
    loss = mg.mean_loss(model, X, t) + build_l2_penalty(model)
    picture = mg.draw(loss)
    assert "of 4 nodes" in repr(picture)
    assert "penalty on 25 weights" in picture.svg
    assert "⊞ 25 parameters" in mg.draw(loss, level="values").svg


@eager_and_compiled
def test_dropout_follows_train_and_eval(compiled):
    network = nn.MLP(2, [8, 1])
    model = nn.Sequential(nn.Dropout(), network)

    def collect_losses():
        return {mg.mean_loss(model, X, t, compiled=compiled).data for _ in range(3)}

    for _ in range(2):
        model.train()
        assert len(collect_losses()) == 3
        model.eval()
        assert list(collect_losses()) == [pytest.approx(mg.mean_loss(network, X, t).data)]


@eager_and_compiled
def test_function_of_two_modules_matches_their_composition(compiled):
    first, second = nn.MLP(2, [5, 3]), nn.MLP(3, [5, 1])
    model = nn.Sequential(first, second)
    expected = compute_value_and_gradients(model, mg.mean_loss(model, X, t, compiled=False))
    mean = mg.mean_loss(lambda z: second(first(z)), X, t, compiled=compiled)
    assert compute_value_and_gradients(model, mean) == pytest.approx(expected)


@eager_and_compiled
def test_residual_with_derivatives_matches_explicit_mean(compiled):
    u = nn.MLP(1, [6, 6, 1])
    points = np.linspace(0, 1, 9)

    def compute_residual(x):
        return mg.grad(mg.grad(u))(x) + u(x) * x

    explicit_mean = sum(compute_residual(mg.Value(x)) ** 2 for x in points) / 9
    expected = compute_value_and_gradients(u, explicit_mean)
    mean = mg.mean_loss(compute_residual, points, np.zeros(9), compiled=compiled)
    assert compute_value_and_gradients(u, mean) == pytest.approx(expected)


@eager_and_compiled
def test_target_compared_with_a_number_is_a_mask(compiled):
    def masked_loss(prediction, target):
        return np.sum((target != -99) * np.subtract(prediction, target) ** 2)

    inputs, targets = [[0, 0], [0, 0]], [[3, -99], [-99, 1]]
    mean = mg.mean_loss(nn.Flatten(), inputs, targets, loss=masked_loss, compiled=compiled)
    assert mean.data == 5


@pytest.mark.parametrize("loss", [lambda p, t: np.sum(2 * t), lambda p, t: np.sum(p + t)])
def test_list_arithmetic_on_a_target_is_refused(loss):
    with pytest.raises(TypeError, match=r"np\.array\(t\)"):
        mg.mean_loss(nn.Flatten(), [[0, 0]], [[3, 4]], loss=loss)


def test_transposed_target_is_refused_for_any_loss():
    with pytest.raises(losses.LabelError, match=r"shape \(2, 3\).*shape \(3, 2\)"):
        mg.mean_loss(lambda x: x, np.ones((1, 2, 3)), np.ones((1, 3, 2)), loss=lambda p, t: 0)
