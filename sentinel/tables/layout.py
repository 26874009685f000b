"""From a table's header and first rows: its kind of stream, and what each column is for."""

import re
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal

from sentinel.config.stream import Kind
from sentinel.tables import roles
from sentinel.tables.cells import Cells, cells_of
from sentinel.tables.numbers import NO_NUMBER, marks_of, parse_number, without_unit
from sentinel.tables.options import ReadOptions
from sentinel.tables.problems import FileError, harmless, quoted
from sentinel.tables.roles import Header, key_of
from sentinel.tables.sheet import Sheet
from sentinel.tables.times import looks_like_date

Shape = Literal["long", "by_metric", "by_sensor", "items", "ratings"]

_SAMPLE_ROWS = 200
_CLOCK = re.compile(r"\s*\d\d?:\d\d(?!:\w\w:)")
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_EXPECTED = {
    "readings": "time,source,metric,value (or time and a column for each sensor)",
    "items": "time,source,label and features",
    "ratings": "time,user,item,rating",
}


@dataclass(frozen=True)
class Layout:
    shape: Shape
    # Column names by role. Where a time is spread over several columns, `time` is the finest of them, and
    # the others have the roles `date`, or those in `_CALENDAR`.
    columns: dict[str, str]
    ignored: frozenset[str] = field(default_factory=frozenset)

    @property
    def kind(self) -> Kind:
        return self.shape if self.shape in ("items", "ratings") else "readings"

    @property
    def timed(self) -> bool:
        return "time" in self.columns

    def time_cells(self, sheet: Sheet) -> Cells:
        spread = [role for role in ("date", *_CALENDAR) if role in self.columns]
        if not spread:
            return sheet.coded(self.columns["time"])
        rows = zip(*(sheet.cells(self.columns[role]) for role in (*spread, "time")), strict=True)
        return cells_of([_one_time([cell.strip() for cell in row], spread[0] == "date") for row in rows])

    def others(self, sheet: Sheet) -> list[str]:
        """The columns with no role: the sensors, metrics or features."""
        taken = self.ignored.union(self.columns.values())
        names = [name for name in sheet.columns if name not in taken and not roles.is_unnamed(name)]
        if self.shape == "items":
            return names
        return [name for name in names if key_of(name) not in roles.BOOKKEEPING]

    def describe(self, sheet: Sheet) -> str:
        if sheet.dump:
            return "an InfluxDB export"
        parts = [f"{role} from {quoted(name)}" for role, name in self.columns.items() if key_of(name) != role]
        if self.shape == "items":
            parts.append(f"{len(self.others(sheet)):,} features")
            parts += [] if "source" in self.columns else ["no source column, so all from one source"]
        parts += [f"without {harmless(', '.join(sorted(self.ignored)))}"] if self.ignored else []
        parts += [] if self.timed else ["no times, so in row order"]
        wide = {"by_metric": " with a column for each metric", "by_sensor": " with a column for each sensor"}
        return self.kind + wide.get(self.shape, "") + (f" ({', '.join(parts)})" if parts else "")

    def number_columns(self, sheet: Sheet) -> list[str]:
        if self.shape in ("long", "ratings"):
            return [self.columns["value" if self.shape == "long" else "rating"]]
        return self.others(sheet)


def find_layout(sheet: Sheet, options: ReadOptions) -> Layout:
    if {"topic", "payloadlen"} <= sheet.columns.keys():
        raise FileError("this is a capture of messages as one list. Write one message a line: jq -c '.[]'.")
    header = Header(sheet.columns)
    columns = header.columns
    for role, name in options.columns.items():
        columns[role] = _named(header, name, f"--{role}-column", sheet)
    ignored = frozenset(_named(header, name, "--ignore-column", sheet) for name in options.ignored)
    present = {role for role in roles.ROLES if role in columns or header.find(roles.USUAL[role])}
    kind = options.kind or _kind(
        present, set(columns), spelled_out=bool(header.count("metric") and header.count("value"))
    )
    ignored |= _assign_time(sheet, header, kind, ignored)
    if kind == "readings":
        return _readings(sheet, header, ignored, options)
    for role in ("label",) if kind == "items" else ("user", "item", "rating"):
        header.assign(role)
        if role not in columns:
            raise _lacking(sheet, f"no {role} column", f"--{role}-column", kind)
    if kind == "items":
        return _items(sheet, header, ignored, options)
    return Layout(kind, columns, ignored)


def _assign_time(sheet: Sheet, header: Header, kind: Kind, ignored: frozenset[str]) -> set[str]:
    """Find the column of the time, or the columns of its parts. Return the name of one that is empty."""
    columns, told = header.columns, "time" in header.columns
    header.assign("time")
    if (
        "time" in columns
        and not told
        and kind != "readings"
        and not "".join(sheet.cells(columns["time"])).strip()
    ):
        return {columns.pop("time")}
    if "time" in columns and _holds_clock(sheet, columns["time"]):
        header.assign("date", ["date", "day", "datum"])
        return set()
    if "time" not in columns and (dated := _dated_column(sheet, kind, ignored)) is not None:
        columns["time"] = dated
    # Among features, an hour or a month is something to learn from.
    if kind == "items":
        return set()
    parts: dict[str, str] = {}
    if "time" not in columns:
        parts = _run_of(header, _CALENDAR) if all(map(header.count, _CALENDAR[:3])) else {}
    elif all(looks_like_date(cell) and ":" not in cell for cell in _sample(sheet.cells(columns["time"]))[:5]):
        clocks = (
            name for name in list(sheet.columns)[:20] if name not in ignored and _holds_clock(sheet, name)
        )
        finer = {"clock": clock} if (clock := next(clocks, None)) else _run_of(header, _CALENDAR[3:])
        parts = {"date": columns["time"], **finer} if finer else {}
    if parts:
        columns["time"] = parts.popitem()[1]
        columns |= parts
    return set()


def _run_of(header: Header, keys: tuple[str, ...]) -> dict[str, str]:
    """The columns of these keys, up to the first that is missing."""
    return {key: header.take([key]) or "" for key in takewhile(header.count, keys)}


def _one_time(parts: list[str], dated: bool) -> str:
    """
    >>> _one_time(["2024", "3", "9", "7"], False), _one_time(["9 Mar 2024", "7:30 pm"], True)
    ('2024-3-9 7:00', '9 Mar 2024 7:30 pm')
    """
    day, clock = (parts[0], parts[1:]) if dated else ("-".join(parts[:3]), parts[3:])
    if len(clock) == 1 and clock[0].isdigit():
        clock.append("0")
    return f"{day} {':'.join(clock[:1] + [part.zfill(2) for part in clock[1:]])}".strip()


def _items(sheet: Sheet, header: Header, ignored: frozenset[str], options: ReadOptions) -> Layout:
    header.assign("source", ["source", *roles.LABELLERS, *roles.USUAL["source"], "user", "userid"])
    layout = Layout("items", header.columns, ignored)
    label, told = header.columns["label"], options.kind or "label" in options.columns
    if not told and layout.timed and key_of(label) == "target" and not _holds_words(sheet.cells(label)):
        raise FileError(
            f"the column {quoted(label)} may be a label or a set point. Add --kind items or --kind readings."
        )
    if not layout.others(sheet):
        raise _lacking(sheet, "no feature", "--label-column", "items")
    return layout


def _readings(sheet: Sheet, header: Header, ignored: frozenset[str], options: ReadOptions) -> Layout:
    columns = header.columns
    for role in ("source", "metric", "value"):
        header.assign(role)
    header.assign("unit", roles.UNITS)
    if "value" in columns and ("metric" in columns or not _value_is_one_of_many(sheet, columns, ignored)):
        header.assign("source", roles.POSSIBLE["source"])
        header.assign("metric", roles.POSSIBLE["metric"])
        if "source" in columns:
            return Layout("long", columns, ignored)
        if "metric" in columns or "value" in options.columns or _has_other_words(sheet, columns, ignored):
            raise _lacking(sheet, "no source column", "--source-column", "readings")
    if "metric" in columns and ("metric" in options.columns or _holds_words(sheet.cells(columns["metric"]))):
        raise _lacking(sheet, "no value column", "--value-column", "readings")
    # In a wide table, a sensor may happen to be called "field", "source" or "Sensor (1)".
    columns.pop("metric", None)
    columns.pop("value", None)
    if "source" in columns and "source" not in options.columns:
        source = columns["source"]
        if header.count(key_of(source)) or _holds_fractions(sheet.cells(source)):
            del columns["source"]
    if "time" not in columns and options.kind is None:
        raise _lacking(sheet, "no time, value, label or rating column", "--time-column and its like", None)
    for key in roles.POSSIBLE["source"]:
        if (name := header.find([key])) is not None and _names_sources(sheet.cells(name), key):
            header.assign("source", [key])
    return _wide(
        sheet, Layout("by_metric" if "source" in columns else "by_sensor", columns, ignored), options
    )


def _kind(present: set[str], flagged: set[str], *, spelled_out: bool) -> Kind:
    if "label" in flagged:
        return "items"
    if flagged & {"user", "item", "rating"}:
        return "ratings"
    # Beside a label, "property" and "state" are more likely features than a metric and its value.
    long = present >= {"source", "metric", "value"} and (spelled_out or "label" not in present)
    if long or flagged & {"metric", "value"}:
        return "readings"
    if present >= {"source", "label"}:
        return "items"
    # Two of the three are enough to tell the user which one is missing.
    rated = len(present & {"user", "item", "rating"})
    if rated == 3 or (rated == 2 and not present & {"source", "label"}):
        return "ratings"
    return "items" if "label" in present else "readings"


def _wide(sheet: Sheet, layout: Layout, options: ReadOptions) -> Layout:
    """Words in a wide table may be labels or names, and then its columns are no sensors."""
    worded = [name for name in layout.others(sheet) if _holds_words(sheet.cells(name))]
    if worded and options.kind is None:
        raise FileError(
            f"the column {quoted(worded[0])} holds words, so it is unclear what this table is. Name it with "
            "--label-column or --source-column, or add --kind readings to judge the numbers alone."
        )
    layout = replace(layout, ignored=layout.ignored.union(worded))
    if not layout.others(sheet):
        raise _lacking(sheet, "no column of values", "--value-column", "readings")
    return layout


def _value_is_one_of_many(sheet: Sheet, columns: dict[str, str], ignored: frozenset[str]) -> bool:
    """Whether a column called `state` is a status beside the measurements."""
    others = Layout("by_metric", columns, ignored).others(sheet)
    return (
        bool(others)
        and key_of(columns["value"]) == "state"
        and key_of(columns.get("source", "")) != "entityid"
    )


def _has_other_words(sheet: Sheet, columns: dict[str, str], ignored: frozenset[str]) -> bool:
    return any(_holds_words(sheet.cells(name)) for name in Layout("long", columns, ignored).others(sheet))


def _sample(cells: list[str]) -> list[str]:
    return [cell for cell in cells[:_SAMPLE_ROWS] if cell.strip().lower() not in NO_NUMBER]


def _holds_words(cells: list[str]) -> bool:
    sample = _sample(cells)
    return sum(not marks_of(without_unit(cell)) for cell in sample) * 2 > len(sample)


def _holds_fractions(cells: list[str]) -> bool:
    """Whether these are measurements. Ids such as 1.1 and 1.2 would repeat."""
    numbers = [parse_number(cell, "point") for cell in _sample(cells)]
    fractions = {number for number in numbers if number is not None and not number.is_integer()}
    return len(fractions) * 4 > len(numbers)


def _names_sources(cells: list[str], key: str) -> bool:
    # An `id` that never repeats numbers the rows.
    return len(set(cells)) < len(cells) if key == "id" else _holds_words(cells)


def _holds_clock(sheet: Sheet, name: str) -> bool:
    sample = _sample(sheet.cells(name))[:5]
    return any(map(_CLOCK.match, sample)) and not any(map(looks_like_date, sample))


def _dated_column(sheet: Sheet, kind: Kind, ignored: frozenset[str]) -> str | None:
    """A time column under a name that we do not know. Among features, only the first column may be one."""
    for name in list(sheet.columns)[: 1 if kind == "items" else 20]:
        sample = _sample(sheet.cells(name))[:5]
        if name not in ignored and sum(map(looks_like_date, sample)) * 2 > len(sample):
            return name
    return None


def _named(header: Header, wanted: str, flag: str, sheet: Sheet) -> str:
    name = header.take_named(wanted)
    if name is None:
        raise FileError(f"{flag} names {quoted(wanted)}, but the columns are {_listed(sheet)}.")
    return name


def _lacking(sheet: Sheet, lack: str, flag: str, kind: Kind | None) -> FileError:
    expected = _EXPECTED[kind] if kind else "; or ".join(_EXPECTED.values())
    return FileError(
        f"there is {lack} among {_listed(sheet)}. Expected {expected}. "
        f"Use {flag} for other names, or --header if the file has none."
    )


def _listed(sheet: Sheet) -> str:
    return harmless(", ".join(list(sheet.columns)[:30]), 160)
