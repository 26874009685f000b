"""How each source did over a period: its uptime, its share of bad records, its bias and its open faults."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sentinel.core.episodes import total_ns
from sentinel.records import Episode, Rows, Verdict
from sentinel.replay.history import Series, series_starts

_LATEST_NS = int(np.iinfo(np.int64).max)
# A bias is the median of about this many readings, evenly spread.
_BIAS_READINGS = 500


class Period(NamedTuple):
    """From `since_ns` up to `until_ns`, which is left out."""

    since_ns: int = -_LATEST_NS
    until_ns: int = _LATEST_NS


class Health(NamedTuple):
    """`uptime` and `bias` are for readings alone. `open_faults` names those that last at the period's end."""

    device: str
    source: str
    fleet: str
    records: int
    uptime: float | None
    bad_share: float | None
    bias: float | None
    open_faults: tuple[str, ...]


class HealthTable:
    def __init__(self, series: Sequence[Series], period: Period, *, of_readings: bool) -> None:
        self._series, self._period, self._of_readings = series, period, of_readings
        self._records, self._bad = np.zeros(len(series), np.int64), np.zeros(len(series), np.int64)
        self._first_ns, self._last_ns = np.full(len(series), _LATEST_NS), np.full(len(series), -_LATEST_NS)
        self._bias_sums, self._bias_counts = np.zeros(len(series)), np.zeros(len(series))

    def add(self, rows: Rows) -> None:
        """Count a group of `History.by_series`."""
        starts, series, time_ns = series_starts(rows), rows["series"], rows["time_ns"]
        numbers = series[starts]
        self._first_ns[numbers] = np.minimum(self._first_ns[numbers], time_ns[starts])
        self._last_ns[numbers] = np.maximum.reduceat(time_ns, starts)
        within = (time_ns >= self._period.since_ns) & (time_ns < self._period.until_ns)
        bad = rows["verdict"] == Verdict.BAD.value
        if self._of_readings:
            within &= bad | ~np.isnan(rows["value"])
            self._add_biases(series, rows["comparison"]["apart"], within)
        self._records[numbers] += np.add.reduceat(within, starts, dtype=np.int64)
        self._bad[numbers] += np.add.reduceat(within & bad, starts, dtype=np.int64)

    def _add_biases(self, series: Rows, apart: Rows, within: Rows) -> None:
        places = np.flatnonzero(within & np.isfinite(apart))
        counts = np.bincount(series[places])
        places = places[np.arange(len(places)) % (counts[series[places]] // _BIAS_READINGS + 1) == 0]
        places = places[np.lexsort((apart[places], series[places]))]
        numbers, starts, taken = np.unique(series[places], return_index=True, return_counts=True)
        # The parts of a long series count by their lengths.
        self._bias_sums[numbers] += counts[numbers] * apart[places[starts + taken // 2]]
        self._bias_counts[numbers] += counts[numbers]

    def rows(self, episodes: Sequence[Episode], period: Period) -> list[Health]:
        """By device. `period` is the table's, as far as the file covers it."""
        if period.since_ns > period.until_ns:
            return []
        by_series: defaultdict[Series, list[Episode]] = defaultdict(list)
        for episode in episodes:
            by_series[Series(*episode[:3])].append(episode)
        rows = [
            self._row(number, by_series.pop(each, []), period) for number, each in enumerate(self._series)
        ]
        # Those that sent nothing in this file are known from the state.
        for (fleet, source, device), own in by_series.items():
            uptime = 0.0 if self._of_readings else None
            rows.append(
                Health(device, source, fleet, 0, uptime, None, None, tuple(_open_at(own, period.until_ns)))
            )
        return sorted(rows, key=lambda row: row[:3])

    def _row(self, number: int, episodes: list[Episode], period: Period) -> Health:
        fleet, source, device = self._series[number]
        records, counted = int(self._records[number]), self._bias_counts[number]
        last_ns = self._last_ns[number]
        # One that expired and never came back has been silent ever since.
        silences = [
            each._replace(end_ns=None) if each.outcome == "expired" and each.start_ns >= last_ns else each
            for each in episodes
            if each.is_silence
        ]
        since_ns = max(
            period.since_ns, min([int(self._first_ns[number])] + [each.start_ns for each in silences])
        )
        uptime = None
        if self._of_readings and period.until_ns > since_ns:
            uptime = 1 - total_ns(silences, since_ns, period.until_ns) / (period.until_ns - since_ns)
        faults = [each for each in episodes if not each.is_silence]
        return Health(
            device,
            source,
            fleet,
            records,
            uptime,
            int(self._bad[number]) / records if records else None,
            float(self._bias_sums[number] / counted) if counted else None,
            tuple(_open_at(faults + silences, period.until_ns)),
        )


def _open_at(episodes: list[Episode], time_ns: int) -> Iterator[str]:
    for each in episodes:
        if each.start_ns < time_ns and (each.end_ns is None or each.end_ns > time_ns):
            yield each.reason


def devices_by_health(rows: Sequence[Health]) -> list[list[Health]]:
    """Each device's rows. Those with open faults come first, and then those that gave the least good data."""
    devices: defaultdict[str, list[Health]] = defaultdict(list)
    for row in rows:
        devices[row.device].append(row)

    def usable(row: Health) -> float:
        return (1.0 if row.uptime is None else row.uptime) * (1 - (row.bad_share or 0.0))

    return sorted(
        devices.values(), key=lambda own: (not any(row.open_faults for row in own), min(map(usable, own)))
    )
