"""ESPHome: `NODE/sensor/OBJECT_ID/state` is a bare value. Its unit and role come by discovery, if at all."""

import re
from typing import Any

from sentinel.formats.plain import Place, read_plain, walk
from sentinel.formats.report import Report
from sentinel.formats.values import name_of

_OTHERS = (
    "binary_sensor|text_sensor|switch|light|fan|cover|climate|number|select|text|lock|valve|button|event|"
    "update|date|time|datetime|alarm_control_panel"
)
TOPIC = re.compile(
    rf"(?:esphome/)?(?P<node>.+)/(?:sensor/(?P<sensor>[^/]+)|(?:{_OTHERS})/[^/]+(?:/[^/]+)?)/state"
    r"|esphome/(?P<status>.+)/status|(?P<discovery>homeassistant/sensor/[^/]+/[^/]+/config)"
)


def read(found: re.Match[str], report: Report) -> None:
    if found["discovery"]:
        _learn(report.fields(), report)
        report.ignore("an announcement")
    elif found["status"]:
        report.availability(found["status"], report.text())
    elif isinstance(content := report.content(), dict) and not found["sensor"]:
        # A light's JSON, or else a native payload on a topic that only looks like one.
        walk(report, content, Place(report.message.topic, strict=True))
    elif not found["sensor"]:
        report.ignore("a control or a text, not a sensor")
    elif isinstance(content, str):
        source, name = found["node"], found["sensor"]
        unit, skip, quantity = report.context.notes.recall(f"esphome {report.message.topic}") or ("", "", "")
        field = report.field(name)
        # People name a sensor after its room or its chip, which would leave it alone in its fleet.
        if report.field(quantity).known and not (field.known or field.wanted or field.skipped):
            source, name = f"{source}/{name}", quantity
        report.add(source, name, content, unit=unit, skip=skip)
    else:
        read_plain(report, content)


def _learn(config: dict[str, Any], report: Report) -> None:
    def setting(short: str, long: str) -> str:
        return name_of(config.get(short, config.get(long))) or ""

    topic, unit = setting("stat_t", "state_topic"), setting("unit_of_meas", "unit_of_measurement")
    skip = ""
    if setting("ent_cat", "entity_category"):
        skip = "housekeeping"
    elif setting("stat_cla", "state_class").startswith("total"):
        skip = "a running total"
    quantity = setting("dev_cla", "device_class")
    if "/sensor/" in topic and report.fits(topic, unit, quantity):
        report.context.notes.put(f"esphome {topic}", [unit, skip, quantity])
