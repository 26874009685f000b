"""Settle an ambiguous spelling from the whole file, or say which flag would.

Only the spelling is taken from later rows, never a value.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from sentinel.tables.cells import Cells
from sentinel.tables.layout import Layout
from sentinel.tables.numbers import marks_of, without_unit
from sentinel.tables.options import Spelling
from sentinel.tables.problems import FileError, quoted
from sentinel.tables.sheet import Sheet
from sentinel.tables.times import date_orders, other_unit

# One mistyped cell must not decide how all the others are read, so a file needs this many to be
# taken at its word, unless they are a tenth of all those in question.
_ENOUGH_CELLS = 3
_DOTTED = re.compile(r"\d\. ?\d\d?\. ?\d{4}")


class _Tally:
    """The cells of a file, counted by the ways in which each can be read."""

    def __init__(self, ways_of: Callable[[str], Iterable[str]]) -> None:
        self.ways_of = ways_of
        self.counts: Counter[tuple[str, ...]] = Counter()
        self.examples: dict[tuple[str, ...], str] = {}

    def add(self, sheet: Sheet, cells: Cells) -> None:
        for code, count in enumerate(np.bincount(cells.codes).tolist()):
            if ways := tuple(self.ways_of(cells.distinct[code])):
                self.counts[ways] += count
                if ways not in self.examples:
                    line = sheet.lines[int(np.argmax(cells.codes == code))]
                    self.examples[ways] = f"line {line}: {quoted(cells.distinct[code])}"

    def support(self, way: str) -> int:
        return sum(count for ways, count in self.counts.items() if way in ways)

    def winner(self, one: str, other: str) -> str | None:
        """The way that the cells which fit only one of the two agree on."""
        only = {
            way: sum(count for ways, count in self.counts.items() if way in ways and rival not in ways)
            for way, rival in ((one, other), (other, one))
        }
        lost, won = sorted(only, key=only.__getitem__)
        enough = only[won] >= min(_ENOUGH_CELLS, self.counts.total() / 10)
        return won if enough and only[won] > 10 * only[lost] else None

    def example(self) -> str:
        """A cell that shows the doubt."""
        return self.examples[max(self.examples, key=len)]


def settle(question: str, sheets: Iterable[Sheet], layout: Layout, spelling: Spelling) -> Spelling:
    """The spelling with the field that `question` names filled in."""
    if question == "decimal":
        return replace(spelling, decimal=_decimal(sheets, layout))
    tally = _Tally(date_orders if question == "date_order" else _units_of)
    for sheet in sheets:
        tally.add(sheet, layout.time_cells(sheet))
    if question == "date_order":
        return replace(spelling, date_order=_date_order(tally))
    return replace(spelling, time_unit=_time_unit(tally))


def _decimal(sheets: Iterable[Sheet], layout: Layout) -> str:
    tally = _Tally(lambda cell: marks_of(without_unit(cell)) if "," in cell or "." in cell else ())
    delimiter = ","
    for sheet in sheets:
        delimiter = sheet.delimiter
        for name in layout.number_columns(sheet):
            tally.add(sheet, sheet.coded(name))
    if mark := tally.winner("point", "comma"):
        return mark
    # Semicolons are there because the comma is taken.
    if ("point", "comma") not in tally.counts or (delimiter == ";" and ("point",) not in tally.counts):
        return "comma"
    if delimiter != ";" and "," not in tally.example():
        return "point"
    raise FileError(
        f"{tally.example()} may have a decimal mark or a thousands separator, and the other rows do not "
        "settle it. Add --decimal comma or --decimal point."
    )


def _date_order(tally: _Tally) -> str:
    order = tally.winner("dmy", "mdy")
    usual = max(tally.support("dmy"), tally.support("mdy"))
    if tally.support("ymd") > usual:
        order = tally.winner("ymd", order or "dmy")
    elif order and tally.support("ymd") == usual and all("-" in cell for cell in tally.examples.values()):
        # 24-01-31 is as likely to begin with its year as to end with it.
        order = None
    if order is None and tally.support("dmy") == usual and _DOTTED.search(tally.example()):
        # Wherever dates are written with dots, the day comes first.
        order = "dmy"
    if order is None:
        raise FileError(
            f"{tally.example()} is ambiguous: the file does not settle which number is the day and which "
            "the month. Add --date-order dmy (day first), mdy (month first) or ymd (year first)."
        )
    return order


def _units_of(cell: str) -> list[str]:
    return [other_unit(cell) or "epoch"] if marks_of(cell) else []


def _time_unit(tally: _Tally) -> str:
    if tally.winner("digits", "epoch") == "digits":
        return "digits"
    if tally.winner("excel", "epoch") == "excel":
        raise FileError(
            f"{tally.examples[('excel',)]} may be a spreadsheet's day number or a count of seconds. "
            "Add --time-unit excel or --time-unit s."
        )
    return "epoch"
