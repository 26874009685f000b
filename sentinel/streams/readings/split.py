"""When half a fleet or more leaps together and the others stay, there is no telling who is right."""

from sentinel.records import Rows, State
from sentinel.stats.compiled import inner
from sentinel.streams.readings.conditions import set_condition
from sentinel.streams.readings.reasons import SPLIT
from sentinel.streams.readings.state import FleetState, Source
from sentinel.streams.readings.voices import is_fresh
from sentinel.trust.machine import Trust

# A leap is a move beyond both of these.
_USUAL_MOVES, _UNITS = 8.0, 2.0
# A true event reaches every source within this many ticks.
_SPREAD_TICKS = 3
_ANNOUNCED_TICKS = 8
# Sources that did not leap are a side if they are this share of the fleet, and two or more.
_LEAST_SHARE = 0.1
_LEAST_SIDE = 2
_SIZE_RATIO = 2
# Where moves of many sizes are usual, as when the lights go on, leaps are no split.
_LARGEST_TAIL = 4.0


@inner
def note_leap(fleet: FleetState, source: Source) -> bool:
    seen = source.seen
    far = abs(seen.move) > max(_USUAL_MOVES * seen.usual_move, _UNITS * fleet.context.unit)
    # A source that has mostly rested, as in fog, knows no usual move.
    average, reach = seen.fit.average, seen.fit.swing + fleet.context.floor
    rested = abs(average - fleet.context.rest_low) <= reach or abs(average - fleet.context.rest_high) <= reach
    leapt = far and not rested and seen.fit.samples > 0 and abs(seen.move) > _LARGEST_TAIL * seen.fit.tail
    if leapt:
        source.leap_tick, source.leap = fleet.tick, seen.move
    return leapt


@inner
def _takes_part(fleet: FleetState, source: Source, trust: Trust) -> bool:
    return bool(source.voice and is_fresh(fleet, source) and trust["standing"] != State.QUARANTINED.value)


@inner
def check_split(fleet: FleetState, sources: Rows, trust: Rows, leap: float) -> None:
    """Begin a split if most sources have just leapt the way of `leap`, or see whether one lasts."""
    moved = stayed = 0
    moved_sum = stayed_sum = leap_sum = 0.0
    for row in range(fleet.rows):
        source = sources[row]
        if _takes_part(fleet, source, trust[row]):
            if fleet.split_size == 0:
                source.leapt = fleet.tick - source.leap_tick < _SPREAD_TICKS and source.leap * leap > 0
            moved += source.leapt
            stayed += not source.leapt
            moved_sum += source.leapt * source.seen.deviation
            stayed_sum += (not source.leapt) * source.seen.deviation
            leap_sum += source.leapt * source.leap
    two_sides = min(moved, stayed) >= max(_LEAST_SIDE, _LEAST_SHARE * (moved + stayed))
    if fleet.split_size == 0 and two_sides and moved >= stayed:
        fleet.split_size, fleet.split_tick = leap_sum / moved, fleet.tick
    apart = two_sides and fleet.split_size != 0
    # Sides that close up agree again, and sides that go on parting have made no step.
    if not (
        apart and 1 / _SIZE_RATIO < (moved_sum / moved - stayed_sum / stayed) / fleet.split_size < _SIZE_RATIO
    ):
        fleet.split_size = 0.0
    lasts = fleet.split_size != 0 and fleet.tick - fleet.split_tick > _ANNOUNCED_TICKS
    if lasts and fleet.instruments.present:
        # The side that a reference instrument is on is right.
        for row in range(fleet.rows):
            wrong = sources[row].leapt != fleet.instruments.leapt
            sources[row].evidence.departed |= wrong and _takes_part(fleet, sources[row], trust[row])
        fleet.split_size, lasts = 0.0, False
    set_condition(fleet, SPLIT, lasts, moved)
