"""Kernels that only borrow their arrays."""

from typing import Any, cast

from sentinel.stats.compiled import Function, kernel


def borrowing_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and whose callees do not either.

    It then needs no reference counts, which otherwise take two fifths of the time of code that hands
    a tuple of arrays from call to call.
    """
    compiled: Any = kernel(function)
    compiled.targetoptions["_nrt"] = False
    return cast(Function, compiled)
