"""Operations that compute several outputs at once, and are differentiated in one call too.

A dense layer is the main example. Each output is an ordinary variadic node, except that its parents
and local gradients are computed on demand. backward() does not read them: it waits for the
gradients of all the outputs, then asks the call for a vector-Jacobian product (VJP).
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .operation import Operation
from .value import Value

_allocate = object.__new__

type OutputGradients = dict[int, float]
"""The gradient of each output that the root depends on, by index."""


class MultiOutputCall:
    """One evaluation of such an operation.

    Its parents are `inputs`, and possibly the elements of some arrays of parameters. Those elements
    need not exist as objects: their gradient is added to the whole array at the end of the pass.
    """

    __slots__ = ("inputs",)
    inputs: Sequence[Value]

    def make_outputs(self, op: Operation, results: Iterable[float]) -> list[Value]:
        """Return a node for each result."""
        outputs = []
        for index, result in enumerate(results):
            edges = _allocate(LazyEdges)
            edges.call = self
            edges.index = index
            node = _allocate(Value)
            node._data = result
            node._grad = 0.0
            node._op = op
            node._variadic = edges
            node._a = node._da = node._b = node._db = node._visit = None
            outputs.append(node)
        return outputs

    def list_operands(self, index: int) -> tuple[Any, ...]:
        """Return all the operands of one output, plain numbers included."""
        return tuple(self.inputs)

    def compute_local_grads(self, index: int) -> Sequence[float]:
        """Return the local gradient of one output for each of its parents."""
        return self.compute_input_grads({index: 1.0})

    def compute_input_grads(self, output_grads: OutputGradients) -> Sequence[float]:
        """Return the VJP for `inputs`."""
        raise NotImplementedError

    def are_array_grads_bounded(self, output_grads: OutputGradients) -> bool:
        """Return whether the VJP for the arrays is too small to make any gradient overflow."""
        return True

    def add_array_grads(self, output_grads: OutputGradients, targets: Any = None) -> None:
        """Add the VJP for each array to its gradient or, if given, to `targets[its buffer]`."""

    def is_stale(self, index: int) -> bool:
        """Return whether a parent of one output is known to have changed since the call."""
        return False


class LazyEdges:
    """Replaces the tuple (parents, local gradients, operands) of one output."""

    __slots__ = ("call", "index", "local_grads", "operands", "parents")
    call: MultiOutputCall
    index: int

    def __getitem__(self, field: int) -> Any:
        if field == 1:
            if not hasattr(self, "local_grads"):
                self.local_grads = self.call.compute_local_grads(self.index)
            return self.local_grads
        if not hasattr(self, "parents"):
            self.operands = self.call.list_operands(self.index)
            self.parents = tuple([x for x in self.operands if isinstance(x, Value)])
        return (self.parents, None, self.operands)[field]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(3))

    def push_call(self, output: Value, visited: object, stack: list[Value], calls: Calls) -> None:
        """In the topological sort, replace `output` by one node for the whole call."""
        vjp = calls.get(self.call)
        if vjp is None:
            vjp = calls[self.call] = VJP(self.call)
            stack.append(_CallNode(output._op, vjp))
        vjp.outputs[self.index] = output
        output._visit = visited
        output._grad = 0.0


class VJP:
    """The contributions of one call to its inputs, computed when backward iterates over them."""

    __slots__ = ("call", "output_grads", "outputs")

    def __init__(self, call: MultiOutputCall) -> None:
        self.call = call
        self.outputs: dict[int, Value] = {}

    def __iter__(self) -> Iterator[float]:
        self.output_grads = {index: output._grad for index, output in self.outputs.items()}
        return iter(self.call.compute_input_grads(self.output_grads))


type Calls = dict[MultiOutputCall, VJP]
"""The calls that one backward pass has reached."""


class _CallNode(Value):
    """A call in the topological order. Its gradient is 1, and its local gradients are the VJP."""

    __slots__ = ()
    _grad = property(lambda self: 1.0, lambda self, _: None)

    def __init__(self, op: Operation | None, vjp: VJP) -> None:
        self._op = op
        self._variadic = vjp.call.inputs, vjp, ()  # type: ignore[assignment]
        self._da = self._db = self._visit = None
