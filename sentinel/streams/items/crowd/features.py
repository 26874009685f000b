"""The features of a crowd's latest items, kept so that their votes can be revised as more is learned."""

import numpy as np

from sentinel.records import Floats, Rows, Saved
from sentinel.stats.forest.arrays import Trees, Values, widened
from sentinel.streams.items.bins import spreads
from sentinel.streams.items.crowd.arrays import ByClass
from sentinel.streams.items.crowd.forest_vote import forest_votes
from sentinel.streams.items.crowd.linear_vote import Discriminant, linear_votes, trained, untrained
from sentinel.trust.table import grown

# An item's slot is its serial, modulo this. One that loses its slot keeps its last vote.
_SLOTS = 4096
# A revision is due after this many labels, or this share of the items here if that is more.
_FEWEST_NEW, _NEW_SHARE = 64, 1 / 4


class ItemFeatures:
    def __init__(self) -> None:
        self.values: Values = np.zeros((0, 0), np.float32)
        self._serials, self._model, self._new = np.zeros(_SLOTS, np.int64), untrained(), 0

    @property
    def is_due(self) -> bool:
        return self._new >= max(_FEWEST_NEW, np.count_nonzero(self._serials) * _NEW_SHARE)

    def holds(self, serials: Rows) -> Rows:
        held: Rows = self._serials[serials % _SLOTS] == serials
        return held

    def keep(self, serial: int, values: Values) -> None:
        slot = serial % _SLOTS
        self.values = grown(self.values, slot + 1)[:_SLOTS]
        self.values[slot], self._serials[slot] = values, serial
        self._new += 1

    def votes(self, forest: Trees, serials: Rows) -> Floats:
        """[item, class], in nats. No item's own labels speak for it."""
        values = self.values[serials % _SLOTS]
        votes, linear = forest_votes(forest, values), linear_votes(self._model, values, serials)
        votes[:, : linear.shape[1]] += linear
        return votes

    def learn(self, forest: Trees, serials: Rows, truth: ByClass) -> None:
        """By item, `truth` is its consensus, times how much it may teach."""
        self._new, values = 0, self.values[serials % _SLOTS]
        if len(values):
            usable = ~forest.columns["categorical"] & ~forest.columns["muted"]
            self._model = trained(values, serials, truth, spreads(values), usable)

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
        }

    def load(self, saved: Saved) -> None:
        slots = saved["serials"] % _SLOTS
        self.values = np.zeros((slots.max(initial=0) + 1, saved["values"].shape[1]), np.float32)
        self.values[slots], self._serials[slots] = saved["values"], saved["serials"]
        self._model = Discriminant(**{name: array.copy() for name, array in saved["model"].items()})
        self._new = saved["new"]
