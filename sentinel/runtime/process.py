"""What the daemon and a worker share as processes: a folder, HTTP, the judging thread and signals."""

import asyncio
import gc
import os
import signal
import sys
from abc import ABC, abstractmethod

from sentinel.config.service import Settings
from sentinel.pipeline.service import Service
from sentinel.runtime.compiling import SWITCH_SECONDS
from sentinel.runtime.judging_thread import JudgingThread
from sentinel.runtime.settings import state_folder
from sentinel.storage.folder import locked
from sentinel.storage.history import History
from sentinel.tasks import end_tasks
from sentinel.telemetry.logs import log
from sentinel.web.server import serving


class Process(Service, ABC):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = state_folder(settings)
        self.history = History(self.folder, settings)
        self.thread = JudgingThread()
        self.pipelines_lock = self.thread.lock
        self.stopping = asyncio.Event()

    @property
    def stuck(self) -> bool:
        return self.thread.stuck

    @property
    @abstractmethod
    def starting(self) -> bool:
        """Whether it may be compiling, which cannot be interrupted."""

    @abstractmethod
    async def work(self) -> None:
        """Until `stopping` is set."""

    async def run(self) -> None:
        """Until `stopping` is set. Raises `SettingsError`, `StateError` or `BrokerError`."""
        with locked(self.folder), self.history:
            async with serving(self, self.folder, self.history):
                await self.work()
        log.info("stopped")

    async def serve(self, *signals: signal.Signals) -> None:
        """Run as the whole process, until one of the signals."""
        # A batch's messages outlive the default 700 allocations, and would be walked again and again.
        # A collection holds the GIL, so the younger two stay small, and the full one is rare.
        gc.set_threshold(10_000, 1, 250)
        sys.setswitchinterval(SWITCH_SECONDS)
        for number in signals:
            # nohup asks for SIGHUP to be ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        try:
            await self.run()
        finally:
            # asyncio would cancel nats-py's own tasks just once, and then wait for them for ever.
            await end_tasks(asyncio.all_tasks() - {asyncio.current_task()})

    def _on_signal(self) -> None:
        if self.starting or self.stuck or self.stopping.is_set():
            # A second signal means now. The journal holds all that matters, and leases lapse by themselves.
            os._exit(0)
        log.info("stopping")
        self.stopping.set()
