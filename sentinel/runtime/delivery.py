"""Ties the outbox to a connection and to the journal, which records how far the broker has come."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from sentinel.config.service import Settings
from sentinel.mqtt.connection import Connection
from sentinel.pipeline.publications import Publication
from sentinel.records import Codes
from sentinel.runtime.judging_thread import JudgingThread
from sentinel.runtime.outbox import Outbox, encoded
from sentinel.storage.interface import Journal
from sentinel.tasks import in_thread

_RETRY_DENIED_SECONDS = 30
_RECORD_SECONDS = 1.0
SHUTDOWN_SECONDS = 3.0
# Publications queued, and retained states made, between two turns of the event loop.
_QUEUED_AT_ONCE, _REFRESHED_AT_ONCE = 4096, 256


class Delivery:
    """Nothing is sent before `resume`: until then, the settings in force may be an earlier run's."""

    def __init__(self, journal: Journal, thread: JudgingThread) -> None:
        self.outbox = Outbox()
        self.connection: Connection | None = None
        # Sent first on each connection.
        self.first_publications: list[Publication] = []
        self._journal, self._thread = journal, thread
        self._retained: Callable[[], Iterator[Publication]] | None = None
        self._states_lost = False
        self._refresh: Iterator[Publication] | None = None
        self._recorded = 0
        self._recorded_at = self._retried_at = time.monotonic()

    @property
    def refreshing(self) -> bool:
        return self._states_lost and self.connection is not None

    def holds_up_judging(self, *, urgent: bool) -> bool:
        """A backlog is better kept in the journal than in the outbox, which gives up what overflows it."""
        return self.outbox.congested if self.connection else self.outbox.filling and not urgent

    def suspend(self) -> None:
        self._retained = self._refresh = None

    def resume(self, retained: Callable[[], Iterator[Publication]]) -> None:
        self._retained = retained
        self._send_first()

    def note_settings(self, settings: Settings) -> None:
        self._refresh = None
        if not settings.publish.enabled:
            self.outbox.clear()

    def load(self, saved: Codes | None) -> None:
        self.outbox.load(saved)
        self.outbox.discard_up_to(self._journal.delivered)

    async def save(self) -> Codes:
        queued = list(self.outbox.queued())
        return await in_thread(lambda: encoded(queued))

    async def add(self, number: int, publications: Sequence[Publication]) -> None:
        """Queue what a commit led to, unless the broker has it from an earlier run."""
        for start in range(0, len(publications) * (number > self._journal.delivered), _QUEUED_AT_ONCE):
            if start:
                await asyncio.sleep(0)
            self.outbox.add(number, publications[start : start + _QUEUED_AT_ONCE])

    async def maintain(self) -> None:
        """Call it between chunks."""
        outbox, now = self.outbox, time.monotonic()
        if now - self._retried_at > _RETRY_DENIED_SECONDS:
            self._retried_at = now
            outbox.retry_denied()
        if self.refreshing and self._retained and not outbox.events_waiting:
            refresh = self._refresh = self._refresh or self._retained()
            states = await self._thread.run(lambda: list(islice(refresh, _REFRESHED_AT_ONCE)))
            outbox.add(self._journal.judged + 1, states)
            # Unless another connection has begun it again meanwhile.
            if not states and self._refresh:
                self._states_lost, self._refresh = False, None
        self.pump()
        # Until it is recorded, a crash would repeat what has been published.
        if (
            outbox.published != self._recorded
            and not outbox.unanswered
            and now - self._recorded_at > _RECORD_SECONDS
        ):
            self._recorded, self._recorded_at = outbox.published, now
            await self._journal.record_delivery()

    async def finish(self, last: Sequence[Publication] = ()) -> bool:
        """Wait a few seconds at most, and tell whether the broker has taken everything."""
        connection, deadline = self.connection, time.monotonic() + SHUTDOWN_SECONDS
        self.outbox.add(self._journal.judged + 1, last if connection else ())
        self.pump()
        while self.outbox.unanswered and connection and connection.is_open and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
            # The broker's answers may be queued behind messages that nobody will take now.
            connection.pause(False)
        return not self.outbox.unanswered

    def attach(self, connection: Connection | None) -> None:
        self.connection = connection
        self.outbox.attach(connection)
        if connection and not connection.session_present:
            # A broker that has lost the session has probably lost the retained states too.
            self._states_lost, self._refresh = True, None
        self._send_first()

    def pump(self) -> None:
        if self._retained:
            self.outbox.pump()
            self._journal.delivered = max(
                self._journal.delivered, self.outbox.delivered(self._journal.judged)
            )

    def _send_first(self) -> None:
        if self.connection and self._retained:
            self.outbox.add(self._journal.judged + 1, self.first_publications)
            self.pump()
