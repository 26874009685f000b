"""How often an honest source misses its peers' vote.

It misses more often where the items are hard. So the chance is measured, on sources in good standing and
at the same strength of vote, and raised wherever the others have lately been missing more than usual.
"""

import math
from typing import NamedTuple

import numpy as np

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import borrowing_kernel, inner
from sentinel.stats.forest.arrays import Slots

_STRENGTHS = 10
_OUTCOMES = 1024
# "Lately" is the last so many outcomes, of which one source supplies only a few.
_LATELY, _EACH = 40, 4
# A candidate is reviewed against this many of the sources that labelled last.
_REVIEWING_SOURCES = 9

OUTCOME = np.dtype(
    [
        ("source", np.int32),
        ("surprise", np.float32),  # `missed`, less the chance that it would
        ("weight", np.float32),  # as its source's items weigh; 0 in a free slot, or once it is quarantined
        ("strength", np.uint8),
        ("missed", np.bool_),
    ]
)


class Norms(NamedTuple):
    outcomes: Rows
    added: Rows  # one count
    chances: Floats  # [strength]: the weight of the outcomes, and of the misses among them
    sources: Slots  # scratch space


def allocate_norms() -> Norms:
    return Norms(
        np.zeros(_OUTCOMES, OUTCOME),
        np.zeros(1, np.int64),
        np.zeros((_STRENGTHS, 2)),
        np.zeros(_LATELY, np.int32),
    )


def outcomes_each(norms: Norms) -> int:
    """How many of the latest outcomes one source may supply: more, where there are few sources."""
    others = len(np.unique(norms.outcomes["source"][norms.outcomes["weight"] > 0])) - 1
    return max(_EACH, math.ceil(_LATELY / max(others, 1)))


@inner
def _strength_of(share: float) -> int:
    """A vote's bin. They are narrow near 1, where most votes are and the chance falls fastest."""
    return min(int(_STRENGTHS * math.sqrt(max(1.0 - share, 0.0) / 0.7)), _STRENGTHS - 1)


@inner
def record_outcome(
    norms: Norms, source: int, weight: float, share: float, missed: bool, surprise: float
) -> None:
    outcome = norms.outcomes[norms.added[0] % _OUTCOMES]
    outcome["source"], outcome["surprise"], outcome["missed"] = source, surprise, missed
    outcome["strength"], outcome["weight"] = _strength_of(share), weight
    norms.added[0] += 1
    if norms.added[0] % 8:
        return
    for strength in range(_STRENGTHS):
        norms.chances[strength, 0] = norms.chances[strength, 1] = 0.0
    size = min(norms.added[0], _OUTCOMES)
    for age in range(size):
        outcome = norms.outcomes[(norms.added[0] - 1 - age) % _OUTCOMES]
        part = outcome["weight"] * (1.0 - age / size) ** 2
        norms.chances[outcome["strength"], 0] += part
        norms.chances[outcome["strength"], 1] += outcome["missed"] * part


@inner
def usual_chance(norms: Norms, share: float) -> float:
    """The chance that a source in good standing misses a vote whose winner has this share."""
    strength, weight, misses = _strength_of(share), 0.0, 0.0
    for near in range(_STRENGTHS):
        closeness = 0.25 ** abs(near - strength)
        weight += closeness * norms.chances[near, 0]
        misses += closeness * norms.chances[near, 1]
    return (misses + 3.0 * max(1.0 - share, 0.25)) / (weight + 3.0)


@inner
def _excess(surprise: float, squares: float, count: int) -> float:
    """The share of labels that missed beyond expectation, less one deviation of that figure."""
    return max(surprise - math.sqrt(squares), 0.0) / max(count, 4)


@inner
def _times_seen(sources: Slots, count: int, source: int) -> int:
    times = 0
    for earlier in range(count):
        times += sources[earlier] == source
    return times


@inner
def excess_misses_lately(norms: Norms, source: int, each: int) -> float:
    """How much more than usual the other sources have just been missing, as when the labels drift."""
    most, surprise, squares, count, full = 0.0, 0.0, 0.0, 0, source
    for age in range(min(norms.added[0], _OUTCOMES)):
        outcome = norms.outcomes[(norms.added[0] - 1 - age) % _OUTCOMES]
        if outcome["weight"] == 0.0 or outcome["source"] == source or outcome["source"] == full:
            continue
        if _times_seen(norms.sources, count, outcome["source"]) >= each:
            full = outcome["source"]
            continue
        norms.sources[count] = outcome["source"]
        surprise += outcome["surprise"]
        squares += outcome["surprise"] ** 2
        count += 1
        if count % 8 == 0:
            most = max(most, _excess(surprise, squares, count))
        if count == _LATELY:
            break
    return min(most, 1.0)


@inner
def excess_misses_nearby(items: Rows, near: Slots, source: int) -> float:
    """How much more than usual the other sources have missed among an item's neighbours."""
    surprise, squares, count = 0.0, 0.0, 0
    for slot in near:
        item = items[slot]
        if item["source"] != source and item["believed"]:
            surprise += item["surprise"]
            squares += item["surprise"] ** 2
            count += 1
    return min(_excess(surprise, squares, count), 1.0)


@borrowing_kernel
def others_miss_as_usual(norms: Norms, source: int, since: int) -> bool:
    """Whether most of the sources that labelled last are in no doubt, and miss no more than usual.

    Two of them must have labelled since the outcome numbered `since`.
    """
    seen, undoubted, fresh, surprise, count = 0, 0, 0, 0.0, 0
    for age in range(min(norms.added[0], 2 * _LATELY)):
        outcome = norms.outcomes[(norms.added[0] - 1 - age) % _OUTCOMES]
        if outcome["weight"] >= 0.5:
            surprise += outcome["surprise"]
            count += 1
    if surprise > 0.15 * count:
        return False
    for age in range(min(norms.added[0], _OUTCOMES)):
        number = norms.added[0] - 1 - age
        outcome = norms.outcomes[number % _OUTCOMES]
        other = outcome["source"]
        if outcome["weight"] == 0.0 or other == source or _times_seen(norms.sources, seen, other):
            continue
        norms.sources[seen] = other
        seen += 1
        undoubted += outcome["weight"] >= 0.5
        fresh += outcome["weight"] >= 0.5 and number >= since
        if seen == _REVIEWING_SOURCES:
            break
    return fresh >= 2 and 2 * undoubted > seen
