"""Tools for testing gradients: `gradcheck`, `check_engine` and hypothesis strategies.

`check_engine` and the strategies need hypothesis, so they are imported on first access.
"""

from importlib import import_module
from typing import Any

from micrograd_fr._utils.optional_dependencies import require_library

from .diagnostic import Diagnostic
from .expression import Expression
from .gradient_check import gradcheck
from .gradient_report import GradcheckReport
from .report import Report

__all__ = ["Diagnostic", "Expression", "GradcheckReport", "Report", "gradcheck"]

_STRATEGY_NAMES = ("numbers", "values", "expressions", "networks")


def __getattr__(name: str) -> Any:
    if name not in ("check_engine", "strategies", *_STRATEGY_NAMES):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_library("hypothesis", "notebook", f"testing.{name}")
    if name == "check_engine":
        return import_module(".engine_check.checker", __name__).check_engine
    strategies = import_module(".strategies", __name__)
    return strategies if name == "strategies" else getattr(strategies, name)
