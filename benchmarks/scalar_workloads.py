"""Scalar programs that run on any engine, using only micrograd's operations.

Each takes a flat list of variables and the engine's `relu`, and returns one scalar.
"""

import math
import random
from itertools import islice, pairwise

MLP_SIZES = [2, 16, 16, 1]
# The tokens; the query, key, value and output projections; the two feed-forward matrices.
ATTENTION_SHAPES = [(8, 16), (16, 16), (16, 16), (16, 16), (16, 16), (64, 16), (16, 64)]
INITIAL_POINT = [2.5, 0.7, 0.3]


def generate_mlp_data():
    """Return the flat weights, with each neuron's bias last, and 100 (inputs, target) pairs."""
    rng = random.Random(0)
    weight_count = sum((nin + 1) * nout for nin, nout in pairwise(MLP_SIZES))
    weights = [rng.uniform(-0.5, 0.5) for _ in range(weight_count)]
    examples = [([rng.gauss(0, 1), rng.gauss(0, 1)], rng.choice([-1.0, 1.0])) for _ in range(100)]
    return weights, examples


def generate_attention_weights():
    rng = random.Random(0)
    return [rng.gauss(0, 0.2) for rows, columns in ATTENTION_SHAPES for _ in range(rows * columns)]


MLP_WEIGHTS, MLP_EXAMPLES = generate_mlp_data()


def split_into_matrices(variables, shapes):
    remaining = iter(variables)
    return [[list(islice(remaining, columns)) for _ in range(rows)] for rows, columns in shapes]


def evaluate_expression(variables, relu):
    a, b, c = variables
    d = a * b + c
    e = (d - a) * (b + 2.0) / (c * c + 1.0)
    f = relu(e * d - b) + (a - c) ** 2
    g = f * 0.5 + d * e - a / (f + 3.0)
    return (g * g + e) / (d * d + 4.0) - relu(b - g)


def evaluate_recurrence(variables, relu=None):
    rate, offset, x = variables
    for _ in range(4000):
        x = rate * x * (1.0 - x) + offset * 0.01
    return x


def evaluate_springs(variables, relu):
    stiffness, cubic_stiffness, spacing = variables
    positions = [spacing * index for index in range(6)]
    velocities = [0.0] * 6
    for _ in range(200):
        extensions = [right - left - 0.25 for left, right in pairwise([0.0, *positions])]
        tensions = [stiffness * x + cubic_stiffness * x**3 for x in extensions] + [0.0]
        velocities = [v + 0.01 * (tensions[i + 1] - tensions[i]) for i, v in enumerate(velocities)]
        positions = [x + 0.01 * v for x, v in zip(positions, velocities)]
    return sum(x**2 for x in positions)


def evaluate_regression(variables, relu):
    a, b, c = variables
    points = [(i / 300, math.sin(i / 50)) for i in range(300)]
    squared_errors = [(a * x**2 + b * x + c - y) ** 2 for x, y in points]
    return sum(squared_errors) / len(squared_errors) + 0.1 * (a**2 + b**2) ** 0.5


def evaluate_mlp(variables, relu):
    layers = split_into_matrices(variables, [(nout, nin + 1) for nin, nout in pairwise(MLP_SIZES)])
    loss = 0.0
    for xs, target in MLP_EXAMPLES:
        for layer in layers:
            xs = [sum((w * x for w, x in zip(neuron, xs)), neuron[-1]) for neuron in layer]
            if layer is not layers[-1]:
                xs = [relu(x) for x in xs]
        loss = loss + (xs[0] - target) ** 2
    return loss


def apply_matrix(matrix, vector):
    return [sum(w * x for w, x in zip(row, vector)) for row in matrix]


def add_vectors(left, right):
    return [a + b for a, b in zip(left, right)]


def rms_norm(vector):
    scale = (sum(x * x for x in vector) / len(vector) + 1e-5) ** -0.5
    return [x * scale for x in vector]


def evaluate_attention(variables, relu):
    """One transformer block. Its softmax uses squares, because micrograd has no exp."""
    tokens, W_query, W_key, W_value, W_output, W_up, W_down = split_into_matrices(
        variables, ATTENTION_SHAPES
    )
    keys, values = [], []
    loss = 0.0
    for x in tokens:
        normalized = rms_norm(x)
        query = apply_matrix(W_query, normalized)
        keys.append(apply_matrix(W_key, normalized))
        values.append(apply_matrix(W_value, normalized))
        scores = [(score / 4) ** 2 + 1.0 for score in apply_matrix(keys, query)]
        attention = [score / sum(scores) for score in scores]
        x = add_vectors(x, apply_matrix(W_output, apply_matrix(zip(*values), attention)))
        hidden = [relu(h) for h in apply_matrix(W_up, rms_norm(x))]
        x = add_vectors(x, apply_matrix(W_down, hidden))
        loss = loss + sum(element * element for element in x)
    return loss
