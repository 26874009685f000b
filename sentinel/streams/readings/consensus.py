"""What the references agree on at a tick: how far the fleet moved, and how rough the going is."""

import math

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.stats.order import MAD_TO_SIGMA, majority_centre, quantile
from sentinel.streams.readings.peers import is_reference
from sentinel.streams.readings.state import QUORUM, SAMPLE, FleetState, Sensor

# Jumps are told from habit only after this many votes.
SETTLED_VOTES = 8


@inner
def jump_scale(fleet: FleetState, sensor: Sensor) -> float:
    """An honest jump's scale in calm conditions. It grows with the ticks that the source has missed."""
    K = fleet["K"]
    least = max(K[4] * fleet["unit"], 0.5 * sensor["resolution"], 0.5 * fleet["rough"], 1e-12)
    return float(max(sensor["rough"], least) * sensor["stretch"])


@inner
def _movement(fleet: FleetState, sensors: Rows, panel: Rows, count: int, values: Floats) -> float:
    """How far the references moved. Where some leapt and a good part did not, the latter count."""
    if count < QUORUM:
        return 0.0
    for index in range(count):
        values[index] = sensors[panel[index]]["jump"]
    movement = majority_centre(values, count)
    usual = max(fleet["rough"] * fleet["gustiness"], fleet["pace"], fleet["resolution"], 0.1 * fleet["unit"])
    if abs(movement) > 4 * usual and fleet["tick"] > SETTLED_VOTES:
        still = 0
        for index in range(count):
            if abs(values[index]) < min(0.35 * abs(movement), 4 * usual):
                values[still] = values[index]
                still += 1
        if still >= 0.3 * count:
            return quantile(values, still, 0.5)
    return movement


@inner
def _find_jumps(fleet: FleetState, sensors: Rows, voters: Rows, movement: float) -> None:
    """Mark the voters that leapt away from their place, before they can vouch for one another."""
    K = fleet["K"]
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        own = sensor["jump"]
        sensor["jump"], sensor["faction_shift"] = own - movement, 0.0
        if sensor["votes"] > 1:
            missed = fleet["level"] - sensor["level"]
            sensor["travel"] = 0.8 * sensor["travel"] + own + missed
            sensor["pull"] = 0.8 * sensor["pull"] + movement + missed
        away = sensor["deviation"] + sensor["jump"] - sensor["offset"]
        bar = K[5] * jump_scale(fleet, sensor) * fleet["gustiness"]
        sensor["jumped"] = (
            sensor["votes"] > SETTLED_VOTES
            and abs(sensor["jump"]) > bar
            and away * math.copysign(1.0, sensor["jump"]) > K[6] * abs(sensor["jump"])
        )
        if sensor["jumped"] and not sensor["doubted"]:
            sensor["stayed"] = abs(own) < 0.5 * abs(sensor["jump"])


@inner
def gather(fleet: FleetState, sensors: Rows, voters: Rows, panel: Rows) -> int:
    """Fill `panel` with an even sample of the references that voted. Return their number."""
    count, seen, every = 0, 0, fleet["voiced"] // SAMPLE + 1
    for index in range(fleet["voters"]):
        if is_reference(sensors[voters[index]]):
            if seen % every == 0 and count < SAMPLE:
                panel[count] = voters[index]
                count += 1
            seen += 1
    return count


@inner
def find_level(fleet: FleetState, sensors: Rows, voters: Rows, panel: Rows, values: Floats) -> int:
    """Set the level, and each voter's jump and deviation. Return the size of the panel that is left."""
    K = fleet["K"]
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        sensor["jumped"] = False
        sensor["jump"] = sensor["vote"] - fleet["level"] - sensor["deviation"]
    count = 0
    for index in range(gather(fleet, sensors, voters, panel)):
        if sensors[panel[index]]["votes"] > 1:
            panel[count] = panel[index]
            count += 1
    movement, moving = _movement(fleet, sensors, panel, count, values), count
    if count >= QUORUM:
        for index in range(count):
            sensor = sensors[panel[index]]
            values[index] = abs(sensor["jump"] - movement) / jump_scale(fleet, sensor)
        present = max(quantile(values, count, 0.4) / 0.524, 1.0)
        fleet["gustiness"] += K[7] * (present - fleet["gustiness"])
    _find_jumps(fleet, sensors, voters, movement)

    count, known = gather(fleet, sensors, voters, panel), 0
    for index in range(count):
        sensor = sensors[panel[index]]
        if sensor["votes"] > 1 or fleet["tick"] == 1:
            values[known] = sensor["vote"] - sensor["offset"]
            known += 1
    # One or two references that happen to report alone do not speak for a fleet that has more.
    if known >= QUORUM or (known > 0 and fleet["references"] < QUORUM):
        level = majority_centre(values, known)
        if moving >= QUORUM and fleet["tick"] > SETTLED_VOTES:
            # Who reports changes from tick to tick, and would shake a level taken afresh each time.
            followed = fleet["level"] + movement
            level = followed + (level - followed) / max(1.0, K[56] * fleet["excursion_ticks"])
        if fleet["tick"] > 1:
            moved = abs(level - fleet["level"])
            moved = min(moved, 4 * fleet["pace"] + fleet["unit"]) if fleet["tick"] > SETTLED_VOTES else moved
            fleet["pace"] += (1.25 * moved - fleet["pace"]) / min(fleet["tick"] - 1, 50)
        fleet["level"] = level
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        sensor["deviation"], sensor["level"] = sensor["vote"] - fleet["level"], fleet["level"]
        sensor["settled"] += max(K[48], 1 / sensor["votes"]) * (sensor["deviation"] - sensor["settled"])
    return count


@inner
def find_bounds(fleet: FleetState, sensors: Rows, voters: Rows, panel: Rows, count: int) -> None:
    """Find the voters that rest at a bound, such as a calm or saturated air, which hides their place."""
    at_lowest = at_highest = 0
    for index in range(count):
        value = sensors[panel[index]]["value"]
        fleet["lowest"], fleet["highest"] = min(fleet["lowest"], value), max(fleet["highest"], value)
    for index in range(count):
        sensor = sensors[panel[index]]
        at_lowest += sensor["value"] == fleet["lowest"]
        at_highest += sensor["value"] == fleet["highest"]
    # Coarse sensors share their extremes by chance.
    learned = fleet["highest"] - fleet["lowest"] > 20 * fleet["resolution"]
    resting = 0
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        value = sensor["value"]
        shared = (value == fleet["lowest"] and at_lowest >= QUORUM) or (value == fleet["highest"] and at_highest >= QUORUM)
        usual = (value == 0.0 and fleet["lowest"] >= 0.0) or (value == 100.0 and fleet["highest"] < 105.0)
        sensor["at_bound"] = (learned and shared) or usual or value == fleet["low"] or value == fleet["high"]
    for index in range(count):
        resting += sensors[panel[index]]["at_bound"]
    if count:
        fleet["saturation"] = resting / count


@inner
def gauge_turbulence(fleet: FleetState, sensors: Rows, panel: Rows, count: int, values: Floats) -> float:
    """The panel's residuals in this tick, in usual ones."""
    K = fleet["K"]
    for index in range(count):
        sensor = sensors[panel[index]]
        values[index] = abs(sensor["residual"]) / max(sensor["scale"], 0.3 * sensor["resolution"], 1e-12)
    present = quantile(values, count, 0.5)
    # A minority that drifts off together disturbs everyone's residual, but not everyone's deviation.
    for index in range(count):
        sensor = sensors[panel[index]]
        spread = max(sensor["spread"], 0.3 * sensor["resolution"], 1e-12)
        values[index] = abs(sensor["deviation"] - sensor["offset"]) / spread
    return MAD_TO_SIGMA * min(present, K[8] * quantile(values, count, 0.5))


@inner
def follow_weather(fleet: FleetState, sensors: Rows, panel: Rows, count: int, values: Floats, present: float) -> None:
    """Follow how large honest residuals are just now, and how long they last."""
    K = fleet["K"]
    rate = K[9] if present > fleet["turbulence"] else min(K[10] / fleet["excursion_ticks"], 0.5)
    fleet["turbulence"] += rate * (max(present, K[11]) - fleet["turbulence"])

    for index in range(count):
        values[index] = fleet["tick"] - sensors[panel[index]]["side_tick"] + 1
    age = quantile(values, count, 0.5)
    memory = min(0.25 * fleet["tick"], 100 * fleet["excursion_ticks"]) + 1
    fleet["excursion_ticks"] += (age - fleet["excursion_ticks"]) / memory
