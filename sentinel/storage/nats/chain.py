"""Records that only one worker at a time can append, each by compare-and-set on the one before.

A new writer claims the chain with a record of its own. From then on JetStream refuses every append of the
old one, whatever that believes about its lease. Each record begins with its writer's epoch, which is the
revision at which it took the lease, so a writer that was paused before its claim cannot claim either.
"""

import asyncio
import contextlib
import struct

from sentinel.storage.interface import Fenced
from sentinel.storage.nats.jetstream import JetStream, Record

_EPOCH = struct.Struct(">Q")


def body_of(record: Record) -> bytes:
    return record.data[_EPOCH.size :]


def _epoch_of(record: Record) -> int:
    return int(_EPOCH.unpack_from(record.data)[0])


async def clear_chain(jet: JetStream, stream: str, subject: str, epoch: int) -> bool:
    """Delete a subject's chain unless a writer later than `epoch` has claimed it. Whether it is gone.

    The writer may append meanwhile. Only once its last record is gone does its next append fail.
    """
    while (last := await jet.last(stream, subject)) and _epoch_of(last) <= epoch:
        await jet.purge(stream, subject, before=last.sequence + 1)
    return last is None


class Chain:
    """The records of one subject or, if `whole`, of every subject in the stream."""

    def __init__(self, jet: JetStream, stream: str, subject: str, epoch: int, *, whole: bool = False) -> None:
        self.sequence = 0
        self._jet = jet
        self._stream = stream
        self._subject = subject
        self._epoch = epoch
        self._whole = whole
        self._appending = asyncio.Lock()

    async def claim(self) -> None:
        """Append an empty record. Raises `Fenced` if a later writer has claimed the chain."""
        while True:
            if self._whole:
                self.sequence = (await self._jet.span(self._stream)).last
                last = await self._jet.at(self._stream, self.sequence)
            else:
                last = await self._jet.last(self._stream, self._subject)
                self.sequence = last.sequence if last else 0
            if last and _epoch_of(last) > self._epoch:
                raise Fenced(self._subject)
            with contextlib.suppress(Fenced):
                return await self.append(b"")

    async def append(self, body: bytes, subject: str = "") -> None:
        """Raises `Fenced`."""
        data = _EPOCH.pack(self._epoch) + body
        async with self._appending:
            self.sequence = await self._jet.swap(
                self._stream, subject or self._subject, data, self.sequence, whole=self._whole
            )
