"""What a journal holds: everything that changes a stream's state, so that a replay is exact."""

from collections.abc import Iterator, Sequence

import msgspec

from sentinel.records import Action, Message


class Advance(msgspec.Struct, frozen=True, tag="advance"):
    """The daemon was listening until now."""

    now_ns: int


class Resume(msgspec.Struct, frozen=True, tag="resume"):
    """The daemon was not listening until now, or its clock has jumped, forward or back."""

    now_ns: int


class Order(msgspec.Struct, frozen=True, tag="order"):
    action: Action


# msgspec encodes and decodes this union as it stands.
Entry = Message | Advance | Resume | Order

# Two bytes of a list can be a record, which takes hundreds while it is judged.
_STEP_BYTES = 256 << 10


def in_steps(entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """The entries in runs whose records are few enough to hold at once."""
    start = total = 0
    for end, entry in enumerate(entries, 1):
        total += len(entry.payload) if type(entry) is Message else 0
        if total >= _STEP_BYTES or end == len(entries):
            yield entries[start:end]
            start, total = end, 0
