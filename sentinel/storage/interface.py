"""What the service loop needs of a store. `local/` and `nats/` each provide it."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from sentinel.pipeline.entries import Entry
from sentinel.records import Saved

# An entry with its position in the journal. The entries of one record share a position.
Placed = tuple[int, Entry]


class Fenced(Exception):
    """A compare-and-set failed: another worker has written since this one did."""


class Gap(NamedTuple):
    """Entries of a stream that can no longer be read. `ends_ns` is 0 if the time of the next is unknown."""

    stream: str
    summary: str
    first: int
    last: int
    ends_ns: int
    found_ns: int


@dataclass
class Chunk:
    """What some consecutive commits hold. They are durable, so every later run judges the same."""

    # The number of the first commit.
    first: int
    # By stream.
    entries: dict[str, list[Placed]] = field(default_factory=dict)
    # Whether it may have been judged before.
    replayed: bool = False
    gaps: list[Gap] = field(default_factory=list)
    # If they change after these entries: the new settings, and the time.
    settings: Saved | None = None
    clock_ns: int = 0
    # What fetching the commits would add to a replay.
    fetch_seconds: float = 0.0


class Journal(Protocol):
    """Numbered commits. Any call may raise `StateError`, or in a cluster `Fenced` or `JetStreamError`."""

    # Begins each event's id.
    instance: str
    # The broker has all that the commits up to this number led to. The loop raises it, and each new commit
    # records it. No chunk reaches across it.
    delivered: int

    @property
    def judged(self) -> int:
        """The number of the last commit that is judged."""

    @property
    def replaying(self) -> bool:
        """Whether the next chunk is `replayed`."""

    @property
    def moved(self) -> bool:
        """Whether a snapshot now would be further on than the last."""

    @property
    def wants_snapshot(self) -> bool:
        """Whether the store's own limits, or damage to it, call for a snapshot."""

    async def rewind(self, saved: Saved | None) -> None:
        """Read on from a snapshot's `bookmark`, or from the start."""

    async def read(self, enough_entries: int) -> Chunk | None:
        """The next chunk, or None if there is none yet. Follow it by `mark_judged` or `rewind`."""

    def mark_judged(self) -> None: ...

    async def wait(self) -> None:
        """Return at once if there is a backlog, and otherwise when a read is worth its cost again."""

    async def record_delivery(self) -> None:
        """Make `delivered` durable with a commit of no entries."""

    def bookmark(self) -> Saved:
        """The journal's own part of a snapshot that is taken now."""

    async def prune(self, saved: Saved) -> None:
        """This snapshot is stored: drop the commits that even the one before it holds."""

    async def read_note(self) -> bytes:
        """What `write_note` last left, in this process or an earlier one."""

    async def write_note(self, note: bytes) -> None:
        """Leave a line that outlives the process. An empty one erases it."""

    async def keep_for_report(self, stream: str, entry: Entry) -> None:
        """Keep an entry that is set aside, for a bug report."""


class SnapshotStore(Protocol):
    """It keeps the newest two. With the journal, either one is enough."""

    # The size of the newest.
    bytes: int

    @property
    def damaged_count(self) -> int:
        """How many the last `read` passed over."""

    async def read(self) -> Saved | None:
        """The newest sound snapshot, or None if there has never been one. Raises `StateError`."""

    async def write(self, saved: Saved) -> None:
        """Raises `DiskTrouble` or `Fenced`. One call at a time."""


class LedgerStore(Protocol):
    """What has been notified, and what waits to be. Either call may raise `DiskTrouble` or `Fenced`."""

    async def read(self) -> bytes | None:
        """What was last written, in this process or an earlier one."""

    async def write(self, ledger: bytes) -> None:
        """Replace it, whole or not at all. One call at a time."""
