import pickle

import numpy as np
import pytest

from micrograd_fr import nn
from micrograd_fr.modular import check_module, check_network
from tests.modular.checks.helpers import (
    ONE_HOT_TARGETS,
    SIGN_TARGETS,
    X,
    get_method_mistakes,
    get_mistakes,
    get_remarks,
)
from tests.modular.students import (
    CLIPPED_BCE,
    CORRECT_MODULES,
    FUSED_CROSS_ENTROPY,
    MEAN_MSE,
    MSE,
    WRONG_SIGN_MSE,
    CachingSigmoid,
    Linear,
    NoBias,
    Sequentiel,
    make_stateless,
    make_subclass,
    softmax,
)
from tests.testing.reproduction import assert_code_reproduces


def make_modules(activation=CORRECT_MODULES["tanh"]):
    return [Linear(4, 3), activation, NoBias(3, 4)]


def test_correct_network_passes_and_is_not_modified():
    modules = make_modules()
    original_state = pickle.dumps(modules[0])
    assert check_network(modules, MSE(), X, ONE_HOT_TARGETS)
    assert pickle.dumps(modules[0]) == original_state


def test_one_dimensional_targets_and_a_mean_loss_pass():
    assert check_network([NoBias(4, 1)], MEAN_MSE, X, SIGN_TARGETS[:, 0])


def test_culprit_is_the_first_faulty_part():
    faulty_tanh = make_stateless(np.tanh, lambda X, delta: delta * (1 - X**2))
    report = check_network(make_modules(faulty_tanh), WRONG_SIGN_MSE, X, ONE_HOT_TARGETS, lang="fr")
    assert report.culprit == 1
    assert not report.parts[3]
    assert str(report).startswith("Le premier en cause est : module 1 (Stateless).")
    assert "<table>" in report._repr_html_()


def test_size_mismatch_is_attributed_to_the_receiving_module():
    assert check_network([NoBias(4, 3), NoBias(4, 3)], MSE(), X, ONE_HOT_TARGETS).culprit == 1


def test_fused_softmax_and_cross_entropy_pass_only_as_a_pair():
    fused_softmax = make_stateless(softmax, lambda X, delta: delta)
    assert get_mistakes(check_module(fused_softmax, X)) == ["half a pair"]
    fused = [*make_modules(), fused_softmax]
    report = check_network(fused, FUSED_CROSS_ENTROPY, X, ONE_HOT_TARGETS)
    assert report
    assert "correct as a pair" in str(report)
    unfused = [*make_modules(), CORRECT_MODULES["softmax"]]
    assert not check_network(unfused, FUSED_CROSS_ENTROPY, X, ONE_HOT_TARGETS)


def test_correct_container_passes_as_a_network_and_as_a_module():
    assert check_network(Sequentiel(*make_modules()), MSE(), X, ONE_HOT_TARGETS)
    like = nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 4))
    assert check_module(Sequentiel(*make_modules()), X, like=like)


def test_container_that_passes_outputs_as_inputs_fails():
    container_class = make_subclass(Sequentiel, get_inputs=lambda self: self.activations[1:])
    container = container_class(Linear(4, 4), CORRECT_MODULES["tanh"], NoBias(4, 4))
    assert not check_module(container, X)
    report = check_network(container, MSE(), X, ONE_HOT_TARGETS)
    assert report.parts[report.culprit].subject == "the whole network"


def test_caching_module_that_is_used_twice_fails():
    sigmoid = CachingSigmoid()
    modules = [Linear(4, 4), sigmoid, NoBias(4, 4), sigmoid]
    report = check_network(modules, MSE(), X, ONE_HOT_TARGETS)
    assert get_mistakes(report.parts[-1]) == ["joined"]
    assert_code_reproduces(report.parts[-1].faults[0], {"network": modules})


def forward_without_clearing(self, X):
    self.activations = getattr(self, "activations", [])
    for module in self.modules:
        self.activations.append(X)
        X = module.forward(X)
    return X


def update_last_module(self, gradient_step):
    self.modules[-1].update_parameters(gradient_step)


@pytest.mark.parametrize(
    ("methods", "expected"),
    [
        ({"forward": forward_without_clearing}, ("backward", "stale")),
        ({"zero_grad": lambda self: None}, ("zero_grad", "not cleared")),
        ({"update_parameters": update_last_module}, ("update_parameters", "no step")),
    ],
)
def test_mistake_in_a_container_method_is_diagnosed(methods, expected):
    container = make_subclass(Sequentiel, **methods)(*make_modules())
    report = check_network(container, MSE(), X, ONE_HOT_TARGETS)
    assert get_method_mistakes(report.parts[-1]) == [expected]
    assert_code_reproduces(report.parts[-1].faults[0], {"network": container})


def test_saturated_network_is_checked_on_smaller_inputs():
    report = check_network([Linear(4, 4), CachingSigmoid()], CLIPPED_BCE, 12 * X, ONE_HOT_TARGETS)
    assert report
    assert report.parts[-1].statuses["backward"] == "passed"


def test_network_that_is_always_saturated_is_neither_passed_nor_accused():
    linear = Linear(4, 4)
    linear.biais += 20
    report = check_network([linear, CachingSigmoid()], CLIPPED_BCE, X, ONE_HOT_TARGETS)
    assert not report
    assert report.culprit is None
    assert get_remarks(report.parts[-1]) == ["saturated"]
