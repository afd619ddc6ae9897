"""Generate user programs whose model reads mutable state, by kind, location and caller."""

import sys
import types

# Name: (expression that creates the state, expression that reads a factor from the state `S`).
# The factor is usually 1, so that a trace which treats it as a constant looks correct at first.
STATE_KINDS = {
    "numpy rng": ("np.random.default_rng({seed})", "1.0 * (S.random() > 0.02)"),
    "legacy numpy rng": ("np.random.RandomState({seed})", "1.0 * (S.rand() > 0.02)"),
    "stdlib rng": ("random.Random({seed})", "1.0 * (S.gauss(0, 1) < 2)"),
    "bound rng method": ("np.random.default_rng({seed}).random", "1.0 * (S() > 0.02)"),
    "global rng": ("np.random.seed({seed})", "1.0 * (np.random.rand() > 0.02)"),
    "list": ("[0] * 50", "S.append(0) or 1.0 * (len(S) < 90)"),
    "dict": ("dict(n=0)", "S.update(n=S['n'] + 1) or 1.0 * (S['n'] < 40)"),
    "set": ("set()", "S.add(len(S)) or 1.0 * (len(S) < 40)"),
    "deque": ("collections.deque(range(9))", "S.rotate() or 1.0 * (S[0] != 3)"),
    "array": ("np.zeros(300)", "1.0 * (np.add(S, 1, out=S)[-1] < 40)"),
    "iterator": ("itertools.count()", "1.0 * (next(S) < 40)"),
    "generator": ("(i < 40 for i in range(10**6))", "1.0 * next(S)"),
    "file": ("io.StringIO('1' * 40)", "float(S.read(1) or 0)"),
    "object": ("Counter()", "S.increment()"),
    "slots": ("SlottedCounter()", "S.increment()"),
    "property": ("Counter()", "S.next_factor"),
    "computed attribute name": ("Counter()", "getattr(S, 'incre' + S.suffix)()"),
    "nonlocal": ("create_counter()", "S()"),
    "functools.cache": ("functools.cache(lambda: [])", "S().append(0) or 1.0 * (len(S()) < 40)"),
    "enum": ("CountingEnum.ON", "S.increment()"),
    "float subclass": ("CountingFloat(1)", "S.increment()"),
    "dict with __getattr__": ("AttributeDict(increment=create_counter())", "S.increment()"),
    "__str__": ("Counter()", "float(str(S))"),
    "pure": ("[2.0]", "S[0]"),
}

# Name: (statement that stores `initial`, expression that retrieves it in a method of the model).
STATE_LOCATIONS = {
    "attribute": ("model.state = initial", "self.state"),
    "class": ("Model.state = initial", "self.state"),
    "base class": ("Base.state = initial", "type(self).state"),
    "global": ("STATE = initial", "STATE"),
    "other module": ("helper.state = initial", "helper.state"),
    "dynamic import": ("helper.state = initial", "__import__('helper').state"),
    "nested container": ("model.tree = {'a': [0] * 99 + [(initial,)]}", "self.tree['a'][-1][0]"),
    "namespace": ("model.options = types.SimpleNamespace(x=initial)", "self.options.x"),
    "closure": ("model.get = (lambda s: lambda: s)(initial)", "self.get()"),
    "default argument": ("model.get = lambda s=initial: s", "self.get()"),
    "partial": ("model.get = functools.partial(lambda s: s, initial)", "self.get()"),
    "function attribute": ("create_counter.state = initial", "create_counter.state"),
    "object array": ("model.box = np.empty(1, object); model.box[0] = initial", "self.box[0]"),
}

# Name: statement that makes this part of the program read the factor.
CALLERS = {
    "forward": "Model.forward = lambda self, xs: self.net.forward([x * self.scale() for x in xs])",
    "activation": (
        "model.net = nn.MLP(2, [3, 1], seed=0, activation=lambda a: mg.tanh(a) * model.scale())"
    ),
    "loss": "loss = lambda y, t: (y - t) ** 2 * model.scale()",
}

PROGRAM_TEMPLATE = """
import collections, enum, functools, io, itertools, random, types
import numpy as np
import helper
import micrograd_fr as mg
from micrograd_fr import nn

class SlottedCounter:
    __slots__ = ("n",)
    def __init__(self): self.n = 0
    def increment(self):
        self.n += 1
        return 1.0 * (self.n < 40)

class Counter:
    n = 0
    suffix = "ment"
    increment = SlottedCounter.increment
    next_factor = property(increment)
    def __str__(self): return str(self.increment())

COUNTER = Counter()

class CountingEnum(enum.Enum):
    ON = 1
    def increment(self): return COUNTER.increment()

class CountingFloat(float):
    def increment(self): return COUNTER.increment()

class AttributeDict(dict):
    __getattr__ = dict.__getitem__

def create_counter(n=0):
    def increment():
        nonlocal n
        n += 1
        return 1.0 * (n < 40)
    return increment

class Base(nn.Module):
    def scale(self):
        S = {retrieve_state}
        return {read_factor}

class Model(Base):
    def __init__(self): self.net = nn.MLP(2, [3, 1], seed=0)
    def forward(self, xs): return self.net.forward(xs)

model = Model()
loss = mg.losses.squared_error
initial = {create_state}
{store_state}
{install_caller}
"""


def build_stateful_model(kind, location, caller, seed=0):
    """Execute a new copy of the program, and return its (model, loss)."""
    create_state, read_factor = STATE_KINDS[kind]
    store_state, retrieve_state = STATE_LOCATIONS[location]
    source = PROGRAM_TEMPLATE.format(
        create_state=create_state.format(seed=seed),
        read_factor=read_factor,
        store_state=store_state,
        retrieve_state=retrieve_state,
        install_caller=CALLERS[caller],
    )
    sys.modules["helper"] = types.ModuleType("helper")
    namespace = {"__name__": "user"}
    exec(source, namespace)
    return namespace["model"], namespace["loss"]
