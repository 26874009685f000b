"""Shelly Gen2 and later: a status for each component, and notifications of what changed in them."""

import re
from typing import Any

from sentinel.formats.repeats import Echo
from sentinel.formats.report import Report
from sentinel.formats.stamps import Stamp
from sentinel.formats.values import name_of

TOPIC = re.compile(
    r"(?:shellies/)?(.+?)/(?:status/([a-z]\w*:\d+|sys|wifi|cloud|mqtt|ble|eth|ws|\w+_ui|bthome|matter|modbus)"
    r"|(events/rpc)|rpc|(online))"
)
_MEASURED = ("pf", "percent", "xpercent")
_SENSORS = {"temperature": "tC", "humidity": "rh", "illuminance": "lux", "voltmeter": "voltage"}
# A virtual number is a setting, and a BTHome value does not say what it is of, which may be a battery.
_UNJUDGED = ("devicepower", "number", "bthomesensor")


def claims(content: Any) -> bool:
    return isinstance(content, dict) and {"sys", "mqtt", "cloud"} <= content.keys()


def read(found: re.Match[str], report: Report) -> None:
    prefix = found[1]
    if found[3]:
        _read_notification(prefix, report.fields(), report)
    elif found[2]:
        _read_components(_device(prefix, report), {found[2]: report.fields()}, None, report)
    elif found[4]:
        report.availability(_device(prefix, report), report.content(), truth=True)
    else:
        report.ignore("a command, or its response")


def read_content(components: dict[str, Any], report: Report) -> None:
    prefix = report.message.topic.removeprefix("shellies/").removesuffix("/status")
    _read_components(_device(prefix, report), components, None, report)


def _device(prefix: str, report: Report) -> str:
    """The prefix is the device's id unless the user has changed it. Only notifications say both."""
    return report.context.notes.recall(f"shelly id {prefix}") or prefix


def _read_notification(prefix: str, frame: dict[str, Any], report: Report) -> None:
    device, components = name_of(frame.get("src")) or prefix, frame.get("params")
    if frame.get("method") not in ("NotifyStatus", "NotifyFullStatus") or not isinstance(components, dict):
        report.ignore("an event, not a status")
    if device != _device(prefix, report) and report.fits(device):
        report.context.notes.put(f"shelly id {prefix}", device)
    _read_components(device, components, report.stamp(components.get("ts")), report)


def _read_components(device: str, components: dict[str, Any], stamp: Stamp | None, report: Report) -> None:
    # A change comes both as a notification and as a status.
    report.echo = Echo()
    for component, fields in components.items():
        if not isinstance(fields, dict) or not report.fits(component):
            continue
        kind, numbered, _ = component.partition(":")
        source = f"{device}/{component}"
        if kind in _SENSORS and fields.get("errors"):
            report.fault(source, _SENSORS[kind], stamp)
            continue
        for key, raw in fields.items():
            if key == "temperature" and isinstance(raw, dict):
                report.add(source, "device_temperature", raw.get("tC"), stamp)
            elif key == "current_C":
                report.add(source, "tC", raw, stamp)
            elif kind == "em" and key[:2] in ("a_", "b_", "c_", "n_"):
                # The neutral is null on a meter with no clamp for it.
                if raw is not None or key[0] != "n":
                    _add(f"{source}/{key[0]}", key[2:], raw, stamp, report)
            elif numbered and kind not in _UNJUDGED and not key.startswith("total_"):
                _add(source, key, raw, stamp, report)
            else:
                report.add(source, key, raw, stamp, skip="housekeeping")


def _add(source: str, name: str, raw: Any, stamp: Stamp | None, report: Report) -> None:
    report.add(source, name, raw, stamp, skip="" if name in _MEASURED else report.doubt(name))
