"""Modules and losses in styles that the course does not teach."""

from dataclasses import dataclass

import numpy as np

from tests.modular.students import make_random_array


class Float32Dense:
    """Single precision, weights as (outputs, inputs), and two dictionaries."""

    def __init__(self):
        shapes = {"kernel": (3, 4), "shift": (3,)}
        self.params = {k: make_random_array(*shape).astype("f4") for k, shape in shapes.items()}
        self.zero_grad()

    def zero_grad(self):
        self.grads = {key: np.zeros_like(array) for key, array in self.params.items()}

    def forward(self, X):
        return np.tanh(X.astype("f4") @ self.params["kernel"].T + self.params["shift"])

    def _scale(self, input, delta):
        return (delta * (1 - self.forward(input) ** 2)).astype("f4")

    def backward_delta(self, input, delta):
        return self._scale(input, delta) @ self.params["kernel"]

    def backward_update_gradient(self, input, delta):
        self.grads["kernel"] += self._scale(input, delta).T @ input
        self.grads["shift"] += self._scale(input, delta).sum(0)

    def update_parameters(self, gradient_step):
        for key in self.params:
            self.params[key] -= gradient_step * self.grads[key]


class Float32DenseWithoutActivationGradient(Float32Dense):
    def backward_delta(self, input, delta):
        return delta.astype("f4") @ self.params["kernel"]


@dataclass(slots=True)
class Tensor:
    value: np.ndarray
    slope: np.ndarray


class MaskedLinear:
    """Each parameter is an object with slots, and a constant mask has the shape of the weights."""

    def __init__(self):
        self.A = Tensor(make_random_array(4, 3), np.zeros((4, 3)))
        self.mask = np.tril(np.ones((4, 3)))

    def forward(self, X):
        return X @ (self.A.value * self.mask)

    def backward_delta(self, input, delta):
        return delta @ (self.A.value * self.mask).T

    def backward_update_gradient(self, input, delta):
        self.A.slope = self.A.slope + self.mask * (input.T @ delta)

    def update_parameters(self, gradient_step):
        self.A.value = self.A.value - gradient_step * self.A.slope

    def zero_grad(self):
        self.A.slope = np.zeros((4, 3))


class MaskedLinearWithLocalUpdate(MaskedLinear):
    def update_parameters(self, gradient_step):
        value = self.A.value
        value = value - gradient_step * self.A.slope


class ListDense:
    """Python lists and loops, with no NumPy."""

    def __init__(self):
        self.poids = make_random_array(4, 2).tolist()
        self.zero_grad()

    def zero_grad(self):
        self.pentes = [[0, 0] for _ in range(4)]

    def forward(self, X):
        return [[sum(x[i] * self.poids[i][j] for i in range(4)) for j in range(2)] for x in X]

    def backward_delta(self, input, delta):
        return [[d[0] * row[0] + d[1] * row[1] for row in self.poids] for d in delta]

    def backward_update_gradient(self, input, delta):
        for x, d in zip(input, delta):
            for i, j in np.ndindex(4, 2):
                self.pentes[i][j] += x[i] * d[j]

    def update_parameters(self, gradient_step):
        for i, j in np.ndindex(4, 2):
            self.poids[i][j] -= gradient_step * self.pentes[i][j]


class BatchNorm:
    """One backward method, running statistics, and no method that updates the parameters."""

    def __init__(self):
        self.gamma, self.beta = np.ones(4), np.zeros(4)
        self.running_mean = np.zeros(4)
        self.eps = 1e-5

    def forward(self, x):
        self.running_mean = 0.9 * self.running_mean + 0.1 * x.mean(0)
        self.std = np.sqrt(x.var(0) + self.eps)
        self.xn = (x - x.mean(0)) / self.std
        return self.gamma * self.xn + self.beta

    def backward(self, dout):
        self.dgamma, self.dbeta = (dout * self.xn).sum(0), dout.sum(0)
        dxn = dout * self.gamma
        return (dxn - dxn.mean(0) - self.xn * (dxn * self.xn).mean(0)) / self.std


class BatchNormWithUnnormalizedGradient(BatchNorm):
    def backward(self, dout):
        input_gradient = super().backward(dout)
        self.dgamma = (dout * self.xn * self.std).sum(0)
        return input_gradient


class PReLU:
    """A scalar parameter that starts as an int, and a zero_grad that resets another attribute."""

    def __init__(self):
        self.a, self.da = 0, 0

    def forward(self, X):
        return np.where(X > 0, X, self.a * X)

    def backward_delta(self, input, delta):
        return delta * np.where(input > 0, 1, self.a)

    def backward_update_gradient(self, input, delta):
        self.da += np.sum(delta * np.minimum(input, 0))

    def update_parameters(self, gradient_step):
        self.a -= gradient_step * self.da

    def zero_grad(self):
        self.grad_a = 0


class Relu6:
    """Its backward ignores the cap, which inputs of ordinary size do not reach."""

    def forward(self, X):
        return np.clip(X, 0, 6)

    def backward_delta(self, input, delta):
        return delta * (input > 0)


class Huber:
    """backward uses the residual that forward stored."""

    def forward(self, y, yhat):
        self.r = yhat - y
        return np.where(abs(self.r) < 1, self.r**2 / 2, abs(self.r) - 0.5).sum(axis=1)

    def backward(self, y, yhat):
        return np.clip(self.r, -1, 1)


class HuberWithQuadraticGradient(Huber):
    def backward(self, y, yhat):
        return self.r


class TorchStyleBce:
    """It clamps the logarithms in forward, and the denominator in backward."""

    def forward(self, y, yhat):
        log_p, log_q = np.log(np.maximum(yhat, 1e-40)), np.log(np.maximum(1 - yhat, 1e-40))
        return -(y * log_p + (1 - y) * log_q).mean(axis=1)

    def backward(self, y, yhat):
        return (yhat - y) / np.maximum(yhat * (1 - yhat), 1e-12) / y.shape[1]


class IndexCrossEntropy:
    """Targets are class indices, and backward subtracts 1 from the first column."""

    def forward(self, y, yhat):
        return np.log(np.exp(yhat).sum(1)) - yhat[np.arange(len(y)), y]

    def backward(self, y, yhat):
        gradient = np.exp(yhat) / np.exp(yhat).sum(1, keepdims=True)
        gradient[:, 0] -= 1
        return gradient


ACCUMULATE = "backward_update_gradient"
PROBABILITIES = np.linspace(0.1, 0.9, 10).reshape(5, 2)
LABELS = np.array([[0.0, 1.0], [1.0, 1.0], [0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])

# Each row is (class, the methods that have a mistake).
MODULE_SUBMISSIONS = [
    (Float32Dense, []),
    (MaskedLinear, []),
    (ListDense, []),
    (BatchNorm, []),
    (Float32DenseWithoutActivationGradient, ["backward_delta"]),
    (MaskedLinearWithLocalUpdate, ["update_parameters"]),
    (BatchNormWithUnnormalizedGradient, ["backward"]),
    (PReLU, ["zero_grad"]),
    (Relu6, ["backward_delta"]),
]

# Each row is (class, y, yhat, the methods that have a mistake).
LOSS_SUBMISSIONS = [
    (Huber, LABELS, PROBABILITIES, []),
    (TorchStyleBce, LABELS, PROBABILITIES, []),
    (HuberWithQuadraticGradient, LABELS, PROBABILITIES, ["backward"]),
    (IndexCrossEntropy, np.zeros(5, int), make_random_array(5, 3), ["backward"]),
]
