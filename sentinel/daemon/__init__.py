"""The daemon: it restores the state, serves HTTP, runs the tasks, and shuts down in order."""

import asyncio
import contextlib
import gc
import os
import signal
from collections.abc import Iterator, Mapping
from typing import Any

from sentinel.config.service import Settings
from sentinel.daemon.checkpoints import Checkpoints
from sentinel.daemon.flow import Flow
from sentinel.daemon.ledger import Ledger, Observer
from sentinel.daemon.vitals import disk_measures, flow_measures
from sentinel.edges.history import History
from sentinel.edges.http import serving
from sentinel.edges.logs import log
from sentinel.edges.mqtt.session import probe
from sentinel.edges.pipeline import Pipeline
from sentinel.edges.settings import state_folder
from sentinel.edges.store.folder import DiskTrouble, ensure_identity, locked
from sentinel.edges.store.snapshots import snapshot_files
from sentinel.edges.tasks import end_tasks
from sentinel.records import Action, Event, Measure

_RESTORING = "restoring the state and compiling"


class Daemon:
    """A `Service`. Each of `observers` sees every step, and may add to its publications."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = state_folder(settings)
        self.history = History(self.folder, settings)
        self.observers: list[Observer] = [self.history.observe]
        self.stopping = asyncio.Event()
        self._running: tuple[Flow, Checkpoints] | None = None
        self._starting = _RESTORING
        self._broker_problem: str | None = None

    @property
    def pipelines(self) -> Mapping[str, Pipeline]:
        return self._running[0].ledger.pipelines if self._running else {}

    def problems(self) -> list[str]:
        if self._running is None:
            return [self._starting]
        flow = self._running[0]
        disk = flow.disk_problem and f"cannot write to {self.folder}: {flow.disk_problem}"
        return [each for each in (self.stopping.is_set() and "stopping", flow.session.problem, disk) if each]

    def measures(self) -> Iterator[Measure]:
        if self._running:
            yield from flow_measures(self._running[0])
            yield from disk_measures(*self._running, self.folder)
            yield from self.history.measures()

    def status(self) -> dict[str, Any]:
        connection = self._running[0].session.connection if self._running else None
        protocol = connection and ("5" if connection.v5 else "3.1.1")
        address = str(self.settings.broker.address)
        return {"broker": {"url": address, "connected": connection is not None, "protocol": protocol}}

    async def act(self, action: Action, stream: str | None = None) -> list[Event]:
        if self._running is None or self.stopping.is_set():
            raise DiskTrouble("the daemon is starting or stopping")
        return self._running[0].act(action, [name for name in self.pipelines if stream in (None, name)])

    async def run(self) -> None:
        """Until `stopping` is set. Raises `SettingsError`, `StateError` or `BrokerError`."""
        with locked(self.folder), self.history:
            async with serving(self, self.folder, self.history):
                with contextlib.closing((ledger := await self._restored()).commits):
                    flow, checkpoints = Flow(self.settings, ledger), Checkpoints(self.settings, ledger)
                    flow.session.problem = self._broker_problem or flow.session.problem
                    self._running = flow, checkpoints
                    try:
                        await self._work(flow, checkpoints)
                        await flow.finish()
                        await checkpoints.take()
                    finally:
                        flow.session.close(with_will=True)
                        self._running = None
        log.info("stopped")

    def on_signal(self) -> None:
        if self._running is None or self.stopping.is_set():
            # A compilation cannot be interrupted, and a second signal means now. The journal allows both.
            os._exit(0)
        log.info("stopping")
        self.stopping.set()

    async def _restored(self) -> Ledger:
        log.info("starting", state=str(self.folder), streams=[each.key for each in self.settings.streams])
        probed = bool(snapshot_files(self.folder))
        while True:
            try:
                if not probed:
                    self._broker_problem = await probe(self.settings, ensure_identity(self.folder).instance)
                    probed = True
                ledger = await asyncio.to_thread(Ledger, self.settings, self.folder, self.observers)
            except DiskTrouble as error:
                if self._starting == _RESTORING:
                    log.error("state_unwritable", state=str(self.folder), cause=str(error), retrying=True)
                self._starting = f"cannot write to {self.folder}: {error}"
                await asyncio.sleep(2)
            else:
                # A full collection would otherwise walk all of numba's objects, and stall the answers.
                gc.freeze()
                return ledger

    async def _work(self, flow: Flow, checkpoints: Checkpoints) -> None:
        jobs = (flow.keep_connected, flow.keep_committing, flow.keep_judging, flow.keep_time)
        tasks = [asyncio.create_task(job(), name=job.__name__) for job in jobs]
        try:
            # Snapshots are taken here, where no cancellation can leave one half written in its thread.
            while not self.stopping.is_set():
                for task in (await asyncio.wait(tasks, timeout=0.1, return_when=asyncio.FIRST_COMPLETED))[0]:
                    task.result()
                if checkpoints.due():
                    await checkpoints.take()
        finally:
            await end_tasks(tasks)


async def serve(settings: Settings) -> None:
    """Run as a process does: until SIGINT, SIGTERM or SIGHUP."""
    daemon = Daemon(settings)
    # A batch's messages outlive the default 700 allocations, and would be walked again and again.
    gc.set_threshold(50_000)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # nohup asks for SIGHUP to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, daemon.on_signal)
    await daemon.run()
