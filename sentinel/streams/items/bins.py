"""Each feature's histogram by label: which bins are corrupt, and which features.

The reference histogram comes from what the forest was taught. The latest items are held against it.

- A bin is overfull, or its labels are overrun, by a binomial tail test that is corrected for the number
  of bins (Dolev, Leshem and Yagel, Algorithms 2 and 3; the reference stands in for their normal curve).
- A feature is corrupt when its bin has stopped telling the label. Each item adds
  log P(bin) / P(bin | label) to a running sum, which sinks while the reference holds, whatever the class
  shares do, and climbs once the feature is noise or inverted.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from sentinel.records import Codes, Floats, Rows, Saved
from sentinel.stats.compiled import borrowing_kernel, inner
from sentinel.stats.forest.arrays import NONE, Slots, Trees, Values, widened

BINS = 16
# How many of the latest items are tested, and the fewest and most that the reference rests on.
LATEST, FEWEST, MOST = 256, 256, 2048
FLAGS = ("", "overfull", "overrun")
OVERFULL, OVERRUN = 1, 2

_FALSE_FLAG_CHANCE = 1e-3
# In nats: the sum at which a feature is corrupt, and what a feature must tell per item to be watched.
_CORRUPT_AT = 24.0
_TELLING = 0.03
# In nats: what must remain of that sum once a shift, and runs of one label, are allowed for.
_CONFIRMED_AT = 10.0
# A slow signal changes bin on less than this share of the items.
_SLOW = 0.35
_MEMORY = 1000.0

FEATURE = np.dtype(
    [
        ("suspicion", np.float64),  # 1 is enough to flag it
        ("information", np.float64),  # what its bin tells of the label, in nats an item
        ("movement", np.float64),  # how often it changes bin from one item to the next
        ("independence", np.float64),  # near 0 for a slow signal, and 1 if items are unrelated
        ("watched", np.float64),  # how many items those two rest on
        ("fault_serial", np.int64),  # the forest's serial when suspicion last left zero
        ("flagged_ns", np.int64),
        ("retest_until", np.int64),  # a serial; after a drift, a flagged feature is used until then
        ("bin", np.int16),  # of the item being judged
        ("last_bin", np.int16),
        ("flagged", np.bool_),
        ("relearned", np.bool_),  # flagged, and its reference now describes its new behaviour
    ]
)


class Bins(NamedTuple):
    features: Rows
    edges: Values  # [column, edge]; a bin holds the values above its lower edge and up to its upper
    reference: Values  # [column, bin, class]
    surprises: Values  # the same shape: log P(bin) / P(bin | class)
    flags: Codes  # [column, bin]


@inner
def _bin_of(edges: Values, column: int, value: float) -> int:
    above = 0
    for edge in range(BINS - 1):
        above += value > edges[column, edge]
    return NONE if math.isnan(value) else above


@inner
def place(bins: Bins, values: Values) -> bool:
    """Find an item's bins, and return whether any is flagged."""
    flagged = False
    for column in range(len(values)):
        at = _bin_of(bins.edges, column, values[column])
        bins.features[column]["bin"] = at
        flagged |= at != NONE and bins.flags[column, at] != 0
    return flagged


@inner
def watch(bins: Bins, label: int, serial: int, sensitivity: float) -> None:
    """Weigh the evidence against each feature of the item last placed, which has been taught."""
    for column in range(len(bins.features)):
        feature = bins.features[column]
        if feature["bin"] == NONE:
            continue
        jump, feature["last_bin"] = abs(feature["bin"] - feature["last_bin"]), feature["bin"]
        surprise = bins.surprises[column, feature["bin"], label]
        if surprise != 0.0 and feature["suspicion"] < 0.25:
            feature["watched"] = min(feature["watched"] + 1.0, _MEMORY)
            feature["information"] += (-surprise - feature["information"]) / feature["watched"]
            feature["movement"] += ((jump > 0) - feature["movement"]) / feature["watched"]
        if feature["watched"] >= 100.0:
            if feature["suspicion"] == 0.0:
                feature["fault_serial"] = serial
            if feature["flagged"]:
                surprise += _TELLING / 2
            elif feature["information"] < _TELLING:
                surprise = -1.0
            else:
                surprise -= 0.2 * feature["information"]
            # A slow signal that stays near its last bin says the same thing again, which is little evidence.
            if jump <= 1:
                surprise *= feature["independence"]
            step = surprise * sensitivity / _CORRUPT_AT
            feature["suspicion"] = min(max(feature["suspicion"] + step, 0.0), 2.0)


@borrowing_kernel
def _tally(edges: Values, rows: Values, labels: Slots, counts: Values) -> None:
    for row in range(len(rows)):
        for column in range(len(edges)):
            at = _bin_of(edges, column, rows[row, column])
            if at != NONE:
                counts[column, at, labels[row]] += 1.0


def _improbable(
    count: Values, total: Values, usual: Values, usual_total: Values, tests: int
) -> NDArray[np.bool_]:
    """Where a count is far above its usual share, which is itself taken at the top of its likely range."""
    chance = (usual + 1 + 2 * np.sqrt(usual)) / (usual_total + 1)
    count, total, chance = np.broadcast_arrays(count, total, chance)
    found = count > np.maximum(1.5 * chance * total, 3)
    tail = betainc(count[found], total[found] - count[found] + 1, chance[found])
    found[found] = tail < _FALSE_FLAG_CHANCE / tests
    return found  # type: ignore[no-any-return]


def _independence_of(labels: Slots) -> float:
    """How often the label changes, over how often it would in a random order."""
    if_shuffled = 1 - np.square(np.bincount(labels) / len(labels)).sum()
    return min(float(np.mean(np.diff(labels) != 0) / max(if_shuffled, 1e-9)), 1.0)


def _midranks(values: Values) -> Floats:
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(values))


def _surprise(reference: Values, placed: Rows, ranks: Floats | None, labels: Slots) -> float:
    """The sum of log P(bin) / P(bin | label) over some items, with P(bin) for their own mix of classes.

    Given their ranks, from 0 to 1, it places them by those, which undoes any shift that keeps their order.
    """
    overall = (reference.sum(1, keepdims=True) + 1e-3) / reference.sum()
    by_class = (reference + BINS * overall) / (reference.sum(0) + BINS)
    mixed = by_class @ np.bincount(labels, minlength=reference.shape[1]) / len(labels)
    if ranks is not None:
        placed = np.searchsorted(np.cumsum(mixed)[:-1], ranks)
    return float(np.minimum(np.log(mixed[placed] / by_class[placed, labels]), 2.0).sum())


def spreads(rows: Values) -> Floats:
    """Each column's spread: half the range of its middle two thirds, or of all if those are equal."""
    low, lower, upper, high = _quantiles(rows, np.array([0.0, 0.16, 0.84, 1.0])).T
    with np.errstate(invalid="ignore"):
        spread = np.where(upper > lower, upper - lower, high - low) / 2
    return np.where(np.isfinite(spread) & (spread > 0), spread, 1.0)


def _quantiles(rows: Values, shares: Floats) -> Floats:
    """[column, share], over the values that are present. A column with none gives NaN."""
    ordered = np.sort(rows.T, axis=1)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
    return np.take_along_axis(ordered, (last[:, None] * shares).astype(int), axis=1).astype(float)


class Histograms:
    def __init__(self) -> None:
        self.arrays = Bins(
            features=np.zeros(0, FEATURE),
            edges=np.zeros((0, BINS - 1), np.float32),
            reference=np.zeros((0, BINS, 0), np.float32),
            surprises=np.zeros((0, BINS, 0), np.float32),
            flags=np.zeros((0, BINS), np.uint8),
        )

    def widen(self, columns: int, classes: int) -> None:
        wide = (widened(array, 0, columns) for array in self.arrays)
        self.arrays = Bins(*(widened(array, 2, classes) if array.ndim == 3 else array for array in wide))

    def narrow(self, kept: list[int]) -> None:
        self.arrays = Bins._make(array[kept] for array in self.arrays)

    def clear(self, column: int) -> None:
        for array in self.arrays:
            array[column] = np.zeros((), array.dtype)

    def count(self, rows: Values, labels: Slots) -> Values:
        counts = np.zeros_like(self.arrays.reference)
        _tally(self.arrays.edges, np.ascontiguousarray(rows), np.ascontiguousarray(labels), counts)
        return counts

    def survey(self, rows: Values, labels: Slots, categorical: NDArray[np.bool_]) -> None:
        """Make these items the reference, but for a feature under suspicion, whose reference is the case."""
        bins = self.arrays
        fresh = (bins.features["suspicion"] < 0.25) | bins.features["relearned"]
        edges = _quantiles(rows, np.arange(1, BINS) / BINS)
        edges[categorical] = np.arange(BINS - 1)
        bins.edges[fresh] = np.nan_to_num(edges[fresh], nan=np.inf, posinf=np.inf, neginf=-np.inf)
        counts = bins.reference[fresh] = self.count(rows, labels)[fresh]
        in_bin, in_class = counts.sum(2, keepdims=True), counts.sum(1, keepdims=True)
        overall = (in_bin + 0.5) / (in_bin.sum(1, keepdims=True) + 0.5 * BINS)
        # A class starts from the overall shape, so a rare one says little. No one item says much.
        bins.surprises[fresh] = np.minimum(
            np.log(overall * (in_class + BINS) / (counts + BINS * overall)), 2.0
        )

    def flag_bins(self, rows: Values, labels: Slots) -> None:
        """Hold the latest items against the reference."""
        bins = self.arrays
        usual_in_bin = bins.reference.sum(2)
        usual_total = usual_in_bin.sum(1, keepdims=True)
        # A feature that seldom changes bin has given fewer independent draws than it has items.
        if_independent = 1 - np.square(usual_in_bin / np.maximum(usual_total, 1)).sum(1)
        independence = np.minimum((bins.features["movement"] + 0.01) / (if_independent + 0.01), 1.0) ** 2
        bins.features["independence"] = independence
        counts = self.count(rows, labels) * independence[:, None, None].astype(np.float32)
        in_bin = counts.sum(2)
        overfull = _improbable(in_bin, in_bin.sum(1, keepdims=True), usual_in_bin, usual_total, in_bin.size)
        overrun = _improbable(counts, in_bin[..., None], bins.reference, usual_in_bin[..., None], counts.size)
        bins.flags[:] = np.where(overrun.any(2), OVERRUN, np.where(overfull, OVERFULL, 0))
        bins.flags[(usual_total[:, 0] < FEWEST) | bins.features["flagged"]] = 0

    def newly_corrupt(self, forest: Trees) -> list[int]:
        """The features to flag now. If most that tell anything waver, it is the labels that changed."""
        features = self.arrays.features
        sound = ~features["flagged"]
        due = sound & (features["suspicion"] >= 1.0)
        if not due.any():
            return []
        # The evidence against a feature grows about as fast as it used to tell.
        information = features["information"]
        first = np.where(due, information, -np.inf).argmax()
        others = sound & (information >= _TELLING) & (np.arange(len(features)) != first)
        wavering = others & (features["suspicion"] >= information / max(information[first], _TELLING) / 3)
        if information[wavering].sum() > 0.5 * information[others].sum():
            self.discard_references()
            return []
        return [column for column in np.flatnonzero(due).tolist() if self._confirm(forest, column)]

    def _confirm(self, forest: Trees, column: int) -> bool:
        """Whether a feature under suspicion is corrupt. One that has only shifted starts afresh."""
        bins, serial = self.arrays, forest.items["serial"]
        feature = bins.features[column]
        slots = np.flatnonzero((serial >= feature["fault_serial"]) & ~np.isnan(forest.values[:, column]))
        slots = slots[np.argsort(serial[slots])]
        values, labels = forest.values[slots, column], forest.items["label"][slots]
        nats = 0.0
        if len(slots) > 1:
            placed = np.searchsorted(bins.edges[column], values)
            # A run of one label is one draw, unless a signal that used to be slow now leaps about.
            erratic = feature["movement"] < _SLOW < np.mean(np.abs(np.diff(placed)) > 1)
            independence = 1.0 if erratic else _independence_of(labels)
            ranks = None if forest.columns["categorical"][column] else _midranks(values)
            nats = independence * _surprise(bins.reference[column], placed, ranks, labels)
        if nats >= _CONFIRMED_AT:
            return True
        if nats > -_CONFIRMED_AT and len(slots) < MOST:
            feature["suspicion"] = 0.5
        else:
            self._discard(column)
        return False

    def discard_references(self) -> None:
        """Hold nothing against a feature or a bin until the next survey. Flagged features stay flagged."""
        self._discard(~self.arrays.features["flagged"])
        self.arrays.flags[:] = 0

    def _discard(self, columns: int | NDArray[np.bool_]) -> None:
        bins = self.arrays
        for field in ("suspicion", "watched", "information"):
            bins.features[field][columns] = 0.0
        bins.surprises[columns] = bins.reference[columns] = bins.flags[columns] = 0

    def save(self) -> Saved:
        return {name: array.copy() for name, array in self.arrays._asdict().items()}

    def load(self, saved: Saved) -> None:
        for name, array in self.arrays._asdict().items():
            array[...] = saved[name]
