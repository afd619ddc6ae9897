"""Which statements of a submission run. Each line that must run ends in `# run`."""

from functools import partial

import pytest

from micrograd_fr._utils.locale.translation import make_translator
from micrograd_fr.course.grading.parsing import parse_file
from micrograd_fr.course.grading.rubric import load_rubrics
from micrograd_fr.course.grading.scoring import is_target
from micrograd_fr.course.grading.slicing import select_statements

SOURCES = {
    "dependencies": """
import math  # run
import torch
%matplotlib inline
!echo it's fine
files = !ls
math.exp?
EPSILON = (7  # run
    % 2)
def helper(x): return math.exp(x) + EPSILON  # run
class Value:  # run
    def exp(self):
        out = loss = helper(self)
        return out, loss
out = Value(1)
loss = train(out)
class Network(torch.nn.Module): pass
""",
    "training": """
import numpy as np  # run
step = 0.1  # run
TAPE = []  # run
class Linear:  # run
    def update(self): return np.zeros(step), TAPE
linear = Linear(np.load("data"))
for step in range(10**9):
    TAPE.clear()
    linear.update()
np.save("weights", linear)
""",
    "patches": """
class Value: pass  # run
def tanh(self): pass  # run
Value.tanh = tanh  # run
for name in ["sin"]: setattr(Value, name, tanh)  # run
def install(cls): cls.exp = tanh  # run
install(Value)  # run
def add_to(cls): return lambda f: setattr(cls, f.__name__, f)  # run
@add_to(Value)
def log(self): pass  # run
def run_tests(cls): a = cls(1); a.grad = 0
run_tests(Value)
@interact
def show(x=1): Value(x)
""",
    "shadowing": """
from math import log  # run
abs = lambda x: x  # run
class Value:  # run
    def log(self): return log(max(abs(self.data), LIMIT))
LIMIT = 0.1  # run
log = []
max, min = 3, 1
""",
    "registry": """
RULES = {}  # run
def register(f): RULES[f.__name__] = f  # run
class Node:  # run
    def __add__(self, other): return RULES
@register
def add(a, b): pass  # run
RULES.update(mul=None)  # run
print(RULES)
""",
}


@pytest.mark.parametrize("name", SOURCES)
def test_only_definitions_and_their_dependencies_are_selected(name, tmp_path):
    path = tmp_path / "submission.py"
    path.write_text(SOURCES[name])
    statements, errors = parse_file(path, path.name, make_translator("en"))
    selected = select_statements([statements], partial(is_target, load_rubrics(None)))
    lines = enumerate(SOURCES[name].split("\n"), start=1)
    assert errors == []
    assert sorted(node.lineno for node in selected) == [i for i, x in lines if x.endswith("# run")]
