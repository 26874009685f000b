"""Arrival time: the wall clock, except that it never goes back, and that its jumps are noticed."""

import time

from sentinel.edges.logs import log
from sentinel.records import SECOND_NS

_STEP_NS = 2 * SECOND_NS
# `jumped` is called every second, so a longer wait means that the process was stopped or starved.
_STALL_NS = 5 * SECOND_NS


class Clock:
    """After the wall clock steps back, this one runs a tenth slow until they agree."""

    def __init__(self, not_before_ns: int = 0) -> None:
        self._checked_ns = time.monotonic_ns()
        self._offset_ns = max(time.time_ns(), not_before_ns) - self._checked_ns
        self.ahead_ns = 0

    def now_ns(self) -> int:
        return time.monotonic_ns() + self._offset_ns

    def jumped(self) -> bool:
        """Follow the wall clock, and tell whether time has passed in which nothing could be heard."""
        steady_ns = time.monotonic_ns()
        elapsed_ns, self._checked_ns = steady_ns - self._checked_ns, steady_ns
        ahead_ns = steady_ns + self._offset_ns - time.time_ns()
        if abs(ahead_ns - self.ahead_ns) > _STEP_NS:
            log.warning("clock_stepped", seconds=round((self.ahead_ns - ahead_ns) / SECOND_NS))
        correction_ns = min(ahead_ns, elapsed_ns // 10)
        self._offset_ns -= correction_ns
        self.ahead_ns = ahead_ns - correction_ns
        return elapsed_ns > _STALL_NS or correction_ns < -_STEP_NS
