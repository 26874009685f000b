"""A fault as one plain sentence."""

import math
from typing import NamedTuple

from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.reasons import (
    COLLUDING,
    DEVICE_ERROR,
    DRIFT,
    GAIN,
    INVERTED,
    NOISY,
    OFFSET,
    OUT_OF_RANGE,
    OVERFULL_BIN,
    SPIKES,
    STUCK,
)
from sentinel.streams.readings.sizes import amount, side, unit_of, with_unit
from sentinel.trust.machine import OPERATOR

# As a fault is now, and as it has been on the whole where that is said in another way.
_FAULTS = {
    OPERATOR: ("quarantined by an operator",),
    STUCK: ("stuck at {value}",),
    OFFSET: ("{size} {side} its peers",),
    DRIFT: ("drifting, now {size} {side} its peers", "drifting, on average {size} {side} its peers"),
    GAIN: (
        "moves {gain} times as far as its peers, now {size} {side} them",
        "moves {gain} times as far as its peers",
    ),
    INVERTED: ("moves against its peers, now {size} {side} them", "moves against its peers"),
    NOISY: ("noisy, by about ±{size}",),
    SPIKES: ("spikes of about {size}",),
    OUT_OF_RANGE: ("sends values outside the physical bounds",),
    DEVICE_ERROR: ("reports errors in place of values",),
    COLLUDING: (
        "{size} {side} its peers, together with {others} other sources",
        "{size} {side} its peers, together with others",
    ),
    OVERFULL_BIN: ("crowds an overfull bin, {size} {side} the fleet's level",),
}
OTHER_UNIT = "reads as its peers would in Fahrenheit"
_SHIFTS = (OFFSET, DRIFT, COLLUDING)
_SIZELESS = (OPERATOR, OUT_OF_RANGE, DEVICE_ERROR)
# A shift still shows in a reading that is out by this share of it.
_SHOWING_SHARE = 1 / 3
_LEAST_GAIN_ERROR = 0.1


class Described(NamedTuple):
    sentence: str
    size: float | None


def _filled(text: str, unit: str, size: float, value: float, gain: float, others: int = 0) -> str:
    return text.format(
        value=with_unit(value, unit, 8),
        size=with_unit(abs(size), unit),
        side=side(size),
        gain=amount(gain, 2),
        others=others,
    )


def fault_sentence(reason: int, unit: str, size: float, value: float, gain: float) -> Described:
    """A whole episode, from its typical size and gain. `value` is the one that it was stuck at."""
    reason = OFFSET if reason == GAIN and abs(gain - 1) < _LEAST_GAIN_ERROR else reason
    sentence = _filled(_FAULTS[reason][-1], unit, size, value, gain)
    return Described(sentence, None if reason in _SIZELESS or math.isnan(size) else float(size))


def fault_summary(fleet: Fleet, row: int) -> str:
    """A suspect or quarantined source just now. What its last reading does not bear out is in the past."""
    source, trust, unit = fleet.sources[row], fleet.table.trust[row], unit_of(fleet)
    reason, size, fault = int(trust["reason"]), float(trust["size"]), source.fault
    if source.evidence.other_unit and reason == GAIN:
        return f"reads {amount(source.sent, 4)}, as its peers would in Fahrenheit"
    if reason not in _FAULTS:
        return "departs from its peers"
    residual = float(source.seen.reading_residual)
    now = f"its last reading is {with_unit(abs(residual), unit)} {side(residual)} its peers"
    # As a fault ends, the latest votes give any diagnosis. Those before them tell what it was.
    was, extent = (int(fault.reason), float(fault.extent)) if fault.votes else (reason, size)
    if was in _SHIFTS and residual * extent < _SHOWING_SHARE * extent**2:
        return f"was {with_unit(abs(extent), unit)} {side(extent)} its peers; {now}"
    if was == STUCK and fault.votes and source.sent != fault.value:
        return f"was stuck at {with_unit(fault.value, unit, 8)}; {now}"
    if reason == GAIN and abs(fault.gain - 1) < _LEAST_GAIN_ERROR:
        reason = OFFSET
    if reason in (*_SHIFTS, GAIN, INVERTED) and residual * size < _SHOWING_SHARE * size**2:
        size = residual
    others = len(fleet.group(int(source.evidence.group))) - 1 if reason == COLLUDING else 0
    return _filled(_FAULTS[reason][0], unit, size, source.sent, fault.gain, others)
