"""Effects that the observed row does not reveal give eager mode's results and plain numbers."""

import sys

import numpy as np
import pytest

import micrograd_fr as mg
from micrograd_fr import nn

X = np.linspace(-1, 1, 40)
T = np.arange(40) % 3

# Name: (statement that creates the state, declaration in the loss, expression for the state).
LOCATIONS = {
    "global": ("state = INITIAL", "global state", "state"),
    "cell": ("", "nonlocal cell", "cell"),
    "attribute": ("box = types.SimpleNamespace(state=INITIAL)", "", "box.state"),
    "slot": ("box = Slotted(); box.state = INITIAL", "", "box.state"),
    "class attribute": ("Slotted.shared = INITIAL", "", "Slotted.shared"),
    "function attribute": ("create.state = INITIAL", "", "create.state"),
    "list": ("box = [7, INITIAL]", "", "box[1]"),
    "dict": ("box = {'a': 7, 'b': INITIAL}", "", "box['b']"),
    "Counter": ("box = collections.Counter(b=INITIAL)", "", "box['b']"),
    "OrderedDict": ("box = collections.OrderedDict(b=INITIAL)", "", "box['b']"),
    "deque": ("box = collections.deque([INITIAL], 1)", "", "box[0]"),
    "object array": ("box = np.array([INITIAL], object)", "", "box[0]"),
    "int array": ("box = np.array([INITIAL], int)", "", "box[0]"),
}
# Each statement leaves its initial value unchanged on row 0.
UPDATES = {"+= t": "0", "+= p > 0": "0", "= p > 0": "False", "= t": "0", "|= p > 0": "False"}
TEMPLATE = """
import collections, types
import numpy as np
class Slotted:
    __slots__ = ("state",)
def create(cell=INITIAL):
    def loss(p, t):
        {declaration}
        {state} {update}
        return p * t + {state}
    return loss, lambda: {state}
{creation}
"""


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("location", LOCATIONS)
def test_update_that_row_0_does_not_reveal_matches_eager(location, update):
    creation, declaration, state = LOCATIONS[location]
    source = TEMPLATE.format(creation=creation, declaration=declaration, state=state, update=update)

    def run(compiled):
        namespace = {"__name__": "user"}
        exec(source.replace("INITIAL", UPDATES[update]), namespace)
        loss, get_state = namespace["create"]()
        results = []
        for row_count in (1, 39):
            rows = X[:row_count], T[:row_count]
            mean = mg.mean_loss(nn.Flatten(), *rows, loss=loss, compiled=compiled)
            results += [round(mean.data, 9), repr(get_state())]
        return results

    assert run(None) == run(False)


@pytest.mark.parametrize("get_key", [lambda p, _: p > 0, lambda _, t: t, lambda _, t: t % 2])
def test_set_that_row_0_leaves_unchanged_matches_eager(get_key):
    def run(compiled):
        seen = {False}

        def loss(p, t):
            seen.add(get_key(p, t))
            return p * len(seen)

        return mg.mean_loss(nn.Flatten(), X, T, loss=loss, compiled=compiled).data, repr(seen)

    assert run(None) == run(False)


@pytest.mark.parametrize(
    "key",
    [
        "t + 1",
        "t % 2 * 2",
        "-t + 3",
        "abs(t - 3)",
        "2**t",
        "4 // (t + 1)",
        "2 * (t > 0)",
        "2 * t / 1",
        "mg.where(t > 0, 2, 3)",
        "mg.where(p > 1, 2, 3)",
        "mg.relu(t)",
        "mg.maximum(t, 1)",
        "mg.total([t, t])",
    ],
)
def test_number_computed_from_a_target_works_as_a_key(key):
    loss = eval(f"lambda p, t: p * {{2: 5.0}}.get({key}, 1.0)", {"mg": mg})
    actual, expected = (
        mg.mean_loss(nn.Flatten(), X + 1, T, loss=loss, compiled=compiled).data
        for compiled in (None, False)
    )
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize("key", ["n + 1", "n % 3", "2 * x", "mg.relu(x)", "mg.where(x > 1, 2, 3)"])
def test_jit_rejects_a_key_computed_from_an_argument(key):
    function = eval(f"lambda x, n: x * {{2: 5.0}}.get({key}, 1.0)", {"mg": mg})
    with pytest.raises(mg.CompileError, match="key of a dictionary"):
        mg.jit(function)(0.5, 0)


def test_effect_that_a_changed_number_switches_on_runs_once_for_each_row():
    log = []
    step = 0

    def loss(p, t):
        if step == 5:
            log.append(t)
        return p * step

    model = nn.MLP(1, [30, 1])
    for step in range(8):
        mean = mg.mean_loss(model, X, T, loss=loss)
        assert mean.data == pytest.approx(step * model.predict(X).mean())
    assert repr(log) == repr(T.tolist())
    assert mg.get_compile_report(model).backend != "eager"


@pytest.mark.parametrize("statement", ["p * w.grad", "setattr(w, 'grad', w.grad + 1) or p"])
@pytest.mark.parametrize("is_array_element", [False, True])
def test_access_to_grad_matches_eager(is_array_element, statement):
    def run(compiled):
        w = nn.ParameterArray([1.0])[0] if is_array_element else nn.Parameter(1.0)
        loss = eval(f"lambda p, t: {statement}", {"w": w})
        model = nn.Flatten()
        means = []
        for w.grad in (0.0, 3.0):
            means.append(mg.mean_loss(model, X + 1, T, loss=loss, compiled=compiled).data)
        return *means, w.grad

    assert run(None) == pytest.approx(run(False))


def test_tracing_does_not_modify_the_value_class():
    """Python stops optimizing a class that has been modified a thousand times."""
    members = dict(vars(mg.Value))
    weight = nn.Parameter(2.0)
    comparisons = []

    def residual(x):
        return mg.grad(lambda u: mg.tanh(weight * u))(x)

    sys.setprofile(lambda *_: comparisons.append(vars(mg.Value) == members))
    try:
        mg.mean_loss(residual, X, T, compiled=True)
    finally:
        sys.setprofile(None)
    assert set(comparisons) == {True}
