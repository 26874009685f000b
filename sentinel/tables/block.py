"""Records between the reader and the engine: named columns of one length.

All have `time_ns`. Readings add `source`, `metric`, `value` and `signal`; items `source`, `label`,
`item` and `features`; ratings `user`, `item` and `rating`. A name is its code in the file's `Names`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]
Block = dict[str, Column]


def objects(values: Sequence[Any]) -> Column:
    return np.fromiter(values, object, len(values))


def length(block: Block) -> int:
    return len(block["time_ns"])


def rows_of(block: Block, rows: slice | Column) -> Block:
    return {name: column[rows] for name, column in block.items()}


def joined(blocks: Sequence[Block]) -> Block:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
