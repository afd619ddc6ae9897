"""False positives and false negatives of gradcheck, compared with PyTorch's default settings.

Each of 1,000 cases is a random smooth expression of two variables, of magnitude 1e-8 to 1e8, that
passes through one custom primitive. In half of the cases, the primitive's local gradient has a
relative error of 0.01% to 100%. Nothing is timed.

Run: python benchmarks/gradcheck.py [seed]
"""

import argparse
import math
import random
from collections import Counter

import torch
from harness import print_environment, print_table

import micrograd_fr as mg

CASES_PER_CLASS = 500
TEMPLATES = [
    "{a} + {b}",
    "{a} * {b}",
    "{a} - 2 * {b}",
    "{a} / (1 + {b} * {b})",
    "{a} ** 2",
    "library.sin({a})",
    "library.tanh({a})",
    "library.atan({a})",
    "library.log(1 + {a} * {a})",
    "library.sqrt({a} * {a} + {b} * {b})",
    "library.exp(library.cos({a}))",
    "1 / {a}",
]


def generate_expression(rng, depth):
    if depth == 0:
        return rng.choice("xy")
    template = rng.choice(TEMPLATES)
    a = generate_expression(rng, depth - 1)
    b = generate_expression(rng, rng.randrange(depth))
    return f"({template.format(a=a, b=b)})"


def generate_case(rng):
    """Return a function's source, a point, and an incorrect factor for the local gradient."""
    while True:
        primitive_call = f"primitive({generate_expression(rng, rng.randrange(3))})"
        body = rng.choice(TEMPLATES).format(a=primitive_call, b=generate_expression(rng, 1))
        source = f"lambda x, y: {body}"
        exponents = [rng.uniform(-8, 8) if rng.random() < 0.5 else rng.uniform(-1, 1) for _ in "xy"]
        point = [rng.choice([-1, 1]) * 10**exponent for exponent in exponents]
        try:
            correct = mg.grad(build_function(source, 1.0), (0, 1))(*point)
            perturbed = mg.grad(build_function(source, 2.0), (0, 1))(*point)
        except ArithmeticError, ValueError:
            continue
        # Keep only cases whose gradient depends substantially on the primitive.
        if any(not math.isclose(a, b, rel_tol=0.1) for a, b in zip(correct, perturbed)):
            return source, point, 1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-4, 0)


def build_function(source, gradient_factor):
    primitive = mg.primitive(math.asinh, lambda x: gradient_factor / mg.sqrt(1 + x * x))
    return eval(source, {"library": mg, "primitive": primitive})


def check_with_micrograd_fr(source, point, gradient_factor):
    try:
        report = mg.testing.gradcheck(build_function(source, gradient_factor), *point)
    except AssertionError:
        return "rejected"
    return "passed" if report.count("right") == len(point) else "inconclusive"


def check_with_pytorch(source, point, gradient_factor):
    class Primitive(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x.asinh()

        @staticmethod
        def backward(context, grad):
            (x,) = context.saved_tensors
            return grad * gradient_factor / (1 + x**2).sqrt()

    function = eval(source, {"library": torch, "primitive": Primitive.apply})
    inputs = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in point]
    passed = torch.autograd.gradcheck(function, inputs, raise_exception=False)
    return "passed" if passed else "rejected"


def report_error_counts(seed):
    rng = random.Random(seed)
    cases = [generate_case(rng) for _ in range(2 * CASES_PER_CLASS)]
    correct_cases = [(source, point, 1.0) for source, point, _ in cases[:CASES_PER_CLASS]]
    incorrect_cases = cases[CASES_PER_CLASS:]
    rows = []
    checkers = {"micrograd_fr": check_with_micrograd_fr, "PyTorch": check_with_pytorch}
    for name, check in checkers.items():
        on_correct = Counter(check(*case) for case in correct_cases)
        on_incorrect = Counter(check(*case) for case in incorrect_cases)
        errors = [on_correct["rejected"], on_incorrect["passed"]]
        rows.append([name, *errors, on_correct["inconclusive"], on_incorrect["inconclusive"]])
    header = [
        "Checker",
        f"False positives, of {CASES_PER_CLASS}",
        f"False negatives, of {CASES_PER_CLASS}",
        "Inconclusive, correct gradient",
        "Inconclusive, incorrect gradient",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", nargs="?", type=int, default=0)
    arguments = parser.parse_args()
    print_environment()
    report_error_counts(arguments.seed)
