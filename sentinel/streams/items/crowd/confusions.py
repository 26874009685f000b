"""How each worker's labels depend on the true class: Dawid and Skene's model (1979), with a shared prior.

Dawid and Skene give each worker a free confusion matrix, which takes some dozens of labels a class. Here a
worker is first taken to attend to a share of its items, on which it errs as the whole crowd does, and to
guess the rest (as in MACE, by Hovy and others, 2013). Its own counts then outgrow that prior.
"""

from typing import NamedTuple

import numpy as np

from sentinel.records import Rows
from sentinel.streams.items.crowd.arrays import ByClass, Pairs, sums_by

# The share of its items that a worker is taken to attend to, and how many labels that guess is worth.
USUAL_ATTENTION, _ATTENTION_LABELS = 0.8, 4.0
# How often an attentive worker is taken to be right, and how many labels of each class that is worth.
# With many classes it is worth at least two for each, or a single error would look like the crowd's habit.
_USUAL_ACCURACY, _SHARED_LABELS = 0.8, 8.0
# How many labels of each class a worker's prior is worth.
_PRIOR_LABELS = 8.0
# A guess falls on each class alike, but for those with less than this share of the labels.
_COMMON_SHARE = 0.02


class Confusions(NamedTuple):
    shared: ByClass  # [said, truth]: the chance that an attentive worker says it
    guesses: ByClass  # [said]; 0 for a class that the fit did not see
    # For each pair of a worker and what it said: the key, and its chance.
    keys: Rows
    chances: ByClass  # [pair, truth]


def unfitted() -> Confusions:
    table, row = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
    return Confusions(table, row, np.zeros(0, np.int64), table)


def guesses_of(said: Rows, classes: int) -> ByClass:
    capped = np.minimum(np.bincount(said, minlength=classes) / len(said), _COMMON_SHARE)
    guesses: ByClass = (capped / capped.sum()).astype(np.float32)
    return guesses


def usual_confusion(guesses: ByClass) -> ByClass:
    """[said, truth], before anything is learned."""
    return (_USUAL_ACCURACY * np.eye(len(guesses)) + (1 - _USUAL_ACCURACY) * guesses[:, None]).astype(
        np.float32
    )


def refitted(
    pairs: Pairs, truth: ByClass, others: ByClass, weight: ByClass, earlier: Confusions, attention: ByClass
) -> tuple[Confusions, ByClass, ByClass]:
    """One round: the new confusions, each worker's attention, and each label's chance under each class.

    By label, `truth` is its item's likely class, `others` is that without the label itself, and `weight` is
    how much it may teach. A label's chance leaves its own count out, so that no label confirms itself.
    """
    pair, workers, guesses = pairs.of_label, len(attention), earlier.guesses
    worker, said = pairs.worker[pair], pairs.said[pair]
    labels, shared_labels = (
        np.bincount(worker, weight, workers),
        max(_SHARED_LABELS, 2 / float(guesses @ guesses)),
    )

    attentive = others * earlier.shared[said] * attention[worker, None]
    attentive *= (weight / (attentive.sum(1) + (1 - attention[worker]) * guesses[said]))[:, None]
    shared = sums_by(said, attentive, len(guesses)) + shared_labels * usual_confusion(guesses)
    # Until a class has really come, its items are others' errors. They must not define what it looks like.
    np.fill_diagonal(shared, shared.max(0))
    shared /= shared.sum(0)
    attended = np.bincount(worker, attentive.sum(1), workers)
    attention = ((attended + _ATTENTION_LABELS * USUAL_ATTENTION) / (labels + _ATTENTION_LABELS)).astype(
        np.float32
    )

    share, own = attention[pairs.worker, None], truth * weight[:, None]
    counts = sums_by(pair, own, len(pairs))
    totals = sums_by(pairs.worker, counts, workers)[pairs.worker] + _PRIOR_LABELS
    counts += _PRIOR_LABELS * (share * shared[pairs.said] + (1 - share) * guesses[pairs.said, None])
    chances = np.maximum(counts[pair] - own, 1e-6) / (totals[pair] - own)
    return Confusions(shared, guesses, pairs.keys, counts / totals), attention, chances
