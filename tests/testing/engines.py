"""Engines in several styles, as source text, and the mistakes that can be count in each."""

import linecache

# Each operation stores a closure that accumulates its gradients, as in micrograd.
CLOSURES = """
import math

class V:
    def __init__(self, data, parents=()):
        self.data, self.grad = data, 0.0
        self._prev, self._backward = set(parents), lambda: None

    def __add__(self, other):
        other = other if isinstance(other, V) else V(other)
        out = V(self.data + other.data, (self, other))
        def add():
            self.grad += out.grad
            other.grad += 1 * out.grad
        out._backward = add
        return out  # sum

    def __mul__(self, other):
        other = other if isinstance(other, V) else V(other)
        out = V(self.data * other.data, (self, other))
        def mul():
            self.grad += other.data * out.grad
            other.grad += self.data * out.grad
        out._backward = mul
        return out  # product

    def __pow__(self, k):
        assert isinstance(k, (int, float))
        out = V(self.data**k, (self,))
        def power():
            self.grad += k * self.data ** (k - 1) * out.grad
        out._backward = power
        return out

    def exp(self):
        out = V(math.exp(self.data), (self,))
        def exp():
            self.grad += out.data * out.grad
        out._backward = exp
        return out

    def log(self):
        out = V(math.log(self.data), (self,))
        def log():
            self.grad += out.grad / self.data
        out._backward = log
        return out

    def tanh(self):
        t = (math.exp(2 * self.data) - 1) / (math.exp(2 * self.data) + 1)
        out = V(t, (self,))
        def tanh():
            self.grad += (1 - t * t) * out.grad
        out._backward = tanh
        return out

    def relu(self):
        out = V(max(self.data, 0), (self,))
        def relu():
            self.grad += (self.data > 0) * out.grad
        out._backward = relu
        return out

    def sigmoid(self): return 1 / (1 + (-self).exp())
    def __neg__(self): return self * -1
    def __sub__(self, other): return self + (-other)
    def __rsub__(self, other): return -self + other
    def __truediv__(self, other): return self * other**-1
    def __rtruediv__(self, other): return self**-1 * other
    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        order, visited = [], set()
        def visit(node):
            if node not in visited:
                visited.add(node)
                for parent in node._prev:
                    visit(parent)
                order.append(node)
        visit(self)
        self.grad = 1.0
        for node in reversed(order):
            node._backward()
"""

# Each node stores its local gradients, and backward applies the chain rule.
LOCAL_GRADIENTS = """
import math

def as_node(x): return x if isinstance(x, V) else V(x)

class V:
    __slots__ = ("data", "grad", "edges")
    def __init__(self, data, *edges):
        self.data, self.grad, self.edges = data, 0, edges

    def __add__(a, b): b = as_node(b); return V(a.data + b.data, (a, 1), (b, 1))
    def __sub__(a, b): b = as_node(b); return V(a.data - b.data, (a, 1), (b, -1))
    def __mul__(a, b): b = as_node(b); return V(a.data * b.data, (a, b.data), (b, a.data))
    def __truediv__(a, b):
        b = as_node(b)
        return V(a.data / b.data, (a, 1 / b.data), (b, -a.data / b.data**2))
    def __pow__(a, b):
        b, y = as_node(b), a.data ** as_node(b).data
        grad_b = y * math.log(a.data) if a.data > 0 else 0
        return V(y, (a, b.data * a.data ** (b.data - 1)), (b, grad_b))
    def __neg__(a): return V(-a.data, (a, -1))
    def __abs__(a): return V(abs(a.data), (a, 1 if a.data > 0 else -1))
    def __radd__(a, b): return a + b
    def __rmul__(a, b): return a * b
    def __rsub__(a, b): return as_node(b) - a
    def __rtruediv__(a, b): return as_node(b) / a
    def __rpow__(a, b): return as_node(b) ** a
    def exp(a): return V(math.exp(a.data), (a, math.exp(a.data)))
    def log(a): return V(math.log(a.data), (a, 1 / a.data))
    def sin(a): return V(math.sin(a.data), (a, math.cos(a.data)))
    def cos(a): return V(math.cos(a.data), (a, -math.sin(a.data)))
    def sqrt(a): return V(a.data**0.5, (a, 0.5 / a.data**0.5))
    def tanh(a): return V(math.tanh(a.data), (a, 1 - math.tanh(a.data) ** 2))
    def relu(a): return V(max(0, a.data), (a, float(a.data > 0)))
    def sigmoid(a): s = 1 / (1 + math.exp(-a.data)); return V(s, (a, s * (1 - s)))

    def backward(self):
        order, visited, stack = [], set(), [(self, False)]
        while stack:
            node, is_expanded = stack.pop()
            if is_expanded:
                order.append(node)
            elif id(node) not in visited:
                visited.add(id(node))
                stack += [(node, True), *((p, False) for p, _ in node.edges)]
        self.grad = 1
        for node in order[::-1]:
            for parent, local_grad in node.edges:
                parent.grad += local_grad * node.grad
"""

# backward recurses along every path. Only leaves store gradients, and constants are unsupported.
PATHS = """
import numpy as np

class V:
    def __init__(self, data, pullback=None):
        self.data, self.grad, self.pullback = np.float32(data), None, pullback

    def __add__(a, b): return V(a.data + b.data, lambda g: (a.backward(g), b.backward(g)))
    def __mul__(a, b):
        return V(a.data * b.data, lambda g: (a.backward(g * b.data), b.backward(g * a.data)))
    def tanh(a): return V(np.tanh(a.data), lambda g: a.backward(g / np.cosh(a.data) ** 2))

    def backward(self, g=1.0):
        print("running backward")
        if self.pullback:
            self.pullback(g)
        else:
            self.grad = (self.grad or 0) + g
"""

# Gradients are nodes. backward resets them, and dispatches on the name of the operation.
SYMBOLIC = """
class V:
    count = 0
    def __init__(self, data, op="", parents=()):
        self.data, self.op, self.parents, self.grad = data, op, parents, 0
        V.count = self.serial = V.count + 1

    def __add__(a, b):
        b = b if isinstance(b, V) else type(a)(b)
        return type(a)(a.data + b.data, "+", (a, b))

    def __mul__(a, b):
        b = b if isinstance(b, V) else type(a)(b)
        return type(a)(a.data * b.data, "*", (a, b))

    def __neg__(a): return a * type(a)(-1)
    def __sub__(a, b): return a + -b

    def backward(self):
        nodes, stack = {}, [self]
        while stack:
            node = stack.pop()
            node.grad = V(0)
            if node.serial not in nodes:
                nodes[node.serial] = node
                stack += node.parents
        self.grad = V(1)
        for serial in sorted(nodes, reverse=True):
            node = nodes[serial]
            for parent, other in zip(node.parents, node.parents[::-1]):
                parent.grad = parent.grad + (node.grad * other if node.op == "*" else node.grad)
"""

# Every node is appended to one global tape, which backward empties.
_WITHOUT_TRAVERSAL, _ = CLOSURES.split("        order, visited")
TAPE = _WITHOUT_TRAVERSAL.replace("lambda: None", "lambda: None; tape.append(self)")
TAPE += """        self.grad = 1.0
        while tape:
            tape.pop()._backward()
tape = []
"""

TUPLES = CLOSURES.replace("set(parents)", "tuple(parents)")

CORRECT_ENGINES = {
    "closures": CLOSURES,
    "tuples": TUPLES,
    "local gradients": LOCAL_GRADIENTS,
    "paths": PATHS,
    "symbolic": SYMBOLIC,
    "tape": TAPE,
}


def build_engine_class(source, *replacements):
    """Return the class V that `source` defines, after each (old, new) replacement."""
    for old, new in replacements:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    # Registering the source lets a traceback quote its lines.
    filename = f"student_engine_{len(linecache.cache)}.py"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    namespace = {}
    exec(compile(source, filename, "exec"), namespace)
    return namespace["V"]
