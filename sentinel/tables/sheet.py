"""What every reader of tables yields: a stretch of rows, as columns of text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse, islice

import numpy as np

from sentinel.tables.cells import Cells, cells_of
from sentinel.tables.numbers import is_gap, is_number
from sentinel.tables.problems import Problem

# The size of a sheet, and so of everything that replay holds in memory at once.
SHEET_CELLS = 1 << 18
MAX_COLUMNS = 250_000
MAX_LINE_CHARS = 1 << 24

_SAMPLE_ROWS = 200
_LONG_COLUMNS = ("time", "source", "metric", "value", "unit")
_DECIMALS = re.compile(r"(?:-?\d++(?:\.\d++)?+(?:\n|$)|\n)*+")


@dataclass(frozen=True)
class Heading:
    """What a file says above its rows, besides the columns' names."""

    delimiter: str = ","
    titles: Sequence[str] = ()
    # From the row of units, by column.
    units: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Sheet:
    """A row that could not be split into cells has empty ones, and an entry in `broken`."""

    columns: dict[str, Cells]
    lines: Sequence[int]
    broken: dict[int, Problem] = field(default_factory=dict)
    heading: Heading = field(default_factory=Heading)
    # What it is, if it comes from a database of everything, in which much is no measurement. It is then a
    # long table under the usual names, and an empty metric marks a Home Assistant entity.
    dump: str = ""

    def __len__(self) -> int:
        return len(self.lines)

    def coded(self, name: str) -> Cells:
        """The keys of JSON Lines come and go, so the column may be absent."""
        return self.columns.get(name) or Cells([""], np.zeros(len(self), np.int32))

    def cells(self, name: str) -> list[str]:
        return self.coded(name).tolist()

    def sample(self, name: str, count: int = _SAMPLE_ROWS) -> list[str]:
        """Some of a column's first cells, without the gaps."""
        distinct, codes = self.coded(name)
        top = map(distinct.__getitem__, codes[:_SAMPLE_ROWS].tolist())
        return _filled(top, count) or _filled(distinct[:_SAMPLE_ROWS], count)

    def holds_words(self, name: str) -> bool:
        # A table may have thousands of columns, and nearly all are told at once.
        if _DECIMALS.fullmatch("\n".join(self.coded(name).distinct[:_SAMPLE_ROWS])):
            return False
        sample = self.sample(name)
        words = {cell for cell in set(sample) if not is_number(cell)}
        return sum(cell in words for cell in sample) * 2 > len(sample)


def long_sheets(rows: Iterator[tuple[int, Sequence[str] | Problem]], dump: str) -> Iterator[Sheet]:
    """From each row's line, and its time, source, metric, value and unit."""
    blank = [""] * len(_LONG_COLUMNS)
    while chunk := list(islice(rows, SHEET_CELLS // len(_LONG_COLUMNS))):
        broken = {at: row for at, (_, row) in enumerate(chunk) if isinstance(row, Problem)}
        cells = zip(*(blank if isinstance(row, Problem) else row for _, row in chunk), strict=True)
        columns = dict(zip(_LONG_COLUMNS, map(cells_of, cells), strict=True))
        yield Sheet(columns, [line for line, _ in chunk], broken, dump=dump)


def _filled(cells: Iterable[str], count: int) -> list[str]:
    return [cell.strip() for cell in islice(filterfalse(is_gap, cells), count)]
