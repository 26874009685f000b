"""The way that data takes: receive, journal, acknowledge, judge, publish. It all runs on the event loop."""

import asyncio
import contextlib
import time
from itertools import chain

from sentinel.config.service import Settings
from sentinel.daemon.clock import Clock
from sentinel.daemon.intake import Intake
from sentinel.daemon.ledger import Ledger
from sentinel.edges.logs import log
from sentinel.edges.mqtt.connection import Connection
from sentinel.edges.mqtt.session import Session, status_message
from sentinel.edges.pipeline.entries import Advance, Order, Resume
from sentinel.edges.store.folder import DiskTrouble
from sentinel.edges.store.journal import Commit
from sentinel.records import Action, Event

# A batch is as large as can be judged in this time, so that answers and scrapes never wait long.
_TURN_SECONDS = 0.025
_SMALLEST_BATCH, _LARGEST_BATCH = 128, 4096
# Commits that come faster than this are judged together.
_JUDGE_EVERY_SECONDS = 0.025
# With MQTT 5's wide window, a commit waits for input to pause, but no longer than the second.
_PAUSE_SECONDS, _LINGER_SECONDS = 0.002, 0.02
_RETRY_DENIED_SECONDS = 30
_FAREWELL_SECONDS = 3.0


class Flow:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self.ledger = ledger
        self.clock = Clock(ledger.clock_ns)
        self.intake = Intake(settings, self.clock, ledger.receipts)
        self.session = Session(settings, self)
        # Why the journal cannot be written, or None.
        self.disk_problem: str | None = None
        self.journal_failures = 0
        self.received = self.intake.receive
        self.published = ledger.outbox.answered
        self._settings = settings
        self._live_streams = [stream.key for stream in settings.streams if not stream.message_time]
        self._batch = _SMALLEST_BATCH
        self._journaled = asyncio.Event()
        self._heard_ns = 0
        self._outage = True

    async def keep_connected(self) -> None:
        earlier = self.ledger.commits.subscriptions()
        self.subscribed(earlier | set(self.session.filters))
        await self.session.run(self.ledger.instance, earlier)

    async def keep_committing(self) -> None:
        intake = self.intake
        while True:
            await intake.arrived.wait()
            await self._linger()
            while self.ledger.outbox.congested:  # noqa: ASYNC110 (it also ends by the clock)
                await asyncio.sleep(_PAUSE_SECONDS)
            committed = self._commit()
            if not intake.waiting and committed:
                intake.arrived.clear()
            await asyncio.sleep(0 if committed else 0.5)

    async def keep_judging(self) -> None:
        while True:
            await self._journaled.wait()
            self._judge()
            await asyncio.sleep(_JUDGE_EVERY_SECONDS)

    async def keep_time(self) -> None:
        seconds = 0
        while True:
            await asyncio.sleep(1)
            self._outage |= self.clock.jumped()
            # Time passes for the engine only up to when the broker was last heard, so a connection
            # that has died unnoticed silences nobody.
            if self._heard_ns and not self._outage and not self.disk_problem:
                for stream in self._live_streams:
                    self.intake.add(stream, Advance(self._heard_ns))
            self._heard_ns = 0
            if self.ledger.delivery_unrecorded:
                self.intake.arrived.set()
            if (seconds := seconds + 1) % _RETRY_DENIED_SECONDS == 0:
                self.ledger.outbox.retry_denied()
                self._pump()

    def act(self, action: Action, streams: list[str]) -> list[Event]:
        """Raises `DiskTrouble`, and then the order has had no effect."""
        self._judge()
        self.ledger.journal(Commit({stream: [Order(action)] for stream in streams}), self.clock.now_ns())
        log.info("action", verb=action.verb, source=action.source, fleet=action.fleet, streams=streams)
        return self._judge()

    async def finish(self) -> None:
        """With the tasks stopped: take in what has arrived, say goodbye, and disconnect."""
        connection, outbox = self.session.connection, self.ledger.outbox
        self._drain()
        if connection and self._settings.publish.enabled:
            outbox.refresh(iter(()))
            self._announce("offline")
        deadline = time.monotonic() + _FAREWELL_SECONDS
        while outbox.unanswered and connection and connection.is_open and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
            # The broker's answers may be queued behind messages that nobody will take now.
            connection.pause(False)
        self.session.close(with_will=bool(outbox.unanswered))
        self._drain()

    # What the session and its connections call.

    async def connecting(self) -> None:
        while self.intake.full:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        self._outage = True
        self.intake.connecting()

    def connected(self, connection: Connection) -> None:
        outbox = self.ledger.outbox
        outbox.attach(connection)
        if self._settings.publish.enabled:
            if not connection.session_present:
                # A broker that has lost the session has probably lost the retained states too.
                outbox.refresh(chain.from_iterable(each.states() for each in self.ledger.pipelines.values()))
            self._announce("online")

    def disconnected(self) -> None:
        self.ledger.outbox.attach(None)

    def subscribed(self, filters: set[str]) -> None:
        # At worst, a filter that is no longer wanted stays subscribed, and its messages are ignored.
        with contextlib.suppress(DiskTrouble):
            self.ledger.commits.remember_subscriptions(filters)

    def heard(self) -> None:
        if self.clock.jumped() or self._outage:
            self._resume()
        self._heard_ns = self.clock.now_ns()

    def turn_ended(self) -> None:
        if self.intake.waiting:
            self.intake.arrived.set()
        self._pump()

    def _resume(self) -> None:
        self._outage = False
        for stream in self._live_streams:
            self.intake.add(stream, Resume(self.clock.now_ns()))

    def _announce(self, word: str) -> None:
        self.ledger.outbox.add(self.ledger.judged + 1, [status_message(self._settings, word)])
        self._pump()

    def _pump(self) -> None:
        self.ledger.outbox.pump(self.ledger.judged)

    async def _linger(self) -> None:
        """Under 3.1.1 the broker sends about 20 messages and then waits, so there is none to wait for."""
        connection, waiting = self.session.connection, self.intake.waiting
        deadline, seen = time.monotonic() + _LINGER_SECONDS, 0
        while (
            connection and connection.v5 and seen < len(waiting) < self._batch and time.monotonic() < deadline
        ):
            seen = len(waiting)
            await asyncio.sleep(_PAUSE_SECONDS)

    def _commit(self) -> bool:
        commit, count = self.intake.peek(self._batch)
        try:
            # Acknowledgements alone need no write: otherwise each echo of a publication would cost one.
            if commit.entries or self.ledger.delivery_unrecorded or self.disk_problem:
                self.ledger.journal(commit, self.clock.now_ns())
        except DiskTrouble as error:
            self.journal_failures += 1
            if self.disk_problem is None:
                log.error(
                    "journal_failed", cause=str(error), fix="free some space; the broker holds the messages"
                )
            self.disk_problem = str(error)
            # The broker is holding messages back, which is no source's silence.
            self._outage |= bool(self._heard_ns) and not self.intake.overflowing
            return False
        if self.disk_problem:
            log.info("journal_recovered")
            self.disk_problem, self._outage = None, True
        self.intake.acknowledge(count)
        if self.session.connection and not self.intake.full:
            self.session.connection.pause(False)
        self._journaled.set()
        if self.ledger.unjudged_entries >= self._batch:
            self._judge()
        return True

    def _judge(self) -> list[Event]:
        self._journaled.clear()
        count, started = self.ledger.unjudged_entries, time.thread_time()
        events = self.ledger.judge()
        if count >= self._batch // 2:
            fitting = count * _TURN_SECONDS / max(time.thread_time() - started, 1e-6)
            self._batch = int(min(max((self._batch + fitting) / 2, _SMALLEST_BATCH), _LARGEST_BATCH))
        self._pump()
        return events

    def _drain(self) -> None:
        while self.intake.waiting and self._commit():
            pass
        self._judge()
