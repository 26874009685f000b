"""Find raters that move in lockstep: the same uncommon items, with the same ratings.

This needs no times and no honest history of an item, so it works where most items are rated once. A
rater's profile is scored as a partial copy of another's, against choosing items by their popularity:

    an item that the other lacks             1 − c
    a shared item with the same rating       1 − c + c / (other's size · popularity · chance of the rating)
    a shared item with a different rating    a fixed penalty, which is what tells fans from a ring

Two friends may well agree, so only a rater with several such twins is suspected, and its twins with it.
"""

import math

from sentinel.records import Floats
from sentinel.stats.compiled import inner
from sentinel.streams.ratings.blame import TWIN_LOG_LIMIT, charge
from sentinel.streams.ratings.layout import BINS, FORECASTS, Memory
from sentinel.streams.ratings.neighbours import own_ratings
from sentinel.streams.ratings.profiles import nearest_step

_COPIED = 1 / 3
_UNSHARED_LOG, _DISAGREED_LOG = math.log(1 - _COPIED), math.log(0.1)
# Fewer shared items than this are a coincidence, however rare they are; fewer twins are friends.
_LEAST_SHARED, _LEAST_TWINS = 3, 3
# In nats: what a twin adds by being quarantined already, and a group by being e times larger.
_CAUGHT_LOG, _GROUP_LOG = 3.0, 3.0
# Only the latest ratings of both are compared.
_COMPARED = 64
# People are all shown the same well-known items: sharing one that this share of raters has counts half.
_WELL_KNOWN = 0.05


@inner
def _rarity(memory: Memory, item: int) -> float:
    """One in how many ratings is of an item. A ring that is caught does not make its items common."""
    stream = memory.stream[0]
    raters = max(memory.item_spans[item]["size"] - memory.items[item]["fake"], _LEAST_TWINS + 1.0)
    return float(stream["stored"] / raters / (1 + raters / (_WELL_KNOWN * stream["raters"])))


@inner
def _twin_log(memory: Memory, other: int, own_size: int) -> float:
    """The log-likelihood ratio that the marked profile copies another's."""
    stream, theirs = memory.stream[0], own_ratings(memory, other)
    total, agreed = own_size * _UNSHARED_LOG, 0
    for at in range(max(len(theirs) - _COMPARED, 0), len(theirs)):
        mark = memory.marks[theirs[at]["item"]]
        if mark["rarity"] == 0.0:
            continue
        if nearest_step(stream, theirs[at]["value"], BINS) == mark["bin"]:
            total += math.log(1 + _COPIED / (1 - _COPIED) * mark["rarity"] / len(theirs))
            agreed += 1
        else:
            total += _DISAGREED_LOG - _UNSHARED_LOG
    caught = memory.raters[other]["weight"] == 0.0
    return total + _CAUGHT_LOG * caught if agreed >= _LEAST_SHARED else 0.0


@inner
def find_twins(memory: Memory, rater: int, company: Floats, now_ns: int) -> None:
    """Compare a rater with `company`: rows of (another rater, items shared before this one)."""
    stream, own, marks = memory.stream[0], memory.raters[rater], memory.marks
    own["twin_log"] = max(own["twin_log"] + _UNSHARED_LOG, 0.0)
    rated = own_ratings(memory, rater)
    rated = rated[max(len(rated) - _COMPARED, 0) :]
    for at in range(len(rated)):
        mark, given = marks[rated[at]["item"]], nearest_step(stream, rated[at]["value"], BINS)
        if memory.log[rated[at]["entry"]]["serial"] > own["pardoned"]:
            chance = stream["follows"][nearest_step(stream, rated[at]["predicted"], FORECASTS), given]
            mark["bin"], mark["rarity"] = given, _rarity(memory, rated[at]["item"]) / chance
    for at in range(len(company)):
        close = company[at, 1] + 1 >= max(_LEAST_SHARED, len(rated) / 8)
        company[at, 1] = _twin_log(memory, int(company[at, 0]), len(rated)) if close else 0.0
    for at in range(len(rated)):
        marks[rated[at]["item"]]["rarity"] = 0.0

    # A group's evidence is that of its weakest twin, and more for a larger group.
    group_log = bonus = 0.0
    for at in range(len(company)):
        if company[at, 1] > 0.0:
            twins = 0
            for other in range(len(company)):
                twins += company[other, 1] >= company[at, 1]
            for_size = _GROUP_LOG * math.log(twins / _LEAST_TWINS)
            if twins >= _LEAST_TWINS and company[at, 1] + for_size > group_log:
                group_log, bonus = company[at, 1] + for_size, for_size
    group_log = min(group_log, TWIN_LOG_LIMIT)
    own["twin_log"] = max(own["twin_log"], group_log)
    for at in range(len(company)):
        twin, twin_log = memory.raters[int(company[at, 0])], min(company[at, 1] + bonus, group_log)
        if company[at, 1] > 0.0 and twin_log > twin["twin_log"] and not twin["pardoned"]:
            twin["twin_log"] = twin_log
            charge(memory, int(company[at, 0]), now_ns)
