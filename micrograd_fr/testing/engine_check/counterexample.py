"""A failing program, as source code and as a drawing."""

from dataclasses import dataclass
from typing import Self

from micrograd_fr._utils.diagnostics import format_error_with_location
from micrograd_fr._utils.locale.translation import translate
from micrograd_fr._utils.number_format import format_number
from micrograd_fr.drawing import Picture
from micrograd_fr.drawing.analysis.source_graph import SourceGraph
from micrograd_fr.drawing.render.node_labels import Style
from micrograd_fr.drawing.render.planner import plan_drawing
from micrograd_fr.drawing.render.scene import Line
from micrograd_fr.engine import Value

from .comparison import Failure, compare_with_reference, is_close

HASH_ORDER_COUNT = 12  # other orders of a set, on which a failure must give the same result


@dataclass(frozen=True)
class Counterexample:
    """A failure, with source that reproduces it outside the checker."""

    failure: Failure
    source: str
    depends_on_hash_order: bool

    @classmethod
    def from_failure(cls, failure: Failure) -> Self:
        """Format the statements that ran, followed by one that prints the wrong result."""
        engine = failure.engine
        depends_on_hash_order = _depends_on_hash_order(failure)
        lines = [engine.hash_order.format_source()] if depends_on_hash_order else []
        for name, statement in failure.program.format_statements().items():
            lines.append(engine.substitute_factory(statement))
            if failure.category == "no node" and name == failure.node_name:
                break
        if failure.backward_source:
            lines.append(failure.backward_source)
        if failure.expression:
            lines.append(f"print({failure.expression})")
        return cls(failure, "\n".join(lines), depends_on_hash_order)

    def format_outcome(self, lang: str) -> str:
        """Return the exception that the program raised, or else its wrong result."""
        if self.failure.error is not None:
            return format_error_with_location(self.failure.error, lang)
        return self.failure.printed

    def format_listing(self, lang: str) -> str:
        """Return the source, with a comment that quotes the wrong result if it is a number."""
        if self.failure.error is not None or self.failure.category == "no node":
            return self.source
        expected = format_number(self.failure.expected or 0.0, 6)
        comment = translate("gives {}, expected {}", lang, self.failure.printed, expected)
        listing = f"{self.source}  # {comment}"
        if self.depends_on_hash_order:
            note = translate("The result depends on the order of a set, so this fixes one.", lang)
            return f"# {note}\n{listing}"
        return listing

    def draw(self, lang: str) -> Picture | None:
        """Draw the graph with the student's gradients, or return None if none were computed."""
        program = self.failure.program
        if self.failure.grads is None:
            return None
        reference = program.run_forward(Value)
        reference["y"].backward()
        grads = {name: grad for name, grad in self.failure.grads.items() if isinstance(grad, float)}
        if not any(grads.get(name) for name in program.step_names):
            # This class stores gradients only in its leaves.
            grads = {name: grad for name, grad in grads.items() if name in program.input_names}
        for name, node in reference.items():
            node.label = name
        source_graph = SourceGraph(reference["y"], "check_engine")
        source_graph.gradient = lambda node: grads.get(node.label)
        scene = plan_drawing(source_graph, Style(lang), "values").scene

        wrong_names = [
            name
            for name in reversed(reference)
            if name in grads and not is_close(grads[name], reference[name].grad)
        ]
        if wrong_names:
            first_name = wrong_names[0]
            expected = format_number(reference[first_name].grad)
            for node_box in scene.get_all_boxes():
                if node_box.lines[0].text.startswith(f"{first_name} = "):
                    node_box.stale = True  # gives it a dashed outline
                    node_box.lines.append(
                        Line(translate("✗ should be {}", lang, expected), "title")
                    )
        scene.notes = [[Line(translate("∇: your gradients. The first wrong one is marked.", lang))]]
        return Picture(scene)


def _depends_on_hash_order(failure: Failure) -> bool:
    if failure.category != "gradient" or failure.is_in_forward:
        return False
    engine = failure.engine
    results = {(failure.expression, failure.printed)}
    for salt in range(1, HASH_ORDER_COUNT + 1):
        engine.hash_order.salt = salt
        other = compare_with_reference(engine, failure.program, failure.backward_source)
        results.add(("", "") if other is None else (other.expression, other.printed))
    engine.hash_order.salt = 0
    return len(results) > 1
