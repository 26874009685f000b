"""What a Zigbee2MQTT bridge tells of its devices: what each field is, and who has been renamed."""

import re
from typing import Any

import msgspec

from sentinel.formats.declarations import Declared
from sentinel.formats.reasons import MALFORMED, Unusable
from sentinel.formats.report import Report
from sentinel.formats.values import name_of, object_at

_SETTABLE = 2
# A device goes by its address until someone names it, and nobody wants to keep that.
_UNNAMED = re.compile(r"0x[0-9a-f]{16}")


class _Feature(msgspec.Struct):
    type: str = ""
    property: str | None = None
    access: int = 0
    unit: str | None = None
    category: str | None = None


class _Expose(_Feature):
    features: list[_Feature] = []


class _Definition(msgspec.Struct):
    exposes: list[_Expose] = []


class _Device(msgspec.Struct):
    ieee_address: str
    friendly_name: str
    definition: _Definition | None = None


# The list has far more fields than `max_fields` allows. This builds only those that are needed.
_decode_devices = msgspec.json.Decoder(list[_Device]).decode


def source_of(base: str, name: str, report: Report) -> str:
    """The name that holds a device's history."""
    source: str = report.context.notes.recall(f"zigbee2mqtt name {base}/{name}") or name
    return source


def read_rename(base: str, response: dict[str, Any], report: Report) -> None:
    old, new = (name_of(object_at(response, "data").get(key)) for key in ("from", "to"))
    if (
        response.get("status") == "ok"
        and old
        and new
        and report.fits(old, new)
        and not _UNNAMED.fullmatch(old)
    ):
        report.context.notes.put(f"zigbee2mqtt name {base}/{new}", source_of(base, old, report))


def read_devices(base: str, report: Report) -> None:
    try:
        listed = _decode_devices(report.message.payload)
    except (ValueError, RecursionError) as error:
        raise Unusable(MALFORMED, f"the payload is no list of devices ({error})") from None
    devices = [each for each in listed if report.fits(f"{each.friendly_name} ({each.ieee_address})")]
    _follow_names(base, devices, report)
    for device in devices:
        for expose in device.definition.exposes if device.definition else ():
            for feature in expose.features or [expose]:
                if feature.type == "numeric" and feature.property:
                    declared = Declared(feature.unit or "", _why_skipped(feature, feature is expose))
                    report.declare(f"{base}/{device.friendly_name}", feature.property, declared)


def _follow_names(base: str, devices: list[_Device], report: Report) -> None:
    notes = report.context.notes
    kept = {
        each.ieee_address: notes.get(f"zigbee2mqtt address {base}/{each.ieee_address}") for each in devices
    }
    taken = set(kept.values())
    for device in devices:
        address, name = device.ieee_address, device.friendly_name
        if _UNNAMED.fullmatch(name) and not kept[address]:
            continue
        # A renamed device still holds its first name, so a newcomer that is given it needs another.
        free = (each for each in (source_of(base, name, report), name) if each not in taken)
        source = kept[address] or next(free, f"{name} ({address})")
        taken.add(source)
        notes.put(f"zigbee2mqtt address {base}/{address}", source)
        notes.put(f"zigbee2mqtt name {base}/{name}", source)


def _why_skipped(feature: _Feature, alone: bool) -> str | None:
    """The features of a cover, a light or a thermostat are mostly its state, so there the name decides."""
    name = feature.property or ""
    # Some definitions call a thermostat's own reading settable.
    if feature.category == "config" or (feature.access & _SETTABLE and name != "local_temperature"):
        return "a setting"
    if feature.category == "diagnostic":
        return "housekeeping"
    return "" if alone and feature.unit and not name.startswith("action") else None
