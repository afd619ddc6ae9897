"""What a mark depends on: nothing unchecked passes, and each mistake is reported once."""

import sys

import pytest

from micrograd_fr import testing
from tests.testing.engines import CLOSURES, LOCAL_GRADIENTS, TUPLES, build_engine_class
from tests.testing.reproduction import assert_code_reproduces

pytestmark = pytest.mark.slow

PRIMITIVE_OPERATIONS = {"+", "*", "**", "exp", "log", "tanh", "relu"}
TRAVERSAL = TUPLES[TUPLES.index("        order, visited") :]
LOCAL_TRAVERSAL = LOCAL_GRADIENTS[LOCAL_GRADIENTS.index("        order, visited") :]


def add_method(source):
    return "    def exp(self):", f"    {source}\n    def exp(self):"


def check(source, *replacements, **options):
    """Return the report, after running the code of each of its mistakes on a new class."""
    report = testing.check_engine(build_engine_class(source, *replacements), **options)
    for mistake in report.mistakes:
        assert_code_reproduces(mistake, {"V": build_engine_class(source, *replacements)})
    return report


def get_mistakes(report):
    return [(mistake.target, mistake.category) for mistake in report.mistakes]


@pytest.mark.parametrize(
    ("symbol", "name"), [("+", "add"), ("-", "sub"), ("*", "mul"), ("/", "truediv"), ("**", "pow")]
)
def test_in_place_operator_that_edits_data_is_reported(symbol, name):
    method = f"def __i{name}__(a, b): a.data {symbol}= getattr(b, 'data', b); return a"
    assert get_mistakes(check(TUPLES, add_method(method))) == [(f"{symbol}=", "changed")]


def test_in_place_operator_may_return_a_new_node_or_be_left_to_python():
    method = add_method("def __iadd__(a, b): return a + b")
    assert check(TUPLES, method, required_operations=["+=", "*=", "**="])


@pytest.mark.parametrize("cap", [6, 50, 255])
def test_capped_relu_is_reported(cap):
    report = check(TUPLES, ("max(self.data, 0)", f"min(max(self.data, 0), {cap})"))
    assert get_mistakes(report) == [("relu", "value")]


def test_operation_may_use_a_method_outside_the_known_list():
    own_pow = """def pow(self, k):
        out = V(self.data**k)
        out._prev = (self,)
        def rule(): self.grad += k * self.data ** (k - 1) * out.grad
        out._backward = rule
        return out"""
    division = ("return self * other**-1", "return self * other.pow(-1)")
    report = check(TUPLES, add_method(own_pow), division)
    assert report
    assert "/" in report.passed
    assert report.unchecked == ("pow",)
    wrong_pow = add_method(own_pow.replace("(k - 1)", "k"))
    assert get_mistakes(check(TUPLES, wrong_pow, division)) == [("/", "formula")]


def test_unknown_methods_are_listed_as_not_checked():
    report = check(TUPLES, add_method("def linear(a): return 0\n    def __mod__(a, b): return 0"))
    assert report.statuses["linear"] == "unchecked"
    assert report.format_title() == "V: no mistake found (not checked: linear, __mod__)"


UNTRACKED = """
class V:
    def __init__(self, data, require_grad=False, edges=()):
        self.data, self.grad, self.require_grad, self.edges = data, 0.0, require_grad, edges
    def __add__(a, b): return V(a.data + b.data, True, [(a, 1), (b, 1)])
    def __mul__(a, b): return V(a.data * b.data, True, [(a, b.data), (b, a.data)])
    def backward(self, grad=1.0):
        if self.require_grad:
            self.grad += grad
            for parent, local_grad in self.edges:
                parent.backward(grad * local_grad)
"""


def test_constructor_that_does_not_track_gradients_gets_one_hint():
    report = check(UNTRACKED)
    assert report
    assert ("untracked", "V(x, require_grad=True)") in report.limits
    assert get_mistakes(check(UNTRACKED, ("(b, a.data)", "(b, -a.data)"))) == [("*", "sign")]


def test_factory_is_accepted_in_place_of_the_class():
    node_class = build_engine_class(UNTRACKED, ("(b, a.data)", "(b, -a.data)"))

    def factory(data):
        return node_class(data, True)

    report = testing.check_engine(lambda data: node_class(data, True))
    assert (report.subject, get_mistakes(report)) == ("V", [("*", "sign")])
    assert_code_reproduces(report.mistakes[0], {"factory": factory})


@pytest.mark.parametrize(
    ("replacement", "expected_mistake"),
    [
        (("self.grad = 1.0", "pass"), "seed"),
        (("self.grad = 1.0", "self.grad = self.data"), "seed"),
        (("reversed(order)", "order"), "order"),
        (("visit(self)", "while True: pass"), "step limit"),
        (("visit(self)", "raise SystemExit(0)"), "crash"),
    ],
)
def test_faulty_backward_does_not_hide_the_operations(replacement, expected_mistake):
    report = check(TUPLES, replacement, ("self.grad += (1 - t * t)", "self.grad = (1 - t * t)"))
    assert get_mistakes(report) == [("backward", expected_mistake), ("tanh", "overwritten")]
    assert set(report.passed) >= PRIMITIVE_OPERATIONS - {"tanh"} | {"-", "/", "sigmoid"}


def test_backward_is_judged_when_every_rule_overwrites():
    source = TUPLES.replace("+=", "=")
    report = check(source)
    assert set(get_mistakes(report)) == {(name, "overwritten") for name in PRIMITIVE_OPERATIONS}
    assert report.statuses["backward"] == "passed"
    assert check(source, ("visited.add(node)", "pass")).statuses["backward"] != "passed"


def test_operations_are_judged_before_backward_is_written():
    report = check(TUPLES, (TRAVERSAL, "        raise NotImplementedError\n"))
    assert not report
    assert report.statuses["backward"] == "missing"
    assert set(report.passed) >= PRIMITIVE_OPERATIONS


@pytest.mark.parametrize("condition", ["True", "has_parents"])
@pytest.mark.parametrize("style", ["closures", "local gradients"])
def test_recursive_backward_that_seeds_every_node_is_reported_as_a_reset(style, condition):
    if style == "closures":
        body = f"""        self.grad = 1.0; self._backward()
        for parent in self._prev:
            has_parents = parent._prev
            if {condition}: parent.backward()\n"""
        report = check(TUPLES, (TRAVERSAL, body))
    else:
        body = f"""        self.grad = 1.0
        for parent, local_grad in self.edges:
            parent.grad += local_grad * self.grad
            has_parents = parent.edges
            if {condition}: parent.backward()\n"""
        report = check(LOCAL_GRADIENTS, (LOCAL_TRAVERSAL, body))
    assert get_mistakes(report) == [("backward", "reset")]
    assert set(report.passed) >= PRIMITIVE_OPERATIONS


def test_reflected_method_that_raises_is_reported_with_its_line():
    report = check(
        LOCAL_GRADIENTS,
        ("    def __neg__(a): return V(-a.data, (a, -1))\n", ""),
        ("return as_node(b) - a", "return -a + b"),
    )
    assert get_mistakes(report) == [("2 - x", "crash")]
    assert "TypeError: bad operand type for unary -" in str(report)
    assert "def __rsub__(a, b): return -a + b" in str(report)


def test_missing_reflected_method_is_named():
    report = check(TUPLES, ("__radd__, __rmul__ = __add__, __mul__", "__radd__ = __add__"))
    assert report
    assert "__rmul__ (2 * x)" in str(report)


def test_mistake_in_a_component_fails_one_operation():
    report = check(TUPLES, ("(k - 1)", "k"), required_operations=["/", "**", "sin"])
    statuses = {name: report.statuses[name] for name in report.required_operations}
    assert statuses == {"/": "passed", "**": "failed", "sin": "missing", "backward": "passed"}
    assert "/" in report.waiting
    assert report.missing == ("sin",)


def test_operations_that_only_call_each_other_do_not_pass():
    report = check(TUPLES, ("return self * -1", "return V(0) - self"))
    assert [mistake.category for mistake in report.mistakes] == ["crash"]


def test_missing_required_operation_makes_the_report_false():
    assert check(TUPLES, required_operations=["tanh"])
    assert not check(TUPLES, required_operations=["tanh", "cos"])


def test_invalid_required_operations_are_rejected():
    with pytest.raises(ValueError, match=r"'tahn'.*'tanh'"):
        check(TUPLES, required_operations=["tahn"])
    with pytest.raises(TypeError, match="list of names"):
        check(TUPLES, required_operations="tanh")


@pytest.mark.parametrize(
    ("statement", "expected_mistake"),
    [
        ("while True: pass", "step limit"),
        ("import sys; sys.exit(0)", "crash"),
        ("input()", "crash"),
    ],
)
@pytest.mark.parametrize(
    ("line", "expected_target"),
    [("self.data, self.grad = data, 0.0", "__init__"), ("out._backward = tanh", "tanh")],
)
def test_loop_or_exit_gives_a_repeatable_report(line, expected_target, statement, expected_mistake):
    node_class = build_engine_class(CLOSURES, (line, statement))
    attributes = dict(vars(node_class))
    report = check(CLOSURES, (line, statement))
    assert get_mistakes(report) == [(expected_target, expected_mistake)]
    assert statement in str(report)
    assert str(testing.check_engine(node_class)) == str(report)
    assert vars(node_class) == attributes
    assert sys.monitoring.get_tool(sys.monitoring.OPTIMIZER_ID) is None
