"""The back ends that execute a lowered program: NumPy and Numba."""
