"""Writing and reading a model file."""

import copy
import hashlib
import json
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from micrograd_fr._utils.atomic_write import PathLike, write_atomically
from micrograd_fr._utils.diagnostics import find_user_frame
from micrograd_fr._utils.interrupts import Update, apply_updates
from micrograd_fr.optim import Optimizer
lazy from micrograd_fr.nn.module import Module

from . import legacy
from .arrays import Node
from .decoder import Decoder, prepare_attribute_updates
from .encoder import Encoder, ModelIndex
from .external_weights import find_external_weights
from .weights import encode_weights, prepare_weight_updates

FORMAT_NAME = "micrograd_fr model"
FORMAT_VERSION = 3

_PARSE_ERRORS = ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError


def save_model(model: Module, path: PathLike, optimizer: Optimizer | None) -> None:
    """Write `model` and, unless it is None, `optimizer`. See `Module.save`."""
    index = ModelIndex(model)
    document = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "modules": model._describe_architecture(),
        "weights": encode_weights(index.weights),
        "attributes": Encoder(index).encode(model),
    }
    if external_path := find_external_weights(model, index):
        raise ValueError(f"Cannot save the model. {_describe_external_weights(external_path)}")
    if optimizer is not None:
        document["optimizer"] = {
            "parameters": _identify_parameters(optimizer, index),
            "state": Encoder(index).encode(optimizer.state_dict(), ("optimizer",)),
        }
    content = _serialize_document(document)
    checksum = hashlib.sha256(content).hexdigest()
    write_atomically(path, b'%s,"sha256":"%s"}\n' % (memoryview(content)[:-1], checksum.encode()))


def load_model(model: Module, path: PathLike, optimizer: Optimizer | None) -> None:
    """Validate the whole file, then update `model` and `optimizer`. See `Module.load`."""
    document = _read_document(path)
    index = ModelIndex(model)
    is_legacy = document["version"] != FORMAT_VERSION
    if is_legacy:
        _check_architecture(*legacy.get_architectures(model, document), path)
        updates = legacy.prepare_updates(model, index, document)
    else:
        _check_architecture(document["modules"], model._describe_architecture(), path)
        updates = prepare_weight_updates(index.weights, document["weights"])
        updates += prepare_attribute_updates(model, document["attributes"], Encoder(index))
    if optimizer is not None:
        parameters = _identify_parameters(optimizer, index)
        if "optimizer" not in document:
            raise ValueError(
                f"{path} has no optimizer state. Save it with model.save(path, optimizer=...)."
            )
        state = None
        if is_legacy:
            state = legacy.convert_optimizer_state(model, optimizer, document["optimizer"])
        elif document["optimizer"]["parameters"] == parameters:
            state = Decoder(Encoder(index)).decode(document["optimizer"]["state"])
        if state is None:
            raise ValueError(
                f"The optimizer in {path} trained different parameters. Build the optimizer with "
                "the same parameters, in the same order, as when it was saved, or load without it."
            )
        updates.append(_prepare_optimizer_update(optimizer, state))
    # `save` refuses such a model, but the file may come from other code, and must still open.
    if external_path := find_external_weights(model, index):
        message = (
            f"{path} restores only part of the model. {_describe_external_weights(external_path)}"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=find_user_frame()[1])
    apply_updates(updates)


def _describe_external_weights(path: str) -> str:
    return (
        f"It uses the weights in `{path}`, which its file cannot store: they are reached through "
        "a global variable, a class attribute, a default argument or a closure. Make them, or "
        "their module, an attribute of the model, as in `self.layer = layer` in __init__."
    )


def _serialize_document(document: Mapping[str, object]) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def _read_document(path: PathLike) -> Node:
    """Parse a file of any supported version, and verify its checksums."""
    try:
        document: Node = json.loads(Path(path).expanduser().read_bytes())
        if document["format"] != FORMAT_NAME:
            raise ValueError("unknown format")
        version = document["version"]
        if version in legacy.VERSIONS:
            return legacy.parse_document(document)
        if version == FORMAT_VERSION:
            checksum = document.pop("sha256")
            if checksum != hashlib.sha256(_serialize_document(document)).hexdigest():
                raise ValueError("the content does not match its checksum")
            return document
    except _PARSE_ERRORS as error:
        raise ValueError(
            f"{path} is damaged, or is not a saved model ({type(error).__name__}: {error}). "
            "Load an intact file written by model.save."
        ) from None
    raise ValueError(
        f"{path} is in format {version!r}; this release reads formats 1 to {FORMAT_VERSION}. "
        "Upgrade micrograd_fr."
    )


def _check_architecture(
    saved: Mapping[str, str], current: Mapping[str, str], path: PathLike
) -> None:
    for name in [*current, *saved]:
        if saved.get(name) != current.get(name):
            raise ValueError(
                f"{path} is for another architecture: {name or 'the root module'} is "
                f"{saved.get(name, 'absent')} in the file, but {current.get(name, 'absent')} "
                "in the model. Build the model as it was when saved."
            )


def _identify_parameters(optimizer: Optimizer, index: ModelIndex) -> str:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be a micrograd_fr.optim.Optimizer, got {optimizer!r:.60}.")
    digest = index.weights.identify_weights(optimizer.parameters)
    if digest is None:
        raise ValueError(
            "optimizer has parameters that are not in model.parameters(), so the file cannot "
            "store them. Make them nn.Parameter attributes of the model."
        )
    return digest


def _prepare_optimizer_update(optimizer: Optimizer, state: Mapping[str, Any]) -> Update:
    loaded = copy.copy(optimizer)
    loaded.load_state_dict(state)  # raises without modifying `optimizer`
    return partial(vars(optimizer).update, vars(loaded))
