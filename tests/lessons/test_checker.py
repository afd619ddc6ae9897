import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pytest

from micrograd_fr import lessons
from tests.testing.engines import PATHS, build_engine_class

if TYPE_CHECKING:
    from micrograd_fr import Value


def raise_type_error(a, b):
    return a / b ^ 2


ERROR_LINE = raise_type_error.__code__.co_firstlineno + 1
FEEDBACK_CASES = {
    "decimal_comma": ("answer", [(0, 2), 0.2], "decimals with a point"),
    "inexact_integer": ("answer", [26712, 26710], "26712 is too large"),
    "two_digits": ("answer", [9.5e-7, 0.25**10], "✓"),
    "one_digit": ("answer", [1e-6, 0.25**10], "give more digits"),
    "string": ("answer", ["0.2", 0.2], "must be numeric"),
    "exception": (
        "function",
        [raise_type_error, max, [(1, 2)]],
        f"in raise_type_error, line {ERROR_LINE}: return a / b ^ 2",
    ),
    "missing_return": ("function", [lambda: None, lambda: 1], "returns nothing"),
    "wrong_result": (
        "function",
        [min, max, [(1, 1), (1, 2)]],
        "min(1, 2) gives 1, and should give 2",
    ),
    "closer_than_rounding": ("answer", [1.553 * 0.8 + 1.410 * 1.1, 2.79403], "✓"),
    "nan": ("answer", [math.nan, 0.2], "must be numeric"),
    "wrong_element": ("answer", [[0, 0, 2], [0, 0, -2]], "At index [2]: 2 is too large"),
    "rounded_constant": ("function", [lambda: 1.099, lambda: math.log(3)], "✓"),
    "rounded_formula": ("function", [lambda x: round(x / 3, 3), lambda x: x / 3, [(1,)]], "✓"),
    "distinct_numbers": (
        "function",
        [lambda x: 2.0004, lambda x: x, [(2,)]],
        "gives 2.0004, and should give 2.",
    ),
    "worst_case": (
        "function",
        [lambda x: math.tanh(2 * x), math.tanh, [(3.5,), (0.5,), (2,)]],
        "(0.5) gives 0.7616, and should give 0.4621",
    ),
    "wrong_result_element": (
        "function",
        [lambda: [[1, 2], [0, 4]], lambda: [[1, 2], [3, 4]]],
        "at index [1, 0]",
    ),
    "unnamed_function": ("function", [partial(max, 5), len, [("ab",)]], "Your code raised"),
    "text_argument": ("function", [partial(str.count, "a"), len, [("ab",)]], "('ab') gives 0"),
    "low_score": ("score", [lambda: 0.5, 0.85], "The score is 50.0 %, and it must reach 85 %"),
}


@pytest.mark.parametrize(
    ("method", "arguments", "expected"), FEEDBACK_CASES.values(), ids=FEEDBACK_CASES
)
def test_feedback_identifies_mistake(method, arguments, expected, capsys):
    getattr(lessons.Checker(), method)(*arguments)
    feedback = capsys.readouterr().out
    assert expected in feedback
    assert ("return`" in feedback) == (expected == "returns nothing")


@pytest.mark.parametrize("method", ["answer", "function"])
def test_accepted_answers_form_an_interval_around_the_expected_one(method, capsys):
    rng = np.random.default_rng(0)
    checker = lessons.Checker()

    def is_accepted(actual, expected):
        if method == "answer":
            checker.answer(actual, expected)
        else:
            checker.function(lambda _: actual, lambda _: expected, [(0,)])
        return capsys.readouterr().out.startswith("✓")

    for expected in rng.normal(size=20) * 10.0 ** rng.integers(-4, 4, 20):
        actuals = [float(f"{expected:.{digits}g}") for digits in range(1, 6)]
        actuals += list(expected * (1 + rng.normal(size=20) * 10 ** rng.uniform(-5, -1, 20)))
        actuals.sort(key=lambda actual: abs(actual - expected))
        results = [is_accepted(actual, expected) for actual in actuals]
        assert results == sorted(results, reverse=True)
        assert is_accepted(float(f"{expected:.3g}"), expected)
        assert not is_accepted(1.06 * expected, expected)


def test_error_in_the_lesson_is_not_attributed_to_the_student(capsys):
    checker = lessons.Checker()
    checker.function(abs, lambda x: 1 / x, [(0,)])
    checker.score(lambda: {}["missing"], 0.5)
    checker.function(lambda: {}["missing"] + checker.returned(1), lambda: 1)
    feedback = capsys.readouterr().out
    assert feedback.count("The check could not run") == 3
    assert "✗" not in feedback


@pytest.mark.parametrize(
    ("get_names", "expected"),
    [
        (lambda: ["pi", "b1"], "Votre réponse contient 'b1', un nom inconnu."),
        (lambda: 3, "Votre fonction renvoie 3, ce qui ne correspond pas à l'énoncé."),
        (lambda: [], "Il faut un nom."),
    ],
)
def test_unusable_answer_gets_a_sentence_about_the_answer(get_names, expected, capsys):
    checker = lessons.Checker("fr")

    def sum_constants():
        names = checker.returned(get_names())
        checker.require(names, "Il faut un nom.")
        return sum(getattr(math, name) for name in names)

    checker.function(sum_constants, lambda: math.pi)
    checker.score(sum_constants, 3)
    feedback = capsys.readouterr().out
    assert feedback.count(expected) == 2
    assert "Votre code" not in feedback


def test_student_error_after_a_valid_answer_is_reported_with_its_line(capsys):
    checker = lessons.Checker()

    def invert(x):
        return 1 / x

    checker.score(lambda: sum(checker.returned(invert(x)) for x in (1, 0)), 0.5)
    feedback = capsys.readouterr().out
    assert "Your code raised an exception" in feedback
    assert "return 1 / x" in feedback


def test_function_check_does_not_evaluate_annotations(capsys):
    def square(x: Value) -> Value:
        return x * x

    lessons.Checker().function(square, lambda x: x**2, [(3,)])
    assert capsys.readouterr().out.startswith("✓")
    lessons.Checker().function(square, lambda x: x**3, [(3,)])
    assert "square(3) gives 9, and should give 27" in capsys.readouterr().out


@pytest.mark.slow
def test_engine_check_does_not_evaluate_annotations(capsys):
    class Node:
        def __init__(self, data: float, parents: tuple[Value, ...] = ()) -> None:
            self.data = data
            self.grad = 0.0
            self.parents = parents

        def __add__(self, other: Value) -> Value:
            other = other if isinstance(other, Node) else Node(other)
            return Node(self.data + other.data, (self, other))

        def backward(self, gradient: Value | float = 1.0) -> None:
            self.grad += gradient
            for parent in self.parents:
                parent.backward(gradient)

    assert lessons.Checker().engine(Node, "+") is None
    assert capsys.readouterr().out.startswith("✓")


@pytest.mark.slow
def test_engine_check_requires_multiplication_by_plain_number(capsys):
    lessons.Checker().engine(build_engine_class(PATHS), "*")
    assert "x * 2 must work too" in capsys.readouterr().out
