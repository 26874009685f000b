"""Homie 3 to 5: `homie/[5/]DEVICE/NODE/PROPERTY` is a bare value, described by `$` attributes."""

import re
from typing import Any

from sentinel.formats.plain import split_topic
from sentinel.formats.producers.home_assistant import declare_unit
from sentinel.formats.report import Report
from sentinel.formats.values import name_of, object_at

# Under another base topic the values are read as native ones, but attributes are still no values.
TOPIC = re.compile(r"(?:.*/)?homie/(?:5/)?(.+)|(.+/\$[\w/-]*)")
_DESCRIBING = ("unit", "datatype", "settable")


def read(found: re.Match[str], report: Report) -> None:
    path = found[1] or found[2]
    subject, described, attribute = path.partition("/$")
    notes = report.context.notes
    if attribute in ("state", "online"):
        report.availability(subject, report.text(), truth=True)
    elif attribute == "description":
        _learn(subject, report.fields(), report)
    elif attribute in _DESCRIBING and report.fits(report.text()):
        notes.put(f"homie {subject}", {**(notes.get(f"homie {subject}") or {}), attribute: report.text()})
        if found[2] and attribute == "unit":
            declare_unit(subject, report.text(), report)
    elif described or path.startswith("$") or path.count("/") != 2:
        report.ignore("an attribute, not a property")
    else:
        source, name = split_topic(path)
        known = notes.recall(f"homie {path}") or {}
        skip = "a setting" if known.get("settable") == "true" else ""
        if known.get("datatype", "float") not in ("float", "integer"):
            skip = "not a number"
        report.gateway = known.get("root", "")
        report.add(source, name, report.text(), unit=known.get("unit", ""), skip=skip)


def _learn(device: str, description: dict[str, Any], report: Report) -> None:
    # A root device's last will stands for all its children.
    root = name_of(description.get("root")) or (device if description.get("children") else "")
    if root:
        report.relayed_by(root, remember=True)
    nodes = object_at(description, "nodes")
    for node in nodes:
        properties = object_at(object_at(nodes, node), "properties")
        for name in properties:
            given = object_at(properties, name)
            known = {key: text for key in _DESCRIBING if (text := name_of(given.get(key)))} | {"root": root}
            if report.fits(node, name, *known.values()):
                report.context.notes.put(f"homie {device}/{node}/{name}", known)
