"""InfluxDB's CSV exports, as a long table: Flux's annotated CSV, and InfluxQL's `name,tags,time`.

One file may hold several tables, each with its own header. A source is named as in line protocol:
the measurement, then its tags' values in the order of their keys.
"""

import re
from collections.abc import Iterator, Sequence

from sentinel.quantities.vocabulary import Vocabulary
from sentinel.tables import roles
from sentinel.tables.numbers import NO_NUMBER, marks_of
from sentinel.tables.opening import Lines
from sentinel.tables.options import ReadOptions
from sentinel.tables.problems import FileError, Problem, quoted
from sentinel.tables.sheet import Sheet, long_sheets
from sentinel.tables.splitting import split

_MEASUREMENTS = ("_measurement", "iox::measurement", "name")
_SCAFFOLDING = {"", "result", "table", "_start", "_stop", "_time", "time", "tags", "_field", "_value"}
_ANNOTATIONS = ("#group", "#datatype", "#default")
_TAG = re.compile(r"((?:\\.|[^\\=,])+)=((?:\\.|[^\\,])*)")
_ESCAPE = re.compile(r"\\([ ,=])")


def influx_delimiter(head: list[str]) -> str | None:
    """The delimiter, if these first lines are of an export."""
    for delimiter in ",;\t":
        for line, below in zip(head, [*head[1:], ""], strict=True):
            cells = _stripped(line, delimiter) if "time" in line else []
            # `name,time` alone is also how anyone might head a table, but not with nanoseconds.
            if _is_header(cells) and (cells[:2] != ["name", "time"] or re.search(r"\b\d{19}\b", below)):
                return delimiter
    return None


def read_influx(lines: Lines, delimiter: str, options: ReadOptions) -> Iterator[Sheet]:
    return long_sheets(_rows(lines, delimiter, options), "an InfluxDB export")


def _rows(
    lines: Lines, delimiter: str, options: ReadOptions
) -> Iterator[tuple[int, Sequence[str] | Problem]]:
    table = None
    annotations: dict[str, list[str]] = {}
    for number, line in lines.numbered():
        row = _stripped(line, delimiter)
        if row and row[0] in _ANNOTATIONS:
            annotations[row[0]] = row
        elif _is_header(row):
            table, annotations = _Table(row, annotations, options), {}
        elif table is None or (row and not any(row)):
            continue
        elif len(row) == len(table.names):
            yield from ((number, reading) for reading in table.readings(row))
        else:
            yield number, Problem("bad_row", f"it does not have the header's {len(table.names)} cells")


def _stripped(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in split(line, delimiter)]


def _is_header(cells: list[str]) -> bool:
    if "_time" in cells:
        return "_measurement" in cells or "_field" in cells or {"result", "table"} <= set(cells)
    return cells[:3] == ["name", "tags", "time"] or cells[:2] in (
        ["name", "time"],
        ["iox::measurement", "time"],
    )


class _Table:
    def __init__(self, names: list[str], annotations: dict[str, list[str]], options: ReadOptions) -> None:
        self.names = names
        self._defaults = dict(zip(names[1:], annotations.get("#default", [])[1:], strict=False))
        self._measurement = next((name for name in _MEASUREMENTS if name in names), "")
        self._source = options.columns.get("source")
        self._ignored = set(options.ignored)
        self._free = [
            name for name in names if name not in _SCAFFOLDING | self._ignored | {self._measurement}
        ]
        # Which free columns are tags. Without annotations, a column's first value has to tell.
        self._is_tag: dict[str, bool] = {}
        if "_value" in names:
            self._is_tag = dict.fromkeys(self._free, True)
        elif "tags" in names:
            self._is_tag = dict.fromkeys(self._free, False)
        elif "true" in (groups := annotations.get("#group", [])):
            self._is_tag = {name: group == "true" for name, group in zip(names, groups, strict=False)}

    def readings(self, cells: list[str]) -> Iterator[tuple[str, str, str, str, str]]:
        row = {
            name: cell or self._defaults.get(name, "") for name, cell in zip(self.names, cells, strict=True)
        }
        tags = {
            _ESCAPE.sub(r"\1", key): _ESCAPE.sub(r"\1", value)
            for key, value in _TAG.findall(row.get("tags", ""))
        }
        fields = {row.get("_field", "value"): row["_value"]} if "_value" in row else {}
        for name in self._free:
            if cell := row[name]:
                if name not in self._is_tag:
                    self._is_tag[name] = self._looks_like_tag(name, cell)
                (tags if self._is_tag[name] else fields)[name] = cell
        measurement, time = row.get(self._measurement, ""), row.get("_time") or row.get("time", "")
        for field, value in fields.items():
            if "entity_id" in tags and not self._source:
                # Home Assistant files each entity under its unit, with its attributes as further fields.
                if field in ("value", "mean"):
                    entity = f"{tags.get('domain', 'sensor')}.{tags['entity_id'].rpartition('.')[2]}"
                    is_unit = measurement not in ("state", "units") and "." not in measurement
                    yield time, entity, "", value, measurement if is_unit else ""
            else:
                metric = measurement if measurement and field in ("value", "mean") else field
                yield time, self._name(measurement, tags), metric, value, ""

    def _looks_like_tag(self, name: str, cell: str) -> bool:
        key = roles.key_of(name)
        if name == self._source or key in roles.USUAL["source"] or key in roles.POSSIBLE["source"]:
            return True
        # A field of words would split a source whenever it changed.
        changing = key in ("status", "state") or name.endswith("_str") or cell.lower() in ("true", "false")
        measured = Vocabulary().field(name).sensed
        return not (changing or measured or marks_of(cell) or cell.lower() in NO_NUMBER)

    def _name(self, measurement: str, tags: dict[str, str]) -> str:
        if self._source is None:
            values = (tags[key] for key in sorted(tags) if key not in self._ignored)
            return "/".join(filter(None, (measurement, *values)))
        if self._source not in tags and self._source not in self.names:
            raise FileError(
                f"--source-column names {quoted(self._source)}, which is not a tag of this export."
            )
        return tags.get(self._source, "")
