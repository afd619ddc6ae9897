"""Conversion of a Session to the scene and the frames that the front end displays."""

from dataclasses import asdict
from functools import cache
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike

from micrograd_fr import datasets
from micrograd_fr._utils.data_validation import Array, get_column_names
from micrograd_fr._utils.grid import compute_bounds, make_grid, sample_indices
from micrograd_fr._utils.number_format import MAX_DIGITS, format_number, sanitize_label
from micrograd_fr.compiler import EMPTY_ARRAY
from micrograd_fr.engine import Value
from micrograd_fr.engine.graph import compute_checked_gradients
from micrograd_fr.nn.inference import InferenceFunction
from micrograd_fr.nn.notation import format_layer_superscript, format_weight_name

from .network_layout import BoxProbe, Columns, NodeBox, flatten_columns
from .protocol import BoxData, ExampleData, Frame, Scene
from .session import Session
from .settings import DATASETS

MAX_DRAWN_POINTS = 800
MAX_CURVE_POINTS = 130

# Both are odd, so that every second grid point still spans the bounds.
COMPILED_RESOLUTION = 61
EAGER_RESOLUTION = 21


class ViewModel:
    """Holds the `scene` of a session, and builds its frames.

    Args:
        session: The session to display.
        previous: The view model that this one replaces, if any.
    """

    def __init__(self, session: Session, previous: ViewModel | None = None) -> None:
        self._session = session
        self._probe = BoxProbe(session.model)
        self._weight_indices: dict[Value | None, int] = {
            parameter: index for index, parameter in enumerate(session.parameters)
        }
        self._train_count = session.train_objective.row_count
        self._added_rows = np.arange(
            self._train_count - len(session.added_points), self._train_count
        )
        # The bounds exclude the added points, so that adding one never moves the axes.
        self._bounds = compute_bounds(np.delete(session.X, self._added_rows, axis=0))
        self._resolution = self._choose_resolution(previous)
        _, _, self._grid_points = make_grid(self._bounds, self._resolution)
        # The output at the middle of the color scale.
        if session.task.classes:
            self._color_center = session.threshold or 0.0
        else:
            self._color_center = (session.t.min() + session.t.max()) / 2
        self.scene = self._build_scene()

    def _choose_resolution(self, previous: ViewModel | None) -> int:
        # A model that has diverged cannot be traced, so its first result is kept.
        if previous and previous._session.model is self._session.model:
            return previous._resolution
        function = InferenceFunction((2,))
        compiled = self._probe._get_compiled_function(function, function)
        is_traceable = compiled.get_trace(self._session.X, EMPTY_ARRAY, None) is not None
        return COMPILED_RESOLUTION if is_traceable else EAGER_RESOLUTION

    def _build_scene(self) -> Scene:
        session = self._session
        task = session.task
        columns = session.columns
        box_indices = {box: index for index, box in enumerate(flatten_columns(columns))}
        axis_labels = None
        if session.settings.uses_own_data:
            axis_labels = get_column_names(session.user_inputs.X)
        targets_are_indices = task.output_count > 1 and np.ndim(task.targets) == 1

        scene = Scene(
            id=0,
            columns=[
                [self._serialize_box(box, box_indices) for box in column] for column in columns
            ],
            input_names=session.input_names,
            weight_names=self._build_weight_names(columns),
            points=self._serialize_points(),
            bounds=self._bounds,
            axis_labels=[sanitize_label(str(name), 24) for name in axis_labels or ("x1", "x2")],
            class_names=[sanitize_label(_format_label(label), 16) for label in task.classes],
            class_palette_indices=task.targets
            if targets_are_indices
            else [*range(len(task.targets))],
            output_count=task.output_count,
            resolution=self._resolution,
            scaling_advice=session.scaling_advice,
        )
        scene["id"] = crc32(ascii(scene).encode())
        return scene

    def _serialize_box(self, box: NodeBox, box_indices: dict[NodeBox, int]) -> BoxData:
        get_weight_index = self._weight_indices.get
        return BoxData(
            edges=[(box_indices[source], get_weight_index(weight)) for source, weight in box.edges],
            bias_index=get_weight_index(box.neuron.bias) if box.neuron else None,
            is_neuron=box.neuron is not None,
        )

    def _build_weight_names(self, columns: Columns) -> list[str]:
        """Name each parameter by its label, else in the course's notation, else by its path."""
        names = [
            sanitize_label(parameter.label or path)
            for path, parameter in self._session.model.named_parameters()
        ]
        layers = [column for column in columns if column[0].neuron]
        for layer_number, layer in enumerate(layers, start=1):
            superscript = format_layer_superscript(layer_number) if len(layers) > 1 else ""
            for neuron in (box.neuron for box in layer if box.neuron):
                for position, weight in enumerate(neuron.parameters, start=1):
                    if weight in self._weight_indices and not weight.label:
                        input_number = position if position <= len(neuron.weights) else 0  # Bias.
                        name = format_weight_name(input_number, neuron.number)
                        names[self._weight_indices[weight]] = name + superscript
        return names

    def _serialize_points(self) -> list[list[float]]:
        X, t = self._session.X, self._session.t
        task = self._session.task
        if not task.classes:
            offsets = t - self._color_center
            color_values = offsets / (np.abs(offsets).max() or 1.0)
        elif t.ndim > 1:
            color_values = t.argmax(axis=1)
        elif task.output_count > 1:
            color_values = t
        else:
            color_values = t > 0
        rows = np.union1d(sample_indices(len(X), MAX_DRAWN_POINTS), self._added_rows)
        is_test_point = rows >= self._train_count
        return _to_finite_list(np.column_stack([X[rows], color_values[rows], is_test_point, rows]))

    def build_frame(self) -> Frame:
        """Build the frame for the model's current weights, with blank maps.

        This succeeds even if the model has diverged. The `add_` methods, which may then raise,
        fill in the rest, so that a frame never holds a result from earlier weights.
        """
        session = self._session
        epoch = session.timeline.epoch
        losses = session.compute_losses()
        box_map_size = ((self._resolution + 1) // 2) ** 2
        return Frame(
            scene_id=self.scene["id"],
            settings=asdict(session.settings) | {"noise": session.settings.effective_noise},
            box_maps=bytes(box_map_size * len(flatten_columns(session.columns))),
            decision_maps=bytes(self._resolution**2 * session.task.output_count),
            colorbar_labels=["", "", ""],
            weights=_to_finite_list(session.parameters.read_in_order()),
            gradients=None,
            epoch=epoch,
            losses=[format_number(loss) for loss in losses],
            loss_curves=self._sample_loss_curves(losses),
            example=None,
            code=session.setup_code.format_program(session.settings, epoch, session.is_modified()),
        )

    @np.errstate(all="ignore")
    def add_maps(self, frame: Frame) -> None:
        """Fill in the heat maps and the labels of their color bar."""
        outputs = np.nan_to_num(self._probe.predict(self._grid_points))
        box_values, scores = np.split(outputs, [-self._session.task.output_count], axis=1)
        decision_maps, limit = self._normalize_scores(scores)
        frame["box_maps"] = _quantize_maps(self._normalize_box_values(box_values))
        frame["decision_maps"] = _quantize_maps(decision_maps)
        ticks = [self._color_center + sign * limit for sign in (-1, 0, 1)]
        digits = _count_digits(ticks[0], ticks[-1], 2)
        frame["colorbar_labels"] = [format_number(tick, digits) for tick in ticks]

    def add_gradients(self, frame: Frame) -> None:
        """Fill in the gradient of the mean training loss."""
        frame["gradients"] = _to_finite_list(self._session.compute_gradient())

    def add_example(self, frame: Frame, row_index: int) -> None:
        """Fill in the forward and backward passes of one example."""
        frame["example"] = self._serialize_example(row_index)

    def _normalize_scores(self, scores: Array) -> tuple[Array, float]:
        """Return the scores scaled to [−1, 1], and the half-width of the color scale."""
        session = self._session
        if session.task.output_count > 1:
            exponentials = np.exp(scores - scores.max(axis=1, keepdims=True))
            return exponentials / exponentials.sum(axis=1, keepdims=True), 1.0
        offsets = scores - self._color_center
        if session.task.classes:
            limit = max(np.abs(offsets).max(), session.threshold or 1.0) or 1.0
        else:
            limit = np.abs(session.t - self._color_center).max() or 1.0
        return np.clip(offsets / limit, -1, 1), limit

    def _normalize_box_values(self, box_values: Array) -> Array:
        """Downsample each box's map by 2, and scale it into [−1, 1]."""
        grids = box_values.reshape(self._resolution, self._resolution, -1)
        maps = grids[::2, ::2].reshape(-1, box_values.shape[1])
        # Maps are never scaled up, so that a neuron with small outputs looks pale.
        scales: Array = np.maximum(np.abs(maps).max(axis=0), 1.0)
        return maps / scales

    def _sample_loss_curves(self, current_losses: list[float]) -> list[list[float]]:
        timeline = self._session.timeline
        stride = 1 + len(timeline.checkpoints) // MAX_CURVE_POINTS
        checkpoints = [*timeline.checkpoints[::stride], timeline.checkpoints[-1]]
        losses = {checkpoint.epoch: checkpoint.losses for checkpoint in checkpoints}
        losses[timeline.epoch] = current_losses
        # An epoch from before `test_share` changed may have one loss too many, or too few.
        rows = [[epoch, *losses[epoch]][: 1 + len(current_losses)] for epoch in sorted(losses)]
        # An undefined loss is drawn at the top of the chart, like an infinite one.
        return [np.nan_to_num(row, nan=np.finfo(float).max).tolist() for row in rows]

    def _serialize_example(self, row_index: int) -> ExampleData:
        session = self._session
        columns, loss = session.evaluate_example(row_index)
        boxes = flatten_columns(columns)
        grads = compute_checked_gradients(loss, checked=())
        delta_nodes = [box.neuron.a if box.neuron else box.node for box in boxes]
        label = session.t[row_index].tolist()
        if label in session.task.targets:
            label = session.task.classes[session.task.targets.index(label)]
        return ExampleData(
            row_index=row_index,
            values=_to_finite_list([box.node.data for box in boxes]),
            deltas=_to_finite_list([grads.get(node, 0.0) for node in delta_nodes]),
            point=[
                format_number(x, _count_digits(low, high, 3))
                for x, low, high in zip(session.X[row_index], self._bounds[::2], self._bounds[1::2])
            ],
            target=sanitize_label(_format_label(label)),
            loss=format_number(loss.data),
        )


@cache
def build_thumbnails() -> dict[str, list[list[float]]]:
    """Return `[x1, x2, target]` rows for each built-in dataset, scaled to the unit square."""
    thumbnails = {}
    for name, spec in DATASETS.items():
        # The datasets with arguments fill the plane, and need more points to be recognisable.
        arguments = spec.arguments | {"n": 1500 if spec.arguments else 300}
        X, t = getattr(datasets, name)(noise=spec.default_noise, **arguments)
        left, right, bottom, top = compute_bounds(X)
        coordinates = (X - [left, bottom]) / [right - left, top - bottom]
        thumbnails[name] = np.column_stack([coordinates, t]).round(2).tolist()
    return thumbnails


def _format_label(label: object) -> str:
    if isinstance(label, (int, float)) and not isinstance(label, bool):
        return format_number(label)
    return str(label)


def _count_digits(low: float, high: float, digits: int) -> int:
    """Return the significant digits that give `digits` digits of a position in [low, high]."""
    ratio = max(abs(low), abs(high)) / (high - low) if high > low else 1.0
    return min(MAX_DIGITS, digits + int(np.log10(max(ratio, 1.0))))


def _quantize_maps(maps: Array) -> bytes:
    """Encode each column, in [−1, 1], as int8. Rounding away from zero preserves the sign."""
    levels: Array = np.sign(maps) * np.ceil(127 * np.abs(maps))
    return levels.T.astype(np.int8).tobytes()


def _to_finite_list(array: ArrayLike) -> list[Any]:
    """Convert to a nested list without inf or NaN, which JSON cannot represent."""
    return list(np.nan_to_num(np.asarray(array, dtype=float)).tolist())
