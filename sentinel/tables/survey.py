"""Settle an ambiguous spelling from the whole file, or say which flag would.

Only the spelling is taken from later rows, never a value.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date
from itertools import permutations

import numpy as np

from sentinel.tables.cells import Cells
from sentinel.tables.layout import Layout
from sentinel.tables.numbers import marks_of, split_unit
from sentinel.tables.options import Spelling
from sentinel.tables.problems import FileError, quoted
from sentinel.tables.sheet import Sheet
from sentinel.tables.times import DATE_ORDERS, date_readings, other_unit

# One mistyped cell must not decide how all the others are read, so a file needs this many to be
# taken at its word, unless they are a tenth of all those in question.
_ENOUGH_CELLS = 3
_DOTTED = re.compile(r"\d\. ?\d\d?\. ?\d{4}")
_SPELLED = re.compile(r"([dmy])[dmy]*[-/.]([dm])[dm]*[-/.]([dy])", re.IGNORECASE)
_FIRST = {"d": "day", "m": "month", "y": "year"}


class _Tally:
    """The cells of a file, counted by the ways in which each can be read."""

    def __init__(self, ways_of: Callable[[str], Iterable[str]]) -> None:
        self.ways_of = ways_of
        self.counts: Counter[tuple[str, ...]] = Counter()
        self.examples: dict[tuple[str, ...], str] = {}

    def add(self, sheet: Sheet, cells: Cells) -> None:
        for code, count in enumerate(np.bincount(cells.codes).tolist()):
            if ways := tuple(self.ways_of(cells.distinct[code]) if count else ()):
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
    if question == "date_order":
        return replace(spelling, date_order=_date_order(sheets, layout))
    tally = _Tally(_units_of)
    for sheet in sheets:
        tally.add(sheet, layout.time_cells(sheet))
    return replace(spelling, time_unit=_time_unit(tally))


def _decimal(sheets: Iterable[Sheet], layout: Layout) -> str:
    tally = _Tally(lambda cell: marks_of(split_unit(cell)[0]) if "," in cell or "." in cell else ())
    delimiter = ","
    for sheet in sheets:
        delimiter = sheet.heading.delimiter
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


class _Steps:
    """How the date changes from row to row, when it is read in one order."""

    def __init__(self) -> None:
        self._last: date | None = None
        self._forward = self._back = self._new_years = 0

    def add(self, day: date) -> None:
        if self._last and day != self._last:
            self._forward += day > self._last
            self._back += day < self._last
            self._new_years += day.year != self._last.year
        self._last = day

    @property
    def yearly(self) -> bool:
        return self._new_years * 2 > self._forward + self._back

    @property
    def disorder(self) -> int:
        """A file may have its newest row first."""
        return min(self._forward, self._back)

    def more_orderly(self, other: "_Steps") -> bool:
        # A file that goes source by source turns back for each, and a shuffled one says nothing.
        sorted_enough = self.disorder * 4 <= self._forward + self._back
        return sorted_enough and other.disorder >= max(1, 2 * self.disorder)


def _date_order(sheets: Iterable[Sheet], layout: Layout) -> str:
    tally, steps = _Tally(date_readings), {order: _Steps() for order in DATE_ORDERS}
    for sheet in sheets:
        cells = layout.time_cells(sheet)
        tally.add(sheet, cells)
        readings = list(map(date_readings, cells.distinct))
        for code in cells.codes[np.diff(cells.codes, prepend=-1) != 0].tolist():
            for order, day in readings[code].items():
                steps[order].add(day)
    possible = [order for order in DATE_ORDERS if tally.support(order)]
    beaten = {one for one, other in permutations(possible, 2) if tally.winner(one, other) == other}
    possible = [order for order in possible if order not in beaten]
    # Days that follow one another would be years, if the year came first. That order is the rare one.
    if "ymd" in possible and steps["ymd"].yearly and not all(steps[order].yearly for order in possible):
        possible.remove("ymd")
    for order in possible:
        rivals = [steps[other] for other in possible if other != order]
        if not rivals or (not steps[order].yearly and all(map(steps[order].more_orderly, rivals))):
            return order
    spelled = _SPELLED.search(" ".join(layout.time_headers))
    if spelled and (stated := "".join(map(str.lower, spelled.groups()))) in possible:
        return stated
    # Wherever dates are written with dots and a whole year, the day comes first.
    if "dmy" in possible and _DOTTED.search(tally.example()):
        return "dmy"
    flags = " or ".join(f"{order} ({_FIRST[order[0]]} first)" for order in possible or DATE_ORDERS)
    raise FileError(
        f"{tally.example()} is ambiguous: the file does not settle which number is the day, the month and "
        f"the year. Add --date-order {flags}."
    )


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
