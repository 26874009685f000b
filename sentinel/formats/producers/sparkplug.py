"""Sparkplug B: `spBv1.0/GROUP/KIND/NODE[/DEVICE]`. Births give the names and types that data leaves out."""

import re
from typing import Any

import numpy as np

from sentinel.formats.payload import too_deep, too_many_fields
from sentinel.formats.producers.sparkplug_payload import parse_payload
from sentinel.formats.reasons import STALE, UNDECODED
from sentinel.formats.repeats import Echo
from sentinel.formats.report import Report

TOPIC = re.compile(r"spBv1\.0/(?:([^/]+)/[ND](BIRTH|DATA|DEATH)/([^/]+)(?:/([^/]+))?|.*)")
# By data type. Types 5 to 8 are unsigned, 9 and 10 are floats, and the rest are not numbers.
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_LAST_NUMERIC = 10
_GOOD, _STALE = range(192, 256), 500
_BOOKKEEPING = re.compile(r"bdSeq$|(Node|Device) (Control|Info)/|Properties/")


def read(found: re.Match[str], report: Report) -> None:
    if not found[1]:
        report.ignore("a command, or a host's state")
    kind, node = found[2], f"{found[1]}/{found[3]}"
    source = f"{node}/{found[4]}" if found[4] else node
    payload = parse_payload(report.message.payload, report.context.limits)
    if len(payload.metrics) > report.context.limits.max_fields:
        raise too_many_fields(report.context.limits)
    report.gateway = node
    # A rebirth restates every value, with the time at which it was first taken.
    report.echo = Echo(0)
    notes, key = report.context.notes, f"sparkplug {source}"
    births, session = notes.recall(key) or (0, None)
    if kind != "DATA":
        given = next((each.long or each.int for each in payload.metrics if each.name == b"bdSeq"), None)
        if kind == "BIRTH":
            births += 1
            notes.put(key, [births, given])
        elif None not in (given, session) and given != session:
            report.ignore("the last will of an earlier session")
        report.announce(source, kind == "BIRTH", gateway=source == node)
    if kind != "DEATH":
        node_births = (notes.recall(f"sparkplug {node}") or [0])[0]
        _Metrics(report, source, [node_births, births], kind == "BIRTH").read(
            payload.metrics, "", payload.timestamp, 1
        )


class _Metrics:
    """The metrics of one message. What a birth defines holds until its device or node is born again."""

    def __init__(self, report: Report, source: str, life: list[int], is_birth: bool) -> None:
        self.report, self.source, self.life, self.is_birth = report, source, life, is_birth
        self.count = 0

    def read(self, metrics: Any, folder: str, time_ms: int, depth: int) -> None:
        limits = self.report.context.limits
        self.count += len(metrics)
        if self.count > limits.max_fields:
            raise too_many_fields(limits)
        if depth > limits.max_depth:
            raise too_deep(limits)
        for metric in metrics:
            properties = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
            name, datatype, unit = self._describe(metric, folder, properties)
            if not name:
                self.report.note(
                    UNDECODED, "an alias from a birth that was missed: ask the node for a rebirth"
                )
            elif not self.report.fits(name, unit) or metric.template.is_definition:
                continue
            elif metric.HasField("template"):
                self.read(metric.template.metrics, f"{name}/", metric.timestamp or time_ms, depth + 1)
            else:
                quality = properties[b"Quality"].int if b"Quality" in properties else _GOOD.start
                self._take(metric, name, datatype, unit, quality, metric.timestamp or time_ms)

    def _describe(self, metric: Any, folder: str, properties: dict[bytes, Any]) -> tuple[str, int, str]:
        name = folder + metric.name.decode(errors="replace") if metric.name else ""
        unit = properties[b"engUnit"].text.decode(errors="replace") if b"engUnit" in properties else ""
        if len(name) + len(unit) > self.report.context.limits.max_name_length:
            return name, metric.datatype, unit
        # A name stands in for the alias of a metric that has none. No topic holds # or +.
        key = f"sparkplug {self.source}" + (f"#{metric.alias}" if metric.HasField("alias") else f"+{name}")
        notes = self.report.context.notes
        if self.is_birth:
            notes.put(key, [self.life, name, metric.datatype, unit])
        elif (born := notes.recall(key)) and born[0] == self.life:
            return name or born[1], metric.datatype or born[2], unit or born[3]
        return name, metric.datatype, unit

    def _take(self, metric: Any, path: str, datatype: int, unit: str, quality: int, time_ms: int) -> None:
        report = self.report
        folder, _, name = path.rpartition("/")
        if name.lower() == "value" and folder:
            folder, _, name = folder.rpartition("/")
        source = f"{self.source}/{folder}" if folder else self.source
        stamp = report.stamp_at(time_ms * 1_000_000) if time_ms else None
        skip = "housekeeping" if _BOOKKEEPING.match(path) else ""
        if datatype > _LAST_NUMERIC:
            report.skipped[name] = "not a number"
        elif quality == _STALE:
            report.note(STALE, f"the node marks {name} as stale")
        elif metric.is_null or quality not in _GOOD:
            report.fault(source, name, stamp, skip)
        else:
            report.add(source, name, _number(metric, datatype), stamp, unit, skip)


def _number(metric: Any, datatype: int) -> float | bool:
    """The value, or False if it is no number."""
    if metric.HasField("double"):
        return float(metric.double)
    if metric.HasField("float"):
        # The shortest decimal that gives this float32 is the one that the device meant.
        return float(str(np.float32(metric.float)))
    if not metric.HasField("int") and not metric.HasField("long"):
        return False
    whole: int = metric.long or metric.int
    # Signed types travel in unsigned fields, as two's complement.
    bits = _SIGNED_BITS.get(datatype) if datatype else 64 if metric.HasField("long") else 32
    return whole if bits is None else (whole + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
