"""Checks of a source against its own past. They need no peers, but use them where there are some."""

import math

from sentinel.stats.compiled import inner
from sentinel.streams.readings.consensus import SETTLED_VOTES, jump_scale
from sentinel.streams.readings.departure import patience
from sentinel.streams.readings.state import MIRRORING, OUTLIERS, REPEATS, ROUGHNESS, FleetState, Sensor
from sentinel.trust.machine import CEILING

SHORTEST_STUCK_RUN = 8
SPIKE_EVIDENCE = 0.2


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
        suspicious = sensor["evidence"][REPEATS] >= 1 or sensor["value"] == fleet["error_value"] or sensor["leapt"]
        if not (suspicious or sensor["frozen"] or sensor["at_bound"]):
            usual = sensor["usual_run"]
            longest = sensor["run"] if sensor["changes"] < 50 else min(sensor["run"], 1.5 * usual + 1)
            sensor["usual_run"] = max(0.9998 * usual, longest)
    sensor["value"], sensor["run"], sensor["frozen"] = value, 0, False
    sensor["run_tick"], sensor["run_ns"] = fleet["tick"], sensor["taken_ns"]


@inner
def run_length(fleet: FleetState, sensor: Sensor) -> float:
    """Its run of equal values, where 1 is longer than its own past and the fleet's can explain."""
    usual = max(sensor["usual_run"], fleet["usual_run"])
    return float(sensor["run"] / max(2 * SHORTEST_STUCK_RUN, fleet["K"][32] * usual))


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
    at_bound = sensor["at_bound"]
    if fleet["alone"]:
        # Alone, a source may simply be at rest, unless it has never been known to rest.
        strength = length / 4 if sensor["changes"] > 100 and not at_bound else 0.0
    else:
        resolution = max(sensor["resolution"] if sensor["changes"] >= 4 else 0.0, fleet["resolution"], 1e-12)
        far = missed / (K[34] * max(sensor["scale"], resolution))
        if at_bound:
            inward = sensor["smooth"] * (1 if sensor["value"] > fleet["lowest"] else -1)
            strength = min(length, far, inward / (2 * sensor["bar"] + 1e-12))
        else:
            # Readings that never repeat need no peers to move; coarse ones do.
            moved = max(missed, 4 * min(sensor["rough"], fleet["rough"])) / (K[33] * resolution)
            strength = max(min(length, moved), min(sensor["run"] / SHORTEST_STUCK_RUN / 2, far, 2 * length))
        if not at_bound and (sensor["value"] == sensor["stuck_value"] or sensor["value"] == fleet["error_value"]):
            # A value that it or another has stuck at before is an error code, if it got there by a leap.
            if sensor["leapt"] or sensor["evidence"][REPEATS] > 0 or fleet["rough"] > K[33] * resolution:
                strength = max(strength, sensor["run"] / (4 + max(sensor["usual_run"], fleet["usual_run"])))
    strength *= fleet["sensitivity"]
    if sensor["frozen"]:
        sensor["evidence"][REPEATS] = 0.0
    elif strength >= 0.45:
        sensor["evidence"][REPEATS] = max(sensor["evidence"][REPEATS], min(strength, CEILING))
        if strength >= 1:
            sensor["stuck_value"] = sensor["value"]
            fleet["error_value"] = sensor["value"] if sensor["leapt"] else fleet["error_value"]
    elif sensor["value"] != sensor["stuck_value"] or at_bound:
        add_evidence(sensor, REPEATS, -0.125 if sensor["evidence"][REPEATS] > 0.5 else -0.25)


@inner
def check_roughness(fleet: FleetState, sensor: Sensor) -> None:
    """A noisy source jumps far at most readings; a spiking one, at a few."""
    K = fleet["K"]
    size = abs(sensor["jump"])
    if sensor["votes"] > SETTLED_VOTES:
        # Peers at a bound do not show how rough the going is.
        scale = jump_scale(fleet, sensor) * fleet["gustiness"] * (1 + 2 * fleet["saturation"]) / fleet["sensitivity"]
        wait = K[35] + K[36] * patience(fleet)
        add_evidence(sensor, ROUGHNESS, min(max(size / max(K[37] * scale, K[60] * fleet["unit"]) - 1, -0.7), 1.0) / wait)
        add_evidence(sensor, OUTLIERS, -SPIKE_EVIDENCE / 100)
        size = min(size, 4 * jump_scale(fleet, sensor))
    sensor["noise"] += 0.1 * (1.25 * abs(sensor["jump"]) - sensor["noise"])
    if sensor["at_bound"] or fleet["saturation"] > 0.3:
        return
    if sensor["votes"] > 1 and (not sensor["doubted"] or sensor["votes"] <= SETTLED_VOTES):
        memory = min(sensor["votes"] - 1.0, 300 + 30 * fleet["excursion_ticks"])
        sensor["rough"] += (1.25 * size - sensor["rough"]) / memory


@inner
def check_mirroring(fleet: FleetState, sensor: Sensor) -> None:
    """An inverted source falls when the fleet rises.

    The evidence is a likelihood ratio against the better of two honest accounts: that the source
    follows the fleet, and that it ignores it.
    """
    K = fleet["K"]
    if fleet["alone"] or sensor["votes"] <= SETTLED_VOTES or sensor["at_bound"]:
        return
    own, pull = sensor["travel"], sensor["pull"]
    variance = (K[67] * jump_scale(fleet, sensor) * fleet["gustiness"]) ** 2 + (0.3 * pull) ** 2
    ratio = (min(own**2, (own - pull) ** 2) - (own + pull) ** 2) / (2 * variance)
    if sensor["evidence"][MIRRORING] > 0.5:
        ratio = ((own - pull) ** 2 - (own + pull) ** 2) / (2 * variance)
    wait = (K[66] + 0.5 * patience(fleet)) / fleet["sensitivity"]
    add_evidence(sensor, MIRRORING, (min(max(ratio, -3.0), 1.5) - 0.05) / wait)
