"""A worker: one of several processes that share the streams, with all that lasts kept in JetStream."""

import asyncio
import gc
import secrets
import signal
import socket
from collections.abc import Iterator, Mapping
from typing import Any

from sentinel.cluster import orders
from sentinel.cluster.coordinator import Coordinator
from sentinel.config.service import Settings
from sentinel.core.dates import with_dates
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Action, Measure
from sentinel.runtime.process import Process
from sentinel.storage.folder import DiskTrouble, StateError
from sentinel.storage.nats.connection import connect
from sentinel.storage.nats.jetstream import JetStream, JetStreamError
from sentinel.storage.nats.namespace import Namespace
from sentinel.tasks import end_tasks, together
from sentinel.telemetry.logs import log

_HANDOVER_SECONDS, _CLOSING_SECONDS = 25, 2


class Worker(Process):
    """Its pipelines are the streams that it owns just now."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # A restarted worker is another worker: it has none of what the last one had in memory.
        self.name = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self._coordinator: Coordinator | None = None
        self._waiting_for = "connecting to NATS"

    @property
    def starting(self) -> bool:
        return self._coordinator is None or self._coordinator.compiling

    @property
    def pipelines(self) -> Mapping[str, Pipeline]:
        owners = self._coordinator.owners if self._coordinator else {}
        return {name: owner.pipeline for name, owner in sorted(owners.items()) if owner.pipeline}

    def problems(self) -> list[str]:
        if self._coordinator is None:
            return [self._waiting_for]
        found = [
            self.stopping.is_set() and "stopping",
            not self._coordinator.namespace.jet.available and "JetStream does not answer",
            *self._coordinator.problems(),
        ]
        return list(dict.fromkeys(each for each in found if each))

    def measures(self) -> Iterator[Measure]:
        available = self._coordinator is not None and self._coordinator.namespace.jet.available
        yield Measure("cluster_jetstream_available", "Whether JetStream answers.", available)
        if self._coordinator:
            yield from self._coordinator.measures()
            yield from self.history.measures()

    def status(self) -> dict[str, Any]:
        connected = self._coordinator is not None and all(
            each.connection for each in self._coordinator.sessions
        )
        return {
            "broker": {"url": str(self.settings.broker.address), "connected": connected, "protocol": None},
            "worker": self.name,
            "limits": [with_dates(limit) for limit in self._coordinator.limits()]
            if self._coordinator
            else [],
            "warnings": self._coordinator.warnings() if self._coordinator else [],
            "cluster": self._coordinator.stream_owners() if self._coordinator else [],
        }

    async def act(self, action: Action, stream: str | None = None) -> None:
        """Raises `LookupError` if no owner knows the source."""
        if (coordinator := self._coordinator) is None:
            raise DiskTrouble("the worker is starting")
        names = [name for name in coordinator.streams() if stream in (None, name)]
        outcomes = await asyncio.gather(*(orders.send(coordinator.namespace, name, action) for name in names))
        if not any(outcome.known for outcome in outcomes):
            raise LookupError(f"no stream has the source {action.source}")

    async def work(self) -> None:
        log.info("starting", worker=self.name, streams=[each.key for each in self.settings.streams])
        client = await connect(self.settings.cluster, self.name)
        try:
            coordinator = self._coordinator = await self._joined(Namespace(JetStream(client), self.settings))
            await together(coordinator.run(), self._watch(coordinator))
        except JetStreamError as error:
            raise StateError(f"JetStream refuses this worker ({error}): check its disks and limits") from None
        finally:
            self._coordinator = None
            closing = asyncio.create_task(client.close())
            await asyncio.wait([closing], timeout=_CLOSING_SECONDS)
            await end_tasks([closing])

    async def _joined(self, namespace: Namespace) -> Coordinator:
        self._waiting_for = "waiting for JetStream"
        await namespace.open()
        url = self.settings.own_url(socket.gethostname())
        coordinator = Coordinator(namespace, self.name, url, self.thread, [self.history.observe])
        coordinator.compiling = True
        await coordinator.join()
        return coordinator

    async def _watch(self, coordinator: Coordinator) -> None:
        await self.thread.compile(self.settings.streams)
        gc.freeze()
        coordinator.compiling = False
        while not self.stopping.is_set():
            if coordinator.namespace.jet.client.is_closed:
                raise StateError(
                    f"NATS closed the connection for good ({coordinator.namespace.jet.client.last_error})"
                )
            await asyncio.sleep(0.1)
        coordinator.leaving = True
        await asyncio.sleep(_HANDOVER_SECONDS)
        raise StateError(
            "the streams could not be handed over in time: other workers will replay the journal"
        )


async def serve(settings: Settings) -> None:
    await Worker(settings).serve(signal.SIGINT, signal.SIGTERM)
