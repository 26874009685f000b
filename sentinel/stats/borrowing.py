"""Cheap calls to kernels that take many arrays."""

from typing import Any, cast

import numba

from sentinel.stats.compiled import Function, kernel


def borrowing_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and whose callees do not either.

    It then needs no reference counts, which otherwise take two fifths of the time of code that hands
    a tuple of arrays from call to call.
    """
    compiled: Any = kernel(function)
    compiled.targetoptions["_nrt"] = False
    return cast(Function, compiled)


def fixed_types(compiled: Function) -> Function:
    """Call a kernel whose arguments always have the types of its first call, without checking them.

    Working out the types of a dozen arrays takes longer than a forest's vote.
    """
    dispatcher: Any = compiled
    entries: list[Any] = []

    def call(*arguments: Any) -> Any:
        if not entries:
            entries.append(dispatcher.compile(tuple(map(numba.typeof, arguments))))
        return entries[0](*arguments)

    return cast(Function, call)
