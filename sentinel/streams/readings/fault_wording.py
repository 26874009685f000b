"""A fault as one plain sentence."""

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
from sentinel.streams.readings.sizes import amount, side, sized
from sentinel.trust.machine import OPERATOR

_FAULTS = {
    OPERATOR: "quarantined by an operator",
    STUCK: "stuck at {value}",
    OFFSET: "{size} {side} its peers",
    DRIFT: "drifting, now {size} {side} its peers",
    GAIN: "moves {gain} times as far as its peers, now {size} {side} them",
    INVERTED: "moves against its peers, now {size} {side} them",
    NOISY: "noisy, by about ±{size}",
    SPIKES: "spikes of about {size}",
    OUT_OF_RANGE: "sends values outside the physical bounds",
    DEVICE_ERROR: "reports errors in place of values",
    COLLUDING: "{size} {side} its peers, together with {others} other sources",
    OVERFULL_BIN: "crowds an overfull bin, {size} {side} the fleet's level",
}


def fault_summary(fleet: Fleet, row: int) -> str:
    source, trust = fleet.sources[row], fleet.table.trust[row]
    moments = source.parts.agreement
    gain = moments.covariance / moments.expected_variance if moments.expected_variance else 1.0
    if source.evidence.other_unit and trust["reason"] == GAIN:
        return f"reads {amount(source.sent, 4)}, as its peers would in Fahrenheit"
    return _FAULTS.get(int(trust["reason"]), "departs from its peers").format(
        value=sized(fleet, source.sent, 8),
        size=sized(fleet, abs(trust["size"])),
        side=side(trust["size"]),
        gain=amount(gain, 2),
        others=len(fleet.group(int(source.evidence.group))) - 1 if trust["reason"] == COLLUDING else 0,
    )
