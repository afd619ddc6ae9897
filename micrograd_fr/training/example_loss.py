"""The loss of one example as a function of flat lists, which is what the compiler traces."""

import operator
from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

from micrograd_fr._utils.nested_list import flatten_list, get_shape, is_rectangular, unflatten_list
from micrograd_fr._utils.tree_util import as_array
from micrograd_fr.engine import Value
from micrograd_fr.engine.coercion import is_sequence
from micrograd_fr.engine.tracing import Relation, get_current_listener
from micrograd_fr.losses import LabelError
from micrograd_fr.nn.training_mode import ModeOverride

type Loss = Callable[[Any, Any], Any]


class ExampleFormat(NamedTuple):
    """How a row of X and a row of T become the arguments of a model and a loss.

    A row of T holds the flattened target, then the sample weight if any, then the RNG key.
    """

    input_shape: tuple[int, ...]
    """Empty if the model receives a scalar."""
    target_shape: tuple[int, ...]
    integer_targets: bool
    """Whether to convert targets back to int, so that the loss can use them as indices."""
    weighted: bool
    training: bool | None
    """The value of `module.training`, or None to leave each module in its own mode."""


class ExampleLoss:
    """The TracedFunction `loss(model(x), target)`.

    Args:
        loss: A function of `(prediction, target)`.
        example_format: The layout of the rows.
        function: The callable to use as the model, or None to use the owner.

    Attributes:
        dependencies: The user's callables, whose state the compiler guards.
        prediction: The model's result in the last call.
        reads_training_mode: Whether some call has read `module.training`, as dropout does.
    """

    def __init__(
        self, loss: Loss, example_format: ExampleFormat, function: Callable[[Any], Any] | None
    ) -> None:
        self.loss = loss
        self.format = example_format
        self.function = function
        self.dependencies = loss, function
        self.prediction: Any = None
        self.reads_training_mode = False

    def replace_loss(self, loss: Loss) -> ExampleLoss:
        """Return the same function with another `loss`."""
        return ExampleLoss(loss, self.format, self.function)

    @property
    def integer_indices(self) -> range:
        start = prod(self.format.input_shape)
        return range(start, start + self.format.integer_targets * prod(self.format.target_shape))

    def extract_target(self, ts: list[Any]) -> Any:
        """Return the target in `ts`, as a scalar or a nested list."""
        elements = ts[: len(ts) - self.format.weighted - 1]
        if self.format.integer_targets and not isinstance(elements[0], Value):
            elements = list(map(int, elements))
        if self.format.target_shape == (1,):
            return elements[0]
        return _build_target_list(elements, self.format.target_shape)

    def __call__(
        self, owner: Any, xs: list[Any], ts: list[Any]
    ) -> tuple[list[Value], tuple[int, ...]]:
        """Return the loss in a list of one element, and the shape of that list."""
        input_shape, target_shape, _, weighted, training = self.format
        model = owner if self.function is None else self.function
        listener = get_current_listener()
        with ModeOverride(training, None if training is False else ts[-1]) as mode:
            prediction = listener and listener.prediction
            if prediction is None:
                prediction = model(unflatten_list(xs, input_shape) if input_shape else xs[0])
                if listener and not mode.draw_count:  # A draw depends on the key, which is in ts.
                    listener.on_prediction(prediction)
            if len(target_shape) > 1:
                _check_target_shape(prediction, target_shape)
            loss = self.loss(prediction, self.extract_target(ts))
        self.prediction = prediction
        self.reads_training_mode |= mode.was_read
        if not isinstance(loss, Value):
            # A plain number is valid: the built-in max(0, v) can return its 0.
            if not isinstance(loss, (int, float)):
                raise TypeError(f"loss must return one Value per example, got {loss!r:.60}.")
            loss = Value(loss)
        return [loss * ts[-2] if weighted else loss], (1,)


def _check_target_shape(prediction: object, target_shape: tuple[int, ...]) -> None:
    """Raise LabelError if the prediction has the target's axes, but with other lengths or order."""
    shape = get_shape(prediction)
    actual, expected = ([n for n in axes if n != 1] for axes in (target_shape, shape))
    is_rearranged = len(expected) > 1 and prod(actual) == prod(expected) and actual != expected
    if is_rearranged and is_rectangular(prediction, shape):
        raise LabelError(
            f"The prediction has shape {shape}, but the target has shape {target_shape}. Transpose "
            "or reshape the targets to match. A convolution outputs its channels on the last axis."
        )


def _make_comparison(relation: Relation) -> Any:
    def compare(self: TargetList, other: object) -> Any:
        if is_sequence(other) or other is None:
            return relation(list(self), other)
        return relation(as_array(flatten_list(self), get_shape(self)), other)

    return compare


class TargetList(list[Any]):
    """A target with several elements. No operator silently has another meaning than on an array.

    Comparing it with a number gives a mask. `+` and `*` would concatenate, so they are refused.
    """

    __eq__, __ne__ = _make_comparison(operator.eq), _make_comparison(operator.ne)
    __lt__, __le__ = _make_comparison(operator.lt), _make_comparison(operator.le)
    __gt__, __ge__ = _make_comparison(operator.gt), _make_comparison(operator.ge)

    def _refuse_list_arithmetic(self, other: object) -> Any:
        if hasattr(other, "ndim"):
            return NotImplemented  # The array then operates elementwise.
        raise TypeError(
            "The target is a list, so + would concatenate it and * would repeat it. Write "
            "np.array(t) for elementwise arithmetic, or list(t) for a plain list."
        )

    __add__ = __radd__ = __mul__ = __rmul__ = _refuse_list_arithmetic


def _build_target_list(elements: list[Any], shape: tuple[int, ...]) -> TargetList:
    for size in reversed(shape[1:]):
        elements = [TargetList(elements[i : i + size]) for i in range(0, len(elements), size)]
    return TargetList(elements)
