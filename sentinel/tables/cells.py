"""Columns of text, kept as their distinct values and a code for each row.

Most cells repeat, so Python works on the distinct ones, and arrays do the rest.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sentinel.tables.block import Column, objects

Value = TypeVar("Value")


class Cells(NamedTuple):
    distinct: list[str]
    codes: Column

    def tolist(self) -> list[str]:
        cells: list[str] = objects(self.distinct)[self.codes].tolist()
        return cells

    def by_row(self, by_code: Mapping[int, Value]) -> dict[int, Value]:
        """What holds for a few distinct values, for each row that has one of them."""
        if not by_code:
            return {}
        rows = np.flatnonzero(np.isin(self.codes, list(by_code)))
        return dict(zip(rows.tolist(), map(by_code.__getitem__, self.codes[rows].tolist()), strict=True))


def factorized(values: Sequence[Any]) -> tuple[list[Any], Column]:
    """The distinct values, and each value's position among them."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int32, len(values))


def cells_of(texts: Sequence[str]) -> Cells:
    return Cells(*factorized(texts))


def combined(*columns: Cells) -> tuple[list[tuple[str, ...]], Column]:
    """The combinations of cells that rows have, and each row's position among them."""
    keys: list[tuple[str, ...]] = [()]
    which: Column = np.zeros(len(columns[0].codes), np.intp)
    for distinct, codes in columns:
        if len(distinct) == 1:
            keys = [(*key, distinct[0]) for key in keys]
            continue
        pairs = which * len(distinct) + codes
        if len(keys) * len(distinct) <= len(codes):
            # Counting is much cheaper than sorting.
            occurs = np.bincount(pairs) > 0
            used, which = np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[pairs]
        else:
            used, which = np.unique(pairs, return_inverse=True)
        keys = [(*keys[pair // len(distinct)], distinct[pair % len(distinct)]) for pair in used.tolist()]
    return keys, which


class Names:
    """Every source, metric, user, item and label of a file, so that records hold only numbers."""

    def __init__(self) -> None:
        self._names = [""]
        self._codes = {"": 0}

    def codes(self, cells: Cells) -> Column:
        for name in cells.distinct:
            if name not in self._codes:
                self._codes[name] = len(self._names)
                self._names.append(name)
        codes: Column = np.array([self._codes[name] for name in cells.distinct], np.int32)[cells.codes]
        return codes

    def cells(self, codes: Column) -> Cells:
        """It may list values that no row has, but never many."""
        if len(self._names) * 16 <= len(codes):
            return Cells(list(self._names), codes)
        used, places = np.unique(codes, return_inverse=True)
        return Cells([self._names[code] for code in used.tolist()], places)

    def __getitem__(self, code: int) -> str:
        return self._names[code]
