"""Data frames, through narwhals. Each value becomes the text that a clean file would hold for it.

So a frame meets the same rules for layouts, units and times as a file. Rows are numbered from 0.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sentinel.tables import roles
from sentinel.tables.cells import Cells, Value, cells_of
from sentinel.tables.problems import FileError, quoted
from sentinel.tables.sheet import SHEET_CELLS, Sheet

_NESTED = (Mapping, list, tuple, np.ndarray)


def text_of(value: object) -> str:
    """pandas turns whole numbers into floats where one is missing, and the user 7 must stay "7".

    >>> [text_of(value) for value in (7.0, 0.1, np.float32(0.1), float("nan"), None, True)]
    ['7', '0.1', '0.1', '', '', 'true']
    """
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    # pandas has its own missing values, and need not be installed.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    return value.isoformat() if isinstance(value, datetime) else str(value)


def flattened(name: str, value: object) -> Iterator[tuple[str, str]]:
    """A value's cells, named as an item's features are in a message.

    >>> dict(flattened("features", {"colour": "red", "size": [3, 4]}))
    {'colour': 'red', 'size.0': '3', 'size.1': '4'}
    """
    if not isinstance(value, _NESTED):
        yield name, text_of(value)
        return
    for key, each in value.items() if isinstance(value, Mapping) else enumerate(value):
        yield from flattened(str(key) if name == "features" else f"{name}.{key}", each)


def by_name(pairs: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    named: dict[str, Value] = {}
    for name, value in pairs:
        if name in named:
            raise FileError(f"two columns are called {quoted(name)}. Rename or drop one.")
        named[name] = value
    return named


class Frame:
    def __init__(self, frame: nw.DataFrame[Any], named: Collection[str]) -> None:
        """`named` holds the columns that the user has given a role, which may be levels of an index."""
        self.columns: dict[str, Any] = by_name((_name_of(each.name), each) for each in frame.iter_columns())
        self._length = len(frame)
        index = nw.maybe_get_index(frame)
        for level in range(0 if index is None else index.nlevels):
            assert index is not None
            self._add_level(index.get_level_values(level), named)

    def _add_level(self, level: Any, named: Collection[str]) -> None:
        """An index counts only where it has a role. Any other would leak into an item's features."""
        name, dated = str(level.name or ""), level.dtype.kind == "M"
        taken = {roles.ROLE_OF.get(roles.key_of(each)) for each in self.columns}
        role = "time" if dated else roles.ROLE_OF.get(roles.key_of(name))
        if name not in self.columns and (name in named or (role and role not in taken)):
            self.columns[name or "time"] = nw.from_native(level.to_series(), series_only=True)

    def sheets(self) -> Iterator[Sheet]:
        """A frame with no rows gives one of empty cells, from which its kind can still be found."""
        if not self._length:
            yield Sheet({name: cells_of([""]) for name in self.columns}, [0])
        step = max(1, SHEET_CELLS // max(len(self.columns), 1))
        for start in range(0, self._length, step):
            rows = range(start, min(start + step, self._length))
            parts = (_cells(name, column[rows.start : rows.stop]) for name, column in self.columns.items())
            yield Sheet(by_name(pair for part in parts for pair in part.items()), rows)


def _name_of(name: object) -> str:
    """In pandas a column's name may be a number, or have several levels."""
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def _cells(name: str, column: nw.Series[Any]) -> dict[str, Cells]:
    kind = column.dtype
    if isinstance(kind, nw.Datetime):
        clock = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if kind.time_zone else column
        times, codes = np.unique(np.asarray(clock.to_numpy(), f"M8[{kind.time_unit}]"), return_inverse=True)
        texts = np.datetime_as_string(times, timezone="UTC" if kind.time_zone else "naive")
        return {name: Cells(np.where(np.isnat(times), "", texts).tolist(), codes.astype(np.int32))}
    if kind.is_float():
        # A float32 is written with its own few digits, and not with those of the nearest float64.
        width = np.float32 if kind == nw.Float32 else np.float64
        numbers, codes = np.unique(np.asarray(column.to_numpy(), width), return_inverse=True)
        return {name: Cells(list(map(text_of, numbers)), codes.astype(np.int32))}
    values = column.to_list()
    if any(issubclass(each, _NESTED) for each in set(map(type, values))):
        rows = [dict(flattened(name, value)) if isinstance(value, _NESTED) else {} for value in values]
        keys = dict.fromkeys(key for row in rows for key in row)
        return {key: cells_of([row.get(key, "") for row in rows]) for key in keys}
    return {name: cells_of(list(map(text_of, values)))}
