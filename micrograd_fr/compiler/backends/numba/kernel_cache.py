"""Decorators that compile functions with Numba, and cache the kernels on disk."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from micrograd_fr._utils.diagnostics import get_progress_stream

from .lazy_imports import resolve_lazy_globals
from .simd import LANES

# The kernels neither allocate nor raise, so they need no reference counting or error checks.
_JIT_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile `function` for calls from kernels only."""
    resolve_lazy_globals(function)
    return numba.njit(function, no_cpython_wrapper=True, **_JIT_OPTIONS)


def inline_subroutine(function: Callable[..., Any]) -> Any:
    """Like `subroutine`, but inline `function` at every call site."""
    resolve_lazy_globals(function)
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_JIT_OPTIONS)


def macro(function: Callable[..., Any]) -> Any:
    """Like `inline_subroutine`, but never compile `function` on its own, which saves time."""
    resolve_lazy_globals(function)
    return numba.njit(function, inline="always", **_JIT_OPTIONS)


def call_interruptibly[Result](compile_code: Callable[[], Result]) -> Result:
    """Call `compile_code` on a worker thread: a KeyboardInterrupt in an LLVM callback is lost."""
    worker = ThreadPoolExecutor(1)
    future = worker.submit(compile_code)
    worker.shutdown(wait=False)
    return future.result()


class Kernel:
    """A compiled function that Python calls, as `kernel.run(...)`.

    Args:
        function: The Python source of the kernel.
        signature: Its argument types, in Numba's notation.
    """

    def __init__(self, function: Callable[..., Any], signature: str) -> None:
        resolve_lazy_globals(function)
        # Numba invalidates its cache only when the kernel's own file changes. The name is part of
        # the cache key, so it carries the other dependencies.
        function.__qualname__ += f"_{_hash_sources()}_{LANES}"
        self._function = function
        self._signature = signature

    @cached_property
    def run(self) -> Any:
        """The compiled function. The first access compiles it or loads it from disk.

        Raises:
            RuntimeError: If NUMBA_DISABLE_JIT is set.
        """
        if numba.config.DISABLE_JIT:
            raise RuntimeError("Kernels cannot be compiled because NUMBA_DISABLE_JIT is set.")
        return call_interruptibly(self._compile_function)

    def _compile_function(self) -> Any:
        with event.install_listener("numba:compile", _COMPILE_NOTIFIER):
            try:
                dispatcher = numba.njit(self._function, cache=True, **_JIT_OPTIONS)
                try:
                    dispatcher.compile(self._signature)
                except Exception:  # A cache file is corrupt. recompile() clears the cache index.
                    dispatcher.recompile()
                    dispatcher.compile(self._signature)
            except RuntimeError, OSError:  # No cache directory is writable, or the disk is full.
                dispatcher = numba.njit(self._signature, **_JIT_OPTIONS)(self._function)
        dispatcher.disable_compile()
        return dispatcher


def kernel(**parameter_types: str) -> Callable[[Callable[..., Any]], Kernel]:
    """Return a decorator that makes a Kernel, given each parameter's Numba type in order."""
    signature = f"({', '.join(parameter_types.values())})"
    return lambda function: Kernel(function, signature)


@cache
def _hash_sources() -> str:
    """Return a digest of every source file that affects the compiled kernels."""
    package_directory = Path(__file__).parents[3]
    patterns = "engine/*.py", "functions/*.py", "compiler/**/*.py", "optim/*.py"
    paths = sorted(path for pattern in patterns for path in package_directory.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


class _CompileNotifier(event.Listener):  # type: ignore[misc]
    """Prints a notice the first time that a kernel is compiled rather than loaded from disk."""

    has_notified = False

    def on_start(self, _: object) -> None:
        if not self.has_notified:
            self.has_notified = True
            print(
                "micrograd_fr: compiling, for a few seconds; later runs reuse it.",
                file=get_progress_stream(),
            )

    def on_end(self, _: object) -> None:
        pass


_COMPILE_NOTIFIER = _CompileNotifier()
