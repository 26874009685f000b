"""Columns to CSV that is safe to open in a spreadsheet."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import IO

import msgspec
import numpy as np

from sentinel.records import DAY_NS, SECOND_NS, Floats, Times
from sentinel.tables.block import Column
from sentinel.tables.cells import Cells
from sentinel.tables.kernels import Spans, join_rows
from sentinel.tables.numbers import is_number
from sentinel.tables.times import NO_TIME

_NEEDS_CARE = re.compile(r'[",;\t|\r\n]|^\s*[=+\-@]')
_FORMULA = re.compile(r"\s*[=+\-@]\s*\S|[\t\r]")
_SHARE_STEPS = 10_000
_STAMP = np.frombuffer(b"0000-00-00T00:00:00.000000000Z", np.uint8)


def guarded(cell: str, delimiter: str = ",") -> str:
    """A cell that a spreadsheet shows as text instead of running it. Numbers stay numbers.

    >>> [guarded(cell) for cell in ("=1+1", "-4.5", "-", "a,b")]
    ["'=1+1", '-4.5', '-', '"a,b"']
    """
    if _FORMULA.match(cell) and not is_number(cell):
        cell = f"'{cell}"
    # A spreadsheet may split at semicolons or tabs whatever we meant.
    if any(char in cell for char in f'";\t\r\n{delimiter}'):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def text_column(cells: Cells, delimiter: str = ",") -> Spans:
    texts = [guarded(cell, delimiter) if _NEEDS_CARE.search(cell) else cell for cell in cells.distinct]
    return _spans(texts, cells.codes)


def word_columns(*columns: Cells) -> Spans:
    """Neighbouring columns of a few plain words each, as one: writing costs by the column."""
    texts = map(",".join, itertools.product(*(cells.distinct for cells in columns)))
    codes = np.zeros(len(columns[0].codes), np.intp)
    for cells in columns:
        codes = codes * len(cells.distinct) + cells.codes
    return _spans(texts, codes)


def _spans(distinct: Iterable[str], codes: Column) -> Spans:
    texts = [text.encode() for text in distinct]
    bounds = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    return Spans(np.frombuffer(b"".join(texts), np.uint8), bounds.take(codes), np.diff(bounds).take(codes))


def number_column(numbers: Floats) -> Spans:
    """The shortest text that reads back as each number, and nothing for NaN."""
    finite = np.isfinite(numbers)
    listed = np.frombuffer(msgspec.json.encode(numbers[finite].tolist()), np.uint8)
    marks = np.concatenate([[0], np.flatnonzero(listed == ord(",")), [len(listed) - 1]])
    starts, sizes = np.zeros((2, len(numbers)), np.int32)
    starts[finite], sizes[finite] = marks[:-1] + 1, np.diff(marks) - 1
    return Spans(listed, starts, sizes)


def value_column(numbers: Floats) -> Spans:
    """As `number_column`, and faster for numbers that repeat, as those from an instrument do."""
    distinct, codes = np.unique(numbers, return_inverse=True)
    data, starts, sizes = number_column(distinct)
    return Spans(data, starts[codes], sizes[codes])


def share_column(shares: Floats) -> Spans:
    """Numbers from 0 to 1, to four decimals. There are few such texts, so each is made once."""
    data, starts, sizes = _share_texts()
    codes = np.rint(np.where(np.isnan(shares), -1, shares * _SHARE_STEPS)).astype(np.intp)
    return Spans(data, starts[codes], sizes[codes])


@functools.cache
def _share_texts() -> Spans:
    return number_column(np.append(np.arange(_SHARE_STEPS + 1) / _SHARE_STEPS, np.nan))


def either(choice: Column, one: Spans, other: Spans) -> Spans:
    """The cells of `one` where `choice` holds, and elsewhere those of `other`."""
    return Spans(
        np.concatenate([one.data, other.data]),
        np.where(choice, one.starts, other.starts + len(one.data)),
        np.where(choice, one.sizes, other.sizes),
    )


def time_column(times_ns: Times) -> Spans:
    """ISO 8601 in UTC, each with as many decimals as it needs, and nothing for `NO_TIME`."""
    distinct, places = _runs(times_ns)
    stamps = np.tile(_STAMP, (len(distinct), 1))
    days, day_of = _runs(distinct // DAY_NS)
    stamps[:, :10] = days.view("datetime64[D]").astype("S10").view(np.uint8).reshape(-1, 10)[day_of]
    seconds, fraction = (part.astype(np.int32) for part in np.divmod(distinct % DAY_NS, SECOND_NS))
    for at, unit, base in (
        (11, 36000, 10),
        (12, 3600, 10),
        (14, 600, 6),
        (15, 60, 10),
        (17, 10, 6),
        (18, 1, 10),
    ):
        stamps[:, at] += (seconds // unit % base).astype(np.uint8)
    sizes = np.full(len(distinct), 19)
    if fraction.any():
        for digit in range(9):
            stamps[:, 20 + digit] += (fraction // 10 ** (8 - digit) % 10).astype(np.uint8)
        sizes += np.select([fraction % 1000 > 0, fraction % 10**6 > 0, fraction > 0], [10, 7, 4])
    stamps[np.arange(len(distinct)), sizes] = ord("Z")
    return Spans(stamps.ravel(), places * len(_STAMP), np.where(distinct == NO_TIME, 0, sizes + 1)[places])


def _runs(column: Column) -> tuple[Column, Column]:
    """One value for each run of equal ones, and the run of each row."""
    begins = np.ones(len(column), bool)
    begins[1:] = column[1:] != column[:-1]
    return column[begins], np.cumsum(begins) - 1


def write_header(out: IO[bytes], names: Sequence[str], delimiter: str = ",") -> None:
    out.write(f"{delimiter.join(guarded(name, delimiter) for name in names)}\n".encode())


def write_rows(out: IO[bytes], columns: Sequence[Spans], delimiter: str = ",") -> None:
    out.write(join_rows(columns, delimiter))
