"""The purified data: the input without its bad records and the rows that could not be read."""

from typing import IO

import numpy as np

from sentinel.config.stream import Kind
from sentinel.tables import csv_out
from sentinel.tables.block import Block, Column, rows_of
from sentinel.tables.cells import Cells, Names, cells_of
from sentinel.tables.layout import Layout
from sentinel.tables.roles import is_unnamed
from sentinel.tables.sheet import Sheet
from sentinel.tables.spool import Shelf
from sentinel.tables.verdicts import RECORD_COLUMNS, record_columns


class CleanTable:
    """Keeps a table's own cells, so that what comes out has its columns, spelling and order."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._header: dict[str, None] = {}
        self._delimiter = ","
        self._sheets = Shelf()

    def close(self) -> None:
        self._sheets.close()

    def add(self, sheet: Sheet) -> None:
        self._header |= dict.fromkeys(sheet.columns)
        self._delimiter = sheet.delimiter
        packed = {name: (cells.distinct, cells.codes.tobytes()) for name, cells in sheet.columns.items()}
        self._sheets.append((packed, len(sheet)))

    def write_header(self, out: IO[bytes]) -> None:
        csv_out.write_header(
            out, ["" if is_unnamed(name) else name for name in self._header], self._delimiter
        )

    def write(self, out: IO[bytes], number: int, block: Block, kept: Column) -> None:
        """Write a sheet's rows that have a record left. In a wide table, the other cells are emptied."""
        packed, count = self._sheets[number]
        columns = {
            name: Cells([*distinct, ""], np.frombuffer(codes, np.int32).copy())
            for name, (distinct, codes) in packed.items()
        }
        sheet = Sheet(columns, range(count))
        if "column" in block:
            names = self._layout.number_columns(sheet)
            for row, column in zip(
                block["row"][~kept].tolist(), block["column"][~kept].tolist(), strict=True
            ):
                cells = columns[names[column]]
                cells.codes[row] = len(cells.distinct) - 1
        rows = np.unique(block["row"][kept])
        left = (Cells(cells.distinct, cells.codes[rows]) for cells in map(sheet.coded, self._header))
        csv_out.write_rows(
            out, [csv_out.text_column(cells, self._delimiter) for cells in left], self._delimiter
        )


class CleanRecords:
    """For a file of messages, which has no table of its own: the columns that replay itself reads."""

    def __init__(self, kind: Kind, names: Names) -> None:
        self._kind = kind
        self._names = names
        self._features: dict[str, None] = {}

    def add(self, block: Block) -> None:
        # A line that was refused has no features.
        for features in filter(None, block.get("features", ())):
            self._features |= dict.fromkeys(features)

    def write_header(self, out: IO[bytes]) -> None:
        csv_out.write_header(out, ["time", *RECORD_COLUMNS[self._kind], *self._features])

    def write(self, out: IO[bytes], number: int, block: Block, kept: Column) -> None:
        block = rows_of(block, kept)
        features = (
            cells_of([str(each.get(name, "")) for each in block["features"]]) for name in self._features
        )
        columns = [csv_out.time_column(block["time_ns"]), *record_columns(block, self._kind, self._names)]
        csv_out.write_rows(out, [*columns, *map(csv_out.text_column, features)])
