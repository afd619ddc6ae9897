"""The messages that the Playground exchanges with its front end.

A weight index is an index into `model.parameters()`. A box index counts the node boxes column by
column. A heat map is a square grid of int8 in row-major order, from the bottom row up.
"""

from typing import Any, NotRequired, TypedDict

from micrograd_fr._utils.grid import Bounds


class Request(TypedDict):
    """A message from the front end. Each is answered with one Frame."""

    id: NotRequired[str]
    """Returned as the `request_id` of the frame that answers it."""
    action: str
    value: Any
    name: NotRequired[str]
    """The setting of "set_setting", or the feature of "set_feature"."""
    index: NotRequired[int]
    """The weight of "set_weight", or the hidden layer of "resize_layer"."""


class BoxData(TypedDict):
    """One node box of the network diagram."""

    edges: list[tuple[int, int | None]]
    """The box index of each source, and the weight index of its edge if it has one."""
    bias_index: int | None
    is_neuron: bool


class Scene(TypedDict):
    """What stays constant during training."""

    id: int
    """A checksum of the other fields. The front end rebuilds its elements when it changes."""
    columns: list[list[BoxData]]
    input_names: list[str]
    weight_names: list[str]
    points: list[list[float]]
    """For each point: x1, x2, its color value, 1 if it is a test point, and its row index.

    The color value is a palette index, or for regression the target scaled to [−1, 1].
    """
    bounds: Bounds
    axis_labels: list[str]
    class_names: list[str]
    class_palette_indices: list[int]
    output_count: int
    resolution: int
    """The side of a decision map. A box's map has every second row and column."""
    scaling_advice: str


class ExampleData(TypedDict):
    """The forward and backward passes of the selected example."""

    row_index: int
    values: list[float]
    """The value of each box."""
    deltas: list[float]
    """The gradient of the loss for each box: for a neuron, with respect to its pre-activation."""
    point: list[str]
    target: str
    loss: str


class Frame(TypedDict):
    """What changes with each request."""

    scene_id: int
    settings: dict[str, object]
    box_maps: bytes
    """One heat map per box. All maps are blank if the model cannot be evaluated."""
    decision_maps: bytes
    """One heat map per output."""
    colorbar_labels: list[str]
    weights: list[float]
    gradients: list[float] | None
    epoch: int
    losses: list[str]
    """The training loss and, if there is a test set, the test loss."""
    loss_curves: list[list[float]]
    """Rows of an epoch and its losses."""
    example: ExampleData | None
    code: str
