"""Records between the reader and the engine: named columns of one length.

All have `time_ns`, and `reason` and `detail`, which are empty unless the record cannot be judged.
Readings add `source`, `metric`, `value` and `signal`; items `source`, `label` and `features`; ratings `user`,
`item` and `rating`. Columns of text or of features are arrays of objects.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]
Block = dict[str, Column]
Value = TypeVar("Value")


def objects(values: Sequence[Any]) -> Column:
    return np.fromiter(values, object, len(values))


def filled(value: object, count: int) -> Column:
    column = np.empty(count, object)
    column.fill(value)
    return column


def factorized(values: list[Value]) -> tuple[list[Value], NDArray[np.intp]]:
    """The distinct values, and each value's position among them."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.intp, len(values))


def length(block: Block) -> int:
    return len(block["time_ns"])


def rows_of(block: Block, rows: slice | Column) -> Block:
    return {name: column[rows] for name, column in block.items()}


def joined(blocks: Sequence[Block]) -> Block:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
