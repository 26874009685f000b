"""Ruuvi Gateway: `ruuvi/GATEWAY/TAG` holds each advertisement, as hex and perhaps decoded."""

import re
import struct
from typing import Any

from sentinel.formats.place import Place
from sentinel.formats.plain import walk
from sentinel.formats.repeats import Echo
from sentinel.formats.report import Report
from sentinel.formats.values import bluetooth_address, name_of

TOPIC = re.compile(r"(?:.*/)?([0-9A-Fa-f:]{17})/gw_status")
# Ruuvi's manufacturer id, data format 5, and then temperature, humidity and pressure.
_FORMAT_5 = re.compile(r"FF990405([0-9A-F]{12})")


def claims(content: Any) -> bool:
    return isinstance(content, dict) and "gw_mac" in content and "data" in content


def read(found: re.Match[str], report: Report) -> None:
    report.availability(bluetooth_address(found[1]), report.content(), gateway=True)


def read_content(fields: dict[str, Any], report: Report) -> None:
    source = name_of(fields.get("id")) or report.message.topic.rpartition("/")[2]
    report.relayed_by(bluetooth_address(name_of(fields["gw_mac"]) or ""))
    report.echo = Echo()
    if "temperature" not in fields:
        fields = fields | _unpacked(name_of(fields["data"]) or "")
    # A tag that lacks a sensor says null. The voltage is its coin cell's.
    measured = {name: raw for name, raw in fields.items() if raw is not None and name != "voltage"}
    walk(report, measured, Place(bluetooth_address(source), strict=True, units={"pressure": "Pa"}))


def _unpacked(advertisement: str) -> dict[str, float | None]:
    if not (found := _FORMAT_5.search(advertisement.upper())):
        return {}
    temperature, humidity, pressure = struct.unpack(">hHH", bytes.fromhex(found[1]))
    return {
        "temperature": None if temperature == -0x8000 else temperature / 200,
        "humidity": None if humidity == 0xFFFF else humidity / 400,
        "pressure": None if pressure == 0xFFFF else pressure + 50_000,
    }
