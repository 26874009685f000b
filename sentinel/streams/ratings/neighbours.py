"""Predict a rating from the k most similar raters of the item.

    prediction = mean + rater's offset + item's offset + Σ likeness·residual / (Σ likeness + damping)

Likeness is the correlation of two raters' residuals on the items that they share, shrunk when those
are few, times the neighbour's weight. The search is bounded on every side, so that a prediction costs
the same in a store of any size. The same pass gathers what `profiles.py` and `lockstep.py` need to know
about a rater's company.
"""

import math
from typing import NamedTuple

import numpy as np

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.ratings.arrays import CANDIDATES, NOBODY, Memory, Row

# How many of a rater's latest ratings are compared, and with how many of a neighbour's.
OWN_RATINGS, THEIR_RATINGS = 512, 192
# Two ratings this close in a rater's list were made together.
NEARBY = 6
# An offset is shrunk as if this many more ratings had shown none.
OFFSET_DAMPING = 3.0
_OVERLAP_DAMPING, _LIKENESS_DAMPING = 25.0, 0.5
_RECENCY_FADE = 0.75


class Forecast(NamedTuple):
    value: float
    certainty: float
    offset: float  # the rater's
    # The chance of reaching the item from one of the rater's own, through someone who rated both:
    # from any of them, and from the latest ones to what that someone rated at about the same time.
    by_taste: float
    by_sequence: float
    # The ratings and popularity of the items that the rater has already rated, and so will not choose.
    spent_ratings: float
    spent_fast: float
    spent_slow: float
    company: int  # how many of the item's raters share another item with this one
    lift: float  # how many times more they share than popularity explains


@inner
def on_scale(stream: Row, value: float) -> float:
    """A stored rating may have come before the scale was known."""
    return float(min(max(value, stream["floor"]), stream["ceiling"]))


@inner
def own_ratings(memory: Memory, rater: int, most: int) -> tuple[int, int]:
    """Where in the pool a rater's latest ratings begin and end."""
    if rater == NOBODY:
        return 0, 0
    span = memory.rater_spans[rater]
    end = span["start"] + span["size"]
    return end - min(span["size"], most), end


@inner
def _place(rated: Rows, span: Row, position: int) -> int:
    """Where in the pool a rater's list holds an entry."""
    low, high = span["start"], span["start"] + span["size"] - 1
    while low < high:
        middle = (low + high) // 2
        if rated[middle]["entry"] < position:
            low = middle + 1
        else:
            high = middle
    return int(low)


@inner
def _keep_nearest(nearest: Floats, likeness: float, residual: float) -> None:
    """Insert a neighbour into rows of (likeness, residual) that are kept most alike first."""
    at = len(nearest) - 1
    if likeness <= nearest[at, 0]:
        return
    while at > 0 and nearest[at - 1, 0] < likeness:
        nearest[at, 0], nearest[at, 1] = nearest[at - 1, 0], nearest[at - 1, 1]
        at -= 1
    nearest[at, 0], nearest[at, 1] = likeness, residual


@inner
def _search(memory: Memory, rater: int, item: int, nearest: Floats) -> tuple[float, float, int, float]:
    """Fill `nearest` and the circle from the marked items. Return the two chances, company and lift."""
    stream, rated, marks = memory.stream[0], memory.rated, memory.marks
    span = memory.item_spans[item]
    sampled = min(span["size"], CANDIDATES)
    usual = stream["mean"] + memory.items[item]["offset"]
    by_taste, by_sequence, met, by_anyone = 0.0, 0.0, 0, 0.0
    residuals = weights = 0.0
    for step in range(sampled):
        position = memory.entries[span["start"] + (step + 1) * span["size"] // sampled - 1]
        entry = memory.log[position]
        other, theirs = memory.raters[entry["rater"]], memory.rater_spans[entry["rater"]]
        if entry["rater"] == rater:
            continue
        place, end = _place(rated, theirs, position), theirs["start"] + theirs["size"]
        first = max(theirs["start"], min(place - THEIR_RATINGS // 2, end - THEIR_RATINGS))
        last = min(end, first + THEIR_RATINGS)
        offset = other["offset"]
        residual = on_scale(stream, entry["value"]) - usual - offset
        residuals, weights = residuals + other["weight"] * residual, weights + other["weight"]
        shared = product = own_squares = their_squares = reach = 0.0
        for at in range(first, last):
            mark = marks[np.uint32(rated[np.uint64(at)]["item"])]
            if mark["reach"] > 0.0:
                deviation = rated[np.uint64(at)]["value"] - mark["expected"] - offset
                shared += 1.0
                product += deviation * mark["deviation"]
                # In single precision a tiny deviation's square is zero, and the likeness then infinite.
                own_squares += np.float64(mark["deviation"]) ** 2
                their_squares += deviation * deviation
                reach += mark["reach"]
        if shared == 0.0:
            continue
        memory.work[0]["circle"][met, 0] = entry["rater"]
        met += 1
        by_anyone += reach / (last - first - 1)
        by_taste += other["weight"] * reach / (last - first - 1)
        first, last = max(first, place - NEARBY), min(last, place + NEARBY + 1)
        for at in range(first, last):
            by_sequence += other["weight"] * marks[rated[at]["item"]]["recency"] / (last - first - 1)
        if product > 0.0:
            likeness = product / math.sqrt(own_squares * their_squares) * shared / (shared + _OVERLAP_DAMPING)
            _keep_nearest(nearest, likeness * other["weight"], residual)
    if span["size"] > sampled:
        # The item's offset comes from all its raters, so what a sample has in common is only chance.
        for at in range(len(nearest)):
            nearest[at, 1] -= residuals / (weights + OFFSET_DAMPING)
    unsampled = span["size"] / max(sampled, 1)
    return by_taste * unsampled, by_sequence * unsampled, met, by_anyone * stream["stored"] / max(sampled, 1)


@inner
def forecast(memory: Memory, rater: int, item: int) -> Forecast:
    """Predict, and change nothing. Either of rater and item may be NOBODY."""
    stream, marks, items = memory.stream[0], memory.marks, memory.items
    first, last = own_ratings(memory, rater, OWN_RATINGS)
    own, nearest = memory.rated[first:last], memory.work[0]["nearest"][: memory.work[0]["neighbours"]]
    total = spent = spent_fast = spent_slow = 0.0
    recency = 1.0 - _RECENCY_FADE
    for at in range(len(own) - 1, -1, -1):
        known, mark = items[own[at]["item"]], marks[own[at]["item"]]
        raters = memory.item_spans[own[at]["item"]]["size"]
        mark["expected"] = stream["mean"] + known["offset"]
        mark["deviation"] = on_scale(stream, own[at]["value"]) - mark["expected"]
        total += mark["deviation"]
        spent += raters
        spent_fast += known["popularity"][0]
        spent_slow += known["popularity"][1]
        if own[at]["item"] != item:
            mark["reach"] = 1.0 / (len(own) * max(raters - 1, 1))
            mark["recency"] = recency / max(raters - 1, 1)
        recency = recency * _RECENCY_FADE if recency > 1e-6 else 0.0
    offset = total / (len(own) + OFFSET_DAMPING)
    for at in range(len(own)):
        marks[own[at]["item"]]["deviation"] -= offset

    value, support = stream["mean"] + offset, 0.0
    by_taste, by_sequence, met, lift = 0.0, 0.0, 0, 0.0
    if item != NOBODY:
        for at in range(len(nearest)):
            nearest[at, 0] = nearest[at, 1] = 0.0
        by_taste, by_sequence, met, lift = _search(memory, rater, item, nearest)
        pull = likeness = 0.0
        for at in range(len(nearest)):
            pull += nearest[at, 0] * nearest[at, 1]
            likeness += nearest[at, 0]
        value += items[item]["offset"] + pull / (likeness + _LIKENESS_DAMPING)
        support = items[item]["honest"]
    for at in range(len(own)):
        mark = marks[own[at]["item"]]
        mark["reach"] = mark["recency"] = 0.0

    # Algorithm 3 of Dolev, Leshem and Yagel: the share of the item's ratings that is certainly honest,
    # if one more than those already suspected is fake.
    raters = 0 if item == NOBODY else memory.item_spans[item]["size"]
    certainty = min(max(support - 1.0, 0.0) / max(raters, 1), 1.0)
    value = min(max(value, stream["low"]), stream["high"])
    return Forecast(value, certainty, offset, by_taste, by_sequence, spent, spent_fast, spent_slow, met, lift)
