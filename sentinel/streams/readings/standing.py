"""Checks of where a source stands in its fleet, for faults that its own past cannot show."""

from sentinel.records import DAY_NS, Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.stats.order import MAD_TO_SIGMA, quantile, sort
from sentinel.streams.readings.diagnosis import unit_gain
from sentinel.streams.readings.evidence import add_evidence
from sentinel.streams.readings.jumps import SETTLED_JUMPS
from sentinel.streams.readings.panel import is_fresh
from sentinel.streams.readings.state import (
    CREEP,
    GAIN,
    ISOLATION,
    NOISY,
    OFFSET,
    QUORUM,
    FleetState,
)

_ANCHOR_NS = 14 * DAY_NS
# A group that is at least this share of the fleet from the start is a mode of it, however far out.
_MODE_SHARE = 0.15


@inner
def _bulk(values: Floats, count: int, blur: float, whole: bool) -> tuple[float, float]:
    """The limits beyond which a value is cut off from the rest by a gap far wider than they span.

    Unless the values are known to be `whole`, a few at either end may be the strays themselves.
    """
    sort(values, count)
    strays = 0 if whole else max(int(_MODE_SHARE * count - 1e-9), 1)
    first, last = strays, count - 1 - strays
    factor = 0.25 + 6.0 / count if whole else 0.7 + 12.0 / count
    while True:
        low, high = values[first], values[last]
        reach = factor * (high - low + blur)
        ceiling = high + reach
        if low >= 0.0 and high > 3 * low:
            # Quantities such as power or dust differ by ratios, and their upper tail is long.
            ceiling = max(ceiling, high * min(high / max(low, 1e-12), 100.0))
        if last < count - 1 and values[last + 1] <= ceiling:
            last += 1
        elif first > 0 and values[first - 1] >= low - reach:
            first -= 1
        else:
            return low - reach, ceiling


@inner
def check_isolation(
    fleet: FleetState, sensors: Rows, trust: Rows, panel: Rows, count: int, values: Floats
) -> None:
    """A newcomer has no past to depart from, but it can be unlike everyone from its first reading."""
    whole = 0
    for index in range(count):
        whole += trust[panel[index]]["established"]
    if whole >= max(5, count // 2):
        whole = 0
        for index in range(count):
            if trust[panel[index]]["established"]:
                panel[whole], panel[index] = panel[index], panel[whole]
                whole += 1
        count = whole
    for index in range(count):
        values[index] = fleet["level"] + sensors[panel[index]]["settled"]
    blur = fleet["unit"] + fleet["resolution"]
    low, high = _bulk(values, count, blur, whole == count)
    for index in range(count):
        values[index] = sensors[panel[index]]["rough"]
    _, roughest = _bulk(values, count, 4 * fleet["rough"] + fleet["resolution"], whole == count)
    for row in range(fleet["rows"]):
        sensor = sensors[row]
        # Three are enough to judge a fourth by, but not one of themselves.
        judged = (count > QUORUM and not trust[row]["established"]) or sensor["evidence"][ISOLATION] > 0
        if not judged or sensor["votes"] < 2 or not is_fresh(fleet, sensor):
            continue
        astray = not low <= fleet["level"] + sensor["settled"] <= high
        noisy = sensor["jumps"] > SETTLED_JUMPS and min(sensor["rough"], 2 * sensor["noise"]) > roughest
        if (astray or noisy) and not (sensor["accepted"] or sensor["switched"] or fleet["unlike"]):
            sensor["gain"] = unit_gain(sensor["value"], fleet["level"] + fleet["centre"], (high - low) / 2)
            sensor["apart"] = GAIN if sensor["gain"] else NOISY if noisy else OFFSET
            add_evidence(sensor, ISOLATION, 0.26)
        else:
            add_evidence(sensor, ISOLATION, -0.52)


@inner
def check_creep(
    fleet: FleetState, sensors: Rows, trust: Rows, panel: Rows, count: int, values: Floats, now_ns: int
) -> None:
    """A drift slower than the history is long would be learned as normal, but for a fixed anchor.

    Seasons move honest offsets too, so a source must have moved far more than the others have.
    """
    anchored = 0
    for index in range(count):
        sensor = sensors[panel[index]]
        if sensor["anchored"]:
            values[anchored] = sensor["offset"] - sensor["anchor"]
            anchored += 1
    common = quantile(values, anchored, 0.5)
    for index in range(anchored):
        values[index] = abs(values[index] - common)
    usual = MAD_TO_SIGMA * quantile(values, anchored, 0.5)
    for row in range(fleet["rows"]):
        sensor = sensors[row]
        if not sensor["anchored"]:
            if trust[row]["established"] and now_ns - trust[row]["first_ns"] > _ANCHOR_NS:
                sensor["anchor"], sensor["anchored"] = sensor["offset"] - common, True
                sensor["anchor_ns"] = now_ns
        elif (anchored >= 5 or sensor["evidence"][CREEP] > 0) and is_fresh(fleet, sensor):
            bar = max(8 * usual, 2 * fleet["unit"], 3 * sensor["spread"], 2 * sensor["resolution"])
            home = sensor["anchor"] + common
            if abs(sensor["offset"] - home) * fleet["sensitivity"] > bar or sensor["evidence"][CREEP] > 0:
                away = abs(sensor["deviation"] - home) * fleet["sensitivity"] > 0.5 * bar
                add_evidence(sensor, CREEP, 0.1 if away else -0.1)
