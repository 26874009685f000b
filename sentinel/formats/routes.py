"""Choosing a message's reader from its topic."""

import re
from functools import partial
from typing import NamedTuple

from sentinel.config.stream import StreamSettings
from sentinel.formats import producers
from sentinel.formats.mapping import read_mapped
from sentinel.formats.native import read_item, read_rating
from sentinel.formats.plain import NATIVE, read_plain
from sentinel.formats.producers import senml
from sentinel.formats.reasons import EXCLUDED, NO_MEASUREMENT, OWN
from sentinel.formats.report import Reader, Report

_COMMAND = re.compile(r"(^|/)(cmnd|cmd|commands?)(/|$)|/(set|get)$")
_HOUSEKEEPING = re.compile(
    r"\$.*|homeassistant/(.+/config|status)|(tasmota|esphome)/discover.*|.+/(config|announce|debug)"
    r"|v1/gateway/(connect|disconnect|attributes|rpc|claim).*|(.*/)?msh/.+/2/(e|c|map|stat)/.*"
)
# A level that makes settings of what is below it.
_SETTINGS = re.compile(
    r"/((set_?points?|settings|thresholds|desired)(/[^/]+)?|(set|config|target|threshold|limits)/[^/]+)"
    r"(/value|/state)?$",
    re.IGNORECASE,
)


class Route(NamedTuple):
    """Either a producer and its reader, or a reason not to read at all."""

    producer: str = ""
    reader: Reader | None = None
    reason: str = ""
    why: str = ""


def read_any(report: Report) -> None:
    """Read a payload whose topic names no producer."""
    if senml.is_cbor(report.message.payload):
        report.producer = "senml"
        senml.read_cbor(report)
        return
    content = report.content()
    if claimed := producers.by_content(content, report.message.topic):
        report.producer, reader = claimed
        reader(content, report)
    else:
        read_plain(report, content)


PLAIN = Route(NATIVE, read_any)


class Router:
    def __init__(self, settings: StreamSettings, own_prefix: str) -> None:
        decoding, kind = settings.decoding, settings.kind
        self._own = own_prefix.rstrip("/") + "/"
        self._native = {"items": Route(NATIVE, read_item), "ratings": Route(NATIVE, read_rating)}.get(
            kind, PLAIN
        )
        self._judged = _pattern(*decoding.judge_topics)
        self._ignored = _pattern(*decoding.ignore_topics)
        self._mappings = [
            (_pattern(mapping.topic), Route("mapping", partial(read_mapped, mapping, kind)))
            for mapping in decoding.mappings
        ]

    def route(self, topic: str) -> Route:
        if topic.startswith(self._own):
            return Route(reason=OWN, why="Sentinel published it")
        if self._ignored.fullmatch(topic):
            return Route(reason=EXCLUDED, why="the topic is in ignore_topics")
        for pattern, route in self._mappings:
            if pattern.fullmatch(topic):
                return route
        if self._native is not PLAIN or self._judged.fullmatch(topic):
            return self._native
        if _COMMAND.search(topic):
            return Route(reason=NO_MEASUREMENT, why="a command")
        if claimed := producers.by_topic(topic):
            return Route(*claimed)
        if _HOUSEKEEPING.fullmatch(topic):
            return Route(reason=NO_MEASUREMENT, why="an announcement, a log, or the broker's statistics")
        if _SETTINGS.search(topic):
            return Route(reason=NO_MEASUREMENT, why="a setting")
        return PLAIN


def _pattern(*filters: str) -> re.Pattern[str]:
    """MQTT topic filters as one expression. `a/#` also matches `a`."""
    each = (
        re.escape(text).replace(r"\+", "[^/]*").replace(r"/\#", "(?:/.*)?").replace(r"\#", ".*")
        for text in filters
    )
    return re.compile("|".join(each) or "(?!)", re.DOTALL)
