"""Counts a replay's revised records for the health table."""

from collections.abc import Sequence

import numpy as np

from sentinel.core.health import LATEST_NS, Health, Period, Tally, health_rows
from sentinel.records import Episode, Rows, Verdict
from sentinel.replay.history import Series, series_starts

# A bias is the median of about this many readings, evenly spread.
_BIAS_READINGS = 500


class HealthTable:
    def __init__(self, series: Sequence[Series], period: Period, *, of_readings: bool) -> None:
        self._series, self._period, self._of_readings = series, period, of_readings
        self._records, self._bad = np.zeros(len(series), np.int64), np.zeros(len(series), np.int64)
        self._first_ns, self._last_ns = np.full(len(series), LATEST_NS), np.full(len(series), -LATEST_NS)
        self._bias_sums, self._bias_counts = np.zeros(len(series)), np.zeros(len(series))

    def add(self, rows: Rows) -> None:
        """Count a group of `History.by_series`."""
        starts, series, time_ns = series_starts(rows), rows["series"], rows["time_ns"]
        numbers = series[starts]
        self._last_ns[numbers] = np.maximum.reduceat(time_ns, starts)
        within = (time_ns >= self._period.since_ns) & (time_ns < self._period.until_ns)
        bad = rows["verdict"] == Verdict.BAD.value
        if self._of_readings:
            heard = bad | ~np.isnan(rows["value"])
            within, time_ns = within & heard, np.where(heard, time_ns, LATEST_NS)
            self._add_biases(series, rows["comparison"]["apart"], within)
        self._first_ns[numbers] = np.minimum(self._first_ns[numbers], np.minimum.reduceat(time_ns, starts))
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
        sums = zip(self._bias_sums.tolist(), self._bias_counts.tolist(), strict=True)
        biases = (total / count if count else None for total, count in sums)
        columns = (each.tolist() for each in (self._first_ns, self._last_ns, self._records, self._bad))
        tallies = map(Tally, *columns, biases)
        return health_rows(
            zip(self._series, tallies, strict=True), episodes, period, of_readings=self._of_readings
        )
