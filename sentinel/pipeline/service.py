"""What metrics and HTTP need from whatever runs the pipelines: the daemon, or a worker."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from sentinel.config.service import Settings
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Action, Measure


class Service(Protocol):
    """Call it on its event loop only."""

    settings: Settings
    # Another thread changes the pipelines and replaces them. Hold this to read one, and keep none after it.
    pipelines_lock: asyncio.Lock

    @property
    def stuck(self) -> bool:
        """Whether one step of judging has lasted so long that it will probably never end."""

    @property
    def pipelines(self) -> Mapping[str, Pipeline]:
        """By stream. Empty until the state is restored."""

    def problems(self) -> list[str]:
        """Why it is not ready, a sentence each."""

    def measures(self) -> Iterable[Measure]:
        """Its own metrics, apart from the pipelines'."""

    def status(self) -> dict[str, Any]:
        """Its own part of `/api/v1/status`, as JSON values that hold no secret."""

    async def act(self, action: Action, stream: str | None = None) -> None:
        """Journal, log and carry out an order, in one stream or in all. Raises `DiskTrouble`."""
