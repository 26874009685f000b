"""What metrics and HTTP need from whatever runs the pipelines: the daemon, or a worker."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from sentinel.config.service import Settings
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Action, Event, Measure


class Service(Protocol):
    """Call it on its event loop only. A pipeline may be replaced, so hold none across an `await`."""

    settings: Settings

    @property
    def pipelines(self) -> Mapping[str, Pipeline]:
        """By stream. Empty until the state is restored."""

    def problems(self) -> list[str]:
        """Why it is not ready, a sentence each."""

    def measures(self) -> Iterable[Measure]:
        """Its own metrics, apart from the pipelines'."""

    def status(self) -> dict[str, Any]:
        """Its own part of `/api/v1/status`, as JSON values that hold no secret."""

    async def act(self, action: Action, stream: str | None = None) -> list[Event]:
        """Journal, log and carry out an order, in one stream or in all. Raises `DiskTrouble`."""
