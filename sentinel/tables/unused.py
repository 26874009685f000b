"""The columns of a table of readings that hold no values: those that name sensors, and those left out."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from sentinel.quantities.vocabulary import Vocabulary
from sentinel.tables import roles
from sentinel.tables.block import Column
from sentinel.tables.numbers import is_number
from sentinel.tables.roles import key_of
from sentinel.tables.sheet import Sheet
from sentinel.tables.time_columns import holds_times

WORDS = "words"

_TRUTHS = {"true", "false", "yes", "no", "on", "off"}
_VOCABULARY = Vocabulary()
_COUNTED_ROWS, _RECURRENCES, _MOST_CANDIDATES = 20, 3, 100
_DEVICE = re.compile("^mac|serial|eui|imei|^(device|sensor|logger|meter|unit|node|probe)(id|no|number|name)")
_CALENDAR = re.compile("day|dow|month|season|shift|period|tag|jour")


def by_name(name: str) -> str:
    """Why a column is left out whatever it holds, or else nothing."""
    if roles.is_unnamed(name) or not key_of(name):
        return "no name" if roles.is_unnamed(name) else "a record number"
    return (_VOCABULARY.field(name).skipped or "bookkeeping") if key_of(name) in roles.BOOKKEEPING else ""


def by_cells(sheet: Sheet, names: Sequence[str]) -> dict[str, str]:
    """Why some of these columns are left out. `WORDS` is for words that nothing explains."""
    whys = {}
    for name in names:
        key = key_of(name)
        if holds_times(sheet, name) or (key in roles.USUAL["time"] and key != "ts"):
            whys[name] = "a time"
        elif sheet.holds_words(name):
            sample = sheet.sample(name)
            if key.endswith(("unit", "units")):
                whys[name] = "units"
            elif {cell.lower() for cell in sample} <= _TRUTHS or name.endswith("_cd"):
                whys[name] = "a flag"
            else:
                whys[name] = _VOCABULARY.field(name).skipped or WORDS
        elif len(names) > 1 and _counts_rows(sheet, name):
            whys[name] = "a record number"
    return whys


def _counts_rows(sheet: Sheet, name: str) -> bool:
    """Only the first column is taken for a count on the evidence of a few rows."""
    least = 2 if name == next(iter(sheet.columns)) else _COUNTED_ROWS
    if len(sheet.coded(name).distinct) < least:
        return False
    cells = sheet.sample(name)
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 18]
    counts = len(numbers) == len(cells) >= least and set(np.diff(numbers).tolist()) in ({1}, {-1})
    return counts and not (_VOCABULARY.field(name).skipped or says_what_is_measured(sheet, [name]))


def says_what_is_measured(sheet: Sheet, names: Iterable[str]) -> bool:
    fields = (_VOCABULARY.field(name, sheet.heading.units.get(name, "")) for name in names)
    return any((field.sensed or field.declared) and not field.skipped for field in fields)


def may_name_sensors(sheet: Sheet, name: str) -> bool:
    named = key_of(name) in (*roles.USUAL["source"], *roles.POSSIBLE["source"])
    why = _VOCABULARY.field(name).skipped
    return named or why == "an id" or (not why and not by_name(name) and sheet.holds_words(name))


def telling_apart(sheet: Sheet, keys: Sequence[Column], names: Iterable[str]) -> str | None:
    """Where many rows have the same keys, such as a time and a sensor, a column that tells them apart."""
    if not repeats(keys):
        return None
    moments = count_distinct(keys)
    for name in names:
        cells = sheet.coded(name)
        # One that never repeats numbers the rows.
        if len(cells.distinct) * 2 > len(sheet):
            continue
        # Under any name, ids are about as many as the rows of one time, and have no fractions.
        few = len(cells.distinct) <= 2 * len(sheet) / moments and not says_what_is_measured(sheet, [name])
        whole = all(cell.isdecimal() or not is_number(cell) for cell in sheet.sample(name))
        names_them = (few and whole and not by_name(name)) or may_name_sensors(sheet, name)
        if names_them and count_distinct([*keys, cells.codes]) > 0.95 * len(sheet):
            return name
    return None


def recurring(sheet: Sheet, names: Sequence[str]) -> str | None:
    """Where devices report at times of their own: a column of their ids, or of names that take turns."""
    for name in names[:_MOST_CANDIDATES]:
        (distinct, codes), key = sheet.coded(name), key_of(name)
        few = 1 < len(distinct) <= len(sheet) / _RECURRENCES and all(map(str.strip, distinct))
        if few and may_name_sensors(sheet, name) and not _CALENDAR.search(key):
            is_id = _VOCABULARY.field(name).skipped == "an id" or sheet.holds_words(name)
            if (is_id and _DEVICE.search(key)) or _takes_turns(codes):
                return name
    return None


def _takes_turns(codes: Column) -> bool:
    """Whether a name seldom comes again before most of the others have. A state such as "rain" does."""
    order = np.argsort(codes, kind="stable")
    gaps = np.diff(order)[np.diff(codes[order]) == 0]
    return bool(np.mean(gaps > (codes.max() + 1) / 2) > 0.9)


def repeats(keys: Sequence[Column]) -> bool:
    """Whether many rows have the keys of another. A few may in any export."""
    return count_distinct(keys) <= 0.75 * len(keys[0])


def count_distinct(columns: Sequence[Column]) -> int:
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = np.unique(codes * (int(column.max()) + 1) + column, return_inverse=True)[1]
    return int(codes.max()) + 1
