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
        walk(report, content, Place(report.message.topic, wary=True))
    elif not found["sensor"]:
        report.ignore("a control or a text, not a sensor")
    elif isinstance(content, str):
        unit, skip = report.context.notes.recall(f"esphome {report.message.topic}") or ("", "")
        report.add(found["node"], found["sensor"], content, unit=unit, skip=skip)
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
    if "/sensor/" in topic and report.fits(topic, unit):
        report.context.notes.put(f"esphome {topic}", [unit, skip])
