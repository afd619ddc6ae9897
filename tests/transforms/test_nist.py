"""Jacobians on NIST's certified nonlinear regressions. Each model is parsed from its data file."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
import pytest
from scipy.optimize import least_squares

import micrograd_fr as mg

MODEL_GLOBALS = {"exp": mg.exp, "cos": mg.cos, "sin": mg.sin, "arctan": mg.atan, "pi": math.pi}
PROBLEM_COUNT = 27


class Problem(NamedTuple):
    compute_residuals: Callable
    initial_parameters: np.ndarray
    certified_parameters: np.ndarray
    certified_deviations: np.ndarray
    residual_deviation: float


def read_problem(path):
    text = path.read_text()
    formula = re.search(r"^ +(?:log\[y\]|y) += (.*?)\+ +e\s*$", text, re.DOTALL | re.MULTILINE)[1]
    source = " ".join(formula.replace("[", "(").replace("]", ")").split())
    model_code = compile(source, path.name, "eval")
    parameter_rows = [row.split() for row in re.findall(r"^ +b\d += (.*)", text, re.MULTILINE)]
    _first_start, second_start, parameters, deviations = np.array(parameter_rows, float).T
    residual_deviation = float(re.search(r"Residual Standard Deviation: +(\S+)", text)[1])
    data = np.loadtxt(path, skiprows=60)
    targets = np.log(data[:, 0]) if "log[y]" in text else data[:, 0]

    def compute_residuals(b):
        namespace = MODEL_GLOBALS | {f"b{number}": x for number, x in enumerate(b, start=1)}
        rows = ({"x": x[0], "x1": x[0], "x2": x[-1]} for x in data[:, 1:].tolist())
        return [eval(model_code, namespace, row) - y for row, y in zip(rows, targets.tolist())]

    return Problem(compute_residuals, second_start, parameters, deviations, residual_deviation)


@pytest.mark.slow
@pytest.mark.parametrize("index", range(PROBLEM_COUNT))
def test_jacobian_reproduces_certified_deviations_and_parameters(data_directory, index):
    problem = read_problem(sorted(data_directory.glob("nist/*.dat"))[index])
    compute_jacobian = mg.jacobian(problem.compute_residuals)
    with mp.workdps(60):
        jacobian = mp.matrix(compute_jacobian(problem.certified_parameters).tolist())
        inverse = (jacobian.T * jacobian) ** -1
        deviations = [
            float(problem.residual_deviation * mp.sqrt(inverse[i, i])) for i in range(inverse.rows)
        ]
    assert deviations == pytest.approx(problem.certified_deviations, rel=1e-8, abs=0)
    result = least_squares(
        problem.compute_residuals,
        problem.initial_parameters,
        compute_jacobian,
        method="lm",
        xtol=1e-15,
        ftol=1e-15,
        gtol=1e-15,
        max_nfev=5000,
        x_scale="jac",
    )
    assert result.x == pytest.approx(problem.certified_parameters, rel=1e-5, abs=0)
