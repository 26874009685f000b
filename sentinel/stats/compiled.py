"""Compile hot loops with numba, and keep the result wherever that is possible and safe.

Two of numba's variables change what happens here. With `NUMBA_DISABLE_JIT=1` every function stays Python,
for a debugger or a measure of coverage. With `NUMBA_BOUNDSCHECK=1` an index out of bounds raises.
"""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from sentinel.stats.compiler.dispatch import dispatcher, entry_point

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_OWN_IMPORT = re.compile(rb"^from sentinel\.([\w.]+) import", re.MULTILINE)
_CONFIG: Any = numba.config
_UNCOMPILED = bool(_CONFIG.DISABLE_JIT)
# numba's cache does not record whether bounds were checked, and would hand either build to the other.
# A new numba also reuses the old one's file names, so a failed write would leave the old code in use.
_BUILD = "_" + numba.__version__.replace(".", "_") + ("_checked" if _CONFIG.BOUNDSCHECK else "")


@functools.cache
def _source_digest(path: Path) -> str:
    """Digest a module together with every module of ours that it imports names from."""
    source = path.read_bytes()
    modules = [_PACKAGE / f"{name.decode().replace('.', '/')}.py" for name in _OWN_IMPORT.findall(source)]
    below = "".join(_source_digest(module) for module in modules if module.exists())
    return hashlib.sha256(source + below.encode()).hexdigest()[:12]


def _kernel(function: Function, *, borrowing: bool) -> Function:
    if _UNCOMPILED:
        # Compiled code overflows and divides by zero without a warning.
        return np.errstate(all="ignore")(function)
    function.__qualname__ += "_" + _source_digest(Path(function.__code__.co_filename)) + _BUILD
    return cast(Function, dispatcher(function, called_by_python=True, borrowing=borrowing))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Division by zero gives infinity or NaN, as in numpy.

    numba's cache misses an edit to a callee in another file, so the name that it is kept under
    includes a digest of the imports. Import callees as `from sentinel.package.module import name`.
    """
    return _kernel(function, borrowing=False)


def inner(function: Function) -> Function:
    """Compile a function that only other compiled code may call. It compiles much faster than a kernel."""
    return function if _UNCOMPILED else cast(Function, dispatcher(function, called_by_python=False))


def summing(function: Function) -> Function:
    """As `inner`, for a loop whose sums may be regrouped so that the processor does several at once."""
    if _UNCOMPILED:
        return function
    return cast(Function, dispatcher(function, called_by_python=False, regroup=True))


def borrowing_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and whose callees do not either.

    It then needs no reference counts, which otherwise take two fifths of the time of code that hands
    a tuple of arrays from call to call.
    """
    return _kernel(function, borrowing=True)


def fixed_types(compiled: Function) -> Function:
    """Call a kernel whose arguments always have the types of its first call, without checking them.

    Working out the types of a dozen arrays takes longer than a forest's vote.
    """
    if _UNCOMPILED:
        return compiled
    entries: list[Any] = []

    def call(*arguments: Any) -> Any:
        if not entries:
            entries.append(entry_point(compiled, arguments))
        return entries[0](*arguments)

    return cast(Function, call)
