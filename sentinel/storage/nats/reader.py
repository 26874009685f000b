"""One stream's part of the journal, in order, with word of anything that retention has taken from it."""

import asyncio
import contextlib
import time
from typing import NamedTuple

import msgspec

from sentinel.pipeline.entries import Entry
from sentinel.records import Message
from sentinel.storage.folder import StateError
from sentinel.storage.interface import Placed
from sentinel.storage.nats.chain import body_of
from sentinel.storage.nats.cursor import Cursor
from sentinel.storage.nats.jetstream import Record, Span
from sentinel.storage.nats.namespace import Namespace

END = 1 << 63
_TURN_RECORDS, _TURN_BYTES = 4096, 1 << 20
_RELAYED_RECORDS = 512
_SINGLE_RECORDS = 256
_STALL_SECONDS = 1.0


class Relayed(msgspec.Struct, frozen=True):
    """A record of the relay's: some entries of one stream, with the receipts of their messages."""

    entries: list[Entry]
    receipts: list[int]


decode_relayed = msgspec.msgpack.Decoder(Relayed).decode


class Removed(NamedTuple):
    """Sequences that retention removed before they were read. Some may have been other streams'."""

    first: int
    last: int
    ends_ns: int


class Reader:
    def __init__(self, namespace: Namespace, name: str, position: int, span: Span) -> None:
        self.position = position
        self.span = span
        self._namespace = namespace
        self._subject = namespace.subject("relayed", name)
        self.cursor = Cursor(namespace.jet, namespace.journal, self._subject, position, _RELAYED_RECORDS)
        self._awaited_since: float | None = None
        self._messages_a_record = 1.0

    @property
    def behind(self) -> int:
        """Messages not yet read. The relay packs several in a record, so it is an estimate."""
        return round((self.cursor.pending + len(self.cursor.records)) * self._messages_a_record)

    async def read(self, limit: int = END) -> tuple[list[Placed], Removed | None]:
        """What is at hand, up to a sequence. It never waits for more. `position` says how far it came."""
        namespace, before = self._namespace, self.span
        records, up_to = await self._next(limit)
        if len(records) < up_to - self.position or not records:
            self.span = await namespace.jet.span(namespace.journal)
            if self.span.description != before.description:
                raise StateError(f"the NATS stream {namespace.journal} was deleted and made again")
            if self.span.leader != before.leader and not records:
                # The old leader said where the journal ends, and the new one that nothing lies before that.
                up_to = self.position
        # The span is taken after the records, so whatever went missing among them shows in it.
        removed = self.span.first - 1
        gap = None
        if removed - self.position > sum(record.sequence <= removed for record in records):
            coming = records[0] if records else next(iter(self.cursor.records), None)
            last = min(removed, coming.sequence - 1) if coming else removed
            if last > self.position or records:
                gap = Removed(
                    self.position + 1, last if last > self.position else removed, self.span.first_ns
                )
                up_to = max(up_to, last)
        self.position = max(self.position, up_to)
        return self._entries(records), gap

    async def wait(self, seconds: float) -> None:
        """Until a record is at hand, or `cursor.arrived` is set."""
        self.cursor.arrived.clear()
        if not self.cursor.records:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self.cursor.arrived.wait()

    async def _next(self, limit: int) -> tuple[list[Record], int]:
        cursor = self.cursor
        if self._awaited_since and cursor.brought_at > self._awaited_since:
            self._awaited_since = None
        if not cursor.records:
            coming = await self._following(self.position)
            if coming is None and not cursor.records:
                self._awaited_since, cursor.pending = None, 0
                return [], min(self.span.last, limit)
            self._awaited_since = self._awaited_since or time.monotonic()
            if time.monotonic() - self._awaited_since > _STALL_SECONDS:
                await self._read_singly(coming)
            if coming and not cursor.records:
                return [], min(coming.sequence - 1, limit)
        records = cursor.take(_TURN_RECORDS, _TURN_BYTES, limit)
        return records, records[-1].sequence if records else limit

    async def _read_singly(self, record: Record | None) -> None:
        """Slow, but it needs no consumer. After a server's death, making one can take several tries."""
        deadline = time.monotonic() + _STALL_SECONDS / 2
        while record and len(self.cursor.records) < _SINGLE_RECORDS and time.monotonic() < deadline:
            self.cursor.step_over(record)
            record = await self._following(record.sequence)

    async def _following(self, after: int) -> Record | None:
        return await self._namespace.jet.following(self._namespace.journal, self._subject, after)

    def _entries(self, records: list[Record]) -> list[Placed]:
        entries = [
            (record.sequence, entry)
            for record in records
            for entry in decode_relayed(body_of(record)).entries
        ]
        if records:
            self._messages_a_record = sum(type(entry) is Message for _, entry in entries) / len(records)
        return entries
