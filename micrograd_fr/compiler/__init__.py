"""Trace a per-example function and run it on whole batches. docs/compiler.md defines the terms.

The entry point is `CompiledFunction`, which `CompilationCache` creates. Its base class in
trace_manager.py drives these steps:

1. recording.py evaluates one real row. observer.py reports the code that runs, purity.py says which
   calls are pure, and guard.py watches the state that the code can reach.
2. If that call had no effect, tracer.py runs it again on Values, and graph_conversion.py turns
   its graph into the instructions of ir.py. paths.py merges the traces of different branches, and
   coefficients.py lets them read a float that keeps changing.
3. lowering.py rewrites and groups the instructions.
4. cost_model.py selects an executor from backends/, or else eager_fallback.py runs the function.
"""

from .backends.executor import EMPTY_ARRAY, Executor
from .cache import CompilationCache, get_function_key
from .compiled_function import CompiledFunction
from .cost_model import Workload
from .eager_fallback import BackwardResult, build_stale_value_error
from .traced_function import TracedFunction
from .tracer import CompileError

__all__ = [
    "EMPTY_ARRAY",
    "BackwardResult",
    "CompilationCache",
    "CompileError",
    "CompiledFunction",
    "Executor",
    "TracedFunction",
    "Workload",
    "build_stale_value_error",
    "get_function_key",
]
