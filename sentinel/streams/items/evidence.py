"""How much one label says against its source.

An honest source misses its peers' vote too, and more often where the items are hard. So the chance of a
miss is measured: on sources in good standing, at the same strength of vote, and raised wherever they
have lately been missing more. The evidence is the log likelihood ratio between a source whose odds of a
miss are `_LIAR_ODDS` times that and one that is like its peers. Its running sum is Page's CUSUM.
"""

import math
from typing import NamedTuple

import numpy as np

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.items.monitor import Recent

_LIAR_ODDS = 6.0
# No source is expected to be more careful than this, so a few slips never add up.
_LEAST_CHANCE = 0.02
_STRENGTHS = 10
_OUTCOMES = 1024
_LATELY = 40

OUTCOME = np.dtype(
    [
        ("source", np.int32),
        ("surprise", np.float32),  # `missed`, less the chance that it would
        ("strength", np.uint8),
        ("missed", np.bool_),
        ("counts", np.bool_),  # false in a free slot, and while its source is flagged
    ]
)
LABELLER = np.dtype(
    [
        ("labelled", np.int64),
        ("longest_gap_ns", np.int64),
        # Over its recent labels that had witnesses: how many, the share that missed, and its peers' share.
        ("witnessed", np.float32),
        ("missed", np.float32),
        ("expected", np.float32),
        # Its commonest miss, by Boyer and Moore's majority vote.
        ("said", np.int32),
        ("instead_of", np.int32),
        ("lead", np.int32),
    ]
)
COURT = np.dtype(
    [
        ("labelled", np.int64),
        ("outcomes", np.int64),
        ("newcomer_credit", np.float64),
        ("sensitivity", np.float64),
        ("anchored", np.bool_),
    ]
)


class Court(NamedTuple):
    state: Rows  # one row
    outcomes: Rows
    chances: Floats  # [strength]: the weight of the outcomes, and of the misses among them


def allocate_court() -> Court:
    return Court(np.zeros(1, COURT), np.zeros(_OUTCOMES, OUTCOME), np.zeros((_STRENGTHS, 2)))


@inner
def strength_of(share: float) -> int:
    """A vote's bin. They are narrow near 1, where most votes are and the chance falls fastest."""
    return min(int(_STRENGTHS * math.sqrt(max(1.0 - share, 0.0) / 0.7)), _STRENGTHS - 1)


@inner
def calibrate(court: Court) -> None:
    """Count the recent misses at each strength of vote, the newest weighing most."""
    chances, added = court.chances, court.state[0]["outcomes"]
    for strength in range(_STRENGTHS):
        chances[strength, 0] = chances[strength, 1] = 0.0
    size = min(added, _OUTCOMES)
    for age in range(size):
        outcome = court.outcomes[(added - 1 - age) % _OUTCOMES]
        if outcome["counts"]:
            chances[outcome["strength"], 0] += 1.0 - age / size
            chances[outcome["strength"], 1] += outcome["missed"] * (1.0 - age / size)


@inner
def usual_chance(court: Court, share: float) -> float:
    """The chance that a source in good standing misses a vote of this strength."""
    strength, weight, misses = strength_of(share), 0.0, 0.0
    for near in range(_STRENGTHS):
        closeness = 0.25 ** abs(near - strength)
        weight += closeness * court.chances[near, 0]
        misses += closeness * court.chances[near, 1]
    return (misses + 3.0 * max(1.0 - share, 0.25)) / (weight + 3.0)


@inner
def _excess(surprise: float, squares: float, count: int) -> float:
    """The share of labels that missed beyond expectation, less half a deviation of that figure."""
    return max(surprise - 0.5 * math.sqrt(squares), 0.0) / max(count, 4)


@inner
def upheaval(court: Court, recent: Recent, found: int, source: int) -> float:
    """How much more than usual the other sources have been missing: just now, or near this item."""
    added, surprise, squares, count = court.state[0]["outcomes"], 0.0, 0.0, 0
    lately = 0.0
    for age in range(min(added, _OUTCOMES)):
        outcome = court.outcomes[(added - 1 - age) % _OUTCOMES]
        if outcome["counts"] and outcome["source"] != source:
            surprise += outcome["surprise"]
            squares += outcome["surprise"] ** 2
            count += 1
            if count % (_LATELY // 4) == 0:
                lately = max(lately, _excess(surprise, squares, count))
            if count == _LATELY:
                break
    surprise, squares, count = 0.0, 0.0, 0
    for rank in range(found):
        item = recent.items[recent.nearest[rank]]
        if item["source"] != source and not item["shunned"]:
            surprise += item["surprise"]
            squares += item["surprise"] ** 2
            count += 1
    return max(lately, _excess(surprise, squares, count))


@inner
def record_outcome(
    court: Court, source: int, established: bool, share: float, missed: bool, surprise: float
) -> int:
    """Add to what is usual. Beside established sources, all newcomers together supply at most a third."""
    state = court.state[0]
    if established:
        state["newcomer_credit"] = min(state["newcomer_credit"] + 0.5, 8.0)
    elif state["anchored"]:
        if state["newcomer_credit"] < 1.0:
            return -1
        state["newcomer_credit"] -= 1.0
    slot: int = state["outcomes"] % _OUTCOMES
    outcome = court.outcomes[slot]
    outcome["source"], outcome["surprise"], outcome["missed"] = source, surprise, missed
    outcome["strength"], outcome["counts"] = strength_of(share), True
    state["outcomes"] += 1
    if state["outcomes"] % 8 == 0:
        calibrate(court)
    return slot


@inner
def evidence_of(court: Court, missed: bool, chance: float) -> float:
    """In the trust machine's units, where 1 quarantines.

    An honest source reaches a sum of h once in about e^h items at worst. So h grows with the logarithm
    of the stream's length, and a stream that runs for ever stays as quiet as a short one.
    """
    state = court.state[0]
    nats = missed * math.log(_LIAR_ODDS) - math.log1p((_LIAR_ODDS - 1.0) * max(chance, _LEAST_CHANCE))
    return nats * state["sensitivity"] / (math.log(state["labelled"] + 500.0) + 2.0)  # type: ignore[no-any-return]
