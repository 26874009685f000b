"""The arrays that a forest is made of.

Invariant: the forest is a function of its window of items. Each node's `counts` are the weights, by
class, of the window's items that reach it, so taking an item out unlearns it exactly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from sentinel.records import Floats, Rows

# An item's features by column: a number, a category's code, or NaN where it is missing.
Values = NDArray[np.float32]
Slots = NDArray[np.int32]
# One row of a structured array.
Row = Any

# numba compiles a function again for each width of integer, and each literal, that it is called with.
wide = cast(Callable[[Any], int], np.int64)
# An unsigned index spares the test for a negative one.
index = cast(Callable[[Any], int], np.uint64)

NONE = -1
# A tree votes from the deepest node that holds this much weight. The forest picks the best by trial.
LEAF_SIZES = (0.9, 4.0, 16.0, 64.0)
# Trees that do not vote, and know only recent items. If they do better, the older items are stale.
CHALLENGERS = 2

NODE = np.dtype(
    [
        ("column", np.int32),
        ("cut", np.float32),  # larger values go right; of categories, only this one does
        ("left", np.int32),  # 0 in a leaf; the right child is the next node
        ("parent", np.int32),
        ("newest", np.int32),  # the head of a leaf's list of items
        ("total", np.float32),
        ("retry_at", np.float32),  # the total that a leaf which would not split must reach first
        ("depth", np.uint16),
        ("by_category", np.bool_),
        ("missing_right", np.bool_),
    ]
)
# Where an item sits in one tree. `leaf` is NONE if the tree does not count it.
LINK = np.dtype([("leaf", np.int32), ("older", np.int32), ("newer", np.int32)])
ITEM = np.dtype(
    [
        ("serial", np.int64),  # counts taught items from 1; 0 in a free slot
        ("time_ns", np.int64),
        ("source", np.int32),
        ("label", np.int32),
        ("weight", np.float32),
        ("extensions", np.uint8),  # times that it was kept past its turn, for being scarce
        ("missed", np.bool_),  # the forest had predicted another class
        ("established", np.bool_),  # its source is established
        ("scarce", np.bool_),  # of a class or source that the window holds little of
    ]
)
TREE = np.dtype(
    [
        ("since", np.int64),  # it counts no item with a lower serial
        ("used", np.int32),
        ("leaf", np.int32),  # where the last vote's item fell
        ("voter", np.int32),  # the node that gave the last vote
    ]
)
COLUMN = np.dtype([("categorical", np.bool_), ("muted", np.bool_)])
STATE = np.dtype(
    [
        ("random", np.uint64),
        ("serial", np.int64),
        ("cursor", np.int64),
        ("max_depth", np.int64),
        ("level", np.int64),  # a position in LEAF_SIZES
        ("misses", np.int64),  # since the drift detector was last told
        ("xi", np.float64),  # negative to follow `corruption`
        ("corruption", np.float64),
        ("confident", np.float64),  # how many confident votes `corruption` rests on
        ("challengers_lead", np.float64),
    ]
)


class Trees(NamedTuple):
    nodes: Rows  # [tree, node]
    counts: Values  # [tree, node, class]
    links: Rows  # [tree, slot]
    trees: Rows
    items: Rows  # [slot]
    values: Values  # [slot, column]
    columns: Rows
    state: Rows  # one row
    losses: Floats  # of each leaf size
    # The last vote, and scratch space.
    votes: Floats
    members: Slots  # two rows of slots
    spans: Slots  # [node]: where its members start and stop
    sides: Floats


SAVED = Trees._fields[:9]


def allocate(voters: int, max_nodes: int, window: int, columns: int, classes: int) -> Trees:
    count = voters + CHALLENGERS
    return Trees(
        nodes=np.zeros((count, max_nodes), NODE),
        counts=np.zeros((count, max_nodes, classes), np.float32),
        links=np.zeros((count, window), LINK),
        trees=np.zeros(count, TREE),
        items=np.zeros(window, ITEM),
        values=np.full((window, columns), np.nan, np.float32),
        columns=np.zeros(columns, COLUMN),
        state=np.zeros(1, STATE),
        losses=np.zeros(len(LEAF_SIZES)),
        votes=np.zeros((3, classes)),
        members=np.zeros((2, window), np.int32),
        spans=np.zeros((max_nodes, 2), np.int32),
        sides=np.zeros((2, classes)),
    )


def widened(array: NDArray[Any], axis: int, length: int, fill: float = 0.0) -> NDArray[Any]:
    """The array itself if it is that long on the axis, or else a longer copy."""
    if array.shape[axis] >= length:
        return array
    shape = list(array.shape)
    shape[axis] = length - shape[axis]
    more = np.full(shape, fill, array.dtype) if fill else np.zeros(shape, array.dtype)
    return np.concatenate([array, more], axis)
