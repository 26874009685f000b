"""What every reader of tables yields: a stretch of rows, as columns of text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sentinel.tables.cells import Cells
from sentinel.tables.problems import Problem

# The size of a sheet, and so of everything that replay holds in memory at once.
SHEET_CELLS = 1 << 18
MAX_COLUMNS = 250_000
MAX_LINE_CHARS = 1 << 24


@dataclass(frozen=True)
class Sheet:
    """A row that could not be split into cells has empty ones, and an entry in `broken`."""

    columns: dict[str, Cells]
    lines: Sequence[int]
    broken: dict[int, Problem] = field(default_factory=dict)
    delimiter: str = ","
    # From a database of everything, in which much is no measurement. An empty metric marks an entity.
    dump: bool = False

    def __len__(self) -> int:
        return len(self.lines)

    def coded(self, name: str) -> Cells:
        """The keys of JSON Lines come and go, so the column may be absent."""
        return self.columns.get(name) or Cells([""], np.zeros(len(self), np.int32))

    def cells(self, name: str) -> list[str]:
        distinct, codes = self.coded(name)
        return [distinct[code] for code in codes.tolist()]
