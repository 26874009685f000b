"""Read a recorded CSV in the order in which `sentinel replay` judges it, sorting on disk."""

import csv
import math
import re
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import msgspec

from sentinel_sim.model import Kind, SimulatorError
from sentinel_sim.payloads import Message, encode
from sentinel_sim.tables import open_text, split_header

# The columns of each kind, time aside. All but the last name something, and cannot be empty.
_COLUMNS: dict[Kind, tuple[str, ...]] = {
    "readings": ("source", "metric", "value"),
    "ratings": ("user", "item", "rating"),
    "items": ("source", "label"),
}
_MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "unavailable"})
# These too mean no number, but may be categories.
_GAPS = _MISSING | {"none", "unknown", "-"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LINES_ABOVE_HEADER = 20
_PROBLEMS_KEPT = 10
_LONGEST_NAME = 10_000


def parse_time(text: str) -> int:
    """Nanoseconds, to the microsecond, from ISO 8601 (UTC if it has no zone) or a count since 1970."""
    if _NUMBER.fullmatch(text) and not (len(text) == 8 and text.startswith(("19", "20"))):
        # Seconds, milliseconds, microseconds and nanoseconds differ too much to be confused.
        for unit_us in (1e6, 1e3, 1, 1e-3):
            if abs(float(text) * unit_us) < 9e15:
                return round(float(text) * unit_us) * 1000
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(
            f"the time {text[:40]!r} is neither like 2024-03-04T12:00:00Z nor Unix time"
        ) from None
    if not 1678 < moment.year < 2262:
        raise ValueError(f"the time {text!r} is not between the years 1679 and 2261")
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000


class Recording:
    """A row that cannot be sent is counted in `skipped`, and costs no other row."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.skipped = 0
        # The first few, each with its line.
        self.problems: list[str] = []
        self._numeric: dict[str, bool] = {}

    def messages(self, prefix: str = "", start_ns: int | None = None) -> Iterator[Message]:
        """Sort the whole file, then give its messages. `start_ns` moves the first record to that time."""
        # SQLite keeps a database with no name in a temporary file.
        database = sqlite3.connect("")
        try:
            database.execute("CREATE TABLE records (time_ns, source, metric, value, record)")
            with open_text(self.path, "r") as file:
                self._read_header(file)
                database.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", self._rows(file))
            count, first_ns = database.execute("SELECT count(*), min(time_ns) FROM records").fetchone()
            if not count:
                raise SimulatorError(self.problems[0] if self.problems else "it holds no records")
        except (
            SimulatorError,
            OSError,
            EOFError,
            zlib.error,
            csv.Error,
            UnicodeError,
            sqlite3.Error,
        ) as error:
            database.close()
            cause = "it is not UTF-8 text: save it as CSV UTF-8" if isinstance(error, UnicodeError) else error
            raise SimulatorError(f"cannot publish {self.path}: {cause}") from None
        return self._sorted(
            database, prefix, 0 if start_ns is None or first_ns is None else start_ns - first_ns
        )

    def _sorted(self, database: sqlite3.Connection, prefix: str, shift_ns: int) -> Iterator[Message]:
        with closing(database):
            query = "SELECT time_ns + ?, record FROM records ORDER BY time_ns, source, metric, value, rowid"
            for time_ns, stored in database.execute(query, (shift_ns,)):
                time = None
                if time_ns is not None:
                    time = (
                        (_EPOCH + timedelta(microseconds=time_ns // 1000)).isoformat().replace("+00:00", "Z")
                    )
                record = msgspec.json.decode(stored)
                if self._kind == "items":
                    record |= self._features(record)
                yield Message(time_ns, *encode(self._kind, record, time, prefix))

    def _features(self, record: dict[str, Any]) -> dict[str, float | str | None]:
        """As in replay, a feature whose first value is a word is a category, and its numbers stay text."""
        features = {}
        for name, text in record.items():
            if name not in _COLUMNS["items"] and text:
                cell = self._cell(text)
                if cell is not None:
                    self._numeric.setdefault(name, isinstance(cell, float))
                word = text.lower() not in _MISSING and not self._numeric.get(name, True)
                features[name] = text if word else cell
        return features

    def _read_header(self, file: TextIO) -> None:
        for number, line in enumerate(islice(file, _LINES_ABOVE_HEADER), 1):
            given, delimiter = split_header(line)
            for kind, needed in _COLUMNS.items():
                names = [name.lower() if name.lower() in (*needed, "time") else name for name in given]
                if set(needed) <= set(names):
                    self._header_line, self._delimiter, self._kind, self._names = (
                        number,
                        delimiter,
                        kind,
                        names,
                    )
                    self._check_names()
                    return
        headers = " or ".join(",".join(("time", *needed)) for needed in _COLUMNS.values())
        raise SimulatorError(f"it needs the header {headers}")

    def _check_names(self) -> None:
        if twice := [name for name in self._names if name and self._names.count(name) > 1]:
            raise SimulatorError(f"it has two columns named {twice[0]!r}: rename one")
        if self._kind == "readings" and "time" not in self._names:
            raise SimulatorError("readings need a column named time")

    def _rows(self, file: TextIO) -> Iterator[tuple[int | None, str, str, float, bytes]]:
        reader = csv.reader(file, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        for row in reader:
            row = [cell.strip() for cell in row]
            if not any(row):
                continue
            try:
                if len(row) < len(_COLUMNS[self._kind]) or any(row[len(self._names) :]):
                    raise ValueError(f"it has {len(row)} cells, and the header {len(self._names)}")
                texts = dict.fromkeys(self._names, "") | dict(zip(self._names, row, strict=False))
                time_ns = parse_time(texts.pop("time")) if "time" in texts else None
                record = self._record(texts)
            except ValueError as error:
                self.skipped += 1
                if len(self.problems) < _PROBLEMS_KEPT:
                    self.problems.append(f"line {self._header_line + reader.line_num}: {error}")
                continue
            if self._kind != "readings":
                yield time_ns, "", "", 0, msgspec.json.encode(record)
            elif record["value"] is not None:
                # A gap is no message. Sent as null, it would be the device's report of an error.
                yield (
                    time_ns,
                    record["source"],
                    record["metric"],
                    record["value"],
                    msgspec.json.encode(record),
                )

    def _record(self, texts: dict[str, str]) -> dict[str, Any]:
        *naming, last = _COLUMNS[self._kind]
        record: dict[str, Any] = {name: texts.pop(name) for name in naming}
        for name, text in record.items():
            if not 0 < len(text) <= _LONGEST_NAME:
                raise ValueError(f"the {name} is {'too long' if text else 'empty'}")
        text = texts.pop(last)
        if self._kind == "items":
            return record | {name: cell or None for name, cell in (texts | {last: text}).items() if name}
        record[last] = self._cell(text)
        if isinstance(record[last], str):
            raise ValueError(f"the {last} {text[:40]!r} is not a number like 1234.5")
        return record

    def _cell(self, text: str) -> float | str | None:
        if text.lower() in _GAPS:
            return None
        # Spreadsheets separate cells with semicolons where the comma is the decimal mark.
        number = text.replace(",", ".") if self._delimiter == ";" else text
        return float(number) if _NUMBER.fullmatch(number) and math.isfinite(float(number)) else text
