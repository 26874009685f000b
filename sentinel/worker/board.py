"""The key-value store as one worker sees it: a lease for each stream, and a heartbeat for each worker.

A lease lapses when its owner's heartbeat stops. Each worker times that on its own clock, and only while
it can itself write to the store, so neither a wrong clock nor an election at NATS moves a stream.
Leases only share out the work. What makes it safe is that every write is a compare-and-set.
"""

import contextlib
import time
from typing import NamedTuple

import msgspec

from sentinel.edges.logs import log
from sentinel.edges.nats.jetstream import Fenced, Record
from sentinel.edges.nats.subjects import name_of, token_of
from sentinel.worker.catalogue import LONGEST_NAME_BYTES
from sentinel.worker.layout import Layout

# The lease of the worker that relays messages, or looks for new streams. No stream has a name with a NUL.
INTAKE = "\0intake"
# A dead worker's heartbeat is deleted after this many leases.
_FORGOTTEN_LEASES = 10


class Stored(msgspec.Struct, frozen=True):
    """A snapshot in the object store, and the sequence of the last commit that it holds."""

    name: str
    commit_sequence: int


class Lease(msgspec.Struct, frozen=True, omit_defaults=True):
    owner: str = ""
    # The newest two, newest first.
    snapshots: tuple[Stored, ...] = ()
    # Where in the journal a stream with no snapshot begins.
    begins_after: int = 0
    # For the intake: every filter that the broker's session may hold, and a moved-in daemon's receipts.
    filters: tuple[str, ...] = ()
    receipts: tuple[int, ...] = ()


class Held(NamedTuple):
    lease: Lease
    revision: int


class Progress(msgspec.Struct, frozen=True):
    behind: int | None = None
    behind_seconds: float | None = None
    gaps: int = 0


class Heartbeat(msgspec.Struct, frozen=True):
    # Of the streams' settings. Only workers that agree on them share streams out between them.
    fingerprint: str
    url: str = ""
    leaving: bool = False
    # Whether it holds the intake, and is subscribed.
    listening: bool = False
    streams: dict[str, Progress] = {}


class Board:
    def __init__(self, layout: Layout, worker: str) -> None:
        self.worker = worker
        self.leases: dict[str, Held] = {}
        self.heartbeats: dict[str, Heartbeat] = {}
        # JetStream's own time, at this worker's last heartbeat.
        self.now_ns = 0
        # Its subject and its data.
        self.last_beat = "", b""
        self.streams_refused = 0
        self.beat_seconds = min(layout.settings.cluster.lease_seconds / 10, 0.5)
        self._layout = layout
        self._lease_seconds = layout.settings.cluster.lease_seconds
        self._silence: dict[str, float] = {}
        self._revision = 0
        self._beaten_at = time.monotonic()

    def is_alive(self, worker: str) -> bool:
        return worker in self._silence and self._silence[worker] < self._lease_seconds

    def owner_of(self, name: str) -> str | None:
        owner = self.leases[name].lease.owner
        return owner if self.is_alive(owner) else None

    async def beat(self, heartbeat: Heartbeat) -> None:
        layout = self._layout
        self.last_beat = layout.key("worker", token_of(self.worker)), msgspec.json.encode(heartbeat)
        await layout.jet.publish(*self.last_beat)
        now = time.monotonic()
        # A longer wait was this worker's own trouble, or everybody's.
        elapsed, self._beaten_at = min(now - self._beaten_at, self._lease_seconds / 4), now
        self._silence = {worker: seconds + elapsed for worker, seconds in self._silence.items()}
        await self.refresh()
        for worker, seconds in list(self._silence.items()):
            if seconds > _FORGOTTEN_LEASES * self._lease_seconds:
                await layout.jet.purge(layout.leases, layout.key("worker", token_of(worker)))
                del self._silence[worker], self.heartbeats[worker]

    async def refresh(self) -> None:
        layout = self._layout
        while record := await layout.jet.following(layout.leases, layout.key(">"), self._revision):
            self._revision = record.sequence
            self._learn(record)

    async def swap(self, name: str, lease: Lease, revision: int) -> Held:
        """Raises `Fenced` unless the lease is still at that revision."""
        layout = self._layout
        key = layout.key("lease", token_of(name))
        held = Held(lease, await layout.jet.swap(layout.leases, key, msgspec.json.encode(lease), revision))
        self._note(name, held)
        return held

    async def register(self, name: str, begins_after: int) -> None:
        """Make a stream known, unless it is."""
        if name not in self.leases:
            with contextlib.suppress(Fenced):
                await self.swap(name, Lease(begins_after=begins_after), 0)

    async def admit(self, name: str, begins_after: int) -> bool:
        """Register a stream that a topic has named, if there is room for it."""
        if name in self.leases:
            return True
        limit = self._layout.settings.cluster.max_streams
        if len(self.leases) - (INTAKE in self.leases) >= limit or len(name.encode()) > LONGEST_NAME_BYTES:
            if not self.streams_refused:
                fix = f"raise cluster.max_streams from {limit}, or look for stray or very long topics"
                log.error("stream_refused", stream=name[:200], effect="its messages are not judged", fix=fix)
            self.streams_refused += 1
            return False
        await self.register(name, begins_after)
        log.info("stream_found", stream=name)
        return True

    def _learn(self, record: Record) -> None:
        *_, kind, token = record.subject.split(".")
        if kind == "lease" and record.data:
            self._note(name_of(token), Held(msgspec.json.decode(record.data, type=Lease), record.sequence))
        elif kind == "worker" and record.data:
            worker = name_of(token)
            self.heartbeats[worker] = msgspec.json.decode(record.data, type=Heartbeat)
            self._silence[worker] = 0.0
            if worker == self.worker:
                self.now_ns = record.time_ns

    def _note(self, name: str, held: Held) -> None:
        if name not in self.leases or self.leases[name].revision < held.revision:
            self.leases[name] = held
