"""Each layer's activations and gradients over a data set, for layer_stats.py."""

from .dense_chain import record_dense_chain
from .eager import record_eagerly
from .record import LayerRecord

__all__ = ["LayerRecord", "record_dense_chain", "record_eagerly"]
