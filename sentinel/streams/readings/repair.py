"""A source that lay far from the rest of its fleet and has joined it is believed.

If it came in one step, it was put right or moved, and is learned anew with no operator. If it came
slowly, as a thawing freezer does, its old place is kept for a week, for its return.
"""

from sentinel.records import DAY_NS, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.readings.evidence import forget_past
from sentinel.streams.readings.features.company import is_apart
from sentinel.streams.readings.observation import Context
from sentinel.streams.readings.state import FleetState, Source

# Of its gap: it is among the others within the first. Having been so, it may stray as far as the second.
_AMONG_SHARE, _STRAYING_SHARE = 0.4, 1.5
# It must stay among the others for a day, or for this share of its known past if that is less.
_STAY_SHARE = 0.25
# One that came slowly must stay this many times as long.
_SLOW_STAYS = 7
_FEWEST_VOTES = 16
_LEAVING_SPEED = 2


@inner
def _share_left(source: Source, place: float, context: Context) -> float:
    """How far beyond the others a place is, as a share of the source's usual gap."""
    company = source.parts.company
    beyond = max(place - context.high_edge, context.low_edge - place)
    return float(beyond / max(company.gap_above, company.gap_below, context.unit))


@inner
def _may_rejoin(source: Source, context: Context) -> bool:
    # A source that is stuck can be passed by its fleet.
    moving = source.parts.repeats.missed < _FEWEST_VOTES
    # The fleet's edges move as sources come under doubt, so a rejoining goes on until its place is learned.
    goes_on = source.rejoined_ns > 0 and _share_left(source, source.seen.place, context) > _AMONG_SHARE
    apart = goes_on or is_apart(source.parts.company, context)
    return moving and source.seen.fit.samples > 0 and apart


@inner
def is_rejoining(source: Source, context: Context) -> bool:
    """Whether its new reading lies among the others. To the model that would look like any other offset."""
    place = source.seen.reading - context.level - context.shift
    reach = _STRAYING_SHARE if source.rejoined_ns > source.seen.usual_elapsed_ns else _AMONG_SHARE
    return _share_left(source, place, context) < reach and _may_rejoin(source, context)


@inner
def check_repair(fleet: FleetState, source: Source, history: Rows) -> bool:
    """Say whether the source has been put right, and begins again."""
    seen, context = source.seen, fleet.context
    place = seen.place + seen.deviation
    among = _share_left(source, place, context) < _AMONG_SHARE
    stay_ns = max(min(DAY_NS, _STAY_SHARE * seen.fit.span_ns), _FEWEST_VOTES * seen.usual_elapsed_ns)
    rejoined_ns = source.rejoined_ns + (1 if among else -_LEAVING_SPEED) * seen.elapsed_ns
    source.rejoined_ns = min(max(rejoined_ns, 0.0), _SLOW_STAYS * stay_ns) * _may_rejoin(source, context)
    step = source.parts.step
    stepped = step.votes > 0 and abs(step.standing.height) > abs(seen.deviation) / 2
    if not 0 < stay_ns * (1 if stepped else _SLOW_STAYS) <= source.rejoined_ns:
        return False
    forget_past(fleet, source, history)
    seen.fit.place[0], seen.deviation = place, 0.0
    seen.bias = seen.settled = source.evidence.lasting = source.rejoined_ns = 0.0
    return True
