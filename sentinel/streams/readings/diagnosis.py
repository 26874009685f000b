"""What kind of departure it is: whether its residuals follow the value, time, or neither."""

import math

from sentinel.stats.compiled import inner
from sentinel.streams.readings.state import DRIFT, GAIN, INVERTED, OFFSET, FleetState, Sensor

# Positions in a sensor's `moments`: the count, then sums of residual, value, time and their products,
# then the count of readings that another unit would explain.
_N, _R, _V, _T, _RR, _VV, _TT, _RV, _RT, _OTHER_UNIT = range(10)


@inner
def unit_gain(value: float, expected: float, tolerance: float) -> float:
    """The factor of another unit in which the value would be the expected one, or else 0."""
    if abs(value - expected) < 5 * tolerance:
        return 0.0
    if abs((value - 32) / 1.8 - expected) < tolerance:
        return 1.8
    for factor in (10.0, 100.0, 1000.0, 0.1, 0.01, 0.001):
        if abs(value / factor - expected) < min(tolerance, 0.05 * abs(expected)):
            return factor
    return 0.0


@inner
def diagnose(fleet: FleetState, sensor: Sensor) -> None:
    """Add a residual to the episode, and name its shape."""
    sums = sensor["moments"]
    residual, value = sensor["residual"], fleet["level"] + sensor["expected"]
    time = float(fleet["tick"] - sensor["onset_tick"])
    terms = 1.0, residual, value, time, residual**2, value**2, time**2, residual * value, residual * time
    for index, term in enumerate(terms):
        sums[index] += term
    count = sums[_N]
    mean = sums[_R] / count
    variance = sums[_RR] / count - mean**2
    with_value = sums[_RV] / count - mean * sums[_V] / count
    with_time = sums[_RT] / count - mean * sums[_T] / count
    slope = with_value / max(sums[_VV] / count - (sums[_V] / count) ** 2, 1e-24)
    trend = with_time / max(sums[_TT] / count - (sums[_T] / count) ** 2, 1e-24)
    # The parts of the variance that a line in each would explain.
    by_value, by_time = slope * with_value, trend * with_time

    telling = count >= 12 and variance > max(2 * sensor["scale"] ** 2, (0.1 * mean) ** 2)
    follows_value = by_value > 0.6 * variance and variance - by_value < 0.7 * (variance - by_time)
    other_unit = unit_gain(sensor["value"], value, sensor["bar"])
    sums[_OTHER_UNIT] += other_unit > 0
    if sums[_OTHER_UNIT] > 0.9 * count:
        # Any large fault passes through a power of ten now and then, but only a wrong unit stays there.
        sensor["shape"], sensor["gain"] = GAIN, other_unit or sensor["gain"]
    elif telling and follows_value and -2.7 < slope < -1.3:
        sensor["shape"] = INVERTED
    elif telling and follows_value and slope > -0.8 and abs(slope) > 0.15:
        sensor["shape"], sensor["gain"] = GAIN, 1 + slope
    elif sensor["shape"] in (OFFSET, DRIFT) or by_value < 0.3 * variance or -1.3 <= slope <= -0.8:
        growing = trend * time * math.copysign(1.0, mean) > 0.5 * abs(mean)
        stepped = abs(sensor["step"]) > 0.5 * abs(mean)
        sensor["shape"] = DRIFT if growing and (telling or not stepped) else OFFSET
