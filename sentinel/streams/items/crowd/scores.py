"""How each worker's labels compare with the consensus."""

import numpy as np

from sentinel.records import Rows
from sentinel.streams.items.crowd.arrays import LISTED_CONFUSIONS, Pairs

# About twice the items outside a worker's commonest class.
_FEWEST_UNLIKE = 5


def score(workers: Rows, worker: Rows, said: Rows, truth: Rows) -> None:
    """Fill in the workers' scores, from labels and their items' consensus.

    Quality is 1 for a worker who is always right, and 0 for one whose labels do not depend on the item,
    however unequal the classes are. With two classes it is Youden's J.
    """
    size, given = len(workers), np.bincount(worker, minlength=len(workers))
    labels = np.maximum(given, 1)
    # The classes that each worker met and said, numbered together.
    pairs = Pairs(np.r_[worker, worker], np.r_[truth, said])
    of_truth, of_said = np.split(pairs.of_label, 2)
    met, named = (np.bincount(each, minlength=len(pairs)) for each in (of_truth, of_said))
    by_chance, alike = (np.bincount(pairs.worker, met * each, size) / labels**2 for each in (named, met))
    accuracy = np.bincount(worker, said == truth, size) / labels
    workers["scored"], workers["accuracy"] = given > 0, accuracy
    # With nearly all items of one class, a habit cannot be told from skill.
    quality = np.clip((accuracy - by_chance) / np.maximum(1 - alike, 1e-9), -1, 1)
    workers["quality"] = np.where(given * (1 - alike) >= _FEWEST_UNLIKE, quality, np.nan)

    errors = Pairs(of_truth[said != truth], said[said != truth])
    counts, of_worker = np.bincount(errors.of_label), pairs.worker[errors.worker]
    order = np.lexsort((-counts, of_worker))
    rank = np.arange(len(order)) - of_worker[order].searchsorted(of_worker[order])
    # One error is no pattern.
    listed = (rank < LISTED_CONFUSIONS) & (counts[order] > 1)
    order, place = order[listed], (of_worker[order][listed], rank[listed])
    workers["confused_share"] = 0
    workers["confused"][place] = np.c_[errors.said[order], pairs.said[errors.worker[order]]]
    workers["confused_share"][place] = counts[order] / met[errors.worker[order]]
