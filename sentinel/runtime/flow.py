"""The way in: receive, journal, acknowledge. It runs on the event loop, and waits for no judge."""

import asyncio
import contextlib
import time

from sentinel.config.service import Settings
from sentinel.mqtt.connection import Connection
from sentinel.mqtt.drops import DROPS_TOPIC
from sentinel.mqtt.session import Session
from sentinel.pipeline.entries import Advance, Order, Resume
from sentinel.records import Action, Event, Message
from sentinel.runtime.clock import LARGE_STEP_NS, Clock
from sentinel.runtime.intake import Intake
from sentinel.runtime.judging import Judging
from sentinel.runtime.recorder import Recorder
from sentinel.storage.folder import DiskTrouble
from sentinel.storage.journal import Commit
from sentinel.telemetry.logs import log

# A commit is judged whole, so a larger one would hold up the loop. A smaller one costs more flushes.
_COMMIT_ENTRIES = 512
_TURN_SECONDS = 0.025
# With MQTT 5's wide window, a commit waits for input to pause, but no longer than the second.
_PAUSE_SECONDS, _LINGER_SECONDS = 0.002, 0.02


class Flow:
    def __init__(self, settings: Settings, recorder: Recorder) -> None:
        end = recorder.end
        self.recorder = recorder
        self.clock = Clock(end.clock_ns, end.skipped_ns)
        self.intake = Intake(settings, self.clock, end.receipts)
        self.session = Session(settings, self)
        self.judging = Judging(settings, self.session)
        # Why the journal cannot be written, or None.
        self.disk_problem: str | None = None
        self.journal_failures = 0
        self.received = self.intake.receive
        self.published = self.judging.published
        self._live_streams = [stream.key for stream in settings.streams if not stream.message_time]
        self._most_unjudged_bytes = settings.limits.max_journal_megabytes * 1e6 / 2
        self._heard_ns = 0
        self._outage = True
        # After a loss, the ids that are missing are the journal's and not the broker's.
        known = () if recorder.loss.commits else end.receipts
        self.intake.drops.resume((each >> 32 for each in known), recorder.commits.counter(DROPS_TOPIC))

    @property
    def backlog_full(self) -> bool:
        """The other half of the journal is for the commits since the older snapshot."""
        return self.recorder.commits.unjudged_bytes >= self._most_unjudged_bytes

    async def keep_connected(self) -> None:
        await self.session.run(self.recorder.instance, self.recorder.commits.subscriptions())

    async def keep_committing(self) -> None:
        intake = self.intake
        while True:
            await intake.arrived.wait()
            await self._linger()
            while self.backlog_full:  # noqa: ASYNC110
                await asyncio.sleep(_TURN_SECONDS)
            deadline = time.monotonic() + _TURN_SECONDS
            while (committed := self._commit()) and intake.waiting:
                if self.backlog_full or time.monotonic() > deadline:
                    break
            if not intake.waiting and committed:
                intake.arrived.clear()
            await asyncio.sleep(0 if committed else 0.5)

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._outage |= self.clock.jumped()
            # Time passes for the engine only up to when the broker was last heard, so a connection
            # that has died unnoticed silences nobody.
            if self._heard_ns and not self._outage and not self.disk_problem:
                for stream in self._live_streams:
                    self.intake.add(stream, Advance(self._heard_ns))
            self._heard_ns = 0
            if self.judging.delivery_unrecorded:
                self.intake.arrived.set()
            self._note_drops()

    async def act(self, action: Action, streams: list[str]) -> list[Event]:
        """Return once it is carried out. Raises `DiskTrouble`, and then the order has had no effect."""
        if abs(lead_ns := self.clock.now_ns() - action.time_ns) > LARGE_STEP_NS:
            # It was stamped by a wall clock that is not believed.
            until_ns = action.until_ns and action.until_ns + lead_ns
            action = action._replace(time_ns=action.time_ns + lead_ns, until_ns=until_ns)
        self._journal(Commit({stream: [Order(action)] for stream in streams}))
        log.info("action", verb=action.verb, source=action.source, fleet=action.fleet, streams=streams)
        events = await self.judging.events_at(self.recorder.end.position)
        return [event for event in events if event.source in (None, action.source)]

    async def finish(self) -> None:
        """With the tasks stopped: take in what has arrived, say goodbye, and disconnect."""
        self._drain()
        self.session.close(with_will=not await self.judging.finish())
        self._drain()
        self.judging.catch_up()
        self._note_drops()

    # What the session and its connections call.

    async def connecting(self) -> None:
        while self.intake.full:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        self._outage = True
        self.intake.connecting()

    def connected(self, connection: Connection) -> None:
        earlier = self.recorder.commits.subscriptions()
        if earlier and not connection.session_present:
            self.intake.drops.session_lost()
        self.subscribed(earlier | set(self.session.filters))
        self.judging.connected(connection)

    def disconnected(self) -> None:
        self.judging.disconnected()

    def subscribed(self, filters: set[str]) -> None:
        # At worst, a filter that is no longer wanted stays subscribed, and its messages are ignored.
        with contextlib.suppress(DiskTrouble):
            self.recorder.commits.remember_subscriptions(filters)

    def heard(self) -> None:
        if self.clock.jumped() or self._outage:
            self._outage = False
            for stream in self._live_streams:
                self.intake.add(stream, Resume(self.clock.now_ns()))
        self._heard_ns = self.clock.now_ns()

    def turn_ended(self) -> None:
        if self.intake.waiting:
            self.intake.arrived.set()
        self.judging.pump()

    async def _linger(self) -> None:
        """Under 3.1.1 the broker sends about 20 messages and then waits, so there is none to wait for."""
        connection, waiting = self.session.connection, self.intake.waiting
        deadline, seen = time.monotonic() + _LINGER_SECONDS, 0
        while connection and connection.v5 and seen < len(waiting) < _COMMIT_ENTRIES:
            if time.monotonic() > deadline:
                return
            seen = len(waiting)
            await asyncio.sleep(_PAUSE_SECONDS)

    def _commit(self) -> bool:
        commit, count = self.intake.peek(_COMMIT_ENTRIES)
        try:
            # Acknowledgements alone need no write: otherwise each echo of a publication would cost one.
            if commit.entries or self.judging.delivery_unrecorded or self.disk_problem:
                self._journal(commit)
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
        return True

    def _journal(self, commit: Commit) -> None:
        self.recorder.append(commit, self.clock.now_ns(), self.judging.delivered())
        heard = (name for name, own in commit.entries.items() if any(type(each) is Message for each in own))
        self.judging.journaled(heard)

    def _note_drops(self) -> None:
        drops = self.intake.drops
        drops.log_news()
        if drops.broker_counter is not None:
            with contextlib.suppress(DiskTrouble):
                self.recorder.commits.remember_counter(DROPS_TOPIC, drops.broker_counter)

    def _drain(self) -> None:
        while self.intake.waiting and self._commit():
            pass
