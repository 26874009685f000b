"""What every reader of tables yields: a stretch of rows, as columns of text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sentinel.edges.files.problems import Problem

# The size of a sheet, and so of everything that replay holds in memory at once.
SHEET_CELLS = 1 << 18
MAX_COLUMNS = 250_000
MAX_LINE_CHARS = 1 << 24


@dataclass(frozen=True)
class Sheet:
    """A row that could not be split into cells has empty ones, and an entry in `broken`."""

    columns: dict[str, list[str]]
    lines: Sequence[int]
    broken: dict[int, Problem] = field(default_factory=dict)
    delimiter: str = ","
    # From a database of everything, in which much is no measurement. An empty metric marks an entity.
    dump: bool = False

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, name: str) -> list[str]:
        """A column's cells. The keys of JSON Lines come and go, so it may be absent."""
        return self.columns.get(name) or [""] * len(self)
