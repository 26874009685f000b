"""Shelly Gen1: bare values under `shellies/ID/`, with the channel in the topic."""

import re

from sentinel.formats.plain import read_bare
from sentinel.formats.reasons import REPEAT, Unusable
from sentinel.formats.report import Report
from sentinel.formats.values import name_of, parse_quantity

TOPIC = re.compile(r"shellies/([^/]+)(?:/(.+))?")
_PROBES = {"ext_temperatures": "tC", "ext_humidities": "hum"}
_MEASURED = ("pf", "concentration", "tilt")
_INVALID = 999


def read(found: re.Match[str], report: Report) -> None:
    device, path = found[1], found[2] or ""
    part, _, name = path.rpartition("/")
    if path == "online":
        report.availability(device, report.text(), truth=True)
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
    elif path:
        source = device if part in ("", "sensor") else f"{device}/{part}"
        report.add(source, name, report.text(), skip="" if name in _MEASURED else report.doubt(name))


def _read_probes(device: str, field: str, report: Report) -> None:
    for probe in report.fields().values():
        if isinstance(probe, dict) and field in probe and (hardware_id := name_of(probe.get("hwID"))):
            report.context.notes.put(f"shelly probes {device}", True)
            _add_probe(f"{device}/{hardware_id}", field, probe[field], report)


def _add_probe(source: str, name: str, raw: object, report: Report) -> None:
    if parse_quantity(raw) == (_INVALID, ""):
        report.fault(source, name)
    else:
        report.add(source, name, raw)
