"""Arrival time: the wall clock, except that its steps are noticed, and large ones doubted.

| The wall clock steps          | Arrival time                                                     |
|-------------------------------|------------------------------------------------------------------|
| Forward, by up to a day       | Follows at once                                                  |
| Further forward               | Follows once the step has lasted ten seconds                     |
| Back, by up to an hour        | Runs a tenth slow until they agree                               |
| Back into a span it skipped   | Follows at once: the step or the outage that skipped it was false |
| Further back                  | Runs on, and follows once the step has lasted ten minutes        |

Ten minutes leave a machine that booted with an old time long enough to be corrected.
"""

import time

from sentinel.records import DAY_NS, SECOND_NS
from sentinel.storage.local.progress import LARGE_STEP_NS
from sentinel.telemetry.logs import log

_STEP_NS = 2 * SECOND_NS
# `jumped` is called every second, so a longer wait means that the process was stopped or starved.
_STALL_NS = 5 * SECOND_NS
_FORWARD_DOUBT_NS, _BACKWARD_DOUBT_NS = 10 * SECOND_NS, 600 * SECOND_NS
# The start of 2025. A wall clock before it was never set, however long it stays there.
_EARLIEST_NS = 1_735_689_600 * SECOND_NS


class Clock:
    def __init__(self, not_before_ns: int = 0, skipped_ns: tuple[int, int] = (0, 0)) -> None:
        """Give the last arrival time of the run before, and the last large span that it skipped."""
        self._checked_ns = self._stepped_ns = time.monotonic_ns()
        wall_ns = time.time_ns()
        self._offset_ns = max(wall_ns, not_before_ns) - self._checked_ns
        after_outage = not_before_ns and wall_ns - not_before_ns > LARGE_STEP_NS
        self._skipped_ns = (not_before_ns, wall_ns) if after_outage else skipped_ns
        self._lead_ns = 0
        self.jumped()

    @property
    def ahead_ns(self) -> int:
        """How far it is ahead of the wall clock."""
        return max(self._lead_ns, 0)

    def now_ns(self) -> int:
        return time.monotonic_ns() + self._offset_ns

    def jumped(self) -> bool:
        """Follow the wall clock, and tell whether this one has jumped, or the process was not running."""
        steady_ns, wall_ns = time.monotonic_ns(), time.time_ns()
        elapsed_ns, self._checked_ns = steady_ns - self._checked_ns, steady_ns
        lead_ns = steady_ns + self._offset_ns - wall_ns
        if abs(lead_ns - self._lead_ns) > _STEP_NS:
            self._stepped_ns = steady_ns
            log.warning("clock_stepped", seconds=round((self._lead_ns - lead_ns) / SECOND_NS))
        if self._believes(wall_ns, lead_ns, steady_ns - self._stepped_ns):
            correction_ns = lead_ns
        else:
            correction_ns = max(min(lead_ns, elapsed_ns // 10), 0)
        if abs(correction_ns) > LARGE_STEP_NS and correction_ns == lead_ns:
            self._skipped_ns = (wall_ns + lead_ns, wall_ns) if lead_ns < 0 else (0, 0)
            log.warning("clock_followed", seconds=round(-lead_ns / SECOND_NS))
        self._offset_ns -= correction_ns
        self._lead_ns = lead_ns - correction_ns
        return elapsed_ns > _STALL_NS or abs(correction_ns) > _STEP_NS

    def _believes(self, wall_ns: int, lead_ns: int, lasted_ns: int) -> bool:
        if lead_ns <= 0:
            return -lead_ns <= DAY_NS or lasted_ns >= _FORWARD_DOUBT_NS
        if lead_ns <= LARGE_STEP_NS or wall_ns < _EARLIEST_NS:
            return False
        start_ns, end_ns = self._skipped_ns
        # Arrival time may itself have been a little ahead when it began to skip.
        return start_ns - LARGE_STEP_NS <= wall_ns < end_ns or lasted_ns >= _BACKWARD_DOUBT_NS
