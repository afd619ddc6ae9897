"""The instructions that tracing produces."""

from micrograd_fr import Value
from micrograd_fr.compiler.graph_conversion import create_trace
from micrograd_fr.compiler.ir import Instruction


def test_trace_lists_leaves_and_eliminates_common_subexpressions():
    w = Value(3.0)
    trace = create_trace(lambda xs: [xs[0] * w + xs[0] * w, 5], point=[2.0])
    assert trace.instructions == [
        Instruction("input"),
        Instruction("captured"),
        Instruction(opcode="*", operands=(0, 1)),
        Instruction(opcode="+", operands=(2, 2)),
        Instruction("constant"),
    ]
    assert trace.captured == {w: 1}
    assert trace.constants == {4: 5.0}
    assert trace.computed == [2, 3]
    assert trace.outputs == [3, 4]


def test_format_names_inputs_constants_and_results():
    trace = create_trace(lambda xs: [(xs[0] * 3 + xs[1]).tanh()], point=[2.0, 1.0])
    assert trace.format().splitlines() == [
        "%0, %1 = inputs",
        "%3 = *(%0, 3.0)",
        "%4 = +(%3, %1)",
        "%5 = tanh(%4)",
        "return %5",
    ]
