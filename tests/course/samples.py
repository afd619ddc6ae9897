"""Mock submissions, as source text."""

import json

from tests.testing.engines import CLOSURES

ENGINE = (
    CLOSURES.replace("class V:", "class Value:").replace("V(", "Value(").replace("V)", "Value)")
)
WRONG_TANH = ENGINE.replace("(1 - t * t)", "(1 + t * t)")

MODULES = """
import numpy as np

class Module:
    _parameters = None
    def zero_grad(self):
        if self._parameters is not None:
            self._gradient = np.zeros_like(self._parameters)
    def backward_update_gradient(self, input, delta): pass
    def update_parameters(self, gradient_step=1e-3):
        if self._parameters is not None:
            self._parameters -= gradient_step * self._gradient

class Linear(Module):
    def __init__(self, input_size, output_size):
        self._parameters = np.random.default_rng().normal(size=(input_size, output_size))
        self.zero_grad()
    def forward(self, X): return X @ self._parameters
    def backward_update_gradient(self, input, delta): self._gradient += input.T @ delta
    def backward_delta(self, input, delta): return delta @ self._parameters.T

class Tanh(Module):
    def forward(self, X): return np.tanh(X)
    def backward_delta(self, input, delta): return delta * (1 - np.tanh(input) ** 2)

class Sigmoïde(Module):
    def forward(self, X): return 1 / (1 + np.exp(-X))
    def backward_delta(self, input, delta):
        return delta * self.forward(input) * (1 - self.forward(input))

class SoftMax(Module):
    def forward(self, X): return np.exp(X) / np.exp(X).sum(axis=1, keepdims=True)
    def backward_delta(self, input, delta):
        p = self.forward(input)
        return p * (delta - (delta * p).sum(axis=1, keepdims=True))

class MSELoss:
    def forward(self, y, yhat): return ((y - yhat) ** 2).sum(axis=1)
    def backward(self, y, yhat): return 2 * (yhat - y)
"""
DIAGONAL_SOFTMAX = MODULES.replace("(delta * p).sum(axis=1, keepdims=True)", "delta * p")

OTHER_MODULES = """
def get_windows(X, k_size, stride):
    return [slice(i, i + k_size) for i in range(0, X.shape[1] - k_size + 1, stride)]

class Conv1D(Module):
    def __init__(self, k_size, chan_in, chan_out, stride=1):
        self._parameters = np.random.randn(k_size, chan_in, chan_out)
        self.window = k_size, stride
        self.zero_grad()
    def forward(self, X):
        windows = get_windows(X, *self.window)
        return np.stack([np.tensordot(X[:, w], self._parameters) for w in windows], axis=1)
    def backward_update_gradient(self, input, delta):
        for i, w in enumerate(get_windows(input, *self.window)):
            self._gradient += np.einsum("nkc,no->kco", input[:, w], delta[:, i])
    def backward_delta(self, input, delta):
        result = np.zeros_like(input)
        for i, w in enumerate(get_windows(input, *self.window)):
            result[:, w] += np.einsum("no,kco->nkc", delta[:, i], self._parameters)
        return result

class MaxPool1D(Module):
    reduce = staticmethod(np.max)
    def __init__(self, k_size, stride): self.window = k_size, stride
    def forward(self, X):
        return np.stack([self.reduce(X[:, w], 1) for w in get_windows(X, *self.window)], 1)
    def get_weights(self, X): return X == X.max(axis=1, keepdims=True)
    def backward_delta(self, input, delta):
        result = np.zeros_like(input)
        for i, w in enumerate(get_windows(input, *self.window)):
            result[:, w] += self.get_weights(input[:, w]) * delta[:, i, None]
        return result

class AvgPool1D(MaxPool1D):
    reduce = staticmethod(np.mean)
    def get_weights(self, X): return 1 / X.shape[1]

class Flatten(Module):
    def forward(self, X): return X.reshape(len(X), -1)
    def backward_delta(self, input, delta): return delta.reshape(input.shape)

class ReLU(Module):
    def forward(self, X): return np.maximum(X, 0)
    def backward_delta(self, input, delta): return delta * (input > 0)

class LogSoftmax(Module):
    def forward(self, X): return np.log(SoftMax().forward(X))
    def backward_delta(self, input, delta):
        return delta - SoftMax().forward(input) * delta.sum(axis=1, keepdims=True)

class BCE:
    def forward(self, y, p): return -(y * np.log(p) + (1 - y) * np.log(1 - p)).sum(axis=1)
    def backward(self, y, p): return (p - y) / (p * (1 - p))

class CELoss:
    def forward(self, y, p): return -(y * np.log(p)).sum(axis=1)
    def backward(self, y, p): return -y / p

class CrossEntropyLoss:
    def forward(self, y, z): return -(y * LogSoftmax().forward(z)).sum(axis=1)
    def backward(self, y, z): return SoftMax().forward(z) - y
"""


def make_notebook(*sources):
    """Return the JSON of a notebook with a Markdown cell, then a code cell for each source."""
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "class Value:"}, *cells]})


def write_files(directory, sources_by_path):
    """Write each source below `directory`, and return `directory`."""
    for relative_path, source in sources_by_path.items():
        path = directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, encoding="utf-8")
    return directory
