"""Plain and nested JSON, and bare values: the native payload, and what most producers wrap."""

import re
from typing import Any

from sentinel.formats.declarations import UNDECLARED, Declared
from sentinel.formats.keys import TIME_KEYS, VALUE_KEYS, is_bad, keys_of, units_in
from sentinel.formats.place import Place
from sentinel.formats.reasons import UNDECODED, Unusable
from sentinel.formats.report import DOUBTED, NOT_A_NUMBER, Report
from sentinel.formats.values import name_of, words_of
from sentinel.quantities.numbers import parse_quantity
from sentinel.quantities.vocabulary import IGNORED

NATIVE = "native"
_METRIC_KEYS = ("metric", "measurement", "quantity", "type", "name", "sensor", "key")
_PART_KEYS = (
    *("id", "sensor_id", "device_id", "address", "channel", "sensorId", "deviceId", "device", "mac"),
    *("name", "sensor"),
)
_STATISTICS = ("current", "now", "act", "avg", "mean")
_BESIDE_VALUE = words_of("min max raw accuracy uatype sourcepicoseconds serverpicoseconds")
# Objects that only wrap their fields, and name no part of a device.
_WRAPPERS = words_of(
    "data payload values readings measurements sensors sensor fields telemetry metrics state reported d"
)
# The same, for lists.
_BACKLOGS = _WRAPPERS | words_of(
    "history backlog batch buffer samples records entries items log points series"
)
_NOT_WALKED = words_of("desired meta metadata tags system sys device network radio diagnostics")
PRESENCE_LEVELS = words_of("status state availability available lwt online connected connection")
_SWITCHED = words_of("true false on off open closed yes no unknown unavailable")
_FAILED = words_of("err error fail failed fault")
_NOT_NAMED = "not among the producer's measurements"
_CHANNEL = re.compile(r"(Temp[CF]|Hum)_(\w+)|(.+?)[_ -]?([lL]?\d{1,3})(_[cfCF])?")


def split_topic(topic: str) -> tuple[str, str]:
    """The source and the name of a bare value.

    >>> split_topic("shed/humidity"), split_topic("shed/humidity/value"), split_topic("shed")
    (('shed', 'humidity'), ('shed', 'humidity'), ('shed', 'value'))
    """
    source, _, name = topic.rstrip("/").rpartition("/")
    if name.lower() in (*VALUE_KEYS, "state") and "/" in source:
        source, _, name = source.rpartition("/")
    return (source, name) if source else (topic, "value")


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


def read_bare(
    report: Report, source: str, name: str, text: str, skip: str = "", declared: Declared | None = None
) -> None:
    """Read a payload that is one value."""
    field, declared = report.field(name), declared or report.declared()
    unit, skip = "" if field.declared else declared.unit, _skip(skip, declared)
    if field.known and text.lower() in _FAILED:
        report.fault(source, name, skip=skip)
        return
    report.add(source, name, text, unit=unit, skip=skip)
    if report.skipped.get(name) == NOT_A_NUMBER and not skip and text.lower() not in _SWITCHED:
        raise Unusable(UNDECODED, "the payload is neither a number nor a known format: add a mapping")


def walk(report: Report, fields: dict[str, Any], place: Place) -> None:
    """Take every measurement in an object, at any depth."""
    keys = keys_of(fields)
    if keys.time and (stamp := report.stamp(fields[keys.time])):
        place = place._replace(stamp=stamp)
    units = units_in(fields, keys) if keys.units else {}
    if units:
        place = place._replace(units={**place.units, **units} if place.units else units)
    failed = {subject for key, subject in keys.marks.items() if is_bad(fields[key])} if keys.marks else ()
    if "" in failed:
        place = place._replace(failed=True)
    # A unit that names no field is that of the only one, if its name tells nothing against that.
    lone = units.get("", "") if units and len(_measured(report, fields)) == 1 else ""
    on_battery = lists = None
    for key, raw in fields.items():
        name, field = key.lower(), report.field(key)
        here = place._replace(failed=True) if name in failed else place
        if name in TIME_KEYS or (key in keys.units and isinstance(raw, str)):
            continue
        if on_battery is None and field.metric == "voltage":
            on_battery = _is_on_battery(report, fields)
        if lists is None and type(raw) is list:
            lists = [each for each in fields if _lists_devices(report, each, fields[each])]
        if name in VALUE_KEYS and not field.wanted:
            source, subject = _subject(report, fields, here)
            unit = units.get(name) or units.get("", "")
            take(report, subject, raw, here._replace(source=source), unit, report.declared())
        elif keys.valued and name in _BESIDE_VALUE and not field.wanted:
            report.skipped[key] = "describes the value"
        elif key in keys.marks and not field.wanted:
            report.skipped[key] = "a quality flag"
        elif field.skipped and not place.dialect and not isinstance(raw, (dict, list)):
            report.skipped[key] = field.skipped
        elif on_battery and field.metric == "voltage":
            take(report, key, raw, here._replace(skip="battery"))
        elif lists and len(lists) > 1 and _lists_devices(report, key, raw):
            # The ids in one list may be those of the next.
            take(report, "data", raw, here.below(key))
        else:
            take(report, key, raw, here, "" if field.dimension else lone)


def take(
    report: Report, name: str, raw: Any, place: Place, unit: str = "", declared: Declared | None = None
) -> None:
    """Take one field, whatever it holds."""
    if not report.fits(place.source, name):
        return
    if type(raw) is dict and "Body" in raw and "Type" in raw:
        # OPC UA's envelope for a value of any type.
        raw = raw["Body"]
    if not isinstance(raw, (dict, list)):
        _take_value(report, name, raw, place, unit, declared or report.declared(name))
        return
    field = report.field(name)
    if place.dialect and place.dialect.names.get(name, place.dialect.names.get("*")) == "":
        report.skipped[name] = _NOT_NAMED
        return
    if name.lower() in _NOT_WALKED and not field.wanted:
        place = place._replace(skip="housekeeping")
    elif field.wanted or name.lower() not in (_BACKLOGS if isinstance(raw, list) else _WRAPPERS):
        # A block named for energy holds power and voltage beside its totals.
        is_path = place.dialect and place.dialect.separators
        why = "" if name.lower() == "energy" or is_path else field.skipped
        place = place._replace(skip="" if field.wanted else place.skip or why)
    if isinstance(raw, list):
        _walk_list(report, name, raw, place, unit)
    elif name.lower() in _WRAPPERS:
        walk(report, raw, place)
    elif (keys := keys_of(raw)).valued:
        walk(report, raw, place._replace(above=(place.source, name)))
    elif is_bad(raw.get("StatusCode", raw.get("Status"))) and all(
        key.startswith(("Status", "Source", "Server")) for key in raw
    ):
        # OPC UA leaves out a value that is bad.
        stamp = report.stamp(raw[keys.time]) if keys.time else None
        take(report, name, None, place._replace(failed=True, stamp=stamp or place.stamp))
    elif not any(report.field(key).known and key != "current" for key in raw) and (
        field.known or all(map(str.isdigit, raw)) or (field.dimension and _statistic(raw))
    ):
        _walk_channels(report, name, raw, place, unit)
    else:
        walk(report, raw, place.below(name)._replace(above=None))


def _take_value(report: Report, name: str, raw: Any, place: Place, unit: str, declared: Declared) -> None:
    field = report.field(name)
    # The user's synonym or exclusion for a producer's own name comes first.
    if place.dialect and field.skipped != IGNORED and not (field.wanted and field.metric != name.lower()):
        part, usual = place.dialect.translate(name)
        usual = usual or (name if field.wanted else "")
        if not usual or (raw == 0 and name in place.dialect.zero_if_absent):
            report.skipped[name] = "zero stands for no value" if usual else _NOT_NAMED
            return
        place, name, field = place.below(part) if part else place, usual, report.field(usual)
        if part and report.field(part.rpartition("/")[2]).skipped == "a setting":
            place = place._replace(skip="a setting")
    if place.numbered and not field.known and not field.wanted and (split := _CHANNEL.fullmatch(name)):
        quantity = split[1] or split[3] + (split[5] or "")
        if report.field(quantity).known:
            place, name, field = place.channel(split[2] or split[4]), quantity, report.field(quantity)
    skip = place.skip or (DOUBTED if place.strict and not (field.sensed or field.wanted) else "")
    unit = unit or place.unit_for(name, field)
    if declared is not UNDECLARED:
        unit, skip = unit or ("" if field.declared else declared.unit), _skip(skip, declared)
    if place.device:
        report.devices[place.source] = place.device
    if place.failed and (raw == "" or parse_quantity(raw)):
        report.fault(place.source, name, place.stamp, skip, unit)
    else:
        report.add(place.source, name, raw, place.stamp, unit, skip)


def _skip(own: str, declared: Declared) -> str:
    """A declaration ends a doubt, but overrules no reason."""
    return own if declared.skip is None or own not in ("", DOUBTED) else declared.skip


def _lists_devices(report: Report, name: str, raw: Any) -> bool:
    if not (type(raw) is list and raw and type(raw[0]) is dict) or keys_of(raw[0]).valued:
        return False
    field = report.field(name)
    return not (field.known or field.skipped or name.lower() in _BACKLOGS or name.lower() in _NOT_WALKED)


def _measured(report: Report, fields: dict[str, Any]) -> list[str]:
    return [key for key, raw in fields.items() if parse_quantity(raw) and not report.field(key).skipped]


def _statistic(channels: dict[str, Any]) -> str | None:
    """The key of the one statistic that stands for the quantity."""
    return next((key for key in channels if key.lower() in _STATISTICS), None)


def _walk_channels(report: Report, name: str, channels: dict[str, Any], place: Place, unit: str) -> None:
    """The quantity comes first, and then the channel, the unit or the statistic."""
    statistic = _statistic(channels)
    for key, raw in channels.items():
        in_unit = report.field(name, key)
        # One letter is a phase or a channel, unless it is a temperature's scale.
        is_unit = in_unit.known and in_unit.declared and (len(key) > 1 or in_unit.thermal)
        if is_unit and not isinstance(raw, dict | list):
            take(report, name, raw, place, key)
        elif key == statistic:
            take(report, name, raw, place, unit)
        elif why := report.field(key).skipped or (
            key.lower() in (*_STATISTICS, "min", "max") and "describes the value"
        ):
            report.skipped[key] = why
        else:
            take(report, name, raw, place.channel(key), unit)


def _walk_list(report: Report, name: str, elements: list[Any], place: Place, unit: str = "") -> None:
    """Numbers are channels. Objects are parts of the device or, if only time tells them apart, a backlog."""
    wrapped = not name or name.lower() in _BACKLOGS
    # A dated element's id is as likely the message's as the part's, unless elements share their time.
    times = [name_of(each[key]) for each in elements if type(each) is dict and (key := keys_of(each).time)]
    is_backlog = len(set(times)) == len(times)
    for index, element in enumerate(elements):
        if not isinstance(element, dict):
            # Any other list of numbers is as likely raw bytes or a waveform.
            field = report.field(name)
            why = "" if field.known or field.thermal or place.listed else "a list"
            take(report, name, element, place.channel(index)._replace(skip=place.skip or why), unit)
            continue
        valued, dated = keys_of(element).valued, keys_of(element).time is not None
        names = (name_of(element.get(key)) for key in _PART_KEYS[: -2 if valued else None])
        part = next(filter(None, names), None)
        if dated and is_backlog and part is not None and part == name_of(element.get("id")):
            part = next(filter(None, names), None)
        if part is not None:
            inner = place.below(part)
        elif dated or len(elements) == 1 or (valued and any(key in element for key in _METRIC_KEYS)):
            inner = place if wrapped or valued else place.below(name)
        else:
            inner = place.channel(index if wrapped or valued else f"{name}/{index}")
        if not wrapped or inner is not place:
            inner = inner._replace(above=(inner.source, "value" if wrapped else name))
        walk(report, element, inner)


def _subject(report: Report, fields: dict[str, Any], place: Place) -> tuple[str, str]:
    """The source and name of a `value`: a known quantity beside it, or else the name above it."""
    above, lower = place.above or (place.source, "value"), {key.lower(): raw for key, raw in fields.items()}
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
