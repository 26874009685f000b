"""An item's answer: the forest's vote, with its nearest neighbours as one more voter.

Trees cut along one feature at a time, so they need many items where features move together, and there
the neighbours know better. Where most features are irrelevant they know less. Their share is found by trial.
"""

from sentinel.records import Floats, Rows
from sentinel.stats.certainty import certainty
from sentinel.stats.compiled import inner
from sentinel.stats.forest.arrays import NONE, Row, Slots, Values
from sentinel.stats.forest.voting import CERTAIN, PLAIN
from sentinel.streams.items.arrays import CERTAINTY_STEPS, NEIGHBOUR_SHARES

# In labels: what the trial of each share, and the reported accuracy, rest on.
_TRIAL_MEMORY, _SCORE_MEMORY = 1000.0, 2000.0


@inner
def poll_neighbours(items: Rows, near: Slots, distances: Values, labellers: Rows, poll: Floats) -> float:
    """Tally by class the neighbours that the forest was taught, and return what they weigh."""
    total, nearest = 0.0, -1.0
    for label in range(len(poll)):
        poll[label] = 0.0
    for slot in near:
        item, gap = items[slot], distances[slot] + 1e-6
        if item["taught"]:
            nearest = gap if nearest < 0.0 else nearest
            doubt = 0 if item["source"] == NONE else labellers[item["source"]]["doubt"]
            weight = (nearest / gap) ** 4 / (1 << doubt)
            poll[item["label"]] += weight
            total += weight
    return total


@inner
def answer(votes: Floats, poll: Floats, polled: float, xi: float, losses: Floats, case: Row) -> None:
    """Give a case its class and certainty, at the neighbours' share that has lost least."""
    best = 0
    for tried in range(len(NEIGHBOUR_SHARES)):
        best = tried if losses[tried] < losses[best] else best
    # Neighbours whose sources are in doubt have a smaller share.
    mix, most = NEIGHBOUR_SHARES[best] * min(polled, 1.0), 0.0
    for label in range(len(poll)):
        sure = (1.0 - mix) * votes[CERTAIN, label] + mix * certainty(poll[label], polled, xi)
        # The forest's plain shares break ties.
        if sure + 1e-9 * votes[PLAIN, label] > most:
            most = sure + 1e-9 * votes[PLAIN, label]
            case["predicted"], case["certainty"] = label, min(sure, 1.0)


@inner
def try_shares(votes: Floats, poll: Floats, polled: float, label: int, weight: float, losses: Floats) -> None:
    """Score each share that the neighbours might have had, by its error and its Brier score."""
    for tried in range(len(NEIGHBOUR_SHARES)):
        mix, brier, winner, most = NEIGHBOUR_SHARES[tried] * min(polled, 1.0), 0.0, NONE, 0.0
        for other in range(len(poll)):
            share = (1.0 - mix) * votes[PLAIN, other] + mix * certainty(poll[other], polled, 0.0)
            brier += (share - (other == label)) ** 2
            if share > most:
                winner, most = other, share
        losses[tried] += weight * ((winner != label) + brier - losses[tried] / _TRIAL_MEMORY)


@inner
def score(scores: Floats, case: Row) -> None:
    """Keep the record of accuracy by certainty."""
    for step in range(CERTAINTY_STEPS):
        for part in range(3):
            scores[step, part] *= 1.0 - 1.0 / _SCORE_MEMORY
    step = min(int(case["certainty"] * CERTAINTY_STEPS), CERTAINTY_STEPS - 1)
    scores[step, 0] += 1.0
    scores[step, 1] += case["predicted"] == case["label"]
    scores[step, 2] += case["certainty"]
