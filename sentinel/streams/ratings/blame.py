"""Turn what is known of a rater into suspicion, and suspicion into the weight of its ratings."""

from sentinel.records import State
from sentinel.stats.compiled import inner
from sentinel.streams.ratings.layout import PUSH, Memory
from sentinel.trust.machine import weigh

# A rater is quarantined when it is this likely to have joined an attack, and cleared below the other.
_GUILTY, _CLEARED = 0.75, 0.1
# The prior share of fakes among raters, by which a profile alone discounts a rater's ratings.
_FAKES = 0.02
# A rater's items are looked at again once its weight has moved this far.
_WEIGHT_STEP = 0.2


@inner
def touch(memory: Memory, item: int) -> None:
    """Note that one of an item's ratings has come, gone or changed its weight."""
    known, work = memory.items[item], memory.work[0]
    known["uncounted"] += 1
    known["unreviewed"] += 1
    if not known["queued"]:
        known["queued"] = True
        memory.queue[work["queued"]] = item
        work["queued"] += 1


@inner
def note_change(memory: Memory, rater: int) -> None:
    work = memory.work[0]
    if work["changed"] < len(memory.changed):
        memory.changed[work["changed"]] = rater
    work["changed"] += 1


@inner
def part_chance(memory: Memory, rater: int) -> float:
    """The chance that a rater took part in the attack that it is linked to."""
    own = memory.raters[rater]
    odds = own["part_odds"] * own["profile_odds"]
    return float(own["attack_chance"] * odds / (1 + odds))


@inner
def charge(memory: Memory, rater: int, now_ns: int) -> None:
    """Bring a rater's suspicion and weight up to date."""
    own, trust = memory.raters[rater], memory.trust[rater]
    part = part_chance(memory, rater)
    suspicion, reason = max(part - _CLEARED, 0.0) / (_GUILTY - _CLEARED), PUSH + own["direction"]
    if suspicion != own["charged"]:
        before = trust["state"]
        # Against the present level and not the last charge, so that rounding leaves no remainder.
        weigh(trust, suspicion - trust["suspicion"], reason, own["part_size"], now_ns)
        own["charged"] = suspicion
        if trust["state"] != before:
            note_change(memory, rater)

    odds = _FAKES * own["profile_odds"]
    own["weight"] = 0.0 if trust["standing"] == State.QUARANTINED.value else (1 - part) / (1 + odds)
    moved = abs(own["weight"] - own["spread_weight"]) > _WEIGHT_STEP
    if moved or (own["weight"] == 0.0) != (own["spread_weight"] == 0.0):
        own["spread_weight"] = own["weight"]
        span = memory.rater_spans[rater]
        for at in range(span["start"], span["start"] + span["size"]):
            touch(memory, memory.rated[at]["item"])
