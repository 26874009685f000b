"""The intake: one worker subscribes at the broker, and acknowledges what JetStream has stored.

The journal is one chain, so a relay that has been replaced can store, and so acknowledge, nothing.
"""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from sentinel.cluster.broker_client import BrokerClient
from sentinel.cluster.lease_task import LeaseTask
from sentinel.cluster.leases import INTAKE, HeldLease, LeaseTable
from sentinel.cluster.stream_admission import StreamAdmission
from sentinel.config.catalogue import Catalogue
from sentinel.formats.topics import subscriptions_for
from sentinel.mqtt.connection import RECEIVE_MAXIMUM, Connection
from sentinel.pipeline.entries import Entry
from sentinel.records import SECOND_NS, Message
from sentinel.runtime.clock import Clock
from sentinel.runtime.intake import Intake, Waiting
from sentinel.runtime.receiver import Receiver
from sentinel.storage.nats.chain import Chain, body_of
from sentinel.storage.nats.namespace import Namespace
from sentinel.storage.nats.reader import Relayed, decode_relayed
from sentinel.tasks import together
from sentinel.telemetry.logs import log

_RECORD_BYTES = 128 << 10
# What a message, and a record, take beyond their topics and payloads.
_MESSAGE_OVERHEAD_BYTES, _RECORD_OVERHEAD_BYTES = 40, 512
# What the broker may send again lies within this much of the journal's end.
_TAIL_RECEIPTS, _TAIL_NS = 2 * RECEIVE_MAXIMUM, 10 * SECOND_NS
_TAIL_RECORDS_AT_ONCE = 64
_MEASURE_SECONDS = 10
# Stands for every stream that follows the clock.
_EVERY_STREAM = ""


class _RelayReceiver(Receiver, BrokerClient):
    # Each write is a round trip to the servers, so it gathers more than the daemon's.
    commit_entries, pause_seconds = 4096, 0.02

    def __init__(
        self,
        relay: "Relay",
        namespace: Namespace,
        clock: Clock,
        receipts: Sequence[int],
        *,
        had_session: bool,
    ) -> None:
        intake = Intake(namespace.settings, clock, receipts)
        Receiver.__init__(self, clock, intake, [_EVERY_STREAM], had_session=had_session)
        BrokerClient.__init__(self, namespace.settings, namespace.client_id, subscribes=True)
        self._relay = relay

    async def write(self) -> int:
        waiting = list(islice(self.intake.waiting, self.commit_entries))
        await self._relay.write(waiting)
        return len(waiting)

    async def each_second(self) -> None:
        await super().each_second()
        # Streams are tidied between writes, so there must be one even when nothing arrives.
        self.intake.arrived.set()

    async def connecting(self) -> None:
        # A relay that cannot write may have been replaced, and must not take the session from its successor.
        while self.intake.waiting:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        await super().connecting()

    def connected(self, connection: Connection) -> None:
        Receiver.connected(self, connection)
        BrokerClient.connected(self, connection)


class Relay(LeaseTask):
    def __init__(self, namespace: Namespace, table: LeaseTable, held: HeldLease) -> None:
        super().__init__(held)
        self.journal_bytes = 0
        self._namespace = namespace
        self._table = table
        self._catalogue = Catalogue(namespace.settings)
        self.admission = StreamAdmission(namespace, table, self._catalogue)
        self.receiver: Receiver | None = None
        # Messages that NATS's max_payload kept out of the journal.
        self.too_large = 0
        subject = namespace.subject("relayed", INTAKE)
        self._chain = Chain(namespace.jet, namespace.journal, subject, held.epoch, whole=True)

    def problem(self) -> str | None:
        return super().problem() or (None if self.client else "taking over the intake")

    async def perform(self) -> None:
        namespace, lease = self._namespace, self.held.lease
        await self._chain.claim()
        self.admission.take_over(self._chain.sequence)
        receipts, stored_ns, latest_ns = await self._tail()
        filters = {*lease.filters, *subscriptions_for(stream.topic for stream in namespace.settings.streams)}
        if filters != set(lease.filters):
            await self.held.update(filters=tuple(sorted(filters)))
        # An arrival time that was ahead of JetStream's own came from a wrong clock.
        clock = Clock(latest_ns, (stored_ns, latest_ns))
        receiver = _RelayReceiver(
            self, namespace, clock, receipts or lease.receipts, had_session=bool(receipts)
        )
        self.client = self.receiver = receiver
        self.failure = None
        log.info("intake_taken")
        try:
            helpers = receiver.keep_connected(filters), receiver.keep_storing(), receiver.keep_time()
            await together(self._drain_at_stop(receiver), *helpers, self._keep_measuring())
        finally:
            self.client = None

    async def write(self, waiting: list[Waiting]) -> None:
        by_stream: dict[str, list[tuple[Entry, int, int]]] = {}
        for key, entry, size, receipt, _, _ in waiting:
            if key is None or entry is None:
                continue
            names = (
                [self._catalogue.within(key, entry.topic)]
                if isinstance(entry, Message)
                else self._timed_streams()
            )
            for name in names:
                by_stream.setdefault(name, []).append((entry, size, receipt))
        for name, own in by_stream.items():
            await self._append(name, own)
        await self.admission.tidy()

    async def _drain_at_stop(self, receiver: Receiver) -> None:
        await self.stopping.wait()
        await receiver.drain()

    async def _keep_measuring(self) -> None:
        while True:
            self.journal_bytes = (await self._namespace.jet.span(self._namespace.journal)).bytes
            await asyncio.sleep(_MEASURE_SECONDS)

    async def _tail(self) -> tuple[list[int], int, int]:
        """The journal's last receipts, oldest first; the time of its last record; and the last arrival."""
        jet, journal = self._namespace.jet, self._namespace.journal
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
            await self._chain.append(msgspec.msgpack.encode(record), self._namespace.subject("relayed", name))
        if messages and self._chain.sequence > after:
            self.admission.note_written(name, after, self._chain.sequence)

    def _timed_streams(self) -> list[str]:
        settings = {name: self._catalogue.settings_of(name) for name in self._table.leases}
        return [name for name, stream in settings.items() if stream and not stream.message_time]

    def _records(self, waiting: list[tuple[Entry, int, int]]) -> Iterator[Relayed]:
        largest = self._namespace.jet.client.max_payload - _RECORD_OVERHEAD_BYTES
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
