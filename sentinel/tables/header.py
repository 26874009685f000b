"""The top of a delimited file: its titles, its delimiter, the names of its columns and their units."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from statistics import mode
from typing import NamedTuple

from sentinel.quantities.units import unit_named
from sentinel.tables import platforms, roles
from sentinel.tables.numbers import is_number
from sentinel.tables.opening import NOT_TEXT, Lines
from sentinel.tables.options import ReadOptions
from sentinel.tables.problems import FileError, quoted
from sentinel.tables.sheet import MAX_COLUMNS, Heading
from sentinel.tables.splitting import Aligned, filled_width, split
from sentinel.tables.times import looks_like_date

# How far down the header may stand, not counting comments above it.
HEAD_LINES = 100
RULE = re.compile(r"[\s|+:]*[-=_]{3}[-=_\s|+:]*")

_DELIMITERS = ",;\t|"
_COMMENT_LINES = 2000
# How many rows may stand between the names and the data, and how many cells of a row are looked at.
_ROWS_BETWEEN, _CELLS_SEEN = 3, 50
_ROWS_SEEN = 5
_DELIMITED = re.compile(r"[;\t|]|,(?!\d)|(?<!\d),")
_CLOCK = re.compile(r"\d\d?:\d\d(:[\d.]+)?")
# The row of widths and types in an RDB file, such as "5s 15s 20d 14n".
_RDB_TYPE = re.compile(r"\d+[sdn]")


class Top(NamedTuple):
    # As they are written. `names` has one for every column, and none twice.
    written: list[str]
    names: list[str]
    split: Callable[[str], list[str]]
    heading: Heading
    # The lines between the names and the data.
    between: list[str]


def read_top(lines: Lines, options: ReadOptions) -> Top:
    """Take the lines above the first row of data."""
    head = lines.peek(_COMMENT_LINES)
    comments = len(list(takewhile(lambda line: line.startswith("#") or not line.strip(), head)))
    # The header may be one of the last comments.
    first = max(0, len("\n".join(head[:comments]).rstrip().split("\n")) - _ROWS_BETWEEN - 1)
    head = head[: comments + HEAD_LINES]
    if options.header:
        return _given(list(options.header), head)
    known = (
        roles.ROLE_OF
        | platforms.ROLE_OF
        | {roles.key_of(name): role for role, name in options.columns.items()}
    )
    at, delimiter = _find_aligned(head, first, known) or _find_delimited(head, first, known)
    below = [line for line in head[at + 1 :] if line.strip() and not RULE.fullmatch(line)]
    cut: Callable[[str], list[str]] = partial(split, delimiter=delimiter)
    if delimiter == " ":
        table = Aligned(_uncommented(head[at]), list(filter(_is_aligned_data, below)) or below)
        written, cut = table.names, table.split
    else:
        written = [name.strip() for name in cut(_uncommented(head[at]))]
    rows = [cut(_uncommented(line)) for line in below[: _ROWS_BETWEEN + _ROWS_SEEN]]
    count, units = _units_below(rows)
    names = _distinct(written, [cut(line) for line in head[max(0, at - _ROWS_BETWEEN) : at]])
    lines.take(head.index(below[count - 1], at + 1) + 1 if count else at + 1)
    heading = Heading(delimiter, head[:at], {name: u for name, u in zip(names, units, strict=False) if u})
    return Top(written, names, cut, heading, below[:count])


def _given(names: list[str], head: list[str]) -> Top:
    names = [name.strip() for name in names]
    delimiter = max(_DELIMITERS, key=lambda mark: sum(len(split(line, mark)) for line in head))
    cut: Callable[[str], list[str]] = partial(split, delimiter=delimiter)
    if not any(delimiter in line for line in head):
        delimiter, cut = " ", Aligned(" ".join("x" * len(names)), head).split
    return Top(names, _distinct(names, []), cut, Heading(delimiter), [])


def _uncommented(line: str) -> str:
    """A space takes the mark's place, so that nothing moves. A lone # is the name of a column."""
    return re.sub(r"^#(?= *\w)", " ", line)


def _is_data(cell: str) -> bool:
    return is_number(cell) or _CLOCK.fullmatch(cell.strip()) is not None or looks_like_date(cell)


def _roles_named(names: list[str], known: dict[str, str]) -> int:
    return len({known.get(roles.key_of(name)) for name in names[:1000]} - {None})


def _find_delimited(head: list[str], first: int, known: dict[str, str]) -> tuple[int, str]:
    """The line and the delimiter that look most like a header above rows of its own width."""
    candidates = []
    for delimiter in _DELIMITERS:
        rows = [
            (at, split(line, delimiter)) for at, line in enumerate(head[first:], first) if delimiter in line
        ]
        rows = [(at, cells) for at, cells in rows if any(map(str.strip, cells))]
        widths = [filled_width(cells) for _, cells in rows]
        dated = 0
        for index, (at, cells) in enumerate(rows):
            names = [cell for cell in cells if cell.strip()]
            named = _roles_named(names, known)
            dated = dated + 1 if any(map(looks_like_date, names[:3])) else 0
            if dated > 2 * _ROWS_SEEN:
                break
            if dated:
                continue
            below = rows[index + 1 :]
            usual = mode(widths[index + 1 :] or [0])
            fits = len(names) >= 2 and widths[index] >= usual
            # Names may hold commas where semicolons part them.
            exact = widths[index] == usual or any(len(row) == len(cells) for _, row in below[:_ROWS_SEEN])
            heads = exact and _heads_rows(cells, [row for _, row in below[: _ROWS_BETWEEN + 1]])
            # Of two rows that name nothing, the one that an empty line follows is a title.
            close = heads and below[0][0] == at + 1
            rank = (named >= 3, fits, heads, named, len(names) if named else 0, close, -at, len(names))
            candidates.append((rank, at, delimiter))
            if fits and named >= 3:
                break
    if not candidates:
        raise _no_header(head, first)
    _, at, delimiter = max(candidates)
    return at, delimiter


def _heads_rows(names: list[str], rows: list[list[str]]) -> bool:
    """Whether dated rows follow, with nothing but rows of words between. A title has other titles below."""
    if any(map(is_number, names[:2])):
        return False
    first = next((row for row in rows if any(map(_is_data, row[:_CELLS_SEEN]))), None)
    return first is not None and _is_data(first[0]) and any(map(looks_like_date, first[:3]))


def _is_aligned_data(line: str) -> bool:
    words = line.split(maxsplit=_CELLS_SEEN)[:_CELLS_SEEN]
    if len(words) < 2 or _DELIMITED.search(line):
        return False
    # A missing cell is often a word, so a row that begins with its time needs no majority.
    return sum(map(_is_data, words)) * 2 > len(words) or all(map(_is_data, words[:2]))


def _find_aligned(head: list[str], first: int, known: dict[str, str]) -> tuple[int, str] | None:
    """Any prose has spaces, so they part only a header that names its roles, or that stands above numbers."""
    filled = [at for at, line in enumerate(head) if at >= first and line.strip() and not RULE.fullmatch(line)]
    if filled and not re.search(f"[{_DELIMITERS}]", top := head[filled[0]]):
        names = top.split()
        if _roles_named(names, known) >= max(3, len(names) / 2) and not _DELIMITED.search(head[filled[-1]]):
            return filled[0], " "
    if not any(_is_aligned_data(head[at]) for at in filled[-_ROWS_SEEN:]):
        return None
    data = [at for at in filled if _is_aligned_data(head[at])]
    rows = [head[at] for at in data]
    width = mode(len(row.split()) for row in rows)
    start = next(at for at in data if len(head[at].split()) * 2 > width)
    candidates: list[tuple[int, bool, int]] = []
    for at in [at for at in filled if at < start][-_ROWS_BETWEEN - 1 :]:
        table = Aligned(_uncommented(head[at]), rows)
        if table.fits and not _DELIMITED.search(head[at]):
            gives_units = bool(candidates) and any(unit_named(_bare(name)) for name in table.names)
            candidates.append((_roles_named(table.names, known), not gives_units, at))
    return (max(candidates)[-1], " ") if candidates else None


def _no_header(head: list[str], first: int) -> FileError:
    line = next((line for line in head[first:] if line.strip()), None)
    if line is None:
        return FileError("the file is empty.")
    cells = max((split(line, mark) for mark in _DELIMITERS), key=len)
    cells = cells if len(cells) > 1 else Aligned(line, [line]).names
    return FileError(
        f"found no header above the rows; the file begins {quoted(line)}. "
        f"If it has no header, name its columns, as in --header {_example_header(cells[:_CELLS_SEEN])}."
    )


def _example_header(cells: list[str]) -> str:
    """
    >>> _example_header(["2024-01-01", "10:00", "1", "2"]), _example_header(["2024-01-01", "a", "m", "2"])
    ('date,time,sensor1,sensor2', 'time,source,metric,value')
    """
    dated = next((at for at, cell in enumerate(cells) if looks_like_date(cell)), None)
    if dated is None:
        return "time,source,metric,value"
    clocked = any(_CLOCK.fullmatch(cell.strip()) for cell in cells[dated + 1 : dated + 2])
    names = [*(f"id{at + 1}" for at in range(dated)), *(["date"] * clocked), "time"]
    rest = cells[len(names) :]
    words = len(list(takewhile(lambda cell: not is_number(cell), rest[:2])))
    if words and len(rest) == words + 1:
        return ",".join([*names, *("source", "metric")[:words], "value"])
    return ",".join([*names, *["source"][:words], *(f"sensor{n + 1}" for n in range(len(rest[words > 0 :])))])


def _bare(unit: str) -> str:
    unit = unit.strip().removeprefix("-")
    return unit[1:-1].strip() if unit[:1] + unit[-1:] in ("()", "[]") else unit


def _units_below(rows: list[list[str]]) -> tuple[int, list[str]]:
    """How many of these rows still describe the columns, and the units that they give.

    Such a row has no number and no date. To be told from a bad row, one of them has a unit above numbers.
    """
    if rows and rows[0] and all(map(_RDB_TYPE.fullmatch, rows[0])):
        return 1, []
    worded = list(takewhile(lambda row: not any(map(_is_data, row[:_CELLS_SEEN])), rows[:_ROWS_BETWEEN]))
    numeric = {at for row in rows[len(worded) :] for at, cell in enumerate(row) if worded and is_number(cell)}
    units = [[_bare(cell) for cell in row] for row in worded]
    known = [sum(bool(unit_named(cell)) for at, cell in enumerate(row) if at in numeric) for row in units]
    # "Min" is a statistic more often than it is minutes, and follows the units.
    known = [count - row.count("Min") for count, row in zip(known, units, strict=True)]
    if any(count > 0 for count in known):
        return len(worded), units[known.index(max(known))]
    # A logger may give only the time a unit, or none at all.
    if units and units[0][:1] in (["TS"], ["UTC"]):
        return len(worded), units[0]
    return (1, []) if worded and set("".join(worded[0]).replace(" ", "")) == {"-"} else (0, [])


def _distinct(written: list[str], above: list[list[str]]) -> list[str]:
    """A name that is there twice may be the lower half of one that begins in the rows above."""
    if len(written) > MAX_COLUMNS:
        raise FileError(f"the table has {len(written):,} columns, and the limit is {MAX_COLUMNS:,}.")
    if garbled := next((name for name in written if NOT_TEXT in name), None):
        raise FileError(f"the column {quoted(garbled)} is named in another encoding. Try --encoding cp1252.")
    names = [name or roles.unnamed(at) for at, name in enumerate(written)]
    for row in reversed(above):
        if len(set(names)) == len(names) or filled_width(row) < 2 or len(row) != len(names):
            break
        # A merged cell is saved once, at its left end.
        upper, counts, merged = "", Counter(names), []
        for cell, name, own in zip(map(str.strip, row), names, written, strict=True):
            upper = cell or upper
            kept = roles.key_of(name) in roles.ROLE_OF or not own or not (cell or counts[name] > 1)
            merged.append(name if kept else f"{upper} {name}".strip())
        names = merged
    counts = Counter(names)
    for at, name in enumerate(names):
        if counts[name] > 1:
            if roles.key_of(name) not in roles.ONE_FOR_EACH_VALUE:
                raise FileError(
                    f"{counts[name]} columns are called {quoted(name)}. Rename all but one of them."
                )
            names[at] = f"{names[at - 1]} {name}"
    return names
