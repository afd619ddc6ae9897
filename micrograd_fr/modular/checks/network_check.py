"""check_network: test each module on its actual inputs, then the loss, then the whole gradient."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.locale.translation import translate
from micrograd_fr.modular.introspection import MAX_STEPS, require_methods
from micrograd_fr.testing.diagnostic import Diagnostic
from micrograd_fr.testing.guard import Guard, supervise_check

from .check_runner import CheckRunner
from .containers import Chain, adapt_container, find_submodules
from .diagnosis import diagnose_gradient
from .end_to_end_check import EndToEndCheck
from .loss_check import check_loss
from .loss_points import is_saturated
from .module_check import as_batch, run_module_check
from .numerical_gradient import NumericalGradient
from .report import ModuleReport, NetworkReport

# Both limits are low because a hand-written convolution is slow.
MAX_ROWS = 5
MAX_NETWORK_ELEMENTS = 24  # for each array

INPUT_SCALES = (1.0, 1 / 4, 1 / 16, 1 / 256)


def check_network(
    modules: object, loss: object, X: Any, y: Any, *, lang: str = "en"
) -> NetworkReport:
    """Check a network of hand-written modules and its loss, on the first five examples.

    Args:
        modules: A list of modules with the course's methods, or a container of them.
        loss: An object with `forward(y, yhat)` and `backward(y, yhat)`.
        X: A sequence or array of inputs.
        y: A sequence or array of targets.
        lang: The language of the report, "en" or "fr".

    Returns:
        A report that is true if every part was checked and is correct. It names the first
        faulty part.

    Raises:
        TypeError: If a module or the loss is a class or an nn.Module, or lacks a method.
        ValueError: If `X` is not a batch, or `X` and `y` have different numbers of rows.
    """
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} rows and y has {len(y)}. Pass one target per row.")
    batch = as_batch(X[:MAX_ROWS])
    targets = np.array(y[:MAX_ROWS])
    targets = targets.repeat(len(batch) // len(targets), axis=0)  # as_batch repeats a single row
    network = Chain(list(modules)) if isinstance(modules, (list, tuple)) else modules
    require_methods(network, ("forward",))
    require_methods(loss, ("forward", "backward"))
    with supervise_check():
        return NetworkReport(tuple(_check_parts(network, loss, batch, targets, lang)), lang)


def _check_parts(
    network: object, loss: object, X: Array, y: Array, lang: str
) -> list[ModuleReport]:
    submodules = find_submodules(network) or [network]
    reports = []
    activations = [X]
    for index, module in enumerate(submodules):
        report = run_module_check(module, activations[-1], None, lang, MAX_NETWORK_ELEMENTS)
        reports.append(replace(report, subject=f"module {index} ({report.subject})"))
        output = None if _has_unusable_forward(report) else _try_forward([module], activations[-1])
        if output is None:
            return reports
        activations.append(output)

    predictions = activations[-1]
    if y.ndim == 1 and predictions.shape == (len(y), 1):
        y = y[:, None]  # otherwise y − yhat would broadcast to a square matrix
    last_report = reports[-1]
    loss_report = check_loss(loss, y, predictions, lang=lang)
    if _could_cancel(last_report, loss_report) and _is_correct_pair(
        submodules[-1], loss, activations[-2], y
    ):
        subject = f"{last_report.subject} + {loss_report.subject}"
        reports[-1] = ModuleReport(subject=subject, remarks=(Diagnostic("", "pair"),), lang=lang)
    else:
        reports.append(loss_report)

    if all(reports):
        runner = CheckRunner(lang)
        unsaturated_X = _find_unsaturated_inputs(submodules, X)
        if unsaturated_X is None:
            runner.add_diagnostic(Diagnostic("", "saturated"))
        else:
            EndToEndCheck(runner, network, loss, unsaturated_X, y, MAX_NETWORK_ELEMENTS).run()
        reports.append(runner.build_report(translate("the whole network", lang)))
    return reports


def _try_forward(modules: list[Any], X: Array) -> Array | None:
    with Guard(MAX_STEPS * len(modules)):
        for module in modules:
            X = np.array(copy.deepcopy(adapt_container(module)).forward(X.copy()), dtype=float)
        return X
    return None


def _find_unsaturated_inputs(modules: list[Any], X: Array) -> Array | None:
    """Scale `X` down until the outputs are far enough from 0 and 1 for a loss not to clip them."""
    for scale in INPUT_SCALES:
        predictions = _try_forward(modules, scale * X)
        if predictions is not None and not is_saturated(predictions):
            return scale * X
    return None


def _has_unusable_forward(report: ModuleReport) -> bool:
    return any(
        fault.target == "forward" and fault.category != "in place" for fault in report.faults
    )


def _could_cancel(module_report: ModuleReport, loss_report: ModuleReport) -> bool:
    """Return whether both reports have faults, and all are in the values of input gradients."""
    if not module_report.faults or not loss_report.faults:
        return False
    return all(
        fault.target in ("backward_delta", "backward")
        and fault.category not in ("exception", "nothing", "shape")
        for fault in module_report.faults + loss_report.faults
    )


def _is_correct_pair(module: Any, loss: Any, X: Array, y: Array) -> bool:
    """Return whether the composition of `module` and `loss` has the correct input gradient."""
    module, loss = copy.deepcopy((adapt_container(module), loss))
    with Guard(MAX_STEPS):
        Y = module.forward(X.copy())
        losses = np.asarray(loss.forward(y.copy(), Y))
        actual = module.backward_delta(X.copy(), loss.backward(y.copy(), Y))
        numerical = NumericalGradient(
            lambda inputs: loss.forward(y.copy(), module.forward(inputs)),
            X,
            np.ones_like(losses),
            MAX_NETWORK_ELEMENTS,
        )
        diagnostic = diagnose_gradient(numerical, actual, "backward_delta", "∂L/∂input", len(X))
        return diagnostic is None or diagnostic.batch_exponent != 0  # a mean is only a convention
    return False
