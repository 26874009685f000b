"""Troubles that many sources share are the fleet's: one alert, and nobody accused."""

import numpy as np

from sentinel.records import SECOND_NS, Rows
from sentinel.stats.compiled import inner, kernel
from sentinel.streams.readings.departure import is_sharp
from sentinel.streams.readings.panel import is_fresh
from sentinel.streams.readings.repeats import run_length
from sentinel.streams.readings.state import (
    DEPARTURE,
    FROZEN,
    OUTAGE,
    QUORUM,
    SPLIT,
    FleetState,
    Sensor,
)
from sentinel.trust.machine import Trust, silence

# Sources that fail at the same moment are one gateway when they are this share of the fleet, or this many.
_GATEWAY_SHARE = 0.2
_GATEWAY_SIZE = 50
# A true event reaches every source within this many ticks.
_SPREAD_TICKS = 3
# A split is over when the other side has had nobody to speak for it for this long.
_UNOPPOSED_TICKS = 100


@inner
def _gateway_size(sources: int) -> float:
    return max(QUORUM, min(_GATEWAY_SHARE * sources, max(_GATEWAY_SIZE, 0.01 * sources)))


@inner
def set_condition(fleet: FleetState, condition: int, holds: bool, affected: int) -> None:
    fleet["conditions"][condition], fleet["affected"][condition] = holds, affected
    fleet["news"] |= holds != fleet["told"][condition]


@inner
def _just_stepped(fleet: FleetState, sensor: Sensor) -> bool:
    recent = fleet["tick"] - sensor["onset_tick"] <= _SPREAD_TICKS
    return bool(sensor["voice"] and recent and sensor["step"] != 0.0 and sensor["evidence"][DEPARTURE] > 0)


@inner
def check_split(fleet: FleetState, sensors: Rows) -> None:
    """When most sources leap together and the others do not, there is no telling who is right."""
    moved = stayed = steady = contested = 0
    for row in range(fleet["rows"]):
        sensor = sensors[row]
        if _just_stepped(fleet, sensor):
            stayed += sensor["stayed"] and is_sharp(fleet, sensor)
            moved += not sensor["stayed"] and is_sharp(fleet, sensor)
        elif sensor["voice"] and not sensor["doubted"] and is_fresh(fleet, sensor):
            steady += 1
    split = (moved >= 2 and moved >= steady) or (stayed >= 2 and stayed >= 0.1 * steady)
    proven = unmoved = 0
    for row in range(fleet["rows"]):
        sensor = sensors[row]
        sensor["contested"] |= split and _just_stepped(fleet, sensor)
        if sensor["contested"] and is_fresh(fleet, sensor):
            contested += 1
            unmoved += sensor["stayed"]
            proven += sensor["evidence"][DEPARTURE] >= 1
    fleet["contested"] = contested if contested >= 2 and contested >= 0.1 * steady else 0
    # Those who moved may turn out to be fewer than they seemed at first.
    outvoted = 2 * unmoved < contested < 0.85 * steady
    if outvoted or fleet["tick"] - fleet["led_tick"] > _UNOPPOSED_TICKS:
        fleet["contested"] = 0
    for row in range(0 if fleet["contested"] else fleet["rows"]):
        if sensors[row]["contested"]:
            sensors[row]["contested"] = False
            sensors[row]["evidence"][DEPARTURE] = min(sensors[row]["evidence"][DEPARTURE], 0.25)
    # It takes as much to call a fleet split as to quarantine its members.
    holds = fleet["contested"] > 0 and (fleet["conditions"][SPLIT] or 2 * proven > contested)
    set_condition(fleet, SPLIT, holds, contested)


@inner
def is_still(fleet: FleetState, sensor: Sensor) -> bool:
    lively = sensor["changes"] >= 30 and not (sensor["leapt"] or sensor["at_bound"])
    return bool(lively and run_length(fleet, sensor) >= 0.5 and is_fresh(fleet, sensor))


@inner
def check_frozen(fleet: FleetState, sensors: Rows, start_tick: int) -> None:
    """A frozen gateway repeats each source's own last value, all from about `start_tick`.

    Sources that all rest at one value are at a bound, such as the dark, and raise no alert.
    """
    together = 0
    for row in range(fleet["rows"]):
        sensor = sensors[row]
        repeating = sensor["run"] > 2 and not sensor["leapt"] and is_fresh(fleet, sensor)
        together += repeating and abs(sensor["run_tick"] - start_tick) <= 1 + sensor["usual_run"] / 2
    frozen = still = differing = 0
    value = np.nan
    for row in range(fleet["rows"]):
        sensor = sensors[row]
        if together >= _gateway_size(fleet["voices"]) and is_still(fleet, sensor):
            sensor["frozen"] |= abs(sensor["run_tick"] - start_tick) <= 1 + sensor["usual_run"] / 2
        if sensor["frozen"] and is_fresh(fleet, sensor):
            frozen += 1
            still += run_length(fleet, sensor) >= 1
            differing += sensor["value"] != value
            value = sensor["value"]
    enough = _gateway_size(fleet["voices"])
    if fleet["conditions"][FROZEN]:
        set_condition(fleet, FROZEN, frozen >= enough / 2, frozen)
    else:
        set_condition(fleet, FROZEN, still >= enough and differing > 1, frozen)
    for row in range(fleet["rows"] if frozen < enough / 2 else 0):
        sensors[row]["frozen"] = False


@inner
def _overdue(fleet: FleetState, sensor: Sensor, trust: Trust, now_ns: int) -> float:
    """A source's present silence while someone was listening, where 1 is longer than its habits explain."""
    cadence_ns = max(sensor["cadence_ns"], fleet["window_ns"])
    # A few gaps say little about the next, above all from a source that reports on change.
    allowed_ns = max(10 * cadence_ns, 3 * sensor["longest_gap_ns"]) * (1 + 20 / trust["records"])
    silent_ns = now_ns - max(trust["last_ns"] + trust["unheard_ns"], sensor["awake_ns"])
    return float(silent_ns / max(allowed_ns, 10.0 * SECOND_NS))


@inner
def _is_awaited(sensor: Sensor, trust: Trust) -> bool:
    return bool(trust["records"] > QUORUM and not (trust["silent"] or sensor["cut_off"]))


@kernel
def patrol(fleet: FleetState, sensors: Rows, trust: Rows, now_ns: int) -> None:
    """Find the silent sources. Many that fell silent together are one outage, and keep their states."""
    fleet["patrol_ns"] = now_ns + max(int(2 * fleet["window_ns"]), SECOND_NS)
    expected = fading = overdue = excused = 0
    for row in range(fleet["rows"]):
        sensor = sensors[row]
        if _is_awaited(sensor, trust[row]):
            expected += 1
            excused += sensor["excused"]
            if not sensor["excused"]:
                lateness = _overdue(fleet, sensor, trust[row], now_ns)
                fading += lateness > 0.4
                overdue += lateness > 1
    outage = fading >= _gateway_size(expected) or (fading >= QUORUM and fleet["conditions"][OUTAGE])
    # Once a gateway is back, the sources that did not come back with it are silent on their own.
    if 0 < excused < _gateway_size(expected) / 2 and not outage:
        for row in range(fleet["rows"]):
            sensors[row]["excused"] = False
        excused = 0
    for row in range(fleet["rows"] if overdue else 0):
        sensor = sensors[row]
        if _is_awaited(sensor, trust[row]) and not sensor["excused"]:
            lateness = _overdue(fleet, sensor, trust[row], now_ns)
            if outage and lateness > 0.4:
                sensor["excused"] = True
                excused += 1
            elif lateness > 1:
                silence(trust[row], now_ns)
                fleet["news"] = True
    set_condition(fleet, OUTAGE, excused > 0, excused)
