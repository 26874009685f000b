"""Operators' orders, from whichever worker was asked to the owner of each stream."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable

import msgspec
import nats.errors
from nats.aio.msg import Msg

from sentinel.records import Action
from sentinel.storage.folder import DiskTrouble
from sentinel.storage.nats.namespace import Namespace

_ATTEMPT_SECONDS, _HANDOVER_SECONDS = 3.0, 15.0
_MOST_WAITING = 100


class Request(msgspec.Struct, frozen=True):
    id: str
    action: Action


class Outcome(msgspec.Struct, frozen=True):
    """`known` is false if the stream has no such source."""

    known: bool


async def keep_answering(
    namespace: Namespace, stream: str, carry_out: Callable[[Request], Awaitable[bool]]
) -> None:
    """The asker repeats an order that is dropped here, or whose answer is lost."""
    waiting: asyncio.Queue[Msg] = asyncio.Queue(_MOST_WAITING)

    async def queue(message: Msg) -> None:
        with contextlib.suppress(asyncio.QueueFull):
            waiting.put_nowait(message)

    subscription = await namespace.jet.client.subscribe(namespace.subject("orders", stream), cb=queue)
    try:
        while True:
            message = await waiting.get()
            with contextlib.suppress(msgspec.DecodeError, nats.errors.Error):
                known = await carry_out(msgspec.json.decode(message.data, type=Request))
                await message.respond(msgspec.json.encode(Outcome(known)))
    finally:
        with contextlib.suppress(Exception):
            await subscription.unsubscribe()


async def send(namespace: Namespace, stream: str, action: Action) -> Outcome:
    """Wait out a handover. Raises `DiskTrouble` if no owner answers."""
    data = msgspec.json.encode(Request(secrets.token_hex(8), action))
    deadline = time.monotonic() + namespace.settings.cluster.lease_seconds + _HANDOVER_SECONDS
    while time.monotonic() < deadline:
        try:
            reply = await namespace.jet.client.request(
                namespace.subject("orders", stream), data, _ATTEMPT_SECONDS
            )
        except (nats.errors.Error, TimeoutError):
            await asyncio.sleep(0.2)
        else:
            return msgspec.json.decode(reply.data, type=Outcome)
    raise DiskTrouble(f"no owner of the stream {stream} has answered, so the order may not have reached it")
