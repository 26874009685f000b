"""A worker: one of several processes that share the streams, with all that lasts kept in JetStream."""

import asyncio
import gc
import os
import secrets
import signal
import socket
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from sentinel.cluster import orders
from sentinel.cluster.crew import Crew
from sentinel.cluster.duty import together
from sentinel.cluster.layout import Layout
from sentinel.cluster.pulse import pulse
from sentinel.config.service import Settings
from sentinel.core.dates import with_dates
from sentinel.core.engine import Engine
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Action, Event, Measure
from sentinel.runtime.compiling import SWITCH_SECONDS
from sentinel.runtime.settings import state_folder
from sentinel.storage.folder import DiskTrouble, StateError, locked
from sentinel.storage.history import History
from sentinel.storage.nats.connection import connect
from sentinel.storage.nats.jetstream import JetStream, JetStreamError
from sentinel.tasks import end_tasks
from sentinel.telemetry.logs import log
from sentinel.web.server import serving

_HANDOVER_SECONDS, _CLOSING_SECONDS = 25, 2


class Worker:
    """A `Service` whose pipelines are the streams that it owns just now."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = state_folder(settings)
        self.history = History(self.folder, settings)
        # A restarted worker is another worker: it has none of what the last one had in memory.
        self.name = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self.stopping = asyncio.Event()
        self._crew: Crew | None = None
        self._starting = "connecting to NATS"

    @property
    def pipelines(self) -> Mapping[str, Pipeline]:
        owners = self._crew.owners if self._crew else {}
        return {name: owner.state.pipeline for name, owner in sorted(owners.items()) if owner.state}

    def problems(self) -> list[str]:
        if self._crew is None:
            return [self._starting]
        found = [
            self.stopping.is_set() and "stopping",
            not self._crew.layout.jet.available and "JetStream does not answer",
            *self._crew.problems(),
        ]
        return list(dict.fromkeys(each for each in found if each))

    def measures(self) -> Iterator[Measure]:
        available = self._crew is not None and self._crew.layout.jet.available
        yield Measure("cluster_jetstream_available", "Whether JetStream answers.", available)
        if self._crew:
            yield from self._crew.measures()
            yield from self.history.measures()

    def status(self) -> dict[str, Any]:
        connected = self._crew is not None and self._crew.broker_connected
        return {
            "broker": {"url": str(self.settings.broker.address), "connected": connected, "protocol": None},
            "worker": self.name,
            "limits": [with_dates(limit) for limit in self._crew.limits()] if self._crew else [],
            "warnings": self._crew.warnings() if self._crew else [],
            "cluster": self._crew.table() if self._crew else [],
        }

    async def act(self, action: Action, stream: str | None = None) -> list[Event]:
        """Raises `LookupError` if no owner knows the source."""
        if (crew := self._crew) is None:
            raise DiskTrouble("the worker is starting")
        names = [name for name in crew.streams() if stream in (None, name)]
        outcomes = await asyncio.gather(*(orders.send(crew.layout, name, action) for name in names))
        if not any(outcome.known for outcome in outcomes):
            raise LookupError(f"no stream has the source {action.source}")
        return [event for outcome in outcomes for event in outcome.events]

    async def run(self) -> None:
        """Until `stopping` is set. Raises `SettingsError` or `StateError`."""
        with locked(self.folder), self.history:
            async with serving(self, self.folder, self.history):
                log.info("starting", worker=self.name, streams=[each.key for each in self.settings.streams])
                client = await connect(self.settings.cluster, self.name)
                try:
                    crew = self._crew = await self._joined(Layout(JetStream(client), self.settings))
                    with pulse(self.settings.cluster, crew.board):
                        await together(crew.run(), self._watch(crew))
                except JetStreamError as error:
                    raise StateError(
                        f"JetStream refuses this worker ({error}): check its disks and limits"
                    ) from None
                finally:
                    self._crew = None
                    closing = asyncio.create_task(client.close())
                    await asyncio.wait([closing], timeout=_CLOSING_SECONDS)
                    await end_tasks([closing])
        log.info("stopped")

    def on_signal(self) -> None:
        if self._crew is None or self._crew.compiling or self.stopping.is_set():
            # JetStream holds all that matters, and the leases lapse by themselves.
            os._exit(0)
        log.info("stopping")
        self.stopping.set()

    async def _joined(self, layout: Layout) -> Crew:
        self._starting = "waiting for JetStream"
        await layout.open()
        host, port = self.settings.listen_address
        host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        crew = Crew(layout, self.name, f"http://{host}:{port}", [self.history.observe])
        crew.compiling = True
        await crew.join()
        return crew

    async def _watch(self, crew: Crew) -> None:
        for stream in self.settings.streams:
            await asyncio.to_thread(Engine(replace(stream, compile_at_start=True)).warm_up)
        gc.freeze()
        crew.compiling = False
        while not self.stopping.is_set():
            if crew.layout.jet.client.is_closed:
                raise StateError(f"NATS closed the connection for good ({crew.layout.jet.client.last_error})")
            await asyncio.sleep(0.1)
        crew.leaving = True
        await asyncio.sleep(_HANDOVER_SECONDS)
        raise StateError(
            "the streams could not be handed over in time: other workers will replay the journal"
        )


async def serve(settings: Settings) -> None:
    worker = Worker(settings)
    # A turn's messages outlive the default 700 allocations, and would be walked again and again.
    gc.set_threshold(50_000)
    sys.setswitchinterval(SWITCH_SECONDS)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, worker.on_signal)
    try:
        await worker.run()
    finally:
        # asyncio would cancel nats-py's own tasks just once, and then wait for them for ever.
        await end_tasks(asyncio.all_tasks() - {asyncio.current_task()})
