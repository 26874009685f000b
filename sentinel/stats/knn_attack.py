"""Kushmerick's experiment: attack a plain k-NN with fake items, and measure its error.

Each trial splits the data at random into real, fake and test parts, draws βR/(1−β) items from the fake
part, redraws their labels with bias μ, and classifies the test part by an unweighted Euclidean vote.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sentinel.records import Floats
from sentinel.stats.robustness import Ties, fakes_needed

Points = NDArray[np.float32]
Labels = NDArray[np.bool_]
# Gives a trial its points and their classes.
Draw = Callable[[np.random.Generator], tuple[Points, Labels]]

_MOST_TESTED = 500
_TIE_VOTE = {"fair": 0.5, "printed": 0.5, "positive": 1.0, "negative": 0.0}


class Measured(NamedTuple):
    errors: Floats  # by trial, mu and beta
    positive_shares: Floats  # of each trial's test part
    real: int  # the most real items in a trial


def _trial(
    points: Points,
    labels: Labels,
    k: int,
    counts: Sequence[int],
    mus: Sequence[float],
    real: int,
    tie_vote: float,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    order = rng.permutation(len(points))
    tested = min(len(points) // 3, _MOST_TESTED)
    test, spare = order[:tested], order[tested + real :]
    # Where the fake part is too small, its items are used again, each time with a new label.
    trained = np.r_[order[tested : tested + real], np.resize(spare, max(counts))]
    distances = ((points**2).sum(axis=1) - 2 * points[test] @ points.T)[:, trained]
    # Equal distances are common among categories, and must favour neither the real items nor the fakes.
    distances = distances + 1e-4 * rng.random(len(trained))
    chances = rng.random(len(trained))
    errors = np.empty((len(mus), len(counts)))
    for column, fakes in enumerate(counts):
        nearest = np.argpartition(distances[:, : real + fakes], k - 1, axis=1)[:, :k]
        for row, mu in enumerate(mus):
            votes = np.where(nearest < real, labels[trained[nearest]], chances[nearest] < mu).sum(axis=1)
            positive = np.where(2 * votes == k, tie_vote, 2 * votes > k)
            errors[row, column] = np.abs(positive - labels[test]).mean()
    return errors, float(labels[test].mean())


def measure_attack(
    draw: Draw,
    k: int,
    betas: Sequence[float],
    mus: Sequence[float],
    *,
    real: int,
    trials: int,
    seed: int,
    ties: Ties = "fair",
) -> Measured:
    """`real` shrinks to a third of the data where that is less. The data needs at least 3k points."""
    rng = np.random.default_rng(seed)
    errors, shares, most = np.empty((trials, len(mus), len(betas))), np.empty(trials), 0
    for trial in range(trials):
        points, labels = draw(rng)
        used = max(min(real, len(points) // 3), k)
        counts = [round(float(fakes_needed(beta, used))) for beta in betas]
        errors[trial], shares[trial] = _trial(points, labels, k, counts, mus, used, _TIE_VOTE[ties], rng)
        most = max(most, used)
    return Measured(errors, shares, most)
