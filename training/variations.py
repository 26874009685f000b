"""Many sites from a few: excerpts of a recording, and variations on them."""

from dataclasses import replace

import numpy as np

from sentinel.quantities.catalogue import quantity_of
from sentinel.records import HOUR_NS
from training.chance import Random, sign, spread
from training.recording import Recording

_FEWEST_ROUNDS = 250
_UNVARIED_SHARE, _NAMED_SHARE = 0.35, 0.7


def excerpt(whole: Recording, random: Random, readings: int) -> Recording:
    """Some of its sources, for some of the time, and perhaps at a slower cadence."""
    rounds, count = whole.values.shape
    count = min(
        count,
        int(spread(random, 5, min(max(readings / 600, 8), 60)))
        if random.random() < 0.93
        else int(random.integers(1, 5)),
    )
    every = (
        int(spread(random, 1, max(min(HOUR_NS / whole.step_ns, rounds / 700), 1)))
        if random.random() < 0.6
        else 1
    )
    length = min(rounds, every * readings // count, max(int(rounds * spread(random, 0.2, 4)), every * 700))
    start = random.integers(rounds - length + 1)
    part = whole.cut(slice(start, start + length, every), random.permutation(whole.values.shape[1])[:count])
    part = replace(part, least_unit=0.8 * whole.unit)
    return part if len(part.time_ns) >= _FEWEST_ROUNDS else excerpt(whole, random, readings)


def varied(part: Recording, other: Recording, random: Random) -> Recording:
    """A site that might have been: so the model cannot know a real one by its character."""
    values, time_ns = part.values - np.nanmean(part.values), part.time_ns
    if not part.comparable or random.random() < _UNVARIED_SHARE:
        return part
    if random.random() < 0.6:
        # Another site's local changes. At their end they run backwards, which makes no step.
        span_ns = other.time_ns[-1] - other.time_ns[0]
        at = other.time_ns[0] + np.abs((time_ns + random.integers(2 * span_ns)) % (2 * span_ns) - span_ns)
        picked = other.values[:, random.permutation(other.values.shape[1])[: values.shape[1]]]
        for column, own in zip(random.permutation(values.shape[1]), picked.T, strict=False):
            heard = ~np.isnan(own)
            apart = np.interp(at, other.time_ns[heard], (own - other.level)[heard])
            values[:, column] += (
                (apart - np.median(apart)) * part.unit / other.unit * random.uniform(0.3, 1.2)
            )
    values = values * sign(random) * random.lognormal(0, random.uniform(0, 0.1), values.shape[1])
    values += random.normal(0, part.unit * random.uniform(0, 2), values.shape[1])
    values += random.normal(0, part.unit * spread(random, 0.003, 0.4), values.shape)
    if random.random() < 0.3:
        time_ns = time_ns[0] + ((time_ns - time_ns[0]) * spread(random, 0.3, 3)).astype(np.int64)
    digits = -int(np.floor(np.log10(part.unit * spread(random, 0.005, 0.8))))
    # A site's names may or may not say what physics it has.
    inert = quantity_of(part.metric).inert and random.random() < _NAMED_SHARE
    return Recording(
        "temperature" if inert else "level", time_ns, values.round(digits), least_unit=part.least_unit
    )
