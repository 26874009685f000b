"""The ways in which a sensor lies. Sizes are in `sigma`, the deviation across the honest fleet."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sentinel_sim.model import Floats


@dataclass(frozen=True, slots=True)
class Moment:
    """What a fault has to work with, for each of its readings."""

    honest: Floats
    noise: Floats  # the part of `honest` that is noise
    at_onset: Floats  # what the sensor read when its fault began
    progress: Floats  # 0 when the fault begins and 1 at the end of the run
    sign: Floats  # each sensor's own direction
    fleet_mean: Floats
    sigma: Floats
    usual_level: float
    random: np.random.Generator


def _spiking(now: Moment) -> Floats:
    count = len(now.honest)
    height = now.random.uniform(8, 20, count) * now.random.choice([-1, 1], count)
    return np.where(now.random.random(count) < 0.1, now.honest + height * now.sigma, np.nan)


# Each gives the false readings. NaN leaves that reading honest.
LIES: dict[str, Callable[[Moment], Floats]] = {
    "stuck": lambda now: now.at_onset,
    "offset": lambda now: now.honest + now.sign * 6 * now.sigma,
    "drifting": lambda now: now.honest + now.sign * 10 * now.sigma * np.minimum(now.progress, 3),
    "noisy": lambda now: now.honest + now.random.normal(0, 3 * now.sigma),
    "spiking": _spiking,
    "upside-down": lambda now: 2 * now.usual_level - now.honest,
    # Colluders move together and keep their own character, so each vouches for the others.
    "colluding": lambda now: now.honest + 4 * now.sigma,
    "sybil": lambda now: now.fleet_mean + 5 * now.sigma + now.noise,
    # Inside three deviations, where no test of a single value can object.
    "concentrated": lambda now: now.fleet_mean + now.sigma * now.random.normal(2, 0.02, len(now.sigma)),
}
# A silent sensor tells no lie: it stops sending.
KINDS = ("", "silent", *LIES)
