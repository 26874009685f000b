"""CSV and its relatives, as people and spreadsheets save them."""

import csv
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from statistics import mode

from sentinel.tables import roles
from sentinel.tables.cells import cells_of
from sentinel.tables.kernels import split_regular
from sentinel.tables.opening import NOT_TEXT, Lines
from sentinel.tables.options import ReadOptions
from sentinel.tables.problems import FileError, Problem, quoted
from sentinel.tables.sheet import MAX_COLUMNS, SHEET_CELLS, Sheet
from sentinel.tables.times import looks_like_date

_DELIMITERS = ",;\t|"
# How far down the header may stand, and how many lines one quoted cell may span.
HEAD_LINES = 60
_QUOTED_LINES = 50
_ROLE_OF = {key: role for role, keys in roles.USUAL.items() for key in keys}


def read_delimited(lines: Lines, options: ReadOptions) -> Iterator[Sheet]:
    head = lines.peek(HEAD_LINES)
    if options.header:
        names = list(options.header)
        delimiter = max(_DELIMITERS, key=lambda mark: sum(len(split(line, mark)) for line in head))
        if not any(delimiter in line for line in head):
            delimiter = " "
    else:
        position, delimiter = _find_header(head, options)
        names = split(lines.take(position + 1)[-1], delimiter)
    table = Table(names, delimiter, options)
    while text := lines.peek_text():
        if sheet := table.regular(text, lines) or table.irregular(lines):
            yield sheet


def split(line: str, delimiter: str) -> list[str]:
    """One line's cells, or none if its quotes are broken."""
    if '"' not in line:
        return line.split(None if delimiter == " " else delimiter)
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


def _find_header(head: list[str], options: ReadOptions) -> tuple[int, str]:
    """The line and the delimiter that look most like a header above rows of its own width."""
    known = _ROLE_OF | {roles.key_of(name): role for role, name in options.columns.items()}
    candidates = []
    for delimiter in _DELIMITERS:
        rows = [(at, split(line, delimiter)) for at, line in enumerate(head) if delimiter in line]
        rows = [(at, cells) for at, cells in rows if any(map(str.strip, cells))]
        widths = [_filled_width(cells) for _, cells in rows]
        for index, (at, cells) in enumerate(rows):
            names = [cell for cell in cells if cell.strip()]
            named = len({known.get(roles.key_of(name)) for name in names[:1000]} - {None})
            if any(map(looks_like_date, names[: 1 if named else 3])):
                continue
            fits = len(names) >= 2 and widths[index] >= mode(widths[index + 1 :] or [0])
            candidates.append(
                (named >= 3, fits, named, len(names) if named else 0, -at, len(names), delimiter)
            )
            if fits and named >= 3:
                break
    if not candidates:
        first = next((line for line in head if line.strip()), None)
        if first is None:
            raise FileError("the file is empty.")
        # Any prose has spaces, so they part only a header that names its roles.
        if len({known.get(roles.key_of(name)) for name in first.split()} - {None}) >= 3:
            return head.index(first), " "
        raise FileError(
            f"found no header with commas, semicolons, tabs or bars between its names; the file begins "
            f"{quoted(first)}. If it has no header, give one, as in --header time,source,metric,value."
        )
    *_, earliness, _, delimiter = max(candidates)
    return -earliness, delimiter


def _filled_width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


class Table:
    """Splits lines into cells under one header."""

    def __init__(self, names: list[str], delimiter: str, options: ReadOptions) -> None:
        if len(names) > MAX_COLUMNS:
            raise FileError(f"the table has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
        if garbled := next((name for name in names if NOT_TEXT in name), None):
            raise FileError(
                f"the column {quoted(garbled)} is named in another encoding. Try --encoding cp1252."
            )
        self.header = [name.strip() for name in names]
        self.names = [name or roles.unnamed(at) for at, name in enumerate(self.header)]
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise FileError(f"{count} columns are called {quoted(name)}. Rename all but one of them.")
        self.delimiter = delimiter
        self._first_cell = names[0]
        # A row may leave off its last cells, as long as none of them has a role.
        flagged = {roles.key_of(name) for name in options.columns.values()}
        keys = enumerate(map(roles.key_of, self.names), 1)
        self.least = max((at for at, key in keys if key in _ROLE_OF or key in flagged), default=1)

    def regular(self, text: str, lines: Lines) -> Sheet | None:
        """Take the text if every line of it is one whole row with no quotes. This is where the speed is."""
        columns = split_regular(text, self.delimiter, len(self.names))
        if columns is None or self._first_cell in columns[0].distinct:
            return None
        first = lines.taken + 1
        lines.skip_text(len(columns[0].codes))
        return Sheet(
            dict(zip(self.names, columns, strict=True)), range(first, lines.taken + 1), {}, self.delimiter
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
            row = split(line, self.delimiter) or self._run_on(line, waiting, lines)
            if not line.strip() or (row and self._is_filler(row)):
                continue
            if problem := self._misfit(row):
                broken[len(numbers)], row = problem, []
            cells += row if len(row) == width else (row + [""] * width)[:width]
            numbers.append(number)
        by_name = {name: cells_of(cells[at::width]) for at, name in enumerate(self.names)}
        return Sheet(by_name, numbers, broken, self.delimiter)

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
        if first == self.header[0] and [cell.strip() for cell in row[1:]] == self.header[1:]:
            return True
        if first.startswith(("#", "```")):
            return _filled_width(row) < max(self.least, 2)
        return not first and not _filled_width(row)

    def _misfit(self, row: list[str]) -> Problem | None:
        if not row:
            return Problem("bad_row", "a quote is never closed")
        if len(row) < self.least or (len(row) > len(self.names) and _filled_width(row) > len(self.names)):
            return Problem("bad_row", f"the header has {len(self.names)} cells and this row has {len(row)}")
        return None
