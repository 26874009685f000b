"""Which candidates are faults. The model's odds decide, with what it could not know: how each one ended."""

import numpy as np

from sentinel.records import DAY_NS
from sentinel.stats.robust import size_at
from sentinel.stats.stretches import Mask, runs
from sentinel.streams.readings.hindsight.candidates import (
    BURST_READINGS,
    NO_SHAPE,
    OTHER_UNIT,
    Candidate,
    candidates,
)
from sentinel.streams.readings.hindsight.series import Series
from sentinel.streams.readings.reasons import GAIN, NOISY, OFFSET, STUCK

# The model needs time to be sure, so a stretch has the log odds that this share of its readings stay below.
_ODDS_SHARE = 0.8
_FAULT_AT = 1.0
# A source that comes back between two readings was mended. This much is added for each unit of sharpness
# beyond its usual.
_MENDED_WORTH, _PLAINLY_MENDED = 0.9, 1.0
# And this, if it left and came back by steps of one height.
_BOXED_WORTH = 1.5
_BOXED_SHARE, _BOXED_ERRORS = 0.6, 3.0
# A departure that came and went gradually is more often the world's. And one that begins as another is
# mended is more often an echo: the judge had learned some of the fault.
_GRADUAL_COST, _ECHO_COST = 1.5, 6.0
# So is one that the source has made at other times, for this many times as long in all.
_HABIT_COST, _HABIT_LENGTHS = 3.0, 1.0
# Of a quarantine that lasts, hindsight knows no more than the judge did.
_LASTING_WORTH = 1.0
# With no quarantine, a stretch needs this many readings, and this long or this share of its series.
_FEWEST_READINGS, _LONG = 30, (DAY_NS // 2, 0.1)
# A drift, or a fault that is known only by its repair, needs this long or this share.
_SLOW = (DAY_NS, 0.15)
# A step is sudden if it is sharper than this, or than the series' usual ones.
_SUDDEN_SHARPNESS = 6.0
# What an accepted stretch leaves of another must be this share of it.
_LEAST_REST = 0.3
_LAG_UNITS = 2.0
# A stretch with no odds above these is a fault by no ending.
HOPELESS_LOG_ODDS = -3.0


def _lasts(series: Series, span: slice, shortest_ns: int, least_share: float) -> bool:
    length_ns = series.time_ns[span.stop - 1] - series.time_ns[span.start]
    return bool(length_ns >= shortest_ns or span.stop - span.start >= least_share * len(series))


def _is_sudden(series: Series, at: int) -> bool:
    return abs(series.sharpness[at]) > min(series.usual_sharpness, _SUDDEN_SHARPNESS) and series.is_instant(
        at
    )


def _is_eligible(series: Series, candidate: Candidate) -> bool:
    """Whether it may be a fault at all, whatever its odds."""
    span, shape = candidate.span, candidate.shape
    count = span.stop - span.start
    if shape in (STUCK, NOISY) and np.mean(series.reason[span] == shape) <= 1 - _ODDS_SHARE:
        # The odds must be for this fault. An offset panel also repeats one value all night.
        return False
    marked = series.bad[span].mean() > 1 / 2
    if shape == OFFSET and not (marked or series.is_instant(span.start) or _lasts(series, span, *_SLOW)):
        # An instrument drifts over days. What rises within hours is an event, as far as it was believed.
        return False
    if series.quarantined[span].any() or (count >= _FEWEST_READINGS and _lasts(series, span, *_LONG)):
        return True
    return marked and count >= BURST_READINGS and (_is_sudden(series, span.start) or shape == STUCK)


def _mended(series: Series, candidate: Candidate) -> float:
    """How much sharper than its usual steps its return was."""
    span = candidate.span
    sharpness = -candidate.side * float(series.sharpness[span.stop]) - series.usual_sharpness
    return (
        sharpness if sharpness > 0 and series.is_instant(span.stop) and _lasts(series, span, *_SLOW) else 0.0
    )


def _is_boxed(series: Series, candidate: Candidate) -> bool:
    span = candidate.span
    away, back = series.step_before(span.start), series.step_before(span.stop)
    if not (
        candidate.side and away and back and series.is_instant(span.start) and series.is_instant(span.stop)
    ):
        return False
    sizes = candidate.side * np.array([away.size, -back.size, np.median(series.residual[span])])
    return bool(sizes.min() > max(_BOXED_SHARE * sizes.max(), _BOXED_ERRORS * away.error))


def _habit(series: Series, candidate: Candidate) -> float:
    """How often the source went as far at other times and was believed, from 0 to 1."""
    span = candidate.span
    sizes = np.abs(series.jump) if candidate.shape == NOISY else series.residual
    usual = float(np.median(sizes[span]))
    alike = (sizes * np.sign(usual) >= abs(usual)) & (series.log_odds < 0)
    elsewhere = np.count_nonzero(alike) - np.count_nonzero(alike[span])
    return min(elsewhere / (_HABIT_LENGTHS * (span.stop - span.start)), 1.0)


def _log_odds(series: Series, candidate: Candidate) -> float:
    span, shape = candidate.span, candidate.shape
    if shape == OTHER_UNIT:
        return np.inf
    if not _is_eligible(series, candidate):
        return -np.inf
    log_odds = float(np.quantile(series.log_odds[span], _ODDS_SHARE))
    if log_odds < HOPELESS_LOG_ODDS:
        return -np.inf
    ended, mended = span.stop < len(series), _mended(series, candidate)
    if not ended and series.quarantined[-1]:
        log_odds += _LASTING_WORTH
    if shape not in (STUCK, GAIN) and mended < _PLAINLY_MENDED:
        log_odds -= _HABIT_COST * _habit(series, candidate)
    sudden = _is_sudden(series, span.start) or _is_sudden(series, span.stop)
    if shape not in (STUCK, NOISY) and ended and not sudden:
        log_odds -= _GRADUAL_COST
    return log_odds + _MENDED_WORTH * mended + _BOXED_WORTH * _is_boxed(series, candidate)


def _is_lag(series: Series, candidate: Candidate, free: Mask) -> bool:
    """The model's odds stay high for a while after a fault, though the readings show nothing."""
    start = candidate.span.start
    follows = candidate.shape == NO_SHAPE and not free[max(start - 2, 0) : start].all()
    return follows and size_at(series.residual[candidate.span], 1 / 2) < _LAG_UNITS


def find_faults(series: Series, even: float) -> list[Candidate]:
    """In order, and apart. `even` is the log odds from which the judge doubts a reading."""

    def is_fault(candidate: Candidate, mended_at: list[int]) -> bool:
        start, stop = candidate.span.start, candidate.span.stop
        echo = candidate.shape not in (STUCK, NOISY) and any(
            0 <= start - at < stop - start for at in mended_at
        )
        return _log_odds(series, candidate) - _ECHO_COST * echo > even + _FAULT_AT

    likely = [each for each in candidates(series) if is_fault(each, [])]
    mended_at = [each.span.stop for each in likely if _mended(series, each) >= _PLAINLY_MENDED]
    likely.sort(key=lambda each: (each.span.start - each.span.stop) * each.preference)
    faults, free = [], np.ones(len(series), bool)
    for candidate in likely:
        start, stop = candidate.span.start, candidate.span.stop
        for run in runs(free[candidate.span]):
            rest = candidate._replace(span=slice(start + run.start, start + run.stop))
            large = run.stop - run.start >= _LEAST_REST * (stop - start)
            if large and not _is_lag(series, rest, free) and is_fault(rest, mended_at):
                faults.append(rest)
                free[rest.span] = False
    return sorted(faults, key=lambda each: each.span.start)
