"""Kushmerick's Theorem 1: a lower bound on the chance that a k-NN's error stays below ε.

The proof cuts the space into M cells, and asks that each holds enough good items (*dense*) and few
enough bad ones (*sparse*). Each of those chances is at least 1 − M·Σ(terms). M overflows a double at
once, so only the logarithm of M·Σ is kept.

Departures from the paper: Lemma 1 is followed where section 3 swaps Φ₂'s arguments, the dense sum ends
at ⌈k/2⌉ − 1, and each factor is clamped at zero, because two negative factors multiply to a huge
positive "probability". The sparse sum is taken in the limit ρ → 0, where no term is negative. That
changes no bound: one of its terms is 1, so the factor is 0 whenever it has any terms.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, xlog1py, xlogy

from sentinel.records import Floats


class WorstCase(NamedTuple):
    """Natural logarithms: of M, and of what each factor subtracts from 1."""

    log_cells: float
    log_dense_risk: float
    log_sparse_risk: float

    @property
    def bound(self) -> float:
        dense, sparse = (-math.expm1(min(risk, 0.0)) for risk in (self.log_dense_risk, self.log_sparse_risk))
        return abs(dense * sparse)

    @property
    def vacuous(self) -> bool:
        """The theorem then says only that a probability is at least zero."""
        return max(self.log_dense_risk, self.log_sparse_risk) >= 0


def cells_per_axis(dimensions: int, epsilon: Fraction, boundary: Fraction) -> int:
    """⌈√d / α⌉ with α = ε / 4LB, in exact arithmetic. `boundary` is the product LB.

    >>> cells_per_axis(22, Fraction(1, 4), Fraction(1))
    76
    """
    return math.isqrt(math.ceil(dimensions * (4 * boundary / epsilon) ** 2) - 1) + 1


def _log_peak(successes: Floats, trials: int, least_chance: float) -> Floats:
    """Φ₂: the binomial probability of each count, at the likeliest chance that is allowed."""
    chance = np.maximum(successes / max(trials, 1), least_chance)
    ways = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
    logs: Floats = ways + xlogy(successes, chance) + xlog1py(trials - successes, -chance)
    return logs


def _sum_of_peaks(trials: int) -> float:
    """Σ Φ₂(0, s, trials). For many trials, its expansion √(πt/2) + 2/3 is off by less than 1/√t."""
    if trials > 100_000:
        return math.sqrt(math.pi * trials / 2) + 2 / 3
    return float(np.exp(_log_peak(np.arange(trials + 1.0), trials, 0.0)).sum())


def _log_sparse_sum(k: int, bad: int) -> float:
    """Φ₃ over ⌊k/2⌋ < r + s ≤ bad. The sum over all r and s has a closed form, which avoids bad² terms."""
    if bad <= k // 2:
        return -math.inf
    total = bad + _sum_of_peaks(bad)
    for together in range(k // 2 + 1):
        total -= _sum_of_peaks(together) * math.exp(_log_peak(np.array(float(together)), bad, 0.0))
    return math.log(total)


def worst_case(
    k: int, items: int, noise: Fraction, dimensions: int, epsilon: Fraction, boundary: Fraction = Fraction(1)
) -> WorstCase:
    """The bound for `items` training items, of which a share `noise` is mislabelled.

    >>> worst_case(10, 8124, Fraction(1, 10), dimensions=22, epsilon=Fraction(1, 4)).vacuous
    True
    """
    bad = math.ceil(noise * items)
    log_cells = dimensions * math.log(cells_per_axis(dimensions, epsilon, boundary))
    least_mass = math.exp(math.log(epsilon / 4) - log_cells)
    too_few = np.arange(min(math.ceil(k / 2), items - bad + 1), dtype=float)
    dense = float(logsumexp(_log_peak(too_few, items - bad, least_mass)))
    return WorstCase(log_cells, log_cells + dense, log_cells + _log_sparse_sum(k, bad))
