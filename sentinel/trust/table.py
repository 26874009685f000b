"""The sources of one fleet: a row number for each name, and the trust that goes with it.

A row keeps its number until it is removed, so a judge keeps its own arrays in step by row.
Admission never evicts. Rows are removed only by `sweep` and `remove`, which a judge calls at moments
that the records alone decide; that is what keeps batching from changing who is in the table.
"""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.records import DAY_NS, Rows, Saved, State
from sentinel.trust.machine import TRUST

REFUSED = -1


def grown(rows: Rows, length: int) -> Rows:
    """The array itself if it has `length` rows, or else a longer copy that ends in zeros."""
    if len(rows) >= length:
        return rows
    longer = np.zeros((max(length, len(rows) * 3 // 2), *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    return longer


class Quota:
    """The rows that a stream's tables may hold between them."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0


class SourceTable:
    def __init__(self, quota: Quota) -> None:
        self.quota = quota
        # A free row has the empty name.
        self.names: list[str] = []
        self.rows: dict[str, int] = {}
        # Replaced as the table grows, and may be longer than `names`.
        self.trust: Rows = np.zeros(8, TRUST)
        self._free: list[int] = []

    def admit(self, name: str) -> int:
        """The name's row, which is new if the name is, or `REFUSED` when the quota is spent."""
        row = self.rows.get(name)
        if row is not None:
            return row
        if self.quota.used >= self.quota.limit:
            return REFUSED
        if self._free:
            row = heapq.heappop(self._free)
            self.names[row] = name
        else:
            row = len(self.names)
            self.names.append(name)
            self.trust = grown(self.trust, row + 1)
        self.rows[name] = row
        self.trust["used"][row] = True
        self.quota.used += 1
        return row

    def remove(self, row: int) -> None:
        del self.rows[self.names[row]]
        self.names[row] = ""
        self.trust[row] = np.zeros((), TRUST)
        heapq.heappush(self._free, row)
        self.quota.used -= 1

    def sweep(self, now_ns: int, expiry_ns: int) -> NDArray[np.intp]:
        """The rows that are due for removal.

        An established or flagged source goes only after `expiry_ns` of silence, and one that an
        operator holds never does. Any other goes after a tenth of that, but at least a day; and when
        the quota is nearly spent, so does the quarter of them with the fewest records.
        """
        trust = self.trust[: len(self.names)]
        quiet_ns = now_ns - trust["last_ns"] - trust["unheard_ns"]
        present = (trust["records"] > 0) & ~trust["held"]
        passing = present & ~trust["established"] & (trust["standing"] == State.LEARNING)
        due = (present & (quiet_ns > expiry_ns)) | (passing & (quiet_ns > max(expiry_ns // 10, DAY_NS)))
        if self.quota.used >= 0.9 * self.quota.limit:
            rows = np.flatnonzero(passing)
            weakest_first = rows[np.lexsort((trust["last_ns"][rows], trust["records"][rows]))]
            due[weakest_first[: (len(rows) + 3) // 4]] = True
        return np.flatnonzero(due)

    def excuse(self, span_ns: int) -> None:
        """Nobody was listening for this long, which brings no source nearer to its expiry."""
        self.trust["unheard_ns"][self.trust["records"] > 0] += span_ns

    def unannounced(self) -> NDArray[np.intp]:
        """The rows whose state has changed since their last event."""
        trust = self.trust[: len(self.names)]
        return np.flatnonzero(trust["state"] != trust["announced"])

    def save(self) -> dict[str, Any]:
        return {"names": list(self.names), "trust": self.trust[: len(self.names)].copy()}

    def load(self, saved: Saved) -> None:
        """Fill an empty table. A quota that has since been lowered drops nobody."""
        self.names = list(saved["names"])
        self.trust = grown(saved["trust"], 8)
        self.rows = {name: row for row, name in enumerate(self.names) if name}
        self._free = [row for row, name in enumerate(self.names) if not name]
        self.quota.used += len(self.rows)
