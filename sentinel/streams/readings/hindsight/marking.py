"""Writes what hindsight found into a source's records: verdicts, and estimates of the true values."""

import numpy as np

from sentinel.records import Correction, Floats, Rows, Verdict
from sentinel.stats.stretches import Mask
from sentinel.streams.readings.hindsight.series import Series
from sentinel.streams.readings.hindsight.sizing import Sized
from sentinel.streams.readings.reasons import (
    COLLUDING,
    DEVICE_ERROR,
    INVERTED,
    OUT_OF_RANGE,
    SPIKES,
    STUCK,
    TOO_FEW_PEERS,
)
from sentinel.trust.machine import LEARNING, OK

# The reasons that rest on the model's odds. Hindsight leaves every other as it is.
MODELLED = (*range(STUCK, INVERTED + 1), COLLUDING)

# A spike is set against the readings on each side, up to this many.
_BESIDE = 8
# It stands out from them by this many units and usual jumps, and by this share of its residual.
_SPIKE_UNITS, _SPIKE_JUMPS, _SPIKE_SHARE = 1.0, 3.5, 0.5
# Where this many spikes have been marked among so many readings, their like is a spike too.
_KNOWN_SPIKES, _SPIKY_READINGS = 3, 400
# A reading says something of those up to this many away.
_BRIDGED_READINGS = 8


def _standing_out(series: Series, rows: Rows, beside: int) -> Floats:
    around = rows.clip(beside, len(series) - 1 - beside)[:, None] + np.arange(-beside, beside + 1)
    heights: Floats = series.residual[rows] - np.median(series.residual[around], axis=1)
    return heights


def find_spikes(series: Series, bad: Mask, even: float) -> tuple[Rows, Floats]:
    """The rows and heights of the `bad` readings that stand alone, and of their like among them."""
    rows = np.flatnonzero(bad)
    heights = _standing_out(series, rows, _BESIDE)
    least = max(_SPIKE_UNITS, _SPIKE_JUMPS * series.jump_spread)
    alone = np.abs(heights) > np.maximum(_SPIKE_SHARE * np.abs(series.residual[rows]), least)
    rows, heights = rows[alone], heights[alone]
    if len(rows) < _KNOWN_SPIKES:
        return rows, heights
    others = np.flatnonzero((series.log_odds > even - 2) & ~bad)
    near = rows.searchsorted(others + _SPIKY_READINGS // 2) - rows.searchsorted(others - _SPIKY_READINGS // 2)
    others = others[near >= _KNOWN_SPIKES]
    found = _standing_out(series, others, 2)
    ratio = found / heights[np.minimum(rows.searchsorted(others), len(rows) - 1)]
    alike = (ratio > 0.6) & (ratio < 1.6)
    rows, heights = np.r_[rows, others[alike]], np.r_[heights, found[alike]]
    return np.sort(rows), heights[rows.argsort()]


def _set_verdicts(records: Rows, places: Rows, verdict: Verdict, reason: int) -> None:
    # The model's certainty was in the verdict that it gave.
    records["certainty"][places[records["verdict"][places] != verdict.value]] = np.nan
    records["verdict"][places], records["reason"][places] = verdict.value, reason


def _set_estimates(
    records: Rows, places: Rows, values: Floats, errors: Floats | float, correction: Correction, period: float
) -> None:
    low, high = (records["comparison"][name][places] for name in ("low", "high"))
    records["corrected"][places] = values % period if period else np.fmin(np.fmax(values, low), high)
    records["uncertainty"][places], records["correction"][places] = errors, correction.value


def _clear_estimates(records: Rows, places: Rows, values: Floats | float) -> None:
    records["corrected"][places], records["uncertainty"][places] = values, np.nan
    records["correction"][places] = Correction.NONE.value


def _replace(records: Rows, series: Series, rows: Rows, sound: Rows, period: float) -> None:
    """By what their peers imply, and for a short gap also by the sound readings on each side of it."""
    places, errors = series.places[rows], records["comparison"]["peers_error"][series.places[rows]]
    expected = series.value[rows] - series.unit * series.residual[rows]
    _clear_estimates(records, places, np.nan)
    known = ~np.isnan(errors)
    _set_estimates(records, places[known], expected[known], errors[known], Correction.PEERS, period)
    if not len(sound):
        return
    after = sound.searchsorted(rows).clip(1, len(sound) - 1)
    short = (sound[after - 1] < rows) & (rows < sound[after])
    short &= sound[after] - sound[after - 1] <= _BRIDGED_READINGS
    error = series.unit * series.jump_spread
    shared = expected + series.unit * np.interp(rows, sound, series.residual[sound])
    # With no peers, the expected value merely follows the source.
    values = np.where(known | bool(period), shared, np.interp(rows, sound, series.value[sound]))
    _set_estimates(records, places[short], values[short], error, Correction.NEIGHBOURS, period)


def mark(records: Rows, series: Series, faults: list[Sized], spikes: Rows) -> None:
    """Whatever the model spoke against and hindsight does not is good."""
    faulty, bounds = np.zeros(len(series), bool), series.bounds
    faulty[spikes] = True
    for fault in faults:
        faulty[fault.span] = True
    # A series holds no impossible value, so that reason is left over from a quarantine.
    cleared = series.places[~faulty & np.isin(series.reason, (*MODELLED, OUT_OF_RANGE, DEVICE_ERROR))]
    _set_verdicts(records, cleared, Verdict.GOOD, OK)
    alone = cleared[np.isnan(records["comparison"]["apart"][cleared])]
    _set_verdicts(records, alone, Verdict.UNKNOWN, TOO_FEW_PEERS)
    _clear_estimates(records, cleared, records["value"][cleared])

    sound = np.flatnonzero(~faulty)
    _set_verdicts(records, series.places[spikes], Verdict.BAD, SPIKES)
    _replace(records, series, spikes, sound, bounds.period)
    for fault in faults:
        rows, places = np.arange(fault.span.start, fault.span.stop), series.places[fault.span]
        _set_verdicts(records, places, Verdict.BAD, fault.reason)
        _replace(records, series, rows, sound, bounds.period)
        if fault.correction == Correction.UNIT:
            # It needs no peers, so it also serves from before the source could be compared.
            earlier = np.flatnonzero(records["reason"][: 0 if fault.span.start else places[0]] == LEARNING)
            places = np.r_[earlier, places]
            _set_verdicts(records, places, Verdict.BAD, fault.reason)
            values = (records["value"][places] - bounds.other_offset) / bounds.other_factor
            _set_estimates(records, places, values, 0.0, Correction.UNIT, bounds.period)
        elif fault.errors is not None:
            values = series.value[fault.span] - series.unit * fault.errors
            limits, error = records["comparison"][places], series.unit * fault.uncertainty
            # A value that is still impossible has another fault too, and keeps its peers' estimate.
            beyond = np.maximum(limits["low"] - values, values - limits["high"])
            tame = (beyond < series.unit) | bool(bounds.period)
            _set_estimates(records, places[tame], values[tame], error, fault.correction, bounds.period)


def mark_copies(records: Rows) -> None:
    """A reading that is written twice was judged once."""
    first = (np.diff(records["time_ns"], prepend=-1) != 0) | (np.diff(records["value"], prepend=np.nan) != 0)
    copies = np.flatnonzero(~first)
    originals = np.flatnonzero(first)[first.cumsum()[copies] - 1]
    for name in ("verdict", "reason", "certainty", "corrected", "uncertainty", "correction"):
        records[name][copies] = records[name][originals]
