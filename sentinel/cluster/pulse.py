"""Keeps a worker's heartbeat going while one long step holds its event loop.

A tick of a very large fleet can outlast a lease. The next owner would replay that tick and lose the lease
too, and so on for ever. A process that is stopped or dead has no pulse, and one that hangs soon has none.
"""

import asyncio
import contextlib
import threading
import time
from collections.abc import Iterator

import nats.errors

from sentinel.cluster.board import Board
from sentinel.config.cluster import ClusterSettings
from sentinel.config.mistakes import SettingsError
from sentinel.storage.nats.connection import connect
from sentinel.tasks import end_tasks
from sentinel.telemetry.logs import log

_LONGEST_STEP_SECONDS = 120


@contextlib.contextmanager
def pulse(settings: ClusterSettings, board: Board) -> Iterator[None]:
    """Enter it on the event loop that it is to stand in for."""
    loop, answered, ended = asyncio.get_running_loop(), threading.Event(), threading.Event()

    def watch() -> None:
        while not ended.wait(board.beat_seconds):
            answered.clear()
            # The loop may have closed just now.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(answered.set)
            if not answered.wait(board.beat_seconds) and not ended.is_set():
                asyncio.run(_stand_in(settings, board, answered))
                answered.wait()

    threading.Thread(target=watch, name="pulse", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        answered.set()


async def _stand_in(settings: ClusterSettings, board: Board, answered: threading.Event) -> None:
    beating, started = asyncio.create_task(_keep_beating(settings, board)), time.monotonic()
    while not answered.is_set():
        if time.monotonic() - started > _LONGEST_STEP_SECONDS:
            log.error("worker_hangs", effect="others take its streams", fix="please report this as a bug")
            break
        await asyncio.sleep(board.beat_seconds / 5)
    await end_tasks([beating])


async def _keep_beating(settings: ClusterSettings, board: Board) -> None:
    with contextlib.suppress(SettingsError, nats.errors.Error, OSError):
        client = await connect(settings, board.worker, quietly=True)
        try:
            while True:
                await client.publish(*board.last_beat)
                await asyncio.sleep(board.beat_seconds)
        finally:
            await client.close()
