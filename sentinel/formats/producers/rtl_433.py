"""rtl_433: each transmission is an event, and again a topic for each field, from every receiver in range."""

import re
from typing import Any

from sentinel.formats.place import Place
from sentinel.formats.plain import take
from sentinel.formats.repeats import Echo
from sentinel.formats.report import Report
from sentinel.formats.values import name_of

TOPIC = re.compile(
    r"((?:[^/]*/)*?rtl_433[^/]*(?:/[^/]+)??)/(?:events|(states|availability)|devices/(.+)/([^/]+))"
)
_IDENTITY = ("type", "model", "subtype", "channel", "id")
_TYPICAL_KEYS = frozenset(("mic", "battery_ok", "protocol"))
# The format names each measurement's unit, and nothing else's.
_WITH_UNIT = re.compile(
    r".+_(m_s|km_h|mi_h|deg|hpa|kpa|psi|inhg|mm_h|in_h|lux|klx|ug_m3|ppm|cm)", re.IGNORECASE
)
TYRE = "a tyre, most likely of a passing car"
_RADIO = ("freq", "freq1", "freq2", "noise")


def claims(content: Any) -> bool:
    return isinstance(content, dict) and "model" in content and not _TYPICAL_KEYS.isdisjoint(content)


def read(found: re.Match[str], report: Report) -> None:
    report.gateway = found[1]
    if found[2] == "availability":
        report.availability(found[1], report.text(), gateway=True)
    elif found[2]:
        report.ignore("the receiver's statistics")
    elif found[3]:
        _read_fields({found[4]: report.text()}, Place(found[3]), report)
    else:
        read_content(report.fields(), report)


def read_content(event: dict[str, Any], report: Report) -> None:
    if name_of(event.get("model")) is None:
        report.ignore("the receiver's own log or statistics")
    # Spelled as the receiver spells them in topics, so that both forms name one source.
    names = (re.sub(r"[^A-Za-z0-9.-]", "_", name) for key in _IDENTITY if (name := name_of(event.get(key))))
    _read_fields(event, Place("/".join(names), report.stamp(event.get("time"))), report)


def _read_fields(fields: dict[str, Any], place: Place, report: Report) -> None:
    report.echo = Echo()
    if place.source.startswith("TPMS/"):
        place = place._replace(skip=TYRE)
    for name, raw in fields.items():
        if name in _RADIO:
            report.add(place.source, name, raw, skip="radio")
        elif name in ("rain_mm", "rain_in"):
            report.add(place.source, name, raw, skip="a running total")
        elif name not in _IDENTITY:
            take(report, name, raw, place._replace(numbered=True, strict=not _WITH_UNIT.fullmatch(name)))
