"""One line to its cells: at a delimiter, or where spaces line the columns up."""

import csv
import re
from bisect import bisect_right
from collections.abc import Sequence
from statistics import mode

_QUOTED = r'"(?:[^"]|"")*"'
# A unit in brackets belongs to the name before it.
_WORD = re.compile(rf"{_QUOTED}|\S+(?: [(\[][^()\[\]]*[)\]])?")
_STAMPED = re.compile(rf"\d+[-/.]\w+[-/.]\d+ \d\d?:\d\d\S*(?: [AP]M\b)?|{_WORD.pattern}")
_PHRASE = re.compile(rf"{_QUOTED}|\S+(?: \S+)*")
# Ways to cut a header and its rows. The first that gives both as many cells is taken.
_CUTS = ((_PHRASE, _STAMPED), (_PHRASE, _WORD), (_PHRASE, _PHRASE), (_WORD, _WORD), (_WORD, _STAMPED))


def split(line: str, delimiter: str) -> list[str]:
    """One line's cells, or none if its quotes are broken."""
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return _split_loosely(line, delimiter)


def _split_loosely(line: str, delimiter: str) -> list[str]:
    """Allow for spaces after a closing quote."""
    if line.count('"') % 2:
        return []
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def filled_width(cells: Sequence[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


class Aligned:
    """Columns with spaces between them.

    >>> rows = ["2024-01-01 10:00    20.5     3.5", "2024-01-01 11:00             4.0"]
    >>> table = Aligned("time              Room A  Room B", rows[:1])
    >>> table.names, table.split(rows[1])
    (['time', 'Room A', 'Room B'], ['2024-01-01 11:00', '', '4.0'])
    """

    def __init__(self, header: str, rows: Sequence[str]) -> None:
        fitting = [
            (names, cells)
            for width_of in (max, mode)
            for names, cells in _CUTS
            if rows and 1 < len(names.findall(header)) == width_of(len(cells.findall(row)) for row in rows)
        ]
        self.fits = bool(fitting)
        names, self._cells = fitting[0] if fitting else (_WORD, _WORD)
        self.names = list(map(_unquoted, names.findall(header)))
        # With single spaces, a cell's place on the line says nothing.
        self._spans = [found.span() for found in names.finditer(header)] if "  " in header else []
        self._ends = [end for _, end in self._spans]

    def split(self, line: str) -> list[str]:
        """A line with too few or too many cells has each put under the one name that it touches."""
        found = list(self._cells.finditer(line))
        cells = [_unquoted(each[0]) for each in found]
        if len(cells) == len(self.names) or not self._spans:
            return cells
        placed = [""] * len(self.names)
        for each, cell in zip(found, cells, strict=True):
            at = bisect_right(self._ends, each.start())
            if sum(start < each.end() for start, _ in self._spans[at : at + 2]) != 1:
                return cells
            placed[at] = f"{placed[at]} {cell}".lstrip()
        return placed


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
