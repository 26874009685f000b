"""The certainty vote (Dolev, Leshem and Yagel, Algorithm 4), and what the forest learns of itself.

The paper averages the leaves' class shares, in which ξ plays no part. Here each leaf gives each class
its certainty, clipped at zero, which mutes small counts. The plain average only breaks ties.
"""

import numpy as np

from sentinel.records import Floats
from sentinel.stats.certainty import certainty, likely_corrupt
from sentinel.stats.compiled import borrowing_kernel, fixed_types, inner
from sentinel.stats.forest.arrays import CHALLENGERS, LEAF_SIZES, NONE, Row, Slots, Trees, Values, index, wide
from sentinel.stats.forest.growth import descend, plant

# The rows of `votes`: each class's mean certainty, its mean share, and scratch space.
CERTAIN, PLAIN, _TRIED = range(3)

# Running estimates rest on about this many items.
_MEMORY = 1000.0
# A label against a vote this lopsided is counted as corrupt, and not as hard.
_CONFIDENT = 0.8
_TRY_SIZES_EVERY = 3
# Challengers must beat the voters by this much an item before their lead grows.
_CHALLENGER_HANDICAP = 0.03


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
def _voter(forest: Trees, tree: int, level: int) -> int:
    """The deepest node on the last item's path that is as large as this level asks."""
    at: int = forest.trees[tree]["leaf"]
    while at and forest.nodes[tree, index(at)]["total"] < LEAF_SIZES[level]:
        at = forest.nodes[tree, index(at)]["parent"]
    return at


@inner
def vote(forest: Trees, values: Values) -> int:
    """Fill `forest.votes` for an item, and return the winning class, or NONE if nothing is known."""
    nodes, counts, votes, state = forest.nodes, forest.counts, forest.votes, forest.state[0]
    voters, classes = len(forest.trees) - CHALLENGERS, counts.shape[2]
    descend(forest, values)
    for label in range(classes):
        votes[CERTAIN, label] = votes[PLAIN, label] = 0.0
    for tree in range(len(forest.trees)):
        at = index(_voter(forest, tree, state["level"]))
        forest.trees[tree]["voter"], total = at, np.float64(nodes[tree, at]["total"])
        if tree < voters and total > 1e-3:
            xi, part = allowance(state, total), 1.0 / voters
            for label in range(classes):
                count = np.float64(counts[tree, at, label])
                votes[PLAIN, label] += certainty(count, total, 0.0) * part
                votes[CERTAIN, label] += certainty(count, total, xi) * part
    best, most, plain = NONE, 0.0, 0.0
    for label in range(classes):
        sure, share = votes[CERTAIN, label], votes[PLAIN, label]
        if sure > most + 1e-9 or (sure > most - 1e-9 and share > plain):
            best, most, plain = label, sure, share
    return best


@inner
def _try_leaf_sizes(forest: Trees, label: int, weight: float) -> None:
    """Score each leaf size on the last vote's item, and vote at the best from now on."""
    shares, losses, state = forest.votes[_TRIED], forest.losses, forest.state[0]
    voters = len(forest.trees) - CHALLENGERS
    for level in range(len(losses)):
        for other in range(len(shares)):
            shares[other] = 0.0
        for tree in range(voters):
            at = index(_voter(forest, tree, level))
            part = 1.0 / (max(forest.nodes[tree, at]["total"], 1e-3) * voters)
            for other in range(len(shares)):
                shares[other] += forest.counts[tree, at, other] * part
        # Errors are what counts, but the Brier score tells the sizes apart sooner.
        brier = 1.0 - 2.0 * shares[label]
        for share in shares:
            brier += share * share
        losses[level] += weight * ((largest(shares) != label) + brier - 2 * losses[level] / _MEMORY)
    for level in range(len(losses)):
        if losses[level] < losses[state["level"]]:
            state["level"] = level


@inner
def learn(forest: Trees, values: Values, label: int, weight: float, predicted: int) -> int:
    """Score the last vote against its item's label, then take the item in. Return its slot."""
    votes, state, say = forest.votes, forest.state[0], min(weight, 1.0)
    state["misses"] += predicted != label
    if predicted != NONE and votes[PLAIN, predicted] >= _CONFIDENT:
        state["confident"] = min(state["confident"] + say, _MEMORY)
        # The first few votes are not allowed to speak for all.
        step = say / max(state["confident"], 30.0)
        state["corruption"] += step * ((predicted != label) - state["corruption"])
    if state["serial"] < _MEMORY or state["serial"] % _TRY_SIZES_EVERY == 0:
        _try_leaf_sizes(forest, label, say)
    voters, lead = len(forest.trees) - CHALLENGERS, -_CHALLENGER_HANDICAP
    for tree in range(len(forest.trees)):
        at = forest.trees[tree]["voter"]
        share = forest.counts[tree, at, label] / max(forest.nodes[tree, at]["total"], 1e-3)
        lead += -share / voters if tree < voters else share / CHALLENGERS
    state["challengers_lead"] = max(state["challengers_lead"] + say * lead, 0.0)
    slot = plant(forest, values, label, weight)
    forest.items[slot]["missed"] = predicted != label
    return slot


@fixed_types
@borrowing_kernel
def predict_and_learn(forest: Trees, rows: Values, labels: Slots, certainties: Floats) -> None:
    """Vote on each row, then learn it unless its label is NONE. The winners replace the labels."""
    for row in range(len(rows)):
        label, winner = wide(labels[row]), vote(forest, rows[row])
        labels[row], certainties[row] = winner, 0.0 if winner == NONE else forest.votes[CERTAIN, winner]
        if label != NONE:
            learn(forest, rows[row], label, 1.0, winner)


@fixed_types
@borrowing_kernel
def predict_row(forest: Trees, values: Values) -> int:
    return vote(forest, values)


@fixed_types
@borrowing_kernel
def learn_row(forest: Trees, values: Values, label: int, weight: float, voted: bool, winner: int) -> None:
    """Learn a row. If the last vote was on this same row, `voted` and its `winner` save another."""
    learn(forest, values, label, weight, winner if voted else vote(forest, values))
