"""Compile a step function with Numba's LLVM, and call it from a kernel by its address."""

from functools import lru_cache
from itertools import count
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from micrograd_fr.compiler.backends.numba.kernel_cache import call_interruptibly
from micrograd_fr.compiler.backends.numba.simd import LLVMValue
from micrograd_fr.compiler.lowering import LoweredProgram

from .step import SIGNATURE, StepEmitter, StepOptions

_FUNCTION_NAME = "micrograd_fr_step"
_function_numbers = count()


def compile_step_function(program: LoweredProgram, options: StepOptions) -> int:
    """Return the address of a step function. StepEmitter describes the arguments."""
    module = cpu_target.target_context.create_module(_FUNCTION_NAME)
    function = ir.Function(module, SIGNATURE, _FUNCTION_NAME)
    StepEmitter(function, program, options).emit_step()
    return call_interruptibly(lambda: _compile_module(str(module)))


@lru_cache(maxsize=32)  # Models that differ only in their numbers share their code.
def _compile_module(llvm_ir: str) -> int:
    # Numba has one namespace for all its machine code, which it never frees.
    name = f"{_FUNCTION_NAME}_{next(_function_numbers)}"
    with global_compiler_lock:
        module = binding.parse_assembly(llvm_ir)
        module.get_function(_FUNCTION_NAME).name = name
        library = cpu_target.target_context.codegen().create_library(name)
        library.add_llvm_module(module)
        return int(library.get_pointer_to_function(name))


def _infer_call_signature(_: Any, address_type: Any, argument_types: Any) -> Any:
    def generate_code(_context: Any, builder: Any, _: Any, values: Any) -> LLVMValue:
        function = builder.inttoptr(values[0], SIGNATURE.as_pointer())
        return builder.call(function, cgutils.unpack_tuple(builder, values[1]))

    return types.float64(address_type, argument_types), generate_code


# In a kernel, call_step_function(address, arguments) calls that function with a tuple of arguments.
call_step_function = intrinsic(_infer_call_signature)
