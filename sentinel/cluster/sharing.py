"""How many streams each worker should hold. Every worker works it out alone, from the same leases."""

from collections import Counter
from collections.abc import Collection, Mapping


def surplus(worker: str, peers: Collection[str], owners: Mapping[str, str | None]) -> int:
    """Streams that a worker holds beyond its share, or lacks if negative. `peers` includes it.

    The odd streams stay with those who hold the most, so that as few as possible move.

    >>> owners = {"a": "x", "b": "x", "c": "x", "d": None, "e": "a stranger"}
    >>> [surplus(worker, ["x", "y", "z"], owners) for worker in "xyz"]
    [1, -1, -1]
    """
    held = Counter(owner for owner in owners.values() if owner is None or owner in peers)
    each, odd = divmod(held.total(), len(peers))
    rank = sorted(peers, key=lambda peer: (-held[peer], peer)).index(worker)
    return held[worker] - each - (rank < odd)
