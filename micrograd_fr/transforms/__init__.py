"""Function transformations: `grad`, `jacobian`, `hessian`, `jvp` and `jit`."""
