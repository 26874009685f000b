"""Shelly Gen1: bare values under `shellies/ID/`, with the channel in the topic."""

import re
from typing import Any

from sentinel.formats.plain import read_bare
from sentinel.formats.reasons import REPEAT, Unusable
from sentinel.formats.report import Report
from sentinel.formats.values import name_of, object_at
from sentinel.quantities.numbers import parse_quantity

TOPIC = re.compile(r"shellies/([^/]+)(?:/(.+))?")
_PROBES = {"ext_temperatures": "tC", "ext_humidities": "hum"}
_MEASURED = ("pf", "concentration", "tilt")
# Alarm flags and limits, whose names look like measurements.
_ALARMS = ("overtemperature", "overpower_value")
_INVALID = 999


def read(found: re.Match[str], report: Report) -> None:
    device, path = found[1], found[2] or ""
    part, _, name = path.rpartition("/")
    if path == "online":
        report.availability(device, report.text(), truth=True)
    elif path in ("status", "info"):
        _read_status(device, report.fields(), path == "status", report)
    elif path in _PROBES:
        _read_probes(device, _PROBES[path], report)
    elif part in ("ext_temperature", "ext_humidity"):
        if report.context.notes.recall(f"shelly probes {device}"):
            raise Unusable(REPEAT, "the device also names this probe by its hardware id")
        _add_probe(f"{device}/{name}", part.removeprefix("ext_"), report.text(), report)
    elif path.startswith("ext_temperature") or path == "temperature_f":
        raise Unusable(REPEAT, "the device also sends this in °C")
    elif path == "temperature":
        report.add(device, "device_temperature", report.text())
    elif part == "adc":
        read_bare(report, f"{device}/{path}", "voltage", report.text())
    elif path == "sensor/temperature":
        scale = report.context.notes.recall(f"shelly scale {device}") or ""
        _add_probe(device, name, report.text(), report, scale)
    elif name in _ALARMS or (name in ("tilt", "lux") and report.text() == "-1"):
        report.ignore("an alarm's flag or limit, or a sensor that is switched off")
    elif path:
        source = device if part in ("", "sensor") else f"{device}/{part}"
        report.add(source, name, report.text(), skip="" if name in _MEASURED else report.doubt(name))


def _read_status(device: str, fields: dict[str, Any], is_news: bool, report: Report) -> None:
    """Valves and motion sensors have only `status`. `info` restates other topics, but names their scale."""
    air = object_at(fields, "tmp")
    if (scale := air.get("units")) in ("C", "F"):
        report.context.notes.put(f"shelly scale {device}", scale)
    if not is_news:
        report.ignore("a summary of what the device sends on other topics")
    if air.get("is_valid") is False:
        report.fault(device, "temperature")
    elif "value" in air:
        _add_probe(device, "temperature", air["value"], report, name_of(scale) or "")
    if "lux" in fields:
        report.add(device, "lux", fields["lux"])


def _read_probes(device: str, field: str, report: Report) -> None:
    for probe in report.fields().values():
        if isinstance(probe, dict) and field in probe and (hardware_id := name_of(probe.get("hwID"))):
            report.context.notes.put(f"shelly probes {device}", True)
            _add_probe(f"{device}/{hardware_id}", field, probe[field], report)


def _add_probe(source: str, name: str, raw: object, report: Report, scale: str = "") -> None:
    if parse_quantity(raw) == (_INVALID, ""):
        report.fault(source, name)
    else:
        report.add(source, name, raw, unit=scale)
