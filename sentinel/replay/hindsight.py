"""The second pass of a replay: each source's records and episodes, revised in the light of the whole file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from sentinel.core.engine import Engine
from sentinel.core.episodes import episodes_of
from sentinel.records import Episode, Rows
from sentinel.replay.history import Series, series_starts
from sentinel.trust.episodes import in_time_order

# A fault that shows within a source's first records of the file may have begun before it.
_FIRST_RECORDS = 8


def _overlap(one: Episode, other: Episode) -> bool:
    return all(a.end_ns is None or a.end_ns >= b.start_ns for a, b in ((one, other), (other, one)))


def _detected(fault: Episode, stays: list[Episode]) -> Episode:
    """A fault was detected by the first stay in quarantine that it overlaps."""
    times_ns = [each.detected_ns or 0 for each in stays if _overlap(each, fault)]
    return fault._replace(detected_ns=max(times_ns[0], fault.start_ns)) if times_ns else fault


def _continued(faults: list[Episode], stays: list[Episode], time_ns: Rows) -> list[Episode]:
    """A stay from an earlier file goes on into a fault that shows at once. Or else it has ended."""
    first_ns, early_ns = int(time_ns[0]), int(time_ns[:_FIRST_RECORDS][-1])
    if not stays or stays[0].start_ns >= first_ns:
        return faults
    stay, faults = stays[0], in_time_order(faults)
    if faults and faults[0].start_ns <= early_ns:
        return [faults[0]._replace(start_ns=stay.start_ns, detected_ns=stay.detected_ns), *faults[1:]]
    return [stay._replace(end_ns=min(stay.end_ns or first_ns, first_ns), outcome="recovered"), *faults]


class Hindsight:
    def __init__(self, engine: Engine, series: Sequence[Series], earlier: Sequence[Episode]) -> None:
        """`earlier` holds the episodes that had ended before the file."""
        self._judge, self._series = engine.judge, series
        before = set(earlier)
        told = [episode for episode in episodes_of(engine) if episode not in before]
        self._silences = [episode for episode in told if episode.is_silence]
        # By fleet and source: its stays in quarantine, and the faults that take their place.
        self._stays: defaultdict[tuple[str, str], list[Episode]] = defaultdict(list)
        for episode in told:
            if not episode.is_silence:
                self._stays[episode.fleet, episode.source].append(episode)
        self._faults: dict[tuple[str, str], list[Episode]] = {}
        # The time of the last record that has been seen of each of those.
        self._last_ns: dict[tuple[str, str], int] = {}

    def revise(self, rows: Rows) -> None:
        """Revise a group of `History.by_series` in place."""
        starts = series_starts(rows)
        doubted = np.logical_or.reduceat(self._judge.may_change(rows), starts).tolist()
        spans = pairwise([*starts.tolist(), len(rows)])
        for number, (start, stop), doubt in zip(rows["series"][starts].tolist(), spans, doubted, strict=True):
            series = self._series[number]
            if doubt or series[:2] in self._stays or series[:2] in self._faults:
                self._revise_series(series, rows[start:stop])

    def _revise_series(self, series: Series, records: Rows) -> None:
        key, time_ns = series[:2], records["time_ns"]
        template = Episode(*series, "", int(time_ns[0]), None, int(time_ns[-1]), None, "")
        stays = [each for each in self._stays.get(key, ()) if _overlap(each, template)]
        faults = [_detected(each, stays) for each in self._judge.look_back(records, stays, template)]
        if key in self._faults:
            # A long series comes in parts, and what lasted at the end of one ends there.
            faults = [*map(self._ended, self._faults[key]), *faults]
        else:
            faults = _continued(faults, self._stays.get(key, []), time_ns)
        self._faults[key], self._last_ns[key] = faults, int(time_ns[-1])

    def _ended(self, fault: Episode) -> Episode:
        if fault.end_ns is not None:
            return fault
        return fault._replace(end_ns=self._last_ns[fault.fleet, fault.source], outcome="recovered")

    def episodes(self) -> list[Episode]:
        """Once every group is revised. A source with no record in the file keeps those that it had."""
        return in_time_order({*self._silences, *self._final_faults()})

    def _final_faults(self) -> Iterator[Episode]:
        for (fleet, source), faults in {**self._stays, **self._faults}.items():
            table = self._judge.tables.get(fleet)
            gone = table is None or source not in table.rows
            for fault in faults:
                expired = gone and fault.end_ns is None
                yield self._ended(fault)._replace(outcome="expired") if expired else fault

    def withdrawn(self) -> list[Episode]:
        """The stays in quarantine that no fault bears out."""
        return [
            stay
            for key, faults in self._faults.items()
            for stay in self._stays.get(key, ())
            if not any(_overlap(stay, fault) for fault in faults)
        ]
