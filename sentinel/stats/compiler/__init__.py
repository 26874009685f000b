"""numba's compiler, arranged for a kernel that calls hundreds of small functions.

This package holds all that leans on numba's internals, and is why `pyproject.toml` bounds numba's version.
It changes how long a compile takes, and never what the code computes.
"""
