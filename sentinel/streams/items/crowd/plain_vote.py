"""What the labels say when they are only counted, which holds the fitted model to them.

A model that is fitted to its own consensus can settle on any story, such as that most workers lie, or that
they mean another class than they say. Nothing here depends on the workers' confusions.
"""

import numpy as np

from sentinel.records import Rows
from sentinel.streams.items.crowd.arrays import ByClass, Pairs, shares, sums_by

# The plain vote's share of what teaches or judges a worker, and what one label is worth in it.
_SHARE, _NATS = 0.2, 2.0
# The rounds in which the classes' shares are counted. Without them, errors would swell a rare class.
_ROUNDS = 4
# A worker is taken to have met this many more items of each class.
_ASSUMED_ITEMS = 2.0


def _tallies(said: Rows, weight: ByClass, classes: int) -> ByClass:
    """[label, class]: each label's weight, in its own class's column."""
    tallies = np.zeros((len(said), classes), np.float32)
    tallies[np.arange(len(said)), said] = weight
    return tallies


def variety(pairs: Pairs) -> ByClass:
    """By label: near 0 if its worker says nothing else, and 1 if it does half as often as the crowd."""
    worker, said = pairs.worker[pairs.of_label], pairs.said[pairs.of_label]
    own = np.bincount(pairs.of_label)[pairs.of_label] / (np.bincount(worker)[worker] + 1)
    usual = np.bincount(said)[said] / (len(said) + 1)
    weight: ByClass = np.minimum(2 * (1 - own) / (1 - usual), 1).astype(np.float32)
    return weight


def has_witnesses(item: Rows, worker: Rows, workers: int) -> Rows:
    """By worker: whether it has met two others. Of two who only meet each other, either may be wrong."""
    others, partner = np.bincount(item)[item] - 1, np.bincount(item, worker)[item] - worker
    met, last = others > 0, np.zeros(workers)
    last[worker[met]] = partner[met]
    return np.bincount(worker, (others > 1) | (met & (partner != last[worker])), workers) > 0


def votes(
    item: Rows, said: Rows, believed: ByClass, varied: ByClass, items: int, classes: int
) -> tuple[ByClass, ByClass]:
    """The chance of each class: by item, and by label with that label left out.

    An item's labels share its vote by their `varied`, so that a worker who always says the same has none.
    """
    weight = believed * varied
    weight *= (_NATS * np.bincount(item, believed) / (np.bincount(item, weight) + 1e-6))[item]
    own = _tallies(said, weight, classes)
    nats = sums_by(item, own, items)
    chances = shares(nats)
    for _ in range(_ROUNDS):
        prior = np.log(chances.sum(0) + 1)
        chances = shares(nats + prior)
    return chances, shares(nats[item] - own + prior)


def class_mix(item: Rows, worker: Rows, said: Rows, believed: ByClass, classes: int) -> ByClass:
    """[label, class]: how much commoner the class is among its worker's items than among all.

    Items are often handed out class by class. A worker who then says one class is not answering from habit.
    Its co-workers' labels tell which it was. Their errors even the shares out, which squaring undoes.
    """
    own = _tallies(said, believed, classes)
    beside = sums_by(item, own, item.max() + 1)[item] - own
    met = sums_by(worker, beside / np.maximum(beside.sum(1, keepdims=True), 1), worker.max() + 1)
    usual = (met.sum(0) + 1) / (met.sum() + classes)
    mix: ByClass = (((met + _ASSUMED_ITEMS) / (met.sum(1, keepdims=True) * usual + _ASSUMED_ITEMS)) ** 2)[
        worker
    ]
    return mix


def joined(fitted: ByClass, plain: ByClass) -> ByClass:
    return (1 - _SHARE) * fitted + _SHARE * plain


def given(chances: ByClass, mix: ByClass) -> ByClass:
    """The chances of each class, for an item that is known to be this worker's."""
    weights = chances * mix
    weights /= weights.sum(1, keepdims=True)
    return weights
