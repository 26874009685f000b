"""InfluxDB line protocol: `measurement,tag=value field=value timestamp`, any number of lines."""

import re
from typing import Any

from sentinel.formats.payload import too_many_fields
from sentinel.formats.reasons import MALFORMED
from sentinel.formats.report import Report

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
    return isinstance(content, str) and _BEGINNING.search(content) is not None


def read_content(text: str, report: Report) -> None:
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
            _read_point(found, pairs, report)
        else:
            report.note(MALFORMED, f"point {number} is not valid line protocol")


def _read_point(found: re.Match[str], pairs: list[tuple[str, str]], report: Report) -> None:
    measurement, stamp = _unescaped(found[1]), report.stamp(found[4])
    tags = {_unescaped(key): _unescaped(value) for key, value in _TAG.findall(found[2])}
    unit = tags.pop("unit", "")
    device = "/".join(tags[key] for key in sorted(tags))
    # Without tags, only the topic tells one device from another.
    source = f"{measurement}/{device}" if device else f"{report.message.topic}/{measurement}"
    for key, raw in pairs:
        name, number = _unescaped(key), _NUMBER.fullmatch(raw)
        value = number[1] or number[2] if number else False
        if name != "value":
            report.add(source, name, value, stamp, unit if report.field(name).thermal else "")
        elif measurement.startswith("°") and report.field("value", measurement).thermal:
            # Home Assistant names a measurement after its unit.
            report.add(device or report.message.topic, "temperature", value, stamp, measurement)
        else:
            report.add(device or report.message.topic, measurement, value, stamp, unit)


def _unescaped(text: str) -> str:
    return re.sub(r"\\([,= \\])", r"\1", text) if "\\" in text else text
