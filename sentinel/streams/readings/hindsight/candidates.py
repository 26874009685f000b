"""Stretches that may be faults. Each shape of fault has its own way of finding a start and an end."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sentinel.records import Floats
from sentinel.stats.robust import fit_line, size_at
from sentinel.stats.stretches import best_stretches, runs
from sentinel.streams.readings.correction import GAIN_EXPLAINS, LEAST_GAIN, LEAST_GAIN_ERROR
from sentinel.streams.readings.hindsight.series import Series
from sentinel.streams.readings.reasons import GAIN, NOISY, OFFSET, STUCK

# What it costs to open or close a stretch, in nats, and how much of a step's sharpness is set against that.
_EDGE_COST, _SHARPNESS_WORTH = 8.0, 1.5
_END_COST = 2.0
# A residual beyond this many units speaks for a shift.
_SHIFTED_UNITS = 0.7
# In a stretch with large ones, it must also be this share of the size that most of them stay below.
_SHIFTED_SHARE, _LARGE_SHARE = 0.12, 0.85
# A reading that the model was this sure of speaks against one, by up to so many units.
_SOUND_LOG_ODDS, _SOUND_WORTH = -3.0, 0.7
# What one reading can say. Those of a series that wanders slowly repeat each other, and say the least.
_LEAST_NATS, _MOST_NATS = 0.03, 0.25
_STUCK_READINGS = 8
# A jump of this many usual ones speaks for noise.
_NOISY_JUMPS = 1.5
_LARGEST_LOG_ODDS = 2.0
# A step this much sharper than the series' usual parts one stretch from the next, if the levels
# over a fifth of the stretch on each side of it differ.
_CUT_SHARPNESS, _CUT_PARTS = 0.5, 5
# A gain is sought wherever the log odds are above these.
_GAIN_LOG_ODDS = -1.0
_GAIN_READINGS = 20
# Fewer readings than these are spikes.
_BURST_UNITS, BURST_READINGS = 3.0, 4
# Shapes that have no reason of their own.
NO_SHAPE, OTHER_UNIT = -1, -2


class Candidate(NamedTuple):
    """`preference` scales its length when candidates overlap: the more exact its shape, the higher."""

    span: slice
    shape: int
    preference: float
    # For a shift, 1 above its peers and -1 below.
    side: int = 0


def _stretches(evidence: Floats, opening: Floats | float = 0.0, closing: Floats | float = 0.0) -> list[slice]:
    """The file's own ends are no events in the life of a source, so a fault reaches them for little."""
    costs = np.r_[_END_COST, np.full(len(evidence) - 1, _EDGE_COST), _END_COST]
    return best_stretches(evidence, opening - costs, closing - costs)


def _stuck(series: Series) -> Iterator[Candidate]:
    repeats = np.diff(series.value) == 0
    # Most runs are short, and are dropped before they cost a slice each.
    long = np.convolve(repeats, np.ones(_STUCK_READINGS), "valid") == _STUCK_READINGS
    for run in runs(long):
        yield Candidate(slice(run.start, run.stop + _STUCK_READINGS), STUCK, 1.6)


def _noisy(series: Series) -> Iterator[Candidate]:
    evidence = np.log(np.abs(series.jump) / (_NOISY_JUMPS * series.usual_jump) + 0.1).clip(-1, 1)
    for span in _stretches(evidence):
        yield Candidate(span, NOISY, 1.3)


def _shifted(series: Series) -> Iterator[Candidate]:
    # For a first-order autoregression, this is about the log likelihood ratio of a shift of two units.
    nats = min(max(series.jump_spread**2 / (2 * series.spread**4), _LEAST_NATS), _MOST_NATS)
    sound = np.clip((_SOUND_LOG_ODDS - series.log_odds) / _LARGEST_LOG_ODDS, 0, 1)
    for side in (1, -1):
        away, back = (_SHARPNESS_WORTH * series.steps(way) for way in (side, -side))
        sizes, least = side * series.residual, np.full(len(series), _SHIFTED_UNITS)
        # Twice, so that a large departure does not take in the small honest ones beside it.
        for _ in range(2):
            spans = _stretches(nats * (np.clip(sizes - least, -1, 1) - _SOUND_WORTH * sound), away, back)
            for span in spans:
                least[span] = max(_SHIFTED_UNITS, _SHIFTED_SHARE * size_at(sizes[span], _LARGE_SHARE))
        yield from (Candidate(span, OFFSET, 1.0, side) for span in spans)


def _above(series: Series, log_odds: float) -> list[slice]:
    evidence = (series.log_odds - log_odds).clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS) / _LARGEST_LOG_ODDS
    return _stretches(2 * _MOST_NATS * evidence)


def _doubted(series: Series) -> Iterator[Candidate]:
    """Whatever the model spoke against. Its odds lag behind a fault, so these edges are the least exact."""
    return (Candidate(span, NO_SHAPE, 0.6) for span in _above(series, 0.0))


def _scaled(series: Series) -> Iterator[Candidate]:
    """A wrong gain, or an inversion: wherever the line that fits a doubted stretch beats no fault."""
    for seed in _above(series, _GAIN_LOG_ODDS):
        if seed.stop - seed.start < _GAIN_READINGS:
            continue
        line, weight = series.gain_line(seed), series.weight[seed]
        drift = fit_line(np.linspace(0, 1, len(weight)), series.residual[seed], weight)
        explains = line.left**2 < (1 - GAIN_EXPLAINS) * drift.left**2
        if explains and abs(line.slope) > LEAST_GAIN_ERROR and abs(1 + line.slope) > LEAST_GAIN:
            left = series.residual - line.intercept - line.slope * series.expected
            evidence = ((np.abs(series.residual) - np.abs(left)) / (2 * series.spread)).clip(-1, 1)
            step = _SHARPNESS_WORTH * (series.steps(1) + series.steps(-1))
            for span in _stretches(_MOST_NATS * evidence, step, step):
                if (
                    span.start < seed.stop
                    and seed.start < span.stop
                    and span.stop - span.start >= _GAIN_READINGS
                ):
                    yield Candidate(span, GAIN, 1.3)


def _marked(series: Series) -> Iterator[Candidate]:
    """A burst of bad readings, which may be too short for any other way to find it."""
    for side in (1, -1):
        for span in runs(series.bad & (side * series.residual > _BURST_UNITS)):
            if span.stop - span.start >= BURST_READINGS:
                yield Candidate(span, OFFSET, 0.5, side)


def _converted(series: Series) -> Iterator[Candidate]:
    """The judge knows another unit only after some swings. Before that, its readings lay just as far out."""
    if series.converted.any():
        nearer = np.abs(series.apart - series.unit_error) < np.abs(series.apart)
        spans = _stretches(np.where(nearer, _EDGE_COST, -_EDGE_COST) / 2)
        yield from (Candidate(span, OTHER_UNIT, 2.0) for span in spans if series.converted[span].any())


def _cut_at_steps(series: Series, candidate: Candidate) -> Iterator[Candidate]:
    """An honest departure just before or after a fault must not be taken for a part of it."""
    start, stop = candidate.span.start, candidate.span.stop
    sharp = np.abs(series.sharpness[start + 1 : stop]) > series.usual_sharpness + _CUT_SHARPNESS
    reach = max((stop - start) // _CUT_PARTS, _GAIN_READINGS)

    def parts_levels(at: int) -> bool:
        """A true event in the middle of a fault may be as sharp, but leaves the fault as it was."""
        sides = (series.residual[max(at - reach, start) : at], series.residual[at : min(at + reach, stop)])
        before, after = map(np.median, sides)
        return bool(abs(before - after) > max(abs(before), abs(after)) / 2)

    edges = [start, *filter(parts_levels, (start + 1 + np.flatnonzero(sharp)).tolist()), stop]
    return (candidate._replace(span=slice(*pair)) for pair in pairwise(edges))


def candidates(series: Series) -> list[Candidate]:
    loose = (part for each in (*_shifted(series), *_doubted(series)) for part in _cut_at_steps(series, each))
    return [*_converted(series), *_stuck(series), *_noisy(series), *_scaled(series), *loose, *_marked(series)]
