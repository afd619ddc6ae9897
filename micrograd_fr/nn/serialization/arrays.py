"""NumPy arrays in JSON, bit for bit."""

import base64
import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Node = dict[str, Any]
"""A JSON object in a model file."""


def is_plain_array(obj: object) -> bool:
    """Return whether `obj` is a NumPy array or scalar that its bytes describe completely."""
    if type(obj) is not np.ndarray and not isinstance(obj, np.generic):
        return False
    return obj.dtype.kind in "biufcmMSU" and obj.dtype.itemsize > 0


def encode_array(array: NDArray[Any]) -> Node:
    """Return the dtype, the shape, the bytes in Base64, and their order if column-major."""
    data = base64.b64encode(array.tobytes("A")).decode()
    node: Node = {"dtype": array.dtype.str, "shape": list(array.shape), "data": data}
    return node | {"order": "F"} if np.isfortran(array) else node


def decode_array(node: Node) -> NDArray[Any]:
    """Invert `encode_array`."""
    content = bytearray(base64.b64decode(node["data"]))
    return np.frombuffer(content, node["dtype"]).reshape(
        node["shape"], order=node.get("order", "C")
    )


def hash_array(array: NDArray[Any]) -> str:
    """Return a short digest of an array's shape and numbers."""
    digest = hashlib.sha256(str(array.shape).encode())
    digest.update(np.ascontiguousarray(array, "<f8").data)
    return digest.hexdigest()[:16]


def get_memory_owner(array: Any) -> object:
    """Return the object that all the views of an array's memory have in common."""
    return array if array.base is None else array.base


def find_view_offset(view: NDArray[Any], base: NDArray[Any]) -> int | None:
    """Return the byte offset of `view` in the contiguous array `base`, or None if it is outside."""
    if view.dtype != base.dtype or not base.flags.forc or not view.size:
        return None
    view_start, view_stop = np.lib.array_utils.byte_bounds(view)
    base_start, base_stop = np.lib.array_utils.byte_bounds(base)
    if base_start <= view_start and view_stop <= base_stop:
        return view.ctypes.data - base_start
    return None
