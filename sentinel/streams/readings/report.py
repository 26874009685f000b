"""From the checks' evidence to one finding for the trust machine: how sure, what fault, how large."""

from sentinel.records import State
from sentinel.stats.compiled import inner
from sentinel.streams.readings.state import (
    CHECKS,
    COLLUDING,
    CREEP,
    CROWDING,
    DEPARTURE,
    DRIFT,
    IMPOSSIBLE,
    INVERTED,
    ISOLATION,
    MIRRORING,
    NOISY,
    OVERFULL_BIN,
    REPEATS,
    ROUGHNESS,
    SPIKES,
    STUCK,
    FleetState,
    Sensor,
)
from sentinel.trust.machine import SUSPECT_AT, Trust, describe, weigh


@inner
def _finding(sensor: Sensor, check: int) -> tuple[int, float, int]:
    """The reason, the size in the sensor's units, and the start if it is known to be earlier."""
    if check == IMPOSSIBLE:
        return sensor["fault"], sensor["outlier"], sensor["taken_ns"]
    if check == REPEATS:
        return STUCK, sensor["residual"], sensor["run_ns"]
    if check == MIRRORING:
        return INVERTED, sensor["smooth"], sensor["taken_ns"]
    if check == ROUGHNESS:
        return NOISY, sensor["noise"] / 2**0.5, sensor["taken_ns"]
    if check == DEPARTURE:
        return COLLUDING if sensor["group"] else sensor["shape"], sensor["smooth"], sensor["onset_ns"]
    if check == ISOLATION:
        size = sensor["noise"] / 2**0.5 if sensor["apart"] == NOISY else sensor["deviation"]
        return COLLUDING if sensor["group"] else sensor["apart"], size, 0
    if check == CREEP:
        return DRIFT, sensor["deviation"] - sensor["anchor"], sensor["anchor_ns"]
    if check == CROWDING:
        return OVERFULL_BIN, sensor["deviation"], sensor["taken_ns"]
    return SPIKES, sensor["outlier"], sensor["taken_ns"]


@inner
def accept(sensor: Sensor) -> None:
    """An operator has released the source, so the case against it starts again from nothing."""
    for check in range(len(CHECKS)):
        sensor["evidence"][check] = 0.0
    sensor["suspicion"], sensor["run"], sensor["dwell"], sensor["group"] = 0.0, 0, 0.0, 0
    sensor["accepted"], sensor["anchored"], sensor["contested"] = True, False, False


@inner
def report(fleet: FleetState, sensor: Sensor, trust: Trust, now_ns: int) -> None:
    """Bring a source's suspicion up or down to that of its strongest check."""
    K = fleet["K"]
    if trust["suspicion"] < sensor["suspicion"]:
        accept(sensor)
    evidence = sensor["evidence"]
    strongest, leading = 0.0, 0
    for check in range(len(CHECKS)):
        if evidence[check] > strongest and not (check == DEPARTURE and sensor["contested"]):
            strongest, leading = evidence[check], check
    stepped = evidence[DEPARTURE] > 0 and sensor["step"] != 0.0
    doubt = max(evidence[DEPARTURE] / K[39], evidence[ISOLATION] / 0.5)
    for check in (IMPOSSIBLE, REPEATS, MIRRORING, ROUGHNESS, CREEP, CROWDING):
        doubt = max(doubt, evidence[check] / SUSPECT_AT)
    if strongest > 0 or trust["suspicion"] > 0:
        # The checks are listed from the most specific on, and the first that would do alone names the fault.
        for check in range(leading):
            if evidence[check] >= min(0.6 * strongest, 1.0):
                leading = check
                break
        if leading == ROUGHNESS and evidence[DEPARTURE] >= 1 and abs(sensor["smooth"]) > 1.5 * sensor["noise"]:
            leading = DEPARTURE
        reason, size, since_ns = _finding(sensor, leading)
        since_ns = max(since_ns, trust["first_ns"])
        change = strongest - trust["suspicion"]
        weigh(trust, change, reason, size, now_ns)
        sensor["suspicion"] = trust["suspicion"]
        if strongest >= 1 or change > 0:
            describe(trust, reason, size, since_ns)
        revised = trust["state"] == State.QUARANTINED.value and trust["reason"] != sensor["told"]
        fleet["news"] |= trust["state"] != trust["announced"] or (revised and now_ns >= sensor["retell_ns"])
    quarantined = trust["standing"] == State.QUARANTINED.value and trust["reason"] != SPIKES
    sensor["doubted"] = doubt >= 1 or stepped or quarantined or sensor["frozen"] or sensor["contested"]
