"""How the checker creates the nodes of the engine under test, and runs a backward pass on them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .hash_order import HashOrder
from .probe_program import ProbeProgram


@dataclass(frozen=True)
class Engine:
    """The engine under test. The source that it formats is both executed and shown in reports.

    Attributes:
        factory: The class or function that makes a leaf from a number.
        factory_name: The name of `factory` in reports.
        node_class: The class of a leaf.
        hash_order: The hashes of the nodes.
        tracking_keyword: An argument of `factory` that must be True for a leaf to get a gradient.
        runs_backward: False to check the forward pass only.
        seeds_output: Whether the checker sets the gradient of the output to 1.
        rule_template: If not empty, the checker does not call `backward`. It runs this source for
            each {node} in reverse order, to apply the backward rule that the node stores.
    """

    factory: Callable[..., Any]
    factory_name: str
    node_class: type[Any]
    hash_order: HashOrder
    tracking_keyword: str = ""
    runs_backward: bool = True
    seeds_output: bool = False
    rule_template: str = ""

    def create_leaf(self, data: float) -> Any:
        keywords = {self.tracking_keyword: True} if self.tracking_keyword else {}
        return self.factory(data, **keywords)

    def has_method(self, name: str) -> bool:
        return callable(getattr(self.node_class, name, None))

    def format_backward(self, program: ProbeProgram) -> str:
        """Return the source of the backward pass of `program`."""
        lines = ["y.grad = 1.0"] if self.seeds_output else []
        if self.rule_template:
            lines += [self.rule_template.format(node=name) for name in program.step_names[::-1]]
        else:
            lines.append("y.backward()")
        return "\n".join(lines)

    def substitute_factory(self, source: str) -> str:
        """Replace each `Node(number)` in `source` by the call that `create_leaf` makes."""
        keyword = f", {self.tracking_keyword}=True" if self.tracking_keyword else ""
        return re.sub(
            r"\bNode\((.*?)\)", lambda call: f"{self.factory_name}({call[1]}{keyword})", source
        )
