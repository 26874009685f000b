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
_CALM_UNITS, _EVENT_UNITS, _SUDDEN_NS = 2.0, 10.0, 3 * HOUR_NS
# A true change levels off, and a drift keeps its pace. By this time, its mean pace is down to this share.
_LEVELLING_NS, _LEVELLED_SHARE = 12 * HOUR_NS, 0.8
_BELIEVED_NS = 2 * DAY_NS


@inner
def _follow_onset(fleet: FleetState, source: Source) -> None:
    seen, evidence = source.seen, source.evidence
    units, apart = abs(seen.residual) / seen.unit, seen.value - fleet.context.level
    if units < _CALM_UNITS:
        evidence.calm_ns, evidence.calm_apart, evidence.sudden = seen.time_ns, apart, False
    age_ns = seen.time_ns - evidence.calm_ns
    pace = abs(apart - evidence.calm_apart) / max(age_ns, 1)
    if age_ns < _SUDDEN_NS:
        evidence.sudden, evidence.first_pace = evidence.sudden or units > _EVENT_UNITS, pace
    elif age_ns > _BELIEVED_NS or (age_ns > _LEVELLING_NS and pace > _LEVELLED_SHARE * evidence.first_pace):
        evidence.sudden = False


@inner
def check_unusual(fleet: FleetState, source: Source, trust: Trust) -> None:
    excursion, evidence, fit = source.excursion, source.evidence, source.seen.fit
    _follow_onset(fleet, source)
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
    moving = source.parts.repeats.run < _LEAST_VOTES
    return source.evidence.unusual and source.evidence.sudden and moving and not has_stepped(source)
