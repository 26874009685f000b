"""The certainty vote (Dolev, Leshem and Yagel, Algorithm 4), and what the forest learns of itself.

The paper averages the leaves' class shares, in which ξ plays no part. Here each leaf gives each class
its certainty, clipped at zero, which mutes small counts. The plain average only breaks ties.
"""

import numpy as np

from sentinel.records import Floats
from sentinel.stats.borrowing import borrowing_kernel
from sentinel.stats.certainty import certainty, likely_corrupt
from sentinel.stats.compiled import inner
from sentinel.stats.forest.arrays import LEAF_SIZES, NONE, SCOUTS, Row, Slots, Trees, Values, wide
from sentinel.stats.forest.growth import descend, plant

# The row of `votes` that holds certainties.
CERTAIN = len(LEAF_SIZES)

# Running estimates rest on about this many items.
_MEMORY = 1000.0
# A label against a vote this lopsided is counted as corrupt, and not as hard.
_CONFIDENT = 0.8
# Scouts must beat the voters by this much an item before their lead grows.
_SCOUT_HANDICAP = 0.03


@borrowing_kernel
def allowance(state: Row, total: float) -> float:
    """ξ for a leaf or bin of this weight: the setting, or else what the estimated corruption implies."""
    xi: float = state["xi"]
    return xi if xi >= 0.0 else likely_corrupt(total, state["corruption"])


@inner
def largest(shares: Floats) -> int:
    best = 0
    for label in range(len(shares)):
        if shares[label] > shares[best]:
            best = label
    return best


@inner
def vote(forest: Trees, values: Values) -> int:
    """Fill `forest.votes` for an item, and return the winning class, or NONE if nothing is known."""
    nodes, counts, votes, state = forest.nodes, forest.counts, forest.votes, forest.state[0]
    voters, classes = len(forest.trees) - SCOUTS, counts.shape[2]
    for level in range(CERTAIN + 1):
        for label in range(classes):
            votes[level, label] = 0.0
    for tree in range(len(forest.trees)):
        at = descend(nodes, tree, wide(0), values)
        forest.trees[tree]["leaf"] = at
        for level in range(CERTAIN):
            while at and nodes[tree, at]["total"] < LEAF_SIZES[level]:
                at = nodes[tree, at]["parent"]
            if level == state["level"]:
                forest.trees[tree]["voter"] = at
            total = np.float64(nodes[tree, at]["total"])
            if tree >= voters or total < 1e-3:
                continue
            part = 1.0 / (total * voters)
            for label in range(classes):
                votes[level, label] += counts[tree, at, label] * part
            if level == state["level"]:
                xi = allowance(state, total)
                for label in range(classes):
                    votes[CERTAIN, label] += (
                        certainty(np.float64(counts[tree, at, label]), total, xi) / voters
                    )
    best, most, plain = NONE, 0.0, 0.0
    for label in range(classes):
        sure, share = votes[CERTAIN, label], votes[state["level"], label]
        if sure > most + 1e-9 or (sure > most - 1e-9 and share > plain):
            best, most, plain = label, sure, share
    return best


@inner
def learn(forest: Trees, values: Values, label: int, weight: float, predicted: int) -> int:
    """Score the last vote against its item's label, then take the item in. Return its slot."""
    votes, state, losses = forest.votes, forest.state[0], forest.losses
    state["misses"] += predicted != label
    if predicted != NONE and votes[state["level"], predicted] >= _CONFIDENT:
        state["confident"] = min(state["confident"] + 1.0, _MEMORY)
        # The first few votes are not allowed to speak for all.
        state["corruption"] += ((predicted != label) - state["corruption"]) / max(state["confident"], 30.0)
    for level in range(CERTAIN):
        # Errors are what counts, but the Brier score tells the sizes apart sooner.
        brier = 1.0 - 2.0 * votes[level, label]
        for share in votes[level]:
            brier += share * share
        losses[level] += (largest(votes[level]) != label) + brier - losses[level] / _MEMORY
    for level in range(CERTAIN):
        if losses[level] < losses[state["level"]]:
            state["level"] = level
    voters, lead = len(forest.trees) - SCOUTS, -_SCOUT_HANDICAP
    for tree in range(len(forest.trees)):
        at = forest.trees[tree]["voter"]
        share = forest.counts[tree, at, label] / max(forest.nodes[tree, at]["total"], 1e-3)
        lead += -share / voters if tree < voters else share / SCOUTS
    state["scouts_lead"] = max(state["scouts_lead"] + min(weight, 1.0) * lead, 0.0)
    slot = plant(forest, values, label, weight)
    forest.items[slot]["missed"] = predicted != label
    return slot


@borrowing_kernel
def predict_and_learn(forest: Trees, rows: Values, labels: Slots, weight: float, shares: Floats) -> None:
    """Vote on each row, then learn it unless its label is NONE.

    Each row of `shares` gets the classes' certainties, then their plain shares, then the winner.
    """
    classes = forest.counts.shape[2]
    for row in range(len(rows)):
        predicted = vote(forest, rows[row])
        for label in range(classes):
            shares[row, label] = forest.votes[CERTAIN, label]
            shares[row, classes + label] = forest.votes[forest.state[0]["level"], label]
        shares[row, 2 * classes] = predicted
        if labels[row] != NONE:
            learn(forest, rows[row], wide(labels[row]), weight, predicted)
