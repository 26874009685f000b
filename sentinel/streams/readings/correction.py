"""The best estimate of a bad reading's true value, from what is known when it arrives.

A shifted source still follows the world, so its fault is undone and its own detail is kept. Any other bad
reading is replaced by what its peers imply.
"""

import math

from sentinel.records import DAY_NS, Correction
from sentinel.stats.compiled import inner
from sentinel.streams.readings.diagnosis import has_stepped, is_shift
from sentinel.streams.readings.level import combine
from sentinel.streams.readings.observation import Observation
from sentinel.streams.readings.physics import is_switching
from sentinel.streams.readings.prediction import expected_now
from sentinel.streams.readings.reasons import INVERTED
from sentinel.streams.readings.state import Arrays, ErrorModel, FleetState, Record, Source

# An estimate may lie beyond the fleet's believed readings by this share of their range.
_REACH_SHARE = 0.25
# That range shrinks by 1/e in this time, unless readings keep it up.
_RANGE_NS = 365 * DAY_NS
_FEWEST_PEERS = 2
# A normal law's deviation, in mean sizes.
_DEVIATION_SCALES = 1.25
# No vote is taken to be more precise than this many units.
_LEAST_UNITS = 0.1
# A slope counts for half after this many votes.
_SLOPE_VOTES = 20
# A step's height is more exact than the mean since, which holds all of the source's honest wandering.
# It has this weight, while the two agree within the second share.
_STEP_WEIGHT, _STEP_AGREEMENT = 0.7, 0.6
# A gain explains this share of the variance that a drift leaves. It is out by the second, and at least the
# third of the signal remains.
GAIN_EXPLAINS, LEAST_GAIN_ERROR, LEAST_GAIN = 0.8, 0.25, 0.3
# In units. The model begins again once the votes of so many have missed it by the second on average.
_MISFIT_VOTES, _CHANGED_UNITS, _LARGEST_MISFIT = 24, 2.5, 4.0
# Below these log odds, a quarantined source may have been mended.
_MENDED_LOG_ODDS = -1.0


@inner
def note_believed(fleet: FleetState, value: float) -> None:
    """Follow the range of the fleet's believed readings."""
    bounds = fleet.bounds
    if bounds.lowest == bounds.highest == 0:
        bounds.lowest = bounds.highest = value
    shrunk = (bounds.highest - bounds.lowest) * min(fleet.window_ns / _RANGE_NS, 0.5) / (2 * fleet.voices + 2)
    bounds.lowest, bounds.highest = min(bounds.lowest + shrunk, value), max(bounds.highest - shrunk, value)


@inner
def possible_range(fleet: FleetState) -> tuple[float, float]:
    """Near the fleet's believed readings, unless the quantity has true peaks.

    It is not below zero unless they are, nor above saturation.
    """
    bounds, context = fleet.bounds, fleet.context
    if bounds.lowest == bounds.highest == 0:
        return bounds.low, bounds.high
    reach = _REACH_SHARE * (bounds.highest - bounds.lowest) + context.unit
    low, high = max(bounds.lowest - reach, bounds.low), min(bounds.highest + reach, bounds.high)
    high = bounds.high if context.bursty else high
    # A meter that rests at zero may read a little below it.
    if bounds.lowest >= (-context.unit if context.rest_low == 0 else 0.0):
        low = max(low, 0.0)
    if bounds.highest <= bounds.known_high and context.rest_high < high:
        high = context.rest_high
    return low, high


@inner
def _possible(estimate: float, fleet: FleetState, record: Record) -> float:
    period = fleet.bounds.period
    return estimate % period if period else min(max(estimate, record.comparison.low), record.comparison.high)


@inner
def predict(arrays: Arrays, source: Source, record: Record, reading: float) -> None:
    """Say what was expected of a reading, unless no source is left to be believed."""
    fleet, seen, comparison = arrays.state[0], source.seen, record.comparison
    context = fleet.context
    expected, error = expected_now(seen, context), max(seen.noise, seen.scale)
    if source.tick < fleet.tick - 1:
        # What its peers shared at its last vote is out of date.
        level = context.level + context.shift
        expected, error = level + combine(seen.fit.place, seen.fit, context, level), max(error, seen.unit / 2)
    comparison.residual, comparison.unit = reading - expected, context.unit
    comparison.noise, comparison.jump_noise = seen.noise, seen.jump_noise
    if seen.time_ns == source.taken_ns:
        comparison.last_residual = seen.residual
    comparison.low, comparison.high = possible_range(fleet)
    if context.references == 0 or (context.doubted_share == 1 and source.evidence.lasting >= 1):
        return
    record.predicted = _possible(expected, fleet, record)
    peers = context.references - seen.believed
    if peers >= _FEWEST_PEERS:
        comparison.apart = reading - context.level - context.shift - arrays.typical[0].seen.place
    if peers >= _FEWEST_PEERS and not is_switching(context, seen, arrays.typical[0].seen):
        comparison.peers_error = _DEVIATION_SCALES * error


@inner
def _line_at(model: ErrorModel, time_ns: int) -> float:
    slope = model.day_error / model.day_variance if model.day_variance > 0 else 0.0
    days = (time_ns - model.start_ns) / DAY_NS - model.day
    return model.error + slope * days * model.votes**2 / (model.votes**2 + _SLOPE_VOTES**2)


@inner
def _gain_error(model: ErrorModel) -> float:
    return model.expected_error / model.expected_variance if model.expected_variance > 0 else 0.0


@inner
def follow_error(model: ErrorModel, seen: Observation, doubted: bool) -> None:
    """Add a vote to the weighted means and covariances. Calm hours weigh most, and outliers little."""
    if not doubted or abs(model.misfit) > _CHANGED_UNITS:
        model.votes, model.weight, model.misfit = 0, 0.0, 0.0
        return
    if model.votes == 0:
        model.start_ns = seen.time_ns
    weight = seen.unit**2 / (seen.noise**2 + (_LEAST_UNITS * seen.unit) ** 2)
    if model.votes > _SLOPE_VOTES / 2:
        # Either shape may yet prove to be the fault's.
        missed = seen.residual - _line_at(model, seen.time_ns)
        as_gain = seen.residual - model.error - _gain_error(model) * (seen.expected - model.expected)
        missed = as_gain if abs(as_gain) < abs(missed) else missed
        weight /= max(abs(missed) / (seen.noise + seen.unit / 2), 1.0)
        limited = min(max(missed / seen.unit, -_LARGEST_MISFIT), _LARGEST_MISFIT)
        model.misfit += (limited - model.misfit) / _MISFIT_VOTES
    model.votes += 1
    model.weight += weight
    share = weight / model.weight
    error, expected = seen.residual - model.error, seen.expected - model.expected
    day = (seen.time_ns - model.start_ns) / DAY_NS - model.day
    model.error += share * error
    model.expected += share * expected
    model.day += share * day
    model.error_variance = (1 - share) * (model.error_variance + share * error * error)
    model.expected_variance = (1 - share) * (model.expected_variance + share * expected * expected)
    model.day_variance = (1 - share) * (model.day_variance + share * day * day)
    model.expected_error = (1 - share) * (model.expected_error + share * expected * error)
    model.day_error = (1 - share) * (model.day_error + share * day * error)


@inner
def _has_gain(model: ErrorModel, seen: Observation) -> bool:
    if model.votes < _SLOPE_VOTES or model.expected_variance < seen.unit**2 / 4:
        return False
    slope = _gain_error(model)
    by_drift = model.day_error**2 / model.day_variance if model.day_variance > 0 else 0.0
    explains = slope * model.expected_error - by_drift > GAIN_EXPLAINS * (model.error_variance - by_drift)
    return explains and abs(slope) > LEAST_GAIN_ERROR and abs(1 + slope) > LEAST_GAIN


@inner
def _undone(source: Source, record: Record) -> tuple[float, float, int]:
    """The reading without its source's shift, the standard error of that, and the way it was found."""
    model, seen = source.error_model, source.seen
    # Honest residuals wander slowly, so even a long mean is out by a good share of their size.
    error = seen.fit.scale * (1 + 1 / model.votes) + abs(model.misfit) * seen.unit
    if _has_gain(model, seen):
        slope = _gain_error(model)
        undone = (seen.reading - model.error + slope * model.expected) / (1 + slope)
        return undone, error / abs(1 + slope), Correction.GAIN.value
    height = source.parts.step.standing.height
    if has_stepped(source) and abs(height - model.error) < _STEP_AGREEMENT * abs(model.error):
        shift = model.error + _STEP_WEIGHT * (height - model.error)
        return seen.reading - shift, (error + abs(height - model.error)) / 2, Correction.OFFSET.value
    return seen.reading - _line_at(model, record.time_ns), error, Correction.DRIFT.value


@inner
def _can_undo(fleet: FleetState, source: Source, record: Record, undone: float) -> bool:
    """Not once the reading as sent is the nearer to its peers and looks sound, nor if it stays impossible."""
    comparison = record.comparison
    left = abs(undone - source.seen.reading + comparison.residual)
    mended = source.evidence.log_odds < _MENDED_LOG_ODDS and left > abs(comparison.residual)
    beyond = max(comparison.low - undone, undone - comparison.high)
    return not mended and (beyond < comparison.unit or fleet.bounds.period > 0)


@inner
def correct(fleet: FleetState, source: Source, record: Record, follows_sound: bool) -> None:
    """Fill in a bad record's estimate. `follows_sound` says that its source's last reading was believed."""
    record.corrected = math.nan
    compared = not math.isnan(record.comparison.residual + record.predicted)
    if compared and source.evidence.other_unit:
        record.corrected = (record.value - fleet.bounds.other_offset) / fleet.bounds.other_factor
        record.uncertainty, record.correction = 0.0, Correction.UNIT.value
        return
    shifted = is_shift(record.reason) or record.reason == INVERTED
    if shifted and source.error_model.votes and compared:
        undone, error, correction = _undone(source, record)
        if _can_undo(fleet, source, record, undone):
            record.corrected = _possible(undone, fleet, record)
            record.uncertainty, record.correction = error, correction
            return
    if not math.isnan(record.comparison.peers_error):
        record.uncertainty, record.correction = record.comparison.peers_error, Correction.PEERS.value
    elif follows_sound and not math.isnan(record.predicted):
        record.uncertainty = _DEVIATION_SCALES * max(source.seen.usual_move, source.seen.noise)
        record.correction = Correction.NEIGHBOURS.value
    else:
        return
    record.corrected = record.predicted
