"""JetStream's API. Each call waits out an election or a lost connection, so it must be safe to repeat.

Reads are served by a stream's leader and need no consumer, so they work again as soon as it is elected.
"""

import asyncio
import time
from typing import Any, NamedTuple

import msgspec
import nats.errors
import numpy as np
import structlog
from nats.aio.client import Client

from sentinel.storage.interface import Fenced

log = structlog.get_logger()

_RETRY_SECONDS = 0.1
_REPORT_SECONDS = 3.0
NO_STREAM, NO_MESSAGE, _WRONG_SEQUENCE = 10059, 10037, 10071
# No leader just now; and another write to the subject is in flight.
_PASSING = {10008, 10118, 10164}


class JetStreamError(Exception):
    """JetStream answered, and said no."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class Record(NamedTuple):
    sequence: int
    subject: str
    data: bytes
    time_ns: int


class Span(NamedTuple):
    """What a stream holds. `first` is past `last` when all has expired."""

    first: int
    last: int
    first_ns: int
    bytes: int
    leader: str
    description: str


class _Failure(msgspec.Struct):
    err_code: int = 0
    description: str = ""


class _Reply(msgspec.Struct):
    error: _Failure | None = None


class _Stored(msgspec.Struct):
    seq: int
    subject: str
    time: str
    data: bytes = b""


class _Found(msgspec.Struct):
    message: _Stored


def _nanoseconds(stamp: str) -> int:
    return max(int(np.datetime64(stamp.removesuffix("Z"), "ns").astype(np.int64)), 0)


def timeout_after(waited_seconds: float) -> float:
    """How long to await an answer, after so long without one.

    At first a request was probably lost in an election, and should soon be made again. Later the server is
    probably slow, and asking again would only make it slower.

    >>> [timeout_after(seconds) for seconds in (0, 10, 16, 100)]
    [2.0, 2.0, 6.0, 30.0]
    """
    return min(max(waited_seconds - 10.0, 2.0), 30.0)


def raise_if_cancelled() -> None:
    """nats-py, and the `wait_for` of Python 3.11 that it uses, can swallow a task's cancellation."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


class JetStream:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._waiting_since: dict[object, float] = {}
        self._reported = False
        self._known: set[str] = set()

    @property
    def available(self) -> bool:
        oldest = min(self._waiting_since.values(), default=time.monotonic())
        return self.client.is_connected and time.monotonic() - oldest < _REPORT_SECONDS

    async def call(self, endpoint: str, body: object = None) -> dict[str, Any]:
        reply: dict[str, Any] = msgspec.json.decode(await self._api(endpoint, body))
        return reply

    async def info(self, stream: str, body: object = None) -> dict[str, Any]:
        info = await self.call(f"STREAM.INFO.{stream}", body)
        # A follower answers for a stream that has no leader, and may be behind.
        while "cluster" in info and info["cluster"].get("name") and not info["cluster"].get("leader"):
            await asyncio.sleep(_RETRY_SECONDS)
            info = await self.call(f"STREAM.INFO.{stream}", body)
        self._known.add(stream)
        return info

    async def span(self, stream: str) -> Span:
        info = await self.info(stream)
        state, leader = info["state"], info.get("cluster", {}).get("leader", "")
        first_ns = _nanoseconds(state["first_ts"]) if state["messages"] else 0
        first = max(state["first_seq"], 1)
        description = info["config"].get("description", "")
        return Span(first, state["last_seq"], first_ns, state["bytes"], leader, description)

    async def subjects(self, stream: str, matching: str) -> list[str]:
        found: list[str] = []
        while True:
            info = await self.info(stream, {"subjects_filter": matching, "offset": len(found)})
            page = info["state"].get("subjects") or {}
            found += page
            if not page or len(found) >= info.get("total", 0):
                return found

    async def following(self, stream: str, matching: str, after: int) -> Record | None:
        return await self._get(stream, {"seq": after + 1, "next_by_subj": matching})

    async def last(self, stream: str, subject: str) -> Record | None:
        return await self._get(stream, {"last_by_subj": subject})

    async def at(self, stream: str, sequence: int) -> Record | None:
        return await self._get(stream, {"seq": sequence}) if sequence > 0 else None

    async def purge(self, stream: str, subject: str, before: int = 0) -> None:
        """Delete a subject's records, or those before a sequence."""
        # To the server, 1 means all.
        if before != 1:
            await self.call(
                f"STREAM.PURGE.{stream}", {"filter": subject} | ({"seq": before} if before else {})
            )

    async def publish(self, subject: str, data: bytes, headers: dict[str, str] | None = None) -> int:
        """Return the sequence. After a lost answer, only the headers can keep it from being stored twice."""
        return int(msgspec.json.decode(await self._request(subject, data, headers))["seq"])

    async def swap(
        self, stream: str, subject: str, data: bytes, expected: int, *, whole: bool = False
    ) -> int:
        """Append if the last sequence of the subject, or of the `whole` stream, is as expected.

        Raises `Fenced` otherwise. `data` must tell this write from any rival's.
        """
        header = "Nats-Expected-Last-Sequence" if whole else "Nats-Expected-Last-Subject-Sequence"
        try:
            return await self.publish(subject, data, {header: str(expected)})
        except JetStreamError as error:
            if error.code != _WRONG_SEQUENCE:
                raise
        # The writer in the way may be an earlier attempt of this one, whose answer was lost.
        stored = await self.following(stream, subject, expected)
        if stored is None or stored.data != data:
            raise Fenced(subject)
        return stored.sequence

    async def _get(self, stream: str, body: object) -> Record | None:
        try:
            stored = msgspec.json.decode(
                await self._api(f"STREAM.MSG.GET.{stream}", body), type=_Found
            ).message
        except JetStreamError as error:
            if error.code == NO_MESSAGE:
                return None
            raise
        return Record(stored.seq, stored.subject, stored.data, _nanoseconds(stored.time))

    async def _api(self, endpoint: str, body: object) -> bytes:
        data = b"" if body is None else msgspec.json.encode(body)
        return await self._request(f"$JS.API.{endpoint}", data, None)

    async def _request(self, subject: str, data: bytes, headers: dict[str, str] | None) -> bytes:
        key = object()
        started = self._waiting_since[key] = time.monotonic()
        try:
            while (answer := await self._attempt(subject, data, headers, started)) is None:
                if not self._reported and not self.available:
                    self._reported = True
                    fix = "start a majority of the servers, with JetStream on for this account"
                    log.error("jetstream_unavailable", asking=subject[:80], fix=fix, retrying=True)
                await asyncio.sleep(_RETRY_SECONDS)
        finally:
            del self._waiting_since[key]
        if self._reported and self.available:
            self._reported = False
            log.info("jetstream_recovered")
        return answer

    async def _attempt(
        self, subject: str, data: bytes, headers: dict[str, str] | None, started: float
    ) -> bytes | None:
        if not self.client.is_connected:
            return None
        try:
            reply = await self.client.request(
                subject, data, timeout_after(time.monotonic() - started), headers=headers
            )
        except nats.errors.MaxPayloadError:
            raise JetStreamError(f"{len(data)} bytes are more than the server's max_payload") from None
        except (nats.errors.Error, TimeoutError, OSError):
            return None
        finally:
            raise_if_cancelled()
        failure = msgspec.json.decode(reply.data, type=_Reply).error
        if failure is None:
            return reply.data
        # A server that has just started denies streams of which it has yet to hear.
        forgotten = failure.err_code == NO_STREAM and subject.rpartition(".")[2] in self._known
        if failure.err_code in _PASSING or forgotten:
            return None
        raise JetStreamError(failure.description, failure.err_code)
