"""What the LoRaWAN network servers share: an uplink, and the object that a codec made of it."""

from typing import Any

from sentinel.formats.plain import Place, walk
from sentinel.formats.reasons import UNDECODED, Unusable
from sentinel.formats.repeats import Echo
from sentinel.formats.report import Report

# What Dragino's codecs make of 0x7FFF, which a device sends for a socket with no probe in it.
_NO_PROBE = (327.67, "327.67")


def read_uplink(device: str, decoded: Any, time: Any, counter: Any, report: Report) -> None:
    if not isinstance(decoded, dict) or not decoded:
        raise Unusable(UNDECODED, "the uplink is raw bytes: give the device a codec on its network server")
    # A device that hears no acknowledgement sends the frame again, with the same counter.
    report.echo = Echo(0, counter)
    empty = [name for name, raw in decoded.items() if name.startswith("TempC") and raw in _NO_PROBE]
    report.skipped |= dict.fromkeys(empty, "no probe is plugged in")
    decoded = {name: raw for name, raw in decoded.items() if name not in empty}
    walk(report, decoded, Place(device, report.stamp(time), numbered=True))
