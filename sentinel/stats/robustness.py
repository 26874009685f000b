"""How much a k-NN vote suffers from biased label noise.

Kushmerick, "Robustness Analyses of Instance-Based Collaborative Recommendation", ECML 2002. A share
`beta` of binary labels is redrawn, and comes out positive with chance `mu`: 1 is a push and 0 a nuke.
`positive_share` is the chance that a query's true class is positive. The forecasts assume that all
k neighbours share the query's true class, so they are estimates and not guarantees.

Shares may be numbers or arrays that broadcast together; numbers give a numpy scalar.
"""

from typing import Literal

import numpy as np
from scipy.special import betainc

from sentinel.records import Floats

Shares = float | Floats
Ties = Literal["fair", "positive", "negative", "printed"]

# The chance that a true positive, and a true negative, loses a tied vote. The paper's own sums
# ("printed") let both win, which no classifier can do.
_TIE_LOSSES = {"fair": (0.5, 0.5), "positive": (0.0, 1.0), "negative": (1.0, 0.0), "printed": (0.0, 0.0)}
_BISECTIONS = 50


def effective_noise(beta: Shares, mu: Shares, positive_share: Shares) -> Shares:
    """The share of all labels that end up wrong.

    >>> effective_noise(0.5, mu=1.0, positive_share=0.25)
    0.375
    """
    return beta * (mu + positive_share - 2 * mu * positive_share)


def fakes_needed(beta: Shares, real: Shares) -> Floats:
    """How many fakes make up a share `beta` beside `real` honest items: infinitely many for 1.

    >>> float(fakes_needed(0.75, real=100))
    300.0
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.less(beta, 1), np.divide(beta * real, 1 - beta), np.inf)[()]


def _outvoted(k: int, wrong: Shares, tie_loss: float) -> Floats:
    """The chance of losing a vote of k, when each neighbour is mislabelled with chance `wrong`."""

    def at_least(count: int) -> Floats:
        chance: Floats = betainc(count, k - count + 1, wrong)
        return chance

    beaten = at_least(k // 2 + 1)
    return beaten if k % 2 else (1 - tie_loss) * beaten + tie_loss * at_least(k // 2)


def expected_error(k: int, beta: Shares, mu: Shares, positive_share: Shares, ties: Ties = "fair") -> Floats:
    """Theorem 2, with a rule for who wins a tied vote. An odd k has no ties.

    >>> round(float(expected_error(10, beta=1.0, mu=0.5, positive_share=0.5)), 3)
    0.5
    >>> round(float(expected_error(10, beta=1.0, mu=0.5, positive_share=0.5, ties="printed")), 3)
    0.377
    """
    positive_loss, negative_loss = _TIE_LOSSES[ties]
    missed = _outvoted(k, beta * (1 - mu), positive_loss)
    invented = _outvoted(k, beta * mu, negative_loss)
    return positive_share * missed + (1 - positive_share) * invented


def breaking_share(k: int, mu: Shares, positive_share: Shares, budget: float, ties: Ties = "fair") -> Floats:
    """The least `beta` whose error exceeds the budget, or 1 if none does.

    >>> round(float(breaking_share(1, mu=1.0, positive_share=0.5, budget=0.1)), 6)
    0.2
    """
    shape = np.broadcast(mu, positive_share).shape
    safe, broken = np.zeros(shape), np.ones(shape)
    # The error never falls as beta grows.
    for _ in range(_BISECTIONS):
        middle = (safe + broken) / 2
        over = expected_error(k, middle, mu, positive_share, ties) > budget
        safe, broken = np.where(over, safe, middle), np.where(over, middle, broken)
    return broken[()]


def headroom(
    k: int, real: Shares, fakes: Shares, mu: Shares, positive_share: Shares, budget: float
) -> Floats:
    """How many more fakes break the error budget: 0 if it is broken, infinity if no number would.

    >>> float(headroom(1, real=90, fakes=10, mu=1.0, positive_share=0.5, budget=0.1))
    13.0
    """
    tolerated = np.floor(fakes_needed(breaking_share(k, mu, positive_share, budget), real))
    more: Floats = np.maximum(tolerated + 1 - fakes, 0.0)
    return more


def smallest_k(
    beta: float, mu: float, positive_share: float, budget: float, ties: Ties = "fair", limit: int = 1000
) -> int | None:
    """The fewest neighbours whose error is within the budget, or None if none up to `limit` is.

    A larger k is not always better: once a class has lost its local majority, it only loses harder.

    >>> smallest_k(0.3, mu=1.0, positive_share=0.5, budget=0.05)
    9
    """
    meets = (k for k in range(1, limit + 1) if expected_error(k, beta, mu, positive_share, ties) <= budget)
    return next(meets, None)
