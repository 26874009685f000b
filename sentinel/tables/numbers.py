"""Cells to numbers, with a decimal point or a decimal comma."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sentinel.quantities.units import unit_named
from sentinel.records import Floats
from sentinel.tables.options import Unsettled
from sentinel.tables.problems import Problem, quoted

# What people and programs write where there is no value, in lower case.
MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "unavailable"})
# Among numbers these mean the same. Among words they may well be a category.
NO_NUMBER = MISSING | {"none", "nil", "unknown", "missing", "-", "--", "–", "—", "---", "--.-"}
# Weather services' marks. In small letters they are units.
_NO_NUMBER_IN_CAPITALS = ("M", "MM")

_PLAIN_CHARS = dict.fromkeys(map(ord, "0123456789+-.eE"))
_NEGATIVE = re.compile(r"\((.+)\)|(.*\d)-")
_LONGEST_CELL = 400
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}
_WITH_UNIT = re.compile(r"(.{0,30}?\d)\s?([^\d\s.,].{0,15})")
_TO_PLAIN = {"point": str.maketrans("", "", ", '"), "comma": str.maketrans(",", ".", ". '")}


def _plainly(cell: str) -> str:
    """Undo typography: wide digits, fixed spaces, and a minus as a typesetter or an accountant writes it."""
    text = cell.strip()
    if len(text) > _LONGEST_CELL:
        return ""
    # Normalising would make 102 of 10².
    if not text.isascii() and all(char.isdecimal() or not char.isnumeric() for char in text):
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    negative = _NEGATIVE.fullmatch(text) if text.endswith((")", "-")) else None
    return f"-{negative[1] or negative[2]}" if negative else text


def marks_of(cell: str) -> list[str]:
    """The decimal marks under which a cell is a number.

    >>> marks_of("21,5"), marks_of("1,234.5"), marks_of("1,234"), marks_of("warm")
    (['comma'], ['point'], ['point', 'comma'], [])
    """
    text = _plainly(cell)
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]


def parse_number(cell: str, decimal: str | None) -> float | None:
    """A finite number, or None. `decimal` decides only where both marks would do."""
    marks = marks_of(cell)
    if not marks:
        return None
    if decimal is None and "," in cell:
        raise Unsettled("decimal")
    mark = decimal if decimal in marks else marks[0]
    number = float(_plainly(cell).translate(_TO_PLAIN[mark]))
    return number if math.isfinite(number) else None


def split_unit(cell: str) -> tuple[str, str]:
    """Part a number from the unit that a dashboard or a spreadsheet wrote after it.

    >>> split_unit("21,5 °C"), split_unit("40%"), split_unit("2nd")
    (('21,5', '°C'), ('40', '%'), ('2nd', ''))
    """
    match = _WITH_UNIT.fullmatch(cell.strip())
    return (match[1], match[2]) if match and unit_named(match[2]) else (cell, "")


def is_gap(cell: str) -> bool:
    """Whether a cell among numbers says that there is none."""
    return cell.strip().lower() in NO_NUMBER or cell.strip() in _NO_NUMBER_IN_CAPITALS


def is_number(cell: str) -> bool:
    return _NUMBER["point"].fullmatch(cell) is not None or bool(marks_of(split_unit(cell)[0]))


class Numbers(NamedTuple):
    """A gap is NaN. So is a cell that is no number, which also has a problem under its place."""

    values: Floats
    problems: dict[int, Problem]
    # Each cell's own unit. The list is empty if no cell has one.
    units: list[str]


def parse_numbers(cells: list[str], decimal: str | None) -> Numbers:
    if decimal != "comma" and (plain := _parse_plain(cells)) is not None:
        return Numbers(plain, {}, [])
    known: dict[str, float] = {}
    units: dict[str, str] = {}
    wrong: dict[str, Problem] = {}
    for cell in set(cells):
        text, units[cell] = split_unit(cell)
        number = parse_number(text, decimal)
        known[cell] = math.nan if number is None else number
        if number is None and not is_gap(cell):
            wrong[cell] = Problem("not_a_number", f"{quoted(cell)} is not a finite number")
    return Numbers(
        np.fromiter(map(known.__getitem__, cells), np.float64, len(cells)),
        {row: wrong[cell] for row, cell in enumerate(cells) if cell in wrong} if wrong else {},
        [units[cell] for cell in cells] if any(units.values()) else [],
    )


def respelled(cell: str, number: float, decimal: str | None) -> str:
    """Another number, with a cell's own decimal mark and unit.

    >>> respelled("21,5 °C", 20.25, None), respelled("99", 20.25, "comma"), respelled("1.2kW", 0.9, "comma")
    ('20,25 °C', '20,25', '0.9kW')
    """
    text, unit = split_unit(cell)
    marks = marks_of(text)
    digits = np.format_float_positional(number + 0.0, precision=7, fractional=False, trim="-")
    if (marks[0] if len(marks) == 1 else decimal) == "comma":
        digits = digits.replace(".", ",")
    return digits + (cell.strip().removeprefix(text) if unit else "")


def _parse_plain(cells: list[str]) -> Floats | None:
    # `float` alone would also take "1_000", "infinity" and other scripts' digits.
    if "".join(cells).translate(_PLAIN_CHARS):
        return None
    filled: Iterable[str] = (cell or "nan" for cell in cells) if "" in cells else cells
    try:
        numbers = np.fromiter(map(float, filled), np.float64, len(cells))
    except ValueError:
        return None
    return None if np.isinf(numbers).any() else numbers
