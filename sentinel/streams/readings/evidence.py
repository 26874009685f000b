"""How the checks keep their evidence, and how long they wait for it."""

from sentinel.records import DAY_NS, SECOND_NS
from sentinel.stats.compiled import inner
from sentinel.streams.readings.state import FleetState, Sensor
from sentinel.trust.machine import CEILING

# However quickly a fleet's residuals change, no departure is proved in fewer ticks.
LEAST_PATIENCE = 6.0
_PATIENCE_IN_EXCURSIONS = 1.8
# A model is mature once it has seen about this many excursions.
_MATURE_EXCURSIONS = 15
# Smoothing alone keeps white noise on one side for this many ticks.
_WHITE_EXCURSION_TICKS = 3
_SLOW_EXCURSION_TICKS = 7
_SLOW_CADENCE_NS = 5 * SECOND_NS


@inner
def add_evidence(sensor: Sensor, check: int, amount: float) -> None:
    sensor["evidence"][check] = min(max(sensor["evidence"][check] + amount, 0.0), CEILING)


@inner
def patience(fleet: FleetState) -> float:
    """The ticks that a source may spend at twice its bar before it is quarantined."""
    return float(LEAST_PATIENCE + _PATIENCE_IN_EXCURSIONS * fleet["excursion_ticks"])


@inner
def caution(fleet: FleetState) -> float:
    """How many times longer even plain evidence takes, in a fleet whose departures often come to nothing."""
    return float(fleet["endurance"] ** 0.7)


@inner
def youth_at(fleet: FleetState, sensor: Sensor, tick: int) -> float:
    """Above 1 while a source has seen too few excursions to know how far its honest ones go.

    Where they are slow or the fleet is changeable, it also has to have seen a day: a night says nothing
    of who stands in the sun.
    """
    seen_ticks = min(fleet["tick"] - sensor["born_tick"], fleet["lessons"])
    age_ticks = max(seen_ticks - (fleet["tick"] - tick), 0) + 1
    needed_ticks = _MATURE_EXCURSIONS * max(fleet["excursion_ticks"] - _WHITE_EXCURSION_TICKS, 0.0)
    slow = fleet["excursion_ticks"] > _SLOW_EXCURSION_TICKS or fleet["changeable"]
    if slow and fleet["window_ns"] > _SLOW_CADENCE_NS:
        needed_ticks = max(needed_ticks, DAY_NS / fleet["window_ns"])
    return float(needed_ticks / age_ticks)


@inner
def youth(fleet: FleetState, sensor: Sensor) -> float:
    return youth_at(fleet, sensor, fleet["tick"])


@inner
def follow_tail(tail: float, value: float, share: float, least: float) -> float:
    """One step towards the level that only `share` of the values exceed.

    Values far beyond it are faults, not tail, and it has a ceiling: frequent faults must not blind it.
    """
    return min(max(tail * (1 + 0.02 * ((tail < value < 2 * tail) - share)), least), 2.5 * least)
