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
from sentinel.stats.forest.arrays import Row
from sentinel.stats.neighbours import rank_in
from sentinel.streams.items.monitor import Recent

_LIAR_ODDS = 6.0
# No source is expected to be more careful than this, so a few slips never add up.
_LEAST_CHANCE = 0.02
_PATIENCE = 0.01
_SWITCH = 0.02
_STRENGTHS = 10
_OUTCOMES = 1024
_LATELY = 40

OUTCOME = np.dtype(
    [
        ("source", np.int32),
        ("surprise", np.float32),  # `missed`, less the chance that it would
        ("strength", np.uint8),
        ("missed", np.bool_),
        ("weight", np.float32),  # as its source's items weigh; 0 in a free slot
    ]
)
LABELLER = np.dtype(
    [
        ("labelled", np.int64),
        ("longest_gap_ns", np.int64),
        ("doubt", np.int32),  # how many times the weight of its latest items has been halved
        ("ways", np.float32, (3,)),  # if it lies, the chance of each way of lying
        # Over its recent labels that had witnesses: how many, the share that missed, and its peers' share.
        ("witnessed", np.float32),
        ("missed", np.float32),
        ("expected", np.float32),
        # Its latest label, how many times running it has given it, and its peers' mean share for it there.
        ("last_label", np.int32),
        ("run", np.float32),
        ("run_support", np.float32),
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
        weight = outcome["weight"] * (1.0 - age / size) ** 2
        chances[outcome["strength"], 0] += weight
        chances[outcome["strength"], 1] += outcome["missed"] * weight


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
    """The share of labels that missed beyond expectation, less one deviation of that figure."""
    return max(surprise - math.sqrt(squares), 0.0) / max(count, 4)


@inner
def upheaval(court: Court, recent: Recent, found: int, source: int) -> float:
    """How much more than usual the other sources have been missing: just now, or near this item."""
    added, surprise, squares, count = court.state[0]["outcomes"], 0.0, 0.0, 0
    lately = 0.0
    for age in range(min(added, _OUTCOMES)):
        outcome = court.outcomes[(added - 1 - age) % _OUTCOMES]
        if outcome["weight"] > 0.0 and outcome["source"] != source:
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
    court: Court, source: int, established: bool, weight: float, share: float, missed: bool, surprise: float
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
    outcome["strength"], outcome["weight"] = strength_of(share), weight
    state["outcomes"] += 1
    if state["outcomes"] % 8 == 0:
        calibrate(court)
    return slot


@inner
def own_excess(recent: Recent, source: int, expected: int) -> float:
    """The share of lies among this source's own nearest earlier items, by the last search.

    Items on which its peers voted as they do now count most, since a liar may wrong only one class.
    """
    nearest, found = recent.own_nearest, 0
    for age in range(min(recent.added[0], len(recent.items))):
        slot = (recent.added[0] - 1 - age) % len(recent.items)
        if recent.items[slot]["source"] == source and recent.items[slot]["expected"] >= 0:
            found = rank_in(nearest, found, recent.distances, slot)
    surprise, room, weight = 0.0, 0.5, 1.0
    for rank in range(found):
        item = recent.items[nearest[rank]]
        part = weight if item["expected"] == expected else 0.4 * weight
        surprise += part * item["surprise"]
        room += part * (item["surprise"] + (item["label"] == item["expected"]))
        weight *= 0.85
    return min(max(surprise / room, 0.0), 0.8)


@inner
def parrot_ratio(labeller: Row, label: int, shares: Floats, overall: float, unrest: float) -> float:
    """The likelihood ratio for a source that gives one label whatever it sees.

    Where honest votes scatter, a few such sources win every vote and never miss. They show in a run of
    one label, on items where that class is hardly commoner than it is `overall`.
    """
    last, ratio = labeller["last_label"], 1.0
    if labeller["run"] >= 2.0 and labeller["run_support"] <= overall + 0.2 * (1.0 - overall):
        chance = min(max(shares[last], overall) + unrest + 0.03, 1.0)
        ratio = 0.1 + (0.9 / chance if label == last else 0.0)
    if label != last:
        labeller["last_label"], labeller["run"] = max(label, 0), 0.0
    if label >= 0:
        labeller["run"] = min(labeller["run"] + 1.0, 20.0)
        labeller["run_support"] += (shares[label] - labeller["run_support"]) / labeller["run"]
    return ratio


@inner
def evidence_of(
    court: Court, labeller: Row, missed: bool, chance: float, local_lies: float, parrot: float
) -> float:
    """In the trust machine's units, where 1 quarantines.

    An honest source reaches a sum of h once in about e^h items at worst. So h grows with the logarithm
    of the stream's length, and a stream that runs for ever stays as quiet as a short one.
    """
    state, chance = court.state[0], min(max(chance, _LEAST_CHANCE), 0.99)
    ratios = (
        (_LIAR_ODDS if missed else 1.0) / (1.0 + (_LIAR_ODDS - 1.0) * chance),
        1.0 - local_lies + (local_lies / chance if missed else 0.0),
        parrot,
    )
    ways, mixed = labeller["ways"], 0.0
    if not labeller["ways"][0]:
        ways[0] = ways[1] = ways[2] = 1 / 3
    for way in range(3):
        mixed += ways[way] * ratios[way]
    for way in range(3):
        ways[way] = (1.0 - 3 * _SWITCH) * ways[way] * ratios[way] / mixed + _SWITCH
    nats = math.log(mixed) - _PATIENCE
    if labeller["missed"] < labeller["expected"] + 0.05 and parrot <= 1.0:
        nats -= 4 * _PATIENCE
    return nats * state["sensitivity"] / (math.log(state["labelled"] + 500.0) + 2.0)  # type: ignore[no-any-return]
