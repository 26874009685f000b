"""Sends one stream's publications to the broker, and stops being able to when the stream moves.

Every publication follows from a commit that JetStream has accepted. What is left to fence is the delivery
of those, late, by an owner that was paused. All owners of a stream use one client id, so the next one's
connection ends the last one's; and a connection is used only after an append to the stream's commits
made since it was opened, which a former owner cannot make.
"""

import asyncio
import hashlib
from typing import Any, cast

from sentinel.cluster.broker_client import BrokerClient
from sentinel.mqtt.connection import Connection
from sentinel.pipeline.publications import Publication
from sentinel.runtime.delivery import Delivery
from sentinel.storage.nats.chain import Chain
from sentinel.storage.nats.namespace import Namespace


class _Escaping:
    """A connection that may be to NATS's gateway, which hangs up on some characters in a topic."""

    def __init__(self, connection: Connection, signs: str) -> None:
        self._connection = connection
        self._escapes = {ord(sign): f"%{ord(sign):02X}" for sign in signs}

    def publish(self, publication: Publication) -> int | None:
        return self._connection.publish(
            publication._replace(topic=publication.topic.translate(self._escapes))
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)


class FencedPublisher(BrokerClient):
    def __init__(self, namespace: Namespace, stream: str, delivery: Delivery) -> None:
        suffix = hashlib.sha256(stream.encode()).hexdigest()[:12]
        super().__init__(namespace.settings, f"{namespace.client_id}-{suffix}", subscribes=False)
        self._refused_signs = namespace.refused_signs
        self._delivery = delivery
        self._opened = asyncio.Event()

    async def keep_fencing(self, chain: Chain) -> None:
        """Hand over each new connection once this owner is known to be the latest. Raises `Fenced`."""
        while await self._opened.wait():
            self._opened.clear()
            connection = self.session.connection
            await chain.append(b"")
            if connection and connection is self.session.connection:
                # The gateway speaks 3.1.1 only. In a subject, * and > are wildcards.
                signs = "" if connection.v5 else self._refused_signs + "*>"
                self._delivery.attach(cast(Connection, _Escaping(connection, signs)))

    def connected(self, connection: Connection) -> None:
        self._opened.set()

    def disconnected(self) -> None:
        self._delivery.attach(None)

    def published(self, mid: int, refusal: str | None) -> None:
        self._delivery.outbox.answered(mid, refusal)

    def turn_ended(self) -> None:
        self._delivery.pump()
