"""Each source's allowance of messages, counted in engine time so that a replay refuses the same ones."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from sentinel.records import SECOND_NS, Batch, Ratings, Saved

WINDOW_SECONDS = 600
# Once a window has seen this many names, further ones are not counted until the next.
_MOST_NAMES = 200_000


class RateLimit:
    """A source may send `rate` messages a second over each window, and after an outage its backlog too."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._window = self._resumed_window = 0
        self._counts: dict[str, int] = {}
        self._backlog_seconds = 0.0

    def allow_backlog(self, since_ns: int, now_ns: int) -> None:
        self._backlog_seconds += max(now_ns - since_ns, 0) / SECOND_NS
        self._resumed_window = now_ns // (WINDOW_SECONDS * SECOND_NS)

    def refused(self, batch: Batch, origin: list[int]) -> list[int]:
        """The rows past their source's allowance. A message's rows from one source count as one."""
        sources = sources_of(batch)
        windows = (batch.time_ns // (WINDOW_SECONDS * SECOND_NS)).tolist()
        counts, allowance = self._counts, self._allowance()
        refused = []
        last_message, last_source, count = -1, "", 0
        for row, (source, message, window) in enumerate(zip(sources, origin, windows, strict=True)):
            if window > self._window:
                self._begin(window)
                allowance, last_message = self._allowance(), -1
            if message != last_message or source != last_source:
                last_message, last_source = message, source
                count = counts.get(source, 0) + 1
                if count > 1 or len(counts) < _MOST_NAMES:
                    counts[source] = count
            if count > allowance:
                refused.append(row)
        return refused

    def save(self) -> Saved:
        return {
            "window": self._window,
            "resumed_window": self._resumed_window,
            "backlog_seconds": self._backlog_seconds,
            "names": list(self._counts),
            "counts": np.fromiter(self._counts.values(), np.int64),
        }

    def load(self, saved: Saved) -> None:
        self._window, self._resumed_window = saved["window"], saved["resumed_window"]
        self._backlog_seconds = saved["backlog_seconds"]
        self._counts = dict(zip(saved["names"], saved["counts"].tolist(), strict=True))

    def _allowance(self) -> float:
        return self.rate * (WINDOW_SECONDS + self._backlog_seconds)

    def _begin(self, window: int) -> None:
        # A backlog may take many windows to drain. It is over after a whole one at the usual rate.
        whole = self._window > self._resumed_window
        if whole and max(self._counts.values(), default=0) <= self.rate * WINDOW_SECONDS:
            self._backlog_seconds = 0.0
        self._window = window
        self._counts.clear()


def sources_of(batch: Batch) -> list[str]:
    return batch.user if isinstance(batch, Ratings) else batch.source


def without(batch: Batch, rows: list[int]) -> tuple[Batch, list[int]]:
    """The batch less some rows, and the numbers of those that are left."""
    kept = np.delete(np.arange(len(batch.time_ns)), rows).tolist()
    columns: dict[str, Any] = {}
    for field in fields(batch):
        column = getattr(batch, field.name)
        if isinstance(column, np.ndarray):
            columns[field.name] = column[kept]
        elif isinstance(column, list):
            columns[field.name] = [column[row] for row in kept]
    return replace(batch, **columns), kept
