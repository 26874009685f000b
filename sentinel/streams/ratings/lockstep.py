"""Find rings: raters who work through the same uncommon items, and vote alike on them.

This needs no times and no honest history of an item, so it works where most items are rated once.

A rater's *circle* at an item is itself and the item's other raters who share another item with it. Where
they share far more than popularity explains, the shared ratings are marked. People form circles too, as
readers of one series or one language. So the odds that a circle is a ring have three parts:

    votes        the marked ratings lie at the scale's end more often than fans' would, even of loved items
    insularity   more of the members' ratings are marked than in this stream's honest circles
    precedent    the share of this stream's recent circles that were rings
"""

import math

import numpy as np

from sentinel.records import Floats
from sentinel.stats.compiled import inner
from sentinel.streams.ratings.arrays import BINS, HONEST_CIRCLES, INSULARITY, RINGS, SHAPES, Memory, Row
from sentinel.streams.ratings.blame import RING_LOG_LIMIT, charge
from sentinel.streams.ratings.neighbours import Forecast, own_ratings
from sentinel.streams.ratings.profiles import nearest_step

# A circle shares this many times more than raters would who chose their items by popularity.
_LIFT = 10.0
# A ring that is much of the stream makes its own items popular. So less will do for a company this large,
# at an item whose mean is within this share of the scale's end.
_LOW_LIFT, _LARGE_COMPANY, _NEAR_END = 1.8, 6, 0.08
# Fewer marked ratings than this are a coincidence, however rare their items; fewer members are friends.
_LEAST_MARKED, _LEAST_MEMBERS = 3, 4
# Only a rater's latest ratings are read.
_READ = 64
# The share of a ring's votes that miss the scale's very end, and its outer part. And the share of its
# circle who are honest.
_STRAY_BLUNT, _STRAY_VEILED, _HONEST_SHARE = 0.1, 0.005, 0.05
# The stream's histogram counts as this many of a person's own ratings.
_HABIT_PRIOR = 3.0
# This share of honest circles is about loved or hated items, whose ratings miss the end this much less often.
_LOVED, _LOVED_MISSES = 0.2, 0.4
# The share of a ring member's ratings that is marked, and the variance of that share for anyone.
_INSULAR, _INSULAR_VARIANCE = 0.8, 0.08
# In nats: the most that insularity may give, since a circle's members are alike in it whatever they are.
# It may take half as much, since rings hide among other ratings. And what a later rating takes back.
_INSULAR_LOG_LIMIT, _FADE_LOG = 4.0, 0.2
# The stream's precedent is that of about this many circles, and never settles a case.
_PRECEDENT_CIRCLES, _LEAST_RINGS, _MOST_RINGS = 64.0, 0.01, 0.8


@inner
def _mark_shared(memory: Memory, rater: int, company: Floats) -> None:
    """Mark the ratings of every item that the rater has in common with one of its company."""
    marks, (start, end) = memory.marks, own_ratings(memory, rater, _READ)
    for at in range(start, end):
        if memory.log[memory.rated[at]["entry"]]["serial"] > memory.raters[rater]["pardoned"]:
            marks[memory.rated[at]["item"]]["place"] = at + 1
    for member in range(len(company)):
        other = int(company[member, 0])
        first, last = own_ratings(memory, other, _READ)
        for at in range(first, last):
            place = marks[memory.rated[at]["item"]]["place"]
            entry = memory.log[memory.rated[at]["entry"]]
            if place and entry["serial"] > memory.raters[other]["pardoned"]:
                entry["shared"] = memory.log[memory.rated[place - 1]["entry"]]["shared"] = True
    for at in range(start, end):
        marks[memory.rated[at]["item"]]["place"] = 0


@inner
def _vote_odds(memory: Memory, rater: int, veiled: int, misses: float) -> tuple[float, float]:
    """The odds that a rater's marked ratings are a ring's votes, against a fan's who misses the end `misses`
    times as often as the stream does. And the share of its ratings that they are, or 0 if they are too few.
    """
    stream, (first, last) = memory.stream[0], own_ratings(memory, rater, _READ)
    odds, marked, missed, stray = 1.0, 0.0, 0.0, _STRAY_VEILED if veiled else _STRAY_BLUNT
    for at in range(first, last):
        entry = memory.log[memory.rated[at]["entry"]]
        if not entry["shared"] or entry["serial"] <= memory.raters[rater]["pardoned"]:
            continue
        # One ring may push its own items and nuke its rivals'.
        kind = veiled + SHAPES * (memory.items[entry["item"]]["raw"] < (stream["low"] + stream["high"]) / 2)
        fan = (_HABIT_PRIOR * misses * (1 - stream["vote_shares"][kind]) + missed) / (_HABIT_PRIOR + marked)
        miss = stream["votes"][kind, nearest_step(stream, entry["value"], BINS)] == 0.0
        odds *= stray / fan if miss else (1 - stray) / (1 - fan)
        marked, missed = marked + 1, missed + miss
    return odds, marked / (last - first) if marked >= _LEAST_MARKED else 0.0


@inner
def _weigh_circle(memory: Memory, circle: Floats) -> tuple[float, float, float]:
    """The number of members, their mean insularity, and the log-likelihood ratio of their votes.

    Each row of `circle` is given the odds of its rater's votes, which are 0 for one who is no member.
    Both are for the shape of vote, blunt or veiled, that fits the whole circle better.
    """
    best, best_shape = -math.inf, 0
    members = insular = 0.0
    for veiled in range(2):
        members = insular = plain_log = loved_log = 0.0
        for row in range(len(circle)):
            plain, marked = _vote_odds(memory, int(circle[row, 0]), veiled, 1.0)
            if marked:
                loved = _vote_odds(memory, int(circle[row, 0]), veiled, _LOVED_MISSES)[0]
                members, insular = members + 1, insular + marked
                plain_log += math.log(_HONEST_SHARE + (1 - _HONEST_SHARE) * plain)
                loved_log += math.log(_HONEST_SHARE + (1 - _HONEST_SHARE) * loved)
        # Summed in logarithms, because the odds of a large circle overflow.
        votes_log = -np.logaddexp(math.log(1 - _LOVED) - plain_log, math.log(_LOVED) - loved_log)
        if votes_log > best:
            best, best_shape = votes_log, veiled
    for row in range(len(circle)):
        plain, marked = _vote_odds(memory, int(circle[row, 0]), best_shape, 1.0)
        circle[row, 1] = plain * (marked > _INSULAR / 2)
    return members, insular / max(members, 1.0), best


@inner
def fade_ring(own: Row) -> None:
    """Take back some evidence when a rater goes on to another item."""
    own["ring_log"] = max(own["ring_log"] - _FADE_LOG, 0.0)


@inner
def find_ring(memory: Memory, rater: int, item: int, seen: Forecast, now_ns: int) -> None:
    """Judge the circle that the forecast of a rating found."""
    stream, raw = memory.stream[0], memory.items[item]["raw"]
    extreme = min(raw - stream["low"], stream["high"] - raw) < _NEAR_END * (stream["high"] - stream["low"])
    if seen.lift < (_LOW_LIFT if extreme and seen.company >= _LARGE_COMPANY else _LIFT):
        return
    circle = memory.work[0]["circle"][: seen.company + 1]
    _mark_shared(memory, rater, circle[:-1])
    if len(circle) < _LEAST_MEMBERS:
        return
    circle[-1, 0] = rater
    members, insular, votes_log = _weigh_circle(memory, circle)
    if members < _LEAST_MEMBERS:
        return
    # Rings among a stream's close circles say nothing against the loose ones around its best-sellers.
    norm = stream["circles"][int(seen.lift >= _LIFT)]
    usual, rings = min(norm[INSULARITY], _INSULAR), min(max(norm[RINGS], _LEAST_RINGS), _MOST_RINGS)
    insular_log = members * (_INSULAR - usual) * (insular - (_INSULAR + usual) / 2) / _INSULAR_VARIANCE
    ring_log = (
        votes_log
        + min(max(insular_log, -_INSULAR_LOG_LIMIT / 2), _INSULAR_LOG_LIMIT)
        + math.log(rings / (1 - rings))
    )
    ring_log = min(ring_log, RING_LOG_LIMIT)
    norm[RINGS] += (1 / (1 + math.exp(-ring_log)) - norm[RINGS]) / _PRECEDENT_CIRCLES
    # Only the votes say which circles to learn from, or insularity would confirm itself.
    if votes_log < 0.0:
        norm[HONEST_CIRCLES] = min(norm[HONEST_CIRCLES] + 1, _PRECEDENT_CIRCLES)
        norm[INSULARITY] += (insular - norm[INSULARITY]) / (norm[HONEST_CIRCLES] + 2)
    for row in range(len(circle)):
        other = int(circle[row, 0])
        if circle[row, 1] >= 1.0 and ring_log > memory.raters[other]["ring_log"]:
            memory.raters[other]["ring_log"] = ring_log
            charge(memory, other, now_ns)
