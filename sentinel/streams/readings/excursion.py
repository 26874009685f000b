"""An excursion is a stretch in which a source stays to one side of what is expected of it.

It dates a fault that began with no step, and tells when a believed departure is unusual. It remembers its
size, and lasts while that size explains the residuals better than zero does: this is the cumulative sum of
Page (1954). So noisy hours that could hide a fault do not end it.
"""

import math

from sentinel.stats.compiled import inner
from sentinel.streams.readings.features.part import faded, limited, precision
from sentinel.streams.readings.observation import Context, Observation
from sentinel.streams.readings.state import Excursion

# The smallest size that makes an excursion.
_LEAST_SCALES, _LEAST_UNITS = 2.0, 0.5
# The size that is tested for, as a share of the size so far.
_TESTED_SHARE = 0.7
_EXTENT_VOTES = 16
# No vote adds or takes away more, and the sum's ceiling grows with the excursion.
_MOST_GAINED, _MOST_LOST = 1.0, 2.0
_FIRST_CEILING, _LAST_CEILING, _VOTES_TO_RAISE = 4.0, 16.0, 24.0


@inner
def follow_excursion(own: Excursion, seen: Observation, fleet: Context) -> None:
    own.farthest = faded(own.farthest, seen)
    residual = limited(seen.residual, seen, fleet)
    least = max(_LEAST_SCALES * seen.fit.scale, _LEAST_UNITS * seen.unit)
    if own.votes == 0:
        if abs(residual) < max(least, seen.noise):
            return
        own.start_ns, own.extent = seen.time_ns, residual
    side, tested = math.copysign(1.0, own.extent), max(least, _TESTED_SHARE * abs(own.extent))
    evidence = tested * (side * residual - tested / 2) / (2 * seen.noise**2)
    ceiling = min(_FIRST_CEILING + own.votes / _VOTES_TO_RAISE, _LAST_CEILING)
    own.support = min(own.support + min(max(evidence, -_MOST_LOST), _MOST_GAINED), ceiling)
    if own.support <= 0:
        if not seen.accused or abs(own.extent) < own.peak / 2:
            own.farthest = max(own.farthest, own.peak)
        own.support = own.extent = own.peak = 0.0
        own.votes = 0
        return
    own.votes += 1
    if evidence > -_MOST_LOST:
        own.extent += (residual - own.extent) * min(precision(seen) / min(own.votes, _EXTENT_VOTES), 1.0)
    own.peak = max(own.peak, abs(own.extent))
