"""The daemon: one receiver and one service loop for all streams, on the state folder."""

import asyncio
import contextlib
import gc
import signal
from collections.abc import Iterator, Mapping
from typing import Any

from sentinel.config.service import Settings
from sentinel.mqtt.session import status_message
from sentinel.notify.notifier import Notifier
from sentinel.pipeline.publications import Publication
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Action, Measure
from sentinel.runtime.delivery import SHUTDOWN_SECONDS
from sentinel.runtime.local_receiver import LocalReceiver
from sentinel.runtime.loop import ServiceLoop
from sentinel.runtime.metrics import disk_measures, loop_measures, receiver_measures, session_measures
from sentinel.runtime.process import Process
from sentinel.storage.folder import DiskTrouble
from sentinel.storage.local.journal import SqliteJournal
from sentinel.storage.local.ledger import LedgerFile
from sentinel.tasks import in_thread, together
from sentinel.telemetry.logs import log

_RESTORING = "restoring the state and compiling"
# The longest that a broker which does not answer puts off the restore.
_FIRST_TRY_SECONDS = 15


class Daemon(Process):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # Both are there while the journal is open.
        self.receiver: LocalReceiver | None = None
        self.loop: ServiceLoop | None = None
        self._unopened: str | None = None

    @property
    def starting(self) -> bool:
        return self.loop is None or not self.loop.restored

    @property
    def pipelines(self) -> Mapping[str, Pipeline]:
        return self.loop.pipelines if self.loop else {}

    def problems(self) -> list[str]:
        receiver, loop = self.receiver, self.loop
        unwritable = (
            self._unopened
            or (receiver and receiver.disk_problem)
            or (self.starting and loop and loop.checkpoints.problem)
        )
        found = [
            unwritable and f"cannot write to {self.folder}: {unwritable}",
            self.starting and _RESTORING,
            self.stopping.is_set() and "stopping",
            receiver and receiver.session.problem,
        ]
        return [each for each in found if isinstance(each, str)]

    def measures(self) -> Iterator[Measure]:
        if self.receiver and self.loop:
            yield from session_measures([self.receiver.session])
            yield from receiver_measures(self.receiver, self.settings)
            yield from disk_measures(self.receiver)
            yield from loop_measures(self.loop, self.receiver.journal.loss.commits)
            yield from self.history.measures()

    def status(self) -> dict[str, Any]:
        connection = self.receiver.session.connection if self.receiver else None
        protocol = connection and ("5" if connection.v5 else "3.1.1")
        address = str(self.settings.broker.address)
        return {
            "broker": {"url": address, "connected": connection is not None, "protocol": protocol},
            "warnings": list(self._warnings()),
        }

    async def act(self, action: Action, stream: str | None = None) -> None:
        if self.receiver is None or self.loop is None or self.starting or self.stopping.is_set():
            raise DiskTrouble("the daemon is starting or stopping")
        streams = [each.key for each in self.settings.streams if stream in (None, each.key)]
        await self.loop.carry_out(self._journal_order(self.receiver, action, streams))

    async def _journal_order(self, receiver: LocalReceiver, action: Action, streams: list[str]) -> int:
        number = await receiver.add_order(action, streams)
        # From here on it takes effect even after a kill, so the log must not wait for it to be judged.
        log.info("action", verb=action.verb, source=action.source, fleet=action.fleet, streams=streams)
        return number

    async def work(self) -> None:
        settings = self.settings
        log.info("starting", state=str(self.folder), streams=[each.key for each in settings.streams])
        with contextlib.closing(await self._open_journal()) as journal:
            observers = [self.history.observe]
            notifier = Notifier(settings, LedgerFile(self.folder)) if settings.notify.enabled else None
            loop = self.loop = ServiceLoop(
                settings, journal, journal.snapshots, self.thread, self.stopping, observers, notifier
            )
            loop.delivery.first_publications = self._status("online")
            receiver = self.receiver = LocalReceiver(settings, journal, loop.delivery)
            try:
                helpers = receiver.keep_connected(), receiver.keep_storing(), receiver.keep_time()
                await together(self._judge(receiver, loop), *helpers)
                await self._finish(receiver, loop)
            finally:
                receiver.session.close(with_will=True)
                await loop.checkpoints.abandon()
                self.receiver = self.loop = None

    def _status(self, word: str) -> list[Publication]:
        return [status_message(self.settings, word)] if self.settings.publish.enabled else []

    def _warnings(self) -> Iterator[str]:
        """What has been lost or is being refused, though the daemon is ready."""
        if self.receiver and self.loop:
            if self.receiver.journal.loss.commits:
                yield self.receiver.journal.loss.sentence()
            yield from self.receiver.intake.drops.warnings()
            yield from self.loop.warnings()

    async def _open_journal(self) -> SqliteJournal:
        while True:
            try:
                journal = await in_thread(lambda: SqliteJournal(self.settings, self.folder))
            except DiskTrouble as error:
                if self._unopened is None:
                    log.error("state_unwritable", state=str(self.folder), cause=str(error), retrying=True)
                self._unopened = str(error)
                await asyncio.sleep(2)
            else:
                self._unopened = None
                return journal

    async def _judge(self, receiver: LocalReceiver, loop: ServiceLoop) -> None:
        # A mistake in the broker's settings is told before a compilation, which cannot be interrupted.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_TRY_SECONDS):
                await receiver.session.tried.wait()
        await loop.restore()
        # A full collection would otherwise walk all of numba's objects, and stall the answers.
        gc.freeze()
        await loop.notifying(loop.run())
        await receiver.drain()

    async def _finish(self, receiver: LocalReceiver, loop: ServiceLoop) -> None:
        """Judge for a few seconds at most. The journal keeps the rest for the next start."""
        await loop.catch_up(SHUTDOWN_SECONDS)
        receiver.session.close(with_will=not await loop.delivery.finish(self._status("offline")))
        await receiver.drain()
        await receiver.each_second()
        await loop.catch_up(SHUTDOWN_SECONDS)
        await loop.checkpoints.take()


async def serve(settings: Settings) -> None:
    await Daemon(settings).serve(signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
