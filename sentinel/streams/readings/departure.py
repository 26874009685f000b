"""The main check: has a source left the place that its peers give it, and in what way?

Honest residuals are heavy-tailed and last for hours. So the evidence is a cumulative sum whose steps
are capped, and whose pace is set by how long this fleet's honest excursions last.
"""

import math

from sentinel.stats.compiled import inner
from sentinel.streams.readings.consensus import jump_scale
from sentinel.streams.readings.state import (
    DEPARTURE,
    DRIFT,
    GAIN,
    INVERTED,
    OFFSET,
    FleetState,
    Sensor,
)
from sentinel.trust.machine import CEILING

# Positions in a sensor's `moments`: count, then sums of residual, value and time and of their products.
_N, _R, _V, _T, _RR, _VV, _TT, _RV, _RT = range(9)


@inner
def patience(fleet: FleetState) -> float:
    """The ticks that a source may spend at twice its bar before it is quarantined."""
    K = fleet["K"]
    return float(K[12] + K[13] * fleet["excursion_ticks"])


@inner
def is_sharp(fleet: FleetState, sensor: Sensor) -> bool:
    """Its departure began with a step that no honest reading in this fleet would take."""
    return bool(sensor["surprise"] > fleet["K"][14] * fleet["tail"])


@inner
def _diagnose(fleet: FleetState, sensor: Sensor) -> None:
    """Add a residual to the episode, and name what explains them best: the value, time, or neither."""
    sums = sensor["moments"]
    residual, value = sensor["residual"], fleet["level"] + sensor["expected"]
    time = float(fleet["tick"] - sensor["onset_tick"])
    for index, term in enumerate(
        (1.0, residual, value, time, residual**2, value**2, time**2, residual * value, residual * time)
    ):
        sums[index] += term
    count = sums[_N]
    mean = sums[_R] / count
    spread = sums[_RR] / count - mean**2
    with_value = sums[_RV] / count - mean * sums[_V] / count
    with_time = sums[_RT] / count - mean * sums[_T] / count
    slope = with_value / max(sums[_VV] / count - (sums[_V] / count) ** 2, 1e-24)
    trend = with_time / max(sums[_TT] / count - (sums[_T] / count) ** 2, 1e-24)
    by_value, by_time = slope * with_value, trend * with_time
    stepped = abs(sensor["step"]) > 0.5 * abs(mean)
    telling = count >= 12 and spread > 2 * sensor["scale"] ** 2
    sensor["gain"] = 1 + slope
    if telling and by_value > 0.6 * spread and spread - by_value < 0.7 * (spread - by_time):
        sensor["shape"] = INVERTED if slope < -1.3 else GAIN
    elif (sensor["shape"] != INVERTED and sensor["shape"] != GAIN) or by_value < 0.3 * spread:
        growing = trend * time * math.copysign(1.0, mean) > 0.5 * abs(mean)
        sensor["shape"] = DRIFT if growing and (telling or not stepped) else OFFSET


@inner
def _begin(fleet: FleetState, sensor: Sensor) -> None:
    for index in range(len(sensor["moments"])):
        sensor["moments"][index] = 0.0
    sensor["shape"], sensor["group"], sensor["returned"] = OFFSET, 0, False
    sensor["step"] = sensor["surprise"] = 0.0
    sensor["onset_tick"], sensor["onset_ns"] = sensor["side_tick"], sensor["side_ns"]


@inner
def check_departure(fleet: FleetState, sensor: Sensor, ticks: float, flagged: bool) -> None:
    """Weigh a residual that stands for `ticks` ticks."""
    K = fleet["K"]
    residual, evidence = sensor["residual"], sensor["evidence"][DEPARTURE]
    # Noise averages out of the sum, so only the lasting part of the scale sets the bar.
    lasting = math.sqrt(
        max(sensor["scale"] ** 2 - K[15] * sensor["rough"] ** 2, (K[16] * sensor["scale"]) ** 2)
    )
    least = max(K[17] * fleet["unit"], 1.2 * sensor["resolution"], 1e-12)
    calm_bar = max(K[18] * lasting, least) / fleet["sensitivity"]
    bar = max(K[18] * lasting * fleet["turbulence"], least * max(fleet["turbulence"], 1.0) ** K[19])
    sensor["bar"] = bar = bar / fleet["sensitivity"]

    surprise = abs(sensor["jump"]) / (jump_scale(fleet, sensor) * fleet["gustiness"])
    if evidence <= 0.0:
        if abs(residual) <= bar and not (sensor["jumped"] and abs(residual) > K[20] * calm_bar):
            sensor["contested"] = False
            sensor["surprise"] = 0.0
            return
        _begin(fleet, sensor)
    if (
        sensor["jumped"]
        and evidence < 1
        and surprise > sensor["surprise"]
        and abs(sensor["jump"]) > K[21] * least
    ):
        _begin(fleet, sensor)
        sensor["step"], sensor["surprise"] = sensor["jump"], surprise
        sensor["onset_tick"], sensor["onset_ns"] = fleet["tick"], sensor["taken_ns"]
        sensor["smooth"] = residual
        evidence = max(evidence, K[22])
    sharp = is_sharp(fleet, sensor)

    side = math.copysign(1.0, sensor["smooth"])
    distance = abs(residual) if flagged else side * residual
    if sensor["step"] != 0.0 and (sharp or flagged):
        # The step says how large the fault is, so the question is which of the two it is nearer to.
        mark = min(max(K[23] * abs(sensor["step"]), K[24] * least), bar)
    elif flagged:
        mark = min(K[25] * calm_bar, bar)
    elif sensor["step"] != 0.0:
        mark = K[26] * bar
    else:
        mark = bar
    if not (flagged or sharp):
        # A liar among its peers moves its residual too, but does not move it within the fleet.
        distance = min(distance, K[27] * side * (sensor["deviation"] - sensor["offset"]))
    excess = min(max((distance - mark) / bar, -1.0), K[28])

    if surprise > K[5] and abs(sensor["jump"]) > 0.5 * abs(sensor["step"]) > 0.0:
        sensor["returned"] = sensor["jump"] * sensor["step"] < 0.0 and distance < mark
    wait = patience(fleet)
    if sharp:
        wait = min(wait, K[12] + K[29] * wait)
    if excess < 0.0:
        wait *= K[30] if flagged and not sensor["returned"] else K[31]
        if sensor["returned"] and not flagged:
            evidence = 0.0
    evidence = min(max(evidence + excess * ticks / wait, 0.0), CEILING)
    sensor["evidence"][DEPARTURE] = min(evidence, 0.25) if sensor["contested"] else evidence
    _diagnose(fleet, sensor)
