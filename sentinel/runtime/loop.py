"""The service loop: read the journal, judge, publish and take snapshots. A replay takes the same steps.

The daemon runs one for all its streams, and a worker one for each stream that it owns. A crash may come
before any step:

1. The receiver makes entries durable. Before it, the broker still has the messages.
2. It acknowledges them. Before it, the broker sends them again and their receipts are known.
3. The loop reads them back and judges them, into the outbox. Before it, a replay does the same.
4. The outbox publishes, and a later commit records how far it got. Before it, a replay publishes again.
5. A snapshot is stored. Before it, the last one serves.
6. The commits that even the snapshot before it holds are dropped. Before it, the next snapshot drops them.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Coroutine, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from sentinel.config.remembered import recalled, remembered
from sentinel.config.service import Settings
from sentinel.notify.notifier import Notifier
from sentinel.pipeline.entries import in_steps
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Message, Saved
from sentinel.runtime.checkpoints import Checkpoints
from sentinel.runtime.delivery import Delivery
from sentinel.runtime.judging_thread import JudgingThread
from sentinel.runtime.poison_tracker import PoisonTracker
from sentinel.runtime.state import JudgingFailed, Observer, RuntimeState
from sentinel.storage.interface import Chunk, Journal, Placed, SnapshotStore
from sentinel.tasks import together
from sentinel.telemetry.logs import log

# A batch is as large as can be judged in this time, so that answers and scrapes never wait long.
_BATCH_SECONDS = 0.025
_SMALLEST_BATCH, _LARGEST_BATCH = 128, 4096
_POLL_SECONDS = 0.002
# While the input takes all the time that there is, a batch is still judged this often.
_LONGEST_PAUSE_SECONDS = 0.5


class ServiceLoop:
    """Call `restore`, then `run`, and at the end `checkpoints.abandon`."""

    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        snapshots: SnapshotStore,
        thread: JudgingThread,
        stopping: asyncio.Event,
        observers: Sequence[Observer] = (),
        notifier: Notifier | None = None,
    ) -> None:
        self.settings = settings
        self.journal = journal
        # With no stream, since making a pipeline can take seconds of imports.
        self.state = RuntimeState(replace(settings, streams=()), journal.instance)
        self.restored = False
        self.delivery = Delivery(journal, thread)
        self.checkpoints = Checkpoints(settings, journal, snapshots, self._capture)
        self.notifier = notifier
        self._thread, self._stopping = thread, stopping
        self._observers = [*observers, notifier.observe] if notifier else observers
        # The streams that the ledger of notifications has kept up with, as the next snapshot will say.
        self.watched: list[str] = []
        # Whether the snapshot has others, as when one was taught from history.
        self._unwatched = False
        self._poison = PoisonTracker(journal)
        self._batch = _SMALLEST_BATCH
        self._orders_waiting = 0

    @property
    def pipelines(self) -> Mapping[str, Pipeline]:
        """Empty during a restore, when their counts would seem to go backwards."""
        return self.state.pipelines if self.restored else {}

    def warnings(self) -> Iterator[str]:
        """What the broker or a notification's service does not take."""
        yield from self.delivery.outbox.warnings()
        yield from self.notifier.warnings() if self.notifier else ()

    async def restore(self) -> None:
        await self._poison.load()
        if self.notifier:
            await self.notifier.load()
        await self._restore()
        await self._review()
        if self._unwatched:
            await self.checkpoints.take()

    async def run(self) -> None:
        """Until `stopping` is set."""
        while not self._stopping.is_set():
            if self.delivery.holds_up_judging(urgent=self._orders_waiting > 0):
                await asyncio.sleep(_POLL_SECONDS if self.delivery.connection else 0.1)
                await self._maintain()
                continue
            judged = await self._advance()
            await self._maintain()
            if judged:
                await self._yield_to_input()
            await (asyncio.sleep(5 * _POLL_SECONDS) if self.delivery.refreshing else self.journal.wait())

    async def notifying(self, main: Coroutine[Any, Any, None]) -> None:
        """Send notifications while `main` runs, and for a moment after. Call it once restored."""

        async def to_the_end(notifier: Notifier) -> None:
            await main
            await notifier.finish()

        await (together(to_the_end(self.notifier), self.notifier.run()) if self.notifier else main)

    async def catch_up(self, seconds: float = math.inf) -> None:
        """Judge what is journaled, waiting for no broker. Not while `run` runs."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and await self._advance():
            pass

    async def carry_out(self, commit: Awaitable[int]) -> None:
        """Wait for an order to be journaled under a number, and then judged."""
        self._orders_waiting += 1
        try:
            number = await commit
            while self.journal.judged < number or not self.restored:  # noqa: ASYNC110
                await asyncio.sleep(5 * _POLL_SECONDS)
        finally:
            self._orders_waiting -= 1

    async def _maintain(self) -> None:
        await self.checkpoints.start_if_due()
        await self.delivery.maintain()
        if self.notifier and self.notifier.review_due:
            await self._review()

    async def _review(self) -> None:
        """No verdict depends on a notification, so a failure here stops nothing."""
        if self.notifier:
            pipelines, now_ns = None if self.journal.replaying else self.state.pipelines, time.time_ns()
            try:
                review = await self._thread.run(partial(self.notifier.review, pipelines, now_ns))
            except Exception:
                log.exception("review_failed", effect="a notification may be missing")
            else:
                self.notifier.accept(review, now_ns)

    async def _advance(self) -> bool:
        """Whether there was a chunk."""
        try:
            return await self._judge_next()
        except JudgingFailed:
            pass
        # Outside the handler, whose traceback would keep the ruined state in memory.
        await self._restore()
        return True

    async def _restore(self) -> None:
        self.restored = False
        self.delivery.suspend()
        while not self.restored:
            await self._load()
            with contextlib.suppress(JudgingFailed):
                await self._replay()
                self.restored = True
        self.delivery.resume(self.state.retained)

    async def _load(self) -> None:
        await self.checkpoints.settle()
        # Two states at once could take more memory than there is.
        self.state.pipelines = {}
        saved = await self.checkpoints.store.read()
        if self.notifier:
            watched = saved.get("watched", []) if saved else []
            self._unwatched = saved is not None and len(watched) < len(saved["streams"])
            await self.notifier.keep_only(watched)
        await self.journal.rewind(saved)
        if not self.journal.replaying:
            await self._poison.clear()
        await self._thread.compile(each for each in self.settings.streams if each.compile_at_start)
        self.state = await self._thread.run(
            partial(RuntimeState, self.settings, self.journal.instance, saved)
        )
        self.delivery.load(saved["outbox"] if saved else None)
        self.checkpoints.replay_seconds = 0.0

    async def _replay(self) -> None:
        """Nothing is published meanwhile, so once the outbox is filling up the rest is left to `run`."""
        journal, start, current = self.journal, self.journal.judged, remembered(self.settings)
        while journal.replaying and not self._stopping.is_set():
            if self.delivery.outbox.filling and remembered(self.state.settings) == current:
                break
            await self._judge_next()
        if self.checkpoints.replay_seconds:
            log.info("journal_replayed", streams=list(self.state.pipelines), commits=journal.judged - start)

    async def _judge_next(self) -> bool:
        """Raises `JudgingFailed`."""
        if (chunk := await self.journal.read(self._batch)) is None:
            return False
        state, set_aside = self.state, self.state.set_aside
        for gap in chunk.gaps:
            # It is news even if the commits are not.
            number = max(chunk.first, self.journal.delivered + 1)
            await self.delivery.add(number, await self._thread.run(partial(state.pass_gap, gap)))
        for stream, entries in chunk.entries.items():
            await self._judge(chunk, stream, entries)
        if chunk.settings:
            settings = recalled(chunk.settings, self.settings)
            changes = await self._thread.run(partial(state.change_settings, settings, chunk.clock_ns))
            await self.delivery.add(chunk.first, changes)
            self.delivery.note_settings(settings)
        self.journal.mark_judged()
        self.checkpoints.replay_seconds += chunk.fetch_seconds
        self.delivery.pump()
        if chunk.gaps or chunk.settings or state.set_aside > set_aside:
            await self.checkpoints.take_required(self._stopping)
        if chunk.replayed and not self.journal.replaying and not self._stopping.is_set():
            await self._poison.clear()
        return True

    async def _judge(self, chunk: Chunk, stream: str, entries: list[Placed]) -> None:
        """After one entry has failed alone, the other suspects are tried too, to spare a restore for each."""
        if (pipeline := self.state.pipelines.get(stream)) is None:
            log.error("entry_set_aside", stream=stream, count=len(entries), cause="its settings are lost")
            self.state.set_aside += len(entries)
            return
        if pipeline.has_state or any(type(entry) is Message for _, entry in entries):
            await self._thread.compile([pipeline.settings])
        poison, start, failed = self._poison, 0, False
        while start < len(entries) and (not failed or poison.is_suspect(entries[start])):
            some = poison.cut(self._batch_from(entries, start))
            start += len(some)
            if poison.skips(stream, some):
                self.state.set_aside += 1
                await self.journal.keep_for_report(stream, some[0][1])
                continue
            try:
                await self._apply(chunk, stream, some, sound=not failed)
            except JudgingFailed:
                # Before any wait, so that no reader sees the ruined state.
                self.restored = False
                await poison.blame(stream, some, replayed=chunk.replayed)
                if len(some) > 1 or not chunk.replayed:
                    raise
                failed = True
        if failed:
            raise JudgingFailed

    def _batch_from(self, entries: list[Placed], start: int) -> list[Placed]:
        """A small remainder goes with the batch before it."""
        last = len(entries) - start < 2 * self._batch
        some = entries[start : None if last else start + self._batch]
        return some[: len(next(in_steps([entry for _, entry in some])))]

    async def _apply(self, chunk: Chunk, stream: str, some: list[Placed], *, sound: bool) -> None:
        """Unless the state is `sound`, nobody hears what comes of it."""
        entries, observers = [entry for _, entry in some], self._observers if sound else ()
        work = partial(self.state.apply, stream, entries, observers, replayed=chunk.replayed)
        noting = self._poison.noting(stream, some) if chunk.replayed else contextlib.nullcontext()
        async with self._thread.turn, noting:
            publications, seconds = await self._thread.run(work)
        if sound:
            await self.delivery.add(chunk.first, publications)
        self.checkpoints.replay_seconds += seconds
        if len(some) >= self._batch // 2:
            fitting = len(some) * _BATCH_SECONDS / max(seconds, 1e-6)
            self._batch = int(min(max((self._batch + fitting) / 2, _SMALLEST_BATCH), _LARGEST_BATCH))

    async def _capture(self) -> Saved:
        saved = await self._thread.run(self.state.save) | {"outbox": await self.delivery.save()}
        if self.notifier:
            # No replay will bring back the events that this snapshot covers.
            await self._review()
            await self.notifier.save()
            self.watched = list(self.state.pipelines)
        return saved | {"watched": self.watched}

    async def _yield_to_input(self) -> None:
        """The broker's queue is short and the journal's is long, so receiving comes first."""
        deadline, connection = time.monotonic() + _LONGEST_PAUSE_SECONDS, self.delivery.connection
        if connection and not connection.v5:
            # Its messages come only in answer to acknowledgements, which take a few turns of the loop.
            await asyncio.sleep(3 * _POLL_SECONDS)
        while connection and connection.behind and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
