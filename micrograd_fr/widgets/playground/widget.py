"""The Playground widget: its setting traits, and the handling of the front end's requests."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import anywidget
import numpy as np
import traitlets
from numpy.typing import ArrayLike, NDArray

from micrograd_fr import nn
from micrograd_fr._utils.data_validation import as_count
from micrograd_fr._utils.locale.translation import get_catalog, translate
from micrograd_fr.nn.features import FEATURES
from micrograd_fr.training.history import History
from micrograd_fr.training.objective import Loss
from micrograd_fr.widgets.assets import bundle_assets
from micrograd_fr.widgets.cell_hook import call_after_each_cell

from .codegen import OPTIMIZER_TEMPLATES
from .network_layout import MAX_LAYERS, MAX_NEURONS
from .protocol import Frame, Request
from .session import Session
from .settings import DATASETS, AddedPoint, Settings
from .task import UserInputs
from .view_model import ViewModel, build_thumbnails

MIN_POINTS_TO_SPLIT = 20  # A smaller dataset, such as a truth table, has no test set by default.

_SETTING_NAMES = [field.name for field in fields(Settings)]
_CHOICES = {
    "activation": ["tanh", "relu", "sigmoid", "linear"],
    "optimiser": list(OPTIMIZER_TEMPLATES),
    "penalty": ["none", "L1", "L2"],
    "features": list(FEATURES),
}
_MAX_HIDDEN_LAYERS = MAX_LAYERS - 1
_SCRIPTS = (
    "svg",
    "colors",
    "heat_map",
    "network",
    "weight_editor",
    "plane",
    "loss_chart",
    "controls",
    "example_stepper",
    "page",
)


class Playground(anywidget.AnyWidget):
    """A widget in which to choose 2-D data and a network, and watch the network train.

    Args:
        X: Your own points, of shape (n, 2). By default, a built-in dataset is used.
        t: The class labels or regression targets of `X`.
        model: Your own network, of which a copy is trained. By default, an MLP is built.
        loss: A function `loss(prediction, target)`. By default, one that suits the targets.
        threshold: The output that separates two classes, as in `accuracy`.
        lang: "en" or "fr".
        **settings: Initial values of the settings, which are also attributes: data, noise,
            data_seed, test_share, features, layers, activation, seed, optimiser, lr, batch_size,
            penalty and penalty_rate.

    Raises:
        TypeError: If a keyword is not a setting, or only one of `X` and `t` is passed.
        ValueError: If the data or the model is too large to display, or they do not match.
        traitlets.TraitError: If a setting has an invalid value.
    """

    _esm = bundle_assets("shared.js", *(f"playground/{name}.js" for name in _SCRIPTS))
    _css = bundle_assets("widgets.css", "playground/playground.css")

    # The settings are not synced: the front end reads them from the frame, once accepted.
    data = traitlets.Enum([*DATASETS, "own"], "circles")
    noise = traitlets.Float(None, min=0, max=1, allow_none=True)
    data_seed = traitlets.Int(0, min=0)
    test_share = traitlets.Float(0.25, min=0, max=1)
    features = traitlets.List(traitlets.Enum(_CHOICES["features"]), ["x1", "x2"], minlen=1)
    layers = traitlets.List(
        traitlets.Int(min=1, max=MAX_NEURONS), [4, 2], maxlen=_MAX_HIDDEN_LAYERS
    )
    activation = traitlets.Enum(_CHOICES["activation"], "tanh")
    seed = traitlets.Int(0, min=0)
    optimiser = traitlets.Enum(_CHOICES["optimiser"], "SGD")
    lr = traitlets.Float(0.03, min=0, max=1000)
    batch_size = traitlets.Int(10, min=1)
    penalty = traitlets.Enum(_CHOICES["penalty"], "none")
    penalty_rate = traitlets.Float(0.003, min=0, max=1000)

    playing = traitlets.Bool(False).tag(sync=True)
    message = traitlets.Unicode().tag(sync=True)
    _config = traitlets.Dict().tag(sync=True)
    _scene = traitlets.Dict().tag(sync=True)
    _frame = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        X: ArrayLike | None = None,
        t: ArrayLike | None = None,
        *,
        model: nn.Module | None = None,
        loss: Loss | None = None,
        threshold: float | None = None,
        lang: str = "en",
        **settings: object,
    ) -> None:
        unknown_names = settings.keys() - _SETTING_NAMES
        if unknown_names:
            raise TypeError(
                f"Playground has no setting {min(unknown_names)!r}. "
                f"The settings are {', '.join(_SETTING_NAMES)}."
            )
        self._user_inputs = UserInputs(*copy.deepcopy((X, t, model)), loss)
        self._threshold = threshold
        self._lang = lang
        self._selected_row: int | None = None
        self._show_gradients = False
        self._revision = 0
        self._request_id: str | None = None
        # JupyterLab may deliver requests in another thread, while a cell is running.
        self._lock = threading.RLock()
        if X is not None and len(np.asarray(X)) < MIN_POINTS_TO_SPLIT:
            settings.setdefault("test_share", 0.0)
        settings.setdefault("data", "circles" if X is None else "own")
        super().__init__(**settings)
        self._session = Session(self._read_settings(), [], self._user_inputs, threshold)
        self._view_model = ViewModel(self._session)
        self._config = {
            "choices": _CHOICES,
            "datasets": list(DATASETS) if X is None else ["own", *DATASETS],
            "thumbnails": build_thumbnails(),
            "has_own_model": model is not None,
            "max_hidden_layers": _MAX_HIDDEN_LAYERS,
            "max_neurons": MAX_NEURONS,
            "translations": get_catalog(lang),
        }
        self.refresh()
        self.observe(self._handle_setting_change, _SETTING_NAMES)
        self.on_msg(self._handle_request)
        call_after_each_cell(self._refresh_if_stale)

    @property
    def model(self) -> nn.Module:
        """The network being trained. A reset replaces it, and leaves the old one unchanged."""
        return self._session.model

    @property
    def history(self) -> History:
        """The losses up to the current epoch, as `fit` returns them."""
        return self._session.get_history()

    @property
    def classes(self) -> list[object]:
        """The labels of the data in sorted order, or an empty list for regression."""
        return list(self._session.task.classes)

    def encode_labels(self, t: ArrayLike) -> NDArray[Any]:
        """Convert labels to the targets of `model`, for `accuracy`, `fit` and the plots.

        Args:
            t: Labels from `classes`. One-hot rows and regression targets are returned as they are.

        Returns:
            An array with one target per label.

        Raises:
            ValueError: If a label is not in `classes`.
        """
        return self._session.task.encode_labels(t)

    @property
    def code(self) -> str:
        """A program that trains the same network with the current settings."""
        self.refresh()
        return str(self._frame["code"])

    def step(self, epochs: int = 1) -> None:
        """Train and update the display. A training error is reported in `message`.

        Args:
            epochs: The number of epochs to train for.

        Raises:
            TypeError: If `epochs` is not an integer.
            ValueError: If `epochs` is negative.
        """
        epochs = as_count(epochs, "epochs", minimum=0)
        with self._send_frame_after():
            self._session.train(epochs)

    def go_back(self, epoch: int) -> None:
        """Pause, and restore the weights and the optimizer state of an earlier epoch.

        Args:
            epoch: The epoch to restore. If it has no checkpoint, the previous checkpoint is used.

        Raises:
            TypeError: If `epoch` is not an integer.
            ValueError: If `epoch` is negative.
        """
        epoch = as_count(epoch, "epoch", minimum=0)
        with self._send_frame_after():
            self.playing = False
            self._session.restore_checkpoint(epoch)

    def refresh(self) -> None:
        """Display the model's current state. In a notebook, this runs after each cell."""
        with self._send_frame_after(keep_message=True):
            pass

    def _refresh_if_stale(self) -> None:
        with self._lock:
            if self._read_model_state() != self._displayed_state:
                self.refresh()

    def _read_model_state(self) -> tuple[bytes, dict[str, str]]:
        return self._session.parameters.read_data().tobytes(), self.model._describe_architecture()

    def _read_settings(self) -> Settings:
        if self.data == "own" and self._user_inputs.X is None:
            raise ValueError("data='own' requires X and t. Write Playground(X, t).")
        return Settings(**{name: copy.copy(getattr(self, name)) for name in _SETTING_NAMES})

    def _rebuild_session(self, added_points: list[AddedPoint]) -> None:
        previous = self._session
        settings = self._read_settings()
        session = Session(settings, added_points, self._user_inputs, self._threshold, previous)
        self._view_model = ViewModel(session, self._view_model)
        self._session = session
        if self._session.setup_code.data != previous.setup_code.data:
            self._selected_row = None

    def _handle_setting_change(self, change: traitlets.Bunch) -> None:
        accepted_value = getattr(self._session.settings, change.name)
        if change.new == accepted_value:  # The rollback below notifies this observer too.
            return
        replaces_points = change.name in ("data", "data_seed")
        try:
            with self._lock:
                self._rebuild_session([] if replaces_points else self._session.added_points)
        except Exception:
            setattr(self, change.name, accepted_value)
            raise
        with self._send_frame_after():
            pass

    def _handle_request(self, _widget: object, request: Request, _buffers: object) -> None:
        action = request["action"]
        value: Any = request.get("value")
        with self._send_frame_after(keep_message=action in ("next_frame", "refresh")):
            self._request_id = request.get("id")
            match action:
                case "step":
                    self._session.train(1)
                case "next_frame" if self.playing:
                    self._session.train(1)
                case "set_playing":
                    self.playing = bool(value)
                case "go_back":
                    self.go_back(value)
                case "set_weight":
                    self._session.parameters[request["index"]].data = value
                case "add_point":
                    self._rebuild_session([*self._session.added_points, AddedPoint(*value)])
                case "clear_added_points":
                    self._rebuild_session([])
                case "select_example":
                    self._selected_row = value
                case "show_gradients":
                    self._show_gradients = bool(value)
                case _:
                    self._change_setting(request)

    def _change_setting(self, request: Request) -> None:
        """Apply a request to the current settings. One that would pass a limit has no effect."""
        value: Any = request.get("value")
        match request["action"]:
            case "set_setting" if request["name"] in _SETTING_NAMES:
                setattr(self, request["name"], value)
            case "reset":
                self.seed += 1
            case "resample":
                self.data_seed += 1
            case "add_layer":
                self.layers = [*self.layers, 2][:_MAX_HIDDEN_LAYERS]
            case "remove_layer":
                self.layers = self.layers[:-1]
            case "resize_layer":
                self.layers = [
                    min(max(size + value, 1), MAX_NEURONS) if index == request["index"] else size
                    for index, size in enumerate(self.layers)
                ]
            case "set_feature":
                is_enabled = dict.fromkeys(self.features, True) | {request["name"]: value}
                self.features = [name for name in FEATURES if is_enabled.get(name)] or self.features

    @contextmanager
    def _send_frame_after(self, keep_message: bool = False) -> Iterator[None]:
        """Run the block, then send one frame, even if the block raises."""
        with self._lock, self.hold_sync():
            if not keep_message:
                self.message = ""
            with self._report_errors():
                yield
            if self._session.timeline.has_diverged:
                advice = "Training diverged. Choose a smaller lr, then reset."
                self._pause_with_message(translate(advice, self._lang))
            self._displayed_state = self._read_model_state()
            frame = self._frame
            with self._report_errors():
                frame = dict(self._build_frame())
                self._scene = dict(self._view_model.scene)
            # traitlets sends only changes, and the front end expects a reply to every request.
            self._revision += 1
            self._frame = frame | {"revision": self._revision, "request_id": self._request_id}

    def _build_frame(self) -> Frame:
        frame = self._view_model.build_frame()
        with self._report_errors():
            self._view_model.add_maps(frame)
            if self._show_gradients:
                self._view_model.add_gradients(frame)
            if self._selected_row is not None:
                self._view_model.add_example(frame, self._selected_row)
        return frame

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ipywidgets would only write it to a log.
            self._pause_with_message(f"{type(error).__name__}: {error}")

    def _pause_with_message(self, message: str) -> None:
        self.playing = False
        if not self.message:  # The first error is the cause of any later ones.
            self.message = message
