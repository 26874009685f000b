"""A histogram's overfull bins.

Dolev, Leshem and Yagel, Algorithm 2, compare each bin with a fitted normal. Honest fleets are seldom
normal, so here a bin must also stand above its own neighbours by more than any smooth mode would.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sentinel.records import Floats
from sentinel.stats.compiled import inner, kernel

# Runs of this many bins are tested, since liars need not agree to within one bin.
_WIDTHS = (1, 2, 4, 8)
# The narrowest honest mode, as a share of the densest part's deviation.
_NARROWEST_MODE = 0.35


@kernel
def normal_share(low: float, high: float, mean: float, deviation: float) -> float:
    """The share of a normal population between two values."""
    scale = deviation * math.sqrt(2.0)
    return 0.5 * (math.erfc((low - mean) / scale) - math.erfc((high - mean) / scale))


@kernel
def log_tail_bound(observed: float, expected: float, trials: float) -> float:
    """Chernoff's bound on the log chance that a binomial share reaches `observed`.

    Unlike the exact tail it takes fractional counts, which forgetting makes, and it errs towards silence.
    """
    if observed <= expected:
        return 0.0
    rest = (1 - observed) * math.log((1 - observed) / (1 - expected)) if observed < 1 else 0.0
    return -trials * (observed * math.log(observed / expected) + rest)


@inner
def _is_near_normal(shares: Floats, mean: float, deviation: float, trials: float) -> bool:
    """Whether moving a few hundredths of the votes, besides what chance moves, would make them normal."""
    distance, step = 0.0, max(int(deviation / 2), 1)
    for first in range(0, len(shares), step):
        observed = 0.0
        for index in range(first, min(first + step, len(shares))):
            observed += shares[index]
        distance += abs(observed - normal_share(first, first + step, mean, deviation)) / 2
    return distance < min(0.04 + 1.2 / math.sqrt(trials), 0.1)


@kernel
def find_overfull(
    shares: Floats,
    mean: float,
    deviation: float,
    densest: float,
    trials: float,
    least_excess: float,
    risk: float,
    excess: NDArray[np.float64],
) -> None:
    """Set `excess` to each overfull bin's share beyond its expectation, and to zero elsewhere.

    `mean`, `deviation` and the deviation of the `densest` part are in bins, and `trials` is the number
    of independent votes. The chance of any false flag
    is at most `risk`, by Bonferroni's correction over all the runs tested.
    """
    count = len(shares)
    normal = _is_near_normal(shares, mean, deviation, trials)
    narrowest = 0.8 * deviation if normal else _NARROWEST_MODE * densest
    threshold = math.log(risk / (count * len(_WIDTHS)))
    for index in range(count):
        excess[index] = 0.0
    while True:
        least, start, length, level = threshold, 0, 0, 0.0
        for width in _WIDTHS:
            flank = max(width, 2)
            distance = 1 + (width + flank) / 2
            curvature = math.exp(min(0.5 * (distance / narrowest) ** 2, 50.0))
            for first in range(flank + 1, count - width - flank):
                observed = left = right = 0.0
                for index in range(first, first + width):
                    observed += shares[index] if excess[index] == 0.0 else -1.0
                if observed < least_excess:
                    continue
                for index in range(flank):
                    left += shares[first - 2 - index] - excess[first - 2 - index]
                    right += shares[first + width + 1 + index] - excess[first + width + 1 + index]
                # At the edge of a skewed population only the inner side says what to expect.
                beside = max(0.5 * (left + right), 0.0 if normal else 0.8 * max(left, right)) * width / flank
                expected = max(beside * curvature, normal_share(first, first + width, mean, deviation))
                if observed - beside < least_excess:
                    continue
                chance = log_tail_bound(observed, max(expected, least_excess / 6), trials)
                if chance < least:
                    least, start, length, level = chance, first, width, beside / width
        if length == 0:
            return
        for index in range(start, start + length):
            excess[index] = max(shares[index] - level, 1e-12)
