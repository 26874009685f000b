"""CSV and its relatives, as people and spreadsheets save them."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import islice

from sentinel.tables import roles
from sentinel.tables.cells import cells_of
from sentinel.tables.header import RULE, Top, read_top
from sentinel.tables.kernels import split_regular
from sentinel.tables.opening import Lines
from sentinel.tables.options import ReadOptions
from sentinel.tables.problems import Problem
from sentinel.tables.sheet import SHEET_CELLS, Sheet
from sentinel.tables.splitting import filled_width

# How many lines one quoted cell may span.
_QUOTED_LINES = 50


def read_delimited(lines: Lines, options: ReadOptions) -> Iterator[Sheet]:
    rows = _Rows(read_top(lines, options), options)
    while text := lines.peek_text():
        if sheet := rows.regular(text, lines) or rows.irregular(lines):
            yield sheet


class _Rows:
    """Splits lines into cells under one header."""

    def __init__(self, top: Top, options: ReadOptions) -> None:
        self._top = top
        self.names = top.names
        self.delimiter = top.heading.delimiter
        self._above = {*top.between, *filter(None, top.heading.titles)}
        # A row may leave off its last cells, as long as none of them has a role. Between spaces, any cell
        # may be the missing one.
        flagged = {roles.key_of(name) for name in options.columns.values()}
        keys = enumerate(map(roles.key_of, self.names), 1)
        last_role = max((at for at, key in keys if key in roles.ROLE_OF or key in flagged), default=1)
        self.least = len(self.names) if self.delimiter == " " else last_role

    def regular(self, text: str, lines: Lines) -> Sheet | None:
        """Take the text if every line of it is one whole row with no quotes. This is where the speed is."""
        if self.delimiter == " " and ("  " in text or " \n" in text):
            return None
        columns = split_regular(text, self.delimiter, len(self.names))
        if columns is None or self._top.written[0] in columns[0].distinct:
            return None
        first = lines.taken + 1
        lines.skip_text(len(columns[0].codes))
        return Sheet(
            dict(zip(self.names, columns, strict=True)), range(first, lines.taken + 1), {}, self._top.heading
        )

    def irregular(self, lines: Lines) -> Sheet:
        """Take a sheet's worth of lines one by one, and more if a quoted cell runs on."""
        width = len(self.names)
        cells: list[str] = []
        numbers: list[int] = []
        broken: dict[int, Problem] = {}
        waiting = deque(lines.take(max(1, SHEET_CELLS // width)))
        while waiting:
            number = lines.taken - len(waiting) + 1
            line = waiting.popleft()
            # Where two files were joined, the second has its titles and units again.
            if not line.strip() or line.removeprefix("\ufeff") in self._above or RULE.fullmatch(line):
                continue
            row = self._top.split(line) or self._run_on(line, waiting, lines)
            if row and self._is_filler(row):
                continue
            if problem := self._misfit(row):
                broken[len(numbers)], row = problem, []
            cells += row if len(row) == width else (row + [""] * width)[:width]
            numbers.append(number)
        by_name = {name: cells_of(cells[at::width]) for at, name in enumerate(self.names)}
        return Sheet(by_name, numbers, broken, self._top.heading)

    def _run_on(self, line: str, waiting: deque[str], lines: Lines) -> list[str]:
        """The row of a quoted cell with line breaks in it. A stray quote must not swallow other rows."""
        ahead = list(islice(waiting, _QUOTED_LINES))
        ahead += lines.peek(_QUOTED_LINES - len(ahead))
        pieces = (f"{piece}\n" for piece in (line, *ahead))
        reader = csv.reader(pieces, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            row = next(reader)
        except csv.Error:
            return []
        if len(row) != len(self.names):
            return []
        for _ in range(reader.line_num - 1):
            waiting.popleft() if waiting else lines.take(1)
        return row

    def _is_filler(self, row: list[str]) -> bool:
        """An empty row, a comment, or the header again where two files were joined."""
        first = row[0].strip(" \t\ufeff")
        header = self._top.written
        if header[0] in (first, first.lstrip("# ")) and [cell.strip() for cell in row[1:]] == header[1:]:
            return True
        if first.startswith(("#", "```")):
            return self.delimiter == " " or filled_width(row) < max(self.least, 2)
        return not first and not filled_width(row)

    def _misfit(self, row: list[str]) -> Problem | None:
        if not row:
            return Problem("bad_row", "a quote is never closed")
        if len(row) < self.least or (len(row) > len(self.names) and filled_width(row) > len(self.names)):
            return Problem("bad_row", f"the header has {len(self.names)} cells and this row has {len(row)}")
        return None
