"""Who others are judged against: sources that have a voice, and that nothing casts doubt on just now."""

from sentinel.records import Rows
from sentinel.stats.compiled import inner
from sentinel.streams.readings.state import SAMPLE, FleetState, Sensor


@inner
def is_reference(sensor: Sensor) -> bool:
    return bool(sensor["voice"] and not sensor["doubted"] and not sensor["jumped"])


@inner
def is_fresh(fleet: FleetState, sensor: Sensor) -> bool:
    """Its last vote still stands, which for a source that reports on change can be long."""
    return bool(sensor["votes"] > 0 and fleet["tick"] - sensor["tick"] <= 2 * sensor["cadence_ticks"] + 1)


@inner
def gather(fleet: FleetState, sensors: Rows, voters: Rows, panel: Rows) -> int:
    """Fill `panel` with an even sample of the references that voted. Return their number.

    After the first tick, a source's first vote has no place to be compared with, and is left out.
    """
    count, seen, every = 0, 0, fleet["voiced"] // SAMPLE + 1
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        if is_reference(sensor) and (sensor["votes"] > 1 or fleet["tick"] == 1):
            if seen % every == 0 and count < SAMPLE:
                panel[count] = voters[index]
                count += 1
            seen += 1
    return count
