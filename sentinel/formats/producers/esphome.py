"""ESPHome, and Home Assistant's statestream: `NODE/sensor/OBJECT_ID/state` is a bare value.

Its unit and role are declared in other messages, if at all.
"""

import re

from sentinel.formats.place import Place
from sentinel.formats.plain import read_plain, walk
from sentinel.formats.producers.home_assistant import STREAM_BASE
from sentinel.formats.report import Report

_OTHERS = (
    "binary_sensor|text_sensor|switch|light|fan|cover|climate|number|select|text|lock|valve|button|event|"
    "update|date|time|datetime|alarm_control_panel|input_[a-z]+|counter"
)
TOPIC = re.compile(
    rf"(?:esphome/)?(?P<node>.+)/(?:sensor/(?P<sensor>[^/]+)|(?:{_OTHERS})/[^/]+(?:/[^/]+)?)/state"
    r"|esphome/(?P<status>.+)/status"
)
_STREAMED = re.compile(STREAM_BASE)


def read(found: re.Match[str], report: Report) -> None:
    if found["status"]:
        report.availability(found["status"], report.text())
        return
    content = report.content()
    if isinstance(content, str) and _STREAMED.fullmatch(found["node"]):
        # From now on, the topics beside this one are known to be its attributes.
        report.context.declarations.amend(report.message.topic)
    if isinstance(content, dict) and not found["sensor"]:
        # A light's JSON, or else a native payload on a topic that only looks like one.
        walk(report, content, Place(report.message.topic, strict=True))
    elif not found["sensor"]:
        report.ignore("a control or a text, not a sensor")
    elif isinstance(content, str):
        _read_sensor(found["node"], found["sensor"], content, report)
    else:
        read_plain(report, content)


def _read_sensor(source: str, name: str, text: str, report: Report) -> None:
    unit, skip, quantity = report.declared()
    field, by_class = report.field(name, unit), report.field(quantity, unit)
    # People name a sensor after its room or its chip, which would leave it alone in its fleet.
    if not (field.known or field.wanted or field.skipped):
        named = report.context.vocabulary.within(name, unit)
        metric = named.metric if named and named.sensed else ""
        # The class `temperature` also covers a dew point, so a name that fits the class is the more exact.
        if (
            quantity
            and report.field(quantity).sensed
            and not (metric and report.field(name).dimension == by_class.dimension)
        ):
            metric = quantity
        if metric:
            source, name, unit = f"{source}/{name}", metric, unit or field.declared
    elif field.known and _STREAMED.fullmatch(source):
        # Entities called `temp` and `temperature` are two devices, where a node's sensors would be one's.
        source = f"{source}/{name}"
    report.add(source, name, text, unit=unit, skip=skip or (by_class.skipped if quantity else ""))
