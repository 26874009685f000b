"""What an item's numeric features say of its class, by linear discriminant analysis of the other items.

The forest learns single labels as they come, and a tree reads few features. This weighs an item's labels
together and reads all features at once, which tells more where items are few and features many.
"""

from typing import NamedTuple

import numpy as np

from sentinel.records import Floats, Rows
from sentinel.stats.forest.arrays import Values, widened
from sentinel.streams.items.crowd.arrays import ByClass, shares

# Items are dealt into this many folds, and each fold is judged by a model of the rest.
_FOLDS = 5
_FEWEST_ITEMS = 32
# The work grows with the cube of the number of features.
_MOST_FEATURES = 1024
# In spreads from the median. One wild value must not set a feature's variance.
_FARTHEST = 4.0
# For each feature, this many items are taken to have shown no correlation. Few items show many by chance.
_ASSUMED_ITEMS = 1 / 3


class Discriminant(NamedTuple):
    columns: Rows  # those that it reads
    centres: Floats
    spreads: Floats
    slopes: Floats  # [fold, column, class]
    offsets: Floats  # [fold, class]
    usual: Floats  # each class's share of the items


def untrained() -> Discriminant:
    none = np.zeros(0)
    return Discriminant(
        np.zeros(0, np.intp), none, none, np.zeros((_FOLDS, 0, 0)), np.zeros((_FOLDS, 0)), none
    )


def _standardised(values: Values, centres: Floats, spreads: Floats) -> Floats:
    scores: Floats = np.nan_to_num(np.clip((values - centres) / spreads, -_FARTHEST, _FARTHEST))
    return scores


def trained(values: Values, serials: Rows, truth: ByClass, spreads: Floats, usable: Rows) -> Discriminant:
    """By item, `truth` is what its labels say, times how much it may teach. By column, `usable` is a mask."""
    columns = np.flatnonzero(usable & np.isfinite(values).any(0))[:_MOST_FEATURES]
    if not len(columns) or truth.sum() < _FEWEST_ITEMS:
        return untrained()
    values, spreads = values[:, columns], spreads[columns]
    centres = np.nanmedian(np.where(np.isfinite(values), values, np.nan).astype(float), axis=0)
    scores, weights = _standardised(values, centres, spreads), truth.astype(float)

    def moments(rows: Rows | slice) -> list[Floats]:
        own, weight = scores[rows], weights[rows]
        return [weight.sum(0), own.T @ weight, (own.T * weight.sum(1)) @ own]

    whole, slopes, offsets = moments(slice(None)), [], []
    assumed = _ASSUMED_ITEMS * len(columns)
    for fold in range(_FOLDS):
        sizes, sums, products = map(np.subtract, whole, moments(serials % _FOLDS == fold))
        means = sums / (sizes + 1)
        scatter = products - means @ sums.T + assumed * np.eye(len(columns))
        slopes.append(np.linalg.solve(scatter / (sizes.sum() + assumed), means))
        offsets.append(-(means * slopes[-1]).sum(0) / 2)
    usual = (whole[0] + 1) / (whole[0] + 1).sum()
    return Discriminant(columns, centres, spreads, np.array(slopes), np.array(offsets), usual)


def linear_votes(model: Discriminant, values: Values, serials: Rows, classes: int) -> Floats:
    """[item, class]: the logarithm of how much likelier the class is with these values than overall."""
    votes = np.zeros((len(values), len(model.usual)))
    if len(model.columns):
        folds = serials % _FOLDS
        scores = _standardised(values[:, model.columns], model.centres, model.spreads)
        for fold in set(folds.tolist()):
            votes[folds == fold] = scores[folds == fold] @ model.slopes[fold] + model.offsets[fold]
        # As in the forest's vote, one item in ten is taken to look like any class.
        votes = np.log(0.9 * shares(votes + np.log(model.usual)) / model.usual + 0.1)
        votes[np.isnan(values[:, model.columns]).all(1)] = 0.0
    return widened(votes, 1, classes)
