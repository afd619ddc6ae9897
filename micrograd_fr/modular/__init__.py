"""Adapters and checkers for hand-written modules that have the course's NumPy batch interface."""

from .batched import Batched, BatchedLoss
from .checks.loss_check import check_loss
from .checks.module_check import check_module
from .checks.network_check import check_network
from .checks.report import ModuleReport, NetworkReport
from .manual import Manual

__all__ = [
    "Batched",
    "BatchedLoss",
    "Manual",
    "ModuleReport",
    "NetworkReport",
    "check_loss",
    "check_module",
    "check_network",
]
