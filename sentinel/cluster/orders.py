"""Operators' orders, from whichever worker was asked to the owner of each stream."""

import asyncio
import contextlib
import secrets
import time
from typing import NamedTuple

import msgspec
import nats.errors
from nats.aio.msg import Msg

from sentinel.cluster.layout import Layout
from sentinel.pipeline.publications import to_json
from sentinel.records import Action, Event
from sentinel.storage.folder import DiskTrouble

_ATTEMPT_SECONDS, _HANDOVER_SECONDS = 3.0, 15.0


class Request(msgspec.Struct, frozen=True):
    id: str
    action: Action


class Outcome(msgspec.Struct, frozen=True):
    """`known` is false if the stream has no such source."""

    known: bool
    events: list[Event] = []


class Asked(NamedTuple):
    request: Request
    message: Msg

    async def answer(self, outcome: Outcome) -> None:
        # The asker tries again.
        with contextlib.suppress(nats.errors.Error):
            await self.message.respond(to_json(outcome))


async def send(layout: Layout, stream: str, action: Action) -> Outcome:
    """Wait out a handover. Raises `DiskTrouble` if no owner answers."""
    data = msgspec.json.encode(Request(secrets.token_hex(8), action))
    deadline = time.monotonic() + layout.settings.cluster.lease_seconds + _HANDOVER_SECONDS
    while time.monotonic() < deadline:
        try:
            reply = await layout.jet.client.request(layout.subject("orders", stream), data, _ATTEMPT_SECONDS)
        except (nats.errors.Error, TimeoutError):
            await asyncio.sleep(0.2)
        else:
            return msgspec.json.decode(reply.data, type=Outcome)
    raise DiskTrouble(f"no owner of the stream {stream} has answered, so the order may not have reached it")
