"""What a fault did to each of its readings, measured from both of its ends."""

from typing import NamedTuple

import numpy as np

from sentinel.records import Correction, Floats
from sentinel.stats.robust import fit_line, spread
from sentinel.streams.readings.hindsight.candidates import NO_SHAPE, OTHER_UNIT, Candidate
from sentinel.streams.readings.hindsight.series import Measured, Series
from sentinel.streams.readings.reasons import COLLUDING, DRIFT, GAIN, INVERTED, NOISY, OFFSET, SPIKES, STUCK

# A step counts as an edge of a fault if it has this share of the fault's size there.
_EDGE_SHARE = 0.5
# A mean residual is out by this share of itself, since the judge and the peers take up some of a fault.
_LEVEL_ERROR = 0.2
# A shift whose ends differ by less than this share is an offset. The second is after a first step.
_STEADY_SHARE, _STEPPED_STEADY_SHARE = 0.4, 0.6
# A drift begins where it reaches this many units.
_DRIFT_UNITS = 0.5
# A shape is undone only if it leaves less than the larger of so many units and this share of the fault.
_LEFT_UNITS, _LEFT_SHARE = 2.0, 0.3


class Sized(NamedTuple):
    """Sizes are in the series' units. `errors` is by reading, and None if the fault cannot be undone."""

    span: slice
    reason: int
    size: float
    errors: Floats | None = None
    uncertainty: float = 0.0
    correction: Correction = Correction.NONE
    gain: float = 1.0


def _combined(*measured: Measured | None) -> Measured:
    sizes, errors = np.array([each for each in measured if each]).T
    return Measured(float(np.average(sizes, weights=errors**-2)), float(np.sum(errors**-2) ** -0.5))


def _edge(series: Series, at: int, way: int, near: float) -> Measured | None:
    step = series.step_before(at)
    if step is None or way * step.size * np.sign(near) < _EDGE_SHARE * abs(near):
        return None
    return step._replace(size=way * step.size)


def _shift(series: Series, span: slice, earliest: int) -> Sized:
    """An offset, or else a straight drift. One that began with no step is followed back to `earliest`."""
    first_ns, last_ns = series.time_ns[span.start], series.time_ns[span.stop - 1]

    def progress(part: slice) -> Floats:
        shares: Floats = (series.time_ns[part] - first_ns) / max(last_ns - first_ns, 1)
        return shares

    def level(size: float) -> Measured:
        return Measured(size, _LEVEL_ERROR * abs(size) + line.left / 2 + 1e-6)

    line = fit_line(progress(span), series.residual[span], series.weight[span])
    first, middle, last = (line.intercept + share * line.slope for share in (0, 0.5, 1))
    start, end = _edge(series, span.start, 1, middle), _edge(series, span.stop, -1, last)
    ends = (start.size if start else first), (end.size if end else last)
    if abs(ends[1] - ends[0]) < (_STEPPED_STEADY_SHARE if start else _STEADY_SHARE) * max(map(abs, ends)):
        size, error = _combined(start, end, level(middle))
        return Sized(span, OFFSET, size, np.full(span.stop - span.start, size), error, Correction.OFFSET)
    last, error = _combined(end, level(last))
    if start:
        first = _combined(start, level(first)).size
    elif line.slope * last > 0:
        # Its peers may have followed it part of the way, which scales the whole line.
        first *= last / (line.intercept + line.slope)
        reached = (np.sign(last) * _DRIFT_UNITS - first) / (last - first)
        start_ns = first_ns + int(np.clip(reached, -1, 0.5) * (last_ns - first_ns))
        added = slice(max(int(series.time_ns.searchsorted(start_ns)), earliest), span.start)
        # It goes back only as far as the readings lie nearer to the line than to no fault.
        residual = series.residual[added]
        better = np.abs(residual) - np.abs(residual - first - (last - first) * progress(added))
        reach = int(np.cumsum(np.r_[0.0, better[::-1]]).argmax())
        span = slice(max(added.start, span.start - reach), span.stop)
    errors = first + (last - first) * progress(span)
    return Sized(span, DRIFT, float(errors.mean()), errors, error + line.left / 2, Correction.DRIFT)


def _scaled(series: Series, span: slice) -> Sized:
    line = series.gain_line(span)
    value, gain = series.value[span] / series.unit, 1 + line.slope
    errors, error = value - (value - line.intercept) / gain, (line.left + series.spread) / (2 * abs(gain))
    return Sized(
        span, GAIN if gain > 0 else INVERTED, float(errors.mean()), errors, error, Correction.GAIN, gain
    )


def sized(series: Series, fault: Candidate, earliest: int) -> Sized:
    span = fault.span
    residual, counts = series.residual[span], np.bincount(series.reason[span], minlength=COLLUDING + 1)
    said = STUCK + int(counts[STUCK : INVERTED + 1].argmax())
    if fault.shape == NOISY or (fault.shape == NO_SHAPE and said in (NOISY, SPIKES)):
        return Sized(span, NOISY, spread(series.jump[span]) / 2**0.5)
    # One that keeps falling back to a value has no long run, and would pass for a shift.
    sticks = said == STUCK and np.mean(series.value[span] == np.median(series.value[span])) > 1 / 2
    if fault.shape == STUCK or sticks:
        return Sized(span, STUCK, float(np.median(residual)))
    if fault.shape == GAIN:
        return _scaled(series, span)
    if fault.shape == OTHER_UNIT:
        errors = series.unit_error[span]
        return Sized(span, GAIN, float(np.median(errors)), errors, 0.0, Correction.UNIT)
    if fault.shape == NO_SHAPE and said in (STUCK, INVERTED):
        return Sized(span, said, float(np.median(residual)))
    shift = _shift(
        series, span, span.start if fault.shape == NO_SHAPE or series.bad[span].all() else earliest
    )
    assert shift.errors is not None
    left = spread(series.residual[shift.span] - shift.errors)
    if counts[COLLUDING] > counts[[OFFSET, DRIFT]].sum():
        shift = shift._replace(reason=COLLUDING)
    if left > max(_LEFT_UNITS, _LEFT_SHARE * abs(shift.size), 2 * series.spread):
        return Sized(span, shift.reason, float(np.median(residual)))
    return shift
