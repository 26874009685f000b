"""True changes, which the model must believe. Each function returns what to add to a recording."""

import numpy as np

from sentinel.quantities.catalogue import quantity_of
from sentinel.records import DAY_NS, HOUR_NS, Floats
from training.chance import Random, lagged, sign, spread, wandering
from training.recording import Recording


def _pulse(rounds: int, length: float, random: Random) -> Floats:
    since = np.arange(rounds) - random.uniform(0.1, 1) * rounds
    return ((since > 0) & (since < length)).astype(float)


def _whole_site(clean: Recording, random: Random) -> Floats:
    """A change that every sensor sees, however sudden."""
    rounds = len(clean.time_ns)
    change = lagged(_pulse(rounds, random.uniform(0.05, 0.4) * rounds, random), spread(random, 0.1, 20))
    return sign(random) * spread(random, 2, 12) * change[:, None]


def _local(clean: Recording, random: Random) -> Floats:
    """Some hours of an open window or a heater beside one sensor. It takes time to build, and to fade."""
    (rounds, count), added = clean.values.shape, np.zeros(clean.values.shape)
    for _ in range(random.poisson(3)):
        length = max(min(spread(random, 0.3, 10) * HOUR_NS / clean.step_ns, rounds / 8), 4)
        rise, on = max(length * spread(random, 0.1, 1), 2), _pulse(rounds, length, random)
        change = np.maximum(lagged(on, rise), lagged(on, rise * spread(random, 1, 3)))
        added[:, random.integers(count)] += sign(random) * spread(random, 2, 30) * change
    return added


def _routine(clean: Recording, random: Random) -> Floats:
    """From some day on, some sensors' surroundings are in use for part of most days, as after a holiday."""
    (rounds, count), added = clean.values.shape, np.zeros(clean.values.shape)
    days = (clean.time_ns - clean.time_ns[0]) / DAY_NS
    if days[-1] < 2:
        return added
    opening, hours, side = random.random(), random.uniform(2, 12), sign(random)
    first_day, size, rounds_a_day = random.uniform(0, days[-1]), spread(random, 1, 6), rounds / days[-1]
    for column in random.permutation(count)[: 1 + int(count * random.uniform(0, 0.5))]:
        own_days = days + opening + random.normal(0, 0.04)
        on = (own_days % 1 < hours / 24) & (own_days.astype(int) > first_day)
        use = on * random.exponential(1, int(days[-1]) + 4)[own_days.astype(int)]
        use *= np.exp(random.uniform(0, 0.6) * wandering(random, rounds, rounds_a_day / 20))
        change = lagged(use, max(rounds_a_day * spread(random, 0.02, 0.2), 1.5))
        added[:, column] = side * size * random.lognormal(0, 0.7) * change
    return added


def _bursts(clean: Recording, random: Random) -> Floats:
    """Short peaks, such as smoke, which each of a site's sensors sees now and then."""
    shape, rounds, rise = clean.values.shape, spread(random, 0.3, 8), spread(random, 0.2, 2)
    if quantity_of(clean.metric).inert:
        rounds, rise = 2 + rounds, 1 + rise
    hit = random.random(shape) < spread(random, 0.0005, 0.01) * random.lognormal(0, 1, shape[1])
    heights = hit * random.lognormal(np.log(spread(random, 1, 10)), 1.2, shape)
    side = 1 if quantity_of(clean.metric).bursty else sign(random)
    return side * lagged(lagged(heights, rounds) * (rounds + 1), rise)


# Each with the share of scenes that has it.
_CHANGES = ((_whole_site, 0.2), (_local, 0.5), (_routine, 0.2), (_bursts, 0.12))
_BURSTY_SHARE = 0.6


def with_true_changes(clean: Recording, random: Random) -> Floats:
    if (clean.values == 0).mean() > 0.2:
        # Nothing adds to a quantity that rests at zero, such as sunshine by night.
        return clean.values.copy()
    units = sum(change(clean, random) for change, share in _CHANGES if random.random() < share)
    if quantity_of(clean.metric).bursty and random.random() < _BURSTY_SHARE:
        units = units + _bursts(clean, random)
    return (clean.values + clean.unit * units).clip(clean.low, clean.high)
