"""What a worker does while it holds a lease: own a stream, or take messages in."""

import asyncio
from abc import ABC, abstractmethod

from sentinel.cluster.broker_client import BrokerClient
from sentinel.cluster.leases import HeldLease
from sentinel.storage.folder import StateError
from sentinel.storage.nats.jetstream import JetStreamError
from sentinel.telemetry.logs import log

_RETRY_SECONDS = 3
_REFUSAL = "JetStream refuses a write"


class LeaseTask(ABC):
    def __init__(self, held: HeldLease) -> None:
        self.held, self.name = held, held.name
        self.stopping = asyncio.Event()
        self.client: BrokerClient | None = None
        self.failure: str | None = None

    @abstractmethod
    async def perform(self) -> None:
        """Return once `stopping` is set and all is ready for the next holder. Raises `Fenced`."""

    @property
    def refused(self) -> bool:
        return self.failure is not None and self.failure.startswith(_REFUSAL)

    def problem(self) -> str | None:
        """Why it is not working, in a sentence."""
        return self.failure or (self.client.session.problem if self.client else None)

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
