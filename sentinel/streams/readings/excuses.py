"""The faults that an operator's standing orders rule out for a reading, as one bit for each of `FAULTS`."""

from sentinel.stats.compiled import inner
from sentinel.streams.readings.instrument import sides_with_instruments
from sentinel.streams.readings.reasons import DRIFT, FAULTS, GAIN, INVERTED, NOISY, OFFSET, SPIKES, STUCK
from sentinel.streams.readings.state import FleetState, Source


def _bits(*reasons: int) -> int:
    return sum(1 << (reason - STUCK) for reason in reasons)


_SHIFTS, _ROUGHNESS, _STUCK = _bits(OFFSET, DRIFT, GAIN, INVERTED), _bits(NOISY, SPIKES), _bits(STUCK)
_ALL_BUT_STUCK = (1 << len(FAULTS)) - 1 - _STUCK
# An episode's like may go this many times as far, and so many units more.
_REACH, _MARGIN_UNITS = 1.5, 2.0


def faults_like(reason: int) -> int:
    """What the model may call the like of an episode. A stuck source also leaves its peers."""
    return _ROUGHNESS if reason in (NOISY, SPIKES) else _SHIFTS | _STUCK * (reason == STUCK)


@inner
def excused_faults(fleet: FleetState, source: Source) -> int:
    if source.instrument:
        return _ALL_BUT_STUCK
    accepted, seen = source.accepted, source.seen
    # Measured from where it then lay, since it may have been learned in its new place.
    error, margin = seen.reading_residual + seen.fit.place[0] - accepted.place, _MARGIN_UNITS * seen.unit
    alike = _REACH * accepted.low - margin <= error <= _REACH * accepted.high + margin
    return (accepted.faults if alike else 0) | (_SHIFTS if sides_with_instruments(fleet, source) else 0)
