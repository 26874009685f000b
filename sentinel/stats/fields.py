"""Rows of state, declared as classes so that mypy checks every field.

A `Fields` class is never instantiated. It describes one row of a structured array, whose fields
numba and numpy both read and write as attributes.
"""

from collections.abc import Iterator
from typing import Annotated, Any, get_args, get_type_hints

import numpy as np

from sentinel.records import Rows

_WORD_BYTES = 8
_SCALARS = {float: np.float64, int: np.int64, bool: np.bool_}

# A number whose median over many rows is wanted. See `pooled_columns`.
Pooled = Annotated[float, "pooled"]


class Fields:
    """Annotate with `float`, `int`, `bool`, `Pooled`, another such class, or `Annotated[Rows, dtype]`."""


def _dtype(hint: Any) -> np.dtype[Any]:
    if hint == Pooled:
        return np.dtype(np.float64)
    if get_args(hint):
        given: np.dtype[Any] = np.dtype(hint.__metadata__[0])
        return given
    return np.dtype(_SCALARS[hint]) if hint in _SCALARS else dtype_of(hint)


def dtype_of(fields: type[Fields]) -> np.dtype[Any]:
    """The fields, aligned, with no unnamed bytes that could make equal states differ."""
    kinds = {name: _dtype(hint) for name, hint in get_type_hints(fields, include_extras=True).items()}
    if hidden := [name for name in kinds if hasattr(np.record, name)]:
        raise TypeError(f"numpy's own attributes would hide these fields of {fields.__name__}: {hidden}")
    ordered = sorted(kinds.items(), key=lambda field: -min(field[1].base.itemsize, _WORD_BYTES))
    if spare := -sum(kind.itemsize for kind in kinds.values()) % _WORD_BYTES:
        ordered.append(("padding", np.dtype((np.uint8, (spare,)))))
    return np.dtype((np.record, ordered))


def pooled_columns(fields: type[Fields]) -> Iterator[int]:
    """Where the `Pooled` fields lie in `as_columns` of such rows."""
    layout: Any = dtype_of(fields).fields
    for name, hint in get_type_hints(fields, include_extras=True).items():
        column = layout[name][1] // _WORD_BYTES
        if hint == Pooled:
            yield column
        elif layout[name][0].names:
            yield from (column + inner for inner in pooled_columns(hint))


def columns_of(kind: Any, *path: str) -> Rows:
    """Where a nested field lies in `as_columns` of such rows."""
    first = 0
    for name in path:
        kind, offset = kind.fields[name]
        first += offset
    return np.arange(first, first + kind.itemsize, _WORD_BYTES) // _WORD_BYTES


def as_columns(rows: Rows) -> Rows:
    """The same memory as a table of floats."""
    return rows.view(np.float64).reshape(len(rows), -1)


def as_bytes(rows: Rows) -> Rows:
    """The same memory with no fields. numpy copies rows that have them field by field, ten times slower."""
    return rows.view(f"V{rows.itemsize}")


def copy_fields(source: Rows, target: Rows) -> None:
    """Copy the fields that both have, by name. So saved state outlives a field's coming or going."""
    for name in set(source.dtype.names or ()) & set(target.dtype.names or ()) - {"padding"}:
        if target.dtype[name].names:
            copy_fields(source[name], target[name])
        else:
            target[name] = source[name]
