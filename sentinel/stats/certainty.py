"""How much of a class's share survives the removal of every label that may be corrupt.

Dolev, Leshem and Yagel, "Purifying Data by Machine Learning with Certainty Levels", Algorithm 3.
"""

import math

from sentinel.stats.compiled import kernel


@kernel
def certainty(count: float, total: float, corrupt: float) -> float:
    """A lower bound on a class's true share of a bin or leaf, if at most `corrupt` items (ξ) lie.

    The paper's (count − ξ)/N can be negative, and is undefined for an empty bin; both give 0 here.
    It is not a probability of being right: two classes sum to 1 − 2ξ/N.

    >>> certainty(56.0, 64.0, 8.0), certainty(3.0, 64.0, 8.0), certainty(0.0, 0.0, 8.0)
    (0.75, 0.0, 0.0)
    """
    return max(count - corrupt, 0.0) * (1.0 / max(total, 1e-300))


@kernel
def likely_corrupt(total: float, corruption: float) -> float:
    """ξ for `total` items of which a share is corrupt: the binomial mean and one deviation more.

    The paper's constant ξ fades as a stream grows, and a bare share would mute no small leaf.

    >>> likely_corrupt(100.0, 0.1)
    13.0
    """
    return total * corruption + math.sqrt(total * corruption * (1.0 - corruption))
