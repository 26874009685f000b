"""The faults that a standing order or a true event rules out for a reading: a bit for each of `FAULTS`."""

from sentinel.stats.compiled import inner
from sentinel.streams.readings.instrument import sides_with_instruments
from sentinel.streams.readings.reasons import DRIFT, FAULTS, GAIN, INVERTED, NOISY, OFFSET, SPIKES, STUCK
from sentinel.streams.readings.state import FAMILIES, FleetState, Source
from sentinel.streams.readings.unusual import is_event


def _bits(*reasons: int) -> int:
    return sum(1 << (reason - STUCK) for reason in reasons)


_SHIFTS, _ROUGHNESS, _STUCK = _bits(OFFSET, DRIFT, GAIN, INVERTED), _bits(NOISY, SPIKES), _bits(STUCK)
_ALL_BUT_STUCK = (1 << len(FAULTS)) - 1 - _STUCK
_SHIFT_FAMILY, _ROUGH_FAMILY, _STUCK_FAMILY = range(FAMILIES)
# An episode's like may go this many times as far, and so many units more.
_REACH, _MARGIN_UNITS = 1.5, 2.0


def family_of(reason: int) -> int:
    return _STUCK_FAMILY if reason == STUCK else _ROUGH_FAMILY if reason in (NOISY, SPIKES) else _SHIFT_FAMILY


@inner
def _is_like(source: Source, family: int) -> bool:
    accepted, seen = source.accepted, source.seen
    # Measured from where it then lay, since it may have been learned in its new place.
    error, margin = seen.reading_residual + seen.fit.place[0] - accepted.place, _MARGIN_UNITS * seen.unit
    low, high = _REACH * accepted.low[family] - margin, _REACH * accepted.high[family] + margin
    return bool(accepted.known[family] and low <= error <= high)


@inner
def excused_faults(fleet: FleetState, source: Source) -> int:
    if source.instrument:
        return _ALL_BUT_STUCK
    shifts = _is_like(source, _SHIFT_FAMILY) or sides_with_instruments(fleet, source) or is_event(source)
    # While a source repeats itself it also leaves its peers, which the model may call a shift.
    stuck = source.seen.reading == source.seen.value and _is_like(source, _STUCK_FAMILY)
    return _SHIFTS * (shifts or stuck) | _STUCK * stuck | _ROUGHNESS * _is_like(source, _ROUGH_FAMILY)
