"""Estimates of mean and deviation from a population that is partly corrupt.

Dolev, Leshem and Yagel, "Purifying Data by Machine Learning with Certainty Levels", Algorithm 1:
draw batches, and take the median of their means and of their deviations. That is sound only while
most batches are clean, so a robust estimate stands by for when they are not.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from sentinel.records import Floats

BATCH_SIZE = 30

# The standard deviations of a unit normal's central half, and of its part within 2.5 of the centre.
_HALF_DEVIATION = 0.3776927792379923
_TRIMMED_DEVIATION = 0.9545974863445806


class Estimate(NamedTuple):
    mean: float
    deviation: float


def corrupt_count_chance(count: int, total: int, corrupt: int, size: int = BATCH_SIZE) -> float:
    """Chance that a batch drawn without replacement holds exactly `count` corrupt items (equation 1)."""
    return math.comb(corrupt, count) * math.comb(total - corrupt, size - count) / math.comb(total, size)


def clean_batch_chance(total: int, corrupt: int, size: int = BATCH_SIZE) -> float:
    """Chance that a batch is wholly honest (equation 2). A vote among batches needs more than one half.

    >>> round(clean_batch_chance(1000, corrupt=20), 2)
    0.54
    """
    return corrupt_count_chance(0, total, corrupt, size)


def tolerated_corruption(total: int, size: int = BATCH_SIZE) -> int:
    """The most corrupt items that still leave most batches clean.

    >>> tolerated_corruption(1000)
    22
    """
    return bisect_left(range(total + 1), True, key=lambda m: clean_batch_chance(total, m, size) <= 0.5) - 1


def batches_needed(clean_chance: float, confidence: float) -> int | None:
    """The smallest odd number of batches whose majority is clean with that confidence, if any is.

    The paper gives no count. This is the exact binomial one; Hoeffding's bound only limits the search.

    >>> batches_needed(clean_batch_chance(1000, corrupt=20), confidence=0.99)
    819
    """
    from scipy.special import bdtr  # slow to import, and a replay seldom needs it

    if clean_chance <= 0.5:
        return None
    risk = 1 - confidence
    odd = range(1, hoeffding_batches(clean_chance, confidence) + 2, 2)
    return odd[bisect_left(odd, True, key=lambda count: bdtr(count // 2, count, clean_chance) <= risk)]


def hoeffding_batches(clean_chance: float, confidence: float) -> int:
    """A number of batches that is always enough, for a clean chance above one half."""
    return math.ceil(-math.log(1 - confidence) / (2 * (clean_chance - 0.5) ** 2))


def median_deviation_ratio(size: int = BATCH_SIZE) -> float:
    """The median of a normal batch's sample deviation, as a share of the true deviation."""
    from scipy.special import chdtri

    return math.sqrt(chdtri(size - 1, 0.5) / (size - 1))


def batch_estimate(values: Floats, batches: int, seed: int, size: int = BATCH_SIZE) -> Estimate:
    """The median mean and deviation of independent batches, each drawn without replacement."""
    rng = np.random.default_rng(seed)
    # Floyd's sampling, for all batches at once.
    picks = np.empty((batches, size), np.intp)
    for column, last in enumerate(range(len(values) - size, len(values))):
        pick = rng.integers(last + 1, size=batches)
        picks[:, column] = np.where((picks[:, :column] == pick[:, None]).any(axis=1), last, pick)
    drawn = values[picks]
    deviation = np.median(drawn.std(axis=1, ddof=1)) / median_deviation_ratio(size)
    return Estimate(float(np.median(drawn.mean(axis=1))), float(deviation))


def robust_estimate(values: Floats) -> Estimate:
    """The half with the least variance (Rousseeuw's MCD), then all values within 2.5 deviations of it.

    It holds its centre against far contamination of almost one half.
    """
    ordered = np.sort(values)
    middle = ordered[len(ordered) // 2]
    half = len(ordered) // 2 + 1
    # Sums run outwards from the median, so that a wild value at one end spoils no window but its own.
    centred = ordered - middle
    sums, squares = (_window_sums(power, half) for power in (centred, centred**2))
    variances = np.maximum(squares / half - (sums / half) ** 2, 0)
    best = int(np.argmin(variances))
    mean, deviation = sums[best] / half, math.sqrt(variances[best]) / _HALF_DEVIATION
    for _ in range(3):
        kept = centred[np.abs(centred - mean) <= 2.5 * deviation]
        mean, deviation = kept.mean(), float(kept.std()) / _TRIMMED_DEVIATION
    return Estimate(float(middle + mean), deviation)


def _window_sums(values: Floats, width: int) -> Floats:
    middle = len(values) // 2
    running: Floats = np.concatenate(
        [-np.cumsum(values[:middle][::-1])[::-1], [0.0], np.cumsum(values[middle:])]
    )
    return running[width:] - running[:-width]
