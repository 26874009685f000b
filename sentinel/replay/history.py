"""A replay's judged records on disk, to be read again source by source.

Each batch is written sorted by series: one source in one fleet. To read some series is then to read one
stretch of each batch.
"""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sentinel.records import Batch, Items, Judged, Ratings, Readings, Rows, Signal
from sentinel.stats.fields import as_bytes
from sentinel.streams.judge import Judge

# Memory holds about this many records. A series that has more is read in parts.
MOST_AT_ONCE = 500_000


class Series(NamedTuple):
    fleet: str
    source: str
    device: str


class _Numbers(dict[tuple[str, str], int]):
    def __missing__(self, key: tuple[str, str]) -> int:
        self[key] = number = len(self)
        return number


class History:
    def __init__(self, judge: Judge[Any]) -> None:
        self.series: list[Series] = []
        self._judge = judge
        self._numbers = _Numbers()
        self._counts = np.zeros(0, np.int64)
        self._kind: np.dtype[Any] | None = None
        # The series' numbers have a file of their own, which is searched without reading the records.
        self._rows, self._keys = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = [0]

    def close(self) -> None:
        self._rows.close()
        self._keys.close()

    def add(self, batch: Batch, judged: Judged, slots: Rows, results: Rows) -> None:
        """`slots` and `results` are the spool's, for the batch's records."""
        places = np.arange(len(slots))
        if isinstance(batch, Readings) and batch.signal is not None:
            places = places[batch.signal < Signal.ONLINE]
        numbers = self._numbered(batch, places)
        order = np.argsort(numbers.astype(np.min_scalar_type(len(self.series))), kind="stable")
        value = (
            np.nan
            if isinstance(batch, Items)
            else batch.rating
            if isinstance(batch, Ratings)
            else batch.value
        )
        columns = {
            **{name: results[name] for name in results.dtype.names or ()},
            "slot": slots,
            "time_ns": batch.time_ns,
            "value": np.broadcast_to(value, len(slots)),
            "tolerance": np.broadcast_to(
                np.nan if judged.tolerance is None else judged.tolerance, len(slots)
            ),
            **({} if judged.comparison is None else {"comparison": judged.comparison}),
        }
        self._kind = np.dtype([("series", np.int32), *((name, each.dtype) for name, each in columns.items())])
        rows = np.empty(len(slots), self._kind)
        for name, column in columns.items():
            as_bytes(rows[name])[:] = as_bytes(column)
        rows = rows.take(places[order])
        rows["series"] = numbers[order]
        self._rows.write(rows.data)
        self._keys.write(rows["series"].tobytes())
        self._ends.append(self._ends[-1] + len(rows))

    def _numbered(self, batch: Batch, places: Rows) -> Rows:
        fleets, sources = (
            self._judge.fleet_names(batch),
            batch.user if isinstance(batch, Ratings) else batch.source,
        )
        keys: Iterable[tuple[str, str]] = zip(fleets, sources, strict=True)
        if len(places) < len(sources):
            keys = ((fleets[place], sources[place]) for place in places.tolist())
        numbers = np.fromiter(map(self._numbers.__getitem__, keys), np.int32, len(places))
        new = np.flatnonzero(numbers >= len(self.series))
        devices = batch.device if isinstance(batch, Readings) else None
        for place in places[new[np.unique(numbers[new], return_index=True)[1]]].tolist():
            self.series.append(
                Series(fleets[place], sources[place], (devices and devices[place]) or sources[place])
            )
        counts = np.bincount(numbers, minlength=len(self.series))
        counts[: len(self._counts)] += self._counts
        self._counts = counts
        return numbers

    def by_series(self) -> Iterator[Rows]:
        """Every record, in groups that are sorted by series and then in the order of judging."""
        if not self._ends[-1]:
            return
        assert self._kind is not None
        self._keys.flush()
        # A long series begins a group, and is the last in it.
        shares = (self._counts.cumsum() - self._counts) // MOST_AT_ONCE
        long = np.flatnonzero(self._counts > MOST_AT_ONCE)
        bounds = np.unique(np.r_[0, np.flatnonzero(np.diff(shares)) + 1, long, len(self.series)])
        cuts = [
            start + np.memmap(self._keys, np.int32, "r", 4 * start, end - start).searchsorted(bounds)
            for start, end in pairwise(self._ends)
            if end > start
        ]
        for group, first in enumerate(bounds[:-1].tolist()):
            waiting = int(self._counts[first : bounds[group + 1]].sum())
            wanted = waiting // max(waiting // MOST_AT_ONCE, 1)
            held = bytearray()
            for cut in cuts:
                self._rows.seek(int(cut[group]) * self._kind.itemsize)
                held += self._rows.read(int(cut[group + 1] - cut[group]) * self._kind.itemsize)
                count = len(held) // self._kind.itemsize
                if count and (count == waiting or wanted <= count <= waiting - wanted // 2):
                    rows, held, waiting = np.frombuffer(held, self._kind), bytearray(), waiting - count
                    rows = rows.take(np.argsort(rows["series"], kind="stable"))
                    yield rows


def series_starts(rows: Rows) -> Rows:
    """Where each series of a group begins."""
    return np.flatnonzero(np.diff(rows["series"], prepend=-1))
