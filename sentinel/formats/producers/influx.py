"""InfluxDB line protocol: `measurement,tag=value field=value timestamp`, any number of lines.

Telegraf's JSON holds the same points, and they get the same names.
"""

import re
from typing import Any

from sentinel.formats.keys import is_bad
from sentinel.formats.payload import too_many_fields
from sentinel.formats.reasons import MALFORMED
from sentinel.formats.report import Report
from sentinel.formats.values import name_of, object_at
from sentinel.quantities.numbers import parse_quantity
from sentinel.quantities.units import unit_named

_NAME = r"(?:[^,= \\\n]|\\.)++"
_MEASUREMENT = r"(?:[^, \\\n]|\\.)++"
_VALUE = r'"(?:[^"\\]|\\.)*+"|[^, "]++'
_PAIR = re.compile(rf"({_NAME})=({_VALUE})")
_TAG = re.compile(rf",({_NAME})=({_MEASUREMENT})")
_LINE = re.compile(
    rf"({_MEASUREMENT})((?:,{_NAME}={_MEASUREMENT})*+) ++"
    rf"({_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)(?: ++(-?\d{{1,19}}))?"
)
# Enough of a line to tell it from prose, so that a broken line is malformed and not just unknown.
_BEGINNING = re.compile(rf"^[ \t]*+(?![#\"\x1b])(?:[^ \\\n]|\\.)++ {_NAME}=", re.MULTILINE)
_NUMBER = re.compile(
    r"([-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:e[-+]?\d++)?|[-+]?(?:nan|inf))|([-+]?\d++)[iu]", re.IGNORECASE
)
_NOT_NUMBER = re.compile(r'".*"|t|true|f|false', re.IGNORECASE)


def claims(content: Any) -> bool:
    if isinstance(content, str):
        return _BEGINNING.search(content) is not None
    if isinstance(content, dict) and isinstance(content.get("metrics"), list):
        content = content["metrics"]
    first = content[0] if isinstance(content, list) and content else content
    return (
        isinstance(first, dict) and isinstance(first.get("fields"), dict) and {"name", "tags"} <= first.keys()
    )


def read_content(content: Any, report: Report) -> None:
    if isinstance(content, str):
        _read_lines(content, report)
        return
    report.producer = "telegraf"
    points = content.get("metrics") if isinstance(content, dict) else content
    for point in points if isinstance(points, list) else [content]:
        if isinstance(point, dict) and (measurement := name_of(point.get("name"))):
            tags = {key: tag for key, raw in object_at(point, "tags").items() if (tag := name_of(raw))}
            _read_point(measurement, tags, object_at(point, "fields"), point.get("timestamp"), report)
        else:
            report.note(MALFORMED, "a point has no name")


def _read_lines(text: str, report: Report) -> None:
    limits = report.context.limits
    lines = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]
    fields = 0
    for number, line in enumerate(lines, 1):
        found = _LINE.fullmatch(line)
        pairs = _PAIR.findall(found[3]) if found else []
        fields += len(pairs) or 1
        if fields > limits.max_fields:
            raise too_many_fields(limits)
        if found and all(_NUMBER.fullmatch(raw) or _NOT_NUMBER.fullmatch(raw) for _, raw in pairs):
            tags = {_unescaped(key): _unescaped(value) for key, value in _TAG.findall(found[2])}
            numbers = {_unescaped(key): _NUMBER.fullmatch(raw) for key, raw in pairs}
            values = {name: each[1] or each[2] if each else False for name, each in numbers.items()}
            _read_point(_unescaped(found[1]), tags, values, found[4], report)
        else:
            report.note(MALFORMED, f"point {number} is not valid line protocol")


def _read_point(
    measurement: str, tags: dict[str, str], values: dict[str, Any], time: Any, report: Report
) -> None:
    stamp, unit = report.stamp(time), tags.pop("unit", "")
    # A mark that changes with the value names no other device.
    failed = is_bad(tags.pop("quality", None)) or is_bad(values.get("Quality", values.get("quality")))
    device = "/".join(tags[key] for key in sorted(tags))
    # Without tags, only the topic tells one device from another.
    source = f"{measurement}/{device}" if device else f"{report.message.topic}/{measurement}"
    for name, raw in values.items():
        value = None if failed and parse_quantity(raw) else raw
        if name != "value":
            dimension = report.field(name).dimension
            fits = report.field(name, unit).dimension == dimension if dimension else len(values) == 1
            report.add(source, name, value, stamp, unit if fits else "")
        elif (named := unit_named(measurement)) and named.symbol == measurement:
            # Home Assistant names a measurement after its unit.
            report.add(device or report.message.topic, "value", value, stamp, measurement)
        else:
            report.add(device or report.message.topic, measurement, value, stamp, unit)


def _unescaped(text: str) -> str:
    return re.sub(r"\\([,= \\])", r"\1", text) if "\\" in text else text
