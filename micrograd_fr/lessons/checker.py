"""Checking of a student's answers, with feedback on what is wrong."""

import copy
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from types import CodeType
from typing import Any

import numpy as np

from micrograd_fr import testing
from micrograd_fr._utils.code_objects import iter_code
from micrograd_fr._utils.data_validation import Array
from micrograd_fr._utils.diagnostics import format_error_with_location, is_user_file
from micrograd_fr._utils.locale.translation import make_translator
from micrograd_fr._utils.number_format import format_number
from micrograd_fr.engine.coercion import is_sequence
lazy from micrograd_fr.testing.engine_check.report import EngineReport

from .comparison import (
    compute_tolerances,
    convert_to_floats,
    count_distinguishing_digits,
    find_largest_error,
    format_value,
    round_significant,
)
from .descent_monitor import DescentMonitor

# The number of significant digits that a student may round to. A formula gets less tolerance than
# a single number, because a wrong formula can be close to the right one.
NUMBER_DIGITS = 2
FORMULA_DIGITS = 3


class _WrongAnswerError(Exception):
    """Its message is the translated feedback for the student."""


class Checker:
    """Checks exercises. Each check prints its result instead of raising.

    An answer that is `...`, or that raises NotImplementedError, is reported as not yet attempted.
    An error in the lesson's own code is never reported as an error in the student's.

    Args:
        lang: The language of the feedback, "en" or "fr".
    """

    def __init__(self, lang: str = "en") -> None:
        self.lang = lang
        self._translate = make_translator(lang)
        self._last_answer: object = None  # what `returned` last received in the current check

    def answer(self, actual: Any, expected: object) -> None:
        """Check a number or a list of numbers.

        Args:
            actual: The student's answer. It must be at least as close as the correct answer
                rounded to two significant digits, or within 0.1% of it.
            expected: The correct answer. An int must be matched exactly.
        """
        with self._print_result():
            if actual is ...:
                raise NotImplementedError
            expected_array = np.array(convert_to_floats(expected))
            self._check_decimal_comma(actual, expected_array)
            actual_array = self._as_array_of_shape(actual, expected_array.shape)
            tolerances = compute_tolerances(expected_array, NUMBER_DIGITS) + 1e-15
            is_exact = isinstance(expected, int)
            if is_exact:
                tolerances = np.zeros(())
            error, index = find_largest_error(actual_array, expected_array, tolerances)
            if error:
                feedback = self._describe_error(
                    actual_array[index], expected_array[index], is_exact
                )
                if expected_array.size > 1:
                    feedback = self._translate("At index {}: {}", list(index), feedback)
                raise _WrongAnswerError(feedback)

    def function(
        self,
        actual: Callable[..., object],
        expected: Callable[..., object],
        cases: Iterable[Sequence[object]] = ((),),
        within: float = 1e-9,
    ) -> None:
        """Check a function against a reference implementation, and report its worst case.

        A result may be rounded to three significant digits, or to two if there are no arguments.

        Args:
            actual: The student's function, or a function of the lesson that passes the student's
                result through `returned`.
            expected: The reference function.
            cases: A tuple of arguments for each call.
            within: An absolute tolerance, which is added to that of the rounding.
        """
        with self._print_result():
            failures = [self._check_case(actual, expected, case, within) for case in cases]
            error, feedback = max(failures, key=lambda failure: failure[0])
            if error:
                raise _WrongAnswerError(feedback)

    def score(
        self,
        compute_score: Callable[[], float],
        min_score: float,
        weights: Mapping[str, Any] | None = None,
    ) -> None:
        """Check that a score, such as an accuracy, is high enough.

        Args:
            compute_score: A function of the lesson that calls the student's code, and returns the
                score, from 0 to 1.
            min_score: The lowest score that passes.
            weights: The nodes that the student trains by gradient descent, by name. If given, a
                low score comes with a hint about the training loop.
        """
        with self._print_result():
            monitor = DescentMonitor(weights) if weights else None
            with monitor.observe_backward() if monitor else nullcontext():
                score = float(self._call_student_code(compute_score, is_wrapper=True))
            if not score >= min_score:  # NaN must fail too.
                feedback = self._translate(
                    "The score is {} %, and it must reach {} %.",
                    f"{100 * score:.1f}",
                    f"{100 * min_score:g}",
                )
                if monitor:
                    feedback += f" {self._translate(monitor.get_hint())}"
                raise _WrongAnswerError(feedback)

    def engine(self, cls: type, *operations: str) -> EngineReport | None:
        """Check a student's Value class with `testing.check_engine`.

        Args:
            cls: The student's class.
            *operations: The operations that it must implement, such as "*" or "backward".

        Returns:
            The report if it found a mistake, so that a notebook displays it. Otherwise None.
        """
        report = testing.check_engine(cls, lang=self.lang)
        with self._print_result():
            if report.mistakes:
                raise _WrongAnswerError("")
            self._check_required_operations(report, operations)
        return report if report.mistakes else None

    def returned[T](self, result: T | None) -> T:
        """Check that a student's function returned something, inside a function being checked.

        Args:
            result: The return value of the student's function.

        Returns:
            `result`. If it is None, the enclosing check fails with a hint about `return`.
        """
        self._last_answer = result
        return self._require_result(result)

    def require(self, condition: object, feedback: str) -> None:
        """Fail the enclosing check unless `condition` is true, inside a function being checked.

        Args:
            condition: What the student's answer must satisfy.
            feedback: The sentence to print otherwise, in the lesson's language.
        """
        if not condition:
            raise _WrongAnswerError(feedback)

    @contextmanager
    def _print_result(self) -> Iterator[None]:
        translate = self._translate
        self._last_answer = None
        try:
            yield
            print(translate("✓ That is right."))
        except NotImplementedError:
            print(translate("To do: complete the cell above, run it, then run this one again."))
        except _WrongAnswerError as error:
            print(translate("✗ Not yet. {}", error))
        except Exception as error:
            feedback = translate(
                "The check could not run. Run the cells above again, in order, then this one.\n{}",
                format_error_with_location(error, self.lang),
            )
            print(feedback)

    def _call_student_code(
        self, function: Callable[..., Any], *arguments: object, is_wrapper: bool = False
    ) -> Any:
        """Call `function`, and convert to feedback any error that the student's answer caused.

        `function` is the lesson's wrapper around the student's code if `is_wrapper` is true or if
        it calls `returned`. An error of a wrapper that has received no answer propagates.
        """
        try:
            return function(*arguments)
        except NotImplementedError, _WrongAnswerError:
            raise
        except Exception as error:
            codes = _list_code_objects(function)
            is_wrapper = is_wrapper or any("returned" in code.co_names for code in codes)
            if not is_wrapper or _passes_through_user_code(error, excluded=codes):
                description = format_error_with_location(error, self.lang)
                feedback = self._translate("Your code raised an exception.\n{}", description)
            elif self._last_answer is not None:
                feedback = self._describe_unusable_answer(error)
            else:
                raise
            raise _WrongAnswerError(feedback) from error

    def _describe_unusable_answer(self, error: Exception) -> str:
        answer = self._last_answer
        names = answer if isinstance(answer, (list, tuple, set)) else ()
        for name in names:
            if isinstance(error, AttributeError) and isinstance(name, str) and name == error.name:
                return self._translate("Your answer contains {}, an unknown name.", repr(name))
        return self._translate(
            "Your function returns {}, which is not what the exercise asks for.\nDetail: {}",
            f"{answer!r:.80}",
            error,
        )

    def _check_case(
        self,
        actual: Callable[..., object],
        expected: Callable[..., object],
        arguments: Sequence[object],
        within: float,
    ) -> tuple[float, str]:
        """Return the largest error of `actual` on `arguments` and its feedback, or (0, "")."""
        expected_array = np.array(convert_to_floats(expected(*arguments)))
        result = self._call_student_code(actual, *copy.deepcopy(arguments))  # It may mutate them.
        actual_array = self._as_array_of_shape(result, expected_array.shape)
        digits = FORMULA_DIGITS if len(arguments) else NUMBER_DIGITS
        tolerances = compute_tolerances(expected_array, digits) + within
        error, index = find_largest_error(actual_array, expected_array, tolerances)
        if not error:
            return 0.0, ""
        displayed_digits = count_distinguishing_digits(actual_array[index], expected_array[index])
        feedback = self._translate(
            "{} gives {}, and should give {}.",
            f"{format_value(actual)}({', '.join(map(format_value, arguments))})",
            format_value(actual_array, displayed_digits),
            format_value(expected_array, displayed_digits),
        )
        if expected_array.size > 1:
            feedback += f" {self._translate('The largest error is at index {}.', list(index))}"
        return error, feedback

    def _check_decimal_comma(self, actual: Any, expected: Array) -> None:
        """Detect the French notation `0,2`, which Python parses as a tuple."""
        if not (is_sequence(actual) and len(actual) > expected.size and expected.ndim < 2):
            return
        feedback = self._translate(
            "Python writes decimals with a point, as in 0.2. A comma separates two numbers."
        )
        if expected.ndim == 1:
            feedback = f"{self._format_shape_mismatch((len(actual),), expected.shape)} {feedback}"
        raise _WrongAnswerError(feedback)

    def _describe_error(self, actual: float, expected: float, is_exact: bool) -> str:
        if np.isnan(actual):
            template = "The answer must be numeric, got {}."
        elif not is_exact and actual == round_significant(expected, 1):
            template = "{} is close: give more digits."
        elif actual > expected:
            template = "{} is too large."
        else:
            template = "{} is too small."
        return self._translate(template, format_number(actual, 6))

    def _check_required_operations(self, report: EngineReport, operations: Sequence[str]) -> None:
        implemented = {*report.passed, *report.waiting}
        if "backward" not in report.missing:
            implemented.add("backward")
        if implemented.isdisjoint(operations):
            raise NotImplementedError

        # check_engine tolerates these two limitations, but the later exercises would fail on them.
        if ("node gradients", "") in report.limits:
            feedback = self._translate(
                "A local gradient must be a plain number, such as b.data, and not a node."
            )
            raise _WrongAnswerError(feedback)
        for name in operations:
            expression = f"x {name} 2"
            if ("refused", expression) in report.limits:
                feedback = self._translate("{} must work too, with a plain number.", expression)
                raise _WrongAnswerError(feedback)

        missing = [name for name in operations if name not in implemented]
        if missing:
            raise _WrongAnswerError(self._translate("Still to write: {}", ",  ".join(missing)))

    def _require_result[T](self, result: T | None) -> T:
        if result is None:
            feedback = self._translate("Your function returns nothing. Is a `return` missing?")
            raise _WrongAnswerError(feedback)
        return result

    def _as_array_of_shape(self, answer: object, shape: tuple[int, ...]) -> Array:
        """Convert `answer`, whose shape may differ from `shape` only by axes of length 1."""
        self._require_result(answer)
        try:
            array = np.array(convert_to_floats(answer), dtype=float)
        except TypeError, ValueError, OverflowError:
            feedback = self._translate("The answer must be numeric, got {}.", f"{answer!r:.80}")
            raise _WrongAnswerError(feedback) from None
        if array.squeeze().shape != tuple(length for length in shape if length != 1):
            raise _WrongAnswerError(self._format_shape_mismatch(array.shape, shape))
        return array.reshape(shape)

    def _format_shape_mismatch(self, actual: tuple[int, ...], expected: tuple[int, ...]) -> str:
        return self._translate("The shape must be {}, got {}.", expected, actual)


def _list_code_objects(function: Callable[..., object]) -> list[CodeType]:
    """Return the code of `function`, and of the functions and generators written inside it."""
    return list(iter_code(function.__code__)) if hasattr(function, "__code__") else []


def _passes_through_user_code(error: Exception, excluded: list[CodeType]) -> bool:
    return any(
        is_user_file(frame.f_code.co_filename) and frame.f_code not in excluded
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )
