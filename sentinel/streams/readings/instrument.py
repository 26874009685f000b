"""A reference instrument: a source that an operator vouches for.

A fleet's level follows its majority, so a majority that drifts together sees nothing. The instrument's place
beside the level is then no longer learned, and its deviation shows how far the level has gone.
"""

from sentinel.records import DAY_NS, HOUR_NS, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.readings.state import FleetState, Source
from sentinel.trust.machine import SUSPECT_AT

_SMOOTHED_VOTES, _LEAP_UNITS, _NEAR_UNITS = 4, 4.0, 1.5
# It overrules the level once it has been this many units from it for so many votes, and for this long or
# this share of the fleet's life. Until then it may be a change beside the instrument, such as an open door.
_APART_UNITS, _APART_VOTES, _APART_NS, _APART_SHARE = 2.0, 48, 6 * HOUR_NS, 0.1
# A run of more equal votes, unless it has had longer ones, may be the instrument getting stuck.
_LONGEST_RUN = 4
# It counts for this many ticks beyond twice its cadence.
_PATIENCE_TICKS = 8
# Its place is learned from this much history.
_LEARNED_NS = 3 * DAY_NS


@inner
def _is_usable(source: Source) -> bool:
    repeats = source.parts.repeats
    moving = repeats.run <= max(_LONGEST_RUN, repeats.longest_run) and not source.frozen
    return (
        source.instrument and source.seen.fit.samples > 0 and source.evidence.lasting < SUSPECT_AT and moving
    )


@inner
def follow_instruments(fleet: FleetState, sources: Rows, voters: Rows) -> None:
    """Call it once the tick's deviations are known. Several instruments count as their mean."""
    own, count, unit = fleet.instruments, 0, fleet.context.unit
    total = settled = 0.0
    for index in range(fleet.voters):
        source = sources[voters[index]]
        if _is_usable(source):
            seen, count = source.seen, count + 1
            total, settled = total + seen.deviation, settled + seen.settled
            unit = max(unit, seen.fit.unit)
            own.due_tick = fleet.tick + int(2 * source.arrival.cadence_ticks) + _PATIENCE_TICKS
            own.leapt = source.leapt
    own.present = fleet.tick <= own.due_tick
    if count:
        change = total / count - own.deviation
        own.deviation += change / (1 if abs(change) > _LEAP_UNITS * unit else _SMOOTHED_VOTES)
        own.settled, own.unit = settled / count, unit
    if not own.present or abs(own.deviation) < (1.0 if own.overrule else _APART_UNITS) * own.unit:
        own.votes, own.since_ns, own.overrule = 0, fleet.clock_ns, False
    elif count:
        own.votes += 1
        long = fleet.clock_ns - own.since_ns >= min(
            _APART_NS, _APART_SHARE * (fleet.clock_ns - fleet.born_ns)
        )
        own.overrule |= long and own.votes >= _APART_VOTES


@inner
def set_against_instruments(fleet: FleetState, source: Source) -> None:
    """Measure a source from the instruments, where its peers can no longer be believed."""
    own, seen, evidence = fleet.instruments, source.seen, source.evidence
    # The two settled deviations lag alike, so their difference holds while the level moves.
    error, settled = seen.deviation - own.deviation, seen.settled - own.settled
    if source.instrument or not own.present or max(abs(error), 2 * abs(settled)) < own.unit:
        evidence.departed = False
    elif own.overrule and settled * own.settled < 0 and abs(settled) > max(abs(own.settled) / 2, own.unit):
        evidence.departed = True
    if evidence.departed:
        seen.residual, seen.expected = error, seen.value - error


@inner
def sides_with_instruments(fleet: FleetState, source: Source) -> bool:
    """It lies where it should beside them, wherever the level has gone."""
    own = fleet.instruments
    reach = max(_NEAR_UNITS * own.unit, abs(own.deviation) / 3)
    return own.present and not source.evidence.departed and abs(source.seen.deviation - own.deviation) < reach


@inner
def keeps_its_place(fleet: FleetState, source: Source) -> bool:
    """No place is learned from a level that the instruments dispute, and theirs is learned only once."""
    own, fit = fleet.instruments, source.seen.fit
    disputed = source.evidence.departed or (own.present and abs(own.deviation) > own.unit)
    return fit.samples > 0 and (disputed or (source.instrument and fit.span_ns >= _LEARNED_NS))
