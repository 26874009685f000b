"""Which workers lie, when, and together with whom.

A liar avoids the true class. Each label is a likelihood ratio between such a worker and a weak but honest
one, who guesses at least half of the time. So weakness alone does not add up, however long it lasts.
"""

import math

import numpy as np

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner, kernel
from sentinel.streams.items.crowd.arrays import ByClass, Pairs, sums_by
from sentinel.streams.items.crowd.confusions import Confusions

# How often a liar gives the true class all the same.
_SLIPS = 0.05
# The share of its items that the honest worker attends to: as many as this one has, within these bounds.
_LEAST_ATTENTION, _MOST_ATTENTION = 0.2, 0.5
# The chances that a worker lies from its first label, and that it begins or ceases with any other.
_LIARS, _SWITCH = 0.03, 0.001
# The fewest labels that show what a worker means by a class, or that it shares its lies.
_FEWEST = 4.0
# The likelihood ratio below which other labels bear a label out. A tie among them gives about 1.
_BORNE_OUT = 0.8


def if_lying(said: Rows, guesses: ByClass) -> ByClass:
    """[label, truth]: the chance that a liar says this."""
    chances: ByClass = (1 - _SLIPS) * guesses[said, None] / np.maximum(1 - guesses, guesses[said, None])
    chances[np.arange(len(said)), said] = _SLIPS
    return chances


def lie_nats(
    meant: Rows, others: ByClass, even: ByClass, attention: ByClass, confusions: Confusions
) -> ByClass:
    """By label, the evidence that its worker lies. `others` is its item's consensus without it.

    `even` is the same if all classes were equally common. A label that is borne out there speaks for its
    worker, so that the first labels of a class that was rare are not taken for lies.
    """
    shared, guesses, *_ = confusions
    share = np.minimum(np.maximum(attention, _LEAST_ATTENTION), _MOST_ATTENTION)
    liar, attentive, guessed = if_lying(meant, guesses), shared[meant], (1 - share) * guesses[meant]
    ratio, even_ratio = (
        ((each * liar).sum(1) + 1e-9) / (share * (each * attentive).sum(1) + guessed)
        for each in (others, even)
    )
    nats: ByClass = np.log(np.where(even_ratio < _BORNE_OUT, np.minimum(ratio, even_ratio), ratio))
    return nats


def habit_nats(pairs: Pairs, meant: Rows, others: ByClass, checked: ByClass, shared: ByClass) -> ByClass:
    """By label, the evidence that its worker says this class at a rate of its own, whatever the item.

    That rate is capped near an attentive worker's on the same items. Otherwise a worker who is sent one
    class, and is more or less often right than the crowd, would look as if it had a habit.
    """
    worker = pairs.worker[pairs.of_label]
    expected = sums_by(worker, others * checked[:, None], worker.max() + 1)
    commonest = (expected * shared[expected.argmax(1)]).sum(1) + 1e-6
    most = (expected[worker] * shared[meant]).sum(1) / commonest[worker] * shared[meant, meant] + 1e-6
    habit = np.minimum(np.bincount(pairs.of_label)[pairs.of_label] / np.bincount(worker)[worker], most)
    attentive = (others * shared[meant]).sum(1)
    nats: ByClass = np.log(habit / (_MOST_ATTENTION * attentive + (1 - _MOST_ATTENTION) * habit))
    return nats


@inner
def _carried(odds: float) -> float:
    """The odds of lying, one label later."""
    return (odds * (1 - _SWITCH) + _SWITCH) / (odds * _SWITCH + 1 - _SWITCH)


@kernel
def follow_workers(worker: Rows, nats: Floats, workers: int, ceiling: float) -> tuple[Floats, Floats]:
    """The chance of lying at each label, by a two-state hidden Markov model, and each worker's CUSUM."""
    odds, sums = np.empty(len(nats)), np.zeros(workers)
    earlier, later = np.full(workers, _LIARS / (1 - _LIARS)), np.ones(workers)
    for at in range(len(nats)):
        odds[at] = earlier[worker[at]] * math.exp(nats[at])
        # With no evidence, the chances must not drift towards even.
        if nats[at]:
            earlier[worker[at]] = _carried(odds[at])
        sums[worker[at]] = min(max(sums[worker[at]] + nats[at], 0.0), ceiling)
    for at in range(len(nats) - 1, -1, -1):
        odds[at] *= later[worker[at]]
        if nats[at]:
            later[worker[at]] = _carried(later[worker[at]] * math.exp(nats[at]))
    return odds / (1 + odds), sums


def lying_now(lie_nats: float) -> float:
    """The same chance for a worker's latest label, from its CUSUM."""
    return 1 / (1 + math.exp(-lie_nats) / _SWITCH)


def swaps(pairs: Pairs, others: ByClass, weight: ByClass, workers: int) -> Rows:
    """By worker, two classes that it gives for each other while it is right about the rest, or two zeros."""
    counts = sums_by(pairs.of_label, others * weight[:, None], len(pairs))
    meant, most = counts.argmax(1), counts.max(1)
    clear = (most >= _FEWEST) & (most > counts.sum(1) / 2)
    crossed = clear & (meant != pairs.said)
    right = np.bincount(pairs.worker[clear & ~crossed], minlength=workers)
    twice = np.bincount(pairs.worker[crossed], minlength=workers) == 2
    first, second = np.flatnonzero(crossed & (twice & (right > 0))[pairs.worker]).reshape(-1, 2).T
    mutual = first[(meant[first] == pairs.said[second]) & (meant[second] == pairs.said[first])]
    swapped = np.zeros((workers, 2), np.int32)
    swapped[pairs.worker[mutual]] = np.c_[pairs.said[mutual], meant[mutual]]
    return swapped


def unswapped(said: Rows, swapped: Rows) -> Rows:
    """What each label means. `swapped` has its worker's two classes in each row."""
    return np.where(
        said == swapped[:, 0], swapped[:, 1], np.where(said == swapped[:, 1], swapped[:, 0], said)
    )


def in_ring(labels: Rows, worker: Rows, guesses: ByClass, workers: int) -> Rows:
    """By worker: whether its lies match other liars' labels of the same items, far more than by chance."""
    lies = labels["lying"] > 0.5
    item, said, worker = labels["item"][lies], labels["said"][lies], worker[lies]
    answer = Pairs(item, said).of_label
    beside, alike = np.bincount(item)[item] - 1, np.bincount(answer)[answer] - 1
    # With two classes, all lies match.
    chance = np.minimum(guesses[said] / np.maximum(1 - guesses[said], 0.5), 0.5)
    matched, expected = (np.bincount(worker, each, workers) for each in (alike, beside * chance))
    found: Rows = (
        (matched >= _FEWEST) & (matched > 1.5 * expected) & (matched > expected + 3.5 * expected**0.5)
    )
    return found
