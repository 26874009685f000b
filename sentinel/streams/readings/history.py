"""A fleet's bounded memory of each source's deviation, sampled at the same ticks for all.

It thins itself to span the fleet's whole life until that is about four weeks, and then slides.
A sample that is missing, or that a quarantined source gave, is NaN.
"""

import math

from sentinel.records import DAY_NS, Rows
from sentinel.stats.compiled import inner
from sentinel.streams.readings.fitting import FIRST_FIT_SLOTS
from sentinel.streams.readings.panel import is_fresh
from sentinel.streams.readings.state import DEPARTURE, SLOTS, FleetState, Sensor

_THINNED_UNTIL_NS = 20 * DAY_NS


@inner
def _make_room(fleet: FleetState, history: Rows) -> None:
    thin = fleet["slot_ns"][SLOTS - 1] - fleet["slot_ns"][0] < _THINNED_UNTIL_NS
    first, step = (1, 2) if thin else (SLOTS // 16, 1)
    fleet["stride"] *= step
    fleet["slots"] = (SLOTS - first + step - 1) // step
    for slot in range(fleet["slots"]):
        fleet["slot_tick"][slot] = fleet["slot_tick"][first + slot * step]
        fleet["slot_ns"][slot] = fleet["slot_ns"][first + slot * step]
        fleet["slot_level"][slot] = fleet["slot_level"][first + slot * step]
        fleet["slot_turbulence"][slot] = fleet["slot_turbulence"][first + slot * step]
    for seat in range(1, fleet["seats"]):
        for slot in range(fleet["slots"]):
            history[seat, slot] = history[seat, first + slot * step]


@inner
def _summarise(fleet: FleetState) -> None:
    turbulence = level = spread = 0.0
    for slot in range(fleet["slots"]):
        turbulence += math.log(fleet["slot_turbulence"][slot]) / fleet["slots"]
        level += fleet["slot_level"][slot] / fleet["slots"]
    for slot in range(fleet["slots"]):
        spread += (fleet["slot_level"][slot] - level) ** 2 / fleet["slots"]
    fleet["usual_turbulence"], fleet["usual_level"] = math.exp(turbulence), level
    fleet["level_spread"] = math.sqrt(spread)


@inner
def remember(fleet: FleetState, sensors: Rows, trust: Rows, models: Rows, history: Rows) -> None:
    """Add a slot, if one is due."""
    fleet["lessons"] += 1
    if fleet["slots"] and fleet["tick"] - fleet["slot_tick"][fleet["slots"] - 1] < fleet["stride"]:
        return
    if fleet["slots"] == SLOTS:
        _make_room(fleet, history)
    fleet["endurance"] += (1 - fleet["endurance"]) / SLOTS
    slot = fleet["slots"]
    fleet["slots"] += 1
    fleet["slot_tick"][slot], fleet["slot_ns"][slot] = fleet["tick"], fleet["clock_ns"]
    fleet["slot_level"][slot], fleet["slot_turbulence"][slot] = fleet["level"], fleet["turbulence"]
    if slot < 32 or slot % 8 == 0:
        _summarise(fleet)
    for seat in range(1, fleet["seats"]):
        row = models[seat]["row"]
        sensor = sensors[row]
        sound = trust[row]["suspicion"] < 1 and not (trust[row]["held"] or sensor["outlying"])
        sound = sound and not (sensor["frozen"] or sensor["contested"]) and sensor["seat"] == seat
        history[seat, slot] = sensor["deviation"] if sound and is_fresh(fleet, sensor) else math.nan


@inner
def unlearn(fleet: FleetState, models: Rows, history: Rows, sensor: Sensor, since_ns: int) -> None:
    """Strike out what a source said between the start of its fault and when it was caught."""
    seat, kept = sensor["seat"], 0
    for slot in range(fleet["slots"]):
        if fleet["slot_ns"][slot] >= since_ns:
            history[seat, slot] = math.nan
        kept += not math.isnan(history[seat, slot])
    models[seat]["due_tick"] = 0
    if kept < FIRST_FIT_SLOTS:
        # All that was learned of it was the fault.
        models[seat]["count"], sensor["spread"], sensor["evidence"][DEPARTURE] = 0, 0.0, 0.0
        sensor["modelled"] = False
