"""From a table's header and first rows: its kind of stream, and what each column is for."""

from dataclasses import dataclass, field, replace
from typing import Literal

from sentinel.config.stream import Kind
from sentinel.tables import roles, unused
from sentinel.tables.block import Column
from sentinel.tables.cells import Cells
from sentinel.tables.numbers import parse_number
from sentinel.tables.options import ReadOptions
from sentinel.tables.platforms import assign_export
from sentinel.tables.problems import FileError, listed, quoted
from sentinel.tables.roles import Header, key_of
from sentinel.tables.sheet import Sheet
from sentinel.tables.time_columns import TIME_ROLES, assign_time, time_cells, unreadable_time

Shape = Literal["long", "by_metric", "by_sensor", "items", "ratings"]

_FEW_ROWS = 50
_EXPECTED = {
    "readings": "time,source,metric,value (or time and a column for each sensor)",
    "items": "time,source,label, and features or item",
    "ratings": "time,user,item,rating",
}


@dataclass(frozen=True)
class Layout:
    shape: Shape
    # Column names by role. A `place` goes before the source's name, where sources' names alone repeat.
    columns: dict[str, str]
    # Columns that are not read, each with the reason.
    ignored: dict[str, str] = field(default_factory=dict)
    # Ignored columns that have held one name so far. Another name would be another device's.
    watched: dict[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> Kind:
        return self.shape if self.shape in ("items", "ratings") else "readings"

    @property
    def timed(self) -> bool:
        return "time" in self.columns

    @property
    def time_headers(self) -> list[str]:
        return [self.columns[role] for role in TIME_ROLES if role in self.columns]

    def time_cells(self, sheet: Sheet) -> Cells:
        return time_cells(sheet, self.columns)

    def others(self, sheet: Sheet) -> list[str]:
        """The columns with no role: the sensors, metrics or features."""
        taken = {*self.ignored, *self.columns.values()}
        why_not = roles.is_unnamed if self.shape == "items" else unused.by_name
        return [name for name in sheet.columns if name not in taken and not why_not(name)]

    def left_out(self, sheet: Sheet) -> dict[str, str]:
        """Why each column is not read. A delimiter at the end of each line makes no column."""
        read = {*self.columns.values(), *(() if self.shape in ("long", "ratings") else self.others(sheet))}
        return {
            name: self.ignored.get(name) or unused.by_name(name) or "not needed"
            for name, cells in sheet.columns.items()
            if name not in read and (not roles.is_unnamed(name) or any(map(str.strip, cells.distinct)))
        }

    def describe(self, sheet: Sheet) -> str:
        if sheet.dump:
            return sheet.dump
        parts = [f"{role} from {quoted(name)}" for role, name in self.columns.items() if key_of(name) != role]
        if self.shape == "items":
            parts.append(f"{len(self.others(sheet)):,} features" + ", and ids" * ("item" in self.columns))
        parts += [] if self.timed else ["no times, so in row order"]
        wide = {"by_metric": " with a column for each metric", "by_sensor": " with a column for each sensor"}
        return self.kind + wide.get(self.shape, "") + (f" ({', '.join(parts)})" if parts else "")

    def number_columns(self, sheet: Sheet) -> list[str]:
        if self.shape in ("long", "ratings"):
            return [self.columns["value" if self.shape == "long" else "rating"]]
        return self.others(sheet)


def find_layout(sheet: Sheet, options: ReadOptions) -> Layout:
    if sheet.columns.keys() >= {"tst", "topic"} and (
        "payloadlen" in sheet.columns or sheet.holds_words("payload")
    ):
        raise FileError("this is a capture of messages as one list. Write one message a line: jq -c '.[]'.")
    header = Header(sheet.columns)
    columns = header.columns
    for role, name in options.columns.items():
        columns[role] = _named(header, name, f"--{role}-column", sheet)
    ignored = {_named(header, name, "--ignore-column", sheet): "as asked" for name in options.ignored}
    if options.kind in (None, "items") and columns.keys() <= {"time", "source", "item", "label"}:
        ignored |= assign_export(sheet, header, ignored)
    present = {role for role in roles.ROLES if role in columns or header.find(roles.USUAL[role])}
    kind = options.kind or _kind(
        present, set(columns), spelled_out=bool(header.count("metric") and header.count("value"))
    )
    ignored |= dict.fromkeys(assign_time(sheet, header, kind, ignored), "empty")
    if kind == "readings":
        return _with_place(sheet, _readings(sheet, header, ignored, options), options)
    for role in ("label",) if kind == "items" else ("user", "item", "rating"):
        header.assign(role)
        if role not in columns:
            raise _lacking(sheet, f"no {role} column", f"--{role}-column", kind)
    if kind == "items":
        return _items(sheet, header, ignored, options)
    return Layout(kind, columns, ignored)


def _items(sheet: Sheet, header: Header, ignored: dict[str, str], options: ReadOptions) -> Layout:
    header.assign("item", roles.ITEM_IDS)
    workers = roles.CROWD_WORKERS if "item" in header.columns else []
    header.assign("source", ["source", *roles.LABELLERS, *workers, *roles.USUAL["source"], "user", "userid"])
    layout = Layout("items", header.columns, ignored)
    label, told = header.columns["label"], options.kind or "label" in options.columns
    if not told and layout.timed and key_of(label) == "target" and not sheet.holds_words(label):
        raise FileError(
            f"the column {quoted(label)} may be a label or a set point. Add --kind items or --kind readings."
        )
    if not layout.others(sheet) and "item" not in layout.columns:
        raise _lacking(sheet, "no feature and no item id", "--item-column", "items")
    return layout


def _readings(sheet: Sheet, header: Header, ignored: dict[str, str], options: ReadOptions) -> Layout:
    columns = header.columns
    for role in ("source", "metric", "value"):
        header.assign(role)
    header.assign("unit", roles.UNITS)
    told = "source" in options.columns
    # Beside STATION, an archive's SOURCE says where the data came from.
    if columns.get("source") == "SOURCE" and not told and (device := header.take(roles.USUAL["source"])):
        ignored["SOURCE"], columns["source"] = "a description", device
    if "value" in columns and ("metric" in columns or not _value_is_one_of_many(sheet, columns, ignored)):
        header.assign("source", roles.POSSIBLE["source"])
        header.assign("metric", roles.POSSIBLE["metric"])
        if "source" in columns and not told and _numbers_rows(sheet, columns["source"]):
            del columns["source"]
        layout = Layout("long", columns, ignored)
        if "source" in columns:
            return layout
        others = layout.others(sheet)
        layout = _identified(sheet, layout, others)
        if "source" in layout.columns or unused.WORDS in unused.by_cells(sheet, others).values():
            raise _lacking(sheet, "no source column", "--source-column", "readings")
        if "metric" in columns or "value" in options.columns:
            return layout
    if "metric" in columns and ("metric" in options.columns or _holds_metrics(sheet, columns)):
        raise _lacking(sheet, "no value column", "--value-column", "readings")
    # In a wide table, a sensor may happen to be called "field", "source" or "Sensor (1)".
    if (metric := columns.pop("metric", None)) and sheet.holds_words(metric):
        ignored[metric] = "a description"
    columns.pop("value", None)
    if "source" in columns and not told:
        source = columns["source"]
        if header.count(key_of(source)) or _holds_fractions(sheet.sample(source)):
            del columns["source"]
    if "time" not in columns and options.kind is None:
        if cell := unreadable_time(sheet):
            raise FileError(f"{quoted(cell)} cannot be read as a time. Export times as 2024-07-20 21:00:00.")
        raise _lacking(sheet, "no time, value, label or rating column", "--time-column and its like", None)
    for key in roles.POSSIBLE["source"]:
        if (name := header.find([key])) is not None and _names_sources(sheet, name):
            header.assign("source", [key])
    return _wide(sheet, Layout("by_sensor", columns, ignored), options)


def _kind(present: set[str], flagged: set[str], *, spelled_out: bool) -> Kind:
    labelled = "label" in present and "rating" not in present and "user" not in flagged
    if "label" in flagged or ("item" in flagged and labelled):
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
    """Words beside numbers that nothing explains may be labels, and then the numbers are no sensors."""
    others = layout.others(sheet)
    whys = unused.by_cells(sheet, others)
    layout = replace(layout, ignored=layout.ignored | whys)
    worded = [name for name, why in whys.items() if why == unused.WORDS]
    numbers = layout.others(sheet)
    if worded and numbers and options.kind is None and not unused.says_what_is_measured(sheet, numbers):
        raise FileError(
            f"the column {quoted(worded[0])} holds words, so it is unclear what this table is. Name it with "
            "--label-column or --source-column, or add --kind readings to judge the numbers alone."
        )
    if "source" not in layout.columns:
        layout = _identified(sheet, layout, others)
    if not layout.others(sheet):
        raise FileError(
            f"there is no column of numbers among {listed(sheet.columns)}. If the first rows have none, "
            "name the column with --value-column."
        )
    return replace(layout, shape="by_metric") if "source" in layout.columns else layout


def _identified(sheet: Sheet, layout: Layout, names: list[str]) -> Layout:
    """For a table in which no column is named as the source is: one that tells rows of one time apart."""
    if not layout.timed:
        return layout
    keys = [layout.time_cells(sheet).codes, *_codes(sheet, layout, "metric")]
    if source := unused.telling_apart(sheet, keys, names) or unused.recurring(sheet, names):
        return replace(layout, columns=layout.columns | {"source": source})
    sole = {name: cells[0].strip() for name in names if len(cells := sheet.coded(name).distinct) == 1}
    watched = {name: cell for name, cell in sole.items() if cell and unused.may_name_sensors(sheet, name)}
    return replace(layout, watched=watched)


def _with_place(sheet: Sheet, layout: Layout, options: ReadOptions) -> Layout:
    """Each site may have its own sensor 1. A column that is called or chosen as the source is enough."""
    source = layout.columns.get("source", "source")
    if source == "source" or "source" in options.columns or not layout.timed:
        return layout
    taken = {*layout.columns.values(), *(name for name, why in layout.ignored.items() if why == "as asked")}
    names = [name for name in sheet.columns if name not in taken]
    keys = (
        [layout.time_cells(sheet).codes, *_codes(sheet, layout, "source", "metric", "unit")] if names else []
    )
    place = keys and unused.telling_apart(sheet, keys, names)
    return replace(layout, columns=layout.columns | {"place": place}) if place else layout


def _codes(sheet: Sheet, layout: Layout, *wanted: str) -> list[Column]:
    return [sheet.coded(layout.columns[role]).codes for role in wanted if role in layout.columns]


def _value_is_one_of_many(sheet: Sheet, columns: dict[str, str], ignored: dict[str, str]) -> bool:
    """Whether a column called `state` is a status beside the measurements."""
    others = Layout("by_metric", columns, ignored).others(sheet)
    return (
        key_of(columns["value"]) == "state"
        and key_of(columns.get("source", "")) != "entityid"
        and any(key_of(name) not in roles.USUAL["time"] for name in others)
    )


def _holds_metrics(sheet: Sheet, columns: dict[str, str]) -> bool:
    """Beside several values, with one row for each sensor and time, a `sensor_type` is only its model."""
    layout = Layout("by_metric", columns)
    if not sheet.holds_words(columns["metric"]):
        return False
    if not layout.timed or sum(not sheet.holds_words(name) for name in layout.others(sheet)) < 2:
        return True
    return unused.repeats([layout.time_cells(sheet).codes, *_codes(sheet, layout, "source")])


def _holds_fractions(sample: list[str]) -> bool:
    """Whether these are measurements. Ids such as 1.1 and 1.2 would repeat."""
    numbers = [parse_number(cell, "point") for cell in sample]
    fractions = {number for number in numbers if number is not None and not number.is_integer()}
    return len(fractions) * 4 > len(numbers)


def _numbers_rows(sheet: Sheet, name: str) -> bool:
    return key_of(name) == "id" and len(sheet.coded(name).distinct) == len(sheet) > _FEW_ROWS


def _names_sources(sheet: Sheet, name: str) -> bool:
    if not key_of(name).endswith(("id", "no", "index", "stn")):
        return sheet.holds_words(name)
    # An `id` that never repeats numbers the rows.
    return key_of(name) != "id" or len(sheet.coded(name).distinct) < len(sheet)


def _named(header: Header, wanted: str, flag: str, sheet: Sheet) -> str:
    name = header.take_named(wanted)
    if name is None:
        raise FileError(f"{flag} names {quoted(wanted)}, but the columns are {listed(sheet.columns)}.")
    return name


def _lacking(sheet: Sheet, lack: str, flag: str, kind: Kind | None) -> FileError:
    expected = _EXPECTED[kind] if kind else "; or ".join(_EXPECTED.values())
    return FileError(
        f"there is {lack} among {listed(sheet.columns)}. Expected {expected}. "
        f"Use {flag} for other names, or --header if the file has none."
        + ("" if kind else " For readings with no times, add --kind readings.")
    )
