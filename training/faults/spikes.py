"""Single readings that are far out, either by some amount or at one value."""

import numpy as np

from sentinel.records import Floats
from training.chance import Random, sign, spread
from training.faults import Fault, Stretch


def _spoil(stretch: Stretch, random: Random) -> Floats:
    count = len(stretch.values)
    hit = random.random(count) < spread(random, 0.01, 0.15)
    if random.random() < 0.3:
        return np.where(
            hit,
            stretch.usual + 3 * stretch.size + np.sign(stretch.size) * np.ptp(stretch.values),
            stretch.values,
        )
    heights = random.lognormal(0, random.uniform(0, 0.5), count) * random.choice((1, sign(random)), count)
    return stretch.values + hit * heights * (
        random.choice((2, 2, 2, 8)) * stretch.size + np.sign(stretch.size) * stretch.unit
    )


FAULT = Fault("spikes", 1.5, _spoil, needs_peers=False, shows_from_start=True, emphasis=7, least_units=3)
