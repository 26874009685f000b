"""Messages read as a mapping says: the user's, or one that describes a producer."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from sentinel.config.decoding import ALTERNATIVE, PATH_STEP, PLACEHOLDER, Mapping
from sentinel.config.stream import Kind
from sentinel.formats.keys import is_bad, keys_of
from sentinel.formats.native import add_item, add_rating
from sentinel.formats.place import Dialect, Place
from sentinel.formats.plain import id_of, split_topic, take, walk
from sentinel.formats.reasons import TOO_MANY_FIELDS, UNDECODED, Unusable
from sentinel.formats.report import Report
from sentinel.formats.values import ITEM_KEYS, WORKER_KEYS, name_of

_ABSENT = object()
_DEFAULTED = ("time", "id", "features", "label", "user", "item", "rating")


def read_mapped(mapping: Mapping, kind: Kind, report: Report) -> None:
    dialect = Dialect(mapping.names, mapping.separators) if mapping.names or mapping.separators else None
    read_document(mapping, report.content(), Place(report.message.topic, dialect=dialect), report, kind)


def read_document(
    mapping: Mapping,
    document: Any,
    start: Place,
    report: Report,
    kind: Kind = "readings",
    lenient: bool = False,
) -> None:
    """`start` gives what stands for the topic. If `lenient`, an element that lacks a part is no error."""
    for key, element in _elements(_Scope(mapping, start.source, document, document)):
        # One element's fault costs no other.
        try:
            _read_element(_Scope(mapping, start.source, document, element, key), kind, start, report)
        except Unusable as unusable:
            if unusable.reason == TOO_MANY_FIELDS:
                raise
            if not lenient:
                report.note(unusable.reason, unusable.why)


def holds(document: Any, paths: str) -> bool:
    """Whether any of the alternatives is present."""
    return any(_follow(path, document, document) is not _ABSENT for path in _alternatives(paths))


class _Scope(NamedTuple):
    """A mapping, applied to one element of one message."""

    mapping: Mapping
    topic: str
    document: Any
    element: Any
    key: str = ""

    def find(self, setting: str) -> Any:
        """What a setting points to, or None if it is unset or absent."""
        found = self.resolve(getattr(self.mapping, setting))
        return None if found is _ABSENT or found == "" else found

    def need(self, setting: str) -> Any:
        template = getattr(self.mapping, setting)
        found = self.resolve(template)
        if found is _ABSENT or (setting != "value" and name_of(found) is None):
            raise Unusable(UNDECODED, f"the mapping's {setting}, {template}, is not in this message")
        return found if setting == "value" else name_of(found)

    def resolve(self, template: str) -> Any:
        if template.startswith(("$", "@")):
            return self._first(template)
        pieces: list[str | None] = PLACEHOLDER.split(template)
        pieces[1::2] = [name_of(self._first(inside)) for inside in PLACEHOLDER.findall(template)]
        return _ABSENT if None in pieces else "".join(filter(None, pieces))

    def _first(self, places: str) -> Any:
        return next(
            (found for place in _alternatives(places) if (found := self._at(place)) is not _ABSENT), _ABSENT
        )

    def _at(self, place: str) -> Any:
        if place.startswith(("$", "@")):
            return _follow(place, self.document, self.element)
        if not place[-1].isdigit():
            return {"topic": self.topic, "parent": split_topic(self.topic)[0], "key": self.key}[place]
        levels, number = self.topic.split("/"), int(place)
        return levels[number - (number > 0)] if abs(number) <= len(levels) else _ABSENT


def _elements(whole: _Scope) -> Iterator[tuple[str, Any]]:
    """Each record, with the key that it stands under."""
    each = whole.mapping.each
    found = whole.resolve(each.removesuffix(".*")) if each else [whole.document]
    if not isinstance(found, dict | list):
        raise Unusable(UNDECODED, f"the mapping's each, {each}, is not a list in this payload")
    groups = found if each.endswith(".*") and isinstance(found, dict) else {"": found}
    for key, group in groups.items():
        yield from ((key, element) for element in (group if isinstance(group, list) else [group]))


def _read_element(scope: _Scope, kind: Kind, start: Place, report: Report) -> None:
    mapping, element = scope.mapping, scope.element
    source = scope.need("source") if mapping.source else scope.topic
    own = element if isinstance(element, dict) else {}
    fields = {name: scope.find(name) if getattr(mapping, name) else own.get(name) for name in _DEFAULTED}
    if kind == "ratings":
        add_rating(report, fields)
    elif kind == "items":
        if isinstance(fields["features"], dict):
            fields["features"] = _unmapped(mapping, fields["features"], mapping.features)
        add_item(report, source if mapping.source else None, own | fields)
    else:
        report.id = None if mapping.each else id_of(fields)
        stamp, failed = report.stamp(fields["time"]) or start.stamp, is_bad(scope.find("quality"))
        raw = scope.need("value") if mapping.value else element
        if isinstance(raw, dict):
            raw = _unmapped(mapping, raw, mapping.value or ("@" if mapping.each else "$"))
        _read_value(scope, raw, start._replace(source=source, stamp=stamp, failed=failed), report)


def _read_value(scope: _Scope, raw: Any, place: Place, report: Report) -> None:
    mapping = scope.mapping
    unit = name_of(scope.find("unit")) or ""
    keys = [step[0] or step[2] for step in _steps(mapping.value) if not step[1]]
    keys = [key for key in keys if key.lower() not in ("value", "val")]
    parent, name = split_topic(scope.topic)
    above = (place.source if mapping.source or mapping.metric or keys else parent, keys[-1] if keys else name)
    if mapping.metric:
        above = (place.source, scope.need("metric"))
    # A field that the mapping spells out is wanted, whatever it is called.
    spelled = bool(keys) if not mapping.metric else not {"$", "@", "{"} & set(mapping.metric)
    if isinstance(raw, dict):
        walk(report, {**raw, "unit": unit} if unit else raw, place._replace(above=above))
    elif isinstance(raw, list):
        # Objects that name their own fields take nothing from the topic, which is in the source already.
        own_names = all(isinstance(each, dict) and not keys_of(each).valued for each in raw)
        name = "data" if own_names and not keys and not mapping.metric else above[1]
        take(report, name, raw, place._replace(listed=True), unit)
    elif spelled and not place.dialect:
        report.add(*above, None if place.failed else raw, place.stamp, unit, wanted=True)
    else:
        take(report, above[1], raw, place._replace(source=above[0]), unit, report.declared())


def _unmapped(mapping: Mapping, fields: dict[str, Any], path: str) -> dict[str, Any]:
    """The object at `path`, less the fields that the mapping uses for something else."""
    used: set[str] = set()
    for setting in ("source", "metric", "unit", "time", "id", "label", "item", "quality"):
        template = getattr(mapping, setting)
        used.update(
            path for inside in PLACEHOLDER.findall(template) or [template] for path in _alternatives(inside)
        )
    if path in ("$", "@"):
        workers = WORKER_KEYS if mapping.item or fields.keys() & ITEM_KEYS else ()
        roles = ("time", "id", "label", *ITEM_KEYS, *workers)
        used.update(f"{path}.{name}" for name in roles if mapping.features)
    return {key: raw for key, raw in fields.items() if not used & {f"{path}.{key}", f"{path}['{key}']"}}


# Only settings come here, so these caches are as small as the settings.
@cache
def _alternatives(places: str) -> list[str]:
    return ALTERNATIVE.split(places)


@cache
def _steps(path: str) -> list[tuple[str, str, str]]:
    return PATH_STEP.findall(path)


def _follow(path: str, document: Any, element: Any) -> Any:
    found = document if path[0] == "$" else element
    for name, index, quoted in _steps(path):
        if index and isinstance(found, list) and -len(found) <= int(index) < len(found):
            found = found[int(index)]
        elif not index and isinstance(found, dict):
            found = found.get(name or quoted, _ABSENT)
        else:
            return _ABSENT
    return found
