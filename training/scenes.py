"""A scene is a recording as some site might send it, with true changes and faults put in, and the truth."""

from dataclasses import dataclass, replace

import numpy as np

from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS, Floats, Rows
from sentinel.streams.readings.reasons import FAULTS
from training.chance import Random, sign, spread
from training.changes import with_true_changes
from training.faults import Fault, Stretch, all_faults
from training.recording import Recording

# Any other label is one more than the place of its reason in `FAULTS`.
SOUND, UNCLEAR = 0, -1
_FIRST_READINGS, _FIRST_WEIGHT = 20, 2.5
_FAULTS = all_faults()


@dataclass
class Scene:
    clean: Recording
    values: Floats
    labels: Rows
    # Each reading's weight. A short fault counts for as much as a longer one.
    weights: Floats


def _add_repair(scene: Scene, column: int, random: Random) -> None:
    """A source that lies beyond all others from its first reading, and is then put right."""
    side, end = sign(random), int(random.uniform(0.1, 0.6) * len(scene.values))
    places = side * np.nanmedian(scene.clean.values - scene.clean.level[:, None], axis=0)
    gap = (
        places.max()
        - places[column]
        + (scene.clean.unit + np.subtract(*np.quantile(places, (0.75, 0.25))) / 2) * spread(random, 1.3, 15)
    )
    scene.values[:end, column] += side * gap
    scene.labels[: end + 1, column] = UNCLEAR
    scene.weights[:, column] = 0.2


def _add_fault(scene: Scene, fault: Fault, column: int, span: slice, size: float, random: Random) -> None:
    own, clean = scene.values[:, column], scene.clean
    rows = np.arange(len(own))[span][~np.isnan(own[span])]
    if len(rows) < 10:
        return
    spoiled = fault.spoil(Stretch(own[rows], float(np.nanmedian(own)), clean.unit, size), random)
    if random.random() < 0.8:
        spoiled = spoiled.clip(clean.low, clean.high)
    error = np.abs(spoiled - own[rows])
    # A source that is stuck at what has so far been the true value is not yet wrong.
    faulty = (error >= fault.least_units * clean.unit) & np.maximum.accumulate(error > clean.resolution / 2)
    if fault.reason == "drift" and clean.step_ns >= 30 * SECOND_NS:
        # For its first hours, nothing tells a drift from a true change.
        faulty &= (clean.time_ns[rows] - clean.time_ns[rows[0]] > 12 * HOUR_NS) | (error > 40 * clean.unit)
    labels = np.where(faulty, 1 + FAULTS.index(fault.reason), UNCLEAR)
    if fault.reason == "spikes":
        labels[error == 0] = SOUND
    own[rows], scene.labels[rows, column] = spoiled, labels
    scene.weights[rows, column] = min(len(own) / 4 / max(faulty.sum(), 1), 3) * fault.emphasis
    # A source has some time to recover, or the end of a fault would teach that its start is sound.
    scene.labels[rows[-1] + 1 :, column][:_FIRST_READINGS] = UNCLEAR
    # It matters how soon a fault is found.
    scene.weights[rows[:_FIRST_READINGS], column] *= _FIRST_WEIGHT


def _add_faults(scene: Scene, columns: list[int], random: Random) -> None:
    rounds, count = scene.values.shape
    comparable = scene.clean.comparable and count > 2

    def draw(faults: list[Fault]) -> Fault:
        weights = np.array([fault.weight for fault in faults])
        return faults[random.choice(len(faults), p=weights / weights.sum())]

    def size() -> float:
        sizes = ((1.3, 4), (4, 60), (60, 10_000))[random.choice(3, p=(0.74, 0.21, 0.05))]
        return sign(random) * spread(random, *sizes)

    def span(start: float) -> slice:
        first = int(start * rounds)
        return slice(first, first + int(random.uniform(0.1, 0.7) * rounds))

    if comparable and count > 4 and random.random() < 0.03:
        # Batteries of one make give out, one after another, in the same way.
        fault, shared = draw([fault for fault in _FAULTS if fault.takes_all]), size()
        first = random.uniform(0.4, 0.7)
        while columns:
            own_span = slice(int(random.uniform(first, first + 0.2) * rounds), rounds)
            _add_fault(scene, fault, columns.pop(), own_span, shared * scene.clean.unit, random)
        return
    if comparable and count > 4 and random.random() < 0.4:
        fault, shared = draw([fault for fault in _FAULTS if fault.in_groups]), size()
        shared_span, one_by_one = span(random.uniform(0.25, 0.7)), random.random() < 0.2
        for _ in range(int(count * random.uniform(0.15, 0.65 if one_by_one else 0.46))):
            own_span = slice(int(random.uniform(0.3, 0.9) * rounds), rounds) if one_by_one else shared_span
            _add_fault(scene, fault, columns.pop(), own_span, shared * scene.clean.unit, random)
        return
    visible = [fault for fault in _FAULTS if comparable or not fault.needs_peers]
    if not scene.clean.comparable:
        # A load that runs for a minute looks like a spike.
        visible = [fault for fault in visible if fault.reason == "stuck"]
    for _ in range(min(max(round(count * random.uniform(0.1, 0.45)), 1), len(columns))):
        fault = draw(visible)
        column, own_span, units = (
            columns.pop(),
            span(spread(random, 0.08, 0.8) if random.random() < 0.4 else random.uniform(0.3, 0.8)),
            size(),
        )
        if fault.shows_from_start and comparable and random.random() < 0.22:
            own_span, units = slice(0, own_span.stop), 3 * units
        # A load that rests for days looks stuck.
        lively = (np.diff(scene.values[:, column]) != 0).mean() > 0.8
        if scene.clean.comparable or lively or scene.clean.metric == "rain":
            _add_fault(scene, fault, column, own_span, units * scene.clean.unit, random)


def stage(clean: Recording, random: Random) -> Scene:
    shape = clean.values.shape
    scene = Scene(clean, clean.values.copy(), np.full(shape, SOUND, np.int8), np.ones(shape))
    columns = random.permutation(shape[1]).tolist()
    if clean.comparable:
        scene.values = with_true_changes(clean, random)
        for _ in range(1 + shape[1] // 8 if shape[1] > 4 and random.random() < 0.2 else 0):
            _add_repair(scene, columns.pop(), random)
    if random.random() < 0.8:
        _add_faults(scene, columns, random)
    scene.values = (scene.values / clean.resolution).round() * clean.resolution
    if random.random() < 0.15:
        scene.values[random.random(shape) < random.uniform(0, 0.5, shape[1])] = np.nan
    if random.random() < 0.15:
        # One source reports far less often than its fleet.
        scene.values[np.arange(shape[0]) % random.integers(2, 20) > 0, random.integers(shape[1])] = np.nan
    if random.random() < 0.15:
        scene.values[: int(random.uniform(0.1, 0.6) * shape[0]), columns[0] if columns else 0] = np.nan
    for _ in range(random.poisson(1.3)):
        start = random.integers(shape[0])
        scene.values[start : start + int(spread(random, 0.005, 0.1) * shape[0])] = np.nan
    # So that the time of day says nothing of the site.
    scene.clean = replace(clean, time_ns=clean.time_ns + int(random.random() * DAY_NS))
    return scene
