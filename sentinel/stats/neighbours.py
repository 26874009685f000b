"""Nearest neighbours in a window of recent items, and the label noise that they reveal."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sentinel.stats.compiled import inner

Singles = NDArray[np.float32]

# In units of a column's deviation, squared: the mean between two unrelated values, which is what a
# missing value or another category costs; and the most that one wild value can cost.
UNRELATED = 2.0
FARTHEST = 16.0
# Codes differ by at least 1, so this scale takes any two categories past their cap.
CATEGORY_SCALE = 2.0


class Space(NamedTuple):
    """How far apart two items are: each column's difference is scaled, squared and capped."""

    scales: Singles
    caps: Singles


@inner
def _cost(difference: float, scale: float, cap: float) -> float:
    square = difference * scale * (difference * scale)
    return np.float32(UNRELATED) if math.isnan(square) else (square if square < cap else cap)  # type: ignore[return-value]


@inner
def distance(space: Space, one: Singles, other: Singles) -> float:
    """The squared distance, over the columns that `one` has."""
    total = 0.0
    for column in range(len(one)):
        if space.scales[column] > 0 and not math.isnan(one[column]):
            total += _cost(one[column] - other[column], space.scales[column], space.caps[column])
    return total


@inner
def rank_in(nearest: NDArray[np.int32], found: int, distances: Singles, slot: int) -> int:
    """Insert a slot among the `found` nearest so far, if it belongs there. Return how many there are now."""
    at = found
    while at and distances[nearest[at - 1]] > distances[slot]:
        if at < len(nearest):
            nearest[at] = nearest[at - 1]
        at -= 1
    if at < len(nearest):
        nearest[at] = slot
    return min(found + 1, len(nearest))


@inner
def measure_from(space: Space, columns: Singles, added: int, values: Singles, distances: Singles) -> None:
    """Fill in an item's distance to each of a ring's slots.

    `columns` is [column, slot], so that each column is one vectorised pass.
    """
    size = min(added, columns.shape[1])
    for slot in range(size):
        distances[slot] = 0.0
    for column in range(len(values)):
        value, scale, cap, stored = values[column], space.scales[column], space.caps[column], columns[column]
        if scale > 0 and not math.isnan(value):
            for slot in range(size):
                distances[slot] += _cost(stored[slot] - value, scale, cap)


@inner
def rank_nearest(distances: Singles, added: int, nearest: NDArray[np.int32]) -> int:
    """Fill `nearest` with slots of a ring, nearest first and newest first among equals. Return how many."""
    size = min(added, len(distances))
    found, worst, slot = 0, np.inf, added % len(distances)
    for _ in range(size):
        slot = (slot if slot else size) - 1
        if distances[slot] < worst:
            found = rank_in(nearest, found, distances, slot)
            if found == len(nearest):
                worst = distances[nearest[found - 1]]
    return found


class Noise(NamedTuple):
    """Kushmerick's model: a share `beta` of labels is redrawn, and comes out positive with chance `mu`."""

    beta: float
    mu: float
    positive_share: float


def estimate_noise(groups: NDArray[np.intp]) -> Noise | None:
    """Fit the noise to groups of neighbours, where `groups[j]` of them hold j positive labels.

    If a group shares one true class, its count is binomial with chance βμ or 1 − β(1 − μ). The first
    three factorial moments fix both chances and their mixture, so no label has to be known as true.
    Groups that straddle a class boundary count as noise. None means that labels do not cluster.

    >>> estimate_noise(np.array([27, 27, 9, 65]))
    Noise(beta=0.25, mu=1.0, positive_share=0.5)
    """
    size = len(groups) - 1
    first, second, third = (
        sum(math.comb(j, order) * float(count) for j, count in enumerate(groups))
        / (math.comb(size, order) * max(float(groups.sum()), 1.0))
        for order in (1, 2, 3)
    )
    variance = second - first**2
    if variance < 1e-9:
        return None
    # The two chances are the roots of x² − total·x + product.
    total = (third - first * second) / variance
    gap = math.sqrt((total - 2 * first) ** 2 + 4 * variance)
    low, high = max((total - gap) / 2, 0.0), min((total + gap) / 2, 1.0)
    beta = low + (1 - high)
    return Noise(beta, low / beta if beta > 1e-9 else 0.5, (first - low) / (high - low))
