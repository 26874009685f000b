"""The one thread of a process in which pipelines change, so that no step holds up the event loop."""

import asyncio
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.runtime.compiling import warm_up
from sentinel.tasks import Result, in_thread

_LONGEST_STEP_SECONDS = 120


class JudgingThread:
    def __init__(self) -> None:
        # Held while the thread works. Whoever reads a pipeline on the event loop holds it too.
        self.lock = asyncio.Lock()
        # Held from the note before a replayed step to the note after it, so that no other stream's entry
        # can kill the process meanwhile. Readers do not wait for it, since a note may wait for JetStream.
        self.turn = asyncio.Lock()
        self._executor = ThreadPoolExecutor(1, "judging")
        self._busy_since: float | None = None
        self._compiled: set[str] = set()

    @property
    def stuck(self) -> bool:
        return self._busy_since is not None and time.monotonic() - self._busy_since > _LONGEST_STEP_SECONDS

    async def run(self, work: Callable[[], Result]) -> Result:
        async with self.lock:
            self._busy_since = time.monotonic()
            try:
                return await in_thread(work, self._executor)
            finally:
                self._busy_since = None

    async def compile(self, streams: Iterable[StreamSettings]) -> None:
        """Outside the lock, since it can take minutes and touches no pipeline."""
        if due := [each for each in streams if each.kind not in self._compiled]:
            await in_thread(lambda: warm_up(Engine(replace(each, compile_at_start=True)) for each in due))
            self._compiled.update(each.kind for each in due)
