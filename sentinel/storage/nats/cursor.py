"""Reads ahead in a stream, in order and with nothing missing, through a consumer that is cheap to lose.

The consumer has no acknowledgements and no replicas: the reader's position lives in its own commits.
At any doubt it is replaced by one that starts after the last record received.
"""

import asyncio
import contextlib
import secrets
import time
from collections import deque

import msgspec
import nats.errors
from nats.aio.msg import Msg

from sentinel.records import SECOND_NS
from sentinel.storage.nats.jetstream import JetStream, Record, raise_if_cancelled, timeout_after

_PULL_BYTES = 4 << 20
_PULL_SECONDS = 2
_ABANDONED_SECONDS = 60


class Cursor:
    def __init__(self, jet: JetStream, stream: str, matching: str, after: int, pull: int) -> None:
        """It holds at most twice `pull` records."""
        self.records: deque[Record] = deque()
        self.arrived = asyncio.Event()
        # Matching records that the server has yet to send, as it last said.
        self.pending = 0
        # When the consumer last brought a record.
        self.brought_at = 0.0
        self._jet = jet
        self._stream = stream
        self._matching = matching
        self._pull = pull
        self._received = after
        self._bytes = 0
        self._room = asyncio.Event()
        self._pull_ended = asyncio.Event()
        self._consumer = ""
        self._delivered = self._asked = 0
        self._worked_at = time.monotonic()

    def take(self, most: int, most_bytes: int, up_to: int) -> list[Record]:
        taken: list[Record] = []
        records, size = self.records, 0
        while records and len(taken) < most and size < most_bytes and records[0].sequence <= up_to:
            taken.append(records.popleft())
            size += len(taken[-1].data)
        self._bytes -= size
        self._room.set()
        return taken

    def step_over(self, record: Record) -> None:
        """Take up the next record from elsewhere, when the consumer fails to bring it."""
        if record.sequence > self._received:
            self._add(record)

    async def run(self) -> None:
        while True:
            with contextlib.suppress(nats.errors.Error, TimeoutError, OSError):
                await self._follow()
            raise_if_cancelled()
            await asyncio.sleep(0.1)

    async def _follow(self) -> None:
        client, name = self._jet.client, secrets.token_hex(8)
        inbox = client.new_inbox()
        subscription = await client.subscribe(inbox, cb=self._on_message)
        try:
            self._consumer, self._delivered = name, 0
            if not await self._create(name):
                return
            while self._consumer == name:
                raise_if_cancelled()
                if len(self.records) > self._pull or self._bytes > _PULL_BYTES:
                    self._room.clear()
                    await self._room.wait()
                    continue
                self._pull_ended.clear()
                self._asked = self._delivered + self._pull
                request = {
                    "batch": self._pull,
                    "max_bytes": _PULL_BYTES,
                    "expires": _PULL_SECONDS * SECOND_NS,
                }
                next_one = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream}.{name}"
                await client.publish(next_one, msgspec.json.encode(request), inbox)
                await self._await_pull()
                if self._consumer == name:
                    self._worked_at = time.monotonic()
        finally:
            self._consumer = ""
            with contextlib.suppress(nats.errors.Error):
                await subscription.unsubscribe()
                await client.publish(f"$JS.API.CONSUMER.DELETE.{self._stream}.{name}", b"", inbox)

    async def _create(self, name: str) -> bool:
        config = {
            "name": name,
            "ack_policy": "none",
            "deliver_policy": "by_start_sequence",
            "opt_start_seq": self._received + 1,
            "filter_subject": self._matching,
            "mem_storage": True,
            "num_replicas": 1,
            "inactive_threshold": _ABANDONED_SECONDS * SECOND_NS,
        }
        # Never repeated under one name: JetStream may have placed it on a server that has just died.
        body = msgspec.json.encode({"stream_name": self._stream, "config": config})
        subject = f"$JS.API.CONSUMER.CREATE.{self._stream}.{name}"
        reply = await self._jet.client.request(subject, body, self._timeout())
        return "error" not in msgspec.json.decode(reply.data)

    async def _await_pull(self) -> None:
        """Raises `TimeoutError` if nothing comes."""
        while True:
            delivered = self._delivered
            try:
                async with asyncio.timeout(_PULL_SECONDS + self._timeout()):
                    await self._pull_ended.wait()
                    return
            except TimeoutError:
                if delivered == self._delivered:
                    raise

    async def _on_message(self, message: Msg) -> None:
        if not message.reply:
            # A pull has expired or is full. Any other status means that the consumer is gone.
            headers = message.headers or {}
            full = "MaxBytes" in headers.get("Description", "") and self._asked < self._delivered + self._pull
            if headers.get("Status") == "408" or full:
                self._pull_ended.set()
            else:
                self._abandon()
            return
        tokens = message.reply.split(".")
        # Servers with a domain put two more tokens in front, and may add one behind.
        consumer, _, sequence, delivered, time_ns, pending = tokens[3:9] if len(tokens) == 9 else tokens[5:11]
        if consumer != self._consumer:
            return
        if int(delivered) != self._delivered + 1:
            self._abandon()
            return
        self._delivered += 1
        self.pending = int(pending)
        if int(sequence) > self._received:
            self.brought_at = time.monotonic()
            self._add(Record(int(sequence), message.subject, message.data, int(time_ns)))
        if self._delivered >= self._asked:
            self._pull_ended.set()

    def _timeout(self) -> float:
        return timeout_after(time.monotonic() - self._worked_at)

    def _add(self, record: Record) -> None:
        self._received = record.sequence
        self._bytes += len(record.data)
        self.records.append(record)
        self.arrived.set()

    def _abandon(self) -> None:
        self._consumer = ""
        self._pull_ended.set()
