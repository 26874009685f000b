"""The features of a crowd's latest items, kept so that their votes can be revised as more is learned."""

import numpy as np
from threadpoolctl import threadpool_limits

from sentinel.records import Floats, Rows, Saved
from sentinel.stats.forest.arrays import Trees, Values, widened
from sentinel.streams.items.bins import spreads
from sentinel.streams.items.crowd.arrays import ByClass, shares
from sentinel.streams.items.crowd.forest_vote import forest_votes
from sentinel.streams.items.crowd.linear_vote import Discriminant, linear_votes, trained, untrained
from sentinel.trust.table import grown

# An item's slot is its serial, modulo this. One that loses its slot keeps its last vote.
_SLOTS = 4096
# A revision is due after this many labels, or this share of the items here if that is more.
_FEWEST_NEW, _NEW_SHARE = 64, 1 / 4
# The powers that the forest's vote and the linear one may be raised to. The first pair wins a tie.
_POWERS = [
    (trees, linear) for trees in (1.0, 0.0, 0.5, 2.0, 3.0, 4.0) for linear in (0.0, 0.25, 0.5, 1.0, 2.0)
]


def _best_powers(
    trees: ByClass, linear: Floats, labels: ByClass, prior: ByClass, weight: ByClass
) -> list[float]:
    """Those at which the two votes best predict the labels."""
    likelihoods = shares(labels)
    chances = [(shares(prior + one * trees + other * linear) * likelihoods).sum(1) for one, other in _POWERS]
    return list(_POWERS[np.argmax(np.log(np.array(chances) + 1e-30) @ weight)])


class ItemFeatures:
    def __init__(self) -> None:
        self._serials = np.zeros(_SLOTS, np.int64)
        self.values: Values = np.zeros((0, 0), np.float32)
        # The forest's vote when the values came. Later trees are cut to fit the item's own labels, so their
        # votes would make any features look useful.
        self._first_votes: ByClass = np.zeros((0, 0), np.float32)
        self._model, self._powers, self._new = untrained(), list(_POWERS[0]), 0

    @property
    def is_due(self) -> bool:
        return self._new >= max(_FEWEST_NEW, np.count_nonzero(self._serials) * _NEW_SHARE)

    def holds(self, serials: Rows) -> Rows:
        held: Rows = self._serials[serials % _SLOTS] == serials
        return held

    def keep(self, forest: Trees, item: Rows, values: Values) -> Floats | None:
        """Take the values that came with an item's next label. If they are new, return their vote."""
        serial, self._new = item["serial"], self._new + 1
        slot = serial % _SLOTS
        if self._serials[slot] == serial and self.values[slot].tobytes() == values.tobytes():
            return None
        self.values, self._first_votes = (
            grown(each, slot + 1)[:_SLOTS] for each in (self.values, self._first_votes)
        )
        trees = forest_votes(forest, values[None], np.array([item["labels"] + 1.0]))[0]
        self._serials[slot], self.values[slot], self._first_votes[slot] = serial, values, trees
        return self._joined(trees, linear_votes(self._model, values[None], np.array([serial]), len(trees))[0])

    def _joined(self, trees: Floats, linear: Floats) -> Floats:
        return self._powers[0] * trees + self._powers[1] * linear

    def revise(self, forest: Trees, items: Rows, labels: ByClass, prior: ByClass, weight: ByClass) -> Floats:
        """Learn afresh, and return the items' new votes.

        By item, `labels` has the log likelihood of its labels, and `weight` says how much it may teach. Only
        labels teach, since a consensus that includes the votes would confirm them.
        """
        self._new, serials = 0, items["serial"]
        if not len(items):
            return np.zeros(labels.shape)
        values, first_votes = self.values[serials % _SLOTS], self._first_votes[serials % _SLOTS]
        usable = ~forest.columns["categorical"] & ~forest.columns["muted"]
        truth = shares(labels + prior) * weight[:, None]
        # On a busy machine, BLAS's threads spend far longer in waiting for one another than in work.
        with threadpool_limits(1, "blas"):
            self._model = trained(values, serials, truth, spreads(values), usable)
            linear = linear_votes(self._model, values, serials, len(prior))
            self._powers = _best_powers(first_votes, linear, labels, prior, weight)
        return self._joined(forest_votes(forest, values, items["labels"].astype(float)), linear)

    def widen(self, columns: int, classes: int) -> None:
        self.values = widened(self.values, 1, columns, np.nan)
        self._first_votes = widened(self._first_votes, 1, classes)

    def narrow(self, kept: list[int]) -> None:
        self.values, self._model = self.values.take(kept, 1), untrained()

    def clear(self, column: int) -> None:
        self.values[:, column] = np.nan
        if column in self._model.columns:
            self._model = untrained()

    def drop_classes(self, classes: list[int]) -> None:
        self._first_votes[:, classes], self._model = 0.0, untrained()

    def save(self) -> Saved:
        slots = np.flatnonzero(self._serials)
        return {
            "serials": self._serials[slots],
            "values": self.values[slots],
            "first_votes": self._first_votes[slots],
            "model": {name: array.copy() for name, array in self._model._asdict().items()},
            "powers": list(self._powers),
            "new": self._new,
        }

    def load(self, saved: Saved) -> None:
        slots = saved["serials"] % _SLOTS
        self.values, self._first_votes = (
            np.zeros((slots.max(initial=-1) + 1, saved[name].shape[1]), np.float32)
            for name in ("values", "first_votes")
        )
        self.values[slots], self._first_votes[slots] = saved["values"], saved["first_votes"]
        self._serials[:], self._serials[slots] = 0, saved["serials"]
        self._model = Discriminant(**{name: array.copy() for name, array in saved["model"].items()})
        self._powers, self._new = list(saved["powers"]), saved["new"]
