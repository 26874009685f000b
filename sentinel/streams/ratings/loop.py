"""Judge ratings one after another: predict, score, learn, review."""

import math

import numpy as np

from sentinel.config.ratings import LARGEST_RATING
from sentinel.records import Rows, State, Verdict
from sentinel.stats.compiled import borrowing_kernel, inner
from sentinel.streams.ratings.arrays import AGES, BINS, NOBODY, PUSH, QUERY, SHAPES, Memory, Row
from sentinel.streams.ratings.attacks import work_off
from sentinel.streams.ratings.blame import charge, note_change, touch
from sentinel.streams.ratings.lists import MAX_PER_RATER, has_room, link, place_of, unlink
from sentinel.streams.ratings.lockstep import fade_ring, find_ring
from sentinel.streams.ratings.neighbours import OFFSET_DAMPING, Forecast, forecast, on_scale
from sentinel.streams.ratings.profiles import (
    NOVICE,
    honest_chance,
    nearest_step,
    score_choice,
    score_value,
    sum_up,
    warm,
)
from sentinel.trust.machine import LEARNING, OK, OPERATOR, QUARANTINED, establish, hear

# A rater is established by this many ratings, and an item can be judged by this many.
ESTABLISHED_RATER, ESTABLISHED_ITEM = 10, 3
# Ages are counted in the stream's ratings. Within this many, all raters are on their first visit.
_VISIT = 256

# A record on its way through. `reason` comes in as OK for a rating that is to be learned.
RECORD = np.dtype(
    [
        ("time_ns", np.int64),
        ("rater", np.int64),
        ("item", np.int64),
        ("value", np.float64),
        ("predicted", np.float64),
        ("certainty", np.float64),
        ("verdict", np.uint8),
        ("reason", np.uint8),
        ("state", np.uint8),
    ],
    align=True,
)


@inner
def _learn(memory: Memory, record: Row, seen: Forecast) -> None:
    rater, item, value = record["rater"], record["item"], record["value"]
    stream, own, span = memory.stream[0], memory.raters[rater], memory.rater_spans[rater]
    stream["serial"] += 1
    if own["born"] == 0:
        own["born"], own["target"] = stream["serial"], NOBODY
        own["weight"] = own["spread_weight"] = 1.0
    given = nearest_step(stream, value, BINS)
    person = honest_chance(memory, rater, item, seen.value, given)

    place = place_of(memory, rater, item)
    if place == NOBODY:
        standing = memory.trust[rater]["standing"]
        flagged = standing in (State.SUSPECT.value, State.QUARANTINED.value)
        # Anybody can invent items, so ratings that no believed rater can check must not clear a suspect.
        if memory.items[item]["honest"] > 0.0 or not flagged:
            fade_ring(own)
            # A first rating is what brought the rater here, and no filler.
            if span["size"]:
                score_choice(memory, rater, item, seen)
                score_value(memory, rater, item, value, person)
        warm(memory, item)
        own["learned"] += 1
        if span["size"] == MAX_PER_RATER:
            place = 0
            touch(memory, memory.rated[span["start"]]["item"])
            stream["capped"] += 1
    if place != NOBODY:
        unlink(memory, rater, place)
    sum_up(stream, own)

    entry = memory.log[stream["logged"]]
    entry["time_ns"], entry["serial"] = record["time_ns"], stream["serial"]
    entry["rater"], entry["item"], entry["value"], entry["predicted"] = rater, item, value, seen.value
    for kind in range(2 * SHAPES):
        entry["vote_odds"][kind] = stream["votes"][kind, given] / person
    entry["age"] = min(int(math.log2(1.0 + (stream["serial"] - own["born"]) / _VISIT)), AGES - 1)
    entry["youth_odds"] = stream["youth_odds"][entry["age"]]
    entry["novice"], entry["shared"] = span["size"] < NOVICE, False
    link(memory, stream["logged"])
    stream["logged"] += 1

    surprise = on_scale(stream, value) - stream["mean"] - memory.items[item]["offset"] - seen.offset
    own["offset"] = seen.offset + surprise / (span["size"] + OFFSET_DAMPING)
    touch(memory, item)


@inner
def _verdict(memory: Memory, rater: int, item: int) -> tuple[int, int]:
    own, trust = memory.raters[rater], memory.trust[rater]
    if trust["held"]:
        return Verdict.BAD.value, OPERATOR
    if trust["state"] == State.QUARANTINED.value:
        attacking = own["target"] == item and trust["reason"] == PUSH + own["direction"]
        return Verdict.BAD.value, int(trust["reason"]) if attacking else QUARANTINED
    if trust["state"] == State.SUSPECT.value:
        return Verdict.UNKNOWN.value, int(trust["reason"])
    if trust["established"] and memory.item_spans[item]["size"] > ESTABLISHED_ITEM:
        return Verdict.GOOD.value, OK
    return Verdict.UNKNOWN.value, LEARNING


@borrowing_kernel
def reweigh(memory: Memory, rater: int, now_ns: int) -> None:
    """Let a change that came from outside take effect: in a rater, or with NOBODY in the queued items."""
    if rater != NOBODY:
        charge(memory, rater, now_ns)
    work_off(memory, now_ns)


@borrowing_kernel
def judge_records(memory: Memory, records: Rows, start: int) -> int:
    """Judge from `start` until the end, something to announce, or a lack of room. Return where to go on."""
    work, stream = memory.work[0], memory.stream[0]
    for at in range(start, len(records)):
        record = records[at]
        rater, item, now_ns = record["rater"], record["item"], record["time_ns"]
        learning = record["reason"] == OK
        news = work["changed"] or work["alarms"] or now_ns > work["due_ns"]
        if news or (learning and not has_room(memory, rater, item)):
            return at
        if rater != NOBODY:
            hear(memory.trust[rater], now_ns)
        if rater != NOBODY and abs(record["value"]) <= LARGEST_RATING:
            own = memory.raters[rater]
            own["lowest"] = min(own["lowest"], record["value"]) if own["voted"] else record["value"]
            own["highest"] = max(own["highest"], record["value"]) if own["voted"] else record["value"]
            own["voted"] = True
        if learning or record["reason"] == QUERY:
            seen = forecast(memory, rater, item)
            if stream["stored"]:
                record["predicted"], record["certainty"] = seen.value, seen.certainty
            if learning:
                _learn(memory, record, seen)
                find_ring(memory, rater, item, seen, now_ns)
                charge(memory, rater, now_ns)
                work_off(memory, now_ns)
                trust = memory.trust[rater]
                if not trust["established"] and memory.raters[rater]["learned"] >= ESTABLISHED_RATER:
                    establish(trust, now_ns)
                    note_change(memory, rater)
                record["verdict"], record["reason"] = _verdict(memory, rater, item)
        if rater != NOBODY:
            record["state"] = memory.trust[rater]["state"]
    return len(records)
