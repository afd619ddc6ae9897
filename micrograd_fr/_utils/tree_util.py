"""Flattening of trees: nested lists, tuples and dicts that hold numbers and arrays.

`flatten_tree` splits a tree into a flat list of elements and a TreeDef, which rebuilds the same
structure around any other list of that length. The terminal nodes of a tree are called blocks. A
block is a scalar, an array, a flat tuple of scalars or a rectangular nested list of scalars.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from math import prod
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from micrograd_fr.engine.value import Scalar, Value
from micrograd_fr.functions.numpy_dispatch import ValueArray, ValueList
from micrograd_fr.functions.numpy_listener import register_array_elements

from .data_validation import check_no_masks_or_dates

type Shape = tuple[int, ...]


class TreeDef(NamedTuple):
    """The structure of a tree, without its elements.

    Attributes:
        node_type: The type of the container or block. `bool` denotes a Boolean array.
        size: The total number of elements.
        shape: The shape of a block; empty for a container.
        parts: The children of a container; None for a block.
        keys: The keys of a dict, one per child.
        constructor_args: The `default_factory` of a defaultdict.
    """

    node_type: Any
    size: int
    shape: Shape = ()
    children: tuple[TreeDef, ...] | None = None
    keys: tuple[Hashable, ...] = ()
    constructor_args: tuple[object, ...] = ()

    def build_tree(self, build_block: Callable[[TreeDef, int], object], offset: int = 0) -> Any:
        """Rebuild the containers around new blocks.

        Args:
            build_block: Called with each block's TreeDef and the flat index of its first element.
            offset: The flat index of this tree's first element.

        Returns:
            The tree, with the results of `build_block` as its blocks.
        """
        if self.children is None:
            return build_block(self, offset)
        children = []
        for child in self.children:
            children.append(child.build_tree(build_block, offset))
            offset += child.size
        if issubclass(self.node_type, dict):
            return self.node_type(*self.constructor_args, dict(zip(self.keys, children)))
        if hasattr(self.node_type, "_make"):  # a namedtuple
            return self.node_type._make(children)
        return self.node_type(children)

    def get_shapes(self) -> Any:
        """Return the tree with each block replaced by its shape."""
        return self.build_tree(lambda block, _: block.shape)

    def unflatten_argument(self, elements: Sequence[Scalar]) -> Any:
        """Rebuild an argument around `elements`, with its original container types.

        The types matter: + concatenates lists but adds arrays.
        """

        def build_block(block: TreeDef, offset: int) -> Any:
            block_elements = elements[offset : offset + block.size]
            if block.node_type is tuple:
                return tuple(block_elements)
            if block.node_type is list:
                return _as_nested_list(block_elements, block.shape)
            array = as_array(block_elements, block.shape)
            if isinstance(array, ValueArray):
                register_array_elements(array)
            return array != 0 if block.node_type is bool else array

        return self.build_tree(build_block)

    def unflatten_result(self, elements: Sequence[Scalar]) -> Any:
        """Rebuild a result around `elements`. A list of scalars becomes an array."""

        def build_block(block: TreeDef, offset: int) -> Any:
            block_elements = elements[offset : offset + block.size]
            if block.node_type is tuple:
                return tuple(block_elements)
            return as_array(block_elements, block.shape)

        return self.build_tree(build_block)

    def stack_containers(self, container_types: tuple[type, ...] = (list, tuple)) -> TreeDef:
        """Return a TreeDef in which each rectangular container of these types is one array."""
        is_stackable = self.node_type in container_types
        if self.children is None:
            return self._replace(node_type=np.ndarray) if is_stackable else self
        children = tuple(child.stack_containers(container_types) for child in self.children)
        stacked_children = [child.stack_containers() for child in children]
        shapes = {child.shape if child.children is None else None for child in stacked_children}
        if is_stackable and len(shapes) == 1 and None not in shapes:
            return TreeDef(np.ndarray, self.size, (len(children), *stacked_children[0].shape))
        return self._replace(children=children)

    def flatten_like(self, tree: object, name: str) -> list[Any]:
        """Flatten another tree that has this structure.

        Args:
            tree: The tree to flatten. Its dict keys may be in any order.
            name: What error messages call `tree`.

        Returns:
            The elements of `tree`, in the order of this TreeDef.

        Raises:
            ValueError: If the keys, lengths or shapes differ.
        """
        if self.children is None:
            elements, actual = flatten_tree(tree, name)
            actual = actual.stack_containers()
            if actual.children is None and actual.shape == self.shape:
                return elements
        elif isinstance(tree, dict) and set(tree) == set(self.keys):
            pairs = zip(self.children, [tree[key] for key in self.keys])
            return [x for child, subtree in pairs for x in child.flatten_like(subtree, name)]
        elif isinstance(tree, (list, tuple)) and len(tree) == len(self.children) and not self.keys:
            pairs = zip(self.children, tree)
            return [x for child, subtree in pairs for x in child.flatten_like(subtree, name)]
        raise ValueError(
            f"{name} must be shaped like x: expected {self.get_shapes()}, got {tree!r:.60}."
        )


SCALAR_TREEDEF = TreeDef(float, 1)


def flatten_tree(tree: Any, name: str) -> tuple[list[Any], TreeDef]:
    """Split a tree into its elements and its structure.

    Args:
        tree: A number, Value or array, or any nesting of lists, tuples and dicts of them.
        name: What error messages call `tree`.

    Returns:
        The numbers and Values in depth-first order, and the TreeDef.

    Raises:
        ValueError: If an array has a masked element or a date.
        TypeError: If `tree` holds anything else.
    """
    if isinstance(tree, (Value, float, int, Number, np.bool_)):
        return [tree], SCALAR_TREEDEF
    if not isinstance(tree, (list, tuple, dict)):
        return _flatten_array(tree, name)

    is_plain_sequence = not (isinstance(tree, dict) or hasattr(tree, "_make"))
    node_type: type = type(tree)
    if is_plain_sequence:
        node_type = list if isinstance(tree, list) else tuple
        if all(issubclass(cls, (Value, float, int)) for cls in set(map(type, tree))):
            return list(tree), TreeDef(node_type, len(tree), (len(tree),))

    keys = tuple(tree) if isinstance(tree, dict) else ()
    elements = []
    children = []
    for key in keys or range(len(tree)):
        child_elements, child = flatten_tree(tree[key], f"{name}[{key!r}]")
        elements += child_elements
        children.append(child)

    if is_plain_sequence and len(set(children)) == 1:
        child = children[0]
        is_nested_list = node_type is list and child.node_type is list and child.children is None
        if is_nested_list or child == SCALAR_TREEDEF:
            return elements, TreeDef(node_type, len(elements), (len(children), *child.shape))
    constructor_args = (tree.default_factory,) if isinstance(tree, defaultdict) else ()
    return elements, TreeDef(node_type, len(elements), (), tuple(children), keys, constructor_args)


def _flatten_array(array_like: object, name: str) -> tuple[list[Any], TreeDef]:
    check_no_masks_or_dates(array_like, name)
    is_masked_array = hasattr(type(array_like), "filled")
    is_pandas_object = hasattr(array_like, "loc")
    if isinstance(array_like, np.matrix) or is_masked_array or is_pandas_object:
        raise TypeError(
            f"{name} is a {type(array_like).__name__}, whose arithmetic differs from an array's. "
            "Convert it with np.asarray."
        )
    array = np.asarray(array_like)
    elements = array.ravel().tolist()
    if array.dtype.kind not in "fiub" and not all(isinstance(x, (Value, Number)) for x in elements):
        raise TypeError(
            f"{name} must be a number, an array, or a list, tuple or dict of them; "
            f"got {array_like!r:.60}."
        )
    if array.ndim == 0:
        return elements, SCALAR_TREEDEF
    node_type = bool if array.dtype == bool else np.ndarray
    return elements, TreeDef(node_type, len(elements), array.shape)


def as_array(elements: Sequence[Scalar], shape: Shape) -> Any:
    """Arrange elements in an array.

    Args:
        elements: All Values or all plain numbers, in row-major order.
        shape: The shape of the result.

    Returns:
        A ValueArray or a float array; or the only element, if `shape` is empty.
    """
    if not shape:
        return elements[0]
    if elements and isinstance(elements[0], Value):
        return np.fromiter(elements, object, prod(shape)).reshape(shape).view(ValueArray)
    return np.array(elements, dtype=float).reshape(shape)


def _as_nested_list(elements: Sequence[Scalar], shape: Shape) -> list[Any]:
    rows = elements if len(shape) == 1 else as_array(elements, shape).tolist()
    return ValueList(rows) if elements and isinstance(elements[0], Value) else list(rows)
