"""What the LoRaWAN network servers share: an uplink, and the object that a codec made of it."""

from typing import Any

from sentinel.formats.place import Place
from sentinel.formats.plain import walk
from sentinel.formats.producers.mapped import SENSECAP_UPLINK
from sentinel.formats.reasons import UNDECODED, Unusable
from sentinel.formats.repeats import Echo
from sentinel.formats.report import Report
from sentinel.formats.values import object_at

# What Dragino's codecs make of 0x7FFF, which a device sends for a socket with no probe in it.
# Later ones write "NULL".
_NO_PROBE = (327.67, "327.67")


def read_uplink(device: str, decoded: Any, time: Any, counter: Any, report: Report) -> None:
    if not isinstance(decoded, dict) or not decoded:
        raise Unusable(UNDECODED, "the uplink is raw bytes: give the device a codec on its network server")
    # A device that hears no acknowledgement sends the frame again, with the same counter.
    report.echo = Echo(0, counter)
    empty = [
        name
        for name, raw in decoded.items()
        if raw == "NULL" or (name.startswith("TempC") and raw in _NO_PROBE)
    ]
    report.skipped |= dict.fromkeys(empty, "no probe is plugged in")
    decoded = {name: raw for name, raw in decoded.items() if name not in empty}
    place = Place(device, report.stamp(time), numbered=True)
    if measurements := _sensecap_measurements(decoded):
        SENSECAP_UPLINK.read(measurements, report, place)
    else:
        walk(report, decoded, place)


def _sensecap_measurements(decoded: dict[str, Any]) -> list[dict[str, Any]]:
    """Some of Seeed's codecs wrap the messages in `data`, and some group them in lists."""
    messages = decoded.get("messages", object_at(decoded, "data").get("messages"))
    groups = messages if isinstance(messages, list) else []
    flat = [each for group in groups for each in (group if isinstance(group, list) else [group])]
    return [each for each in flat if isinstance(each, dict) and "measurementId" in each]
