"""The operations that check_engine looks for, and each way of writing them."""

from typing import NamedTuple


class OperationForm(NamedTuple):
    """One way to write an operation, such as `x + w`, `x + 2` or `2 + x`."""

    operation: str
    """The name in reports, such as "+", "tanh" or "2 - x"."""
    method: str
    template: str
    """An expression or an augmented assignment, in the operands {a} and {b}."""
    is_optional: bool = False
    """Whether rejecting this form is only a limitation, if its method accepts another form."""

    @property
    def arity(self) -> int:
        return 2 if "{b}" in self.template else 1

    @property
    def is_reflected(self) -> bool:
        return self.method.startswith("__r")

    @property
    def is_in_place(self) -> bool:
        return self.method.startswith("__i")

    @property
    def base_method(self) -> str:
        """`__add__` for `__radd__`, `__iadd__` and `__add__`."""
        return f"__{self.method[3:]}" if self.is_reflected or self.is_in_place else self.method

    def format_expression(self, a: str = "x", b: str = "w") -> str:
        """Return the source of this operation on the operands `a` and `b`."""
        return self.template.format(a=a, b=b)


def _make_arithmetic_forms(symbol: str, name: str) -> list[OperationForm]:
    return [
        OperationForm(symbol, f"__{name}__", f"{{a}} {symbol} {{b}}"),
        OperationForm(symbol, f"__{name}__", f"{{a}} {symbol} 2", is_optional=True),
        OperationForm(f"2 {symbol} x", f"__r{name}__", f"2 {symbol} {{a}}"),
        *_make_in_place_forms(symbol, name),
    ]


def _make_in_place_forms(symbol: str, name: str) -> list[OperationForm]:
    return [
        OperationForm(f"{symbol}=", f"__i{name}__", f"{{a}} {symbol}= {operand}", is_optional=True)
        for operand in ("{b}", "2")
    ]


_FUNCTION_NAMES = (
    "exp", "log", "tanh", "relu", "sigmoid", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "atan",
    "softplus",
)  # fmt: skip

OPERATION_FORMS = [
    *_make_arithmetic_forms("+", "add"),
    *_make_arithmetic_forms("*", "mul"),
    OperationForm("**", "__pow__", "{a} ** 2", is_optional=True),
    OperationForm("**", "__pow__", "{a} ** 3", is_optional=True),
    OperationForm("**", "__pow__", "{a} ** -1", is_optional=True),
    OperationForm("**", "__pow__", "{a} ** 0.5", is_optional=True),
    OperationForm("**", "__pow__", "{a} ** {b}", is_optional=True),
    OperationForm("2 ** x", "__rpow__", "2 ** {a}"),
    *_make_in_place_forms("**", "pow"),
    OperationForm("-x", "__neg__", "-{a}"),
    *_make_arithmetic_forms("-", "sub"),
    *_make_arithmetic_forms("/", "truediv"),
    *(OperationForm(name, name, f"{{a}}.{name}()") for name in _FUNCTION_NAMES),
    OperationForm("abs", "__abs__", "abs({a})"),
]

OPERATION_BY_METHOD = {form.method: form.operation for form in OPERATION_FORMS}
OPERATION_NAMES = (*OPERATION_BY_METHOD.values(), "backward")

DEFAULT_REQUIRED_OPERATIONS = ("+", "*")
RECOMMENDED_OPERATIONS = ("-x", "-", "/", "**", "exp", "log", "tanh", "relu")
