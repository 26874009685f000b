"""Invented fleets of honest sensors, of kinds and cadences that the public data lacks."""

import numpy as np

from sentinel.records import DAY_NS, SECOND_NS, Floats, Rows
from training.chance import Random, lagged, sign, spread, wandering
from training.recording import Recording


def _daylight(days: Floats) -> Floats:
    return np.sin(2 * np.pi * (days - 0.25)).clip(0)


def _climate(random: Random, days: Floats, count: int) -> tuple[str, Floats]:
    """Sensors that share a signal, each with its own offset, gain, noise and surroundings."""
    rounds, shape = len(days), (len(days), count)
    cycle = days if random.random() < 0.8 else np.arange(rounds) / spread(random, 50, 2000)
    shared = random.uniform(0, 1) * np.sin(2 * np.pi * cycle) + spread(random, 0.01, 1) * wandering(
        random, rounds, spread(random, 50, 3000)
    )
    size = spread(random, 0.005, 0.8)
    values = shared[:, None] * random.normal(1, spread(random, 0.005, 0.25), count)
    # Some sensors follow the signal a little later than others.
    values += (
        np.gradient(shared)[:, None]
        * random.normal(0, spread(random, 0.1, 10), count)
        * (random.random() < 0.5)
    )
    values += random.normal(0, size * spread(random, 0.3, 20) * (random.random() < 0.9), count)
    values += size * random.normal(0, 1, shape) * random.lognormal(0, random.uniform(0, 0.3), count)
    if random.random() < 0.6:
        local = size * spread(random, 0.3, 20)
        slow = spread(random, 3, 60) if days[-1] > 1 else spread(random, 3, 400)
        values += local * wandering(random, shape, slow) * random.lognormal(0, 0.3, count)
        areas = wandering(random, (rounds, 3), 2 * slow) @ random.dirichlet(np.full(3, 0.3), count).T
        values += local * random.uniform(0, 2) * areas
    if days[-1] > 3 and random.random() < 0.3:
        # Rooms in use on some days and not on others, and seasons that move each place in its own way.
        busy = np.repeat(
            random.exponential(1, (int(days[-1]) + 1, 1)) * random.exponential(1, (int(days[-1]) + 1, count)),
            1,
            0,
        )
        hours = _daylight(days[:, None] + random.normal(0, 0.05, count)) * busy[days.astype(int)]
        extra = np.std(values - np.median(values, axis=1)[:, None], axis=0).mean()
        values += (
            lagged(hours, max(rounds / days[-1] * spread(random, 0.01, 0.3), 0.3))
            * extra
            * random.normal(random.normal(), 1, count)
        )
        values += (
            wandering(random, shape, rounds / days[-1] * spread(random, 1, 30)) * extra * random.uniform(0, 1)
        )
    if random.random() < 0.25:
        sunny = random.exponential(size * spread(random, 1, 30), count) * (random.random(count) < 0.3)
        values += _daylight(days[:, None] + random.normal(0, 0.08, count)) ** random.uniform(1, 4) * sunny
    if random.random() < 0.2:
        return "pm25", np.exp(2 + values / max(values.std(), 1))
    if random.random() < 0.15:
        return "humidity", (random.uniform(60, 95) + 15 * values / values.std()).clip(0, 100)
    return "temperature", 20 + 4 * values


def _plain(random: Random, days: Floats, count: int) -> tuple[str, Floats]:
    """Sensors side by side, which differ by little but their offsets and their noise."""
    rounds, size = len(days), spread(random, 0.01, 1.2)
    shared = np.sin(2 * np.pi * np.arange(rounds) / spread(random, 24, 2000)) * random.uniform(0, 1)
    shared = (shared + spread(random, 0.003, 0.5) * wandering(random, rounds, 200)) * (random.random() < 0.9)
    noise = random.standard_t(random.choice((5, 100)), (rounds, count))
    return "temperature", 20 + 4 * (
        shared[:, None] + size * (random.normal(0, spread(random, 0.1, 10), count) + noise)
    )


def _panels(random: Random, days: Floats, count: int) -> tuple[str, Floats]:
    """Meters of many sizes that follow the day, and may clip."""
    cloud = (0.8 + random.uniform(0, 0.4) * wandering(random, len(days), spread(random, 2, 40))).clip(0.1, 1)
    load = (_daylight(days) * cloud + random.choice((0, 0, 0.1)))[:, None]
    load = load * random.normal(1, spread(random, 0.004, 0.08), (len(days), count))
    sizes = 1000 * random.lognormal(0, spread(random, 0.01, 0.7), count)
    return "power", load.clip(0, random.uniform(0.7, 1.3)) * sizes


def _use(random: Random, days: Floats) -> Rows:
    """When a load is on: always, in cycles, at set hours, briefly, or for spells at a few levels."""
    rounds, kind = len(days), random.integers(6)
    if kind == 0:
        return np.ones(rounds)
    if kind == 1:
        return 1.0 * (np.arange(rounds) / spread(random, 6, 100) % 1 < random.uniform(0.2, 0.7))
    if kind == 2:
        own_days = days + random.random()
        return 1.0 * (own_days % 1 < random.uniform(0, 0.6, int(own_days[-1]) + 1)[own_days.astype(int)])
    if kind == 3:
        starts = random.random(rounds) < spread(random, 0.0003, 0.01)
        return 10.0 * (np.convolve(starts, np.ones(random.integers(1, 6)))[:rounds] > 0)
    ends = np.cumsum(random.lognormal(np.log(spread(random, 5, 400)), random.uniform(0.5, 2), rounds))
    levels = random.choice(np.r_[0, 0, 1, random.random(random.integers(3))], rounds + 1)
    spells = np.searchsorted(ends, np.arange(rounds))
    # In some spells it runs jobs that are shorter than a round.
    flickers = (random.random(rounds + 1) < random.choice((0, 0.3)))[spells]
    return np.where(flickers, random.random(rounds) ** spread(random, 0.5, 3), levels[spells])


def _appliances(random: Random, days: Floats, count: int) -> tuple[str, Floats]:
    """Loads that are switched, each for its own reasons, or the temperatures of the machines."""
    uses, columns = [_use(random, days) for _ in range(count)], []
    size_spread, lag, warm = random.uniform(0.1, 1.5), spread(random, 0.05, 3), random.random() < 0.45
    room = 35 + spread(random, 0.2, 3) * wandering(random, len(days), spread(random, 10, 500))
    for own in uses:
        on = uses[0] if random.random() < 0.15 else own
        # Some machines stand idle for most of their life.
        on = on * (days > np.quantile(days, random.random()) if random.random() < 0.25 else 1)
        busy = np.exp(spread(random, 0.002, 0.3) * wandering(random, len(days), spread(random, 0.3, 20)))
        load = lagged(on * busy, lag if warm else min(lag, 0.5)) * random.lognormal(4, size_spread)
        idle = random.choice((0, spread(random, 0.3, 40))) * random.normal(
            1, spread(random, 0.001, 0.2), len(days)
        )
        cold = room + random.normal(0, 3) + spread(random, 0.1, 1.5) * wandering(random, len(days), 10)
        columns.append(load / 2 + cold if warm else load + idle.clip(0))
    return "temperature" if warm else "power", np.column_stack(columns)


def _lights(random: Random, days: Floats, count: int) -> tuple[str, Floats]:
    """Rooms with more or less daylight, some of which are lit on some days."""
    day, shape = days.astype(int), (len(days), count)
    open_days = (random.random(day[-1] + 2) < 0.7)[day, None] * (random.random((day[-1] + 2, count)) < 0.7)[
        day
    ]
    lit = open_days * (
        _daylight(days[:, None] + random.normal(0, 0.05, count)) > random.uniform(0, 0.8, count)
    )
    sun = _daylight(days) * np.exp(0.4 * wandering(random, len(days), spread(random, 3, 100)))
    lamps = random.lognormal(4, 1, count) * (random.random(count) < random.uniform(0.3, 1))
    dark = random.uniform(0, 5) + random.normal(0, spread(random, 0.1, 1), shape)
    return "illuminance", (dark + lit * lamps + sun[:, None] * random.lognormal(3, 1.5, count)).clip(0)


def _rain(random: Random, days: Floats, count: int) -> tuple[str, Floats]:
    wet = np.convolve(random.random(len(days)) < spread(random, 0.002, 0.02), np.ones(random.integers(5, 40)))
    fall = (wet[: len(days)] > 0) * random.exponential(random.uniform(2, 8), len(days))
    return "rain", (fall[:, None] * random.lognormal(0, random.uniform(0.1, 0.6), (len(days), count))).round()


def _stranger(random: Random, values: Floats, unit: float) -> Floats:
    """A sensor in other surroundings, such as a freezer among rooms. Its cooling may fail."""
    rounds, level = len(values), np.median(values, axis=1)
    size = unit * spread(random, 0.5, 10)
    cycle = np.sin(2 * np.pi * np.arange(rounds) / spread(random, 4, 300)) * random.uniform(0, 2)
    own = size * (cycle + random.uniform(0, 1) * wandering(random, rounds, spread(random, 10, 200)))
    apart = (
        level.mean()
        + sign(random) * size * spread(random, 3, 60)
        + own
        + random.uniform(0, 0.3) * (level - level.mean())
    )
    failed = (np.arange(rounds) > random.uniform(0.4, 1.4) * rounds).astype(float)
    thawed = lagged(failed, spread(random, 8, 400))
    return (
        apart + thawed * (level - apart) - failed * (1 - thawed) * own + random.normal(0, size / 50, rounds)
    )


_KINDS = (
    (_climate, 0.42),
    (_plain, 0.21),
    (_panels, 0.09),
    (_appliances, 0.19),
    (_lights, 0.05),
    (_rain, 0.04),
)
_CADENCE_SECONDS = (0.2, 1, 5, 10, 30, 60, 60, 300, 300, 300, 600, 600, 900, 3600, 3600)


def invent(random: Random, readings: int) -> Recording:
    kind = _KINDS[random.choice(len(_KINDS), p=[share for _, share in _KINDS])][0]
    count = int(spread(random, 4, 50)) if random.random() < 0.86 else int(random.integers(1, 4))
    rounds = min(int(spread(random, 150, 6000)), readings // count)
    cadences = _CADENCE_SECONDS if kind in (_climate, _plain) else _CADENCE_SECONDS[5:]
    # Some last for months.
    step_ns = int(
        random.choice(cadences) * SECOND_NS
        if random.random() < 0.85
        else spread(random, 60, 400) * DAY_NS / max(rounds, 800)
    )
    time_ns = int(random.uniform(1, 2) * DAY_NS) + np.arange(rounds) * step_ns
    metric, values = kind(
        random, time_ns / DAY_NS if kind is not _climate else (time_ns - time_ns[0]) / DAY_NS, count
    )
    unit = Recording(metric, time_ns, values).unit
    if kind in (_climate, _plain) and metric == "temperature" and count > 3 and random.random() < 0.3:
        values[:, 0] = _stranger(random, values, unit)
    if kind is not _rain:
        step = unit * spread(random, 0.005, 12) if kind in (_climate, _plain) else spread(random, 0.05, 2)
        values = values.round(-int(np.floor(np.log10(step))))
    low, high = -np.inf if metric == "temperature" else 0, 100 if metric == "humidity" else np.inf
    return Recording(metric, time_ns, values, kind in (_climate, _plain, _panels), low, high)
