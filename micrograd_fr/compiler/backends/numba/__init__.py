"""The Numba back end. It is imported on first use.

assembler.py encodes a lowered program as a tape (tape_format.py). The kernels in kernels.py
interpret any tape (interpreter.py), so a new model needs no compilation. Their inner loops are
vector routines, which emit LLVM IR through simd.py. For a long run of a small model, generated/
replaces the interpreter.
"""

from .lazy_imports import exempt_numba_from_lazy_imports

exempt_numba_from_lazy_imports()
