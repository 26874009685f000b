"""Each voter's change since its last vote, less the fleet's. Sources that leap are set aside at once,
before they can vouch for one another.
"""

import math

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.stats.order import majority_centre, quantile
from sentinel.streams.readings.panel import gather
from sentinel.streams.readings.state import QUORUM, FleetState, Sensor

# A source's usual jump is known after this many.
SETTLED_JUMPS = 8

_LEAP_IN_SCALES = 3.5
# The 40th percentile of a unit normal's size. Unlike the median, two fifths of liars barely move it.
_Q40_SIZE = 0.524
# `travel` and `pull` keep this share of the earlier ticks' moves.
_TRAVEL_MEMORY = 0.8


@inner
def jump_scale(fleet: FleetState, sensor: Sensor) -> float:
    """An honest jump's scale in calm conditions. It grows with the time that the jump spans."""
    least = max(0.1 * fleet["unit"], 0.5 * sensor["resolution"], 0.5 * fleet["rough"], 1e-12)
    return float(max(sensor["rough"], least) * sensor["stretch"])


@inner
def _movement(fleet: FleetState, values: Floats, count: int) -> float:
    """How far the references moved. Where some leapt and a good part did not, the latter count."""
    movement = majority_centre(values, count)
    usual = max(fleet["rough"] * fleet["gustiness"], fleet["pace"], fleet["resolution"], 0.1 * fleet["unit"])
    if abs(movement) > 2.5 * usual and fleet["tick"] > SETTLED_JUMPS:
        still = 0
        for index in range(count):
            if abs(values[index]) < min(0.35 * abs(movement), 4 * usual):
                values[still] = values[index]
                still += 1
        if still >= 0.3 * count:
            return quantile(values, still, 0.5)
    return movement


@inner
def _note_jump(fleet: FleetState, sensor: Sensor, movement: float) -> None:
    own = sensor["jump"]
    sensor["jump"] = jump = own - movement
    sensor["own_jump"] = own
    if sensor["votes"] > 1:
        missed = fleet["level"] - sensor["level"]
        sensor["travel"] = _TRAVEL_MEMORY * sensor["travel"] + own + missed
        sensor["pull"] = _TRAVEL_MEMORY * sensor["pull"] + movement + missed
    leap = abs(jump) > _LEAP_IN_SCALES * jump_scale(fleet, sensor) * fleet["gustiness"]
    # A leap back to its usual place is no cause for doubt.
    away = (sensor["deviation"] + jump - sensor["offset"]) * math.copysign(1.0, jump) > 0.5 * abs(jump)
    sensor["jumped"] = leap and away and sensor["jumps"] > SETTLED_JUMPS
    if sensor["jumped"] and not sensor["doubted"]:
        sensor["stayed"] = abs(own) < 0.5 * abs(jump)


@inner
def find_jumps(fleet: FleetState, sensors: Rows, voters: Rows, panel: Rows, values: Floats) -> float:
    """Set each voter's jump. Return how far the fleet moved, or NaN if too few references tell."""
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        sensor["jumped"], sensor["faction_shift"] = False, 0.0
        sensor["jump"] = sensor["vote"] - fleet["level"] - sensor["deviation"]
    count, movement = gather(fleet, sensors, voters, panel), 0.0
    known = count >= QUORUM and fleet["tick"] > 1
    if known:
        for index in range(count):
            values[index] = sensors[panel[index]]["jump"]
        movement = _movement(fleet, values, count)
        for index in range(count):
            sensor = sensors[panel[index]]
            values[index] = abs(sensor["jump"] - movement) / jump_scale(fleet, sensor)
        present = max(quantile(values, count, 0.4) / _Q40_SIZE, 1.0)
        fleet["gustiness"] += 0.5 * (present - fleet["gustiness"])
    for index in range(fleet["voters"]):
        _note_jump(fleet, sensors[voters[index]], movement)
    return movement if known else math.nan
