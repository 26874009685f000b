"""From single readings to a source's state: the sums of evidence, and what they tell the trust machine."""

import math

from sentinel.records import DAY_NS, Rows, State
from sentinel.stats.compiled import inner
from sentinel.streams.readings.diagnosis import (
    diagnose,
    has_reversed,
    has_stepped,
    has_wrong_gain,
    is_shift,
    likeliest_fault,
    note_fault,
)
from sentinel.streams.readings.features.part import is_at_rest
from sentinel.streams.readings.history import unlearn
from sentinel.streams.readings.observation import TERMS
from sentinel.streams.readings.reasons import OVERFULL_BIN, STUCK
from sentinel.streams.readings.state import Evidence, FleetState, Source
from sentinel.trust.machine import CEILING, OK, SUSPECT_AT, Trust, describe, set_suspicion

# Evidence builds above these log odds, and fades below them.
_BUILDS_AT = 0.4
# Twice the sensitivity takes this much off every such threshold.
_LOG_ODDS_A_DOUBLING = 2.0
# It takes these log odds to quarantine, of which one vote brings no more than the second.
_QUARANTINE_LOG_ODDS, _VOTE_LOG_ODDS = 40.0, 4.0
# This far from the threshold a vote counts in full. The second is for a departure with no step.
_STRONG_EXCESS, _STRONG_GRADUAL_EXCESS = 3.1, 6.0
# Weaker ones count as this many votes in a day, or in the life so far of a younger source.
_VOTES_A_DAY = 48
# Five bad readings quarantine a source, unless they are rarer than one in this many votes.
_LAPSE, _VOTES_A_LAPSE = 0.21, 60
# A fault that shows within a source's first records was there from the start.
_FIRST_RECORDS = 64
_STUCK_VOTES, _RECENT_VOTES = 8, 24
# As a peer, a source has half its weight at these log odds. It regains all in so many votes.
_HALF_WEIGHT_AT, _REGAINING_VOTES = -1.5, 16
# A fault's size is averaged over these votes, unless it has just changed by so many units.
_ERROR_VOTES, _ERROR_UNITS = 12, 4.0


def even_log_odds(sensitivity: float) -> float:
    """`suspect_at`, for code that is not compiled."""
    return -_LOG_ODDS_A_DOUBLING * math.log2(sensitivity)


@inner
def suspect_at(fleet: FleetState) -> float:
    return -_LOG_ODDS_A_DOUBLING * math.log2(fleet.sensitivity)


@inner
def bounded(evidence: float) -> float:
    return min(max(evidence, 0.0), CEILING)


@inner
def is_intermittent(evidence: Evidence) -> bool:
    """Only single readings speak against the source, so its others may be good."""
    return (
        evidence.intermittent + evidence.impossible > 0
        and max(evidence.lasting, evidence.crowding) < SUSPECT_AT
    )


@inner
def is_wholly_bad(evidence: Evidence, trust: Trust) -> bool:
    """Each reading of the source is bad, however it looks."""
    return bool(
        trust["standing"] == State.QUARANTINED.value and (trust["held"] or not is_intermittent(evidence))
    )


@inner
def note_lapse(evidence: Evidence, reason: int, size: float) -> None:
    """Count one bad reading among good ones."""
    evidence.intermittent = bounded(evidence.intermittent + _LAPSE)
    evidence.lapse_size += (abs(size) - evidence.lapse_size) * _LAPSE / evidence.intermittent
    evidence.lapse = reason


@inner
def note_value(evidence: Evidence, fault: int) -> None:
    """Count a possible value, or the reason for an impossible one. A run of those is one lapse."""
    if fault != OK:
        if evidence.impossible == 0:
            note_lapse(evidence, fault, 0.0)
        evidence.lapse, evidence.lapse_size = fault, 0.0
    evidence.impossible = bounded(evidence.impossible + (_LAPSE if fault != OK else -_LAPSE))
    if evidence.impossible >= 1:
        evidence.intermittent = 0.0


@inner
def _proves_nothing(fleet: FleetState, source: Source, quarantined: bool) -> bool:
    """Repeating itself clears nobody, even if all have failed alike. Nor does dusk, which hides a gain."""
    seen = source.seen
    low = fleet.context.rest_low == 0 and max(abs(seen.value), abs(seen.expected)) < abs(seen.fit.average) / 2
    if low or is_at_rest(seen.value, fleet.context):
        return low and is_shift(likeliest_fault(source.evidence))
    return quarantined and source.parts.repeats.run > _STUCK_VOTES


@inner
def _is_plain(fleet: FleetState, source: Source) -> bool:
    """The departure has a shape that the world seldom takes. A room may have a gain, but no meter."""
    wrong_gain = source.evidence.other_unit or (fleet.context.rest_low == 0 and has_wrong_gain(source))
    return has_stepped(source) or has_reversed(source) or wrong_gain


@inner
def _weight(fleet: FleetState, source: Source, excess: float) -> float:
    """Votes that follow each other quickly say much the same, so weak evidence also takes time.

    A departure with no step needs the most, since only a whole day tells it from a new habit.
    """
    seen = source.seen
    timed = _VOTES_A_DAY * max(seen.usual_elapsed_ns / DAY_NS, 1 / seen.votes)
    gradual = excess > 0 and is_shift(likeliest_fault(source.evidence)) and not _is_plain(fleet, source)
    strength = excess / (_STRONG_GRADUAL_EXCESS if gradual else _STRONG_EXCESS)
    return min(max(timed, strength**4), 1.0)


@inner
def count_vote(fleet: FleetState, source: Source, trust: Trust) -> None:
    evidence, seen = source.evidence, source.seen
    quarantined = trust["standing"] == State.QUARANTINED.value and not is_intermittent(evidence)
    excess = evidence.log_odds - suspect_at(fleet) - _BUILDS_AT
    evidence.recent_log_odds += (evidence.log_odds - evidence.recent_log_odds) / _RECENT_VOTES
    if excess > 0 or not _proves_nothing(fleet, source, quarantined):
        added = _weight(fleet, source, excess) * min(excess, _VOTE_LOG_ODDS) / _QUARANTINE_LOG_ODDS
        evidence.lasting = bounded(evidence.lasting + added)
    # A lasting fault explains the bad readings that led up to it.
    faded = evidence.intermittent - _LAPSE / _VOTES_A_LAPSE
    evidence.intermittent = bounded(faded) if evidence.lasting < 1 else 0.0
    leapt = abs(seen.residual - evidence.error) > _ERROR_UNITS * seen.unit
    evidence.error += (seen.residual - evidence.error) / (1 if leapt else _ERROR_VOTES)
    # It regains its weight slowly, or its peers' predictions would flicker with its odds.
    weight = seen.believed / (1 + math.exp(evidence.log_odds - suspect_at(fleet) - _HALF_WEIGHT_AT))
    source.weight = min(weight, source.weight + 1 / _REGAINING_VOTES)


@inner
def forget_past(fleet: FleetState, source: Source, history: Rows) -> None:
    unlearn(fleet.slots, history, source, fleet.slots.time_ns[0])
    fit = source.seen.fit
    fit.samples = fit.span_ns = fit.peer_count = 0
    for term in range(1, TERMS):
        fit.place[term] = fit.scale_terms[term] = 0.0


@inner
def report(fleet: FleetState, source: Source, trust: Trust, history: Rows, now_ns: int) -> None:
    """Make the source's suspicion the largest of its sums."""
    evidence = source.evidence
    suspicion = max(evidence.lasting, evidence.intermittent, evidence.impossible, evidence.crowding)
    if suspicion == 0 and trust["suspicion"] == 0:
        source.fault.lead = source.fault.votes = 0
        return
    was_free = trust["standing"] != State.QUARANTINED.value
    reason, size, since_ns = diagnose(source, now_ns)
    stuck = reason == STUCK and source.parts.repeats.run > 0
    if evidence.log_odds > suspect_at(fleet) or stuck or reason == OVERFULL_BIN:
        note_fault(source, reason, size, int(trust["last_ns"]))
    if not was_free and is_shift(reason) and abs(size) < source.seen.unit:
        # It may just have come back, and must still be known by the fault that it had.
        reason, size = int(trust["reason"]), float(trust["size"])
    set_suspicion(trust, suspicion, reason, size, now_ns)
    if evidence.log_odds > suspect_at(fleet) or was_free:
        describe(trust, reason, size, since_ns if was_free else now_ns)
    evidence.group *= suspicion > 0
    quarantined = trust["standing"] == State.QUARANTINED.value
    if was_free and evidence.lasting >= 1:
        unlearn(fleet.slots, history, source, trust["fault_ns"])
        if trust["records"] < _FIRST_RECORDS and not is_shift(reason):
            forget_past(fleet, source, history)
    revised = quarantined and trust["reason"] != evidence.told and now_ns >= evidence.retell_ns
    fleet.events_pending |= revised or trust["state"] != trust["announced"]
