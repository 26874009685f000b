"""When to take a snapshot, and writing it while judging goes on."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from sentinel.config.service import Settings
from sentinel.records import Saved
from sentinel.storage.folder import DiskTrouble
from sentinel.storage.interface import Fenced, Journal, SnapshotStore
from sentinel.tasks import end_tasks
from sentinel.telemetry.logs import log

# A replay after a crash takes about this long at most, unless snapshots would then cost over 5%.
_REPLAY_SECONDS = 2.0
_JUDGING_PER_SNAPSHOT = 20
_RETRY_SECONDS = 2.0


class Checkpoints:
    """Call it between chunks only. A failure is logged and counted, and the journal covers for it."""

    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        store: SnapshotStore,
        capture: Callable[[], Awaitable[Saved]],
    ) -> None:
        self.store = store
        self.taken = self.failures = 0
        self.problem: str | None = None
        self.stored_at = time.time()
        # What the last snapshot took, and what a replay of the commits since would.
        self.seconds = self.replay_seconds = 0.0
        self._settings = settings
        self._journal = journal
        self._capture = capture
        self._tried_at = time.monotonic()
        self._writing: asyncio.Task[None] | None = None

    async def start_if_due(self) -> None:
        if self._writing is None or self._writing.done():
            await self.settle()
            if self._is_due():
                await self._start()

    async def take(self) -> bool:
        """Whether it is stored."""
        await self.settle()
        await self._start()
        await self.settle()
        return self.problem is None

    async def take_required(self, stopping: asyncio.Event) -> None:
        """Take one that holds what no replay would bring back. Nothing may be judged without it."""
        while not await self.take() and not stopping.is_set():  # noqa: ASYNC110
            await asyncio.sleep(_RETRY_SECONDS)

    async def settle(self) -> None:
        """Wait for the one that is being written. Raises `Fenced`."""
        if self._writing:
            await asyncio.shield(self._writing)
            self._writing = None

    async def abandon(self) -> None:
        writing, self._writing = self._writing, None
        await end_tasks([writing] if writing else [])

    def _is_due(self) -> bool:
        waited, affordable = time.monotonic() - self._tried_at, _JUDGING_PER_SNAPSHOT * self.seconds
        if self.problem:
            return waited >= max(_RETRY_SECONDS, affordable)
        return (
            self._journal.wants_snapshot
            or (self.store.damaged_count > 0 and not self.taken)
            or self.replay_seconds > max(_REPLAY_SECONDS, affordable)
            or (waited >= self._settings.snapshot_seconds and self._journal.moved)
        )

    async def _start(self) -> None:
        self._tried_at, self.replay_seconds = time.monotonic(), 0.0
        try:
            saved = await self._capture() | self._journal.bookmark()
        except Exception as error:
            self._note_failure(error)
        else:
            self._writing = asyncio.create_task(self._write(saved), name="snapshot")

    async def _write(self, saved: Saved) -> None:
        try:
            await self.store.write(saved)
            await self._journal.prune(saved)
        except Fenced:
            raise
        except Exception as error:
            self._note_failure(error)
        else:
            if self.problem:
                log.info("snapshot_recovered")
            self.taken += 1
            self.problem, self.stored_at = None, time.time()
        self.seconds = time.monotonic() - self._tried_at

    def _note_failure(self, error: Exception) -> None:
        self.failures += 1
        if self.problem is None:
            streams = [each.key for each in self._settings.streams]
            unforeseen = not isinstance(error, DiskTrouble)
            log.error("snapshot_failed", streams=streams, cause=str(error), exc_info=unforeseen)
        self.problem = str(error)
