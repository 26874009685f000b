"""The intake: one worker subscribes at the broker, and acknowledges what JetStream has stored.

It is the single daemon's intake with JetStream for a journal: the same session, receipts and ticks.
The journal is one chain, so a relay that has been replaced can store, and so acknowledge, nothing.
"""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from itertools import islice

import msgspec
from msgspec.structs import replace
from paho.mqtt.client import MQTTMessage

from sentinel.cluster.board import INTAKE, Board, Held
from sentinel.cluster.catalogue import Catalogue
from sentinel.cluster.duty import Duty, together
from sentinel.cluster.layout import Layout
from sentinel.cluster.link import Link
from sentinel.cluster.reader import Relayed, decode_relayed
from sentinel.cluster.stream_admission import StreamAdmission
from sentinel.formats.topics import subscriptions_for
from sentinel.mqtt.connection import RECEIVE_MAXIMUM, Connection
from sentinel.pipeline.entries import Advance, Entry, Resume
from sentinel.records import SECOND_NS, Message
from sentinel.runtime.clock import Clock
from sentinel.runtime.intake import Intake
from sentinel.storage.nats.chain import Chain, body_of
from sentinel.telemetry.logs import log

_TURN_MESSAGES = 4096
_RECORD_BYTES = 128 << 10
# What a message, and a record, take beyond their topics and payloads.
_MESSAGE_OVERHEAD_BYTES, _RECORD_OVERHEAD_BYTES = 40, 512
_LINGER_SECONDS, _IDLE_SECONDS, _OUTAGE_SECONDS = 0.02, 0.25, 3.0
# What the broker may send again lies within this much of the journal's end.
_TAIL_RECEIPTS, _TAIL_NS = 2 * RECEIVE_MAXIMUM, 10 * SECOND_NS
_TAIL_RECORDS_AT_ONCE = 64
_MEASURE_SECONDS = 10
# Stands for every stream that follows the clock.
_EVERY_STREAM = ""


class _Subscriber(Link):
    def __init__(self, layout: Layout, clock: Clock, intake: Intake, *, had_session: bool) -> None:
        super().__init__(layout.settings, layout.client_id, subscribes=True, announces=True)
        self.outage = True
        self._had_session = had_session
        self._clock = clock
        self._intake = intake
        self._heard_ns = 0

    async def keep_time(self) -> None:
        """Time passes only up to when the broker was last heard, so a dead connection silences nobody."""
        while True:
            await asyncio.sleep(1)
            self.outage |= self._clock.jumped()
            if self._heard_ns and not self.outage:
                self._intake.add(_EVERY_STREAM, Advance(self._heard_ns))
            self._heard_ns = 0
            self._intake.drops.log_news()

    async def connecting(self) -> None:
        while self._intake.waiting:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        self.outage = True
        self._intake.connecting()

    def connected(self, connection: Connection) -> None:
        if self._had_session and not connection.session_present:
            self._intake.drops.session_lost()
        self._had_session = True
        super().connected(connection)

    def heard(self) -> None:
        if self._clock.jumped() or self.outage:
            self.outage = False
            self._intake.add(_EVERY_STREAM, Resume(self._clock.now_ns()))
        self._heard_ns = self._clock.now_ns()

    def received(self, connection: Connection, message: MQTTMessage) -> None:
        self._intake.receive(connection, message)

    def turn_ended(self) -> None:
        if self._intake.waiting:
            self._intake.arrived.set()


class Relay(Duty):
    def __init__(self, layout: Layout, board: Board, held: Held) -> None:
        super().__init__(INTAKE)
        self.journal_bytes = 0
        self._layout = layout
        self._board = board
        self._held = held
        self._catalogue = Catalogue(layout.settings)
        self.admission = StreamAdmission(layout, board, self._catalogue)
        self.clock: Clock | None = None
        self.intake: Intake | None = None
        self.configured_streams = [stream.key for stream in layout.settings.streams]
        # Messages that NATS's max_payload kept out of the journal.
        self.too_large = 0
        subject = layout.subject("relayed", INTAKE)
        self._chain = Chain(layout.jet, layout.journal, subject, held.revision, whole=True)

    @property
    def held(self) -> Held:
        return self._held

    def problem(self) -> str | None:
        return super().problem() or (None if self.link else "taking over the intake")

    async def perform(self) -> None:
        layout, lease = self._layout, self._held.lease
        await self._chain.claim()
        self.admission.take_over(self._chain.sequence)
        receipts, stored_ns, latest_ns = await self._tail()
        filters = {*lease.filters, *subscriptions_for(stream.topic for stream in layout.settings.streams)}
        if filters != set(lease.filters):
            lease = replace(lease, filters=tuple(sorted(filters)))
            self._held = await self._board.swap(INTAKE, lease, self._held.revision)
        # An arrival time that was ahead of JetStream's own came from a wrong clock.
        clock = self.clock = Clock(latest_ns, (stored_ns, latest_ns))
        intake = self.intake = Intake(layout.settings, clock, receipts or lease.receipts)
        link = self.link = _Subscriber(layout, clock, intake, had_session=bool(receipts))
        self.failure = None
        log.info("intake_taken")
        try:
            await together(
                self._keep_storing(intake, link),
                link.keep_connected(filters),
                link.keep_time(),
                self._keep_measuring(),
            )
        finally:
            self.link = None

    async def _keep_measuring(self) -> None:
        while True:
            self.journal_bytes = (await self._layout.jet.span(self._layout.journal)).bytes
            await asyncio.sleep(_MEASURE_SECONDS)

    async def _tail(self) -> tuple[list[int], int, int]:
        """The journal's last receipts, oldest first; the time of its last record; and the last arrival."""
        jet, journal = self._layout.jet, self._layout.journal
        receipts: list[int] = []
        ends_ns = latest_ns = 0
        for top in range(self._chain.sequence - 1, 0, -_TAIL_RECORDS_AT_ONCE):
            sequences = range(top, top - _TAIL_RECORDS_AT_ONCE, -1)
            for record in await asyncio.gather(*(jet.at(journal, sequence) for sequence in sequences)):
                if record is None or len(receipts) >= _TAIL_RECEIPTS or record.time_ns < ends_ns - _TAIL_NS:
                    return receipts, ends_ns, latest_ns
                if body := body_of(record):
                    relayed = decode_relayed(body)
                    receipts[:0] = relayed.receipts
                    ends_ns = ends_ns or record.time_ns
                    arrivals = [entry.arrived_ns for entry in relayed.entries if isinstance(entry, Message)]
                    latest_ns = latest_ns or (arrivals[-1] if arrivals else 0)
        return receipts, ends_ns, latest_ns

    async def _keep_storing(self, intake: Intake, link: _Subscriber) -> None:
        while not self.stopping.is_set():
            if not intake.waiting:
                intake.arrived.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_IDLE_SECONDS):
                        await intake.arrived.wait()
            connection = link.session.connection
            # Under 3.1.1 a broker may send as few as 20 messages and then wait.
            if connection and connection.v5 and len(intake.waiting) < _TURN_MESSAGES // 4:
                await asyncio.sleep(_LINGER_SECONDS)
            await self._store(intake, link)
            await self.admission.tidy()
        if link.session.connection:
            link.session.connection.pause(True)
        while intake.waiting:
            await self._store(intake, link)

    async def _store(self, intake: Intake, link: _Subscriber) -> None:
        count, started = min(len(intake.waiting), _TURN_MESSAGES), time.monotonic()
        by_stream: dict[str, list[tuple[Entry, int, int]]] = {}
        for key, entry, size, receipt, _, _ in islice(intake.waiting, count):
            if key is None or entry is None:
                continue
            if isinstance(entry, Message):
                by_stream.setdefault(self._catalogue.within(key, entry.topic), []).append(
                    (entry, size, receipt)
                )
            else:
                for name in self._timed_streams():
                    by_stream.setdefault(name, []).append((entry, 0, 0))
        for name, waiting in by_stream.items():
            await self._append(name, waiting)
        # While JetStream was away the broker held messages back, which is no source's silence.
        link.outage |= time.monotonic() - started > _OUTAGE_SECONDS
        intake.acknowledge(count)
        if link.session.connection and not intake.full and not self.stopping.is_set():
            link.session.connection.pause(False)

    async def _append(self, name: str, waiting: list[tuple[Entry, int, int]]) -> None:
        """Ticks alone make no stream: theirs may have been removed in this very turn."""
        messages = [entry for entry, _, _ in waiting if isinstance(entry, Message)]
        if messages:
            early = await self.admission.admit(name, messages, self._chain.sequence, messages[-1].arrived_ns)
            if early is None:
                return
            waiting = [*((each, len(each.topic.encode()) + len(each.payload), 0) for each in early), *waiting]
        after = self._chain.sequence
        for record in self._records(waiting):
            await self._chain.append(msgspec.msgpack.encode(record), self._layout.subject("relayed", name))
        if messages and self._chain.sequence > after:
            self.admission.note_written(name, after, self._chain.sequence)

    def _timed_streams(self) -> list[str]:
        settings = {name: self._catalogue.settings_of(name) for name in self._board.leases}
        return [name for name, stream in settings.items() if stream and not stream.message_time]

    def _records(self, waiting: list[tuple[Entry, int, int]]) -> Iterator[Relayed]:
        largest = self._layout.jet.client.max_payload - _RECORD_OVERHEAD_BYTES
        record, total = Relayed([], []), 0
        for entry, size, receipt in waiting:
            size = (
                len(msgspec.msgpack.encode(entry)) if size > largest // 8 else size + _MESSAGE_OVERHEAD_BYTES
            )
            if size > largest:
                if not self.too_large:
                    log.error(
                        "message_too_large", bytes=size, fix="raise max_payload in NATS's configuration"
                    )
                self.too_large += 1
                continue
            if record.entries and total + size > min(_RECORD_BYTES, largest // 4):
                yield record
                record, total = Relayed([], []), 0
            record.entries.append(entry)
            total += size
            if receipt:
                record.receipts.append(receipt)
        if record.entries:
            yield record
