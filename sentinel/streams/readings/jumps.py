"""Each voter's change since its last vote, less the fleet's. Sources that leap are set aside at once,
before they can vouch for one another.
"""

import math

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.stats.order import majority_centre, quantile
from sentinel.streams.readings.panel import gather, is_reference
from sentinel.streams.readings.state import QUORUM, FleetState, Sensor

# A source's usual jump is known after this many.
SETTLED_JUMPS = 8

_LEAP_IN_SCALES = 3.5
# The 40th percentile of a unit normal's size. Unlike the median, two fifths of liars barely move it.
_Q40_SIZE = 0.524
# `travel` and `pull` keep this share of the earlier ticks' moves.
_TRAVEL_MEMORY = 0.8
_GROUP_SHARE = 0.1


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
    sensor["own_jump"], sensor["swerve"] = own, jump - sensor["swerve"]
    if sensor["votes"] > 1:
        missed = fleet["level"] - sensor["level"]
        sensor["travel"] = _TRAVEL_MEMORY * sensor["travel"] + own + missed
        sensor["pull"] = _TRAVEL_MEMORY * sensor["pull"] + movement + missed
    # Some sources honestly take a larger part in the fleet's moves than others.
    least = max(_LEAP_IN_SCALES * jump_scale(fleet, sensor) * fleet["gustiness"], 0.75 * abs(movement))
    leap = abs(jump) > least
    # A leap back to its usual place, both in the fleet and among its peers, is no cause for doubt.
    side = math.copysign(1.0, jump)
    away = max(side * (sensor["deviation"] - sensor["offset"]), side * sensor["residual"]) > -0.5 * abs(jump)
    sensor["jumped"] = leap and away and sensor["jumps"] > SETTLED_JUMPS
    if sensor["jumped"] and not sensor["doubted"]:
        sensor["stayed"] = abs(own) < 0.5 * abs(jump)


@inner
def _find_followers(fleet: FleetState, sensors: Rows, voters: Rows, values: Floats) -> bool:
    """When many leap one way, so have any that went nearly as far. Say whether there is such a group."""
    up = count = 0
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        if sensor["jumped"] and sensor["voice"] and not sensor["doubted"]:
            values[count % len(values)] = sensor["jump"]
            up += sensor["jump"] > 0
            count += 1
    if max(up, count - up) < max(2, _GROUP_SHARE * fleet["voiced"], 0.8 * count):
        return False
    step = quantile(values, min(count, len(values)), 0.5)
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        if is_reference(sensor) and sensor["jumps"] > SETTLED_JUMPS and sensor["jump"] / step > 0.6:
            sensor["jumped"], sensor["stayed"] = True, abs(sensor["own_jump"]) < 0.5 * abs(sensor["jump"])
    return True


@inner
def _gusts(fleet: FleetState, sensors: Rows, panel: Rows, count: int, values: Floats, less: float) -> float:
    """The panel's jumps, each taken `less` so much, in usual ones."""
    for index in range(count):
        sensor = sensors[panel[index]]
        values[index] = abs(sensor["jump"] - less) / jump_scale(fleet, sensor)
    return max(quantile(values, count, 0.4) / _Q40_SIZE, 1.0)


@inner
def find_jumps(fleet: FleetState, sensors: Rows, voters: Rows, panel: Rows, values: Floats) -> float:
    """Set each voter's jump. Return how far the fleet moved, or NaN if too few references tell."""
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        sensor["jumped"], sensor["faction_shift"] = False, 0.0
        sensor["swerve"] = sensor["jump"]
        sensor["jump"] = sensor["vote"] - fleet["level"] - sensor["deviation"]
    count, movement = gather(fleet, sensors, voters, panel), 0.0
    before = fleet["gustiness"]
    known = count >= QUORUM and fleet["tick"] > 1
    if known:
        for index in range(count):
            values[index] = sensors[panel[index]]["jump"]
        movement = _movement(fleet, values, count)
        fleet["gustiness"] = (before + _gusts(fleet, sensors, panel, count, values, movement)) / 2
    for index in range(fleet["voters"]):
        _note_jump(fleet, sensors[voters[index]], movement)
    if known and _find_followers(fleet, sensors, voters, values):
        # The group's own leap must not pass for a gust that excuses it.
        count = gather(fleet, sensors, voters, panel)
        if count >= QUORUM:
            fleet["gustiness"] = (before + _gusts(fleet, sensors, panel, count, values, 0.0)) / 2
    return movement if known else math.nan
