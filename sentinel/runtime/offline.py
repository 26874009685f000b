"""A stopped daemon's state, opened with no broker."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from sentinel.config.service import Settings
from sentinel.runtime.judging_thread import JudgingThread
from sentinel.runtime.loop import ServiceLoop
from sentinel.storage.folder import locked
from sentinel.storage.local.journal import SqliteJournal


@contextlib.asynccontextmanager
async def opened(settings: Settings, folder: Path) -> AsyncIterator[tuple[ServiceLoop, SqliteJournal]]:
    """With all of the journal judged. Leaving takes no snapshot. Raises `StateError` or `DiskTrouble`."""
    with locked(folder), contextlib.closing(SqliteJournal(settings, folder)) as journal:
        loop = ServiceLoop(settings, journal, journal.snapshots, JudgingThread(), asyncio.Event())
        try:
            await loop.restore()
            await loop.catch_up()
            yield loop, journal
        finally:
            await loop.checkpoints.abandon()
