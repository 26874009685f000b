"""Noise on every reading, as from a loose contact."""

from sentinel.records import Floats
from training.chance import Random
from training.faults import Fault, Stretch


def _spoil(stretch: Stretch, random: Random) -> Floats:
    noise = random.standard_t(random.choice((4, 100)), len(stretch.values))
    return stretch.values + 0.8 * abs(stretch.size) * noise


FAULT = Fault("noisy", 1.3, _spoil, needs_peers=False, shows_from_start=True, emphasis=2.5, least_units=0)
