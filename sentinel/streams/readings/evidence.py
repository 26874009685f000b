"""How the checks keep their evidence, and how long they wait for it."""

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


@inner
def add_evidence(sensor: Sensor, check: int, amount: float) -> None:
    sensor["evidence"][check] = min(max(sensor["evidence"][check] + amount, 0.0), CEILING)


@inner
def patience(fleet: FleetState) -> float:
    """The ticks that a source may spend at twice its bar before it is quarantined."""
    return float(LEAST_PATIENCE + _PATIENCE_IN_EXCURSIONS * fleet["excursion_ticks"])


@inner
def youth(fleet: FleetState, sensor: Sensor) -> float:
    """Above 1 while a source has seen too few excursions to know how far its honest ones go."""
    needed_ticks = _MATURE_EXCURSIONS * max(fleet["excursion_ticks"] - _WHITE_EXCURSION_TICKS, 0.0)
    return float(needed_ticks / (min(fleet["tick"] - sensor["born_tick"], fleet["lessons"]) + 1))


@inner
def follow_tail(tail: float, value: float, share: float, least: float) -> float:
    """One step towards the level that only `share` of the values exceed."""
    return max(tail * (1 + 0.02 * ((value > tail) - share)), least)
