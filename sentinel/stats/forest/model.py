"""A forest's arrays, and the upkeep that lets it learn for ever in fixed memory."""

import numpy as np
from numpy.typing import NDArray

from sentinel.records import Saved
from sentinel.stats.forest.arrays import CHALLENGERS, NONE, SAVED, Slots, Values, allocate, widened
from sentinel.stats.forest.drift import ErrorWatch
from sentinel.stats.forest.growth import regrow, reweigh

# The owner calls `tend` after every so many labelled items.
BLOCK = 32

# The lead, in items, at which the challengers have shown that the older items mislead.
_STALE_AT = 24.0
# The same, within this many items of a rise in errors.
_STALE_AFTER_RISE_AT, _AFTER_RISE = 8.0, 1000
_FEWEST_TO_AGE = 512
_SHORTEST_SPAN = BLOCK // 2


class Forest:
    def __init__(
        self, trees: int, max_nodes: int, max_depth: int, window: int, xi: float | None, seed: int = 0
    ) -> None:
        self.voters = trees
        self.arrays = allocate(trees, max_nodes, window, columns=0, classes=0)
        self.arrays.items["source"] = NONE
        state = self.arrays.state
        state["random"] = np.random.SeedSequence(abs(seed)).generate_state(1, np.uint64)
        state["max_depth"], state["xi"] = max_depth, -1.0 if xi is None else xi
        self._errors = ErrorWatch([])
        # Serials: when errors last rose, when the last tree was regrown, and when errors were last told.
        self._rose_at = self._regrown_at = self._told_at = 0
        self._turn = 0
        self.drifts = 0
        self.renew()

    @property
    def serial(self) -> int:
        """How many items it has ever been taught."""
        return int(self.arrays.state["serial"][0])

    def held(self) -> Slots:
        """The slots in use, oldest first."""
        serial = self.arrays.items["serial"]
        slots = np.flatnonzero(serial)
        return slots[np.argsort(serial[slots], kind="stable")].astype(np.int32)

    def widen(self, categorical: list[bool], classes: int) -> None:
        """Make room for these columns and this many classes."""
        arrays = self.arrays
        self.arrays = arrays._replace(
            counts=self._widened_counts(classes),
            values=widened(arrays.values, 1, len(categorical), np.nan),
            columns=widened(arrays.columns, 0, len(categorical)),
            votes=widened(arrays.votes, 1, classes),
            sides=widened(arrays.sides, 1, classes),
        )
        self.arrays.columns["categorical"] = categorical

    def narrow(self, kept: list[int]) -> None:
        """Keep only these columns."""
        arrays = self.arrays
        self.arrays = arrays._replace(values=arrays.values.take(kept, 1), columns=arrays.columns[kept])
        # A leaf's column is read too, on the way down, so none may be left beyond the new width.
        arrays.nodes["column"] = 0
        self.renew()

    def _widened_counts(self, classes: int) -> Values:
        """Only the nodes in use are copied, so the memory of the others stays untouched."""
        counts, used = self.arrays.counts, self.arrays.trees["used"].max()
        if counts.shape[2] >= classes:
            return counts
        wider = np.zeros((*counts.shape[:2], classes), counts.dtype)
        wider[:, :used, : counts.shape[2]] = counts[:, :used]
        return wider

    def reweigh(self, slots: NDArray[np.integer], weight: float) -> None:
        """Change what items weigh in every tree. At 0 they are unlearned."""
        reweigh(self.arrays, slots.astype(np.int32), weight)

    def renew(self) -> None:
        """Regrow every tree now."""
        held = self.held()
        for tree in range(self.voters + CHALLENGERS):
            self._regrow(tree, held)

    def distrust_past(self) -> None:
        """Some of the labels were lies, so what they showed of the noise is soon to be outweighed."""
        self.arrays.losses[:] *= 0.5
        self.arrays.state["confident"] *= 0.5

    def tend(self) -> bool:
        """Watch for drift, and regrow a tree if one is due. Return whether stale items were dropped."""
        state, serial = self.arrays.state[0], self.serial
        if serial - self._told_at < BLOCK:
            return False
        blocks = self._errors.update(int(state["misses"]))
        state["misses"], self._told_at = 0, serial
        risen = self._rose_at and serial - self._rose_at < _AFTER_RISE
        if state["challengers_lead"] >= (_STALE_AFTER_RISE_AT if risen else _STALE_AT):
            # Among few items, challengers may lead only because they were regrown more lately.
            stale = bool(risen or self.arrays.nodes["total"][0, 0] >= _FEWEST_TO_AGE)
            if stale:
                self._drop_stale()
            state["challengers_lead"] = 0.0
            self.renew()
            return stale
        if blocks:
            held = self.held()
            self._rose_at = self._change_point(held[-2 * (blocks + 1) * BLOCK :])
            for challenger in range(CHALLENGERS):
                self._regrow(self.voters + challenger, held)
        elif serial - self._regrown_at >= self.arrays.nodes["total"][0, 0] / self.voters:
            # Regrowing in turn recycles the nodes, and replaces splits that were chosen on few items.
            held = self.held()
            self._regrow(self._turn % self.voters, held)
            if self._turn % 2:
                self._regrow(self.voters + self._turn // 2 % CHALLENGERS, held)
            if serial >= 0.8 * len(self.arrays.items):
                self._mark_scarce(held)
            self._turn, self._regrown_at = self._turn + 1, serial
        return False

    def _change_point(self, slots: Slots) -> int:
        """The serial from which misses were nearer their latest rate than their mean."""
        items = self.arrays.items[slots]
        if not len(items):
            return 0
        midway = (items["missed"].mean() + items["missed"][-BLOCK:].mean()) / 2
        return int(items["serial"][np.cumsum(items["missed"][::-1] - midway)[::-1].argmax()])

    def _regrow(self, tree: int, held: Slots) -> None:
        if tree >= self.voters:
            span = max(min(max(len(held) // 4, 4 * BLOCK), self.serial - self._rose_at), _SHORTEST_SPAN)
            self.arrays.trees["since"][tree] = self.serial - span
            held = held[self.arrays.items["serial"][held] >= self.serial - span]
        regrow(self.arrays, tree, held)

    def _drop_stale(self) -> None:
        items, held = self.arrays.items, self.held()
        old = items["serial"][held] < self.arrays.trees["since"][self.voters :].max()
        # The recent items say nothing against a class that is absent from them.
        lately_seen = np.isin(items["label"][held], items["label"][held[~old]])
        self.reweigh(held[old & lately_seen], 0.0)
        self.arrays.losses[:] *= 0.1
        self.drifts, self._rose_at = self.drifts + 1, 0

    def _mark_scarce(self, held: Slots) -> None:
        """Keep a rare class, and a quiet source, from being flushed out by a busy one."""
        scarce = np.zeros(len(held), np.bool_)
        for field in ("label", "source"):
            group = self.arrays.items[field][held] - NONE
            sizes = np.bincount(group)
            scarce |= sizes[group] * np.count_nonzero(sizes) * 4 < len(held)
        self.arrays.items["scarce"][held] = scarce

    def save(self) -> Saved:
        arrays = {name: getattr(self.arrays, name).copy() for name in SAVED}
        # Where the last vote fell is not state: a query moves it.
        arrays["trees"]["leaf"] = arrays["trees"]["voter"] = 0
        return {
            "arrays": arrays,
            "errors": list(self._errors.counts),
            "clocks": [self._rose_at, self._regrown_at, self._told_at, self._turn, self.drifts],
        }

    def load(self, saved: Saved) -> int:
        """Take up saved state under this forest's own caps. Return how many items did not fit."""
        old = saved["arrays"]
        self.widen(old["columns"]["categorical"].tolist(), old["counts"].shape[2])
        self._errors = ErrorWatch(saved["errors"])
        self._rose_at, self._regrown_at, self._told_at, self._turn, self.drifts = saved["clocks"]
        new = self.arrays
        settings = new.state[["max_depth", "xi"]].copy()
        alike = new.nodes.shape == old["nodes"].shape and new.links.shape == old["links"].shape
        for name in SAVED if alike else ("columns", "state", "losses"):
            getattr(new, name)[...] = old[name]
        new.state[["max_depth", "xi"]] = settings
        if alike:
            return 0
        serial = old["items"]["serial"]
        kept = np.argsort(serial)[np.count_nonzero(serial == 0) :][-len(new.items) :]
        new.items[: len(kept)], new.values[: len(kept)] = old["items"][kept], old["values"][kept]
        new.state["cursor"] = len(kept) % len(new.items)
        self.renew()
        return int(np.count_nonzero(serial)) - len(kept)
