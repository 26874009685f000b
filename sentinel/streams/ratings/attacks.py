"""Keep each item's counts current, and decide when it is under attack."""

import math

import numpy as np

from sentinel.records import DAY_NS, HOUR_NS, Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.ratings.arrays import (
    BINS,
    FIRST_VOTE,
    FORECASTS,
    IMITATED,
    MADE_UP,
    NEVER_NS,
    SHAPES,
    WINDOW,
    Memory,
    Row,
)
from sentinel.streams.ratings.blame import ATTACKER_CHANCE, caught_elsewhere
from sentinel.streams.ratings.members import accuse
from sentinel.streams.ratings.neighbours import OFFSET_DAMPING, on_scale
from sentinel.streams.ratings.profiles import nearest_step
from sentinel.streams.ratings.stretches import THRESHOLD, likeliest_stretch, weigh_stretch

# A pass over n ratings waits for n / this many changes, so a change costs the same on any item.
_PATIENCE = 48
# Below the first evidence nothing is suspected. At the second, an attack is as likely as not.
_NEGLIGIBLE, _EVEN_ODDS = 0.5, 0.85
_QUIET_GAPS, _LONGEST_QUIET_NS = 16, 3650 * DAY_NS
# A known fake's odd rating is more likely a careless filler than a vote. At the scale's end it counts
# for no more than this, and short of the end for nothing.
_FILLER_ODDS = 2.0
# Fakes also flatter best-sellers, to resemble everybody. So known ones speak of a further attack only on
# an item whose mean they move by this share of the scale.
_HARM = 0.1


@inner
def _recount(memory: Memory, item: int) -> None:
    stream, known, span = memory.stream[0], memory.items[item], memory.item_spans[item]
    fake = fake_likes = total = honest = honest_total = likes = lift = 0.0
    for each in range(BINS):
        known["histogram"][each] = known["expected"][each] = 0.0
    for at in range(span["start"], span["start"] + span["size"]):
        entry = memory.log[memory.entries[at]]
        own, value = memory.raters[entry["rater"]], on_scale(stream, entry["value"])
        fake += own["weight"] == 0.0
        fake_likes += own["weight"] == 0.0 and value >= stream["mean"]
        total += value
        honest += own["weight"]
        honest_total += own["weight"] * value
        likes += own["weight"] * (value >= stream["mean"])
        lift += own["weight"] * (value - stream["mean"] - own["offset"])
        # The shape that votes are measured against is mostly that of raters who are beyond suspicion.
        ordinary = own["weight"] / max(entry["youth_odds"] * own["profile_odds"], 1.0)
        known["histogram"][nearest_step(stream, value, BINS)] += ordinary
        after = nearest_step(stream, entry["predicted"], FORECASTS)
        for each in range(BINS):
            known["expected"][each] += ordinary * stream["follows"][after, each]
    known["fake"], known["honest"], known["honest_total"] = fake, honest, honest_total
    known["honest_likes"], known["offset"] = likes, lift / (honest + OFFSET_DAMPING)
    known["raw"], known["fake_likes"], known["uncounted"] = total / max(span["size"], 1), fake_likes, 0


@inner
def _set_end(known: Row, direction: int, clock_step_ns: int) -> None:
    """Wait for `_QUIET_GAPS` of the attack's average gap, and longer while few fakes make that unsure."""
    wait = math.expm1(_QUIET_GAPS / (known["fakes"][direction] + 2))
    until, until_ns = known["until"][direction], known["until_ns"][direction]
    quiet_ns = wait * (float(until_ns) - float(known["since_ns"][direction]))
    quiet_ns = min(max(quiet_ns, HOUR_NS, 2.0 * clock_step_ns), _LONGEST_QUIET_NS)
    known["ends_ns"][direction] = min(until_ns, NEVER_NS - _LONGEST_QUIET_NS) + int(quiet_ns)
    known["ends"][direction] = until + int(max(wait * (until - known["since"][direction]), WINDOW))


@inner
def _review_direction(
    memory: Memory, item: int, window: Rows, odds: Floats, direction: int, now_ns: int
) -> None:
    known, log, work = memory.items[item], memory.log, memory.work[0]
    start = np.int64(0)
    while start < len(window) and log[window[start]]["serial"] <= known["closed"][direction]:
        start += 1
    found = likeliest_stretch(odds, int(start), len(window), direction)
    before, evidence, cleared = known["evidence"][direction], 0.0, True
    if found.log_odds * work["sensitivity"] > _NEGLIGIBLE * THRESHOLD and memory.stream[0]["error"] > 0.0:
        evidence, cleared = weigh_stretch(memory, window, odds, found, direction)
        evidence *= work["sensitivity"]
    if before >= 1.0 and not cleared:
        evidence = max(evidence, 1.0)
    elif evidence < _NEGLIGIBLE or cleared:
        out_of_window = len(window) == WINDOW and known["since"][direction] < log[window[0]]["serial"]
        # An announced attack is withdrawn only while all of its evidence is in view.
        if before == 0.0 or (before >= 1.0 and out_of_window):
            return
        evidence = 0.0
    known["evidence"][direction] = evidence
    chance = 1 / (1 + math.exp(THRESHOLD * (_EVEN_ODDS - evidence))) if evidence else 0.0
    # Nobody is quarantined for an attack that has not been announced.
    chance = 1.0 if evidence >= 1.0 else min(chance, 0.9 * ATTACKER_CHANCE)
    fakes, earliest = accuse(memory, window, odds, found, direction, chance, now_ns)
    if (before >= 1.0) != (evidence >= 1.0):
        memory.alarms[work["alarms"]] = 2 * item + direction
        work["alarms"] += 1
    if before >= 1.0 > evidence:
        # Clearing its raters changes the evidence, which must not bring the same alarm back.
        known["closed"][direction] = known["until"][direction]
    if evidence >= 1.0:
        known["fakes"][direction] = fakes
        known["veiled"][direction] = (found.vote - FIRST_VOTE) % SHAPES > 0
        first, last = log[window[earliest]], log[window[found.last - 1]]
        if before < 1.0 or known["since"][direction] >= log[window[0]]["serial"]:
            known["since"][direction], known["since_ns"][direction] = first["serial"], first["time_ns"]
        known["until"][direction], known["until_ns"][direction] = last["serial"], last["time_ns"]
        _set_end(known, direction, memory.stream[0]["clock_step_ns"])
        work["due_ns"] = min(work["due_ns"], known["ends_ns"][direction])


@inner
def _review(memory: Memory, item: int, now_ns: int) -> None:
    stream, known, span = memory.stream[0], memory.items[item], memory.item_spans[item]
    odds, purified = memory.work[0]["odds"], (known["honest_total"] + stream["mean"]) / (known["honest"] + 1)
    harmed = abs(known["raw"] - purified) > _HARM * (stream["high"] - stream["low"])
    harmed = harmed or max(known["evidence"][0], known["evidence"][1]) >= 1.0
    end = span["start"] + span["size"]
    window = memory.entries[end - min(span["size"], WINDOW) : end]
    for at in range(len(window)):
        entry = memory.log[window[at]]
        own = memory.raters[entry["rater"]]
        odds[IMITATED, at] = entry["youth_odds"] if entry["serial"] > own["pardoned"] else 0.0
        odds[MADE_UP, at] = odds[IMITATED, at] * own["profile_odds"]
        caught = caught_elsewhere(own, item)
        for vote in range(2 * SHAPES):
            limit = (1.0 if vote % SHAPES else _FILLER_ODDS) if caught else np.inf
            odds[FIRST_VOTE + vote, at] = min(entry["vote_odds"][vote], limit)
        if caught and not harmed:
            for row in range(len(odds)):
                odds[row, at] = 1.0
    for direction in range(2):
        _review_direction(memory, item, window, odds, direction, now_ns)


@inner
def work_off(memory: Memory, now_ns: int) -> None:
    """Review and recount the queued items that are due.

    A review may change weights and so queue more items, but none is reviewed twice for one record.
    """
    work, serial = memory.work[0], memory.stream[0]["serial"]
    while work["queued"]:
        work["queued"] -= 1
        item = np.int64(memory.queue[work["queued"]])
        known, size = memory.items[item], memory.item_spans[item]["size"]
        known["queued"] = False
        suspected = max(known["evidence"][0], known["evidence"][1]) > 0.0
        if known["reviewed"] != serial and (
            suspected or known["unreviewed"] * _PATIENCE >= min(size, WINDOW)
        ):
            known["reviewed"], known["unreviewed"] = serial, 0
            _review(memory, int(item), now_ns)
        if known["uncounted"] * (WINDOW if suspected else _PATIENCE) >= size:
            _recount(memory, int(item))
