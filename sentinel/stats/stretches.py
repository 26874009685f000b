"""The stretches of a sequence that evidence speaks against."""

import numpy as np
from numpy.typing import NDArray

from sentinel.records import Floats
from sentinel.stats.compiled import borrowing_kernel

Mask = NDArray[np.bool_]


def runs(mask: Mask) -> list[slice]:
    """
    >>> runs(np.array([True, False, True, True]))
    [slice(0, 1, None), slice(2, 4, None)]
    """
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(map(slice, edges[::2], edges[1::2]))


@borrowing_kernel
def _best_path(evidence: Floats, opening: Floats, closing: Floats, opens: Mask, inside: Mask) -> None:
    count, best_inside, best_outside = len(evidence), -np.inf, 0.0
    for at in range(count + 1):
        entering, leaving = best_outside + opening[at], best_inside + closing[at]
        # Until the way back, `inside` says whether a stretch would close here.
        opens[at], inside[at] = entering > best_inside, leaving > best_outside
        best_inside, best_outside = max(entering, best_inside), max(leaving, best_outside)
        best_inside += evidence[at] if at < count else 0.0
    within = inside[count]
    for at in range(count - 1, -1, -1):
        closes, inside[at] = inside[at], within
        within = not opens[at] if within else closes


def best_stretches(evidence: Floats, opening: Floats | float, closing: Floats | float) -> list[slice]:
    """The stretches whose evidence, with what each gains by opening and closing, has the largest sum.

    `opening[i]` and `closing[i]` are for an edge just before element `i`, and are one longer than the
    evidence. They are mostly negative. This is Viterbi's algorithm for two states.

    >>> best_stretches(np.array([-1.0, 3, -1, 3, -5, 1]), -1.0, -1.0)
    [slice(1, 4, None)]
    """
    length = len(evidence) + 1
    opens, inside = np.zeros(length, bool), np.zeros(length, bool)
    _best_path(evidence.astype(float), np.zeros(length) + opening, np.zeros(length) + closing, opens, inside)
    return runs(inside[:-1])
