"""What ratings and raters are like in this stream, taken from its latest ratings at each tick.

The detectors measure everything against these norms, which is why they need no constant that belongs
to one scale or one population.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from sentinel.records import DAY_NS, Floats, Rows
from sentinel.streams.ratings.arrays import (
    AGES,
    BINS,
    FORECASTS,
    INSULARITY,
    MODELS,
    NOBODY,
    RINGS,
    Memory,
    Row,
)

_RECENT = 16384
# A bin that holds less than this share of the ratings is a gap between the scale's steps.
_USED_SHARE = 0.002
# A normal curve around the forecast counts as this many ratings, and no bin is ever impossible.
_CURVE_RATINGS, _LEAST_CHANCE = 20.0, 0.002
# A veiled vote lies anywhere in this outer share of the scale.
_VEIL = 0.3
# Fakes are among the youngest of raters: each pair is a share of all raters, and of the fakes within it.
_YOUNG = ((1 / 16, 0.3), (1 / 4, 0.4), (1.0, 0.3))
# Where honest raters come only once, a fake that lingers must not pass for an old hand. So age begins to
# tell, and tells in full, when these shares of the ratings come after a first visit of so many ages.
_RETURNING, _FIRST_VISIT = (0.1, 0.25), 2
_LEAST_LOOKALIKES, _SAMPLED_RATERS = 0.005, 1024


def steps_of(stream: Row, values: Floats, steps: int) -> NDArray[np.intp]:
    """`profiles.nearest_step`, for arrays."""
    width = stream["high"] - stream["low"]
    along = (values.astype(float) - stream["low"]) / width if width > 0 else np.zeros(len(values))
    return (np.clip(along, 0, 1) * (steps - 1) + 0.5).astype(np.intp)


def _learn_values(
    stream: Row, values: Floats, predicted: Floats, novice: NDArray[np.bool_], weights: Floats
) -> None:
    stream["mean"] = np.average(values, weights=weights)
    width = stream["high"] - stream["low"]
    stream["error"] = max(np.sqrt(np.average((values - predicted) ** 2, weights=weights)), width / 100)

    bins = steps_of(stream, values, BINS)
    counts = np.bincount(bins, weights, BINS)
    used = counts > _USED_SHARE * counts.sum()
    used[[0, -1]] = True
    centres = np.linspace(stream["low"], stream["high"], BINS)
    np.divide(np.bincount(bins, weights * values, BINS), counts, out=centres, where=counts > 0)
    between = (centres[used][1:] + centres[used][:-1]) / 2
    stream["edges"] = np.r_[-np.inf, between, np.inf][np.r_[0, np.cumsum(used)]]

    forecasts = np.linspace(stream["low"], stream["high"], FORECASTS)[:, None]
    curve = np.diff(ndtr((stream["edges"] - forecasts) / (stream["error"] or 1.0)))
    after = steps_of(stream, predicted, FORECASTS)
    cells = after * BINS + bins
    follows = np.bincount(cells, weights, FORECASTS * BINS).reshape(FORECASTS, BINS) + _CURVE_RATINGS * curve
    follows = follows / follows.sum(axis=1, keepdims=True) + _LEAST_CHANCE
    stream["follows"] = follows / follows.sum(axis=1, keepdims=True)

    along = np.linspace(0, 1, BINS)
    near_top, near_bottom = used & (along >= 1 - _VEIL - 1e-9), used & (along <= _VEIL + 1e-9)
    pushes = [along == 1, near_top, near_top & (along < 1)]
    nukes = [along == 0, near_bottom, near_bottom & (along > 0)]
    votes = np.array(pushes + nukes, float)
    # Like and dislike leave no room for a veil: that shape's row stays zero.
    stream["votes"] = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)
    stream["vote_shares"] = votes @ (counts + 1) / (counts + 1).sum()

    expected = np.bincount(after[novice], weights[novice], FORECASTS) @ stream["follows"]
    given = np.bincount(bins[novice], weights[novice], BINS)
    stream["novice_bias"] = (given + _CURVE_RATINGS) / (expected + _CURVE_RATINGS)


def _learn_ages(stream: Row, ages: NDArray[np.int32], weights: Floats) -> None:
    """The odds of each age average 1 over honest ratings, so youth says nothing where all are young."""
    counts = np.bincount(ages, weights, AGES) + 1e-3
    younger = np.r_[0, np.cumsum(counts)] / counts.sum()
    fakes_younger = sum(fakes * np.minimum(younger / raters, 1) for raters, fakes in _YOUNG)
    stream["returning"] = np.interp(1 - younger[_FIRST_VISIT], _RETURNING, (0.0, 1.0))
    stream["youth_odds"] = 1 + stream["returning"] * (np.diff(fakes_younger) / np.diff(younger) - 1)


def _learn_lookalikes(stream: Row, raters: Rows) -> None:
    """One step of expectation maximisation. The models' shares leave some room for that of a person."""
    fits = stream["lookalikes"] * np.exp(np.stack([raters["choice_logs"], raters["value_logs"]], axis=1))
    person = 1 - stream["lookalikes"].sum(axis=1, keepdims=True)
    shares = np.average(
        fits / (person + fits.sum(axis=2, keepdims=True)), axis=0, weights=raters["weight"] + 1e-6
    )
    stream["lookalikes"] = _LEAST_LOOKALIKES + (1 - MODELS * _LEAST_LOOKALIKES) * shares


def learn_norms(memory: Memory) -> None:
    stream = memory.stream[0]
    recent = memory.log[max(stream["logged"] - _RECENT, 0) : stream["logged"]]
    live = recent["rater"] != NOBODY
    raters = recent["rater"][live]
    if not len(raters):
        return
    weights = memory.raters["weight"][raters] + 1e-6
    values, predicted = (
        np.clip(recent[field][live].astype(float), stream["low"], stream["high"])
        for field in ("value", "predicted")
    )
    _learn_values(stream, values, predicted, recent["novice"][live] > 0, weights)
    gaps = np.diff(recent["time_ns"])
    stream["clock_step_ns"] = gaps[gaps > 0].min(initial=DAY_NS) if gaps.any() else 0
    _learn_ages(stream, recent["age"][live], weights)
    _learn_lookalikes(stream, memory.raters[raters[:: len(raters) // _SAMPLED_RATERS + 1]])


def start_norms(stream: Row) -> None:
    """Norms under which nothing is evidence."""
    stream["follows"] = stream["votes"] = 1 / BINS
    stream["vote_shares"] = stream["circles"][:, INSULARITY] = 0.5
    stream["circles"][:, RINGS] = 0.1
    stream["novice_bias"] = stream["youth_odds"] = stream["popularity_units"] = 1.0
    stream["routes"] = 1 / len(stream["routes"])
    stream["lookalikes"] = 1 / MODELS
