"""The way out: judge what is journaled, a batch at a time and giving way to the input, and publish."""

import asyncio
import time
from collections.abc import Iterable
from itertools import chain

from msgspec.structs import replace

from sentinel.config.service import Settings
from sentinel.core.engine import Engine
from sentinel.mqtt.connection import Connection
from sentinel.mqtt.session import Session, status_message
from sentinel.records import Event
from sentinel.runtime.ledger import Ledger

# A batch is as large as can be judged in this time, so that answers and scrapes never wait long.
_TURN_SECONDS = 0.025
_SMALLEST_BATCH, _LARGEST_BATCH = 128, 4096
_BATCH_BYTES = 1 << 20
_PAUSE_SECONDS = 0.001
# While the input takes all the time that there is, a batch is still judged this often.
_LONGEST_PAUSE_SECONDS = 0.5
_RETRY_DENIED_SECONDS = 30
_FAREWELL_SECONDS = 3.0


class Judging:
    """Until `begin` gives it the restored state, it only notes what the connection does."""

    def __init__(self, settings: Settings, session: Session) -> None:
        self.ledger: Ledger | None = None
        self._settings = settings
        self._session = session
        self._batch = _SMALLEST_BATCH
        self._journaled = asyncio.Event()
        self._orders: dict[int, asyncio.Future[list[Event]]] = {}
        self._uncompiled = {each.key: each for each in settings.streams if not each.compile_at_start}
        self._heard: set[str] = set()
        self._states_lost = False
        self._recorded_delivery = 0

    @property
    def delivery_unrecorded(self) -> bool:
        """Whether a crash now would repeat something that has been published."""
        outbox = self.ledger.outbox if self.ledger else None
        return outbox is not None and outbox.published != self._recorded_delivery and not outbox.unanswered

    def delivered(self) -> int:
        return self.ledger.outbox.delivered(self.ledger.judged) if self.ledger else 0

    def journaled(self, streams_with_messages: Iterable[str]) -> None:
        self._recorded_delivery = self.ledger.outbox.published if self.ledger else 0
        self._heard.update(streams_with_messages)
        self._journaled.set()

    def begin(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._heard.update(name for name, pipeline in ledger.pipelines.items() if pipeline.messages)
        if self._session.connection:
            self.connected(self._session.connection)

    async def keep_judging(self) -> None:
        ledger = self.ledger
        assert ledger
        while True:
            while ledger.judged == ledger.position:
                self._journaled.clear()
                await self._journaled.wait()
            while self._awaits_broker(ledger):  # noqa: ASYNC110 (it also ends by the clock)
                await asyncio.sleep(2 * _PAUSE_SECONDS if self._session.connection else 0.1)
            while due := self._uncompiled.keys() & self._heard:
                stream = replace(self._uncompiled.pop(due.pop()), compile_at_start=True)
                await asyncio.to_thread(Engine(stream).warm_up)
            self._judge(ledger)
            await self._give_way(ledger)

    async def keep_retrying(self) -> None:
        ledger = self.ledger
        assert ledger
        while True:
            await asyncio.sleep(_RETRY_DENIED_SECONDS)
            ledger.outbox.retry_denied()
            self.pump()

    async def events_at(self, position: int) -> list[Event]:
        """Wait for a commit to be judged, and return the events of its batch."""
        self._orders[position] = asyncio.get_running_loop().create_future()
        return await asyncio.shield(self._orders[position])

    def catch_up(self) -> None:
        """Judge for a few seconds at most. The journal keeps the rest for the next start."""
        deadline = time.monotonic() + _FAREWELL_SECONDS
        while self.ledger and self.ledger.judged < self.ledger.position and time.monotonic() < deadline:
            self._judge(self.ledger)

    async def finish(self) -> bool:
        """Say `offline`, and tell whether the broker has taken everything."""
        ledger = self.ledger
        assert ledger
        connection, outbox = self._session.connection, ledger.outbox
        self.catch_up()
        if connection and self._settings.publish.enabled:
            outbox.refresh(iter(()))
            self._announce(ledger, "offline")
        deadline = time.monotonic() + _FAREWELL_SECONDS
        while outbox.unanswered and connection and connection.is_open and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
            # The broker's answers may be queued behind messages that nobody will take now.
            connection.pause(False)
        return not outbox.unanswered

    def connected(self, connection: Connection) -> None:
        # A broker that has lost the session has probably lost the retained states too.
        self._states_lost |= not connection.session_present
        if (ledger := self.ledger) is None:
            return
        ledger.outbox.attach(connection)
        if self._settings.publish.enabled:
            if self._states_lost:
                ledger.outbox.refresh(
                    chain.from_iterable(each.states() for each in ledger.pipelines.values())
                )
            self._announce(ledger, "online")
        self._states_lost = False

    def disconnected(self) -> None:
        if self.ledger:
            self.ledger.outbox.attach(None)

    def published(self, mid: int, refusal: str | None) -> None:
        if self.ledger:
            self.ledger.outbox.answered(mid, refusal)

    def pump(self) -> None:
        if self.ledger:
            self.ledger.outbox.pump(self.ledger.judged)

    def _announce(self, ledger: Ledger, word: str) -> None:
        ledger.outbox.add(ledger.judged + 1, [status_message(self._settings, word)])
        self.pump()

    def _awaits_broker(self, ledger: Ledger) -> bool:
        """A backlog is better kept in the journal than in the outbox, which gives up what overflows it."""
        if self._session.connection is None:
            return ledger.outbox.filling and not self._orders
        return ledger.outbox.congested

    def _judge(self, ledger: Ledger) -> None:
        before, started = ledger.judged_entries, time.thread_time()
        events = ledger.judge(self._batch, _BATCH_BYTES)
        if (count := ledger.judged_entries - before) >= self._batch // 2:
            fitting = count * _TURN_SECONDS / max(time.thread_time() - started, 1e-6)
            self._batch = int(min(max((self._batch + fitting) / 2, _SMALLEST_BATCH), _LARGEST_BATCH))
        for position in [each for each in self._orders if each <= ledger.judged]:
            self._orders.pop(position).set_result(events)
        self.pump()

    async def _give_way(self, ledger: Ledger) -> None:
        deadline, connection = time.monotonic() + _LONGEST_PAUSE_SECONDS, self._session.connection
        # With no backlog, the commits of this pause are judged together.
        await asyncio.sleep(_PAUSE_SECONDS if ledger.judged < ledger.position else _TURN_SECONDS)
        if connection and not connection.v5:
            # Its messages come only in answer to acknowledgements, which take a few turns of the loop.
            await asyncio.sleep(5 * _PAUSE_SECONDS)
        while connection and connection.behind and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(2 * _PAUSE_SECONDS)
