"""Checks of a source against its own past. They need no peers, but use them where there are some."""

import math

from sentinel.stats.compiled import inner
from sentinel.streams.readings.consensus import SETTLED_VOTES, jump_scale
from sentinel.streams.readings.departure import patience
from sentinel.streams.readings.state import FEW, OUTLIERS, REPEATS, ROUGHNESS, FleetState, Sensor
from sentinel.trust.machine import CEILING

SHORTEST_STUCK_RUN = 8


@inner
def add_evidence(sensor: Sensor, check: int, amount: float) -> None:
    sensor["evidence"][check] = min(max(sensor["evidence"][check] + amount, 0.0), CEILING)


@inner
def note_value(fleet: FleetState, sensor: Sensor, value: float) -> None:
    """Learn the resolution from a new reading, and end the run of equal values if it differs."""
    if sensor["votes"] > 0 and value == sensor["value"]:
        return
    if sensor["changes"] < 4:
        # Until it has changed a few times, its digits are all that tell.
        digit = 1.0
        while digit > 1e-9 and abs(value / digit - math.floor(value / digit + 0.5)) > 1e-6:
            digit /= 10
        sensor["resolution"] = digit if sensor["votes"] == 0 else min(digit, sensor["resolution"])
    if sensor["votes"] > 0:
        change = abs(value - sensor["value"])
        sensor["finest"] = change if sensor["changes"] == 0 else min(change, sensor["finest"])
        sensor["changes"] += 1
        if sensor["changes"] >= 4 and not sensor["doubted"]:
            sensor["resolution"] = sensor["finest"]
        if sensor["evidence"][REPEATS] < 1 and not sensor["frozen"]:
            sensor["usual_run"] = max(0.998 * sensor["usual_run"], sensor["run"])
    sensor["value"], sensor["run"], sensor["frozen"] = value, 0, False
    sensor["run_tick"], sensor["run_ns"] = fleet["tick"], sensor["taken_ns"]


@inner
def run_length(fleet: FleetState, sensor: Sensor) -> float:
    """Its run of equal values, where 1 is longer than its own past and the fleet's can explain."""
    usual = max(sensor["usual_run"], fleet["usual_run"])
    return float(sensor["run"] / max(SHORTEST_STUCK_RUN, fleet["K"][32] * usual))


@inner
def check_repeats(fleet: FleetState, sensor: Sensor) -> None:
    """A source is stuck when it repeats itself for too long, while its peers say that it should move."""
    K = fleet["K"]
    expected = fleet["level"] + sensor["expected"]
    sensor["run"] += 1
    if sensor["run"] == 1:
        sensor["run_low"] = sensor["run_high"] = expected
        sensor["leapt"] = sensor["jumped"]
    sensor["run_low"], sensor["run_high"] = (
        min(sensor["run_low"], expected),
        max(sensor["run_high"], expected),
    )
    missed, length = sensor["run_high"] - sensor["run_low"], run_length(fleet, sensor)
    if fleet["conditions"][FEW]:
        # Alone, a source may simply be at rest, unless it has never been known to rest.
        restless = sensor["changes"] > 100 and sensor["value"] != 0.0 and sensor["value"] != 100.0
        strength = length / 4 if restless else 0.0
    else:
        resolution = max(sensor["resolution"] if sensor["changes"] >= 4 else 0.0, fleet["resolution"], 1e-12)
        by_length = min(length, missed / (K[33] * resolution))
        if sensor["value"] == 0.0 or sensor["value"] == 100.0:
            # A calm, a switch that is off and saturated air are all honest ways to rest at a bound.
            by_length = by_length if sensor["leapt"] and sensor["usual_run"] < 3 else 0.0
            by_length = min(by_length, missed / (K[34] * sensor["scale"]))
        by_distance = min(
            sensor["run"] / SHORTEST_STUCK_RUN,
            missed / (K[34] * max(sensor["scale"], resolution)),
            3 * length,
        )
        strength = max(by_length, by_distance)
        if sensor["value"] == sensor["stuck_value"] and sensor["run"] > 1:
            strength = max(strength, length)
    strength *= fleet["sensitivity"]
    if sensor["frozen"]:
        sensor["evidence"][REPEATS] = 0.0
    elif strength >= 0.75:
        sensor["evidence"][REPEATS] = max(sensor["evidence"][REPEATS], min(strength, CEILING))
        if strength >= 1:
            sensor["stuck_value"] = sensor["value"]
    elif sensor["value"] != sensor["stuck_value"]:
        add_evidence(sensor, REPEATS, -0.1)


@inner
def check_roughness(fleet: FleetState, sensor: Sensor) -> None:
    """A noisy source jumps far at most readings; a spiking one, at a few."""
    K = fleet["K"]
    size = abs(sensor["jump"])
    if sensor["votes"] > SETTLED_VOTES:
        scale = jump_scale(fleet, sensor) * fleet["gustiness"] / fleet["sensitivity"]
        wait = K[35] + K[36] * patience(fleet)
        add_evidence(sensor, ROUGHNESS, min(max(size / (K[37] * scale) - 1, -0.7), 1.0) / wait)
        if sensor["outlying"] and sensor["jumped"]:
            add_evidence(sensor, OUTLIERS, 0.2)
        else:
            add_evidence(sensor, OUTLIERS, -0.2 / 100)
        size = min(size, 4 * jump_scale(fleet, sensor))
    sensor["noise"] += 0.1 * (1.25 * abs(sensor["jump"]) - sensor["noise"])
    if sensor["votes"] > 1 and (not sensor["doubted"] or sensor["votes"] <= SETTLED_VOTES):
        memory = min(sensor["votes"] - 1.0, 300 + 30 * fleet["excursion_ticks"])
        sensor["rough"] += (1.25 * size - sensor["rough"]) / memory
