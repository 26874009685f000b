"""The daemon's receiver. It writes to SQLite, and its one connection carries the publications too."""

import contextlib

from sentinel.config.service import Settings
from sentinel.mqtt.connection import Connection
from sentinel.mqtt.drops import DROPS_TOPIC
from sentinel.mqtt.session import Session
from sentinel.pipeline.entries import Order
from sentinel.records import Action
from sentinel.runtime.clock import Clock
from sentinel.runtime.delivery import Delivery
from sentinel.runtime.intake import Intake
from sentinel.runtime.receiver import Receiver
from sentinel.storage.folder import DiskTrouble
from sentinel.storage.local.commits import Commit
from sentinel.storage.local.journal import SqliteJournal
from sentinel.storage.local.progress import LARGE_STEP_NS


class LocalReceiver(Receiver):
    # A smaller commit costs more flushes, and a larger one makes answers wait.
    commit_entries, pause_seconds = 512, 0.002

    def __init__(self, settings: Settings, journal: SqliteJournal, delivery: Delivery) -> None:
        end, self._filters = journal.end, journal.commits.subscriptions()
        clock = Clock(end.clock_ns, end.skipped_ns)
        timed = [stream.key for stream in settings.streams if not stream.message_time]
        super().__init__(clock, Intake(settings, clock, end.receipts), timed, had_session=bool(self._filters))
        self.journal = journal
        self.session = Session(settings, self)
        self.published = delivery.outbox.answered
        self._delivery = delivery
        # After a loss, the ids that are missing are the journal's and not the broker's.
        known = () if journal.loss.commits else end.receipts
        self.intake.drops.resume((each >> 32 for each in known), journal.commits.counter(DROPS_TOPIC))

    @property
    def backlog_full(self) -> bool:
        return self.journal.backlog_full

    async def keep_connected(self) -> None:
        await self.session.run(self.journal.instance, self._filters)

    async def write(self) -> int:
        commit, count = self.intake.peek(self.commit_entries)
        # Acknowledgements alone need no write: otherwise each echo of a publication would cost one.
        if commit.entries or self.disk_problem:
            await self.journal.append(commit, self.clock.now_ns())
        return count

    async def add_order(self, action: Action, streams: list[str]) -> int:
        """Return the number of its commit. Raises `DiskTrouble`, and then the order has had no effect."""
        if abs(lead_ns := self.clock.now_ns() - action.time_ns) > LARGE_STEP_NS:
            # It was stamped by a wall clock that is not believed.
            until_ns = action.until_ns and action.until_ns + lead_ns
            action = action._replace(time_ns=action.time_ns + lead_ns, until_ns=until_ns)
        commit = Commit({stream: [Order(action)] for stream in streams})
        return await self.journal.append(commit, self.clock.now_ns())

    async def each_second(self) -> None:
        await super().each_second()
        if (counter := self.intake.drops.broker_counter) is not None:
            with contextlib.suppress(DiskTrouble):
                await self.journal.on_disk(
                    lambda: self.journal.commits.remember_counter(DROPS_TOPIC, counter)
                )

    def connected(self, connection: Connection) -> None:
        super().connected(connection)
        self.subscribed(self._filters | set(self.session.filters))
        self._delivery.attach(connection)

    def disconnected(self) -> None:
        self._delivery.attach(None)

    def subscribed(self, filters: set[str]) -> None:
        self._filters = filters
        # At worst, a filter that is no longer wanted stays subscribed, and its messages are ignored.
        with contextlib.suppress(DiskTrouble):
            self.journal.commits.remember_subscriptions(filters)

    def turn_ended(self) -> None:
        super().turn_ended()
        self._delivery.pump()
