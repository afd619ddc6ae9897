"""Convolution and pooling, without padding.

Channels are the last axis: a signal has shape (length, channels), and an image has shape
(height, width, channels).
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from micrograd_fr._utils.data_validation import as_count
from micrograd_fr._utils.nested_list import get_shape, is_rectangular
from micrograd_fr._utils.rng import Seed
from micrograd_fr.engine.origin import get_neuron_record, record_outputs
from micrograd_fr.engine.value import Value
from micrograd_fr.functions import maximum, total
from micrograd_fr.parameters import ParameterArray

from .initialization import Initializer
from .layers import Linear, WeightedModule
from .module import Module
from .structure.calls import WindowPosition

type Window = list[list[Value]]
"""The inputs under the kernel: for each position, in row-major order, its channels."""


class _SlidingWindow(Module):
    """The base class of modules that apply one function to every window of an example."""

    axes: ClassVar[int]  # the number of spatial axes
    chan_in: int | None = None  # None accepts any number of channels

    def __init__(self, k_size: int, stride: int | None = None) -> None:
        self.k_size = as_count(k_size, "k_size")
        self.stride = self.k_size if stride is None else as_count(stride, "stride")

    def forward(self, xs: list[Any]) -> list[Any]:
        self._check_input_shape(xs)
        if self.axes == 1:
            return [self._forward_window(window) for window in self._slice_windows(xs)]
        # Slice along the width, then along the height: each band gives one row of the output.
        sliced_rows = [self._slice_windows(row) for row in xs]
        outputs = []
        for band in self._slice_windows(sliced_rows):
            windows = ([pixel for row in rows for pixel in row] for rows in zip(*band))
            outputs.append([self._forward_window(window) for window in windows])
        return outputs

    def _forward_window(self, window: Window) -> list[Value]:
        """Return the output channels for one window."""
        raise NotImplementedError

    def _slice_windows[T](self, items: list[T]) -> list[list[T]]:
        starts = range(0, len(items) - self.k_size + 1, self.stride)
        return [items[start : start + self.k_size] for start in starts]

    def _check_input_shape(self, xs: list[Any]) -> None:
        shape = get_shape(xs)
        is_valid_shape = (
            len(shape) == self.axes + 1
            and min(shape[:-1]) >= self.k_size
            and self.chan_in in (None, shape[-1])
        )
        if is_valid_shape and is_rectangular(xs, shape):
            return
        axis_names = ["length"] if self.axes == 1 else ["height", "width"]
        expected_sizes = ", ".join(f"{name} ≥ {self.k_size}" for name in axis_names)
        expected_channels = self.chan_in or "channels"
        actual = "rows of unequal lengths" if is_valid_shape else shape
        raise ValueError(
            f"{self._format_title()} expects an example of shape ({expected_sizes}, "
            f"{expected_channels}), got {actual}. Reshape the data to (examples, "
            f"{', '.join(axis_names)}, channels); X[..., None] adds an axis for a single channel."
        )


class _Convolution(WeightedModule, _SlidingWindow):
    chan_in: int

    def __init__(
        self,
        k_size: int,
        chan_in: int,
        chan_out: int,
        stride: int = 1,
        *,
        bias: bool = True,
        init: Initializer = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(k_size, stride)
        self.chan_in = as_count(chan_in, "chan_in")
        self.chan_out = as_count(chan_out, "chan_out")
        input_count = k_size**self.axes * chan_in
        self.filters = Linear(input_count, chan_out, bias=bias, init=init, seed=seed)

    def children(self) -> list[tuple[str, Module]]:
        """Return no submodules: `weight` and `bias` cover the inner Linear."""
        return []

    def forward(self, xs: list[Any]) -> list[Any]:
        outputs = super().forward(xs)
        record_outputs(outputs, object())  # all the windows belong to one example
        for position in np.ndindex(get_shape(outputs)[:-1]):
            channels = reduce(list.__getitem__, position, outputs)
            record = get_neuron_record(channels[0])
            if isinstance(record, list):
                record.append(WindowPosition(position, self.k_size, self.stride, self.chan_in))
        return outputs

    def _forward_window(self, window: Window) -> list[Value]:
        return self.filters.forward([x for channels in window for x in channels])

    @property
    def weight(self) -> Any:
        """A view of the channels-last filters in PyTorch's (chan_out, chan_in, *kernel)."""
        kernel_shape = (self.k_size,) * self.axes
        channels_last = self.filters.weight.reshape(self.chan_out, *kernel_shape, self.chan_in)
        return channels_last.transpose(0, -1, *range(1, self.axes + 1))

    @weight.setter
    def weight(self, value: Any) -> None:
        if not isinstance(value, ParameterArray):
            self.weight.assign(value)
            return
        filters = None
        if value.shape == self.weight.shape:
            filters = value.transpose(0, *range(2, self.axes + 2), 1).reshape(self.chan_out, -1)
        if not isinstance(filters, ParameterArray):
            raise ValueError(
                f"weight can be tied only to that of a convolution of shape {self.weight.shape}, "
                f"got an array of shape {value.shape}. To copy numbers, assign its .data."
            )
        self.filters.weight = filters

    @property
    def bias(self) -> ParameterArray | None:
        return self.filters.bias

    @bias.setter
    def bias(self, value: Any) -> None:
        self.filters.bias = value

    def _iter_arrays(self) -> Iterator[tuple[str, Any]]:
        yield "weight", self.weight
        if self.bias is not None:
            yield "bias", self.bias


class _MaxPool(_SlidingWindow):
    def _forward_window(self, window: Window) -> list[Value]:
        return [reduce(maximum, channel) for channel in zip(*window)]


class _AvgPool(_SlidingWindow):
    def _forward_window(self, window: Window) -> list[Value]:
        return [total(channel) / len(window) for channel in zip(*window)]


# Each public class binds one of these as _format_settings, because a saved file records the name
# of the class that defines that method.


def _format_convolution_settings(module: _Convolution) -> str:
    return f"{module.k_size}, {module.chan_in}, {module.chan_out}, stride={module.stride}"


def _format_pool_settings(module: _SlidingWindow) -> str:
    return f"{module.k_size}, stride={module.stride}"


class Conv1D(_Convolution):
    """Applies one Linear module to each window of a signal of shape (length, chan_in).

    Args:
        k_size: The length of the kernel.
        chan_in: The number of input channels.
        chan_out: The number of output channels.
        stride: The offset between consecutive windows.
        bias: Whether each output channel has a bias.
        init: The distribution of the initial weights, as for Neuron.
        seed: An integer or a `random.Random`. None uses the package's shared generator.
    """

    axes = 1
    _format_settings = _format_convolution_settings


class Conv2D(_Convolution):
    """Applies one Linear module to each window of an image of shape (height, width, chan_in).

    Args:
        k_size: The height and width of the kernel.
        chan_in: The number of input channels.
        chan_out: The number of output channels.
        stride: The offset between consecutive windows, along both axes.
        bias: Whether each output channel has a bias.
        init: The distribution of the initial weights, as for Neuron.
        seed: An integer or a `random.Random`. None uses the package's shared generator.
    """

    axes = 2
    _format_settings = _format_convolution_settings


class MaxPool1D(_MaxPool):
    """Takes the maximum of each window of a signal, per channel.

    Args:
        k_size: The length of the window.
        stride: The offset between consecutive windows. The default is `k_size`.
    """

    axes = 1
    _format_settings = _format_pool_settings


class MaxPool2D(_MaxPool):
    """Takes the maximum of each window of an image, per channel.

    Args:
        k_size: The height and width of the window.
        stride: The offset between consecutive windows. The default is `k_size`.
    """

    axes = 2
    _format_settings = _format_pool_settings


class AvgPool1D(_AvgPool):
    """Takes the mean of each window of a signal, per channel.

    Args:
        k_size: The length of the window.
        stride: The offset between consecutive windows. The default is `k_size`.
    """

    axes = 1
    _format_settings = _format_pool_settings


class AvgPool2D(_AvgPool):
    """Takes the mean of each window of an image, per channel.

    Args:
        k_size: The height and width of the window.
        stride: The offset between consecutive windows. The default is `k_size`.
    """

    axes = 2
    _format_settings = _format_pool_settings
