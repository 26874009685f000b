"""The recent labels of items that have ids, and their consensus.

Each label changes its item's consensus and its worker's account at once. All labels are fitted again
whenever a fixed share of them is new, so the work for each label does not grow with their number.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sentinel.records import Rows, Saved
from sentinel.stats.forest.arrays import NONE, Trees, Values, widened
from sentinel.streams.items.crowd import liars
from sentinel.streams.items.crowd.arrays import ITEM, LABEL, WORKER, ByClass, shares
from sentinel.streams.items.crowd.confusions import USUAL_ATTENTION, Confusions, unfitted
from sentinel.streams.items.crowd.features import ItemFeatures
from sentinel.streams.items.crowd.fit import (
    ESTABLISHED,
    FEATURES,
    LAYERS,
    LIES,
    NEWCOMERS,
    Fit,
    consensus,
    honest_evidence,
    label_evidence,
    log_prior,
    refit,
)
from sentinel.trust.table import grown

# A fit is due after this many labels, or this share of those held if that is more.
_FEWEST_NEW, _NEW_SHARE = 16, 1 / 32
# The share of `max_labels` that is left when room is made.
_KEPT_SHARE = 7 / 8
# Memory grows with labels times classes, so past this many classes fewer labels are held.
_MOST_CLASSES = 64
# The chance of a label where the class is another, if no fit has seen both.
_UNFITTED_CHANCE = 0.1


class Heard(NamedTuple):
    """A label that was taken in."""

    checked: bool  # another worker's label stood beside it
    chance: float  # that it is right


class Crowd:
    def __init__(self, max_labels: int) -> None:
        self._setting = max_labels
        self.names: list[str] = []
        self.rows: dict[str, int] = {}
        # Numbers for the names of forgotten workers. The labels of the k-th have the worker ~k.
        self.former: dict[str, int] = {}
        self.count = self.new = self.serial = self.forgotten = 0
        self._labels, self._items, self.workers = np.zeros(0, LABEL), np.zeros(0, ITEM), np.zeros(0, WORKER)
        self._evidence: ByClass = np.zeros((0, len(LAYERS), 0), np.float32)
        self.fit = Fit(unfitted(), np.zeros(0, np.float32))
        self.features = ItemFeatures()
        # By item and worker, the place of the label. It is stale if that label's worker is forgotten.
        self._places: dict[int, int] = {}
        # Is told the rows of items that are about to be forgotten.
        self.on_forget: Callable[[Rows], None] = lambda rows: None

    @property
    def labels(self) -> Rows:
        return self._labels[: self.count]

    @property
    def items(self) -> Rows:
        return self._items[: len(self.names)]

    @property
    def max_labels(self) -> int:
        return self._setting * _MOST_CLASSES // max(len(self.fit.sizes), _MOST_CLASSES)

    @property
    def is_due(self) -> bool:
        return self.new >= max(_FEWEST_NEW, self.count * _NEW_SHARE) or self.count >= self.max_labels

    def consensus(self, rows: int | slice | Rows) -> ByClass:
        """The chance of each class."""
        return consensus(self._evidence[: len(self.names)][rows], self.items[rows], self.fit)

    def answer(self, name: str) -> tuple[int, float] | None:
        """An item's consensus and its chance, if it has one."""
        row = self.rows.get(name)
        if row is None or not self._items[row]["heard"] or not self.fit.sizes.any():
            return None
        chances = self.consensus(row)
        return int(chances.argmax()), float(chances.max())

    def pardon(self, worker: int) -> None:
        self.labels["pardoned"][self.labels["worker"] == worker] = True

    def widen(self, columns: int, classes: int) -> None:
        self.features.widen(columns, classes)
        if classes > len(self.fit.sizes):
            self._evidence = widened(self._evidence, 2, classes)
            self.fit = self.fit._replace(sizes=widened(self.fit.sizes, 0, classes))

    def drop_classes(self, classes: list[int]) -> None:
        """Their labels go too, since the codes will name other classes."""
        self.labels["said"][np.isin(self.labels["said"], classes)] = NONE
        guesses = self.fit.confusions.guesses
        guesses[[code for code in classes if code < len(guesses)]] = self.fit.sizes[classes] = 0
        self._evidence[:, FEATURES, classes] = 0
        self.features.drop_classes(classes)

    def detach(self, workers: dict[int, str]) -> None:
        """These rows, with these names, are about to be other workers'. Their labels go on as before."""
        places = np.flatnonzero(np.isin(self.labels["worker"], list(workers)))
        rows = self.labels["worker"][places].tolist()
        held = set(rows)
        numbers = {
            row: self.former.setdefault(name, len(self.former))
            for row, name in workers.items()
            if row in held
        }
        self.labels["worker"][places] = [~numbers[row] for row in rows]
        self.workers[[row for row in workers if row < len(self.workers)]] = np.zeros((), WORKER)

    def reattach(self, name: str, worker: int) -> None:
        """A forgotten worker is back. It keeps its one vote on each item, and its past lies are pardoned."""
        if name in self.former:
            places = np.flatnonzero(self.labels["worker"] == ~self.former[name])
            self.labels["worker"][places], self.labels["pardoned"][places] = worker, True
            self.workers[worker]["labels"] += len(places)
            keys = self.labels["item"][places].astype(np.int64) << 32 | worker
            self._places.update(zip(keys.tolist(), places.tolist(), strict=True))

    def show(self, row: int, values: Values, forest: Trees, *, doubted: bool) -> None:
        """Take the features of a label that is about to be added. If `doubted`, they replace none."""
        item = self._items[row]
        if doubted and item["featured"]:
            return
        item["featured"] = True
        if (vote := self.features.keep(forest, item, values)) is not None:
            self._evidence[row, FEATURES] = vote

    def revise_votes(self, forest: Trees, *, anchored: bool) -> None:
        """Learn from the labels what features say. If `anchored`, only established workers teach."""
        rows = np.flatnonzero(self.features.holds(self.items["serial"]))
        items, prior = self.items[rows], log_prior(self.fit.sizes)
        weight = np.clip(items["believed"] - anchored * items["newcomers"], 0, 1)
        labels = label_evidence(self._evidence[rows], items)
        self._evidence[rows, FEATURES] = self.features.revise(forest, items, labels, prior, weight)

    def row_for(self, name: str) -> int:
        if name not in self.rows:
            row = self.rows[name] = len(self.names)
            self.names.append(name)
            self.serial += 1
            self._items, self._evidence = grown(self._items, row + 1), grown(self._evidence, row + 1)
            self._items[row]["serial"] = self.serial
        return self.rows[name]

    def add(
        self, row: int, worker: int, said: int, now_ns: int, ceiling: float, *, ignored: bool, newcomer: bool
    ) -> Heard:
        """Take a label in. It replaces an earlier one of the same item by the same worker."""
        item, account = self._items[row], self.workers[worker]
        if not self.fit.sizes[said]:
            # No earlier label has spoken for a new class.
            items, evidence = self.items, self._evidence[: len(self.names), :FEATURES]
            least = evidence.min(2)
            given = np.c_[items["believed"] - items["newcomers"], items["newcomers"]]
            least[:, :LIES] = np.minimum(least[:, :LIES], given * np.log(_UNFITTED_CHANCE))
            evidence[:, :, said] = least
            self.fit.sizes[said] = 1e-3
        place = self._places.get(row << 32 | worker)
        repeated = place is not None and self._labels[place]["worker"] == worker
        if repeated:
            self._count_in(self._labels[place], -1.0)
        else:
            place = self._places[row << 32 | worker] = self.count
            self.count += 1
            self._labels = grown(self._labels, self.count)
            item["labels"] += 1
            account["labels"] += 1
        checked = bool(item["believed"] > 0.5)
        if checked and not repeated:
            account["checked"] += 1
            account["lie_nats"] = min(
                max(account["lie_nats"] + self._lie_nats(row, worker, said), 0), ceiling
            )
        lying = liars.lying_now(account["lie_nats"])
        self._labels[place] = (now_ns, row, worker, said, lying, ignored, newcomer, False)
        self._count_in(self._labels[place], 1.0)
        item["last_ns"], item["heard"] = now_ns, item["heard"] or not ignored
        self.new += 1
        return Heard(checked, float(self.consensus(row)[said]))

    def _meant(self, worker: int, said: int) -> int:
        one, other = self.workers[worker]["swapped"].tolist()
        return int(other if said == one else one if said == other else said)

    def _attention(self, worker: int) -> ByClass:
        account = self.workers[worker]
        return np.array([account["attention"] if account["fitted"] else USUAL_ATTENTION], np.float32)

    def _is_fitted(self, said: int) -> bool:
        guesses = self.fit.confusions.guesses
        return said < len(guesses) and bool(guesses[said])

    def _lie_nats(self, row: int, worker: int, said: int) -> float:
        """Between fits it takes two established witnesses, since nothing shows which of two workers erred."""
        evidence, item, confusions = self._evidence[row], self._items[row], self.fit.confusions
        if item["believed"] - item["newcomers"] < 1.5 or not self._is_fitted(
            meant := self._meant(worker, said)
        ):
            return 0.0
        nats = np.array([honest_evidence(evidence, item, self.fit), label_evidence(evidence, item)])
        others, even = shares(nats)[:, None, : len(confusions.guesses)]
        return float(liars.lie_nats(np.array([meant]), others, even, self._attention(worker), confusions)[0])

    def _count_in(self, label: Rows, sign: float) -> None:
        if not label["ignored"] and label["said"] != NONE:
            weight, row = sign * (1 - float(label["lying"])), label["item"]
            nats = np.log(self._chances(int(label["worker"]), int(label["said"])))
            self._evidence[row, NEWCOMERS if label["newcomer"] else ESTABLISHED] += weight * nats
            self._items[row]["believed"] += weight
            self._items[row]["newcomers"] += weight * label["newcomer"]

    def _chances(self, worker: int, said: int) -> ByClass:
        """By true class, the chance that this worker says this."""
        chances = np.full(len(self.fit.sizes), _UNFITTED_CHANCE, np.float32)
        if not self._is_fitted(said):
            # Nobody has said it by mistake of all the items so far.
            chances[:] = 1 / (1 / _UNFITTED_CHANCE + self.fit.sizes.sum())
            chances[said] = 1 - _UNFITTED_CHANCE
            return chances
        shared, guesses, keys, table = self.fit.confusions
        account, key = self.workers[worker], worker << 32 | said
        at = min(int(keys.searchsorted(key)), len(keys) - 1)
        if account["fitted"] and keys[at] == key:
            fitted = table[at]
        else:
            attention = self._attention(worker)
            fitted = attention * shared[said] + (1 - attention) * guesses[said]
        chances[:] = min(fitted.min(), _UNFITTED_CHANCE)
        np.copyto(chances[: len(guesses)], fitted, where=guesses > 0)
        return chances

    def refit(self, ignored: Rows, newcomer: Rows, ceiling: float) -> None:
        """By worker: whose labels are to have no say, and who is not established."""
        self.new = 0
        if self.count >= self.max_labels or (self.labels["said"] == NONE).any():
            self._make_room()
        labels, size = self.labels, len(ignored)
        known = labels["worker"] >= 0
        labels["ignored"][known] = ignored[labels["worker"][known]]
        labels["newcomer"][known] = newcomer[labels["worker"][known]]
        self.workers["labels"] = self.workers["checked"] = 0
        if self.count:
            workers = np.concatenate([self.workers[:size], np.zeros(len(self.former), WORKER)])
            self.fit = refit(
                labels, self.items, self._evidence[: len(self.names)], workers, self.fit, ceiling
            )
            self.workers[:size] = workers[:size]

    def _make_room(self) -> None:
        """Forget whole items, the longest unlabelled first.

        Items with one label go before all others while they hold over half of the room, so that a flood of
        new ids cannot push out what several workers have labelled.
        """
        labels = self.labels[self.labels["said"] != NONE]
        sizes = self.items["labels"] = np.bincount(labels["item"], minlength=len(self.names))
        room = int(self.max_labels * _KEPT_SHARE) if len(labels) >= self.max_labels else self.max_labels
        newest = np.argsort(self.items["last_ns"], kind="stable")[::-1]
        single = sizes[newest] == 1
        newest = newest[np.argsort(single & (single.cumsum() > room // 2), kind="stable")]
        # An item that could never fit must not take all the older ones with it.
        newest = newest[sizes[newest] <= room]
        kept = np.zeros(len(sizes), bool)
        kept[newest[sizes[newest].cumsum() <= room]] = True
        self.on_forget(np.flatnonzero(~kept & (sizes > 0)))
        kept &= sizes > 0
        self.forgotten += int((~kept).sum())
        self._items, self._evidence = self.items[kept], self._evidence[: len(kept)][kept]
        self.names = [self.names[row] for row in np.flatnonzero(kept).tolist()]
        self._labels = labels[kept[labels["item"]]]
        self._labels["item"] = (kept.cumsum() - 1)[self._labels["item"]]
        gone = self._labels["worker"] < 0
        former, index = np.unique(~self._labels["worker"][gone], return_inverse=True)
        self._labels["worker"][gone], names = ~index, list(self.former)
        self.former = {names[old]: new for new, old in enumerate(former.tolist())}
        self._index()

    def _index(self) -> None:
        self.count, self.rows = len(self._labels), {name: row for row, name in enumerate(self.names)}
        keys = self._labels["item"].astype(np.int64) << 32 | self._labels["worker"]
        self._places = {key: place for place, key in enumerate(keys.tolist())}

    def save(self, workers: int) -> Saved:
        return {
            "names": list(self.names),
            "former": list(self.former),
            "counts": [self.new, self.serial, self.forgotten],
            "labels": self.labels.copy(),
            "items": self.items.copy(),
            "evidence": self._evidence[: len(self.names)].copy(),
            "workers": grown(self.workers, workers)[:workers].copy(),
            "confusions": {name: array.copy() for name, array in self.fit.confusions._asdict().items()},
            "sizes": self.fit.sizes.copy(),
            "features": self.features.save(),
        }

    def load(self, saved: Saved) -> None:
        self.names, (self.new, self.serial, self.forgotten) = list(saved["names"]), saved["counts"]
        self.former = {name: at for at, name in enumerate(saved["former"])}
        self._labels, self._items = saved["labels"].astype(LABEL), saved["items"].astype(ITEM)
        self._evidence, self.workers = saved["evidence"].copy(), saved["workers"].astype(WORKER)
        confusions = Confusions(**{name: array.copy() for name, array in saved["confusions"].items()})
        self.fit = Fit(confusions, saved["sizes"].copy())
        self.features.load(saved["features"])
        self._index()
