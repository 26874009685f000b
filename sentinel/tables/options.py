"""What a user may say about a file. None of it is needed for a file that speaks for itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

from sentinel.config.stream import Kind

# By column, the time of its table's earliest row and the value that it has there, if any.
FirstValues = Mapping[str, tuple[int, float | None]]


@dataclass(frozen=True)
class Spelling:
    """How times and numbers are written. What is None, the file has yet to show."""

    # Of times that name none. None means UTC.
    zone: tzinfo | None = None
    # "dmy", "mdy" or "ymd".
    date_order: str | None = None
    # Of times that are plain numbers: a key of `times.UNIT_NS`, "excel", "digits" or "epoch".
    time_unit: str | None = None
    # "point" or "comma".
    decimal: str | None = None


class Unsettled(Exception):
    """A cell can be read in two ways, and only the rest of the file can say which.

    The argument is the field of `Spelling` that would settle it.
    """


@dataclass(frozen=True)
class ReadOptions:
    kind: Kind | None = None
    # Column names by role, such as {"source": "probe"}.
    columns: Mapping[str, str] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    # The column names of a file that has no header.
    header: tuple[str, ...] = ()
    # The metric of a table that does not name one.
    metric: str | None = None
    encoding: str = "utf-8"
    spelling: Spelling = field(default_factory=Spelling)
    # Keep every cell for the purified copy.
    keep_cells: bool = False
    # In that copy, put estimates in place of bad readings.
    corrected: bool = False
    # Give blocks the column `sent`: each converted value as it was written, and NaN for the others.
    keep_sent: bool = False
    # From earlier replays, so that columns stay in their fleets.
    first_values: FirstValues = field(default_factory=dict)
    # Give blocks the column `line`: the line or row that each record stands in.
    keep_lines: bool = False
