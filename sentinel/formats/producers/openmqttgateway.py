"""OpenMQTTGateway and Theengs Gateway: `GATEWAY/BTtoMQTT/MAC`, and the gateway's other modules."""

import re
from typing import Any

from sentinel.formats.place import Place
from sentinel.formats.plain import take, walk
from sentinel.formats.producers import rtl_433
from sentinel.formats.repeats import Echo
from sentinel.formats.report import Report
from sentinel.formats.values import bluetooth_address, name_of

TOPIC = re.compile(r"(.+?)/(\w+)toMQTT(?:/(.*))?|(.*(?i:omg|gateway|theengs)[^/]*)/LWT")
_WIRED = ("CLIMA", "ADC", "LIGHT")


def claims(content: Any) -> bool:
    return isinstance(content, dict) and {"id", "rssi", "distance", "mac_type"} <= content.keys()


def read(found: re.Match[str], report: Report) -> None:
    if found[4]:
        # Tasmota's last will has the same last level, and a capital.
        if report.text()[:1].isupper():
            report.availability(re.sub("^tele/|/tele$", "", found[4]), report.text())
        else:
            report.availability(found[4], report.text(), gateway=True)
        return
    gateway, module, path = found[1], found[2], found[3] or ""
    report.relayed_by(gateway, remember=True)
    content = report.content()
    if module == "RTL_433" and isinstance(content, dict):
        rtl_433.read_content(content, report)
    elif module in ("BT", "LORA"):
        address, _, field = path.partition("/")
        _read_device(address, content if isinstance(content, dict) else {field: content}, report)
    elif module in _WIRED and isinstance(content, dict):
        part = name_of(content.get("addr")) or path or module
        walk(report, content, Place(f"{gateway.rpartition('/')[2]}/{part}"))
    else:
        report.ignore("the gateway's own state, or a remote control")


def read_content(fields: dict[str, Any], report: Report) -> None:
    """The presence topic repeats what was heard."""
    _read_device("", fields, report)


def _read_device(address: str, fields: dict[str, Any], report: Report) -> None:
    source = bluetooth_address(name_of(fields.get("id")) or address)
    if not source:
        report.ignore("the gateway's settings")
    report.echo = Echo()
    place = Place(
        source, report.stamp(fields.get("unixtime", fields.get("UTCtime"))), numbered=True, strict=True
    )
    if fields.get("type") == "TIRE" or fields.get("model_id") == "TPMS":
        place = place._replace(skip=rtl_433.TYRE)
    for key, raw in fields.items():
        # `volt` is the battery's, except on a plug that meters its load.
        name = "voltage" if key == "volt" and "power" in fields else key
        # Distance is a guess from the signal's strength, made for every phone that passes.
        take(report, name, raw, place._replace(skip="radio") if name == "distance" else place)
