"""Tables that forget what has gone longest unwritten, at moments that the messages alone decide."""

from hashlib import blake2b
from typing import Any, Generic, TypeVar

import numpy as np

from sentinel.records import Saved
from sentinel.trust.limit import largest_branch

Key = TypeVar("Key")
Value = TypeVar("Value")

# Copying one takes a third less than setting up another, and each stamped message needs one.
_EMPTY_HASH = blake2b(digest_size=8)


def fingerprint(data: bytes) -> int:
    """64 bits that are the same in every process, and that no sender can make collide with another's."""
    hashed = _EMPTY_HASH.copy()
    hashed.update(data)
    return int.from_bytes(hashed.digest())


class Memory(Generic[Key, Value]):
    """Keeps `limit` keys, the last written, and at most as many again. Values are never changed in place."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.forgotten = 0
        self._young: dict[Key, Value] = {}
        self._old: dict[Key, Value] = {}

    def __len__(self) -> int:
        return len(self._young) + len(self._old)

    def items(self) -> list[tuple[Key, Value]]:
        return [*self._old.items(), *self._young.items()]

    def get(self, key: Key) -> Value | None:
        value = self._young.get(key)
        return self._old.get(key) if value is None else value

    def put(self, key: Key, value: Value) -> None:
        self._young[key] = value
        self._old.pop(key, None)
        if len(self._young) >= self.limit:
            kept = self._kept()
            self.forgotten += len(self) - len(kept)
            self._old, self._young = kept, {}

    def recall(self, key: Key) -> Value | None:
        """Get a value that is written once and read for months: reading it keeps it."""
        value = self.get(key)
        if value is not None:
            self.put(key, value)
        return value

    def save(self) -> Saved:
        return {"forgotten": self.forgotten, "young": self._pack(self._young), "old": self._pack(self._old)}

    def load(self, saved: Saved) -> None:
        self.forgotten = saved["forgotten"]
        self._young, self._old = self._unpack(saved["young"]), self._unpack(saved["old"])

    def _kept(self) -> dict[Key, Value]:
        return self._young

    def _pack(self, table: dict[Key, Value]) -> list[Any]:
        return [list(table), list(table.values())]

    def _unpack(self, packed: list[Any]) -> dict[Key, Value]:
        return dict(zip(*packed, strict=True))


class TopicMemory(Memory[str, Any]):
    """For keys that hold topics. A publisher that invents names makes room from its own branch first."""

    def _kept(self) -> dict[str, Any]:
        branch = largest_branch(dict.fromkeys(self._young, 1)).removesuffix("#")
        ranked = sorted(self.items(), key=lambda item: not item[0].startswith(branch))
        return dict(ranked[len(self._old) :])


class NumberMemory(Memory[int, int]):
    """Fingerprints to numbers, which are saved as arrays."""

    def _pack(self, table: dict[int, int]) -> list[Any]:
        return [np.fromiter(table, np.uint64, len(table)), np.fromiter(table.values(), np.int64, len(table))]

    def _unpack(self, packed: list[Any]) -> dict[int, int]:
        return super()._unpack([column.tolist() for column in packed])
