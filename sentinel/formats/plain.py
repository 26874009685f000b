"""Plain and nested JSON, and bare values: the native payload, and what most producers wrap."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from sentinel.formats.reasons import UNDECODED, Unusable
from sentinel.formats.report import NOT_A_NUMBER, Report
from sentinel.formats.stamps import Stamp
from sentinel.formats.values import name_of, words_of
from sentinel.quantities.numbers import parse_quantity

NATIVE = "native"
# In order of preference.
TIME_KEYS = (
    *("time", "timestamp", "ts", "datetime", "_time", "@timestamp", "epoch", "unixtime", "unix_time"),
    *("measured_at", "recorded_at", "created_at", "received_at", "updated_at", "last_seen"),
)
VALUE_KEYS = ("value", "val")
UNIT_KEYS = ("unit", "units", "uom", "unit_of_measurement", "tempunit", "temp_unit", "temperature_unit")
# Gateways to industrial protocols pass on OPC's word for a value: Good, Uncertain or Bad.
QUALITY_KEY = "quality"
_METRIC_KEYS = ("metric", "measurement", "quantity", "type", "name", "sensor", "key")
_PART_KEYS = ("id", "sensor_id", "device_id", "address", "channel", "name", "sensor")
# Objects that only wrap their fields, and name no part of a device.
_WRAPPERS = words_of(
    "data payload values readings measurements sensors sensor fields telemetry metrics state reported d"
)
_NOT_WALKED = words_of("desired meta metadata tags system sys device network radio diagnostics")
PRESENCE_LEVELS = words_of("status state availability available lwt online connected connection")
_SWITCHED = words_of("true false on off open closed yes no unknown unavailable")
_FAILED = words_of("err error fail failed fault")
_CHANNEL = re.compile(r"(Temp[CF]|Hum)_(\w+)|(.+?)[_ -]?([lL]?\d{1,3})(_[cfCF])?")


class Place(NamedTuple):
    """Where in a message a walk has got to."""

    source: str
    stamp: Stamp | None = None
    # The producer's reason not to judge what is here.
    skip: str = ""
    # The source and the name that a field called `value` takes.
    above: tuple[str, str] | None = None
    # The producer numbers channels within names, as in `temperature_2`.
    numbered: bool = False
    # Its lists of numbers are channels, whatever they are called.
    listed: bool = False
    # It mixes countless settings with its measurements, so only a name that is surely sensed is taken.
    strict: bool = False
    # The device of which the source is one channel, if it is.
    device: str = ""

    def below(self, part: object) -> "Place":
        return self._replace(source=f"{self.source}/{part}")

    def channel(self, part: object) -> "Place":
        """Below, where only a position or a key under the quantity tells one value from the next.

        An object with a name or an id of its own may be a device behind a gateway, so it is no channel.
        """
        return self.below(part)._replace(device=self.device or self.source)


def split_topic(topic: str) -> tuple[str, str]:
    """The source and the name of a bare value.

    >>> split_topic("shed/humidity"), split_topic("shed/humidity/value"), split_topic("shed")
    (('shed', 'humidity'), ('shed', 'humidity'), ('shed', 'value'))
    """
    source, _, name = topic.rstrip("/").rpartition("/")
    if name.lower() in (*VALUE_KEYS, "state") and "/" in source:
        source, _, name = source.rpartition("/")
    return (source, name) if source else (topic, "value")


def time_key(keys: Collection[str]) -> str | None:
    spelled = {key.lower(): key for key in keys}
    return next((spelled[key] for key in TIME_KEYS if key in spelled), None)


def id_of(fields: dict[str, Any]) -> Any:
    found = fields.get("id")
    return found if name_of(found) is not None else None


def read_plain(report: Report, content: Any) -> None:
    """Read a payload that no producer claims. The source is the topic."""
    report.producer = NATIVE
    topic = report.message.topic
    parent, _, last = topic.rpartition("/")
    if parent and last.lower() in PRESENCE_LEVELS:
        truth = last.lower() in ("online", "connected")
        if report.availability(parent, content, truth=truth) and not isinstance(content, dict):
            return
    if isinstance(content, dict):
        report.id = id_of(content)
        above = split_topic(topic)
        # A level such as `node-7` names a device, so the value of each such topic shares one fleet.
        if re.search(r"\d", above[1]) and report.doubt(above[1]):
            above = (topic, "value")
        walk(report, content, Place(topic, above=above))
    elif isinstance(content, list):
        source, name = split_topic(topic)
        if report.field(name).known:
            take(report, name, content, Place(source))
        elif any(isinstance(element, dict) for element in content):
            _walk_list(report, "", content, Place(topic, above=(source, name)))
        else:
            raise Unusable(UNDECODED, "a list of values names no metric: add a mapping")
    else:
        read_bare(report, *split_topic(topic), content)


def read_bare(report: Report, source: str, name: str, text: str, unit: str = "", skip: str = "") -> None:
    """Read a payload that is one value."""
    field = report.field(name)
    if field.known and text.lower() in _FAILED:
        report.fault(source, name, skip=skip)
        return
    report.add(source, name, text, unit=unit, skip=skip)
    if report.skipped.get(name) == NOT_A_NUMBER and not skip and text.lower() not in _SWITCHED:
        raise Unusable(UNDECODED, "the payload is neither a number nor a known format: add a mapping")


def walk(report: Report, fields: dict[str, Any], place: Place) -> None:
    """Take every measurement in an object, at any depth."""
    lower = {key.lower(): raw for key, raw in fields.items()}
    if (key := time_key(fields)) and (stamp := report.stamp(fields[key])):
        place = place._replace(stamp=stamp)
    unit = next((lower[key] for key in UNIT_KEYS if isinstance(lower.get(key), str)), "")
    valued = any(key in lower for key in VALUE_KEYS)
    on_battery = _is_on_battery(report, fields)
    marked_bad = str(lower.get(QUALITY_KEY)).lower().startswith("bad")
    for key, given in fields.items():
        # A null is the device's own error.
        name, raw = key.lower(), None if marked_bad and parse_quantity(given) else given
        field = report.field(key)
        if name in TIME_KEYS or name in UNIT_KEYS:
            continue
        if name in VALUE_KEYS and not field.wanted:
            source, name = _subject(report, lower, place)
            take(report, name, raw, place._replace(source=source), unit)
        elif valued and name in ("min", "max", "raw", "accuracy") and not field.wanted:
            report.skipped[key] = "describes the value"
        elif field.metric == "voltage" and on_battery:
            take(report, key, raw, place._replace(skip="battery"))
        else:
            take(report, key, raw, place, unit if field.thermal and not field.declared else "")


def take(report: Report, name: str, raw: Any, place: Place, unit: str = "") -> None:
    """Take one field, whatever it holds."""
    if not report.fits(place.source, name):
        return
    field = report.field(name)
    if not isinstance(raw, dict | list):
        if place.numbered and not field.known and not field.wanted and (split := _CHANNEL.fullmatch(name)):
            quantity = split[1] or split[3] + (split[5] or "")
            if report.field(quantity).known:
                place, name = place.channel(split[2] or split[4]), quantity
        _add(report, name, raw, place, unit, place.skip or (report.doubt(name) if place.strict else ""))
        return
    if name.lower() in _NOT_WALKED and not field.wanted:
        place = place._replace(skip="housekeeping")
    elif field.wanted or name.lower() not in _WRAPPERS:
        # A block named for energy holds power and voltage beside its totals.
        why = "" if name.lower() == "energy" else field.skipped
        place = place._replace(skip="" if field.wanted else place.skip or why)
    if isinstance(raw, list):
        _walk_list(report, name, raw, place, unit)
    elif name.lower() in _WRAPPERS:
        walk(report, raw, place)
    elif any(key.lower() in VALUE_KEYS for key in raw):
        walk(report, raw, place._replace(above=(place.source, name)))
    elif not any(report.field(key).known and key != "current" for key in raw) and (
        field.known or all(map(str.isdigit, raw))
    ):
        _walk_channels(report, name, raw, place, unit)
    else:
        walk(report, raw, place.below(name)._replace(above=None))


def _add(report: Report, name: str, raw: Any, place: Place, unit: str, skip: str) -> None:
    if place.device:
        report.devices[place.source] = place.device
    report.add(place.source, name, raw, place.stamp, unit, skip)


def _walk_channels(report: Report, name: str, channels: dict[str, Any], place: Place, unit: str) -> None:
    """The quantity comes first, and then the channel, the scale or the statistic."""
    for key, raw in channels.items():
        if (
            report.field(name).thermal
            and report.field(name, key).declared
            and not isinstance(raw, dict | list)
        ):
            _add(report, name, raw, place, key, place.skip)
        elif key.lower() in ("current", "now", "avg", "mean"):
            take(report, name, raw, place, unit)
        elif why := report.field(key).skipped or (key.lower() in ("min", "max") and "describes the value"):
            report.skipped[key] = why
        else:
            take(report, name, raw, place.channel(key), unit)


def _walk_list(report: Report, name: str, elements: list[Any], place: Place, unit: str = "") -> None:
    """Numbers are channels. Objects are parts of the device or, if only time tells them apart, a backlog."""
    wrapped = not name or name.lower() in _WRAPPERS
    for index, element in enumerate(elements):
        if not isinstance(element, dict):
            # Any other list of numbers is as likely raw bytes or a waveform.
            field = report.field(name)
            why = "" if field.known or field.thermal or place.listed else "a list"
            take(report, name, element, place.channel(index)._replace(skip=place.skip or why), unit)
            continue
        valued = any(key.lower() in VALUE_KEYS for key in element)
        names = (name_of(element.get(key)) for key in _PART_KEYS[: -2 if valued else None])
        part = next(filter(None, names), None)
        dated = time_key(element) is not None
        # A dated element's id is as likely the message's as the part's.
        if dated and part is not None and part == name_of(element.get("id")):
            part = next(filter(None, names), None)
        if part is not None:
            inner = place.below(part)
        elif dated or len(elements) == 1 or (valued and any(key in element for key in _METRIC_KEYS)):
            inner = place
        else:
            inner = place.channel(index if wrapped or valued else f"{name}/{index}")
        if not wrapped or inner is not place:
            inner = inner._replace(above=(inner.source, name or "value"))
        walk(report, element, inner)


def _subject(report: Report, lower: dict[str, Any], place: Place) -> tuple[str, str]:
    """The source and name of a `value`: a known quantity beside it, or else the name above it."""
    above = place.above or (place.source, "value")
    beside = [lower[key] for key in _METRIC_KEYS if isinstance(lower.get(key), str)]
    if report.field(above[1]).known and "metric" not in lower:
        return above
    known = next((name for name in beside if report.field(name).known), None)
    return (place.source, known or beside[0]) if beside else above


def _is_on_battery(report: Report, fields: dict[str, Any]) -> bool:
    """Beside a battery's level, a voltage is the cell's, unless the device also meters a load."""
    others = [report.field(key) for key in fields]
    if not any(other.skipped == "battery" or other.metric == "battery" for other in others):
        return False
    return not any(other.metric in ("power", "current") for other in others)
