"""The rows that a crowd is kept in, and sums over them."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from sentinel.records import Floats, Rows

# A column for each class.
ByClass = NDArray[np.float32]

LISTED_CONFUSIONS = 5

LABEL = np.dtype(
    [
        ("time_ns", np.int64),
        ("item", np.int32),
        ("worker", np.int32),  # negative once its worker is forgotten
        ("said", np.int32),  # NONE once its class is evicted
        ("lying", np.float32),  # the chance that its worker was lying just then
        ("ignored", np.bool_),  # it has no say in the consensus
        ("newcomer", np.bool_),  # its worker is not established
        ("pardoned", np.bool_),  # an operator has released its worker since
    ]
)
ITEM = np.dtype(
    [
        ("serial", np.int64),  # counts items from 1
        ("last_ns", np.int64),
        ("labels", np.int32),
        ("believed", np.float32),  # its labels, less the ignored and the likely lies
        ("newcomers", np.float32),  # the part of that which newcomers gave
        ("heard", np.bool_),  # it has a label that is not ignored, and so a consensus
        ("featured", np.bool_),  # a label has come with its features
    ]
)
WORKER = np.dtype(
    [
        ("labels", np.int64),
        ("checked", np.int64),  # of those, how many have another worker's label beside them
        ("without_id", np.int64),  # labels that named no item
        # In nats: the CUSUM for lying, and how much better a habit explains its labels than the items do.
        ("lie_nats", np.float64),
        ("habit_nats", np.float64),
        # The rest is as of the last fit.
        ("fitted", np.bool_),
        ("in_ring", np.bool_),
        ("swapped", np.int32, (2,)),  # the two classes that it swaps; equal if there are none
        ("attention", np.float32),
        ("scored", np.bool_),  # the rest is known
        ("accuracy", np.float32),
        ("quality", np.float32),  # NaN if nearly all its items have one class
        # Its commonest errors: what it said, for which class, and of what share of that class. 0 if unused.
        ("confused", np.int32, (LISTED_CONFUSIONS, 2)),
        ("confused_share", np.float32, (LISTED_CONFUSIONS,)),
    ]
)


def sums_by(group: Rows, values: ByClass, size: int) -> ByClass:
    """The sum of the rows in each of `size` groups.

    >>> sums_by(np.array([1, 0, 1]), np.float32([[1], [2], [4]]), 2).tolist()
    [[2.0], [5.0]]
    """
    count = len(group)
    sums: ByClass = (
        csc_array((np.ones(count, np.float32), group, np.arange(count + 1)), (size, count)) @ values
    )
    return sums


def shares(logs: ByClass | Floats) -> ByClass:
    """Logarithms of weights, as shares that add up to 1 along the last axis."""
    weights = np.exp(logs - logs.max(-1, keepdims=True))
    result: ByClass = (weights / weights.sum(-1, keepdims=True)).astype(np.float32, copy=False)
    return result


class Pairs:
    """The distinct pairs of a worker and a class that it has said. Most workers say few of many classes."""

    def __init__(self, worker: Rows, said: Rows) -> None:
        self.keys, self.of_label = np.unique(worker.astype(np.int64) << 32 | said, return_inverse=True)
        self.worker, self.said = self.keys >> 32, self.keys & 0xFFFFFFFF

    def __len__(self) -> int:
        return len(self.keys)
