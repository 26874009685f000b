"""Carries one stream's publications to the broker, and stops being able to when the stream moves.

Every publication follows from a commit that JetStream has accepted. What is left to fence is the delivery
of those, late, by an owner that was paused. All owners of a stream use one client id, so the next one's
connection ends the last one's; and a connection is used only after a commit made since it was opened,
which a former owner cannot make.
"""

import hashlib
from collections.abc import Callable
from typing import Any, cast

from sentinel.cluster.layout import Layout
from sentinel.cluster.link import Link
from sentinel.cluster.state import StreamState
from sentinel.mqtt.connection import Connection
from sentinel.pipeline.publications import Publication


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


class Courier(Link):
    def __init__(self, layout: Layout, state: StreamState, wake: Callable[[], None]) -> None:
        """`wake` asks the owner for a commit."""
        suffix = hashlib.sha256(state.name.encode()).hexdigest()[:12]
        super().__init__(layout.settings, f"{layout.client_id}-{suffix}", subscribes=False, announces=False)
        # Open, and awaiting a commit.
        self.unproven: Connection | None = None
        self._layout = layout
        self._state = state
        self._wake = wake

    def prove(self, connection: Connection | None) -> None:
        """Call it after a commit, with what `unproven` was before that commit began."""
        if connection is None or connection is not self.unproven:
            return
        self.unproven = None
        # The gateway speaks 3.1.1 only. In a subject, * and > are wildcards.
        signs = "" if connection.v5 else self._layout.refused_signs + "*>"
        self._state.outbox.attach(cast(Connection, _Escaping(connection, signs)))
        if not connection.session_present:
            self._state.outbox.refresh(self._state.pipeline.states())

    def connected(self, connection: Connection) -> None:
        self.unproven = connection
        self._wake()

    def disconnected(self) -> None:
        self.unproven = None
        self._state.outbox.attach(None)

    def published(self, mid: int, refusal: str | None) -> None:
        self._state.outbox.answered(mid, refusal)

    def turn_ended(self) -> None:
        self._state.outbox.pump(self._state.tally.number)
