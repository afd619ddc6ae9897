"""The operation in a node's box, with whatever its edges do not show: order and constants."""

from collections.abc import Callable

from micrograd_fr._utils.number_format import format_number, format_operand, get_operation_symbol
from micrograd_fr.engine.rules import NEG, complement, power
from micrograd_fr.engine.value import Value
from micrograd_fr.functions.reductions import DOT, split_dot_operands

_COMMUTATIVE_OPERATIONS = ("+", "*", "maximum", "minimum", "hypot", "equal", "total", "logsumexp")
_EXPONENTS = {"2": "²", "3": "³"}
_MAX_NAMED_COMMUTATIVE_OPERANDS = 3
_MAX_TERMS = 32
_MAX_LINE_LENGTH = 36


def format_operation(
    node: Value, get_name: Callable[[Value], str], digits: int, names_all_operands: bool = False
) -> str:
    """Format the operation of `node`: `tanh`, `×`, `x × 3`, `b − a`, `where(c, x, 7)`.

    Args:
        node: A computed node.
        get_name: Returns the name of a parent.
        digits: The number of significant digits of a constant operand.
        names_all_operands: Whether to name even the operands that the edges would identify.

    Returns:
        The text, on several lines if it is long.
    """
    operation = node.operation
    symbol = get_operation_symbol(node)
    operands = node.operands
    constants = [x for x in operands if not isinstance(x, Value)]
    is_commutative = operation.built_in and operation.name in _COMMUTATIVE_OPERATIONS
    is_opaque = operation.arity is None and not operation.built_in  # such as a mean_loss
    is_unambiguous = not constants and (len(operands) == 1 or is_commutative)
    if is_opaque or (is_unambiguous and not names_all_operands and operation is not NEG):
        return symbol

    def format_all(format_constant: Callable[[float, int], str]) -> list[str]:
        return [
            get_name(x) if isinstance(x, Value) else format_constant(x, digits) for x in operands
        ]

    if operation is complement.operation:  # its second operand only makes the result accurate
        return f"1 − {format_all(format_operand)[0]}"
    if operation is NEG:
        return f"−{format_all(format_operand)[0]}"
    if operation.infix:
        a, b = format_all(format_operand)
        if operation is power.operation:
            is_constant = not isinstance(operands[1], Value)
            return a + _EXPONENTS[b] if is_constant and b in _EXPONENTS else f"{a} ** {b}"
        return f"{a} {symbol} {b}"
    if operation is DOT:
        weights, inputs, biases = split_dot_operands(format_all(format_operand))
        return _join_terms([*map("{}·{}".format, weights, inputs), *biases], " +")
    terms = format_all(format_number)
    if is_commutative and len(node.parents) > _MAX_NAMED_COMMUTATIVE_OPERANDS:
        if not constants:
            return symbol
        terms = ["…", *(format_number(x, digits) for x in constants)]
    return f"{symbol}({_join_terms(terms, ',')})"


def _join_terms(terms: list[str], separator: str) -> str:
    if len(terms) > _MAX_TERMS:
        terms = [*terms[:2], "…", terms[-1]]
    lines = [terms[0]]
    for term in terms[1:]:
        lines[-1] += separator
        if len(lines[-1]) + len(term) > _MAX_LINE_LENGTH:
            lines.append(term)
        else:
            lines[-1] += f" {term}"
    return "\n".join(lines)
