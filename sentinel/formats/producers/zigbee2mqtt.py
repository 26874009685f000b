"""Zigbee2MQTT: `BASE/NAME` carries all that the bridge has cached of a device, whatever caused it."""

import re
from typing import Any
from zlib import crc32

from sentinel.formats.keys import keys_of
from sentinel.formats.place import Place
from sentinel.formats.plain import read_bare, read_plain, take, walk
from sentinel.formats.producers.zigbee2mqtt_devices import read_devices, read_rename, source_of
from sentinel.formats.repeats import ECHO_NS, Echo
from sentinel.formats.report import Report
from sentinel.formats.stamps import LATEST_NS
from sentinel.records import SECOND_NS

# Any base topic can be configured, so another is learned from the bridge's state or a link quality.
TOPIC = re.compile(r"((?:[^/]*/)*?(?:zigbee2mqtt|z2m)[^/]*)/(.+)|(.+?)/(bridge/.+)|.+/.+/availability")
# A value that rides along with other news is cached, but must count now and then to show a stuck sensor.
_CACHED_NS = 600 * SECOND_NS
# A bridge that starts publishes its whole cache, dead devices included.
_STARTING_NS = 30 * SECOND_NS
_ALWAYS_CHANGING = ("linkquality", "last_seen", "elapsed")
# A meter's channel or phase. Elsewhere the `a` of `current_a` would be amperes.
_PHASE = re.compile(r"(power|current|voltage)_(?:phase_)?([abc])")


def claims(content: Any) -> bool:
    return isinstance(content, dict) and "linkquality" in content


def read(found: re.Match[str], report: Report) -> None:
    base = found[1] or _learned_base(report)
    if not base and found[4] == "bridge/state" and report.availability(found[3], report.content(), True):
        report.relayed_by(found[3], remember=True)
    elif not base and found[4] == "bridge/devices" and b'"ieee_address"' in report.message.payload:
        # Retained messages come in any order, so the list may be the first sign of a bridge.
        report.relayed_by(found[3], remember=True)
        read_devices(found[3], report)
    elif not base:
        read_plain(report, report.content())
    elif (name := report.message.topic[len(base) + 1 :]) == "bridge/state":
        report.availability(base, report.content(), gateway=True)
        if not report.message.retain:
            report.context.notes.put(f"zigbee2mqtt started {base}", report.message.arrived_ns)
    elif name == "bridge/devices":
        read_devices(base, report)
    elif name == "bridge/response/device/rename":
        read_rename(base, report.fields(), report)
    elif name.startswith("bridge/"):
        report.ignore("the bridge's own business")
    elif re.search("/[sg]et/", name):
        report.ignore("a command")
    elif name.endswith("/availability"):
        report.gateway = base
        report.availability(source_of(base, name.removesuffix("/availability"), report), report.content())
    else:
        _read_state(base, name, report.content(), report)


def read_content(fields: dict[str, Any], report: Report) -> None:
    topic = report.message.topic
    base = _learned_base(report) or topic.partition("/")[0]
    _read_state(base, topic[len(base) + 1 :] or topic, fields, report)
    report.relayed_by(base, remember=True)


def _learned_base(report: Report) -> str:
    base = report.message.topic
    while base := base.rpartition("/")[0]:
        if report.is_gateway(base):
            break
    return base


def _read_state(base: str, name: str, content: Any, report: Report) -> None:
    report.gateway, report.echo = base, Echo()
    if isinstance(content, str) and "/" in name:
        # With `output: attribute`, each field has a topic.
        device, _, field = name.rpartition("/")
        millivolts = field == "voltage" and content.isdigit() and len(content) == 4
        skip = "battery" if millivolts else report.doubt(field)
        declared = report.context.declarations.of(f"{base}/{device}", field)
        read_bare(report, source_of(base, device, report), field, content, skip, declared)
    elif isinstance(content, dict):
        # A unit here is the display's: those of the values are in the device list.
        name, units = source_of(base, name, report), keys_of(content).units
        fields = {key: raw for key, raw in content.items() if key not in units or isinstance(raw, dict)}
        if "illuminance_lux" in fields:
            fields.pop("illuminance", None)
        if type(fields.get("voltage")) is int and fields["voltage"] >= 1000:
            fields["battery_voltage"] = fields.pop("voltage")
        report.echo = Echo(_cached_ns(base, name, fields, report))
        for phase in filter(None, [_PHASE.fullmatch(key) for key in fields]):
            place = Place(f"{name}/{phase[2]}", report.stamp(fields.get("last_seen")))
            take(report, phase[1], fields.pop(phase[0]), place, declared=report.declared(phase[0]))
        walk(report, fields, Place(name, numbered=True, strict=True))


def _cached_ns(base: str, name: str, fields: dict[str, Any], report: Report) -> int:
    """For how long an unchanged value of this message is only the cache's."""
    notes = report.context.notes
    news = crc32(b"%a" % [(key, raw) for key, raw in fields.items() if key not in _ALWAYS_CHANGING])
    key = f"zigbee2mqtt state {base}/{name}"
    changed = notes.get(key) != news
    notes.put(key, news)
    started_ns = notes.get(f"zigbee2mqtt started {base}")
    if started_ns is not None and report.message.arrived_ns - started_ns < _STARTING_NS:
        return LATEST_NS
    return _CACHED_NS if changed else ECHO_NS
