"""From the checks' evidence to one finding for the trust machine: how sure, what fault, how large."""

from sentinel.records import State
from sentinel.stats.compiled import inner
from sentinel.streams.readings.evidence import patience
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
    OUTLIERS,
    OVERFULL_BIN,
    REPEATS,
    ROUGHNESS,
    SPIKES,
    STUCK,
    FleetState,
    Sensor,
)
from sentinel.trust.machine import SUSPECT_AT, Trust, describe, weigh

_DOUBTED_AT = 0.12
_TRACE = 0.04


@inner
def _finding(fleet: FleetState, sensor: Sensor, check: int) -> tuple[int, float, int]:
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
    if check == ISOLATION and sensor["apart"] == NOISY:
        return NOISY, sensor["noise"] / 2**0.5, 0
    if check == ISOLATION:
        return COLLUDING if sensor["group"] else sensor["apart"], sensor["settled"] - fleet["centre"], 0
    if check == CREEP:
        return DRIFT, sensor["deviation"] - sensor["anchor"], sensor["anchor_ns"]
    if check == CROWDING:
        return OVERFULL_BIN, sensor["deviation"] - fleet["centre"], sensor["taken_ns"]
    return SPIKES, sensor["outlier"], sensor["taken_ns"]


@inner
def _acquit(sensor: Sensor) -> None:
    """An operator has released the source, so the case against it starts again from nothing."""
    for check in range(len(CHECKS)):
        sensor["evidence"][check] = 0.0
    sensor["suspicion"], sensor["run"], sensor["dwell"], sensor["group"] = 0.0, 0, 0.0, 0
    sensor["parole_tick"] = 0
    sensor["contested"] = False


@inner
def _leading_check(sensor: Sensor) -> tuple[int, float]:
    """The check that names the fault, and the strongest evidence of any."""
    evidence = sensor["evidence"]
    leading, strongest = 0, 0.0
    for check in range(len(CHECKS)):
        if evidence[check] > strongest and not (check == DEPARTURE and sensor["contested"]):
            leading, strongest = check, evidence[check]
    # The checks are listed from the most specific on, and the first that would nearly do alone wins.
    for check in range(leading):
        if evidence[check] >= min(0.6 * strongest, 1.0):
            leading = check
            break
    if leading == ROUGHNESS and evidence[DEPARTURE] >= 1 and abs(sensor["smooth"]) > 1.5 * sensor["noise"]:
        leading = DEPARTURE
    return leading, strongest


@inner
def _is_doubted(fleet: FleetState, sensor: Sensor, trust: Trust) -> bool:
    """It takes far less to be left out of others' judgement than to be accused."""
    evidence = sensor["evidence"]
    if evidence[DEPARTURE] >= 1 and not sensor["contested"]:
        # One liar released by mistake would otherwise vouch for the next.
        sensor["parole_tick"] = fleet["tick"] + int(2 * patience(fleet))
    if fleet["tick"] < sensor["parole_tick"] and not fleet["alone"]:
        return True
    if evidence[DEPARTURE] >= _DOUBTED_AT or (evidence[DEPARTURE] > 0 and sensor["step"] != 0.0):
        return True
    for check in range(len(CHECKS)):
        if check != OUTLIERS and evidence[check] >= SUSPECT_AT:
            return True
    convicted = trust["standing"] == State.QUARANTINED.value and trust["reason"] != SPIKES
    return bool(convicted or sensor["frozen"] or sensor["contested"])


@inner
def report(fleet: FleetState, sensor: Sensor, trust: Trust, now_ns: int) -> None:
    """Bring a source's suspicion up or down to that of its strongest check."""
    if trust["suspicion"] < sensor["suspicion"]:
        _acquit(sensor)
    leading, strongest = _leading_check(sensor)
    # Some check nearly always has a trace of evidence, which must not hold up a release.
    strongest = strongest if strongest > _TRACE else 0.0
    if strongest > 0 or trust["suspicion"] > 0:
        reason, size, since_ns = _finding(fleet, sensor, leading)
        change = strongest - trust["suspicion"]
        if strongest < SUSPECT_AT and trust["standing"] >= State.SUSPECT.value:
            reason, size = trust["reason"], trust["size"]
        weigh(trust, change, reason, size, now_ns)
        sensor["suspicion"] = trust["suspicion"]
        # A fault that is fading keeps the name and size that it had.
        if change >= 0:
            describe(trust, reason, size, max(since_ns, trust["first_ns"]))
        revised = trust["state"] == State.QUARANTINED.value and trust["reason"] != sensor["told"]
        fleet["news"] |= trust["state"] != trust["announced"] or (revised and now_ns >= sensor["retell_ns"])
    sensor["doubted"] = _is_doubted(fleet, sensor, trust)
