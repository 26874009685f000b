"""A reference instrument: a source that an operator vouches for.

A fleet's level follows its majority, so a majority that drifts together sees nothing. The instrument's place
beside the level is then no longer learned, and its deviation shows how far the level has gone.
"""

from sentinel.records import DAY_NS, HOUR_NS, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.readings.diagnosis import has_stepped
from sentinel.streams.readings.state import FleetState, Source
from sentinel.streams.readings.voices import is_fresh
from sentinel.trust.machine import SUSPECT_AT

_SMOOTHED_VOTES, _LEAP_UNITS, _NEAR_UNITS = 4, 4.0, 1.5
# It overrules the level only when further from it than so many units, and so many of its own large residuals.
# Honest sensors in different places wander that far apart over a season.
_APART_UNITS, _APART_TAILS = 5.0, 3.0
# That must hold for so many votes, and for this long or this share of the fleet's life. Until then it may be
# a change beside the instrument, such as an open door.
_APART_VOTES, _APART_NS, _APART_SHARE = 48, 6 * HOUR_NS, 0.1
# A run of more equal votes, unless it has had longer ones, may be the instrument getting stuck.
_LONGEST_RUN = 4
# Its place is learned from this much history.
_LEARNED_NS = 3 * DAY_NS


@inner
def _is_usable(fleet: FleetState, source: Source) -> bool:
    """One that has stepped by itself was moved or knocked, which says nothing of the others."""
    repeats, step = source.parts.repeats, source.parts.step.standing
    moving = repeats.run <= max(_LONGEST_RUN, repeats.longest_run) and not source.frozen
    alone = has_stepped(source) and step.move / step.height > 1 / 2 and fleet.split_size == 0
    sound = source.seen.fit.samples > 0 and source.evidence.lasting < SUSPECT_AT
    return source.instrument and is_fresh(fleet, source) and sound and moving and not alone


@inner
def _nearest_zero(one: float, other: float) -> float:
    return 0.0 if one * other < 0 else one if abs(one) < abs(other) else other


@inner
def follow_instruments(fleet: FleetState, sources: Rows) -> None:
    """Call it once the tick's deviations are known. Several instruments say only what all of them say."""
    own, count, unit = fleet.instruments, 0, fleet.context.unit
    deviation = settled = far = 0.0
    for row in range(fleet.rows if own.ordered else 0):
        if _is_usable(fleet, sources[row]):
            seen, count = sources[row].seen, count + 1
            deviation = _nearest_zero(deviation, seen.deviation) if count > 1 else seen.deviation
            settled = _nearest_zero(settled, seen.settled) if count > 1 else seen.settled
            unit, far = max(unit, seen.fit.unit), max(far, _APART_TAILS * seen.fit.tail)
            own.leapt = sources[row].leapt
    change, turned = deviation - own.deviation, deviation * own.deviation < 0
    own.deviation += change / (1 if abs(change) > _LEAP_UNITS * unit or not count else _SMOOTHED_VOTES)
    own.present, own.settled, own.unit = count > 0, settled, unit
    if turned or abs(own.deviation) < (unit if own.overrule else max(_APART_UNITS * unit, far)):
        own.votes, own.since_ns, own.overrule = 0, fleet.clock_ns, False
    else:
        own.votes += 1
        wait_ns = min(_APART_NS, _APART_SHARE * (fleet.clock_ns - fleet.born_ns))
        own.overrule |= own.votes >= _APART_VOTES and fleet.clock_ns - own.since_ns >= wait_ns


@inner
def set_against_instruments(fleet: FleetState, source: Source) -> None:
    """Measure a source from the instruments, where its peers can no longer be believed."""
    own, seen, evidence = fleet.instruments, source.seen, source.evidence
    # The two settled deviations lag alike, so their difference holds while the level moves.
    error, settled = seen.deviation - own.deviation, seen.settled - own.settled
    if source.instrument or max(abs(error), 2 * abs(settled)) < own.unit:
        evidence.departed = False
    elif own.overrule and settled * own.settled < 0 and abs(settled) > max(abs(own.settled) / 2, own.unit):
        evidence.departed = True
    if evidence.departed:
        seen.residual, seen.expected = error, seen.value - error


@inner
def sides_with_instruments(fleet: FleetState, source: Source) -> bool:
    """It lies where it should beside them, wherever the level has gone."""
    own, seen = fleet.instruments, source.seen
    reach = max(_NEAR_UNITS * own.unit, abs(own.deviation) / 3)
    near = abs(seen.settled - own.settled) < reach and abs(seen.deviation - own.deviation) < 2 * reach
    return own.present and near and not source.evidence.departed


@inner
def keeps_its_place(fleet: FleetState, source: Source) -> bool:
    """No place is learned from a level that the instruments dispute, and theirs is learned only once."""
    own, fit = fleet.instruments, source.seen.fit
    disputed = source.evidence.departed or (abs(own.deviation) > _NEAR_UNITS * own.unit)
    return fit.samples > 0 and (disputed or (source.instrument and fit.span_ns >= _LEARNED_NS))
