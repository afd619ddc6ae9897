"""Each back end computes the values and derivatives that eager mode does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import micrograd_fr as mg
from micrograd_fr import testing
from micrograd_fr.compiler import EMPTY_ARRAY, Workload
from micrograd_fr.compiler.cost_model import ExecutionPlan
from micrograd_fr.compiler.graph_conversion import create_trace
from micrograd_fr.engine.operation import OPERATIONS
from micrograd_fr.parameters import ParameterList
from tests.compiler.helpers import trace_at
from tests.operations import OPERATION_CASES

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.slow]

COORDINATES = testing.numbers() | st.sampled_from([0.0, 1.0])
POINT_LISTS = st.lists(st.tuples(COORDINATES, COORDINATES), min_size=1, max_size=9)


@pytest.mark.parametrize(
    "name", [name for name, case in OPERATION_CASES.items() if case.domain is not None]
)
@given(data=st.data())
def test_finite_executor_result_matches_eager(name, data):
    """The executors run without the eager fallback. At regular points they must be finite."""
    case = OPERATION_CASES[name]
    function = (lambda *xs: mg.logsumexp(xs)) if name == "logsumexp" else OPERATIONS[name].apply
    point = data.draw(case.domain | st.sampled_from([*case.points, *case.kinks, *case.errors]))
    if not isinstance(point, tuple):
        point = (point,)
    valid_operand = (case.points or [*case.kinks])[0][0]
    trace = create_trace(lambda xs: [function(*xs)], [valid_operand] * len(point))
    plan = ExecutionPlan(trace, trained=ParameterList(), differentiated=range(len(point)))

    batch_executor = plan.select_executor(Workload(8), allow_eager=False)
    outputs, input_grads = batch_executor.backward(
        np.array([point]), EMPTY_ARRAY, np.ones((1, 1)), inputs=True
    )
    batch_result = np.hstack([outputs[0], input_grads[0]])
    point_result = plan.select_point_executor().evaluate_point(np.array(point), with_gradient=True)
    for actual in (batch_result, point_result):
        if actual is None or not np.isfinite(actual).all():
            assert point not in case.points
            continue
        value, grads = mg.value_and_grad(function, range(len(point)))(*point)
        term_magnitude = float(case.terms(*point)) if case.terms else 0
        assert actual[0] == pytest.approx(value, rel=1e-12, abs=1e-12 * term_magnitude + 1e-300)
        assert actual[1:] == pytest.approx(grads, rel=1e-11, abs=1e-300)


@given(testing.expressions(max_steps=6), POINT_LISTS)
def test_expression_matches_eager_away_from_traced_point(expression, points):
    eager = mg.value_and_grad(lambda x: expression(*x))
    jitted = trace_at(eager, list(expression.point))
    values, grads = jitted.map([list(point) for point in points])
    for point, value, grad in zip(points, values, grads):
        expected = pytest.approx(np.hstack(eager(point)), rel=1e-10, abs=1e-10)
        assert np.hstack(jitted(list(point))) == expected
        assert np.hstack([value, grad]) == expected


@given(testing.expressions(max_steps=4), POINT_LISTS)
def test_hessian_matches_eager(expression, points):
    eager = mg.hessian(lambda x: expression(*x))
    jitted = trace_at(eager, list(expression.point))
    for point in points:
        assert jitted(list(point)) == pytest.approx(eager(point), rel=1e-9, abs=1e-9)


def test_tanh_and_its_derivative_are_accurate_and_bounded(backend):
    magnitudes = np.concatenate([np.geomspace(1e-300, 300, 2000), np.linspace(0, 25, 20_000)])
    x = np.concatenate([magnitudes, -magnitudes])
    values, grads = mg.jit(mg.value_and_grad(mg.tanh)).map(x)
    assert np.abs(values).max() == 1
    np.testing.assert_allclose(values, np.tanh(x), rtol=1e-15)
    np.testing.assert_allclose(grads * np.cosh(x) ** 2, 1, rtol=1e-13)
