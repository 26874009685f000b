"""A stopped daemon's state, opened with no broker. The caller holds the folder's lock."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from sentinel.config.service import Settings
from sentinel.runtime.judging_thread import JudgingThread
from sentinel.runtime.loop import ServiceLoop
from sentinel.storage.folder import DiskTrouble, StateError
from sentinel.storage.local.backup import copy_stopped
from sentinel.storage.local.journal import SqliteJournal


@contextlib.asynccontextmanager
async def opened(settings: Settings, folder: Path) -> AsyncIterator[tuple[ServiceLoop, SqliteJournal]]:
    """With all of the journal judged. Leaving takes no snapshot. Raises `StateError` or `DiskTrouble`."""
    with contextlib.closing(SqliteJournal(settings, folder)) as journal:
        loop = ServiceLoop(settings, journal, journal.snapshots, JudgingThread(), asyncio.Event())
        try:
            await loop.restore()
            await loop.catch_up()
            yield loop, journal
        finally:
            await loop.checkpoints.abandon()


@contextlib.asynccontextmanager
async def opened_copy(settings: Settings, folder: Path) -> AsyncIterator[tuple[ServiceLoop, SqliteJournal]]:
    """As `opened`, but the folder stays as it is. Raises `StateError`.

    Merely opening a folder marks it with today's format, and may add commits and snapshots.
    """
    async with contextlib.AsyncExitStack() as stack:
        copy = stack.enter_context(tempfile.TemporaryDirectory(prefix="sentinel-copy-of-state-"))
        try:
            copy_stopped(folder, Path(copy))
            state = await stack.enter_async_context(opened(settings, Path(copy)))
        except (OSError, DiskTrouble) as error:
            fix = "run as the folder's owner, with room in TMPDIR"
            raise StateError(f"cannot make a working copy of {folder} ({error}): {fix}") from None
        except StateError as error:
            # What it says to mend is in the folder itself.
            raise StateError(str(error).replace(copy, str(folder))) from None
        yield state
