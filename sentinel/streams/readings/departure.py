"""The main check: has a source left the place that its peers give it, and in what way?

Honest residuals are heavy-tailed and last for hours. So the evidence is a cumulative sum whose steps
are capped, and whose pace is set by how long this fleet's honest excursions last.
"""

import math

from sentinel.stats.compiled import inner
from sentinel.streams.readings.consensus import jump_scale
from sentinel.streams.readings.peers import youth
from sentinel.streams.readings.state import (
    DEPARTURE,
    DRIFT,
    GAIN,
    INVERTED,
    OFFSET,
    OUTLIERS,
    SLOTS,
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
    return bool(sensor["surprise"] > fleet["K"][14] * fleet["jump_tail"])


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
    telling = count >= 12 and spread > max(2 * sensor["scale"] ** 2, (0.1 * mean) ** 2)
    sensor["gain"] = 1 + slope
    if telling and abs(slope) > 0.15 and by_value > 0.6 * spread and spread - by_value < 0.7 * (spread - by_time):
        sensor["shape"] = INVERTED if slope < -1.3 else GAIN
    elif (sensor["shape"] != INVERTED and sensor["shape"] != GAIN) or by_value < 0.3 * spread:
        growing = trend * time * math.copysign(1.0, mean) > 0.5 * abs(mean)
        sensor["shape"] = DRIFT if growing and (telling or not stepped) else OFFSET


@inner
def _begin(fleet: FleetState, sensor: Sensor) -> None:
    for index in range(len(sensor["moments"])):
        sensor["moments"][index] = 0.0
    sensor["shape"], sensor["group"], sensor["returned"] = OFFSET, 0, False
    sensor["step"] = sensor["surprise"] = sensor["extent"] = sensor["peak"] = 0.0
    sensor["onset_tick"], sensor["onset_ns"] = sensor["side_tick"], sensor["side_ns"]


@inner
def _set_bar(fleet: FleetState, sensor: Sensor) -> float:
    """Set the residual that counts against a source now. Return the least that ever would."""
    K = fleet["K"]
    # Noise averages out of the sum, so only the lasting part of the scale sets the bar.
    lasting = math.sqrt(max(sensor["scale"] ** 2 - K[15] * sensor["rough"] ** 2, (K[16] * sensor["scale"]) ** 2))
    least = max(K[17] * fleet["unit"], 1.2 * sensor["resolution"], 1e-12) / fleet["sensitivity"]
    turbulence = fleet["turbulence"]
    sensor["bar"] = max(K[18] * lasting * turbulence / fleet["sensitivity"], least * max(turbulence, 1.0) ** K[19])
    return float(least)


@inner
def _learn_jump(fleet: FleetState, sensor: Sensor, surprise: float) -> None:
    if not sensor["doubted"] and sensor["evidence"][OUTLIERS] < 0.3:
        step = (surprise > fleet["jump_tail"]) - fleet["K"][51]
        fleet["jump_tail"] = max(fleet["jump_tail"] * (1 + 0.02 * step), 4.0)
    sensor["wildest"] *= 1 - 1 / (SLOTS * fleet["stride"])


@inner
def check_departure(fleet: FleetState, sensor: Sensor, ticks: float, flagged: bool) -> None:
    """Weigh a residual that stands for `ticks` ticks."""
    K = fleet["K"]
    residual, evidence = sensor["residual"], sensor["evidence"][DEPARTURE]
    least = _set_bar(fleet, sensor)
    bar = sensor["bar"]
    surprise = abs(sensor["jump"]) / (jump_scale(fleet, sensor) * fleet["gustiness"])
    _learn_jump(fleet, sensor, surprise)

    step = sensor["faction_shift"]
    if step == 0.0 and sensor["jumped"] and abs(sensor["jump"]) > K[21] * least:
        step = sensor["jump"]
    begins = step != 0.0 and evidence < 1 and residual * math.copysign(1.0, step) > K[20] * min(bar, abs(step))
    if begins and (evidence <= 0.0 or sensor["step"] == 0.0 or surprise > sensor["surprise"]):
        _begin(fleet, sensor)
        sensor["step"], sensor["extent"], sensor["smooth"] = step, abs(step), residual
        sensor["onset_tick"], sensor["onset_ns"] = fleet["tick"], sensor["taken_ns"]
        sensor["surprise"] = surprise if surprise > K[52] * sensor["wildest"] else 0.0
        evidence = max(evidence, K[22] if sensor["faction_shift"] == 0.0 else K[53])
    elif evidence <= 0.0:
        if abs(residual) <= bar:
            sensor["contested"], sensor["surprise"] = False, 0.0
            return
        _begin(fleet, sensor)
    sharp = is_sharp(fleet, sensor)

    side = math.copysign(1.0, sensor["smooth"])
    distance = min(abs(residual), 2 * abs(sensor["smooth"])) if flagged else side * residual
    wait = patience(fleet)
    if sharp or flagged:
        # The fault's size is known, so the question is which of the two the residual is nearer to.
        mark = min(max(K[23] * sensor["extent"], K[24] * least), K[25] * bar)
    else:
        mark = bar if sensor["step"] == 0.0 else max(min(K[26] * bar, 0.6 * sensor["extent"]), 0.5 * bar)
        # A liar among its peers moves its residual too, but does not move it within the fleet.
        distance = min(distance, K[27] * side * (sensor["deviation"] - sensor["offset"]))
    excess = min(max((distance - mark) / bar, -1.0), K[28])
    if excess < 0.0 and distance > K[57] * bar / max(fleet["turbulence"], 1.0) and not (sharp or flagged):
        # Rough weather hides a fault, but does not disprove it.
        excess *= K[59]
    if excess > 0.0 and not sharp:
        sensor["extent"] += (abs(sensor["smooth"]) - sensor["extent"]) / min(sensor["moments"][_N] + 1, wait)

    if distance > mark:
        sensor["returned"] = False
    elif surprise > K[54] and sensor["jump"] * side < -0.5 * sensor["extent"]:
        sensor["returned"] = True
    if sensor["returned"]:
        wait, excess = K[31], (distance - mark) / mark
    elif excess < 0.0:
        wait *= K[30] if flagged else K[55]
    elif sharp:
        wait = K[12] + K[29] * wait
    elif not flagged:
        wait *= fleet["endurance"] * (1 + youth(fleet, sensor) ** 2)
    evidence = min(max(evidence + excess * ticks / wait, 0.0), CEILING)
    sensor["peak"] = max(sensor["peak"], evidence)
    brief = fleet["tick"] - sensor["onset_tick"] < 6 * patience(fleet) * fleet["endurance"]
    if evidence == 0.0 and brief and not sharp and sensor["peak"] > 0.4:
        lesson = K[58] * sensor["peak"] * min(1.0, 20 / fleet["voices"])
        fleet["endurance"] = min(fleet["endurance"] * (1 + lesson), 10.0)
    if evidence == 0.0 and sensor["peak"] < 1 and not sensor["outlying"]:
        sensor["wildest"] = max(sensor["wildest"], sensor["surprise"])
    sensor["evidence"][DEPARTURE] = evidence
    _diagnose(fleet, sensor)
