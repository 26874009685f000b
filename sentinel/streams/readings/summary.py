"""The fleet as a whole at a tick: its typical source, and the context that features see."""

from sentinel.records import DAY_NS, Rows
from sentinel.stats.compiled import inner
from sentinel.stats.order import majority_centre, quantile, sort
from sentinel.streams.readings.observation import Context, Fit, Observation
from sentinel.streams.readings.state import POOLED_COLUMNS, QUORUM, Arrays, FleetState, Workspace

_MEDIAN_OF = 31
_UNIT_TICKS, _TURBULENCE_TICKS = 8, 3
# The median size of a normal residual, in mean sizes.
_MEDIAN_SCALES = 0.845
# The unit is at least these shares of the fleet's swing and of its level, and the floor a share of it.
_LEAST_SWING, _LEAST_LEVEL, _FLOOR_UNITS = 0.01, 1e-6, 0.04
_TINY = 1e-12
_FIRST_TICKS, _SEASON_NS = 32, 40 * DAY_NS
# So many sources may lie beyond an edge. A gap further in must exceed the unit by this share of the last.
_OUTER_SHARE, _LATER_GAP_SHARE = 0.25, 0.125
_STEP_JUMPS = 3.0


@inner
def find_typical(arrays: Arrays, count: int) -> None:
    every, values = count // _MEDIAN_OF + 1, arrays.work.values
    for column in POOLED_COLUMNS:
        taken = 0
        for index in range(0, count, every):
            values[taken] = arrays.source_columns[arrays.work.panel[index], column]
            taken += 1
        arrays.typical_columns[0, column] = quantile(values, taken, 0.5)


@inner
def has_only_rested(fit: Fit, context: Context) -> bool:
    rest = context.rest_high if fit.average > context.rest_high / 2 else context.rest_low
    rounding = _LEAST_LEVEL * (abs(rest) + 1 + context.level_swing)
    return abs(fit.average - rest) <= rounding and fit.swing <= rounding


@inner
def _follow_scales(fleet: FleetState, usual: Observation) -> None:
    context = fleet.context
    # One or two sources agree with their own level, so only their own moves give a size.
    unit = max(usual.fit.disagreement, 2 * usual.usual_move * (fleet.voices < QUORUM), usual.resolution)
    unit = max(unit, _LEAST_SWING * usual.fit.swing, _LEAST_LEVEL * abs(context.level), _TINY)
    # The history slides in an old fleet, and a calm season says little of the next. So it then falls slowly.
    ticks = _UNIT_TICKS if fleet.tick > _FIRST_TICKS else 1.0
    if unit < context.unit and fleet.clock_ns - fleet.born_ns > _SEASON_NS:
        ticks += 2 * _SEASON_NS / (fleet.window_ns + 1)
    # Weighed, not stepped: the step from a huge unit to a tiny one would round to zero.
    context.unit = unit / ticks + context.unit * (1 - 1 / ticks)
    context.floor = _FLOOR_UNITS * max(min(context.unit, usual.fit.unit), usual.resolution, context.unit / 4)
    fleet.only_rested = has_only_rested(usual.fit, context)
    if context.references >= QUORUM:
        context.turbulence += (
            usual.relative_residual / _MEDIAN_SCALES - context.turbulence
        ) / _TURBULENCE_TICKS
        # Jumps come in bursts, so a rise counts at once.
        present = usual.relative_jump / _MEDIAN_SCALES
        change = present - context.jump_turbulence
        context.jump_turbulence += change / (_TURBULENCE_TICKS if change < 0 else 1.5)


@inner
def _edge(values: Rows, count: int, outermost: int, inward: int, unit: float) -> float:
    """One end of the sorted values, less the few that lie beyond a gap."""
    edge, needed = values[outermost], unit
    for step in range(1, int(_OUTER_SHARE * (count + 1)) + 1):
        index = outermost + inward * step
        gap = abs(values[index] - values[index - inward])
        if gap > needed:
            edge, needed = values[index], unit + _LATER_GAP_SHARE * gap
    return float(edge)


@inner
def _find_places(context: Context, sources: Rows, count: int, work: Workspace) -> None:
    values = work.values
    for index in range(count):
        values[index] = sources[work.panel[index]].seen.settled
    context.majority = majority_centre(values, count)
    for index in range(count):
        values[index] = sources[work.panel[index]].seen.place
    sort(values, count)
    context.low_edge = _edge(values, count, 0, 1, context.unit)
    context.high_edge = _edge(values, count, count - 1, -1, context.unit)
    context.breadth = values[count - 1 - count // 4] - values[count // 4]


@inner
def _count_shares(fleet: FleetState, sources: Rows, voters: Rows) -> None:
    context = fleet.context
    voiced = doubted = changed = rose = fell = above = below = 0
    for index in range(fleet.voters):
        source = sources[voters[index]]
        seen = source.seen
        if source.voice:
            voiced += 1
            doubted += not seen.believed
            changed += seen.move != 0
            jump = seen.deviation_jump
            stepped = abs(jump) > max(_STEP_JUMPS * seen.usual_jump, context.unit / 2)
            rose += stepped and jump > 0
            fell += stepped and jump < 0
            above += seen.settled - context.majority > context.unit
            below += seen.settled - context.majority < -context.unit
    share = 1 / max(voiced, 1)
    context.doubted_share, context.changed_share = doubted * share, changed * share
    context.rose_share, context.fell_share = rose * share, fell * share
    context.above_share, context.below_share = above * share, below * share


@inner
def summarise(arrays: Arrays, count: int) -> None:
    """Describe the fleet from the `count` references on the panel. With none, the last description stays."""
    fleet, typical = arrays.state[0], arrays.typical[0]
    if count:
        find_typical(arrays, count)
        fleet.window_ns = typical.arrival.cadence_ns
        _follow_scales(fleet, typical.seen)
        _find_places(fleet.context, arrays.sources, count, arrays.work)
    _count_shares(fleet, arrays.sources, arrays.voters)
