"""The key-value store as one worker sees it: a lease for each stream, and a heartbeat for each worker.

A lease lapses when its owner's heartbeat stops. Each worker times that on its own clock, and only while
it can itself write to the store, so neither a wrong clock nor an election at NATS moves a stream.
Leases only share out the work. What makes it safe is that every write is a compare-and-set.
"""

import contextlib
import time
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from sentinel.records import HOUR_NS
from sentinel.storage.interface import Fenced
from sentinel.storage.nats.jetstream import Record
from sentinel.storage.nats.namespace import Namespace
from sentinel.storage.nats.removal import clear_stream
from sentinel.storage.nats.snapshots import Stored
from sentinel.storage.nats.subjects import name_of, token_of

# The lease of the worker that relays messages. No stream has a name with a NUL.
INTAKE = "\0intake"
# A dead worker's heartbeat is deleted after this many leases.
_FORGOTTEN_LEASES = 10
# The empty lease of a removed stream tells every worker so, and is deleted after this long.
_REMOVAL_KEPT_NS = HOUR_NS


class Lease(msgspec.Struct, frozen=True, omit_defaults=True):
    owner: str = ""
    # The newest two, newest first.
    snapshots: tuple[Stored, ...] = ()
    # Where in the journal a stream with no snapshot begins.
    begins_after: int = 0
    # For the intake: every filter that the broker's session may hold, and a moved-in daemon's receipts.
    filters: tuple[str, ...] = ()
    receipts: tuple[int, ...] = ()


class LeaseRecord(NamedTuple):
    lease: Lease
    revision: int


class StreamProgress(msgspec.Struct, frozen=True):
    behind: int | None = None
    behind_seconds: float | None = None
    gaps: int = 0
    # What the relay needs in order to remove a stream: how far the journal is judged, and what is there.
    position: int = 0
    sources: int = 0
    last_message_ns: int = 0
    # `stream_level` made it, no source in it is past learning, and nothing waits to be published.
    unproven: bool = False


class Heartbeat(msgspec.Struct, frozen=True):
    # Of the streams' settings. Only workers that agree on them share streams out between them.
    fingerprint: str
    url: str = ""
    leaving: bool = False
    # Whether it holds the intake, and is subscribed.
    listening: bool = False
    streams: dict[str, StreamProgress] = {}
    # The intake's limits that have acted of late, so that every worker can show them.
    limits: list[dict[str, Any]] = []
    # What the broker has dropped or is refusing, for the same reason.
    warnings: list[str] = []
    # Until it has compiled, it takes the intake and no stream.
    compiling: bool = False


class LeaseTable:
    def __init__(self, namespace: Namespace, worker: str) -> None:
        self.worker = worker
        self.leases: dict[str, LeaseRecord] = {}
        self.heartbeats: dict[str, Heartbeat] = {}
        # JetStream's own time, at this worker's last heartbeat.
        self.now_ns = 0
        self.streams_refused = 0
        self.heartbeat_seconds = min(namespace.settings.cluster.lease_seconds / 10, 0.5)
        self._namespace = namespace
        self._lease_seconds = namespace.settings.cluster.lease_seconds
        self._silence: dict[str, float] = {}
        # The revision and time of each empty lease.
        self._removed: dict[str, tuple[int, int]] = {}
        self._revision = 0
        self._sent_at = time.monotonic()

    def is_alive(self, worker: str) -> bool:
        return worker in self._silence and self._silence[worker] < self._lease_seconds

    def owner_of(self, name: str) -> str | None:
        owner = self.leases[name].lease.owner if name in self.leases else ""
        return owner if self.is_alive(owner) else None

    def progress_of(self, name: str) -> StreamProgress:
        owner = self.owner_of(name)
        return self.heartbeats[owner].streams.get(name, StreamProgress()) if owner else StreamProgress()

    @property
    def stream_count(self) -> int:
        return len(self.leases) - (INTAKE in self.leases)

    async def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        namespace = self._namespace
        await namespace.jet.publish(
            namespace.key("worker", token_of(self.worker)), msgspec.json.encode(heartbeat)
        )
        now = time.monotonic()
        # A longer wait was this worker's own trouble, or everybody's.
        elapsed, self._sent_at = min(now - self._sent_at, self._lease_seconds / 4), now
        self._silence = {worker: seconds + elapsed for worker, seconds in self._silence.items()}
        await self.refresh()
        for worker, seconds in list(self._silence.items()):
            if seconds > _FORGOTTEN_LEASES * self._lease_seconds:
                await namespace.jet.purge(namespace.leases, namespace.key("worker", token_of(worker)))
                del self._silence[worker], self.heartbeats[worker]
        # They are in the order of their times, and one a heartbeat keeps up with the removals of an hour.
        for name, (revision, time_ns) in list(islice(self._removed.items(), 1)):
            if self.now_ns - time_ns > _REMOVAL_KEPT_NS:
                del self._removed[name]
                await clear_stream(namespace, name, revision)
                await namespace.jet.purge(namespace.leases, self._key(name), before=revision + 1)

    async def refresh(self) -> None:
        namespace, before_ns = self._namespace, self.now_ns
        while record := await namespace.jet.following(namespace.leases, namespace.key(">"), self._revision):
            self._revision = record.sequence
            self._learn(record)
        if before_ns and self.now_ns - before_ns > _REMOVAL_KEPT_NS // 2:
            # This worker has been away for so long that it may have missed the news of a removal.
            for name in list(self.leases):
                if await namespace.jet.last(namespace.leases, self._key(name)) is None:
                    self.leases.pop(name, None)

    async def swap(self, name: str, lease: Lease, revision: int) -> LeaseRecord:
        """Raises `Fenced` unless the lease is still at that revision."""
        namespace = self._namespace
        data = msgspec.json.encode(lease)
        record = LeaseRecord(
            lease, await namespace.jet.swap(namespace.leases, self._key(name), data, revision)
        )
        self._note(name, record)
        return record

    async def take(self, name: str) -> "HeldLease":
        """Raises `Fenced` if it has changed since the last `refresh`."""
        lease, revision = self.leases[name]
        return HeldLease(self, name, await self.swap(name, replace(lease, owner=self.worker), revision))

    async def register(self, name: str, begins_after: int) -> None:
        """Make a stream known, unless it is."""
        while name not in self.leases:
            record = await self._namespace.jet.last(self._namespace.leases, self._key(name))
            if record and record.data:
                self._learn(record)
            else:
                with contextlib.suppress(Fenced):
                    await self.swap(name, Lease(begins_after=begins_after), record.sequence if record else 0)

    async def remove(self, name: str) -> int:
        """Empty a stream's lease, and return the revision for `clear_stream`. Raises `Fenced`."""
        namespace = self._namespace
        revision = await namespace.jet.swap(
            namespace.leases, self._key(name), b"", self.leases[name].revision
        )
        self._note_removal(name, revision, self.now_ns)
        return revision

    def _key(self, name: str) -> str:
        return self._namespace.key("lease", token_of(name))

    def _learn(self, record: Record) -> None:
        *_, kind, token = record.subject.split(".")
        if kind == "lease" and record.data:
            self._note(
                name_of(token), LeaseRecord(msgspec.json.decode(record.data, type=Lease), record.sequence)
            )
        elif kind == "lease":
            self._note_removal(name_of(token), record.sequence, record.time_ns)
        elif kind == "worker" and record.data:
            worker = name_of(token)
            self.heartbeats[worker] = msgspec.json.decode(record.data, type=Heartbeat)
            self._silence[worker] = 0.0
            if worker == self.worker:
                self.now_ns = record.time_ns

    def _note(self, name: str, record: LeaseRecord) -> None:
        if self._latest_revision(name) < record.revision:
            self.leases[name] = record
            self._removed.pop(name, None)

    def _note_removal(self, name: str, revision: int, time_ns: int) -> None:
        if self._latest_revision(name) < revision:
            self.leases.pop(name, None)
            self._removed[name] = revision, time_ns

    def _latest_revision(self, name: str) -> int:
        return self.leases[name].revision if name in self.leases else self._removed.get(name, (0,))[0]


class HeldLease:
    """A lease as its holder last wrote it. The revision at which it was taken is the holder's epoch."""

    def __init__(self, table: LeaseTable, name: str, record: LeaseRecord) -> None:
        self.name = name
        self.lease, self._revision = record
        self.epoch = record.revision
        self._table = table

    @property
    def snapshots(self) -> tuple[Stored, ...]:
        return self.lease.snapshots

    async def name_snapshots(self, snapshots: tuple[Stored, ...]) -> None:
        await self.update(snapshots=snapshots)

    async def update(self, **changes: Any) -> None:
        """Raises `Fenced`."""
        lease = replace(self.lease, **changes)
        self.lease, self._revision = await self._table.swap(self.name, lease, self._revision)
