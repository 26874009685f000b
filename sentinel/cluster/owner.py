"""The owner of one stream. Each turn it reads the journal, commits, judges and publishes, in that order.

1. It claims the stream's commits, which fences out every earlier owner, and restores the state.
2. A commit says how far the journal is read, and where orders fall in it.
   Before it is stored, the next owner may place them elsewhere, and nobody has seen their effect.
3. The entries are judged, and publications wait in the outbox. Before that, a replay does the same.
4. A later commit says how far the broker has them. Before it, the next owner publishes them again.
5. A snapshot shortens the replay. Before its lease names it, the last one serves.
"""

import asyncio
import contextlib
import time
from collections import deque

import msgspec
from nats.aio.msg import Msg

from sentinel.cluster.archive import Archive
from sentinel.cluster.board import Board, Held, Progress
from sentinel.cluster.courier import Courier
from sentinel.cluster.duty import Duty, together
from sentinel.cluster.judging import Judging, JudgingFailed, announce_gap
from sentinel.cluster.layout import Layout
from sentinel.cluster.orders import Asked, Outcome, Request
from sentinel.cluster.reader import Reader
from sentinel.cluster.restoring import RETENTION, reading, record_commit, restore, wait_for_records
from sentinel.cluster.state import Commit, Mark, StreamState, interleaved
from sentinel.cluster.trail import Trail
from sentinel.pipeline.entries import Order
from sentinel.records import SECOND_NS, Action, Message, Saved
from sentinel.storage.nats.chain import Chain
from sentinel.storage.nats.jetstream import JetStreamError
from sentinel.tasks import end_tasks
from sentinel.telemetry.logs import log

_IDLE_SECONDS = 1.0
# Between turns, once caught up. Somebody may be waiting for an answer or a clean reading.
_PROMPT_SECONDS, _LEISURELY_SECONDS = 0.01, 0.2
# A replay takes about this long at most, unless snapshots would then cost over 5%.
_REPLAY_SECONDS, _JUDGING_PER_SNAPSHOT = 2.0, 20
_COMMIT_REPLAY_SECONDS = 0.005
_RETRY_DENIED_SECONDS = 30
_FAREWELL_SECONDS = 3.0
_MOST_ORDERS = 100


class Owner(Duty):
    def __init__(self, layout: Layout, board: Board, name: str, held: Held, judging: Judging) -> None:
        super().__init__(name)
        self.archive = Archive(layout, board, name, held)
        # None until it is restored.
        self.state: StreamState | None = None
        self.snapshots = self.snapshot_failures = 0
        self.snapshot_seconds = 0.0
        self._layout = layout
        self._board = board
        self._judging = judging
        self._chain = Chain(layout.jet, layout.commits, layout.subject("commits", name), held.revision)
        self._trail = Trail(layout, name)
        self._reader: Reader | None = None
        self._orders: deque[Asked] = deque(maxlen=_MOST_ORDERS)
        self._saving: asyncio.Task[None] | None = None
        self._saved_position = self._saved_number = self._recorded_delivery = 0
        self._saved_at = self._denied_at = time.monotonic()
        self._snapshot_problem: str | None = None
        self._latest_ns = 0

    @property
    def held(self) -> Held:
        return self.archive.held

    def problem(self) -> str | None:
        if self.state is None:
            return self.failure or f"restoring the stream {self.name}"
        return self._snapshot_problem or super().problem()

    def progress(self) -> Progress:
        if self.state is None or self._reader is None:
            return Progress()
        behind = self._reader.behind
        late_ns = max(self._board.now_ns - self._latest_ns, 0) if behind and self._latest_ns else 0
        state, judge = self.state, self.state.pipeline.engine.judge
        return Progress(
            behind,
            round(late_ns / SECOND_NS, 1),
            state.tally.gaps,
            state.tally.position,
            judge.quota.used,
            state.pipeline.last_message_ns,
            unproven=state.split and not state.has_findings(),
        )

    async def perform(self) -> None:
        while True:
            try:
                return await self._own()
            except JudgingFailed as failure:
                log.exception(
                    "judging_failed", stream=self.name, fix="restoring; please report this as a bug"
                )
                await self._trail.blame(failure.entries)
            finally:
                self.state = self.link = None
                if self._saving:
                    await end_tasks([self._saving])

    async def _own(self) -> None:
        layout = self._layout
        await self._chain.claim()
        self._judging.seconds = 0.0
        await self._trail.pick_up()
        state, unsaved = await restore(layout, self.name, self.archive, self._judging, self._trail)
        self._saving, self._saved_number = None, 0
        if unsaved:
            await self._snapshot(state, needed=True)
        await self._trail.erase()
        courier = Courier(layout, state, self._wake)
        orders = await layout.jet.client.subscribe(layout.subject("orders", self.name), cb=self._on_order)
        try:
            async with reading(layout, state) as self._reader:
                self.state, self.failure = state, None
                log.info("stream_taken", stream=self.name, messages=state.pipeline.messages)
                await together(
                    self._keep_judging(state, self._reader, courier), self._keep_publishing(state, courier)
                )
        finally:
            with contextlib.suppress(Exception):
                await orders.unsubscribe()

    async def _keep_publishing(self, state: StreamState, courier: Courier) -> None:
        """Any topic can make a stream, so such a stream connects only once it has something to publish."""
        if not state.settings.publish.enabled:
            return
        while state.split and not state.has_findings():  # noqa: ASYNC110 (a look costs less than a turn)
            await asyncio.sleep(_LEISURELY_SECONDS)
        self.link = courier
        await courier.keep_connected()

    async def _on_order(self, message: Msg) -> None:
        with contextlib.suppress(msgspec.DecodeError):
            self._orders.append(Asked(msgspec.json.decode(message.data, type=Request), message))
            self._wake()

    def _wake(self) -> None:
        if self._reader:
            self._reader.cursor.arrived.set()

    async def _keep_judging(self, state: StreamState, reader: Reader, courier: Courier) -> None:
        prompt = state.pipeline.settings.kind != "readings" or state.settings.publish.purify
        while not self.stopping.is_set():
            await self._turn(state, reader, courier)
            self._tend_snapshots(state, reader)
            while state.outbox.congested:  # noqa: ASYNC110 (it also ends by the clock)
                await asyncio.sleep(_PROMPT_SECONDS)
            if not (self._orders or reader.cursor.pending):
                await asyncio.sleep(_PROMPT_SECONDS if prompt else _LEISURELY_SECONDS)
            if not (self._orders or courier.unproven):
                await wait_for_records(reader, _IDLE_SECONDS)
        deadline = time.monotonic() + _FAREWELL_SECONDS
        while state.outbox.unanswered and courier.session.connection and time.monotonic() < deadline:
            record_commit(state.tally, await self._commit(state, courier, state.tally.position, [], []))
            state.outbox.pump(state.tally.number)
            await asyncio.sleep(_LEISURELY_SECONDS)
        await self._snapshot(state, needed=False)

    async def _turn(self, state: StreamState, reader: Reader, courier: Courier) -> None:
        tally = state.tally
        entries, up_to, gap = await reader.read()
        if gap:
            announce_gap(state, gap, RETENTION)
            tally.position = min(gap.last, entries[0][0] - 1) if entries else gap.last
            await self._snapshot(state, needed=True)
        asked = await self._next_order(state)
        marks: list[Mark] = [(up_to, Order(asked.request.action))] if asked else []
        outbox = state.outbox
        unrecorded = outbox.published != self._recorded_delivery and not outbox.unanswered
        if not (entries or marks or unrecorded or courier.unproven):
            tally.position = up_to
        else:
            commit = await self._commit(state, courier, up_to, marks, [asked.request.id] if asked else [])
            steps = interleaved(entries, marks)
            ordered = [steps.pop()] if asked else []
            await self._judging.apply(state, steps, commit.number)
            events = await self._judging.apply(state, ordered, commit.number)
            record_commit(tally, commit)
            if asked:
                action = asked.request.action
                log.info(
                    "action", verb=action.verb, source=action.source, fleet=action.fleet, stream=self.name
                )
                await asked.answer(Outcome(True, events))
        last = next((entry for _, entry in reversed(entries) if isinstance(entry, Message)), None)
        self._latest_ns = last.arrived_ns if last else 0
        if time.monotonic() - self._denied_at > _RETRY_DENIED_SECONDS:
            self._denied_at = time.monotonic()
            outbox.retry_denied()
        outbox.pump(tally.number)

    async def _commit(
        self, state: StreamState, courier: Courier, up_to: int, marks: list[Mark], order_ids: list[str]
    ) -> Commit:
        """Raises `Fenced`."""
        number, connection, published = state.tally.number, courier.unproven, state.outbox.published
        commit = Commit(number + 1, up_to, state.outbox.delivered(number), marks, order_ids)
        await self._chain.append(msgspec.msgpack.encode(commit))
        self._judging.seconds += _COMMIT_REPLAY_SECONDS
        self._recorded_delivery = published
        courier.prove(connection)
        return commit

    async def _next_order(self, state: StreamState) -> Asked | None:
        """Answer at once those that need no commit."""
        while self._orders:
            asked = self._orders.popleft()
            repeated = asked.request.id in state.tally.order_ids
            if not repeated and _knows(state, asked.request.action):
                return asked
            await asked.answer(Outcome(repeated))
        return None

    def _tend_snapshots(self, state: StreamState, reader: Reader) -> None:
        if self._saving and not self._saving.done():
            return
        if self._saving:
            self._saving.result()
        tally, span, waited = state.tally, reader.span, time.monotonic() - self._saved_at
        # Retention must not pass the snapshot of an owner that keeps up.
        filling = span.first > 1 or span.bytes > self._layout.settings.cluster.retention_megabytes * 1e6 / 2
        endangered = filling and self._saved_position < (span.first + span.last) // 2 <= tally.position
        moved = (tally.position, tally.number) != (self._saved_position, self._saved_number)
        due = (
            self._judging.seconds > max(_REPLAY_SECONDS, _JUDGING_PER_SNAPSHOT * self.snapshot_seconds)
            or (moved and waited >= self._layout.settings.snapshot_seconds)
            or ((endangered or self._snapshot_problem) and waited >= _REPLAY_SECONDS)
        )
        self._saving = (
            asyncio.create_task(self._store(*self._capture(state)), name="snapshot") if due else None
        )

    async def _snapshot(self, state: StreamState, *, needed: bool) -> None:
        """One that is `needed` holds what no replay would bring back, so nothing goes on without it."""
        if self._saving:
            await self._saving
        await self._store(*self._capture(state))
        while needed and self._snapshot_problem:
            self.failure = self._snapshot_problem
            await asyncio.sleep(_REPLAY_SECONDS)
            await self._store(*self._capture(state))
        self.failure = None

    def _capture(self, state: StreamState) -> tuple[Saved, int]:
        self._judging.seconds, self._saved_at = 0.0, time.monotonic()
        self._saved_position, self._saved_number = state.tally.position, state.tally.number
        return state.save(), self._chain.sequence

    async def _store(self, saved: Saved, commit_sequence: int) -> None:
        try:
            await self.archive.write(saved, commit_sequence)
        except JetStreamError as error:
            self.snapshot_failures += 1
            if self._snapshot_problem is None:
                log.error(
                    "snapshot_failed", stream=self.name, cause=str(error), fix="give JetStream more room"
                )
            self._snapshot_problem = f"cannot save the stream {self.name}: {error}"
        else:
            self.snapshots += 1
            self._snapshot_problem = None
        self.snapshot_seconds = time.monotonic() - self._saved_at


def _knows(state: StreamState, action: Action) -> bool:
    tables = state.pipeline.engine.judge.tables
    return any(
        action.source in table.rows for fleet, table in tables.items() if action.fleet in (None, fleet)
    )
