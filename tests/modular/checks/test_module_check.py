import pickle

import numpy as np
import pytest

from micrograd_fr import nn
from micrograd_fr.modular import Batched, check_module
from tests.modular import students
from tests.modular.checks.helpers import X, get_method_mistakes, get_mistakes, get_remarks
from tests.modular.students import (
    CORRECT_MODULES,
    FAULTY_MODULES,
    make_accumulating_class,
    make_random_array,
    make_stateless,
    make_subclass,
)
from tests.testing.reproduction import assert_code_reproduces


@pytest.mark.parametrize("inputs", [X, X.round(), X[:1] * 8], ids=["random", "kinks", "one row"])
@pytest.mark.parametrize("name", CORRECT_MODULES)
def test_correct_module_passes(name, inputs):
    report = check_module(CORRECT_MODULES[name], inputs)
    assert report, report


@pytest.mark.parametrize(("module", "method", "mistake"), FAULTY_MODULES)
def test_faulty_module_gets_the_expected_diagnostic(module, method, mistake):
    report = check_module(module, X)
    assert not report
    assert get_method_mistakes(report) == [(method, mistake)]
    assert_code_reproduces(report.faults[0], {"module": module})


@pytest.mark.slow
@pytest.mark.parametrize("compiled", [False, True])
def test_built_in_modules_pass(compiled):
    for module in (nn.Linear(4, 3), nn.Softmax(), nn.MLP(4, [2, 3])):
        assert check_module(Batched(module, compiled), X[:2])
    assert check_module(Batched(nn.Conv1D(2, 3, 2), compiled), make_random_array(2, 4, 3))


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_delta_is_independent_of_seeded_inputs(seed):
    class Tanh:
        def forward(self, X):
            return np.tanh(X)

        def backward_delta(self, input, delta):
            return input * (1 - np.tanh(input) ** 2)

    report = check_module(Tanh(), np.random.default_rng(seed).normal(size=(5, 4)))
    assert not report and not report.is_perturbed
    assert report.faults[0].mistake != "factor"


@pytest.mark.parametrize(
    ("backward", "expected_mistake"),
    [
        (lambda input, delta: input * (1 - np.tanh(delta) ** 2), "derivative"),
        (lambda input, delta: delta.sum(axis=0) * (1 - np.tanh(input) ** 2), "axis"),
    ],
    ids=["swapped arguments", "sum over the batch"],
)
def test_axis_is_reported_only_if_backward_mixes_rows(backward, expected_mistake):
    class Tanh:
        forward = staticmethod(np.tanh)
        backward_delta = staticmethod(backward)

    assert get_method_mistakes(check_module(Tanh(), X)) == [("backward_delta", expected_mistake)]


def test_module_and_inputs_are_not_modified():
    linear = students.Linear()
    inputs = X.copy()
    original_state = pickle.dumps(linear)
    assert "update_parameters ✓" in str(check_module(linear, inputs))
    assert pickle.dumps(linear) == original_state
    assert (inputs == X).all()


def test_french_report_gives_the_element_and_the_factor():
    module_class = make_accumulating_class(lambda gradient, X, delta: gradient + X.T @ delta / 2)
    report = check_module(module_class(), X, lang="fr")
    (fault,) = report.faults
    assert fault.element == f"_gradient{list(fault.index)}"
    assert fault.expected == pytest.approx(2 * fault.received)
    assert "facteur constant : le résultat vaut 0.5 fois" in str(report)


def test_class_name_is_escaped_in_the_html_title():
    module = type("<i>", (students.NoBias,), {})()
    assert "<b>&lt;i&gt;" in check_module(module, X)._repr_html_()


def test_forward_is_not_marked_correct_without_a_reference():
    text = str(check_module(students.Linear(), X))
    assert "backward agrees with forward" in text
    assert "forward ✓" not in text


def test_ties_in_overlapping_windows_pass():
    signal = np.array([[0, 0, 0, 0, 0, 1, 2]])[..., None]
    assert check_module(Batched(nn.MaxPool1D(3, 2)), signal)


def test_mistake_hidden_by_positive_inputs_is_found():
    assert not check_module(make_stateless(students.relu, lambda X, delta: delta), abs(X))


def test_mistake_hidden_by_zero_weights_is_found():
    def backward_delta(self, input, delta):
        return -delta @ self._parameters.T

    module = make_subclass(students.NoBias, backward_delta=backward_delta)()
    module._parameters *= 0
    assert check_module(module, X).faults[0].mistake == "sign"


def test_perturbed_inputs_outside_the_domain_are_ignored():
    assert check_module(make_stateless(np.log, lambda X, delta: delta / X), abs(X))


def test_update_that_discards_the_weights_is_found():
    def update_parameters(self, gradient_step):
        self._parameters = -gradient_step * self._gradient

    module = make_subclass(students.NoBias, update_parameters=update_parameters)()
    assert check_module(module, X).faults[0].mistake == "step"


def test_overwriting_is_found_only_where_windows_overlap():
    signals = make_random_array(3, 7, 2)
    overwriting_class = make_subclass(students.Conv1D, carry_gradient=lambda self, previous: 0)
    report = check_module(overwriting_class(stride=3), signals)
    assert get_mistakes(report) == []
    assert get_remarks(report) == ["windows"]
    assert get_mistakes(check_module(overwriting_class(stride=2), signals)) == ["overlap"]


def test_batch_mean_is_a_remark_alongside_a_mistake():
    module_class = make_accumulating_class(lambda gradient, X, delta: X.T @ delta / len(X))
    report = check_module(module_class(), X)
    assert get_mistakes(report) == ["overwritten"]
    assert get_remarks(report) == ["mean"]


def test_every_training_mistake_is_reported():
    base_class = make_accumulating_class(lambda gradient, X, delta: X.T @ delta / 2)
    module = make_subclass(base_class, update_parameters=lambda self, gradient_step: None)()
    assert set(get_mistakes(check_module(module, X))) == {"factor", "overwritten", "no step"}


def test_random_module_is_not_checkable():
    rng = np.random.default_rng(0)
    dropout = make_stateless(lambda X: X * (rng.random(X.shape) > 0.5), lambda X, delta: delta)
    report = check_module(dropout, X)
    assert not report
    assert not report.faults
    assert report.unchecked == ("forward", "backward_delta")
    assert "not checkable" in str(report)


def test_forward_that_returns_none_is_reported():
    module = make_stateless(lambda X: None, lambda X, delta: delta)
    assert get_mistakes(check_module(module, X)) == ["nothing"]


def test_exception_is_reported_with_its_source_line():
    assert "return X @ self._parameters" in str(check_module(students.NoBias(3, 3), X))


def test_class_in_place_of_instance_raises_type_error():
    with pytest.raises(TypeError, match="Pass an instance"):
        check_module(students.Linear, X)


def test_one_dimensional_input_raises_value_error():
    with pytest.raises(ValueError, match="batch"):
        check_module(students.NoBias(), [1, 2, 3, 4])


def test_integer_parameters_raise_type_error():
    module = students.NoBias()
    module._parameters = np.ones((4, 3), dtype=int)
    with pytest.raises(TypeError, match="Use floats"):
        check_module(module, X)
