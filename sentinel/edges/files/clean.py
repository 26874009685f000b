"""The purified data: the input without its bad records and the rows that could not be read."""

from typing import IO

import numpy as np

from sentinel.config.stream import Kind
from sentinel.edges.files.block import Block, Column, objects, rows_of
from sentinel.edges.files.layout import Layout
from sentinel.edges.files.roles import is_unnamed
from sentinel.edges.files.sheet import Sheet
from sentinel.edges.files.spool import Shelf
from sentinel.edges.files.times import format_times
from sentinel.edges.files.verdicts import RECORD_COLUMNS, record_cells
from sentinel.edges.files.writing import text_cells, write_rows


class CleanTable:
    """Keeps a table's own cells, so that what comes out has its columns, spelling and order."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._names: dict[str, None] = {}
        self._delimiter = ","
        self._sheets = Shelf()

    def close(self) -> None:
        self._sheets.close()

    def add(self, sheet: Sheet) -> None:
        self._names |= dict.fromkeys(sheet.columns)
        self._delimiter = sheet.delimiter
        self._sheets.append((sheet.columns, len(sheet)))

    def write_header(self, out: IO[str]) -> None:
        names = ["" if is_unnamed(name) else name for name in self._names]
        out.write(self._delimiter.join(text_cells(names, self._delimiter)) + "\n")

    def write(self, out: IO[str], number: int, block: Block, kept: Column) -> None:
        """Write a sheet's rows that have a record left. In a wide table, the other cells are emptied."""
        columns, count = self._sheets[number]
        sheet = Sheet(columns, range(count))
        if "column" in block:
            names = self.layout.number_columns(sheet)
            for row, column in zip(
                block["row"][~kept].tolist(), block["column"][~kept].tolist(), strict=True
            ):
                columns[names[column]][row] = ""
        rows = np.unique(block["row"][kept])
        cells = [
            text_cells(objects(sheet.cells(name))[rows].tolist(), self._delimiter) for name in self._names
        ]
        write_rows(out, cells, self._delimiter)


class CleanRecords:
    """For a file of messages, which has no table of its own: the columns that replay itself reads."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self._features: dict[str, None] = {}

    def add(self, block: Block) -> None:
        for features in block.get("features", ()):
            self._features |= dict.fromkeys(features)

    def write_header(self, out: IO[str]) -> None:
        out.write(",".join(text_cells(["time", *RECORD_COLUMNS[self.kind], *self._features])) + "\n")

    def write(self, out: IO[str], number: int, block: Block, kept: Column) -> None:
        block = rows_of(block, kept)
        features = (
            text_cells([str(each.get(name, "")) for each in block["features"]]) for name in self._features
        )
        write_rows(out, [format_times(block["time_ns"]), *record_cells(block, self.kind), *features])
