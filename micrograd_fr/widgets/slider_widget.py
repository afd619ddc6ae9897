"""A drawing of a computation graph, with a slider for each input and weight."""

import base64
import inspect
import math
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import anywidget
import numpy as np
import traitlets

from micrograd_fr._utils.locale.translation import get_catalog, translate
from micrograd_fr._utils.nested_list import get_shape
from micrograd_fr._utils.number_format import sanitize_label
from micrograd_fr.drawing.analysis.source_graph import SourceGraph
from micrograd_fr.drawing.picture import Picture
from micrograd_fr.drawing.render.node_labels import Style
from micrograd_fr.drawing.render.planner import plan_drawing
from micrograd_fr.engine import Value
from micrograd_fr.engine.accessors import read_all_data
from micrograd_fr.engine.errors import require_finite
from micrograd_fr.engine.graph import compute_checked_gradients
from micrograd_fr.engine.tracing import ArgumentScope
from micrograd_fr.nn import Parameter
from micrograd_fr.training.weight_copy import copy_with_own_weights

from .assets import bundle_assets
from .cell_hook import call_after_each_cell

MAX_SLIDERS = 40

type Function = Callable[..., object]
type Evaluator = Callable[[Function], object]
"""Calls a function on the leaves that the sliders control."""
type Ranges = Mapping[str, tuple[float, float]]


class Sliders(anywidget.AnyWidget):
    """The widget that `sliders` returns.

    Attributes:
        controls: The `(name, low, high)` of each slider.
        numbers: The value of each slider. Assigning a new list moves the sliders.
        svg: The last drawing that succeeded.
        error: The error raised at the current slider values, or an empty string.
        notice: A message if the user's weights have changed since they were copied.
        revision: The number of redraws. The front end waits for it to change after each update.
    """

    _esm = bundle_assets("shared.js", "slider_widget.js")
    _css = bundle_assets("widgets.css")

    controls = traitlets.List[tuple[str, float, float]]().tag(sync=True)
    numbers = traitlets.List[float]().tag(sync=True)
    svg = traitlets.Unicode().tag(sync=True)
    error = traitlets.Unicode().tag(sync=True)
    notice = traitlets.Unicode().tag(sync=True)
    revision = traitlets.Int().tag(sync=True)
    _translations = traitlets.Dict().tag(sync=True)

    def __init__(
        self, evaluate: Evaluator, f: Function, inputs: list[Value], ranges: Ranges, lang: str
    ) -> None:
        super().__init__()
        self._lang = lang
        if len(inputs) > MAX_SLIDERS:
            raise ValueError(
                f"The arguments hold {len(inputs)} scalars, but the limit is {MAX_SLIDERS} "
                "sliders. Bind the other arguments in a lambda."
            )
        # The sliders move a copy, because another thread may be training the user's weights.
        self._evaluate = partial(evaluate, copy_with_own_weights(f))
        self._user_weights = _find_weights(evaluate(f))
        self._copied_data = read_all_data(self._user_weights)
        shared_weights = set(self._user_weights)
        weights = [w for w in _find_weights(self._evaluate()) if w not in shared_weights]
        self._leaves = inputs + weights[: MAX_SLIDERS - len(inputs)]
        self._names = [
            leaf.label or f"w[{index - len(inputs)}]" for index, leaf in enumerate(self._leaves)
        ]
        _check_ranges(ranges, self._names)
        for leaf, name in zip(self._leaves, self._names):
            leaf.label = name

        # The weights share one range, because a single weight may be near 0 by chance.
        max_weight = max((abs(weight.data) for weight in weights), default=0.0)
        controls = []
        for name, leaf in zip(self._names, self._leaves):
            limit = _choose_limit(max_weight if isinstance(leaf, Parameter) else abs(leaf.data))
            low, high = ranges.get(name, (-limit, limit))
            controls.append((sanitize_label(name), low, high))
        self.controls = controls
        self._translations = get_catalog(lang)
        self.numbers = [leaf.data for leaf in self._leaves]
        self.on_msg(self._redraw)  # The only message is a ping, which a new revision answers.
        call_after_each_cell(self._update_notice)

    def _update_notice(self) -> None:
        is_current = np.array_equal(
            read_all_data(self._user_weights), self._copied_data, equal_nan=True
        )
        text = "The model's weights have changed. Run this cell again to show them."
        self.notice = "" if is_current else translate(text, self._lang)

    @traitlets.observe("numbers")
    def _redraw(self, *_: object) -> None:
        with self.hold_sync():
            try:
                for leaf, data in zip(self._leaves, self.numbers, strict=True):
                    leaf.data = data
                self.svg = self._render_svg()
                self.error = ""
            except Exception as error:  # ipywidgets would only write it to a log.
                self.error = f"{type(error).__name__}: {error}"
            finally:
                self.revision += 1

    def __repr__(self) -> str:
        return f"<Sliders for {', '.join(self._names)}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """Add the drawing as an image, for viewers without a kernel, such as exported HTML."""
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        source = "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()
        image = f'<img alt="computation graph" style="max-width:100%;height:auto" src="{source}">'
        return data | {"text/html": image}, metadata

    def _render_svg(self) -> str:
        graph = SourceGraph(self._evaluate(), "sliders")
        require_finite(graph.roots[0])
        graph.gradient = compute_checked_gradients(graph.roots[0]).get
        scene = plan_drawing(graph, Style(self._lang)).scene
        scene.reserves_number_width = True
        return Picture(scene).svg


def _find_weights(result: object) -> list[Value]:
    """Return the Parameters behind `result` in order of first use, which groups them by neuron."""
    order = SourceGraph(result, "sliders").order
    parents = (parent for node in order for parent in node.parents)
    return list(dict.fromkeys(parent for parent in parents if isinstance(parent, Parameter)))


def _check_ranges(ranges: Ranges, names: list[str]) -> None:
    for name, (low, high) in ranges.items():
        if name not in names or not -math.inf < low < high < math.inf:
            raise ValueError(
                f"ranges must map a slider name ({', '.join(names)}) to finite bounds (low, high) "
                f"with low < high, got {name!r}: {low, high}."
            )


def _choose_limit(magnitude: float) -> float:
    """Return the half-width of the default range for a value of this magnitude."""
    if not math.isfinite(magnitude):
        return 3
    if 0 < magnitude < 0.1:
        return float(f"{3 * magnitude:.1g}")
    return max(3, math.ceil(2 * magnitude))


def sliders(
    f: Function,
    /,
    *args: object,
    ranges: Ranges | None = None,
    lang: str = "en",
    **kwargs: object,
) -> Sliders:
    """Draw `f(*args, **kwargs)`, with a slider for each scalar argument and each weight used.

    For example, `sliders(model.loss, x=[1, -2], y=1)`. The sliders move a copy of the weights,
    and never write to the model.

    Args:
        f: A function that returns a Value.
        *args: Initial arguments of `f`. Each is a scalar or a nested list of scalars.
        ranges: The bounds of sliders, by name, as in `{"y": (-1, 1)}`.
        lang: "en" or "fr".
        **kwargs: Initial keyword arguments of `f`.

    Returns:
        The widget, which a notebook displays.

    Raises:
        TypeError: If the arguments do not match the signature of `f`, or are not real numbers.
        ValueError: If the arguments hold more than 40 scalars, or `ranges` has an unknown name
            or invalid bounds.
    """
    # Annotations may use names that are imported only under TYPE_CHECKING.
    bound = inspect.signature(f, annotation_format=Format.FORWARDREF).bind(*args, **kwargs)
    inputs: list[Value] = []

    def make_leaves(name: str, argument: Any) -> object:
        if not get_shape(argument):
            leaf = Value(argument.data if isinstance(argument, Value) else argument, name)
            inputs.append(leaf)
            return leaf
        prefix = f"{name}_" if name[-1].isdigit() else name  # x gives x1, and W1 gives W1_2.
        return [
            make_leaves(f"{prefix}{index}", element)
            for index, element in enumerate(argument, start=1)
        ]

    for name, argument in bound.arguments.items():
        if isinstance(argument, dict):  # Collected by a ** parameter.
            bound.arguments[name] = {key: make_leaves(key, x) for key, x in argument.items()}
        else:
            bound.arguments[name] = make_leaves(name, argument)

    def evaluate(function: Function) -> object:
        with ArgumentScope(inputs):
            return function(*bound.args, **bound.kwargs)

    return Sliders(evaluate, f, inputs, ranges or {}, lang)
