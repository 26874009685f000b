"""A source is stuck when it repeats itself for too long, while its peers say that it should move."""

import math

from sentinel.stats.compiled import inner
from sentinel.streams.readings.evidence import add_evidence
from sentinel.streams.readings.state import REPEATS, FleetState, Sensor
from sentinel.trust.machine import CEILING

# From this much evidence on, the repeats themselves are bad, though the source is not yet quarantined.
STUCK_READINGS_AT = 0.45

_SHORTEST_STUCK_RUN = 16
_STUCK_IN_USUAL_RUNS = 4
# What the peers must have moved by meanwhile: in steps of its resolution, or in its residual's scales.
_MISSED_STEPS = 5
_MISSED_SCALES = 6
_RESOLUTION_CHANGES = 4


@inner
def _learn_resolution(sensor: Sensor, value: float) -> None:
    if sensor["changes"] < _RESOLUTION_CHANGES:
        # Until it has changed a few times, its digits are all that tell.
        digit = 1.0
        while digit > 1e-9 and abs(value / digit - math.floor(value / digit + 0.5)) > 1e-6:
            digit /= 10
        sensor["resolution"] = digit if sensor["votes"] == 0 else min(digit, sensor["resolution"])
    if sensor["votes"] > 0:
        change = abs(value - sensor["value"])
        sensor["finest"] = change if sensor["changes"] == 0 else min(change, sensor["finest"])
        sensor["changes"] += 1
        if sensor["changes"] >= _RESOLUTION_CHANGES and not sensor["doubted"]:
            sensor["resolution"] = sensor["finest"]


@inner
def note_value(fleet: FleetState, sensor: Sensor, value: float) -> None:
    """Take a new reading. If it differs from the last, a run ends, and an honest one is learned from."""
    if sensor["votes"] > 0 and value == sensor["value"]:
        return
    _learn_resolution(sensor, value)
    faulty = sensor["evidence"][REPEATS] >= 1 or sensor["value"] == fleet["error_value"] or sensor["leapt"]
    if not (faulty or sensor["frozen"] or sensor["at_bound"]):
        usual = sensor["usual_run"]
        longest = sensor["run"] if sensor["changes"] < 50 else min(sensor["run"], 1.5 * usual + 1)
        sensor["usual_run"] = max(0.9998 * usual, longest)
    # What spends much of its life at zero while the fleet does not is an appliance that was off.
    rested = sensor["value"] == 0.0 and sensor["run"] >= max(8, sensor["votes"] // 4) and sensor["at_bound"]
    sensor["switched"] |= rested and sensor["suspicion"] < 1 and fleet["pace"] < 0.02 * abs(value)
    sensor["value"], sensor["run"], sensor["frozen"] = value, 0, False
    sensor["run_tick"], sensor["run_ns"] = fleet["tick"], sensor["taken_ns"]


@inner
def run_length(fleet: FleetState, sensor: Sensor) -> float:
    """Its run of equal values, where 1 is longer than its own past and the fleet's can explain."""
    usual = max(sensor["usual_run"], fleet["usual_run"])
    return float(sensor["run"] / max(_SHORTEST_STUCK_RUN, _STUCK_IN_USUAL_RUNS * usual))


@inner
def _strength(fleet: FleetState, sensor: Sensor) -> float:
    """The case that the present run makes, where 1 is enough to quarantine."""
    length = run_length(fleet, sensor)
    if fleet["alone"] or sensor["switched"]:
        # With no peers it may simply be at rest, unless it has never been known to rest.
        return length / 4 if sensor["changes"] > 100 and not sensor["at_bound"] else 0.0
    own_step = sensor["resolution"] if sensor["changes"] >= _RESOLUTION_CHANGES else 0.0
    step = max(own_step, fleet["resolution"], 1e-12)
    missed = sensor["run_high"] - sensor["run_low"]
    far = missed / (_MISSED_SCALES * max(sensor["scale"], step))
    if sensor["at_bound"]:
        inward = sensor["smooth"] * (1 if sensor["value"] > fleet["lowest"] else -1)
        known = sensor["changes"] > 30 and sensor["bar"] > 0
        return float(min(length, far, inward / (2 * sensor["bar"]))) if known else 0.0
    # Readings that never repeat need no peers to move; coarse ones do.
    moved = max(missed, 4 * min(sensor["rough"], fleet["rough"])) / (_MISSED_STEPS * step)
    strength = max(min(length, moved), min(sensor["run"] / _SHORTEST_STUCK_RUN, far, 2 * length))
    # A value that it or another has stuck at before is an error code, unless it came there by chance.
    known = sensor["value"] == sensor["stuck_value"] or sensor["value"] == fleet["error_value"]
    if known and (
        sensor["leapt"] or sensor["evidence"][REPEATS] > 0 or fleet["rough"] > _MISSED_STEPS * step
    ):
        strength = max(strength, sensor["run"] / (4 + max(sensor["usual_run"], fleet["usual_run"])))
    return float(strength)


@inner
def check_repeats(fleet: FleetState, sensor: Sensor) -> None:
    expected = fleet["level"] + sensor["expected"]
    sensor["run"] += 1
    if sensor["run"] == 1:
        sensor["run_low"] = sensor["run_high"] = expected
        sensor["leapt"] = sensor["jumped"]
    sensor["run_low"] = min(sensor["run_low"], expected)
    sensor["run_high"] = max(sensor["run_high"], expected)
    strength = _strength(fleet, sensor) * fleet["sensitivity"]
    if sensor["frozen"]:
        sensor["evidence"][REPEATS] = 0.0
    elif strength >= STUCK_READINGS_AT:
        sensor["evidence"][REPEATS] = max(sensor["evidence"][REPEATS], min(strength, CEILING))
        if strength >= 1:
            sensor["stuck_value"] = sensor["value"]
            fleet["error_value"] = sensor["value"] if sensor["leapt"] else fleet["error_value"]
    elif sensor["value"] != sensor["stuck_value"] or sensor["at_bound"]:
        add_evidence(sensor, REPEATS, -0.125 if sensor["evidence"][REPEATS] > 0.5 else -0.25)
