"""A frozen gateway repeats each source's own last value, all from one moment."""

from sentinel.records import Rows
from sentinel.stats.compiled import inner
from sentinel.streams.readings.conditions import gateway_size, set_condition
from sentinel.streams.readings.features.part import is_at_rest
from sentinel.streams.readings.reasons import FROZEN
from sentinel.streams.readings.state import FleetState, Source
from sentinel.streams.readings.voices import is_fresh

# A run is striking once the source would usually have changed this many times.
_MISSED_CHANGES = 4.0
# A run that began with a larger jump, in usual ones, is no frozen copy of the value before.
_LEAP = 6.0
_SAME_MOMENT_WINDOWS = 2.5


@inner
def _is_copying(fleet: FleetState, source: Source) -> bool:
    """Sources that rest at the end of their range, as in the dark or at full load, are not."""
    run, value = source.parts.repeats, source.seen.value
    resting = is_at_rest(value, fleet.context) or value >= run.highest
    return bool(run.run > 1 and run.leap < _LEAP and not resting and is_fresh(fleet, source))


@inner
def is_still(fleet: FleetState, source: Source) -> bool:
    run = source.parts.repeats
    striking = run.run * run.change_share > _MISSED_CHANGES and run.run > 2 * run.longest_run
    lasts = source.seen.time_ns - run.start_ns >= 2 * source.arrival.taught_run_ns
    return bool(striking and lasts and _is_copying(fleet, source))


@inner
def _froze_at(fleet: FleetState, source: Source, start_ns: int) -> bool:
    run = source.parts.repeats
    near = abs(run.start_ns - start_ns) * run.change_share <= _SAME_MOMENT_WINDOWS * fleet.window_ns
    return bool(near and is_still(fleet, source))


@inner
def check_frozen(fleet: FleetState, sources: Rows, start_ns: int) -> None:
    """Mark the sources that have been still since about `start_ns`, if they are many."""
    together = differing = frozen = 0
    value, enough = 0.0, gateway_size(fleet.voices)
    for row in range(fleet.rows):
        source = sources[row]
        if _froze_at(fleet, source, start_ns):
            differing += together > 0 and source.seen.value != value
            together += 1
            value = source.seen.value
    for row in range(fleet.rows):
        source = sources[row]
        joins = together >= enough and differing > 0 and _froze_at(fleet, source, start_ns)
        source.frozen = joins or (source.frozen and source.parts.repeats.run > 0 and is_fresh(fleet, source))
        frozen += source.frozen
    set_condition(fleet, FROZEN, frozen >= enough / 2, frozen)
    for row in range(fleet.rows if frozen < enough / 2 else 0):
        sources[row].frozen = False
