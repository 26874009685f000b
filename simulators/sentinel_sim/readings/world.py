"""What honest sensors measure, and how they honestly differ."""

from dataclasses import dataclass

import numpy as np

from sentinel_sim.model import DAY_SECONDS, HOUR_SECONDS, Column, Floats, Plan

_REGIONS = 4
_KNOTS = 1 << 16
# Weather has fronts that take days, and smaller changes that take hours or minutes.
_WEATHER = ((2 * DAY_SECONDS, 1.0), (7 * HOUR_SECONDS, 0.35), (0.7 * HOUR_SECONDS, 0.08))

SENSOR = np.dtype(
    [
        ("offset", np.float64),
        ("gain", np.float64),
        ("lag_seconds", np.float64),
        ("place", np.float64),  # along a line through the regions
        ("noise", np.float64),
        ("lane", np.float64),  # where in the table of knots its own slow wander begins
        ("period_seconds", np.float64),
        ("phase_seconds", np.float64),
        ("loss", np.float64),
    ]
)


@dataclass(frozen=True, slots=True)
class Quantity:
    """A measured quantity. Sizes are in its own units, or in those of its logarithm if it is `skewed`."""

    metric: str
    level: float
    daily: float  # amplitude of the shared daily cycle
    weather: float  # deviation of the shared weather
    spread: float  # deviation of the sensors' own offsets
    noise: float  # of a typical sensor
    decimals: int = 2
    bounds: tuple[float, float] = (-np.inf, np.inf)
    skewed: bool = False
    # A third of the sensors stand somewhere that reads this much higher.
    second_mode: float = 0.0
    gain_spread: float = 0.04


TEMPERATURE = Quantity("temperature", level=15, daily=4, weather=3, spread=0.5, noise=0.08)
PRESSURE = Quantity(
    "pressure", 100_000, daily=60, weather=700, spread=40, noise=4, decimals=0, gain_spread=0.005
)
HUMIDITY = Quantity("humidity", 94, daily=-12, weather=9, spread=2, noise=0.5, decimals=1, bounds=(0, 100))
WIND = Quantity(
    "wind_speed", 1.2, daily=1.5, weather=2, spread=0.4, noise=0.3, decimals=1, bounds=(0, np.inf)
)
DUST = Quantity("pm25", 2.5, daily=0.3, weather=0.5, spread=0.5, noise=0.08, decimals=1, skewed=True)


class World:
    """The weather is a function of time, so any moment can be read without keeping a history."""

    def __init__(self, quantity: Quantity, plan: Plan, random: np.random.Generator) -> None:
        self.quantity = quantity
        self._plan = plan
        self._knots = random.standard_normal(_KNOTS)

    def new_sensors(self, count: int, random: np.random.Generator) -> Column:
        quantity = self.quantity
        sensors = np.empty(count, SENSOR)
        sensors["offset"] = random.normal(0, quantity.spread, count)
        sensors["offset"] += quantity.second_mode * (random.random(count) < 1 / 3)
        sensors["gain"] = random.normal(1, quantity.gain_spread, count)
        sensors["lag_seconds"] = random.normal(0, 600, count)
        sensors["place"] = random.uniform(0, _REGIONS - 1, count)
        sensors["noise"] = quantity.noise * random.lognormal(0, 0.3, count)
        sensors["lane"] = random.uniform(0, _KNOTS, count)
        # Most keep the usual cadence, by a clock that is slightly off.
        pace = random.choice([0.5, 1, 2], count, p=[0.08, 0.76, 0.16]) * random.normal(1, 0.003, count)
        sensors["period_seconds"] = self._plan.cadence_seconds * pace
        sensors["phase_seconds"] = random.random(count) * sensors["period_seconds"]
        sensors["loss"] = random.beta(1, 40, count)
        return sensors

    def exact(self, sensors: Column, seconds: Floats) -> Floats:
        """What each sensor would read at its time with no noise, before `shape`."""
        quantity = self.quantity
        of_day = self._plan.start_ns / 1e9 % DAY_SECONDS + seconds - sensors["lag_seconds"]
        shared = quantity.daily * np.sin(2 * np.pi * (of_day / DAY_SECONDS - 0.375))
        for lane, (span_seconds, size) in enumerate(_WEATHER):
            shared += quantity.weather * size * self._wander(seconds / span_seconds + 5000 * lane)
        region, onward = np.divmod(sensors["place"], 1)
        local_time = seconds / (5 * HOUR_SECONDS) + 20_000 + 5000 * region
        local = (1 - onward) * self._wander(local_time) + onward * self._wander(local_time + 5000)
        own = self._wander(seconds / (3 * HOUR_SECONDS) + sensors["lane"])
        apart = sensors["offset"] + quantity.spread * (0.3 * local + 0.12 * own)
        exact: Floats = quantity.level + sensors["gain"] * shared + apart
        return exact

    def noise(self, sensors: Column, random: np.random.Generator) -> Floats:
        """Student's t, since real noise has heavier tails than the normal law."""
        noise: Floats = sensors["noise"] * random.standard_t(8, len(sensors)) * np.sqrt(6 / 8)
        return noise

    def shape(self, values: Floats) -> Floats:
        """The number that a device would send."""
        values = np.exp(values) if self.quantity.skewed else values
        # Adding zero turns -0.0 into 0.0.
        return np.asarray(
            np.round(np.clip(values, *self.quantity.bounds), self.quantity.decimals) + 0.0, np.float64
        )

    def _wander(self, position: Floats) -> Floats:
        """A smooth random curve of about unit deviation, with a knot at each whole position."""
        knot = position.astype(np.int64)
        part = position - knot
        eased = part * part * (3 - 2 * part)
        curve: Floats = self._knots[knot % _KNOTS] * (1 - eased) + self._knots[(knot + 1) % _KNOTS] * eased
        return curve
