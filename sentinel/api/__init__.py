"""The Python API. Users reach it as `sentinel.judge` and so on; docs/python.md describes it."""

from sentinel.api.frames import Audit, audit, judge
from sentinel.api.online import OnlineJudge

__all__ = ["Audit", "OnlineJudge", "audit", "judge"]
