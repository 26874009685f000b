"""The purified data: the input without its bad records and the rows that could not be read.

With `corrected`, a bad reading that has an estimate is replaced by it, and an added column says so.
"""

from collections import defaultdict
from typing import IO

import numpy as np

from sentinel.config.stream import Kind
from sentinel.quantities.units import Conversion
from sentinel.records import CORRECTION_NAMES, Correction, Rows, Verdict
from sentinel.tables import csv_out
from sentinel.tables.block import Block, Column, rows_of
from sentinel.tables.cells import Cells, Names, cells_of
from sentinel.tables.layout import Layout
from sentinel.tables.numbers import respelled
from sentinel.tables.problems import FileError
from sentinel.tables.readings import Origins
from sentinel.tables.roles import is_unnamed
from sentinel.tables.sheet import Heading, Sheet
from sentinel.tables.spool import Shelf
from sentinel.tables.verdicts import RECORD_COLUMNS, record_columns, significant

_MARK = "correction"


def _estimated(results: Rows) -> Column:
    has_estimate = (results["correction"] != Correction.NONE) & np.isfinite(results["corrected"])
    estimated: Column = has_estimate & (results["verdict"] == Verdict.BAD)
    return estimated


def _check_correctable(kind: Kind, corrected: bool) -> None:
    if corrected and kind != "readings":
        raise FileError(f"--corrected is for readings, and these are {kind}. Leave it out.")


class CleanTable:
    """Keeps a table's own cells, so that what comes out has its columns, spelling and order."""

    def __init__(self, layout: Layout, *, corrected: bool) -> None:
        _check_correctable(layout.kind, corrected)
        self._layout = layout
        self._corrected = corrected
        self._header: dict[str, None] = {}
        self._heading = Heading()
        self._sheets = Shelf()

    def close(self) -> None:
        self._sheets.close()

    @property
    def _delimiter(self) -> str:
        # Between spaces, an empty cell cannot be seen.
        has_gaps = self._layout.shape in ("by_metric", "by_sensor") or self._corrected
        return "," if self._heading.delimiter == " " and has_gaps else self._heading.delimiter

    def add(self, sheet: Sheet, origins: Origins, decimal: str | None) -> None:
        self._header |= dict.fromkeys(sheet.columns)
        self._heading = sheet.heading
        packed = {name: (cells.distinct, cells.codes.tobytes()) for name, cells in sheet.columns.items()}
        places = [
            np.zeros(len(origins.row)) if each is None else each
            for each in (origins.row, origins.column, origins.converted_by)
        ]
        self._sheets.append(
            (packed, len(sheet), np.array(places, np.int32).tobytes(), origins.conversions, decimal)
        )

    def write_header(self, out: IO[bytes]) -> None:
        names = ["" if is_unnamed(name) else name for name in self._header]
        added = []
        if self._corrected:
            # A file that was corrected before keeps its own marks.
            added.append(next(name for n in range(len(names) + 1) if (name := "_" * n + _MARK) not in names))
        csv_out.write_header(out, [*names, *added], self._delimiter)
        if units := self._heading.units:
            csv_out.write_header(
                out, [units.get(name, "") for name in [*self._header, *added]], self._delimiter
            )

    def write(self, out: IO[bytes], number: int, block: Block, results: Rows, kept: Column) -> None:
        """Write a sheet's rows that have a record left. In a wide table, the other cells are emptied."""
        packed, count, places, conversions, decimal = self._sheets[number]
        row_of, column_of, converted_by = np.frombuffer(places, np.int32).reshape(3, -1)
        columns = {
            name: Cells(["", *distinct], np.frombuffer(codes, np.int32) + 1)
            for name, (distinct, codes) in packed.items()
        }
        sheet = Sheet(columns, range(count))
        wide = self._layout.shape in ("by_metric", "by_sensor")
        names = self._layout.number_columns(sheet)
        estimated = _estimated(results) & self._corrected
        marks = defaultdict(list)
        for at in np.flatnonzero(estimated).tolist():
            name, row = names[column_of[at]], int(row_of[at])
            distinct, codes = columns[name]
            value = Conversion(*conversions[converted_by[at]]).invert(float(results["corrected"][at]))
            distinct.append(respelled(distinct[codes[row]], value, decimal))
            codes[row] = len(distinct) - 1
            marks[row].append((f"{name}: " if wide else "") + CORRECTION_NAMES[results["correction"][at]])
        kept = kept | estimated
        if wide:
            for row, column in zip(row_of[~kept].tolist(), column_of[~kept].tolist(), strict=True):
                columns[names[column]].codes[row] = 0
        rows = np.unique(row_of[kept])
        left = [Cells(cells.distinct, cells.codes[rows]) for cells in map(sheet.coded, self._header)]
        if self._corrected:
            left.append(cells_of(["; ".join(marks.get(row, ())) for row in rows.tolist()]))
        csv_out.write_rows(
            out, [csv_out.text_column(cells, self._delimiter) for cells in left], self._delimiter
        )


class CleanRecords:
    """For messages, and for tables that fit under no one header: the columns that replay itself reads."""

    def __init__(self, kind: Kind, names: Names, timed: bool, corrected: bool) -> None:
        _check_correctable(kind, corrected)
        self._kind = kind
        self._names = names
        self._timed = timed
        self._corrected = corrected
        self._features: dict[str, None] = {}
        self._has_ids = False

    def add(self, block: Block) -> None:
        self._has_ids |= self._kind == "items" and bool(block["item"].any())
        # A line that was refused has no features.
        for features in filter(None, block.get("features", ())):
            self._features |= dict.fromkeys(features)

    def write_header(self, out: IO[bytes]) -> None:
        names = [
            *RECORD_COLUMNS[self._kind],
            *["item"] * self._has_ids,
            *self._features,
            *[_MARK] * self._corrected,
        ]
        csv_out.write_header(out, ["time"] * self._timed + names)

    def write(self, out: IO[bytes], number: int, block: Block, results: Rows, kept: Column) -> None:
        # A long table spells its metrics out, so housekeeping would be judged when it is read again.
        kept, marks = kept & block["sound"], []
        if self._corrected:
            estimated = _estimated(results)
            block = block | {"value": np.where(estimated, significant(results["corrected"]), block["value"])}
            kept |= estimated
            marks.append(Cells(list(CORRECTION_NAMES), (results["correction"] * estimated)[kept]))
        block = rows_of(block, kept)
        features = [
            cells_of([str(each.get(name, "")) for each in block["features"]]) for name in self._features
        ]
        columns = [csv_out.time_column(block["time_ns"])] if self._timed else []
        columns += record_columns(block, self._kind, self._names)
        columns += [csv_out.text_column(self._names.cells(block["item"]))] if self._has_ids else []
        csv_out.write_rows(out, [*columns, *map(csv_out.text_column, [*features, *marks])])
