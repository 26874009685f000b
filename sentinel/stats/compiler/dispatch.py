"""The object that stands for a compiled function: when it compiles, and where the result is kept."""

import contextlib
import pickle
from collections.abc import Callable
from typing import Any

import numba
from numba.core import caching, event, sigutils

from sentinel.stats.compiler.pipeline import Pipeline

# A kind of numba event, for a kernel that will be compiled again at the next start. Its data is the cause.
NOT_KEPT = "sentinel:not_kept"


def _tell_not_kept(cause: str) -> None:
    event.start_event(NOT_KEPT, cause)
    event.end_event(NOT_KEPT, cause)


_FILE_ERRORS = (OSError, EOFError, pickle.UnpicklingError)


class _Folder(caching.FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            loaded = super().load_overload(signature, context)
        except _FILE_ERRORS:
            # A power cut can leave a file short, and numba would then fail at every start.
            with contextlib.suppress(OSError):
                self.flush()
            return None
        # Two processes that compile at once can give one file's name to code for different types.
        wanted = tuple(sigutils.normalize_signature(signature)[0])
        return loaded if loaded is None or tuple(loaded.signature.args) == wanted else None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except _FILE_ERRORS as error:
            _tell_not_kept(f"cannot write in {self.cache_path}: {getattr(error, 'strerror', error)}")


class _NoFolder(caching.NullCache):
    def save_overload(self, signature: Any, result: Any) -> None:
        _tell_not_kept("neither the package's folder nor the user's cache folder can be written")


def dispatcher(
    function: Callable[..., Any], *, called_by_python: bool, borrowing: bool = False, regroup: bool = False
) -> Any:
    # An option that is left out is taken from the first caller.
    options: dict[str, Any] = {"_nrt": False} if borrowing else {}
    if regroup:
        options["fastmath"] = {"reassoc"}
    compiled: Any = numba.njit(
        pipeline_class=Pipeline,
        error_model="numpy",
        nogil=True,
        no_cpython_wrapper=not called_by_python,
        no_cfunc_wrapper=True,
        **options,
    )(function)
    # numba would compile a callee once more for each constant that it is called with.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template([numba.types.unliteral(arg) for arg in args], kws)
    if called_by_python:
        try:
            compiled._cache = _Folder(function)
        except RuntimeError:
            compiled._cache = _NoFolder()
    else:
        # There is no machine code to enter in the table that calls from Python go through.
        compiled._insert = lambda *_: None
    return compiled


def entry_point(compiled: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """A kernel's code for such arguments. It takes any others for these types too, unchecked."""
    entry: Callable[..., Any] = compiled.compile(tuple(map(numba.typeof, arguments)))
    return entry
