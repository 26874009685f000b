"""Sentinel tells you which of your sensors, labellers and raters lie.

`judge` gives a data frame's verdicts, and `audit` its episodes and health as well. `OnlineJudge` takes
one record at a time.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sentinel.api import Audit, OnlineJudge, audit, judge

__all__ = ["Audit", "OnlineJudge", "audit", "judge"]

# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Every command imports this package, and numpy and numba take a second."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("sentinel.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
