"""Optimizers, with the same update rules as PyTorch's."""

from .clipping import clip_grad_norm
from .optimizer import Optimizer
from .rules import SGD, Adam, AdamW, RMSprop, Rprop

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "RMSprop", "Rprop", "clip_grad_norm"]
