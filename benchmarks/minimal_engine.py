"""A baseline for pure-Python autograd: slots, stored local gradients, recursion and no checks."""


class MinimalValue:
    __slots__ = ("data", "grad", "local_grads", "parents")

    def __init__(self, data, parents=(), local_grads=()):
        self.data = data
        self.grad = 0.0
        self.parents = parents
        self.local_grads = local_grads

    def __add__(self, other):
        if isinstance(other, MinimalValue):
            return MinimalValue(self.data + other.data, (self, other), (1.0, 1.0))
        return MinimalValue(self.data + other, (self,), (1.0,))

    def __mul__(self, other):
        if isinstance(other, MinimalValue):
            return MinimalValue(self.data * other.data, (self, other), (other.data, self.data))
        return MinimalValue(self.data * other, (self,), (other,))

    def __sub__(self, other):
        if isinstance(other, MinimalValue):
            return MinimalValue(self.data - other.data, (self, other), (1.0, -1.0))
        return MinimalValue(self.data - other, (self,), (1.0,))

    def __rsub__(self, other):
        return MinimalValue(other - self.data, (self,), (-1.0,))

    def __truediv__(self, other):
        if isinstance(other, MinimalValue):
            quotient = self.data / other.data
            return MinimalValue(quotient, (self, other), (1 / other.data, -quotient / other.data))
        return MinimalValue(self.data / other, (self,), (1 / other,))

    def __pow__(self, exponent):
        return MinimalValue(self.data**exponent, (self,), (exponent * self.data ** (exponent - 1),))

    __radd__ = __add__
    __rmul__ = __mul__

    def relu(self):
        return MinimalValue(max(self.data, 0.0), (self,), (float(self.data > 0),))

    def backward(self):
        topological_order = []
        visited = set()

        def visit(node):
            if node not in visited:
                visited.add(node)
                for parent in node.parents:
                    visit(parent)
                topological_order.append(node)

        visit(self)
        self.grad = 1.0
        for node in reversed(topological_order):
            for parent, local_grad in zip(node.parents, node.local_grads):
                parent.grad += node.grad * local_grad
