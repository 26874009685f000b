"""The sources of one fleet: a row number for each name, and the trust that goes with it.

A row keeps its number until it is removed, so a judge keeps its own arrays in step by row.
Admission never evicts. Rows are removed only by `remove`, which a judge calls at moments
that the records alone decide; that is what keeps batching from changing who is in the table.
"""

import heapq
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.records import DAY_NS, Rows, Saved, State, Times
from sentinel.trust.limit import Limit
from sentinel.trust.machine import TRUST

REFUSED = -1


def grown(rows: Rows, length: int) -> Rows:
    """The array itself if it has `length` rows, or else a longer copy that ends in zeros."""
    if len(rows) >= length:
        return rows
    longer = np.zeros((max(length, len(rows) * 3 // 2), *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    return longer


def is_flagged(trust: Rows) -> NDArray[np.bool_]:
    """By row, whether it is suspect or quarantined, silent or not."""
    standing = trust["standing"]
    flagged: NDArray[np.bool_] = (standing == State.SUSPECT.value) | (standing == State.QUARANTINED.value)
    return flagged


def _is_passing(trust: Rows) -> NDArray[np.bool_]:
    passing: NDArray[np.bool_] = (trust["records"] > 0) & ~trust["established"] & ~is_flagged(trust)
    return passing


class SourceTable:
    def __init__(self, quota: Limit, founder: str = "") -> None:
        # The rows that a stream's tables may hold between them.
        self.quota = quota
        # The publisher that the fleet itself is charged to.
        self.founder = founder
        # A free row has the empty name.
        self.names: list[str] = []
        self.rows: dict[str, int] = {}
        # Replaced as the table grows, and may be longer than `names`.
        self.trust: Rows = np.zeros(8, TRUST)
        # By row, the publisher that it is charged to.
        self.publishers: list[str] = []
        # By row, the device that it is a part of. A source that is a device by itself is left out.
        self.part_of: dict[int, str] = {}
        # Rows from an older format or a file, whose publishers are a guess until `attribute` says better.
        self.unattributed: set[int] = set()
        self._free: list[int] = []
        self._devices: NDArray[np.int32] | None = None

    def admit(self, name: str, publisher: str = "", device: str = "") -> int:
        """The name's row, which is new if the name is, or `REFUSED` when the quota is spent.

        With no `publisher`, a source publishes for itself. With no `device`, it is no part of one.
        """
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
            self.publishers.append("")
            self.trust = grown(self.trust, row + 1)
        self.rows[name] = row
        self.trust["used"][row] = True
        self._charge(row, publisher, device)
        return row

    def heard_from(self, name: str, publisher: str) -> int | None:
        """The row of a source that is no part of a device, if it has one. An older format's is attributed."""
        row = self.rows.get(name)
        if row is not None and row in self.unattributed:
            self.attribute(row, publisher, "")
        return row

    def attribute(self, row: int, publisher: str, device: str) -> None:
        """Say anew where a row's records come from."""
        self._discharge(row)
        self._charge(row, publisher, device)

    def _charge(self, row: int, publisher: str, device: str) -> None:
        name = self.names[row]
        # Equal texts are kept once.
        self.publishers[row] = name if publisher in ("", name) else sys.intern(publisher)
        self.quota.take(self.publishers[row])
        self._devices = None
        if device:
            self.part_of[row] = sys.intern(device)

    def _discharge(self, row: int) -> None:
        self.quota.give_back(self.publishers[row])
        self.part_of.pop(row, None)
        self.unattributed.discard(row)
        self._devices = None

    def device_of(self, row: int) -> str:
        return self.part_of.get(row, self.names[row])

    def devices(self) -> NDArray[np.int32]:
        """By row, a number below `len(names)` that it shares with the other parts of its device alone.

        Only compare the numbers: admitting a later record of the batch can change them.
        """
        if self._devices is None:
            self._devices = np.arange(len(self.names), dtype=np.int32)
            first: dict[str, int] = {}
            self._devices[list(self.part_of)] = [
                first.setdefault(device, row) for row, device in self.part_of.items()
            ]
        return self._devices

    def remove(self, row: int) -> None:
        self._discharge(row)
        del self.rows[self.names[row]]
        self.names[row] = self.publishers[row] = ""
        self.trust[row] = np.zeros((), TRUST)
        heapq.heappush(self._free, row)

    def expired(self, now_ns: int, expiry_ns: int) -> NDArray[np.bool_]:
        """By row, whether its source is gone.

        An established or flagged source goes only after `expiry_ns` of silence, and one that an
        operator holds never does. Any other goes after a tenth of that, but at least a day.
        """
        trust = self.trust[: len(self.names)]
        allowed_ns = np.where(_is_passing(trust), min(max(expiry_ns // 10, DAY_NS), expiry_ns), expiry_ns)
        due: NDArray[np.bool_] = (
            (trust["records"] > 0) & ~trust["held"] & (self.quiet_ns(now_ns) > allowed_ns)
        )
        return due

    def sweep(self, now_ns: int, expiry_ns: int) -> NDArray[np.intp]:
        """The expired rows and, if the quota is nearly spent, the weakest quarter of the new ones."""
        trust, due = self.trust[: len(self.names)], self.expired(now_ns, expiry_ns)
        if self.quota.used >= 0.9 * self.quota.limit:
            rows = np.flatnonzero(_is_passing(trust))
            weakest_first = rows[np.lexsort((trust["last_ns"][rows], trust["records"][rows]))]
            due[weakest_first[: (len(rows) + 3) // 4]] = True
        return np.flatnonzero(due)

    def quiet_ns(self, now_ns: int) -> Times:
        """By row, how long it has sent nothing while somebody was listening."""
        trust = self.trust[: len(self.names)]
        quiet_ns: Times = now_ns - trust["last_ns"] - trust["unheard_ns"]
        return quiet_ns

    def excuse(self, span_ns: int) -> None:
        """Nobody was listening for this long, which brings no source nearer to its expiry."""
        self.trust["unheard_ns"][self.trust["records"] > 0] += span_ns

    def unannounced(self) -> NDArray[np.intp]:
        """The rows whose state has changed since their last event."""
        trust = self.trust[: len(self.names)]
        return np.flatnonzero(trust["state"] != trust["announced"])

    def save(self) -> dict[str, Any]:
        return {
            "names": list(self.names),
            "trust": self.trust[: len(self.names)].copy(),
            "founder": self.founder,
            "publishers": [
                "" if publisher == name else publisher
                for name, publisher in zip(self.names, self.publishers, strict=True)
            ],
            "part_of": [list(pair) for pair in sorted(self.part_of.items())],
            "unattributed": np.array(sorted(self.unattributed), np.int64),
        }

    def load(self, saved: Saved) -> None:
        """Fill an empty table. A quota that has since been lowered drops nobody."""
        self.names = list(saved["names"])
        self.trust = grown(saved["trust"], 8)
        self.rows = {name: row for row, name in enumerate(self.names) if name}
        self._free = [row for row, name in enumerate(self.names) if not name]
        self.founder, self.publishers = saved["founder"], [""] * len(self.names)
        self.unattributed = set(saved["unattributed"].tolist())
        part_of = dict(saved["part_of"])
        for row in self.rows.values():
            self._charge(row, saved["publishers"][row], part_of.get(row, ""))
