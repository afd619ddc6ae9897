"""Engines in styles that the lessons do not teach. Each defines `V`, a class or a factory."""

# One subclass for each operation, and a backward that recurses with the incoming gradient.
CLASS_PER_OPERATION = """
import math
from abc import ABC, abstractmethod

class Expr(ABC):
    grad = 0.0
    def __add__(self, other): return Sum(self, lift(other))
    def __radd__(self, other): return Sum(lift(other), self)
    def __mul__(self, other): return Product(self, lift(other))
    def __rmul__(self, other): return Product(lift(other), self)
    def __neg__(self): return -1 * self
    def __sub__(self, other): return self + -lift(other)
    def sin(self): return Sine(self)
    def backward(self): self._push(1.0)
    @abstractmethod
    def _push(self, seed): ...

class V(Expr):
    def __init__(self, data): self.data = data
    def _push(self, seed): self.grad += seed

class Sum(Expr):
    def __init__(self, left, right):
        self.left, self.right, self.data = left, right, left.data + right.data
    def _push(self, seed):
        self.left._push(seed)
        self.right._push(seed)

class Product(Expr):
    def __init__(self, left, right):
        self.left, self.right, self.data = left, right, left.data * right.data
    def _push(self, seed):
        self.left._push(seed * self.right.data)
        self.right._push(seed * self.left.data)

class Sine(Expr):
    def __init__(self, inner): self.inner, self.data = inner, math.sin(inner.data)
    def _push(self, seed): self.inner._push(seed * math.cos(self.inner.data))

def lift(x): return x if isinstance(x, Expr) else V(x)
"""

# PyTorch's design: Function objects, NumPy arrays, a keyword-only flag and `grad = None`.
FUNCTION_OBJECTS = """
import numpy as np

class Function:
    @classmethod
    def apply(cls, *inputs):
        inputs = [x if isinstance(x, V) else V(x) for x in inputs]
        ctx = cls()
        ctx.inputs = inputs
        out = V(ctx.forward(*[x.data for x in inputs]),
                requires_grad=any(x.requires_grad for x in inputs))
        out.grad_fn = ctx if out.requires_grad else None
        return out

class Add(Function):
    def forward(self, a, b): return a + b
    def backward(self, g): return g, g

class Mul(Function):
    def forward(self, a, b):
        self.saved = a, b
        return a * b
    def backward(self, g): return g * self.saved[1], g * self.saved[0]

class Exp(Function):
    def forward(self, a):
        self.saved = np.exp(a)
        return self.saved
    def backward(self, g): return (g * self.saved,)

class V:
    def __init__(self, data, *, requires_grad=False):
        self.data = np.asarray(data, dtype=np.float64)
        self.requires_grad, self.grad, self.grad_fn = requires_grad, None, None
    def __add__(self, other): return Add.apply(self, other)
    def __mul__(self, other): return Mul.apply(self, other)
    def exp(self): return Exp.apply(self)
    def backward(self):
        assert self.requires_grad, "the output does not require a gradient"
        order = []
        def visit(t):
            if not any(t is seen for seen in order):
                for x in t.grad_fn.inputs if t.grad_fn else ():
                    visit(x)
                order.append(t)
        visit(self)
        self.grad = np.ones_like(self.data)
        for t in reversed(order):
            if t.grad_fn:
                for x, g in zip(t.grad_fn.inputs, t.grad_fn.backward(t.grad)):
                    if x.requires_grad:
                        x.grad = g if x.grad is None else x.grad + g
"""

# A dataclass, graphlib for the order, and `match` on the name of the operation.
DATACLASS = """
import graphlib, math
from dataclasses import dataclass

@dataclass(eq=False, slots=True)
class V:
    data: float
    op: str = "leaf"
    args: tuple = ()
    grad: float = 0.0

    def __add__(self, o): return V(self.data + o.data, "add", (self, o))
    def __mul__(self, o): return V(self.data * o.data, "mul", (self, o))
    def __truediv__(self, o): return V(self.data / o.data, "div", (self, o))
    def tanh(self): return V(math.tanh(self.data), "tanh", (self,))

    def backward(self):
        graph, todo = {}, [self]
        while todo:
            node = todo.pop()
            graph[node] = node.args
            todo.extend(a for a in node.args if a not in graph)
        self.grad = 1.0
        for n in reversed(list(graphlib.TopologicalSorter(graph).static_order())):
            match n.op, n.args:
                case "add", (a, b):
                    a.grad += n.grad; b.grad += n.grad
                case "mul", (a, b):
                    a.grad += b.data * n.grad; b.grad += a.data * n.grad
                case "div", (a, b):
                    a.grad += n.grad / b.data; b.grad -= n.grad * n.data / b.data
                case "tanh", (a,):
                    a.grad += (1 - n.data**2) * n.grad
"""

# Forward mode: each node holds its derivative with respect to every leaf.
FORWARD_MODE = """
import math
from collections import Counter

class V:
    def __init__(self, data, partials=None):
        self.data, self.grad = data, 0
        self.partials = {self: 1.0} if partials is None else partials

    def _combine(self, data, *terms):
        partials = Counter()
        for node, factor in terms:
            for leaf, partial in node.partials.items():
                partials[leaf] += factor * partial
        return V(data, dict(partials))

    def __add__(self, o): return self._combine(self.data + o.data, (self, 1), (o, 1))
    def __mul__(self, o): return self._combine(self.data * o.data, (self, o.data), (o, self.data))
    def __pow__(self, k):
        if isinstance(k, V):
            return NotImplemented
        return self._combine(self.data**k, (self, k * self.data ** (k - 1)))
    def log(self): return self._combine(math.log(self.data), (self, 1 / self.data))
    def backward(self):
        for leaf, partial in self.partials.items():
            leaf.grad += partial
"""

# A Wengert list of indices, behind a factory. `data` and `grad` are read-only properties.
WENGERT_LIST = """
import math

entries, adjoints = [], {}

class Handle:
    def __init__(self, value, deps):
        self.index = len(entries)
        entries.append((value, deps))
    data = property(lambda self: entries[self.index][0])
    grad = property(lambda self: adjoints.get(self.index, 0.0))
    def __add__(self, o): return Handle(self.data + o.data, [(self.index, 1), (o.index, 1)])
    def __mul__(self, o):
        return Handle(self.data * o.data, [(self.index, o.data), (o.index, self.data)])
    def cos(self): return Handle(math.cos(self.data), [(self.index, -math.sin(self.data))])
    def backward(self):
        adjoints.clear()
        adjoints[self.index] = 1.0
        for i in range(self.index, -1, -1):
            if i in adjoints:
                for j, weight in entries[i][1]:
                    adjoints[j] = adjoints.get(j, 0.0) + weight * adjoints[i]

def V(value): return Handle(value, [])
"""

# French names, methods generated from a table, and a count of the users of each node.
REFERENCE_COUNTS = """
import math

class V:
    def __init__(self, valeur, liens=()):
        self.data, self.grad, self.liens = float(valeur), 0.0, list(liens)

    def backward(self):
        attente, pile = {}, [self]
        while pile:
            for enfant, _ in pile.pop().liens:
                attente[id(enfant)] = attente.get(id(enfant), 0) + 1
                if attente[id(enfant)] == 1:
                    pile.append(enfant)
        self.grad, prets = 1.0, [self]
        while prets:
            noeud = prets.pop()
            for enfant, regle in noeud.liens:
                enfant.grad += regle(noeud.grad)
                attente[id(enfant)] -= 1
                if attente[id(enfant)] == 0:
                    prets.append(enfant)

def noeud(x): return x if isinstance(x, V) else V(x)

def binaire(f, da, db):
    def methode(a, b):
        a, b = noeud(a), noeud(b)
        return V(f(a.data, b.data), [(a, lambda g: g * da(a.data, b.data)),
                                     (b, lambda g: g * db(a.data, b.data))])
    return methode

for nom, regles in {
    "add": (lambda a, b: a + b, lambda a, b: 1, lambda a, b: 1),
    "sub": (lambda a, b: a - b, lambda a, b: 1, lambda a, b: -1),
    "mul": (lambda a, b: a * b, lambda a, b: b, lambda a, b: a),
}.items():
    methode = binaire(*regles)
    setattr(V, f"__{nom}__", methode)
    setattr(V, f"__r{nom}__", lambda a, b, methode=methode: methode(b, a))

V.sigmoid = lambda a: (lambda s: V(s, [(a, lambda g: g * s * (1 - s))]))(
    0.5 + 0.5 * math.tanh(a.data / 2))
"""

# Free functions that call one another, and are attached to the class afterwards.
FREE_FUNCTIONS = """
import math

class V:
    def __init__(self, data, inputs=(), vjp=None):
        self.data, self.grad, self.inputs, self.vjp = data, 0.0, inputs, vjp

def wrap(x): return x if isinstance(x, V) else V(x)
def add(a, b):
    a, b = wrap(a), wrap(b)
    return V(a.data + b.data, (a, b), lambda g: (g, g))
def mul(a, b):
    a, b = wrap(a), wrap(b)
    return V(a.data * b.data, (a, b), lambda g: (g * b.data, g * a.data))
def inv(a): return V(1 / a.data, (a,), lambda g: (-g / a.data**2,))
def neg(a): return mul(a, -1)
def sub(a, b): return add(a, neg(b))
def div(a, b): return mul(a, inv(wrap(b)))
def exp(a): return V(math.exp(a.data), (a,), lambda g: (g * math.exp(a.data),))

def toposort(node, order, seen):
    if id(node) not in seen:
        seen.add(id(node))
        for x in node.inputs:
            toposort(x, order, seen)
        order.append(node)
    return order

def backward(root):
    root.grad = 1.0
    for node in toposort(root, [], set())[::-1]:
        for x, g in zip(node.inputs, node.vjp(node.grad) if node.vjp else ()):
            x.grad += g

V.__add__, V.__mul__, V.__neg__, V.__sub__, V.__truediv__ = add, mul, neg, sub, div
V.exp, V.backward = exp, backward
"""

# Each row is (source, replacements, expected mistakes, operations that must have the status
# "passed").
SUBMISSIONS = {
    "class per operation": (CLASS_PER_OPERATION, [], [], ["+", "*", "-", "-x", "2 * x", "sin"]),
    "function objects": (FUNCTION_OBJECTS, [], [], ["+", "*", "exp"]),
    "dataclass": (DATACLASS, [], [], ["+", "*", "/", "tanh"]),
    "forward mode": (FORWARD_MODE, [], [], ["+", "*", "**", "log"]),
    "Wengert list": (WENGERT_LIST, [], [], ["+", "*", "cos"]),
    "reference counts": (REFERENCE_COUNTS, [], [], ["+", "-", "2 - x", "sigmoid"]),
    "class per operation, crossed product": (
        CLASS_PER_OPERATION,
        [("left._push(seed * self.right.data)", "left._push(seed * self.left.data)")],
        [("*", "formula")],
        ["+", "-", "-x", "sin", "backward"],
    ),
    "function objects, forward order": (
        FUNCTION_OBJECTS,
        [("in reversed(order)", "in order"), ("if t.grad_fn:", "if t.grad_fn and t.grad:")],
        [("backward", "order")],
        ["+", "*", "exp"],
    ),
    "dataclass, no seed and a wrong quotient": (
        DATACLASS,
        [("self.grad = 1.0", "pass"), ("b.grad -= n.grad", "b.grad += n.grad")],
        [("backward", "seed"), ("/", "sign")],
        ["+", "*", "tanh"],
    ),
    "reference counts, infinite loop": (
        REFERENCE_COUNTS,
        [("noeud = prets.pop()", "noeud = prets[-1]")],
        [("backward", "step limit")],
        ["+", "*", "-", "2 - x", "sigmoid"],
    ),
    "free functions, mutable default": (
        FREE_FUNCTIONS,
        [("node, order, seen):", "node, order=[], seen=set()):"), ("root, [], set()", "root")],
        [("backward", "stale")],
        ["+", "*", "exp"],
    ),
    "free functions, wrong product": (
        FREE_FUNCTIONS,
        [("(g * b.data, g * a.data)", "(b.data, a.data)")],
        [("*", "no chain rule")],
        ["+", "-", "-x", "exp", "backward"],
    ),
}
