"""Own the arrays: name the items, grow, drop the oldest at the limits, save and load."""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sentinel.config.stream import StreamSettings
from sentinel.records import Rows, Saved, State
from sentinel.streams.ratings.arrays import (
    ENTRY,
    ITEM,
    MARK,
    NEVER_NS,
    NOBODY,
    RATED,
    RATER,
    SPAN,
    STREAM,
    WORK,
    Memory,
)
from sentinel.streams.ratings.lists import LEAST_ROOM, MAX_PER_RATER, unlink
from sentinel.streams.ratings.norms import start_norms
from sentinel.streams.ratings.shares import excess
from sentinel.trust.table import SourceTable, grown

_CHANGES = 1024
# Dead entries are cleared once they outnumber the live ones by this many.
_DEAD_ENTRIES = 4096


class Cut(NamedTuple):
    """What a limit has dropped, and whose it mostly was."""

    setting: str
    dropped: int
    spenders: list[str]


class Tidied(NamedTuple):
    items: NDArray[np.int32]  # that lost ratings
    cleared: list[int]  # the raters whose suspicion went with them
    cuts: list[Cut]


def _lists(owners: NDArray[np.int32], count: int) -> tuple[Rows, NDArray[np.intp]]:
    """Pack each owner's positions into one pool, in order, with no room to spare."""
    spans = np.zeros(count, SPAN)
    spans["size"] = spans["room"] = np.bincount(owners, minlength=count)
    spans["start"] = np.cumsum(spans["size"]) - spans["size"]
    return spans, np.argsort(owners, kind="stable")


class Store:
    def __init__(self, settings: StreamSettings, table: SourceTable) -> None:
        self.limits = settings.ratings
        self.table = table
        # A free row has the empty name.
        self.item_names: list[str] = []
        self.item_rows: dict[str, int] = {}
        self._free_items: list[int] = []
        self.dropped = {"ratings": 0, "items": 0}
        numbers = np.zeros(0, np.int32)
        self.memory = Memory(
            stream=np.zeros(1, STREAM),
            work=np.zeros(1, WORK),
            log=np.zeros(0, ENTRY),
            trust=table.trust,
            raters=np.zeros(0, RATER),
            rater_spans=np.zeros(0, SPAN),
            rated=np.zeros(0, RATED),
            items=np.zeros(0, ITEM),
            item_spans=np.zeros(0, SPAN),
            entries=numbers,
            marks=np.zeros(0, MARK),
            queue=numbers,
            changed=np.zeros(_CHANGES, np.int32),
            alarms=numbers,
        )
        self.stream, self.work = self.memory.stream[0], self.memory.work[0]
        self.work["neighbours"], self.work["sensitivity"] = self.limits.neighbours, settings.sensitivity
        self.work["due_ns"] = -NEVER_NS
        start_norms(self.stream)

    @property
    def raters(self) -> Rows:
        return self.memory.raters[: len(self.table.names)]

    @property
    def items(self) -> Rows:
        return self.memory.items[: len(self.item_names)]

    @property
    def item_sizes(self) -> NDArray[np.int32]:
        return self.memory.item_spans["size"][: len(self.item_names)]

    def ratings_of(self, item: int) -> Rows:
        """A copy of an item's entries, oldest first."""
        start, size, _ = self.memory.item_spans[item].item()
        entries: Rows = self.memory.log[self.memory.entries[start : start + size]]
        return entries

    def items_of(self, rater: int) -> NDArray[np.int32]:
        start, size, _ = self.memory.rater_spans[rater].item()
        items: NDArray[np.int32] = self.memory.rated["item"][start : start + size].copy()
        return items

    def admit_item(self, name: str) -> int:
        """The item's row, which is new if the name is, or NOBODY at the limit."""
        row = self.item_rows.get(name)
        if row is not None:
            return row
        if len(self.item_rows) >= self.limits.max_items:
            return NOBODY
        if self._free_items:
            row = heapq.heappop(self._free_items)
            self.item_names[row] = name
        else:
            row = len(self.item_names)
            self.item_names.append(name)
        self.item_rows[name] = row
        return row

    def fit(self, ratings: int = 0) -> None:
        """Make room for all who are admitted, and in the log for this many more ratings."""
        memory, raters, items = self.memory, len(self.table.names), len(self.item_names)
        logged = int(self.stream["logged"]) + ratings
        fits = raters <= len(memory.raters) and items <= len(memory.items) and logged <= len(memory.log)
        if fits and memory.trust is self.table.trust:
            return
        known = grown(memory.items, items)
        self.memory = memory._replace(
            log=grown(memory.log, logged),
            trust=self.table.trust,
            raters=grown(memory.raters, raters),
            rater_spans=grown(memory.rater_spans, raters),
            items=known,
            item_spans=grown(memory.item_spans, items),
            marks=grown(memory.marks, len(known)),
            queue=grown(memory.queue, len(known)),
            alarms=grown(memory.alarms, 2 * len(known)),
        )

    def widen_pools(self, item: int) -> None:
        """Make room to move the longest list of a rater, and an item's."""
        memory = self.memory
        rated = int(self.work["rated_used"]) + 2 * MAX_PER_RATER + LEAST_ROOM
        entries = int(self.work["entries_used"]) + 2 * int(memory.item_spans[item]["size"]) + LEAST_ROOM
        self.memory = memory._replace(
            rated=grown(memory.rated, rated), entries=grown(memory.entries, entries)
        )

    def remove_rater(self, rater: int) -> None:
        """Remove a rater's ratings and all that was learned of it."""
        for place in reversed(range(self.memory.rater_spans[rater]["size"])):
            unlink(self.memory, rater, place)
        self.memory.raters[rater] = np.zeros((), RATER)

    def tidy(self, coming: int) -> Tidied:
        """Keep within the limits, with this many ratings to come."""
        log = self.memory.log[: self.stream["logged"]]
        stored, limit = int(self.stream["stored"]), self.limits.max_ratings
        full = stored + coming > limit
        crowded = len(self.item_rows) >= 0.9 * self.limits.max_items
        if not (full or crowded or len(log) > 2 * stored + _DEAD_ENTRIES):
            return Tidied(np.zeros(0, np.int32), [], [])
        log = log[log["rater"] != NOBODY]
        dropped, cuts = np.zeros(stored, bool), []
        if full:
            oldest, spenders = excess(self.table, log["rater"], stored + coming - limit * 7 // 8)
            dropped[oldest] = True
            cuts.append(Cut("max_ratings", len(oldest), spenders))
        if crowded:
            rows, spenders = self._weakest_items()
            self._evict_items(rows)
            dropped |= np.isin(log["item"], rows)
            cuts.append(Cut("max_items", len(rows), spenders))
        self.dropped["ratings"] += int(dropped.sum())
        self._index(log[~dropped])
        return Tidied(np.unique(log["item"][dropped]), self._clear_suspects(log[dropped]), cuts)

    def _clear_suspects(self, dropped: Rows) -> list[int]:
        """No review can clear a rater whose suspect rating is gone. One caught in an attack stays caught."""
        raters = self.raters
        unproven = raters["target"] == NOBODY
        unproven[dropped["rater"][raters["target"][dropped["rater"]] == dropped["item"]]] = True
        quarantined = self.table.trust["standing"][: len(raters)] == State.QUARANTINED
        unproven &= (raters["attack_chance"] > 0.0) & ~(quarantined & (raters["attack_chance"] == 1.0))
        raters["attack_chance"][unproven] = 0.0
        cleared: list[int] = np.flatnonzero(unproven).tolist()
        return cleared

    def _weakest_items(self) -> tuple[NDArray[np.intp], list[str]]:
        """A quarter of the items, least rated and longest unrated first, but none that is under attack.

        An item is charged as its oldest rating is.
        """
        rows = np.flatnonzero(
            [bool(name) for name in self.item_names] & (self.items["evidence"].max(axis=1) < 1)
        )
        rows = rows[np.lexsort((self.items["reviewed"][rows], self.item_sizes[rows]))]
        count, memory = (len(rows) + 3) // 4, self.memory
        unrated, rated = np.split(rows, [np.count_nonzero(self.item_sizes[rows] == 0)])
        raters = memory.log["rater"][memory.entries[memory.item_spans["start"][rated]]]
        chosen, spenders = excess(self.table, raters, max(count - len(unrated), 0))
        return np.r_[unrated[:count], rated[chosen]], spenders

    def _evict_items(self, rows: NDArray[np.intp]) -> None:
        for row in rows.tolist():
            del self.item_rows[self.item_names[row]]
            self.item_names[row] = ""
            heapq.heappush(self._free_items, row)
        self.items[rows] = np.zeros((), ITEM)
        self.raters["target"][np.isin(self.raters["target"], rows)] = NOBODY
        self.dropped["items"] += len(rows)

    def _index(self, log: Rows) -> None:
        """Take a log, and derive the lists from its live entries."""
        live = np.flatnonzero(log["rater"] != NOBODY)
        rater_spans, by_rater = _lists(log["rater"][live], len(self.memory.raters))
        item_spans, by_item = _lists(log["item"][live], len(self.memory.items))
        rated = np.zeros(len(live), RATED)
        rated["entry"] = live[by_rater]
        for field in ("item", "value", "predicted"):
            rated[field] = log[field][rated["entry"]]
        entries = live[by_item].astype(np.int32)
        self.memory = self.memory._replace(
            log=log, rater_spans=rater_spans, rated=rated, item_spans=item_spans, entries=entries
        )
        self.work["rated_used"] = self.work["entries_used"] = self.stream["stored"] = len(live)
        self.stream["logged"], self.stream["rated_items"] = len(log), np.count_nonzero(item_spans["size"])
        self.stream["raters"] = np.count_nonzero(rater_spans["size"])

    def save(self) -> Saved:
        return {
            "stream": self.memory.stream.copy(),
            "log": self.memory.log[: self.stream["logged"]].copy(),
            "raters": self.raters.copy(),
            "items": self.items.copy(),
            "item_names": list(self.item_names),
            "dropped": dict(self.dropped),
        }

    def load(self, saved: Saved) -> None:
        self.item_names = list(saved["item_names"])
        self.item_rows = {name: row for row, name in enumerate(self.item_names) if name}
        self._free_items = [row for row, name in enumerate(self.item_names) if not name]
        self.dropped = dict(saved["dropped"])
        self.fit()
        self.memory.stream[:], self.raters[:], self.items[:] = (
            saved["stream"],
            saved["raters"],
            saved["items"],
        )
        self._index(saved["log"].copy())
