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
_POWERS = np.array([(trees, linear) for trees in (1, 0, 0.5, 2, 3, 4) for linear in (0, 0.25, 0.5, 1, 2)])


class ItemFeatures:
    def __init__(self) -> None:
        self.values: Values = np.zeros((0, 0), np.float32)
        self._serials, self._model, self._new = np.zeros(_SLOTS, np.int64), untrained(), 0
        self._powers = _POWERS[0]

    @property
    def is_due(self) -> bool:
        return self._new >= max(_FEWEST_NEW, np.count_nonzero(self._serials) * _NEW_SHARE)

    def holds(self, serials: Rows) -> Rows:
        held: Rows = self._serials[serials % _SLOTS] == serials
        return held

    def keep(self, serial: int, values: Values) -> bool:
        """Return whether the values are new."""
        slot, self._new = serial % _SLOTS, self._new + 1
        if self._serials[slot] == serial and self.values[slot].tobytes() == values.tobytes():
            return False
        self.values = grown(self.values, slot + 1)[:_SLOTS]
        self.values[slot], self._serials[slot] = values, serial
        return True

    def _each_vote(self, forest: Trees, serials: Rows, given: Rows) -> Floats:
        """[item, class, voter]."""
        values = self.values[serials % _SLOTS]
        trees = forest_votes(forest, values, given.astype(float))
        return np.stack([trees, widened(linear_votes(self._model, values, serials), 1, trees.shape[1])], -1)

    def votes(self, forest: Trees, serials: Rows, given: Rows) -> Floats:
        """[item, class], in nats. `given` counts each item's own labels, which have no part in its vote."""
        nats: Floats = self._each_vote(forest, serials, given) @ self._powers
        return nats

    def revise(self, forest: Trees, items: Rows, labels: ByClass, prior: ByClass, weight: ByClass) -> Floats:
        """Learn afresh, and return the items' new votes.

        By item, `labels` has the log likelihood of its labels, and `weight` says how much it may teach. Only
        labels teach, since a consensus that includes the votes would confirm them.
        """
        self._new, values = 0, self.values[items["serial"] % _SLOTS]
        if not len(values):
            return np.zeros(labels.shape)
        usable = ~forest.columns["categorical"] & ~forest.columns["muted"]
        truth, likelihoods = shares(labels + prior) * weight[:, None], shares(labels)
        # On a busy machine, BLAS's threads spend far longer in waiting for one another than in work.
        with threadpool_limits(1, "blas"):
            self._model = trained(values, items["serial"], truth, spreads(values), usable)
            votes = self._each_vote(forest, items["serial"], items["labels"])
            chances = [(shares(prior + votes @ powers) * likelihoods).sum(1) for powers in _POWERS]
            self._powers = _POWERS[np.argmax(np.log(np.array(chances) + 1e-30) @ weight)]
            nats: Floats = votes @ self._powers
        return nats

    def unlearn(self) -> None:
        """A column or a class's code is about to mean something else."""
        self._model = untrained()

    def widen(self, columns: int) -> None:
        self.values = widened(self.values, 1, columns, np.nan)

    def narrow(self, kept: list[int]) -> None:
        self.values = self.values[:, kept]
        self.unlearn()

    def save(self) -> Saved:
        slots = np.flatnonzero(self._serials)
        model = {name: array.copy() for name, array in self._model._asdict().items()}
        return {
            "serials": self._serials[slots],
            "values": self.values[slots],
            "model": model,
            "new": self._new,
            "powers": self._powers.tolist(),
        }

    def load(self, saved: Saved) -> None:
        slots = saved["serials"] % _SLOTS
        self.values = np.zeros((slots.max(initial=0) + 1, saved["values"].shape[1]), np.float32)
        self.values[slots], self._serials[slots] = saved["values"], saved["serials"]
        self._model = Discriminant(**{name: array.copy() for name, array in saved["model"].items()})
        self._new, self._powers = saved["new"], np.array(saved["powers"])
