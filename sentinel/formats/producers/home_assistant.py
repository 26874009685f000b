"""Messages that describe another topic: Home Assistant's discovery and statestream, and a sibling's unit."""

import re
from typing import Any

from sentinel.formats.declarations import WHOLE, Declared
from sentinel.formats.plain import read_plain
from sentinel.formats.report import Report
from sentinel.formats.values import name_of
from sentinel.quantities.numbers import parse_quantity

# Statestream's base topic is free. Under any but these, only the attributes that Sentinel knows are told.
STREAM_BASE = r"(?:.*/)?(?:homeassistant|hass|ha|[^/]*statestream[^/]*)"
_ATTRIBUTES = "device_class|state_class|friendly_name|last_updated|last_changed|icon|attribution"
TOPIC = re.compile(
    r"(?P<discovery>homeassistant/sensor/[^/]+(?:/[^/]+)?/config)"
    r"|(?P<subject>.+)[/_](?P<unit>\$?units?|uom|unit_of_measurement)"
    rf"|(?P<entity>.+/sensor/[^/]+(?=/(?:{_ATTRIBUTES})$)|{STREAM_BASE}/[a-z_]+/\w+)/(?!config$)(?P<attribute>[^/]+)"
)
# A template that only picks a value. One that computes changes the unit.
_TEMPLATE = re.compile(
    r"\{\{ *(?:value|value_json\.(\w+)|value_json\[['\"]([^'\"]+)['\"]\])"
    r"(?: *\| *(?:float|int|round|is_defined|default)(?:\([^()]*\))?)* *\}\}"
)


def read(found: re.Match[str], report: Report) -> None:
    content, attribute, state = report.content(), found["attribute"], f"{found['entity']}/state"
    text, declarations = content if isinstance(content, str) else "", report.context.declarations
    if found["discovery"]:
        _discover(report.fields(), report)
    elif found["unit"] and text and not parse_quantity(text):
        declare_unit(found["subject"], text, report)
    elif attribute == "device_class" and report.fits(text):
        declarations.amend(state, quantity=text)
    elif attribute == "state_class":
        declarations.amend(state, skip=_why_total(text))
    elif attribute == "state" and text and not parse_quantity(text):
        declarations.amend(state)
    elif not attribute or not (re.fullmatch(_ATTRIBUTES, attribute) or declarations.cover(state)):
        # People publish their own values under these topics too.
        read_plain(report, content)
        return
    report.ignore("an announcement, an attribute, or an entity that is no sensor")


def declare_unit(subject: str, unit: str, report: Report) -> None:
    for topic in (subject, f"{subject}/state", f"{subject}/value") if report.fits(unit) else ():
        report.context.declarations.amend(topic, unit=unit)


def _why_total(state_class: str) -> str | None:
    return "a running total" if state_class.startswith("total") else None


def _discover(config: dict[str, Any], report: Report) -> None:
    def setting(short: str, long: str) -> str:
        return name_of(config.get(short, config.get(long))) or ""

    topic = setting("stat_t", "state_topic").replace("~", setting("~", "~"), 1)
    picked = _TEMPLATE.fullmatch(setting("val_tpl", "value_template").strip() or "{{ value }}")
    if not topic or not picked:
        return
    key, quantity = picked[1] or picked[2] or WHOLE, setting("dev_cla", "device_class")
    skip = _why_total(setting("stat_cla", "state_class"))
    if quantity and report.field(quantity).skipped:
        skip = report.field(quantity).skipped
    elif key == WHOLE and setting("ent_cat", "entity_category"):
        skip = "housekeeping"
    elif key != WHOLE:
        # Bridges call a plug's voltage a diagnostic here. Their own device lists know better.
        skip = skip or report.context.declarations.of(topic, key).skip
    declared = Declared(setting("unit_of_meas", "unit_of_measurement"), skip, quantity)
    report.declare(topic, WHOLE if key == "value" else key, declared)
