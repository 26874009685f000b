"""One service loop's notifications: reviews of its streams, a queue for each service, and their ledger.

The ledger holds what has been told and what waits to be sent. It is stored apart from the snapshots, since it
must never go back in time. A crash may come before any step:

1. A review makes a message. Before the next step, the first review after the replay makes it again.
2. The ledger is stored, with the message waiting for each service.
3. A service takes it. Before the next step, it is sent to that service a second time.
4. The ledger is stored without it.
"""

import asyncio
import time
import zlib
from collections.abc import Collection, Iterator, Mapping

import msgspec

from sentinel.config.service import Settings
from sentinel.core.engine import Engine
from sentinel.notify.digest import WEEK_NS, digest, next_digest_ns, tally
from sentinel.notify.queue import Queue, Waiting
from sentinel.notify.services import services_of
from sentinel.notify.watch import Watch
from sentinel.notify.wording import Notification, alarm, page_address, recovery
from sentinel.pipeline.stream import Pipeline, Step
from sentinel.records import DAY_NS, Measure
from sentinel.storage.folder import DiskTrouble
from sentinel.storage.interface import LedgerStore
from sentinel.tasks import in_thread, together
from sentinel.telemetry.logs import log

_LONGEST_INTERVAL_SECONDS = 2.0
# In a large outage reviews come less often, so that they take this share of the time at most.
_SHARE_OF_TIME = 0.05
_SHUTDOWN_SECONDS = 3.0
# Messages may be left from before notifications were last turned off.
_STALE_NS = 30 * DAY_NS


class _Ledger(msgspec.Struct):
    # Encoded apart, because they change in the judging thread.
    watches: bytes
    # By service.
    waiting: dict[str, list[Waiting]]


class Review(msgspec.Struct):
    notifications: list[Notification]
    watches: bytes
    changed: bool


class Notifier:
    """`observe` and `review` belong in the judging thread, and the rest on the event loop."""

    def __init__(self, settings: Settings, store: LedgerStore) -> None:
        self._settings, self._page, self._store = settings.notify, page_address(settings), store
        self._queues = [Queue(service, self._page) for service in services_of(settings.notify)]
        self._watches: dict[str, Watch] = {}
        self._encoded, self._essence = msgspec.msgpack.encode({}), b""
        self._review_at = 0.0
        self._unwritable = False
        self._changed, self._saving = asyncio.Event(), asyncio.Lock()

    @property
    def review_due(self) -> bool:
        return time.monotonic() >= self._review_at

    async def load(self) -> None:
        """A damaged ledger costs the messages that waited, and stops nothing."""
        try:
            if (stored := await self._store.read()) is None:
                return
            ledger = msgspec.msgpack.decode(zlib.decompress(stored), type=_Ledger)
            self._watches = msgspec.msgpack.decode(ledger.watches, type=dict[str, Watch])
        except (zlib.error, msgspec.DecodeError, DiskTrouble):
            log.error("notifications_damaged", effect="messages that were waiting are lost")
            return
        self._encoded = ledger.watches
        for queue in self._queues:
            queue.waiting = []
            waiting = ledger.waiting.get(queue.service.name, [])
            queue.add([each for each in waiting if time.time_ns() - each[0] < _STALE_NS])

    async def keep_only(self, watched: Collection[str]) -> None:
        """The other streams have changed unwatched, so all that they hold is the past."""
        if self._watches.keys() - watched:
            self._watches = {name: each for name, each in self._watches.items() if name in watched}
            self._encoded = msgspec.msgpack.encode(self._watches)
            await self.save()

    def observe(self, pipeline: Pipeline, step: Step, replayed: bool) -> None:
        if watch := self._watches.get(pipeline.name):
            watch.note(pipeline.engine, step.events, self._settings, replayed=replayed)

    def review(self, pipelines: Mapping[str, Pipeline] | None, now_ns: int) -> Review:
        """Give no pipelines during a replay, when they are behind what has been told."""
        interval = min(self._settings.gather_seconds / 4, _LONGEST_INTERVAL_SECONDS)
        self._review_at = time.monotonic() + interval
        started, notifications = time.thread_time(), list[Notification]()
        if pipelines is not None:
            self._watches = {
                name: self._watches.get(name) or Watch.begin(each.engine) for name, each in pipelines.items()
            }
            for name, watch in self._watches.items():
                notifications += self._news(watch, pipelines[name].engine, now_ns)
        # The other fields move all the time, and may be a little behind.
        essence = [(name, each.cases, each.announced, each.digest_ns) for name, each in self._watches.items()]
        before, self._essence = self._essence, msgspec.msgpack.encode(essence)
        review = Review(notifications, msgspec.msgpack.encode(self._watches), self._essence != before)
        self._review_at += (time.thread_time() - started) / _SHARE_OF_TIME
        return review

    def accept(self, review: Review, now_ns: int) -> None:
        self._encoded = review.watches
        for queue in self._queues:
            queue.add([(now_ns, each) for each in review.notifications])
        if review.changed:
            self._changed.set()

    async def run(self) -> None:
        """For ever. Raises `Fenced`."""
        await together(self._keep_saving(), *(queue.keep_sending(self.save) for queue in self._queues))

    async def finish(self) -> None:
        """Wait a few seconds at most for `run` to send what waits."""
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        for queue in self._queues:
            await queue.finish(deadline)
        await self.save()

    async def save(self) -> None:
        """On a full disk messages still go out, since one that is repeated is better than none."""
        async with self._saving:
            self._changed.clear()
            waiting = {queue.service.name: queue.waiting for queue in self._queues}
            ledger = msgspec.msgpack.encode(_Ledger(self._encoded, waiting))
            try:
                # zlib's checksum is what finds damage.
                await self._store.write(await in_thread(lambda: zlib.compress(ledger, 1)))
            except DiskTrouble as error:
                if not self._unwritable:
                    log.error("notifications_unsaved", cause=str(error), effect="a restart may repeat some")
                self._unwritable = True
            else:
                self._unwritable = False

    def warnings(self) -> Iterator[str]:
        for queue in self._queues:
            if queue.problem:
                yield f"Notifications by {queue.service.name} are failing: {queue.problem}."

    def measures(self) -> Iterator[Measure]:
        about = "Troubles that notifications keep track of."
        yield Measure("notification_cases", about, sum(len(each.cases) for each in self._watches.values()))
        for queue in self._queues:
            yield from queue.measures()

    async def _keep_saving(self) -> None:
        while await self._changed.wait():
            await self.save()

    def _news(self, watch: Watch, engine: Engine, now_ns: int) -> Iterator[Notification]:
        news = watch.review(engine, self._settings, now_ns)
        if news.recoveries and self._settings.recoveries:
            yield recovery(engine, news.recoveries, news.remaining, self._page)
        if news.alarms:
            yield alarm(engine, news.alarms, self._page)
        # Otherwise it is the first, or the clock has been wrong.
        planned = 0 < watch.digest_ns <= now_ns + WEEK_NS + DAY_NS
        if planned and now_ns < watch.digest_ns:
            return
        on_time = planned and now_ns < watch.digest_ns + DAY_NS
        if on_time and self._settings.digest and engine.judge.quota.used:
            yield digest(engine, watch, self._page)
        watch.digest_ns, watch.tally = next_digest_ns(now_ns), tally(engine, now_ns)
