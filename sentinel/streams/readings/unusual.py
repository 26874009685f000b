"""A source that has left its peers further than it ever has, while its readings are believed."""

from sentinel.records import DAY_NS
from sentinel.stats.compiled import inner
from sentinel.streams.readings.state import FleetState, Source
from sentinel.trust.machine import Trust

_LEAST_VOTES = 6
# The departure must exceed both: so many units, and so many times the source's own farthest.
_UNITS, _RECORDS = 4.0, 2.0
_KNOWN_SAMPLES = 100


@inner
def check_unusual(fleet: FleetState, source: Source, trust: Trust) -> None:
    excursion, evidence, fit = source.excursion, source.evidence, source.seen.fit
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
