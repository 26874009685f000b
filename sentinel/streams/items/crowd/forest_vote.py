"""What an item's features say of its class, apart from its own labels.

The forest has been taught those labels and would only repeat them, so they are taken out of its counts.
"""

import numpy as np

from sentinel.records import Floats
from sentinel.stats.compiled import inner, kernel
from sentinel.stats.forest.arrays import CHALLENGERS, NONE, Trees, Values
from sentinel.stats.forest.growth import descend

# A tree votes from the deepest node that holds this much weight of other items. Its last cuts were chosen to
# fit the item's own labels, so a smaller node would repeat them.
_FEWEST = 32.0


@inner
def _same(one: Values, other: Values) -> bool:
    for column in range(len(one)):
        if one[column] != other[column] and not (np.isnan(one[column]) and np.isnan(other[column])):
            return False
    return True


@inner
def _vote_of_others(forest: Trees, values: Values, given: float) -> Floats:
    classes, voters = forest.counts.shape[2], len(forest.trees) - CHALLENGERS
    own, near = np.zeros(classes), np.zeros(classes)
    descend(forest, values)
    slot, total = forest.nodes[0, forest.trees[0]["leaf"]]["newest"], 0.0
    # Other items may have the same features, and their labels do count.
    while slot != NONE and total < given:
        if _same(forest.values[slot], values):
            own[forest.items[slot]["label"]] += forest.items[slot]["weight"]
            total += forest.items[slot]["weight"]
        slot = forest.links[0, slot]["older"]
    rest = forest.nodes[0, 0]["total"] - total
    if rest < _FEWEST:
        return near
    for tree in range(voters):
        at = forest.trees[tree]["leaf"]
        while at and forest.nodes[tree, at]["total"] - total < _FEWEST:
            at = forest.nodes[tree, at]["parent"]
        weight = voters * max(forest.nodes[tree, at]["total"] - total, _FEWEST)
        for label in range(classes):
            near[label] += max(forest.counts[tree, at, label] - own[label], 0.0) / weight
    for label in range(classes):
        overall = max(forest.counts[0, 0, label] - own[label], 1.0) / rest
        near[label] = np.log(0.9 * near[label] / overall + 0.1)
    return near


@kernel
def forest_votes(forest: Trees, rows: Values, given: Floats) -> Floats:
    """[item, class]: the logarithm of how much commoner the class is near these values than overall.

    `given` is how many labels each item has.
    """
    votes = np.zeros((len(rows), forest.counts.shape[2]))
    for at in range(len(rows)):
        for label, nats in enumerate(_vote_of_others(forest, rows[at], given[at])):
            votes[at, label] = nats
    return votes
