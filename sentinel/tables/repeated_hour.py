"""Local times in the hour that occurs twice when clocks go back. The order of the rows tells which."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo

import numpy as np

from sentinel.records import DAY_NS, SECOND_NS, Times
from sentinel.tables.block import Column
from sentinel.tables.cells import Cells
from sentinel.tables.options import Spelling
from sentinel.tables.times import NO_TIME, parse_time


class RepeatedHour:
    """The second pass begins where a series' times turn back, or where one of them comes again."""

    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling
        self._newest_first = False
        # By series and day: the latest time so far, or None once the times have turned back.
        self._latest: dict[tuple[int, int], int | None] = {}
        self._seen: set[tuple[int, int]] = set()

    def resolved(self, cells: Cells, distinct_ns: Times, names: Sequence[Column]) -> Times:
        """Each row's time. `distinct_ns` has each distinct cell's, taken as the first of the two.

        Rows with the same codes in all of `names` are one series.
        """
        times: Times = distinct_ns[cells.codes]
        zone = self._spelling.zone
        if zone is None or zone.utcoffset(None) is not None:
            return times
        shifts = self._shifts(cells.distinct, distinct_ns, zone)[cells.codes]
        others = (shifts == 0) & (times != NO_TIME)
        steps = np.diff(times[others])
        if steps.any():
            self._newest_first = bool((steps < 0).sum() > (steps > 0).sum())
        if not shifts.any():
            return times
        series = np.zeros(len(times), np.int64)
        for codes in names:
            series = (series << 31) + codes
        # In a table that is sorted by time, all series turn back at one row, however rarely they report.
        in_order = len(steps) > 0 and not ((steps > 0).any() and (steps < 0).any())
        # Stamps that are coarser than the readings come again all the time.
        coarse = np.unique([series[others], times[others]], axis=1).shape[1] < 0.9 * others.sum()
        for row in np.flatnonzero(shifts).tolist():
            own, time_ns = int(series[row]), int(times[row])
            turned = self._has_turned(-1 if in_order else own, time_ns)
            again = not coarse and (own, time_ns) in self._seen
            self._seen.add((own, time_ns))
            if (turned or again) != self._newest_first:
                times[row] += shifts[row]
        return times

    def _has_turned(self, series: int, time_ns: int) -> bool:
        # The hour may reach over midnight in UTC.
        key = next(
            (key for day in (-1, 0, 1) if (key := (series, time_ns // DAY_NS + day)) in self._latest),
            (series, time_ns // DAY_NS),
        )
        place = -time_ns if self._newest_first else time_ns
        latest = self._latest.get(key, place)
        self._latest[key] = None if latest is None or place < latest else place
        return self._latest[key] is None

    def _shifts(self, cells: list[str], times: Times, zone: tzinfo) -> Times:
        """How much later each cell's second meaning is, which is 0 for nearly all."""
        shifts = np.zeros(len(cells), np.int64)
        days = times // DAY_NS
        changing = [
            day
            for day in np.unique(days[times != NO_TIME]).tolist()
            if _offset_ns(zone, (day - 1) * DAY_NS) > _offset_ns(zone, (day + 2) * DAY_NS)
        ]
        as_utc = replace(self._spelling, zone=UTC)
        for at in np.flatnonzero(np.isin(days, changing)).tolist():
            time_ns = int(times[at])
            first = _offset_ns(zone, time_ns)
            # A cell with a zone of its own does not move with the one that is given.
            if parse_time(cells[at], as_utc) == time_ns + first:
                shifts[at] = first - _offset_ns(zone, time_ns, fold=1)
        return shifts


def _offset_ns(zone: tzinfo, time_ns: int, fold: int = 0) -> int:
    moment = datetime.fromtimestamp(time_ns // SECOND_NS, zone)
    offset = moment.replace(fold=fold or moment.fold).utcoffset()
    return int(offset.total_seconds()) * SECOND_NS if offset else 0
