"""The way in: receive, journal, acknowledge. It runs on the event loop, and waits for no judge."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

from sentinel.mqtt.connection import Connection
from sentinel.mqtt.session import Session
from sentinel.pipeline.entries import Advance, Resume
from sentinel.runtime.clock import Clock
from sentinel.runtime.intake import Intake
from sentinel.storage.folder import DiskTrouble
from sentinel.telemetry.logs import log

_TURN_SECONDS = 0.01
# With MQTT 5's wide window, a commit waits for input to pause, but no longer than this.
_LINGER_SECONDS = 0.02
_OUTAGE_SECONDS = 3.0


class Receiver(ABC):
    """The handler of a subscribing session. A subclass writes to its kind of journal."""

    session: Session
    # The most entries in one write, and how long the input must pause for a smaller one to be made.
    commit_entries: int
    pause_seconds: float

    def __init__(
        self, clock: Clock, intake: Intake, timed_streams: Sequence[str], *, had_session: bool
    ) -> None:
        self.clock, self.intake = clock, intake
        self.received = intake.receive
        # Why the journal cannot be written, or None.
        self.disk_problem: str | None = None
        self.journal_failures = 0
        self._timed_streams = timed_streams
        self._had_session = had_session
        self._heard_ns = 0
        self._outage = True
        self._draining = False
        self._writing_since = math.inf
        self._storing = asyncio.Lock()

    @property
    def backlog_full(self) -> bool:
        return False

    @abstractmethod
    async def write(self) -> int:
        """Make the oldest that wait durable, and return how many they are. Raises `DiskTrouble`."""

    async def each_second(self) -> None:
        self.intake.drops.log_news()

    async def keep_storing(self) -> None:
        """Call `drain` before cancelling it, or a write could land and not be known to have."""
        intake = self.intake
        while not self._draining:
            await intake.arrived.wait()
            await self._linger()
            # With no connection nothing more can come, and the next one waits for room in the intake.
            while self.backlog_full and self.session.connection:  # noqa: ASYNC110
                await asyncio.sleep(_TURN_SECONDS)
            deadline = time.monotonic() + _TURN_SECONDS
            while not self._draining and (stored := await self._store()):
                if (
                    len(intake.waiting) < self.commit_entries
                    or self.backlog_full
                    or time.monotonic() > deadline
                ):
                    break
            if self._draining:
                return
            if stored and not intake.waiting:
                intake.arrived.clear()
            await asyncio.sleep(0 if stored else 0.5)

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._outage |= self.clock.jumped() or self._write_is_slow()
            # Time passes for the engine only up to when the broker was last heard, so a connection
            # that has died unnoticed silences nobody.
            if self._heard_ns and not self._outage and not self.disk_problem:
                for stream in self._timed_streams:
                    self.intake.add(stream, Advance(self._heard_ns))
            self._heard_ns = 0
            await self.each_second()

    async def drain(self) -> None:
        """Stop reading, and journal what has arrived."""
        self._draining = True
        if self.session.connection:
            self.session.connection.pause(True)
        while await self._store() and self.intake.waiting:
            pass

    # What the session and its connections call.

    async def connecting(self) -> None:
        while self.intake.full:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        self._outage = True
        self.intake.connecting()

    def connected(self, connection: Connection) -> None:
        if self._had_session and not connection.session_present:
            self.intake.drops.session_lost()
        self._had_session = True

    def heard(self) -> None:
        if self.clock.jumped() or self._outage:
            self._outage = False
            for stream in self._timed_streams:
                self.intake.add(stream, Resume(self.clock.now_ns()))
        self._heard_ns = self.clock.now_ns()

    def turn_ended(self) -> None:
        if self.intake.waiting:
            self.intake.arrived.set()

    async def _linger(self) -> None:
        """Under 3.1.1 the broker sends about 20 messages and then waits, so there is none to wait for."""
        connection, waiting = self.session.connection, self.intake.waiting
        deadline, seen = time.monotonic() + _LINGER_SECONDS, 0
        while connection and connection.v5 and seen < len(waiting) < self.commit_entries:
            if time.monotonic() > deadline:
                return
            seen = len(waiting)
            await asyncio.sleep(self.pause_seconds)

    def _write_is_slow(self) -> bool:
        """The broker then holds messages back, which is no source's silence."""
        return time.monotonic() - self._writing_since > _OUTAGE_SECONDS

    async def _store(self) -> bool:
        async with self._storing:
            self._writing_since = time.monotonic()
            try:
                self.intake.acknowledge(await self.write())
                self._outage |= self._write_is_slow()
            except DiskTrouble as error:
                self._note_failure(error)
                return False
            finally:
                self._writing_since = math.inf
        if self.disk_problem:
            log.info("journal_recovered")
            self.disk_problem, self._outage = None, True
        if self.session.connection and not self.intake.full and not self._draining:
            self.session.connection.pause(False)
        return True

    def _note_failure(self, error: DiskTrouble) -> None:
        self.journal_failures += 1
        if self.disk_problem is None:
            log.error(
                "journal_failed", cause=str(error), fix="free some space; the broker holds the messages"
            )
        self.disk_problem = str(error)
        self._outage |= bool(self._heard_ns) and not self.intake.overflowing
