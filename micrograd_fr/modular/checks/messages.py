"""The English message for each category of diagnostic. A {} stands for the diagnostic's detail."""

MISTAKE_MESSAGES = {
    "diagonal": (
        "Only the Jacobian's diagonal is used. Each output depends on every input: sum over all"
        " the outputs."
    ),
    "sign": "The sign is wrong.",
    "factor": "A constant factor: the result is {} times the expected value.",
    "transpose": "A transpose is missing or superfluous.",
    "overwritten": "The gradient is overwritten instead of accumulated: use +=.",
    "shape": "The shape is wrong.",
    "in place": "Its argument is modified in place. Work on a copy.",
    "not cleared": "The gradient is not reset to zero.",
    "step": "The step must start from the current weights: use -=.",
    "zero": "The result is zero, but the expected value is not.",
    "no step": "The weights do not change.",
    "nothing": "It returns None. Is its body still `pass`, or is a `return` missing?",
    "exception": "It raises {}",
    "step limit": "It does not finish. Look for an infinite loop: {}",
    "not numeric": "The result is not an array of real numbers.",
    "not finite": "The result is inf or NaN.",
    "output": "The derivative confuses the input of forward with its output.",
    "no delta": "delta is not used: the result must be multiplied by it.",
    "axis": "A sum is taken over the wrong axis. The examples are along axis 0.",
    "overlap": "Where windows overlap, the last one overwrites the others: use +=.",
    "half a pair": (
        "This is correct only as half of a pair: a softmax that returns delta, with a "
        "cross-entropy that returns p − y. Check them together, with check_network."
    ),
    "unlike": "The result differs from that of {}.",
    "derivative": "It disagrees with forward, so one of the two is wrong. like= tells which.",
    "joined": (
        "Each module is correct in isolation, but the network's gradient is not. Check the order "
        "of the calls, the input that each one receives, and any object that is used twice."
    ),
    "stale": "It uses data from an earlier batch. Does forward clear its list of inputs?",
    "not like": "forward is correct, and this is not its derivative.",
}

# The remaining categories are remarks. Only the first three make a report false.
NOT_CHECKABLE_MESSAGES = {
    "random": "Two calls on the same input differ, as in dropout, so it cannot be checked.",
    "saturated": (
        "Some outputs are too close to 0 or 1 to check the network's gradient. Use smaller weights."
    ),
    "interface": (
        "This is an unsupported interface. Write the course's methods, or a backward(delta) that "
        "returns ∂L/∂input and stores the other gradients in attributes."
    ),
}
WARNING_MESSAGES = {
    **NOT_CHECKABLE_MESSAGES,
    "rows": "The rows of a batch depend on one another, which only batch normalization needs.",
    "constant": "Some outputs are constant for every input: {} in each example.",
}
CONVENTION_MESSAGES = {
    "mean": "It takes the mean over the batch, where the course sums. Only the step size changes.",
    "one number": "It returns one loss for the batch, where the course returns one per example.",
    "elementwise": "It returns one loss per output, where the course sums them for each example.",
    "scaled": "It is {} times the reference loss. Only the step size changes.",
    "pair": "The last module and the loss are correct as a pair, though neither is correct alone.",
}
ADVICE_MESSAGES = {
    "windows": "Check it with other strides too, and with windows that overlap (stride < k_size).",
}

REMARK_MESSAGES_BY_HEADING = {
    "Warning|in a report": WARNING_MESSAGES,
    "A convention, not a mistake": CONVENTION_MESSAGES,
    "Advice": ADVICE_MESSAGES,
}
REMARK_CATEGORIES = frozenset([*WARNING_MESSAGES, *CONVENTION_MESSAGES, *ADVICE_MESSAGES])
