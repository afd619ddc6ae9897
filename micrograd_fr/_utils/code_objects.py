"""Code objects, which hold those of their nested functions among their constants."""

from collections.abc import Iterator
from types import CodeType


def iter_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code`, then every code object nested in it, depth first."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iter_code(constant)
