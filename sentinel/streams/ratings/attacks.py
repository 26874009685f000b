"""Find the stretch of an item's ratings in which one end of its histogram is overfull.

Under attack, a share π of an item's ratings comes from fakes. Each rating then has the likelihood ratio

    1 − π + π · (odds of the rater's profile and age) · (odds of its vote)

and the stretch with the greatest product is the attack: Page's CUSUM, run again whenever more is known
of the raters. The logarithm of the product has two parts. *Crowd* is what remains without the votes:
are these raters unlike the others? *Votes* is the rest: given who they are, did they vote as honest
raters would not? An attack needs both. A film that wins over ordinary raters lacks the first, and one
that draws newcomers who rate it as everyone does lacks the second.
"""

import math

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.ratings.blame import charge, part_chance
from sentinel.streams.ratings.layout import Memory, Row
from sentinel.streams.ratings.neighbours import OFFSET_DAMPING, on_scale

# How many of an item's latest ratings a review reads.
WINDOW = 512
# A pass over n ratings waits for n / this many changes, so a change costs the same on any item.
_PATIENCE = 64
_SHARES = (0.2, 0.5, 0.85)
# The share of fakes just outside the stretch, whose ends are only estimates.
_FRINGE_SHARE = 0.05
# In nats: the evidence that makes an attack, the most that the crowd may give, and the least it must.
_THRESHOLD, _CROWD_CAP, _CROWD_NEEDED = 16.0, 8.0, 3.0
# An attack is as likely as not at this evidence, and its raters are discounted accordingly.
_EVEN_ODDS = 0.85
_NEGLIGIBLE = 0.5
_HUGE = 1e200


@inner
def recount(memory: Memory, item: int) -> None:
    stream, known, span = memory.stream[0], memory.items[item], memory.item_spans[item]
    fake = honest = honest_total = likes = lift = 0.0
    for at in range(span["start"], span["start"] + span["size"]):
        entry = memory.log[memory.entries[at]]
        own, value = memory.raters[entry["rater"]], on_scale(stream, entry["value"])
        fake += own["weight"] == 0.0
        honest += own["weight"]
        honest_total += own["weight"] * value
        likes += own["weight"] * (value >= stream["mean"])
        lift += own["weight"] * (value - stream["mean"] - own["offset"])
    known["fake"], known["honest"], known["honest_total"] = fake, honest, honest_total
    known["honest_likes"], known["offset"] = likes, lift / (honest + OFFSET_DAMPING)
    known["uncounted"] = 0


@inner
def _likeliest_stretch(
    odds: Floats, start: int, end: int, direction: int
) -> tuple[float, int, int, int, float]:
    """Over all kinds of attack in a direction: the best product, its stretch, its kind and its share."""
    best, first, last, veiled, share = 1.0, end, end, 0, 0.0
    for kind in range(2):
        votes = odds[1 + 2 * direction + kind]
        for tried in _SHARES:
            product, opened = 1.0, start
            for at in range(start, end):
                if product <= 1.0:
                    product, opened = 1.0, at
                product = min(product * (1 - tried + tried * odds[0, at] * votes[at]), _HUGE)
                if product > best or (product == _HUGE and at >= last):
                    best, first, last, veiled, share = product, opened, at + 1, kind, tried
    return best, first, last, veiled, share


@inner
def _evidence(odds: Floats, first: int, last: int, kind: int, share: float) -> float:
    """In units of the threshold."""
    both = crowd = 0.0
    for at in range(first, last):
        both += math.log(1 - share + share * odds[0, at] * odds[1 + kind, at])
        crowd += math.log(1 - share + share * odds[0, at])
    return min((both - max(crowd - _CROWD_CAP, 0.0)) / _THRESHOLD, crowd / _CROWD_NEEDED)


@inner
def _accuse(memory: Memory, entry: Row, direction: int, chance: float, odds: float, now_ns: int) -> float:
    """Link a rater to an attack, unless it is likelier to have joined another. Return its part in this."""
    own = memory.raters[entry["rater"]]
    full_odds = odds * own["profile_odds"]
    part = full_odds / (1 + full_odds)
    linked = own["target"] == entry["item"] and own["direction"] == direction
    if entry["serial"] > own["pardoned"] and (linked or chance * part > part_chance(memory, entry["rater"])):
        own["target"], own["direction"] = entry["item"], direction
        own["attack_chance"], own["part_odds"] = chance, odds
        own["part_size"] = entry["value"] - entry["predicted"]
        charge(memory, entry["rater"], now_ns)
    return float(part)


@inner
def _review_direction(
    memory: Memory, item: int, window: Rows, odds: Floats, direction: int, now_ns: int
) -> None:
    known, log, work = memory.items[item], memory.log, memory.work[0]
    start = 0
    while start < len(window) and known["closed"][direction] >= log[window[start]]["serial"]:
        start += 1
    best, first, last, veiled, share = _likeliest_stretch(odds, start, len(window), direction)
    kind, before, evidence = 2 * direction + veiled, known["evidence"][direction], 0.0
    if math.log(best) * work["sensitivity"] > _NEGLIGIBLE * _THRESHOLD:
        evidence = _evidence(odds, first, last, kind, share) * work["sensitivity"]
    if before >= 1.0:
        # An attack that was announced stands until it is closed, even once it has left the window.
        if evidence < _NEGLIGIBLE:
            return
        evidence = max(evidence, 1.0)
    elif evidence < _NEGLIGIBLE:
        evidence = 0.0
        if before == 0.0:
            return
    known["evidence"][direction] = evidence

    chance = 1 / (1 + math.exp(_THRESHOLD * (_EVEN_ODDS - evidence))) if evidence else 0.0
    # Nobody is quarantined for an attack that has not been announced.
    chance = 1.0 if evidence >= 1.0 else min(chance, 0.7)
    fakes = 0.0
    for at in range(start, len(window)):
        entry = log[window[at]]
        prior = share if first <= at < last else _FRINGE_SHARE
        part_odds = prior / (1 - prior) * entry["youth_odds"] * odds[1 + kind, at]
        fakes += _accuse(memory, entry, direction, chance, part_odds, now_ns)
    if evidence < 1.0:
        return
    if before < 1.0 or known["since"][direction] > log[window[first]]["serial"]:
        known["since"][direction] = log[window[first]]["serial"]
        known["since_ns"][direction] = log[window[first]]["time_ns"]
    known["until"][direction] = log[window[last - 1]]["serial"]
    known["until_ns"][direction] = log[window[last - 1]]["time_ns"]
    known["fakes"][direction], known["share"][direction], known["veiled"][direction] = fakes, share, veiled
    if before < 1.0:
        memory.alarms[work["alarms"]] = 2 * item + direction
        work["alarms"] += 1


@inner
def _review(memory: Memory, item: int, odds: Floats, now_ns: int) -> None:
    span = memory.item_spans[item]
    end = span["start"] + span["size"]
    window = memory.entries[end - min(span["size"], WINDOW) : end]
    for at in range(len(window)):
        entry = memory.log[window[at]]
        own = memory.raters[entry["rater"]]
        odds[0, at] = entry["youth_odds"] * own["profile_odds"]
        if entry["serial"] <= own["pardoned"]:
            odds[0, at] = 0.0
        for kind in range(4):
            odds[1 + kind, at] = entry["vote_odds"][kind]
    for direction in range(2):
        _review_direction(memory, item, window, odds, direction, now_ns)


@inner
def work_off(memory: Memory, odds: Floats, now_ns: int) -> None:
    """Review and recount the queued items that are due. `odds` is room for five rows of `WINDOW`.

    A review may change weights and so queue more items, but none is reviewed twice for one record.
    """
    work, serial = memory.work[0], memory.stream[0]["serial"]
    while work["queued"]:
        work["queued"] -= 1
        item = memory.queue[work["queued"]]
        known, size = memory.items[item], memory.item_spans[item]["size"]
        known["queued"] = False
        attacked = max(known["evidence"][0], known["evidence"][1]) > 0.0
        if known["reviewed"] != serial and (attacked or known["unreviewed"] * _PATIENCE >= min(size, WINDOW)):
            known["reviewed"], known["unreviewed"] = serial, 0
            _review(memory, item, odds, now_ns)
        if known["uncounted"] * _PATIENCE >= size:
            recount(memory, item)
