"""Medians, a spread and a straight line that outliers hardly move."""

from typing import NamedTuple

import numpy as np

from sentinel.records import Floats

# A normal law's deviation, in the size that 60% of its values stay below.
_SHARE, _DEVIATIONS = 0.6, 1.2
_SAMPLED = 2000
_REWEIGHINGS = 3


class Line(NamedTuple):
    intercept: float
    slope: float
    # The spread of what it does not explain.
    left: float


def size_at(values: Floats, share: float) -> float:
    """The size that this share of the values stay below, from an even sample of them."""
    sizes = np.abs(values[:: len(values) // _SAMPLED + 1])
    place = int(share * len(sizes))
    return float(np.partition(sizes, place)[place])


def spread(values: Floats) -> float:
    """A deviation about zero that ignores the largest 40% of the values."""
    return _DEVIATIONS * size_at(values, _SHARE)


def row_medians(table: Floats, fewest: int = 1) -> Floats:
    """Of the numbers that are not NaN, if there are so many. `nanmedian` is slower, and warns of the rest.

    >>> row_medians(np.array([[1, np.nan, 4], [np.nan, np.nan, 2]]), fewest=2).tolist()
    [2.5, nan]
    """
    counts, medians = np.count_nonzero(~np.isnan(table), axis=1), np.full(len(table), np.nan)
    rows, ordered = np.flatnonzero(counts >= fewest), np.sort(table, axis=1)
    medians[rows] = (ordered[rows, (counts[rows] - 1) // 2] + ordered[rows, counts[rows] // 2]) / 2
    return medians


def fit_line(x: Floats, y: Floats, weight: Floats) -> Line:
    """Weighted least squares in which outliers count less and less (Huber).

    >>> x, y = np.arange(20.0), 2 * np.arange(20.0) + 1 + 500 * (np.arange(20) == 7)
    >>> round(fit_line(x, y, np.ones(20)).slope, 1)
    2.0
    """
    robust = weight
    for _ in range(_REWEIGHINGS + 1):
        centre, mean = robust @ x / robust.sum(), robust @ y / robust.sum()
        slope = float((robust * (x - centre)) @ (y - mean) / max(robust @ (x - centre) ** 2, 1e-300))
        left = y - mean - slope * (x - centre)
        robust = weight / np.maximum(np.abs(left) / (spread(left) + 1e-9), 1.0)
    return Line(mean - slope * centre, slope, spread(left))
