"""The level that a fleet's references share at a tick, and each voter's deviation from it."""

import math

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.stats.order import MEAN_SIZE_TO_SIGMA, majority_centre
from sentinel.streams.readings.jumps import SETTLED_JUMPS
from sentinel.streams.readings.panel import is_reference
from sentinel.streams.readings.state import QUORUM, FleetState

_LARGE_PANEL = 100
# A level this many of its own deviations from its usual one is new to the models.
_FAMILIAR_SPREADS = 1.5


@inner
def _refined(fleet: FleetState, sensors: Rows, voters: Rows, level: float, reach: float) -> float:
    """The mean of all references near a rough level. A large fleet's narrow bins need the precision."""
    total, count = 0.0, 0
    reach = min(reach, 2 * fleet["unit"]) if fleet["unit"] > 0 else reach
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        away = sensor["vote"] - sensor["offset"] - level
        if is_reference(sensor) and (sensor["votes"] > 1 or fleet["tick"] == 1) and abs(away) <= reach:
            total += away
            count += 1
    return level + total / max(count, 1)


@inner
def _move_to(fleet: FleetState, level: float, count: int) -> None:
    if fleet["tick"] > 1:
        moved = abs(level - fleet["level"])
        if fleet["tick"] > SETTLED_JUMPS:
            moved = min(moved, 4 * fleet["pace"] + fleet["unit"])
        fleet["pace"] += (MEAN_SIZE_TO_SIGMA * moved - fleet["pace"]) / min(fleet["tick"] - 1, 50)
        fleet["slope"] += 0.3 * (math.copysign(moved, level - fleet["level"]) - fleet["slope"])
    fleet["level"] = level
    fleet["level_ns"] = fleet["tick_ns"] + (fleet["clock_ns"] - fleet["tick_ns"]) // 2
    familiar = _FAMILIAR_SPREADS * fleet["level_spread"] + fleet["unit"] + 1e-12
    fleet["novelty"] = min(max(abs(level - fleet["usual_level"]) / familiar, 1.0), 2.0)

    # A Kalman filter for a random walk: it smooths the level only as far as its moves are noise.
    noise = fleet["rough"] ** 2 / count + 1e-24
    signal = max(fleet["pace"] ** 2 / noise - 2, 0.05)
    surprised = (level - fleet["steady_level"]) ** 2 > 9 * noise
    fleet["steady_gain"] = 1.0 if surprised else 2 / (1 + math.sqrt(1 + 4 / signal))
    fleet["steady_level"] += fleet["steady_gain"] * (level - fleet["steady_level"])


@inner
def find_level(
    fleet: FleetState, sensors: Rows, voters: Rows, panel: Rows, count: int, values: Floats, movement: float
) -> None:
    for index in range(count):
        values[index] = sensors[panel[index]]["vote"] - sensors[panel[index]]["offset"]
    # One or two references that happen to report alone do not speak for a fleet that has more.
    if count >= QUORUM or (count > 0 and fleet["references"] < QUORUM):
        level = majority_centre(values, count)
        if count >= _LARGE_PANEL:
            level = _refined(fleet, sensors, voters, level, values[count * 9 // 10] - values[count // 10])
        elif not math.isnan(movement) and fleet["tick"] > SETTLED_JUMPS:
            # Who reports changes from tick to tick, and would shake a level taken afresh each time.
            followed = fleet["level"] + movement
            level = followed + (level - followed) / max(1.0, fleet["excursion_ticks"])
        _move_to(fleet, level, count)
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        sensor["deviation"], sensor["level"] = sensor["vote"] - fleet["level"], fleet["level"]
        sensor["settled"] += max(0.4, 1 / sensor["votes"]) * (sensor["deviation"] - sensor["settled"])
        if sensor["votes"] == 1:
            sensor["offset"] = sensor["deviation"]
