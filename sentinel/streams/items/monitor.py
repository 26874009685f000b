"""The k-NN monitor: the most recent labelled items, just as they came, and what they say of the noise."""

import math
from typing import Any, NamedTuple

import numpy as np

from sentinel.config.items import ItemsSettings
from sentinel.records import Floats, Rows, Saved
from sentinel.stats.compiled import inner
from sentinel.stats.forest.arrays import NONE, Slots, Values, wide, widened
from sentinel.stats.forest.voting import largest
from sentinel.stats.neighbours import (
    CATEGORY_SCALE,
    FARTHEST,
    UNRELATED,
    Noise,
    Space,
    estimate_noise,
    rank_nearest,
)
from sentinel.stats.robustness import expected_error, headroom

# An item and this many neighbours are taken to share a true class. More would straddle boundaries.
_GROUP = 3
# The neighbours of the first items are too far away for that.
_SPARSE = 128
_FEWEST_FOR_ESTIMATE = 384
# Below this β its bias cannot be told, so the headroom is that of the worse of a push and a nuke.
_BIAS_KNOWN_FROM = 0.1
# In standard errors.
_CLUSTERED_FROM = 4.5

RECENT = np.dtype(
    [
        ("source", np.int32),
        ("label", np.int32),  # NONE in a free slot
        ("group", np.int32, (_GROUP,)),  # its nearest neighbours' labels
        ("guess", np.int32),  # the plain k-NN vote
        ("expected", np.int32),  # its peers' vote, or NONE
        ("surprise", np.float32),  # whether it missed that vote, less the chance that it would
        ("quarantined", np.bool_),  # its source is quarantined
        ("believed", np.bool_),  # its source is neither that, nor a newcomer beside established ones
        ("echo", np.bool_),  # it only repeats what its source had just said
        ("taught", np.bool_),  # the forest learned it, and its source is not quarantined
        ("item", np.int32),  # a hash of its item's id, or 0
        ("lift", np.float32),  # its label's share in its group, less that in the window
    ]
)


class Recent(NamedTuple):
    items: Rows
    columns: Values  # [column, slot]
    added: Rows  # one count
    space: Space
    # Scratch space.
    values: Values
    distances: Values
    nearest: Slots
    own_nearest: Slots
    tally: Floats
    poll: Floats


@inner
def neighbours_vote(items: Rows, near: Slots, left_out: int, tally: Floats) -> int:
    """The commonest label among the nearest, where a tie goes to the nearer. NONE if nobody votes.

    Only believed items vote, and none from the source `left_out`; unless that is NONE, when all do.
    """
    for label in range(len(tally)):
        tally[label] = 0.0
    for rank in range(len(near)):
        item = items[near[rank]]
        if left_out == NONE or (item["believed"] and item["source"] != left_out):
            tally[item["label"]] += 1.0 + 0.5 ** (rank + 2)
    best = largest(tally)
    return best if tally[best] > 0.0 else NONE


@inner
def _rank_other_items(recent: Recent, item: int) -> int:
    """Rank the last search again, without an item's own labels.

    Ties fall by a hash. The newest would be alike in a file that is sorted by class or by worker.
    """
    for slot in range(min(recent.added[0], len(recent.items))):
        other = recent.items[slot]
        nudge = (wide(other["item"]) ^ wide(other["source"])) * item % 8191 * 1e-8
        recent.distances[slot] += np.inf if other["item"] == item else nudge * (1.0 + recent.distances[slot])
    return rank_nearest(recent.distances, recent.added[0], recent.own_nearest)


@inner
def _share_of(recent: Recent, label: int, item: int) -> float:
    """The share of a label among the window's other items."""
    others = alike = 0
    for slot in range(min(recent.added[0], len(recent.items))):
        if not item or recent.items[slot]["item"] != item:
            others += 1
            alike += recent.items[slot]["label"] == label
    return alike / max(others, 1)


@inner
def remember(recent: Recent, found: int, values: Values, label: int, named: int) -> int:
    """Put the item of the last search into the window, and return its slot."""
    guess = neighbours_vote(recent.items, recent.nearest[:found], wide(NONE), recent.tally)
    nearest = recent.nearest
    if named:
        nearest, found = recent.own_nearest, _rank_other_items(recent, named)
    share, alike = _share_of(recent, label, named), 0
    slot: int = recent.added[0] % len(recent.items)
    recent.added[0] += 1
    item = recent.items[slot]
    grouped = recent.added[0] > _SPARSE and found >= _GROUP
    for rank in range(_GROUP):
        item["group"][rank] = recent.items[nearest[rank]]["label"] if grouped else NONE
        alike += item["group"][rank] == label
    item["item"], item["lift"] = named, alike / _GROUP - share
    item["label"], item["guess"], item["taught"] = label, guess, False
    for column in range(len(values)):
        recent.columns[column, slot] = values[column]
    return slot


def _labels_cluster(items: Rows) -> bool:
    """Whether neighbours share a label more often than any two items do. One item's labels count as one."""
    named = np.where(items["item"] == 0, -1 - np.arange(len(items)), items["item"])
    ids, which = np.unique(named, return_inverse=True)
    lifts = np.bincount(which, items["lift"])
    # Two items that are labelled in turn may be each other's neighbours, which doubles the variance.
    variance = np.square(lifts) @ np.where(ids > 0, 2, 1)
    # The 1 keeps a few stray labels, which no group happens to hold, from passing for a pattern.
    return bool(lifts.sum() > _CLUSTERED_FROM * math.sqrt(variance + 1))


class Monitor:
    def __init__(self, settings: ItemsSettings) -> None:
        self.settings = settings
        size = settings.monitor_window
        self.arrays = Recent(
            items=np.zeros(size, RECENT),
            columns=np.zeros((0, size), np.float32),
            added=np.zeros(1, np.int64),
            space=Space(np.zeros(0, np.float32), np.zeros(0, np.float32)),
            values=np.zeros(0, np.float32),
            distances=np.zeros(size, np.float32),
            nearest=np.zeros(settings.neighbours, np.int32),
            own_nearest=np.zeros(10, np.int32),
            tally=np.zeros(0),
            poll=np.zeros(0),
        )
        self.arrays.items["label"] = self.arrays.items["source"] = NONE
        # The last estimate, as JSON values, and whether its headroom is low.
        self.estimate: dict[str, Any] | None = None
        self.low = False
        # Features that tell nothing look like pure noise. Once they have told, noise is an attack.
        self._clustered = False

    def widen(self, columns: int, classes: int) -> None:
        arrays = self.arrays
        self.arrays = arrays._replace(
            columns=widened(arrays.columns, 0, columns, np.nan),
            space=Space(*(widened(part, 0, columns, 1.0) for part in arrays.space)),
            values=widened(arrays.values, 0, columns),
            tally=widened(arrays.tally, 0, classes),
            poll=widened(arrays.poll, 0, classes),
        )

    def narrow(self, kept: list[int]) -> None:
        arrays = self.arrays
        space = Space(*(part[kept] for part in arrays.space))
        self.arrays = arrays._replace(columns=arrays.columns[kept], space=space, values=arrays.values[kept])

    def held(self) -> Slots:
        """The slots in use, oldest first."""
        added, size = int(self.arrays.added[0]), len(self.arrays.items)
        return (np.arange(max(added - size, 0), added) % size).astype(np.int32)

    def drop_classes(self, labels: list[int]) -> None:
        held = self.held()
        kept = held[~np.isin(self.arrays.items["label"][held], labels)]
        self._fill(self.arrays.items[kept], self.arrays.columns[:, kept])

    def _fill(self, items: Rows, columns: Values) -> None:
        """Hold just these items, oldest first."""
        arrays, count = self.arrays, len(items)
        arrays.added[0] = count
        arrays.items[:count], arrays.columns[:, :count] = items, columns
        arrays.items["label"][count:] = arrays.items["source"][count:] = NONE
        arrays.columns[:, count:] = np.nan

    def rescale(self, spreads: Floats, columns: Rows) -> None:
        """Measure each column in its own spread, and leave the muted ones out."""
        scales = np.where(columns["categorical"], CATEGORY_SCALE, 1 / np.clip(spreads, 1e-30, 1e30))
        self.arrays.space.scales[:] = np.where(columns["muted"], 0.0, scales)
        self.arrays.space.caps[:] = np.where(columns["categorical"], UNRELATED, FARTHEST)

    def assess(self, classes: list[str | None]) -> bool:
        """Estimate the noise and the headroom afresh. Return whether `low` has changed."""
        self.estimate, was_low = self._estimate(classes), self.low
        if self.estimate is None or self.estimate["headroom"] is None:
            self.low = False
        else:
            # It must recover to twice the limit, so that an estimate near the limit does not flap.
            limit = self.settings.low_headroom * self.estimate["items"] * (2 if self.low else 1)
            self.low = self.estimate["headroom"] <= limit
        return self.low != was_low

    def _estimate(self, classes: list[str | None]) -> dict[str, Any] | None:
        items = self.arrays.items[self.held()]
        items = items[items["group"][:, 0] != NONE]
        if len(items) < _FEWEST_FOR_ESTIMATE:
            return None
        self._clustered = self._clustered or _labels_cluster(items)
        noisiest = self._noisiest(items, classes) if self._clustered else None
        if noisiest is None:
            return None
        name, (beta, mu, share) = noisiest
        k, budget = self.settings.neighbours, self.settings.error_budget
        biases = np.array([mu] if beta >= _BIAS_KNOWN_FROM else [0.0, 1.0])
        room = float(headroom(k, (1 - beta) * len(items), beta * len(items), biases, share, budget).min())
        believed = items[items["believed"]]
        return {
            "positive_class": name,
            "beta": beta,
            "mu": mu,
            "positive_share": share,
            "knn_error": float(np.mean(believed["guess"] != believed["label"])) if len(believed) else None,
            "forecast_error": float(expected_error(k, beta, mu, share)),
            "headroom": math.ceil(room) if math.isfinite(room) else None,
            "items": len(items),
        }

    def _noisiest(self, items: Rows, classes: list[str | None]) -> tuple[str, Noise] | None:
        """The model is binary, so each candidate class is set against all the others."""
        sizes = np.bincount(items["label"], minlength=len(classes))
        # A handful of stray labels does not make a stream of two classes one of many.
        codes = {name: code for code, name in enumerate(classes) if name is not None and sizes[code] >= 10}
        names = [max(codes)] if len(codes) == 2 else sorted(codes)
        if self.settings.positive_class is not None:
            names = [name for name in codes if name == self.settings.positive_class]
        labels = np.vstack([items["label"], items["group"].T])
        fits = [
            (name, estimate_noise(np.bincount((labels == codes[name]).sum(0), minlength=_GROUP + 2)))
            for name in names
        ]
        found = [(name, noise) for name, noise in fits if noise is not None]
        return max(
            found, key=lambda fit: float(expected_error(self.settings.neighbours, *fit[1])), default=None
        )

    def save(self) -> Saved:
        held, arrays = self.held(), self.arrays
        return {
            "items": arrays.items[held],
            "columns": np.ascontiguousarray(arrays.columns[:, held]),
            "space": [part.copy() for part in arrays.space],
            "estimate": self.estimate and dict(self.estimate),
            "low": self.low,
            "clustered": self._clustered,
        }

    def load(self, saved: Saved) -> None:
        """Fill a monitor that has been widened to fit. A smaller window keeps the newest items."""
        arrays = self.arrays
        self._fill(saved["items"][-len(arrays.items) :], saved["columns"][:, -len(arrays.items) :])
        arrays.space.scales[:], arrays.space.caps[:] = saved["space"]
        self.estimate, self.low, self._clustered = saved["estimate"], saved["low"], saved["clustered"]
