"""Messages that are received and not yet journaled, and the recognition of those sent twice."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterable
from zlib import crc32

from sentinel.config.service import Settings
from sentinel.formats.topics import Router, subscriptions_for
from sentinel.mqtt.connection import RECEIVE_MAXIMUM, Connection
from sentinel.mqtt.copies import Copies
from sentinel.mqtt.drops import DROPS_TOPIC, Drops
from sentinel.mqtt.packets import IncomingMessage
from sentinel.pipeline.entries import Entry
from sentinel.records import Message
from sentinel.runtime.clock import Clock
from sentinel.storage.local.commits import Commit
from sentinel.storage.local.progress import RECEIPTS_KEPT

_MOST_BYTES = 64 << 20
_MOST_COMMIT_BYTES = 4 << 20

# The stream, or None if there is only something to acknowledge; the entry and its size; the receipt, or
# 0 if none is to be kept; the packet id, or 0 for QoS 0; and the connection that it came on.
Waiting = tuple[str | None, Entry | None, int, int, int, Connection | None]


class Intake:
    """A receipt is a QoS 1 message's packet id with a checksum of its topic and payload."""

    def __init__(self, settings: Settings, clock: Clock, receipts: Iterable[int]) -> None:
        self.waiting: deque[Waiting] = deque()
        self.arrived = asyncio.Event()
        self.dropped: Counter[str] = Counter()
        self.redelivered = self.copies = 0
        self.unacknowledged = 0
        self.drops = Drops()
        self._clock = clock
        self._copies = Copies(subscriptions_for(each.topic for each in settings.streams))
        entities = f"{settings.publish.home_assistant_prefix}/binary_sensor/sentinel_"
        self._router = Router(
            {each.topic: each.key for each in settings.streams}, settings.publish.prefix, entities
        )
        self._payload_limits = {each.key: each.decoding.max_payload_bytes for each in settings.streams}
        self._most_waiting = settings.limits.max_waiting
        self._bytes = 0
        self._receipts = deque(receipts, maxlen=RECEIPTS_KEPT)
        self._earlier_receipts: set[int] = set()

    @property
    def full(self) -> bool:
        """Whether reading must stop. QoS 0 is dropped well before, so that it cannot hold up QoS 1."""
        return self.unacknowledged >= 2 * RECEIVE_MAXIMUM or self._bytes >= 2 * _MOST_BYTES

    @property
    def overflowing(self) -> bool:
        return len(self.waiting) >= self._most_waiting or self._bytes >= _MOST_BYTES

    def connecting(self) -> None:
        """Only a new connection brings a message again."""
        self._earlier_receipts = set(self._receipts)
        self._copies.connecting()

    def receive(self, connection: Connection, message: IncomingMessage) -> None:
        topic = message.topic
        stream = self._router.stream_of(topic) if topic else None
        payload, mid, receipt, subscriptions = message.payload, 0, 0, 1
        now_ns = self._clock.now_ns()
        if topic == DROPS_TOPIC:
            self.drops.note_counter(payload)
        if self._copies.filters and not message.retain:
            subscriptions = self._copies.subscriptions(topic)
        if message.qos and self.drops.note_id(message.mid, subscriptions, again=message.dup):
            self._copies.came_alone()
        if stream and subscriptions > 1 and self._copies.is_copy(topic, payload, now_ns):
            self.copies += 1
            stream = None
        if message.qos:
            mid = message.mid
            self.unacknowledged += 1
            receipt = mid << 32 | crc32(payload, crc32(topic.encode()))
            if message.dup and receipt in self._earlier_receipts and connection.session_present:
                self.redelivered += 1
                stream, receipt = None, 0
            else:
                self._receipts.append(receipt)
        elif stream is None:
            return
        elif self.overflowing:
            self.dropped[stream] += 1
            return
        if stream is None:
            self.waiting.append((None, None, 0, receipt, mid, connection))
            return
        # One byte past the limit is all that the decoder needs to refuse it.
        payload = payload[: self._payload_limits[stream] + 1]
        size = len(topic) + len(payload)
        self._bytes += size
        entry = Message(topic, payload, now_ns, message.retain)
        self.waiting.append((stream, entry, size, receipt, mid, connection))
        if mid and self.full:
            connection.pause(True)

    def add(self, stream: str, entry: Entry) -> None:
        self.waiting.append((stream, entry, 0, 0, 0, None))
        self.arrived.set()

    def peek(self, most: int) -> tuple[Commit, int]:
        """The oldest that wait, as a commit, and how many they are."""
        commit = Commit()
        count = total = 0
        for stream, entry, size, receipt, _, _ in self.waiting:
            if stream is not None and entry is not None:
                commit.entries.setdefault(stream, []).append(entry)
            if receipt:
                commit.receipts.append(receipt)
            count, total = count + 1, total + size
            if count >= most or total >= _MOST_COMMIT_BYTES:
                break
        return commit, count

    def acknowledge(self, count: int) -> None:
        """Let go of the oldest, now that they are journaled."""
        mids: dict[Connection, list[int]] = {}
        for _ in range(count):
            _, _, size, _, mid, connection = self.waiting.popleft()
            self._bytes -= size
            if mid and connection:
                mids.setdefault(connection, []).append(mid)
        for connection, own in mids.items():
            self.unacknowledged -= len(own)
            connection.acknowledge(own)
