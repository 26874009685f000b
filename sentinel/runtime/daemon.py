"""The daemon: it restores the state, serves HTTP, runs the tasks, and shuts down in order."""

import asyncio
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from sentinel.config.service import Settings
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Action, Event, Measure
from sentinel.runtime.checkpoints import Checkpoints
from sentinel.runtime.compiling import SWITCH_SECONDS
from sentinel.runtime.flow import Flow
from sentinel.runtime.ledger import Ledger, Observer
from sentinel.runtime.recorder import Recorder
from sentinel.runtime.settings import state_folder
from sentinel.runtime.vitals import disk_measures, flow_measures, snapshot_measures
from sentinel.storage.folder import DiskTrouble, locked
from sentinel.storage.history import History
from sentinel.tasks import end_tasks
from sentinel.telemetry.logs import log
from sentinel.web.server import serving

Result = TypeVar("Result")

_RESTORING = "restoring the state and compiling"
# The longest that a broker which does not answer puts off the restore.
_FIRST_TRY_SECONDS = 15


class Daemon:
    """A `Service`. Each of `observers` sees every step, and may add to its publications."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = state_folder(settings)
        self.history = History(self.folder, settings)
        self.observers: list[Observer] = [self.history.observe]
        self.stopping = asyncio.Event()
        # The first is there once the journal is open, and the second once the state is restored.
        self._flow: Flow | None = None
        self._checkpoints: Checkpoints | None = None
        self._starting = _RESTORING

    @property
    def pipelines(self) -> Mapping[str, Pipeline]:
        ledger = self._flow.judging.ledger if self._flow else None
        return ledger.pipelines if ledger else {}

    def problems(self) -> list[str]:
        found = [
            None if self._checkpoints else self._starting,
            "stopping" if self.stopping.is_set() else None,
        ]
        if flow := self._flow:
            disk = flow.disk_problem and f"cannot write to {self.folder}: {flow.disk_problem}"
            found += [flow.session.problem, disk]
        return list(dict.fromkeys(each for each in found if each))

    def measures(self) -> Iterator[Measure]:
        if self._flow:
            yield from flow_measures(self._flow, (stream.key for stream in self.settings.streams))
            yield from disk_measures(self._flow)
        if self._checkpoints:
            yield from snapshot_measures(self._checkpoints)
            yield from self.history.measures()

    def status(self) -> dict[str, Any]:
        connection = self._flow.session.connection if self._flow else None
        protocol = connection and ("5" if connection.v5 else "3.1.1")
        address = str(self.settings.broker.address)
        return {
            "broker": {"url": address, "connected": connection is not None, "protocol": protocol},
            "warnings": list(self._warnings()),
        }

    async def act(self, action: Action, stream: str | None = None) -> list[Event]:
        if self._flow is None or self._checkpoints is None or self.stopping.is_set():
            raise DiskTrouble("the daemon is starting or stopping")
        return await self._flow.act(action, [name for name in self.pipelines if stream in (None, name)])

    async def run(self) -> None:
        """Until `stopping` is set. Raises `SettingsError`, `StateError` or `BrokerError`."""
        with locked(self.folder), self.history:
            async with serving(self, self.folder, self.history):
                streams = [each.key for each in self.settings.streams]
                log.info("starting", state=str(self.folder), streams=streams)
                recorder = await self._once_writable(lambda: Recorder(self.settings, self.folder))
                with contextlib.closing(recorder.commits):
                    flow = self._flow = Flow(self.settings, recorder)
                    try:
                        checkpoints = await self._work(flow)
                        await flow.finish()
                        await checkpoints.take()
                    finally:
                        flow.session.close(with_will=True)
                        self._flow = self._checkpoints = None
        log.info("stopped")

    def on_signal(self) -> None:
        if self._checkpoints is None or self.stopping.is_set():
            # A compilation cannot be interrupted, and a second signal means now. The journal allows both.
            os._exit(0)
        log.info("stopping")
        self.stopping.set()

    def _warnings(self) -> Iterator[str]:
        """What has been lost or is being refused, though the daemon is ready."""
        if flow := self._flow:
            if flow.recorder.loss.commits:
                yield flow.recorder.loss.sentence()
            yield from flow.intake.drops.warnings()
            yield from flow.judging.ledger.outbox.warnings() if flow.judging.ledger else ()

    async def _once_writable(self, make: Callable[[], Result]) -> Result:
        while True:
            try:
                made = await asyncio.to_thread(make)
            except DiskTrouble as error:
                if self._starting == _RESTORING:
                    log.error("state_unwritable", state=str(self.folder), cause=str(error), retrying=True)
                self._starting = f"cannot write to {self.folder}: {error}"
                await asyncio.sleep(2)
            else:
                self._starting = _RESTORING
                return made

    async def _work(self, flow: Flow) -> Checkpoints:
        jobs = [flow.keep_connected, flow.keep_committing, flow.keep_time]
        tasks = [asyncio.create_task(job(), name=job.__name__) for job in jobs]
        try:
            # A mistake in the broker's settings is told before a compilation, which cannot be interrupted.
            for _ in range(_FIRST_TRY_SECONDS * 100):
                if not flow.session.tried.is_set():
                    await _supervise(tasks, 0.01)
            ledger = await self._once_writable(
                lambda: Ledger(self.settings, self.folder, self.observers, flow.recorder)
            )
            # A full collection would otherwise walk all of numba's objects, and stall the answers.
            gc.freeze()
            flow.judging.begin(ledger)
            checkpoints = self._checkpoints = Checkpoints(self.settings, ledger)
            jobs = [flow.judging.keep_judging, flow.judging.keep_retrying]
            tasks += [asyncio.create_task(job(), name=job.__name__) for job in jobs]
            # Snapshots are taken here, where no cancellation can leave one half written in its thread.
            while not self.stopping.is_set():
                await _supervise(tasks, 0.1)
                if checkpoints.due():
                    await checkpoints.take()
            return checkpoints
        finally:
            await end_tasks(tasks)


async def _supervise(tasks: list[asyncio.Task[None]], seconds: float) -> None:
    """Wait, and raise whatever ends one of the tasks meanwhile."""
    for task in (await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED))[0]:
        task.result()


async def serve(settings: Settings) -> None:
    """Run as a process does: until SIGINT, SIGTERM or SIGHUP."""
    daemon = Daemon(settings)
    # A batch's messages outlive the default 700 allocations, and would be walked again and again.
    gc.set_threshold(50_000)
    sys.setswitchinterval(SWITCH_SECONDS)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # nohup asks for SIGHUP to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, daemon.on_signal)
    await daemon.run()
