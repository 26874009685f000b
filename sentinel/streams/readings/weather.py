"""How large honest residuals are just now, and how long they last."""

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner
from sentinel.stats.order import MAD_TO_SIGMA, quantile
from sentinel.streams.readings.state import FleetState

_CALMEST = 0.5
_STORMY = 2.5
_SETTLING_TICKS = 30
_ROUGHEST_PER_SOURCE = 0.7


@inner
def gauge_turbulence(sensors: Rows, panel: Rows, count: int, values: Floats) -> float:
    """The panel's residuals in this tick, in usual ones."""
    for index in range(count):
        sensor = sensors[panel[index]]
        values[index] = abs(sensor["residual"]) / max(sensor["scale"], 0.3 * sensor["resolution"], 1e-12)
    by_residual = quantile(values, count, 0.5)
    # A minority that drifts off together disturbs everyone's residual, but not everyone's deviation.
    for index in range(count):
        sensor = sensors[panel[index]]
        spread = max(sensor["spread"], 0.3 * sensor["resolution"], 1e-12)
        values[index] = abs(sensor["deviation"] - sensor["offset"]) / spread
    return MAD_TO_SIGMA * min(by_residual, 1.5 * quantile(values, count, 0.5))


@inner
def follow_weather(
    fleet: FleetState, sensors: Rows, panel: Rows, count: int, values: Floats, present: float
) -> None:
    """Rough weather is believed at once, and calm only after a part of an excursion."""
    # A few sources that all go wrong look just like rough weather, so few cannot vouch for much of it.
    present = min(present, _ROUGHEST_PER_SOURCE * count)
    rate = 0.5 if present > fleet["turbulence"] else min(3 / fleet["excursion_ticks"], 0.5)
    fleet["turbulence"] += rate * (max(present, _CALMEST) - fleet["turbulence"])
    fleet["changeable"] |= fleet["turbulence"] > _STORMY and fleet["lessons"] > _SETTLING_TICKS

    for index in range(count):
        values[index] = min(fleet["tick"] - sensors[panel[index]]["side_tick"], fleet["lessons"]) + 1
    memory = min(0.25 * fleet["lessons"], 100 * fleet["excursion_ticks"]) + 1
    fleet["excursion_ticks"] += (quantile(values, count, 0.5) - fleet["excursion_ticks"]) / memory
