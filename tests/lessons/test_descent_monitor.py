"""A low score comes with a hint about the training loop."""

import pytest

from micrograd_fr import lessons


class Node:
    """A weight w whose `backward` differentiates the loss (w − 1)²."""

    def __init__(self, data):
        self.data = data
        self.grad = 0.0

    def __sub__(self, other):
        return Node(self.data - other)

    def backward(self):
        self.grad += 2 * (self.data - 1)


UPDATE = "w.data -= 0.1 * w.grad"
STEPS = {
    "correct": (f"w.grad = 0; w.backward(); {UPDATE}", "✓"),
    "no_backward": (UPDATE, "never calls backward"),
    "no_reset": (f"w.backward(); {UPDATE}", "Reset them to zero"),
    "rebinding": ("w.grad = 0; w.backward(); w -= 0.1 * w.grad", "have not changed"),
    "early_reset": (f"w.backward(); w.grad = 0; {UPDATE}", "before resetting"),
    "ascent_over_two_examples": (
        "w.grad = 0; w.backward(); w.backward(); w.data += 0.1 * w.grad",
        "Check the sign",
    ),
}


@pytest.mark.parametrize(("step_source", "expected"), STEPS.values(), ids=STEPS)
def test_hint_names_the_mistake_and_backward_is_restored(step_source, expected, capsys):
    weights = {"w": Node(0.0)}
    original_backward = Node.backward

    def compute_score():
        for _ in range(70):
            exec(step_source, dict(weights))
        return 1 - abs(weights["w"].data - 1)

    lessons.Checker().score(compute_score, 0.9999, weights)
    assert expected in capsys.readouterr().out
    assert Node.backward is original_backward
