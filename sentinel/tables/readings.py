"""A table's cells of values to readings, each with its metric and in its fleet's unit."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sentinel.formats.reasons import NO_MEASUREMENT
from sentinel.quantities.labels import split_label
from sentinel.quantities.units import UNCHANGED, Conversion, unit_named
from sentinel.records import Floats, Signal
from sentinel.tables import quality, roles
from sentinel.tables.block import Block, Column, rows_of
from sentinel.tables.cells import Cells, Names, cells_of, combined
from sentinel.tables.layout import Layout
from sentinel.tables.likeness import grouped
from sentinel.tables.naming import Meaning, convert
from sentinel.tables.numbers import is_number, parse_numbers, split_unit
from sentinel.tables.problems import Problem, Problems, quoted
from sentinel.tables.sheet import Sheet
from sentinel.tables.wide import Heads, Meanings

# NDBC's archives fill a field with nines where it has no value. A direction may be 99, and a pressure 999.0.
_BUOY = {"WDIR", "WSPD", "GST"}
_NINES = ("99.0", "99.00", "999", "999.0", "9999.0")


class Origins(NamedTuple):
    """Where each record of a block stands in its sheet, and how its value was converted."""

    row: Column
    # In a wide table, its place among `Layout.number_columns`.
    column: Column | None = None
    conversions: Sequence[Conversion] = ()
    # Its place among `conversions`.
    converted_by: Column | None = None

    def as_sent(self, values: Floats) -> Floats:
        sent = np.full(len(values), np.nan)
        for conversion in set(self.conversions) - {UNCHANGED}:
            rows = np.array([each == conversion for each in self.conversions])[self.converted_by]
            rows &= np.isfinite(values)
            sent[rows] = conversion.invert(values[rows])
        return sent


class ReadingCells:
    def __init__(
        self, layout: Layout, decimal: str | None, meanings: Meanings, names: Names, device: str, default: str
    ) -> None:
        """`device` is empty unless tables are named as sources. `default` is the metric of like sensors."""
        self.sole_source = meanings.settings.alias_of(device or "file")
        # Of a wide table: what each column means, and which columns have had a value.
        self.columns: dict[str, Meaning] = {}
        self.filled: set[str] = set()
        self._layout = layout
        self._decimal = decimal
        self._meanings = meanings
        self._naming = meanings.naming
        self._names = names
        self._device = device
        self._default = default
        self._with_unit: dict[str, Meaning] = {}
        self._of_row = lru_cache(maxsize=100_000)(self._meaning_of_row)

    def long(self, sheet: Sheet, block: Block, problems: Problems) -> Origins:
        columns, none = self._layout.columns, Cells([""], np.zeros(len(sheet), np.int32))
        name = columns["value"]
        units, wrong = self._values(sheet.coded(name), block)
        problems.update(wrong | problems)
        sources = none if "metric" in columns and not sheet.dump else self._names.cells(block["source"])
        metrics = self._names.cells(block["metric"]) if "metric" in block else none
        apart = sheet.coded(columns["unit"]) if "unit" in columns else none
        keys, which = combined(metrics, sources, units or none, apart)
        above = sheet.heading.units.get(name) or split_label(name).unit
        entities = roles.key_of(columns.get("source", "")) == "entityid" and "metric" not in columns
        meanings = [
            self._of_row(metric, source, own or _declared(unit) or above, entities or bool(sheet.dump))
            for metric, source, own, unit in keys
        ]
        # A gap has no unit, and must not make a second series of its sensor.
        for (metric, source, *_), meaning in zip(keys, meanings, strict=True):
            if not metric and meaning.field.declared:
                self._with_unit.setdefault(source, meaning)
        for at, (metric, source, *_) in enumerate(keys):
            if not metric and meanings[at].name == self._default and source in self._with_unit:
                meanings[at] = meanings[at].but(metric=self._with_unit[source].metric)
        _refuse_thousands([key[2] for key in keys], meanings, which, problems)
        self._apply(block, problems, meanings, which)
        if entities or sheet.dump:
            # Such exports hold states like "sunny" beside the numbers.
            numeric = set(which[~np.isnan(block["value"])].tolist())
            for at, problem in problems.items():
                if problem.reason == "not_a_number" and which[at] not in numeric:
                    problems[at] = Problem(NO_MEASUREMENT, "words")
        origins = Origins(np.arange(len(sheet)), None, [each.field.conversion for each in meanings], which)
        self._believe_marks(sheet, [name], block, origins)
        return origins

    def _meaning_of_row(self, metric: str, source: str, unit: str, dumped: bool) -> Meaning:
        if metric:
            return self._naming.of_metric(metric, unit, incidental=dumped)
        if dumped:
            return self._naming.of_entity(source, unit)
        column = self._naming.spoken_of(self._layout.columns["value"])
        return self._naming.of_sensor(source, unit, column.name if column else self._default)

    def wide(self, sheet: Sheet, by_row: Block, row_problems: Problems) -> tuple[Block, Problems, Origins]:
        """One record for each cell that is not empty, and one for each row that cannot be split."""
        names = self._layout.others(sheet)
        by_column = self._with_unit_columns(sheet, names)
        distinct: list[str] = []
        codes = np.empty((len(names), len(sheet)), np.int32)
        for at, cells in enumerate(by_column):
            codes[at] = cells.codes + len(distinct)
            distinct += cells.distinct
        present = np.array([bool(cell.strip()) for cell in distinct], bool)[codes.T]
        self.filled.update(names[at] for at in np.flatnonzero(present.any(axis=0)).tolist())
        present[list(sheet.broken), :1] = True
        rows, columns = np.nonzero(present)
        block = rows_of(by_row, rows)
        units, wrong = self._values(Cells(distinct, codes[columns, rows]), block)
        by_sensor = self._layout.shape == "by_sensor"
        if by_sensor:
            self._meanings.note_first(names, columns, block["time_ns"], block["value"])
        if not self.columns.keys() >= set(names):
            declared = (
                _declared(sheet.heading.units.get(name, "")) or (_first_unit(name, cells) if units else "")
                for name, cells in zip(names, by_column, strict=True)
            )
            found = self._meanings.of(Heads(tuple(names), tuple(declared), self._default * by_sensor))
            self.columns = dict(zip(names, found, strict=True)) | self.columns
        meanings, which = [self.columns[name] for name in names], columns
        if by_sensor:
            block["source"] = self._names.codes(Cells(self._sources(names, meanings), columns))
        if units:
            keys, which = combined(Cells(names, columns), units)
            meanings = [
                self._naming.in_unit(self.columns[name], unit) if unit else self.columns[name]
                for name, unit in keys
            ]
            _refuse_thousands([unit for _, unit in keys], meanings, which, wrong)
        problems = {
            at: Problem(reason, f"under {quoted(names[columns[at]])}, {detail}")
            for at, (reason, detail) in wrong.items()
        }
        problems |= Cells([], rows).by_row(row_problems)
        self._apply(block, problems, meanings, which)
        origins = Origins(rows, columns, [each.field.conversion for each in meanings], which)
        self._believe_marks(sheet, names, block, origins)
        return block, problems, origins

    def _with_unit_columns(self, sheet: Sheet, names: list[str]) -> list[Cells]:
        """The columns' cells. A unit in a column beside them is put after each number."""
        by_column = list(map(sheet.coded, names))
        if sheet.columns.keys() >= _BUOY:
            by_column = list(map(_without_nines, names, by_column))
        unit_columns = {roles.key_of(name).removesuffix("s"): name for name in self._layout.ignored}
        for at, name in enumerate(names if unit_columns or "unit" in self._layout.columns else ()):
            sole = self._layout.columns.get("unit") if len(names) == 1 else None
            if beside := unit_columns.get(f"{roles.key_of(name)}unit", sole):
                pairs, codes = combined(by_column[at], sheet.coded(beside))
                texts = [
                    f"{cell} {_declared(unit)}" if is_number(cell) and unit_named(unit) else cell
                    for cell, unit in pairs
                ]
                by_column[at] = Cells(texts, codes)
        return by_column

    def _sources(self, names: list[str], meanings: list[Meaning]) -> list[str]:
        sources = list(names)
        for places in grouped([meaning.metric for meaning in meanings]) if self._device else ():
            for at in places:
                sources[at] = self._device if len(places) == 1 else f"{self._device}/{names[at]}"
        return list(map(self._meanings.settings.alias_of, sources))

    def _values(self, cells: Cells, block: Block) -> tuple[Cells | None, Problems]:
        """Give the block its values as they are written. Returns the cells' own units, if any has one."""
        numbers, wrong, units = parse_numbers(cells.distinct, self._decimal)
        block["value"] = numbers[cells.codes]
        own = cells_of(units)
        return (Cells(own.distinct, own.codes[cells.codes]) if units else None), cells.by_row(wrong)

    def _apply(self, block: Block, problems: Problems, meanings: list[Meaning], which: Column) -> None:
        metrics = Cells([meaning.metric for meaning in meanings], which)
        block["metric"] = self._names.codes(metrics)
        block["signal"] = convert(block["value"], meanings, which) * np.uint8(Signal.BAD_READING)
        whys = enumerate(meaning.field.skipped for meaning in meanings)
        for at, problem in metrics.by_row(
            {at: Problem(NO_MEASUREMENT, why) for at, why in whys if why}
        ).items():
            if at not in problems or problems[at].reason == "not_a_number":
                problems[at] = problem

    def _believe_marks(self, sheet: Sheet, values: list[str], block: Block, origins: Origins) -> None:
        free = [name for name in sheet.columns if self._layout.ignored.get(name) != "as asked"]
        for name, places in quality.marking_columns(free, values).items():
            if places and name not in self._layout.columns.values():
                bad = quality.marked_bad(sheet, name)[origins.row]
                if origins.column is not None:
                    bad &= np.isin(origins.column, places)
                block["signal"][bad] = Signal.BAD_READING


def _declared(unit: str) -> str:
    """In a row or a column of units, F is no sensor's letter."""
    return "°F" if unit.strip() == "F" else unit.strip()


def _without_nines(name: str, cells: Cells) -> Cells:
    codes = _NINES[-1:] if name == "PRES" else _NINES
    return Cells(["MM" if cell in codes else cell for cell in cells.distinct], cells.codes)


def _first_unit(name: str, cells: Cells) -> str:
    """The unit after a column's first number, unless its name has one."""
    return "" if split_label(name).unit else split_unit(next(filter(is_number, cells.distinct), ""))[1]


def _refuse_thousands(units: list[str], meanings: list[Meaning], which: Column, problems: Problems) -> None:
    doubt = Problem("not_a_number", "K may be kelvin or thousands: put the unit in the header instead")
    vague = {
        at: doubt for at, unit in enumerate(units) if unit in ("K", "k") and not meanings[at].field.declared
    }
    problems.update(Cells([], which).by_row(vague) | problems)
