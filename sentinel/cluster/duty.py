"""What a worker does while it holds a lease: own a stream, or take messages in."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any

from sentinel.cluster.board import Held
from sentinel.cluster.link import Link
from sentinel.storage.folder import StateError
from sentinel.storage.nats.jetstream import JetStreamError
from sentinel.tasks import end_tasks
from sentinel.telemetry.logs import log

_RETRY_SECONDS = 3
_REFUSAL = "JetStream refuses a write"


async def together(main: Coroutine[Any, Any, None], *helpers: Coroutine[Any, Any, None]) -> None:
    """Run until `main` returns or any of them raises."""
    tasks = [asyncio.create_task(each) for each in (main, *helpers)]
    try:
        while not tasks[0].done():
            running = [task for task in tasks if not task.done()]
            for task in (await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
    finally:
        await end_tasks(tasks)


class Duty(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.stopping = asyncio.Event()
        self.link: Link | None = None
        self.failure: str | None = None

    @property
    @abstractmethod
    def held(self) -> Held:
        """The lease as this worker last wrote it."""

    @abstractmethod
    async def perform(self) -> None:
        """Return once `stopping` is set and all is ready for the next holder. Raises `Fenced`."""

    @property
    def refused(self) -> bool:
        return self.failure is not None and self.failure.startswith(_REFUSAL)

    def problem(self) -> str | None:
        """Why it is not working, in a sentence."""
        return self.failure or (self.link.session.problem if self.link else None)

    async def run(self) -> None:
        """`perform`, again and again while JetStream has no room or the state cannot be used."""
        while not self.stopping.is_set():
            try:
                await self.perform()
            except (JetStreamError, StateError) as error:
                cause = str(error) if isinstance(error, StateError) else f"{_REFUSAL}: {error}"
                if cause != self.failure:
                    log.error("stream_stopped", stream=self.name.lstrip("\0"), cause=cause, retrying=True)
                self.failure = cause
                await asyncio.sleep(_RETRY_SECONDS)
