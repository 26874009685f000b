"""Messages read as the user's mappings say."""

from typing import Any

from sentinel.config.decoding import PATH, PATH_STEP, PLACEHOLDER, Mapping
from sentinel.config.stream import Kind
from sentinel.formats.native import add_item, add_rating
from sentinel.formats.plain import Place, id_of, split_topic, take, walk
from sentinel.formats.reasons import TOO_MANY_FIELDS, UNDECODED, Unusable
from sentinel.formats.report import Report
from sentinel.formats.values import name_of

_ABSENT = object()
_DEFAULTED = ("time", "id", "features", "label", "user", "item", "rating")


def read_mapped(mapping: Mapping, kind: Kind, report: Report) -> None:
    document = report.content()
    elements = _follow(mapping.each, document, document) if mapping.each else [document]
    if not isinstance(elements, list):
        raise Unusable(UNDECODED, f"the mapping's each, {mapping.each}, is not a list in this payload")
    for element in elements:
        # One element's fault costs no other.
        try:
            _read_element(_Scope(mapping, report.message.topic, document, element), kind, report)
        except Unusable as unusable:
            if unusable.reason == TOO_MANY_FIELDS:
                raise
            report.note(unusable.reason, unusable.why)


class _Scope:
    """A mapping, applied to one element of one message."""

    def __init__(self, mapping: Mapping, topic: str, document: Any, element: Any) -> None:
        self.mapping, self.topic, self.document, self.element = mapping, topic, document, element

    def find(self, setting: str) -> Any:
        """What a setting points to, or None if it is unset or absent."""
        found = self._resolve(getattr(self.mapping, setting))
        return None if found is _ABSENT or found == "" else found

    def need(self, setting: str) -> Any:
        template = getattr(self.mapping, setting)
        found = self._resolve(template)
        if found is _ABSENT or (setting != "value" and name_of(found) is None):
            raise Unusable(UNDECODED, f"the mapping's {setting}, {template}, is not in this message")
        return found if setting == "value" else name_of(found)

    def _resolve(self, template: str) -> Any:
        if PATH.fullmatch(template):
            return _follow(template, self.document, self.element)
        pieces: list[str | None] = PLACEHOLDER.split(template)
        pieces[1::2] = [self._placeholder(inside) for inside in PLACEHOLDER.findall(template)]
        return _ABSENT if None in pieces else "".join(filter(None, pieces))

    def _placeholder(self, inside: str) -> str | None:
        if inside == "topic":
            return self.topic
        if PATH.fullmatch(inside):
            return name_of(_follow(inside, self.document, self.element))
        levels, number = self.topic.split("/"), int(inside)
        return levels[number - (number > 0)] if abs(number) <= len(levels) else None


def _read_element(scope: _Scope, kind: Kind, report: Report) -> None:
    mapping, element = scope.mapping, scope.element
    source = scope.need("source") if mapping.source else scope.topic
    own = element if isinstance(element, dict) else {}
    fields = {name: scope.find(name) if getattr(mapping, name) else own.get(name) for name in _DEFAULTED}
    if kind == "ratings":
        add_rating(report, fields)
    elif kind == "items":
        if isinstance(fields["features"], dict):
            fields["features"] = _unmapped(mapping, fields["features"], mapping.features)
        add_item(report, source, fields)
    else:
        report.id = None if mapping.each else id_of(fields)
        place = Place(source, report.stamp(fields["time"]))
        raw = scope.need("value") if mapping.value else element
        if isinstance(raw, dict):
            raw = _unmapped(mapping, raw, mapping.value or ("@" if mapping.each else "$"))
        _read_value(scope, raw, place, report)


def _read_value(scope: _Scope, raw: Any, place: Place, report: Report) -> None:
    mapping = scope.mapping
    unit = name_of(scope.find("unit")) or ""
    keys = [step[0] or step[2] for step in PATH_STEP.findall(mapping.value) if not step[1]]
    keys = [key for key in keys if key.lower() not in ("value", "val")]
    parent, name = split_topic(scope.topic)
    above = (place.source if mapping.source or mapping.metric or keys else parent, keys[-1] if keys else name)
    if mapping.metric:
        above = (place.source, scope.need("metric"))
    if isinstance(raw, dict):
        walk(report, {**raw, "unit": unit} if unit else raw, place._replace(above=above))
    elif isinstance(raw, list):
        take(report, above[1], raw, place._replace(listed=True), unit)
    else:
        # A field that the mapping spells out is wanted, whatever it is called.
        spelled = bool(keys) if not mapping.metric else not {"$", "@", "{"} & set(mapping.metric)
        report.add(*above, raw, place.stamp, unit, wanted=spelled)


def _unmapped(mapping: Mapping, fields: dict[str, Any], path: str) -> dict[str, Any]:
    """The object at `path`, less the fields that the mapping uses for something else."""
    used = set()
    for setting in ("source", "metric", "unit", "time", "id", "label"):
        template = getattr(mapping, setting)
        used.update(PLACEHOLDER.findall(template) or [template])
    if path in ("$", "@"):
        used.update(f"{path}.{name}" for name in ("time", "id", "label") if mapping.features)
    return {key: raw for key, raw in fields.items() if not used & {f"{path}.{key}", f"{path}['{key}']"}}


def _follow(path: str, document: Any, element: Any) -> Any:
    found = document if path[0] == "$" else element
    for name, index, quoted in PATH_STEP.findall(path):
        if index and isinstance(found, list) and -len(found) <= int(index) < len(found):
            found = found[int(index)]
        elif not index and isinstance(found, dict):
            found = found.get(name or quoted, _ABSENT)
        else:
            return _ABSENT
    return found
