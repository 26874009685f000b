"""The level that a fleet's references share at a tick, and each source's place beside it."""

import math

from sentinel.records import DAY_NS, Rows
from sentinel.stats.compiled import inner
from sentinel.stats.order import quantile
from sentinel.streams.readings.observation import LATEST, TERMS, Context, Fit
from sentinel.streams.readings.state import PANEL, QUORUM, FleetState, Source, Workspace
from sentinel.streams.readings.voices import is_reference

_PLAIN_PULL = 0.04
# A deviation of so many units has a quarter of the weight. A doubted source keeps a little, as all may be.
_REACH_UNITS, _LEAST_WEIGHT = 1.4, 0.01
_STEPS = 2
_TINY = 1e-30
_PACE_TICKS = 4
_REFERENCES, _UNCONVICTED, _ANYONE = range(3)
_LEAST_SHARE = 0.3
# A fleet whose every source has been quarantined for this long has no better guide than those sources.
_LEADERLESS_NS = 14 * DAY_NS


@inner
def fill_day_terms(time_ns: int, out: Rows) -> None:
    angle = 2 * math.pi * (time_ns % DAY_NS) / DAY_NS
    out[0], out[1], out[2], out[3] = (
        math.sin(angle),
        math.cos(angle),
        math.sin(2 * angle),
        math.cos(2 * angle),
    )


@inner
def combine(terms: Rows, fit: Fit, context: Context, level: float) -> float:
    """The value of one of a source's regressions at this level and the present time of day."""
    total = terms[0] + terms[1] * (level - fit.centre)
    for index in range(2, TERMS):
        total += terms[index] * context.day_terms[index - 2]
    return float(total)


@inner
def deviation_at(source: Source, context: Context, level: float) -> float:
    seen = source.seen
    return seen.reading - level - combine(seen.fit.place, seen.fit, context, level)


@inner
def note_shift(fleet: FleetState, source: Source, values: Rows) -> None:
    """Follow the level through the open tick, by the median of its latest references."""
    context, shifts = fleet.context, fleet.latest_shifts
    moved = deviation_at(source, context, context.level + context.shift) - source.seen.deviation
    shifts[context.reported % LATEST] = context.shift + moved
    context.reported += 1
    # An even count is made odd with no shift at all. One source alone cannot move the level.
    count = min(context.reported, LATEST)
    for index in range(LATEST):
        values[index] = shifts[index] if index < count else 0.0
    context.shift = quantile(values, count | 1, 0.5) if count > 1 else 0.0


@inner
def _sets_level(fleet: FleetState, source: Source, standard: int) -> bool:
    """After the first tick, a source's first vote has no place to be compared with."""
    known = source.born_tick < fleet.tick or fleet.tick == 1
    unconvicted = source.voice and source.evidence.lasting < 1 and not source.frozen
    return known and (is_reference(source), unconvicted, True)[standard]


@inner
def gather(fleet: FleetState, sources: Rows, voters: Rows, panel: Rows) -> int:
    """Fill `panel` with an even sample of the voters that set the level. Return their number.

    These are the references. When nearly all are in doubt at once, it is the level that is wrong.
    """
    references = unconvicted = count = passed = 0
    for index in range(fleet.voters):
        references += _sets_level(fleet, sources[voters[index]], _REFERENCES)
        unconvicted += _sets_level(fleet, sources[voters[index]], _UNCONVICTED)
    standard = _REFERENCES if references >= _LEAST_SHARE * unconvicted else _UNCONVICTED
    if references + unconvicted:
        fleet.led_ns = fleet.clock_ns
    elif fleet.voices < QUORUM or fleet.clock_ns - fleet.led_ns > _LEADERLESS_NS:
        standard = _ANYONE
    for index in range(fleet.voters):
        if _sets_level(fleet, sources[voters[index]], standard):
            if passed % (fleet.voiced // PANEL + 1) == 0 and count < PANEL:
                panel[count] = voters[index]
                count += 1
            passed += 1
    fleet.context.references = passed
    return count


@inner
def _correction(
    fleet: FleetState, sources: Rows, rows: Rows, count: int, standard: int, level: float
) -> float:
    """One step of a weighted mean of deviations in which far ones count for nothing (Geman and McClure).

    It changes smoothly with the votes. A median would shake a small fleet's level, and so every residual.
    """
    context, total, weights = fleet.context, 0.0, _TINY
    for index in range(count):
        source = sources[rows[index]]
        deviation = deviation_at(source, context, level)
        reach = _REACH_UNITS**2 * (source.seen.fit.unit**2 + context.unit**2)
        weight = (source.weight + _LEAST_WEIGHT) / (1 + deviation**2 / reach) ** 2 * context.unit**2 / reach
        weight *= _sets_level(fleet, source, standard)
        total += weight * deviation
        weights += weight
    return total / weights


@inner
def _tied_to_values(level: float, sources: Rows, count: int, work: Workspace) -> float:
    """Any multiple of the level would do with other gains, so it is drawn to where plain offsets put it."""
    values = work.values
    for index in range(count):
        seen = sources[work.panel[index]].seen
        values[index] = seen.reading - seen.fit.offset
    level += _PLAIN_PULL * (quantile(values, count, 0.5) - level)
    return min(max(level, quantile(values, count, 0.0)), quantile(values, count, 1.0))


@inner
def find_level(fleet: FleetState, sources: Rows, voters: Rows, count: int, work: Workspace) -> None:
    """Start from the last level and the references' median move, so that no group's step takes it along."""
    context, values, level = fleet.context, work.values, fleet.context.level
    fleet.level_ns = fleet.tick_ns + (fleet.clock_ns - fleet.tick_ns) // 2
    fill_day_terms(fleet.level_ns, context.day_terms)
    # Twice, since each source's place depends on the level that is sought.
    for _ in range(2):
        for index in range(count):
            source = sources[work.panel[index]]
            values[index] = deviation_at(source, context, level) - source.seen.deviation
        level += quantile(values, count, 0.5)
    if count:
        for _ in range(_STEPS):
            level += _correction(fleet, sources, work.panel, count, _ANYONE, level)
        level = _tied_to_values(level, sources, count, work)
    if context.references > count:
        # A large fleet's narrow bins need the precision of all its votes.
        level += _correction(fleet, sources, voters, fleet.voters, _REFERENCES, level)
    context.slope = level - context.level if fleet.tick > 1 else 0.0
    context.pace += (abs(context.slope) - context.pace) / _PACE_TICKS
    context.level, context.shift, context.reported = level, 0.0, 0
