"""Turn what is known of a rater into suspicion, and suspicion into the weight of its ratings."""

from sentinel.records import State
from sentinel.stats.compiled import inner
from sentinel.streams.ratings.arrays import LOCKSTEP, PROFILE, PUSH, Memory, Row
from sentinel.streams.ratings.profiles import odds_under
from sentinel.trust.machine import CEILING, describe, set_suspicion

# A rater is quarantined when it is this likely to have joined an attack, and cleared below the other.
ATTACKER_CHANCE, _CLEARED = 0.95, 0.4
# The prior share of fakes among raters, by which a profile alone discounts a rater's ratings.
_FAKES = 0.02
# A rater's items are looked at again once its weight has moved this far.
_WEIGHT_STEP = 0.2
# In nats of lockstep: where suspicion starts, where it quarantines, and the most that is remembered.
_RING_LOG_NOTED, _RING_LOG_CERTAIN, RING_LOG_LIMIT = 2.5, 4.5, 16.0
# A profile is noted from these odds, against the raters at large and on its weaker side in nats. It
# makes a rater suspect but never quarantines it: odd people exist, and alone they do no harm.
_PROFILE_ODDS_NOTED, _PROFILE_LOG_NOTED, _PROFILE_SUSPICION = 20.0, 5.0, 0.75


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
def part_chance(own: Row) -> float:
    """The chance that a rater took part in the attack that it is linked to."""
    odds = own["part_odds"] * odds_under(own, own["attack_mix"], 0) * odds_under(own, own["attack_mix"], 1)
    return float(own["attack_chance"] * odds / (1 + odds))


@inner
def caught_elsewhere(own: Row, item: int) -> bool:
    """Whether a rater is quarantined for an announced attack on another item."""
    return bool(own["weight"] == 0.0 and own["target"] != item and own["attack_chance"] == 1.0)


@inner
def _suspicion(memory: Memory, rater: int, part: float) -> tuple[float, int]:
    """The strongest case against a rater, where 1 is enough to quarantine it, and the reason."""
    own, sensitivity = memory.raters[rater], memory.work[0]["sensitivity"]
    suspicion, reason = max(part - _CLEARED, 0.0) / (ATTACKER_CHANCE - _CLEARED), PUSH + own["direction"]
    lockstep = (own["ring_log"] * sensitivity - _RING_LOG_NOTED) / (_RING_LOG_CERTAIN - _RING_LOG_NOTED)
    if lockstep > suspicion and suspicion < 1.0:
        suspicion, reason = min(lockstep, CEILING), LOCKSTEP
    if own["profile_odds"] > _PROFILE_ODDS_NOTED:
        choices, values = own["choice_logs"], own["value_logs"]
        weaker_log = min(max(choices[0], choices[1]), max(values[0], values[1])) * sensitivity
        profile = min((weaker_log / _PROFILE_LOG_NOTED - 1) / 2, _PROFILE_SUSPICION)
        if profile > suspicion:
            suspicion, reason = profile, PROFILE
    return suspicion, reason


@inner
def charge(memory: Memory, rater: int, now_ns: int) -> None:
    """Bring a rater's suspicion and weight up to date."""
    own, trust = memory.raters[rater], memory.trust[rater]
    part = part_chance(own)
    suspicion, reason = _suspicion(memory, rater, part)
    if suspicion != own["charged"]:
        before, in_attack = trust["state"], reason < PROFILE
        size = own["part_size"] if in_attack else own["offset"]
        set_suspicion(trust, suspicion, reason, size, now_ns)
        describe(trust, reason, size, own["part_ns"] if in_attack else now_ns)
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
