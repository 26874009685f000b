"""One stream's journal in JetStream: the relay's records, and the commits of the stream's owners.

A commit says how far the records are read, and where orders fall among them. It is stored before it is
judged, so every later owner does the same. The commits are a chain, so only the latest owner can add one.
"""

import asyncio
import time
from collections import deque
from heapq import merge
from operator import itemgetter

import msgspec
import structlog

from sentinel.config.remembered import recalled, remembered
from sentinel.config.service import Settings
from sentinel.pipeline.entries import Advance, Entry, Order, Resume
from sentinel.records import Action, Message, Saved
from sentinel.storage.folder import StateError
from sentinel.storage.interface import Chunk, Gap, Placed
from sentinel.storage.nats.chain import Chain, body_of
from sentinel.storage.nats.namespace import Namespace
from sentinel.storage.nats.reader import END, Reader
from sentinel.tasks import end_tasks

log = structlog.get_logger()

_IDLE_SECONDS = 1.0
# Between commits, once caught up. Somebody may be waiting for an answer or a clean reading.
_PROMPT_SECONDS, _USUAL_SECONDS = 0.01, 0.2
_COMMIT_FETCH_SECONDS = 0.005
_REPLAYED_AT_ONCE = 16
_ORDER_IDS_KEPT = 64
_LEAST_SNAPSHOT_SECONDS = 2.0


class OffsetCommit(msgspec.Struct, frozen=True, omit_defaults=True):
    number: int
    up_to: int
    delivered: int
    # What an owner adds to the relay's entries, and the sequence after which it takes effect. Only
    # commits of release 0.1 hold ticks of the clock.
    marks: list[tuple[int, Advance | Resume | Order]] = []
    order_ids: list[str] = []


class Offsets(msgspec.Struct):
    """What an owner keeps of the journal in a snapshot."""

    journal_id: str
    # Of the last record and the last commit that are judged.
    position: int
    number: int = 0
    gaps: int = 0
    gap_ns: int = 0
    # An order that is sent again, because its answer was lost, is not carried out again.
    order_ids: list[str] = []


def note_subject(namespace: Namespace, stream: str) -> str:
    # No stream has a name with a NUL.
    return namespace.subject("commits", f"\0{stream}")


class JetStreamJournal:
    """A `Journal`, whose positions are the sequences of the relay's records. Begin with `chain.claim`."""

    def __init__(self, namespace: Namespace, settings: Settings, epoch: int, begins_after: int) -> None:
        """`settings` hold the one stream. With no snapshot, it begins after that position."""
        [stream] = settings.streams
        self.instance = namespace.instance
        self.delivered = 0
        self.offsets = Offsets("", begins_after)
        self.chain = Chain(namespace.jet, namespace.commits, namespace.subject("commits", stream.key), epoch)
        # When the last message of the latest chunk arrived, or 0.
        self.latest_ns = 0
        self._namespace, self._settings, self._name = namespace, settings, stream.key
        self._note_subject = note_subject(namespace, stream.key)
        prompt = stream.kind != "readings" or settings.publish.republishes
        self._pause_seconds = _PROMPT_SECONDS if prompt else _USUAL_SECONDS
        self._reading: list[asyncio.Task[None]] = []
        # Of earlier owners and not yet read, each with its sequence; and those of the chunk that is out.
        self._recorded: deque[tuple[int, OffsetCommit]] = deque()
        self._taken: list[OffsetCommit] = []
        self._gaps: list[Gap] = []
        self._settings_changed = self._delivery_due = False
        self._order: tuple[str, Action, asyncio.Future[int]] | None = None
        self._saved, self._saved_at, self._stored_sequence = (0, 0), 0.0, 0

    @property
    def judged(self) -> int:
        return self.offsets.number

    @property
    def replaying(self) -> bool:
        return bool(self._recorded or self._gaps or self._settings_changed)

    @property
    def moved(self) -> bool:
        return (self.offsets.position, self.offsets.number) != self._saved

    @property
    def wants_snapshot(self) -> bool:
        """Retention must not pass the snapshot of an owner that keeps up."""
        span = self.reader.span
        filling = span.first > 1 or span.bytes > self._settings.cluster.retention_megabytes * 1e6 / 2
        near_expiry = filling and self._saved[0] < (span.first + span.last) // 2 <= self.offsets.position
        return near_expiry and time.monotonic() - self._saved_at >= _LEAST_SNAPSHOT_SECONDS

    def has_order(self, order_id: str) -> bool:
        commits = [*self._taken, *(commit for _, commit in self._recorded)]
        return any(order_id in each.order_ids for each in commits) or order_id in self.offsets.order_ids

    async def add_order(self, order_id: str, action: Action) -> int:
        """Return the number of its commit. One call at a time."""
        committed: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._order = order_id, action, committed
        self.reader.cursor.arrived.set()
        try:
            return await committed
        finally:
            self._order = None

    async def rewind(self, saved: Saved | None) -> None:
        """Raises `StateError` if the stream has become something else."""
        await self.close()
        span = await self._namespace.jet.span(self._namespace.journal)
        self._recorded, self._gaps = deque(), []
        # A change is made durable by the snapshot that follows it, and so is a new stream. Any commits
        # without a snapshot are therefore a removed stream's.
        self._settings_changed = saved is None or self._differs(recalled(saved["settings"], self._settings))
        if saved is None:
            self.offsets.journal_id = span.description
        else:
            self.offsets = msgspec.convert(saved["offsets"], Offsets)
            self._stored_sequence = saved["commit_sequence"]
            await self._fetch_commits()
        offsets = self.offsets
        self._saved = offsets.position, offsets.number
        numbers = [commit.number - offsets.number for _, commit in self._recorded]
        if numbers != list(range(1, len(numbers) + 1)):
            self._add_gap("commits are missing, and with them any orders that they held")
        if offsets.journal_id != span.description:
            offsets.journal_id, offsets.position = span.description, 0
            offsets.number += max(numbers, default=0)
            self._recorded.clear()
            self._add_gap("the journal was deleted and made again")
        self.reader = Reader(self._namespace, self._name, offsets.position, span)
        self._reading = [asyncio.create_task(self.reader.cursor.run(), name="cursor")]

    async def read(self, enough_entries: int) -> Chunk | None:
        chunk, self._taken = Chunk(self.judged + 1, replayed=self.replaying), []
        entries: list[Placed] = []
        if self._recorded:
            entries = await self._replay()
        elif self._settings_changed:
            chunk.settings, self._settings_changed = remembered(self._settings), False
        elif not self._gaps:
            entries = await self._fetch(END)
            if entries or self._order or self._delivery_due:
                self._taken = [await self._commit()]
        last = next((entry for _, entry in reversed(entries) if isinstance(entry, Message)), None)
        self.latest_ns = last.arrived_ns if last else 0
        if not (self._taken or self._gaps or chunk.settings):
            self.offsets.position = self.reader.position
            return None
        marks = [mark for commit in self._taken for mark in commit.marks]
        chunk.entries[self._name] = list(merge(entries, marks, key=itemgetter(0))) if marks else entries
        chunk.gaps, self._gaps = self._gaps, []
        chunk.fetch_seconds = _COMMIT_FETCH_SECONDS * len(self._taken)
        return chunk

    def mark_judged(self) -> None:
        offsets = self.offsets
        offsets.position = self.reader.position
        for commit in self._taken:
            offsets.number = commit.number
            offsets.order_ids = (offsets.order_ids + commit.order_ids)[-_ORDER_IDS_KEPT:]

    async def wait(self) -> None:
        if not (self.replaying or self._order or self.reader.cursor.pending):
            await asyncio.sleep(self._pause_seconds)
        if not (self.replaying or self._order or self._delivery_due):
            await self.reader.wait(_IDLE_SECONDS)

    async def record_delivery(self) -> None:
        self._delivery_due = True

    def bookmark(self) -> Saved:
        self._saved, self._saved_at = (self.offsets.position, self.offsets.number), time.monotonic()
        sequence = self._recorded[0][0] - 1 if self._recorded else self.chain.sequence
        return {"offsets": msgspec.to_builtins(self.offsets), "commit_sequence": sequence}

    async def prune(self, saved: Saved) -> None:
        fallback, self._stored_sequence = self._stored_sequence, saved["commit_sequence"]
        # The commit at that sequence stays, so the chain is never empty.
        if fallback:
            subject = self._namespace.subject("commits", self._name)
            await self._namespace.jet.purge(self._namespace.commits, subject, before=fallback)

    async def read_note(self) -> bytes:
        record = await self._namespace.jet.last(self._namespace.commits, self._note_subject)
        return record.data if record else b""

    async def write_note(self, note: bytes) -> None:
        if note:
            await self._namespace.jet.publish(self._note_subject, note)
        else:
            await self._namespace.jet.purge(self._namespace.commits, self._note_subject)

    async def keep_for_report(self, stream: str, entry: Entry) -> None:
        """The relay's record stays until retention removes it, at the position that the log names."""

    async def close(self) -> None:
        await end_tasks(self._reading)

    def _differs(self, earlier: Settings) -> bool:
        [before], [now] = earlier.streams, self._settings.streams
        # The relay's records do not say which settings they came under, so none can be set apart.
        if (before.kind, before.message_time) != (now.kind, now.message_time):
            fix = "change them back, or give the stream a new name to learn afresh"
            raise StateError(f"the stream {self._name} was learned with another kind or message_time: {fix}")
        return remembered(earlier) != remembered(self._settings)

    async def _fetch_commits(self) -> None:
        namespace, sequence = self._namespace, self._stored_sequence
        subject = namespace.subject("commits", self._name)
        while record := await namespace.jet.following(namespace.commits, subject, sequence):
            sequence = record.sequence
            if body := body_of(record):
                commit = msgspec.msgpack.decode(body, type=OffsetCommit)
                self._recorded.append((sequence, commit))
                self.delivered = max(self.delivered, commit.delivered)

    async def _replay(self) -> list[Placed]:
        """Several commits at a time, since the split makes no difference."""
        while self._recorded and len(self._taken) < _REPLAYED_AT_ONCE:
            self._taken.append(self._recorded.popleft()[1])
            if self._taken[-1].number == self.delivered:
                break
        entries, end = [], self._taken[-1].up_to
        while self.reader.position < end:
            entries += await self._fetch(end)
            if self.reader.position < end:
                await self.reader.wait(0.05)
        return entries

    async def _fetch(self, limit: int) -> list[Placed]:
        entries, removed = await self.reader.read(limit)
        if removed:
            self._add_gap("the journal's retention removed them first", *removed)
        return entries

    async def _commit(self) -> OffsetCommit:
        order, self._order, self._delivery_due = self._order, None, False
        commit = OffsetCommit(self.judged + 1, self.reader.position, self.delivered)
        if order:
            commit.order_ids.append(order[0])
            commit.marks.append((commit.up_to, Order(order[1])))
        await self.chain.append(msgspec.msgpack.encode(commit))
        if order and not order[2].done():
            order[2].set_result(commit.number)
        return commit

    def _add_gap(self, cause: str, first: int = 0, last: int = 0, ends_ns: int = 0) -> None:
        self.offsets.gaps, self.offsets.gap_ns = self.offsets.gaps + 1, time.time_ns()
        summary = f"Messages of the stream {self._name} may never be judged: {cause}."
        fix = "raise cluster.retention_hours and cluster.retention_megabytes, or add workers"
        log.error(
            "journal_gap",
            stream=self._name,
            summary=summary,
            first_sequence=first,
            last_sequence=last,
            fix=fix,
        )
        self._gaps.append(Gap(self._name, summary, first, last, ends_ns, self.offsets.gap_ns))
