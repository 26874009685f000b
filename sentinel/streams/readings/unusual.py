"""A source that has left its peers further than it ever has, while its readings are believed."""

from sentinel.records import DAY_NS, HOUR_NS
from sentinel.stats.compiled import inner
from sentinel.streams.readings.diagnosis import has_stepped
from sentinel.streams.readings.state import FleetState, Source
from sentinel.trust.machine import Trust

_LEAST_VOTES = 6
# The departure must exceed both: so many units, and so many times the source's own farthest.
_UNITS, _RECORDS = 4.0, 2.0
_KNOWN_SAMPLES = 100
# A drift seldom goes from the first of these units to the second so soon. Such a change is believed.
_CALM_UNITS, _EVENT_UNITS, _SUDDEN_NS = 2.0, 10.0, 6 * HOUR_NS
_BELIEVED_NS = 2 * DAY_NS


@inner
def check_unusual(fleet: FleetState, source: Source, trust: Trust) -> None:
    excursion, evidence, fit = source.excursion, source.evidence, source.seen.fit
    units = abs(source.seen.residual) / source.seen.unit
    if units < _CALM_UNITS:
        evidence.calm_ns, evidence.sudden = source.seen.time_ns, False
    evidence.sudden |= units > _EVENT_UNITS and source.seen.time_ns - evidence.calm_ns < _SUDDEN_NS
    if evidence.unusual:
        # A quarantine says more, and takes its place.
        evidence.unusual = excursion.votes > 0 and not source.frozen and trust["suspicion"] < 1
    elif (
        excursion.votes >= _LEAST_VOTES
        and fit.samples >= _KNOWN_SAMPLES
        and fit.span_ns > DAY_NS
        and source.seen.believed
        and not source.frozen
        and trust["suspicion"] < 1
    ):
        far = max(_UNITS * fleet.context.unit, _RECORDS * max(excursion.farthest, fit.tail))
        # A gain that was learned on small swings can mislead on large ones, so a plain offset must agree.
        plain = source.seen.value - fleet.context.level - fit.offset
        evidence.unusual = min(abs(excursion.extent), abs(source.seen.residual), 2 * abs(plain)) > far
    fleet.events_pending |= evidence.unusual != evidence.unusual_told


@inner
def is_event(source: Source) -> bool:
    """A change that began as true ones do. The further a freezer thaws, the more it looks like a drift."""
    young = source.seen.time_ns - source.evidence.calm_ns < _BELIEVED_NS
    moving = source.parts.repeats.run < _LEAST_VOTES
    return source.evidence.unusual and source.evidence.sudden and young and moving and not has_stepped(source)
