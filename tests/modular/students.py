"""Modules and losses written the way students write them, correct and faulty."""

import numpy as np


def make_random_array(*shape):
    """Return normal samples that depend only on `shape`."""
    return np.random.default_rng(shape).normal(size=shape)


class Module:
    _parameters = _gradient = None

    def zero_grad(self):
        if self._parameters is not None:
            self._gradient = np.zeros_like(self._parameters)

    def backward_update_gradient(self, input, delta):
        pass

    def update_parameters(self, gradient_step=1e-3):
        if self._parameters is not None:
            self._parameters -= gradient_step * self._gradient


class NoBias(Module):
    def __init__(self, input_size=4, output_size=3):
        self._parameters = make_random_array(input_size, output_size)
        self.zero_grad()

    def forward(self, X):
        return X @ self._parameters

    def backward_update_gradient(self, input, delta):
        self._gradient += input.T @ delta

    def backward_delta(self, input, delta):
        return delta @ self._parameters.T


class Linear(NoBias):
    def __init__(self, input_size=4, output_size=3):
        self.biais = make_random_array(1, output_size)
        super().__init__(input_size, output_size)

    def zero_grad(self):
        super().zero_grad()
        self.grad_biais = np.zeros_like(self.biais)

    def forward(self, X):
        self.last_input = X
        return super().forward(X) + self.biais

    def backward_update_gradient(self, input, delta):
        super().backward_update_gradient(input, delta)
        self.grad_biais += delta.sum(axis=0)

    def update_parameters(self, gradient_step=1e-3):
        super().update_parameters(gradient_step)
        self.biais = self.biais - gradient_step * self.grad_biais


class DictionaryLinear:
    keys = "W", "b"

    def __init__(self):
        self._parameters = self.pack(make_random_array(4, 3), np.zeros(3))
        self.zero_grad()

    def pack(self, W, b):
        return {"W": W, "b": b}

    def zero_grad(self):
        self._gradient = self.pack(np.zeros((4, 3)), np.zeros(3))

    def forward(self, X):
        return X @ self._parameters[self.keys[0]] + self._parameters[self.keys[1]]

    def backward_update_gradient(self, input, delta):
        self._gradient[self.keys[0]] += input.T @ delta
        self._gradient[self.keys[1]] += delta.sum(axis=0)

    def backward_delta(self, input, delta):
        return delta @ self._parameters[self.keys[0]].T

    def update_parameters(self, gradient_step):
        for key in self.keys:
            self._parameters[key] -= gradient_step * self._gradient[key]
        self.zero_grad()


class ListLinear(DictionaryLinear):
    keys = 0, 1

    def pack(self, W, b):
        return [W, b]


class BiasAsLastRow(NoBias):
    def __init__(self):
        super().__init__(5, 3)

    def forward(self, X):
        return X @ self._parameters[:-1] + self._parameters[-1]

    def backward_update_gradient(self, input, delta):
        self._gradient += np.c_[input, np.ones(len(input))].T @ delta

    def backward_delta(self, input, delta):
        return delta @ self._parameters[:-1].T


class Gain(Module):
    def __init__(self):
        self.gain = 1.5
        self.grad_gain = 0.0
        self.offset = 0.25  # a constant, which must not be taken for a parameter

    def forward(self, X):
        return self.gain * X + self.offset

    def zero_grad(self):
        self.grad_gain = 0.0

    def backward_update_gradient(self, input, delta):
        self.grad_gain += (input * delta).sum()

    def backward_delta(self, input, delta):
        return self.gain * delta

    def update_parameters(self, gradient_step):
        self.gain -= gradient_step * self.grad_gain


def make_stateless(forward, backward_delta):
    methods = {"forward": staticmethod(forward), "backward_delta": staticmethod(backward_delta)}
    return type("Stateless", (Module,), methods)()


def make_subclass(base, **methods):
    return type(f"Modified{base.__name__}", (base,), methods)


class CachingSigmoid(Module):
    def forward(self, X):
        self.out = 1 / (1 + np.exp(-X))
        return self.out

    def backward_delta(self, input, delta):
        return delta * self.out * (1 - self.out)


def softmax(X):
    return np.exp(X) / np.exp(X).sum(axis=1, keepdims=True)


def max_pool(X):
    return X.reshape(len(X), -1, 2).max(axis=2)


def max_pool_backward(X, delta):
    is_maximum = np.eye(2)[X.reshape(len(X), -1, 2).argmax(axis=2)]
    return (is_maximum * delta[..., None]).reshape(X.shape)


def relu(X):
    return np.maximum(X, 0)


def relu_in_place(X):
    X[X < 0] = 0
    return X


def mask_delta_in_place(X, delta):
    delta[X < 0] = 0
    return delta


def make_accumulating_class(accumulate):
    """Return a NoBias class whose new gradient is accumulate(gradient, input, delta)."""

    def backward_update_gradient(self, input, delta):
        self._gradient = accumulate(self._gradient, input, delta)

    return make_subclass(NoBias, backward_update_gradient=backward_update_gradient)


def accumulate_bias_mean(self, input, delta):
    self._gradient += input.T @ delta
    self.grad_biais += delta.mean(axis=0)


def accumulate_bias_total(self, input, delta):
    self._gradient += input.T @ delta
    self.grad_biais += delta.sum()


class Conv1D(Module):
    """Stores output channels on axis 0, unlike the course's layout."""

    def __init__(self, k_size=3, chan_in=2, chan_out=4, stride=1):
        self._parameters = make_random_array(chan_out, k_size, chan_in)
        self.k_size = k_size
        self.stride = stride
        self.zero_grad()

    def enumerate_windows(self, X):
        starts = range(0, X.shape[1] - self.k_size + 1, self.stride)
        return enumerate(slice(i, i + self.k_size) for i in starts)

    def forward(self, X):
        outputs = [
            np.einsum("nkc,okc->no", X[:, window], self._parameters)
            for _, window in self.enumerate_windows(X)
        ]
        return np.stack(outputs, axis=1)

    def backward_update_gradient(self, input, delta):
        for i, window in self.enumerate_windows(input):
            self._gradient += np.einsum("nkc,no->okc", input[:, window], delta[:, i])

    def backward_delta(self, input, delta):
        input_gradient = np.zeros_like(input)
        for i, window in self.enumerate_windows(input):
            input_gradient[:, window] = self.carry_gradient(
                input_gradient[:, window]
            ) + np.tensordot(delta[:, i], self._parameters, 1)
        return input_gradient

    def carry_gradient(self, previous):
        return previous


class Sequentiel:
    """A container whose forward returns every activation, with a single backward method."""

    def __init__(self, *modules):
        self.modules = list(modules)

    def forward(self, X):
        self.activations = [X]
        for module in self.modules:
            self.activations.append(module.forward(self.activations[-1]))
        return self.activations

    def backward(self, delta):
        for module, input in reversed(list(zip(self.modules, self.get_inputs()))):
            module.backward_update_gradient(input, delta)
            delta = module.backward_delta(input, delta)

    def get_inputs(self):
        return self.activations


CORRECT_MODULES = {
    "no bias": NoBias(),
    "separate bias": Linear(),
    "dictionary": DictionaryLinear(),
    "list": ListLinear(),
    "bias as a row": BiasAsLastRow(),
    "float parameter": Gain(),
    "caching sigmoid": CachingSigmoid(),
    "tanh": make_stateless(np.tanh, lambda X, d: d * (1 - np.tanh(X) ** 2)),
    "relu": make_stateless(relu, lambda X, d: d * (X > 0)),
    "relu, 1 at 0": make_stateless(relu, lambda X, d: d * (X >= 0)),
    "softmax": make_stateless(
        softmax, lambda X, d: softmax(X) * (d - (d * softmax(X)).sum(1)[:, None])
    ),
    "max-pool": make_stateless(max_pool, max_pool_backward),
    "batch centering": make_stateless(lambda X: X - X.mean(0), lambda X, d: d - d.mean(0)),
}

BACKWARD = "backward_delta"
ACCUMULATE = "backward_update_gradient"

# Each row is (module, expected method, expected mistake).
FAULTY_MODULES = [
    (make_stateless(softmax, lambda X, d: d * softmax(X) * (1 - softmax(X))), BACKWARD, "diagonal"),
    (make_stateless(np.tanh, lambda X, d: d * (np.tanh(X) ** 2 - 1)), BACKWARD, "sign"),
    (make_stateless(np.tanh, lambda X, d: d * (1 - X**2)), BACKWARD, "output"),
    (make_stateless(np.tanh, lambda X, d: 1 - np.tanh(X) ** 2), BACKWARD, "no delta"),
    (make_stateless(np.square, lambda X, d: d * X), BACKWARD, "factor"),
    (make_stateless(np.tanh, lambda X, d: d.sum(axis=0)), BACKWARD, "shape"),
    (make_stateless(np.tanh, lambda X, d: None), BACKWARD, "nothing"),
    (make_stateless(np.tanh, lambda X, d: d @ X), BACKWARD, "exception"),
    (make_stateless(np.tanh, lambda X, d: d / 0), BACKWARD, "not finite"),
    (make_stateless(relu_in_place, lambda X, d: d * (X > 0)), "forward", "in place"),
    (make_stateless(relu, mask_delta_in_place), BACKWARD, "in place"),
    (make_stateless(max_pool, lambda X, d: d.repeat(2, axis=1) / 2), BACKWARD, "derivative"),
    (make_stateless(lambda X: X.sum(axis=0), lambda X, d: d), "forward", "shape"),
    (
        make_subclass(NoBias, backward_delta=lambda s, X, d: d @ s._parameters)(4, 4),
        BACKWARD,
        "transpose",
    ),
    (make_accumulating_class(lambda g, X, d: X.T @ d)(), ACCUMULATE, "overwritten"),
    (make_accumulating_class(lambda g, X, d: g + X.T @ d / 2)(), ACCUMULATE, "factor"),
    (make_accumulating_class(lambda g, X, d: g - X.T @ d)(), ACCUMULATE, "sign"),
    (make_accumulating_class(lambda g, X, d: g + d.T @ X)(4, 4), ACCUMULATE, "transpose"),
    (make_accumulating_class(lambda g, X, d: d.T @ X)(), ACCUMULATE, "transpose"),
    (make_subclass(Linear, backward_update_gradient=accumulate_bias_mean)(), ACCUMULATE, "factor"),
    (
        make_subclass(Linear, update_parameters=Module.update_parameters)(),
        "update_parameters",
        "no step",
    ),
    (
        make_subclass(NoBias, update_parameters=lambda s, e: Module.update_parameters(s, -e))(),
        "update_parameters",
        "sign",
    ),
    (make_stateless(np.tanh, lambda X, d: d * (1 - np.tanh(np.tanh(X)) ** 2)), BACKWARD, "output"),
    (
        make_stateless(softmax, lambda X, d: softmax(X) * (d - (d * softmax(X)).sum(0))),
        BACKWARD,
        "axis",
    ),
    (make_subclass(Linear, backward_update_gradient=accumulate_bias_total)(), ACCUMULATE, "axis"),
    (make_accumulating_class(lambda g, X, d: g + X.T @ np.ones_like(d))(), ACCUMULATE, "no delta"),
    (make_subclass(Gain, zero_grad=lambda s: None)(), "zero_grad", "not cleared"),
]


class MSE:
    def forward(self, y, yhat):
        return ((y - yhat) ** 2).sum(axis=1)

    def backward(self, y, yhat):
        return -2 * (y - yhat)


def make_loss(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Loss", (), methods)()


def clipped_binary_cross_entropy(y, p):
    return -(y * np.log(p.clip(1e-9, 1)) + (1 - y) * np.log((1 - p).clip(1e-9, 1))).sum(1)


WRONG_SIGN_MSE = make_loss(MSE().forward, lambda y, yhat: 2 * (y - yhat))
MEAN_MSE = make_loss(
    lambda y, yhat: MSE().forward(y, yhat).mean(), lambda y, yhat: 2 * (yhat - y) / len(y)
)
FUSED_CROSS_ENTROPY = make_loss(lambda y, p: -(y * np.log(p)).sum(1), lambda y, p: p - y)
CLIPPED_BCE = make_loss(clipped_binary_cross_entropy, lambda y, p: (p - y) / (p * (1 - p)))
