"""Compile the judges' kernels, on a second core too when several kinds need it."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Sequence

from sentinel.core.engine import Engine

# Kernels that are already compiled load sooner than this.
_COLD_SECONDS = 3.0
# Beside a thread that compiles, the loop would by default wait 5 ms for its turn after every system call.
SWITCH_SECONDS = 0.0005


class _Helper(threading.Thread):
    """Runs `sentinel compile` for one kind after another, unless this process is soon done with its own."""

    def __init__(self, kinds: Sequence[str]) -> None:
        super().__init__(name="compile helper", daemon=True)
        self._kinds = list(kinds)
        self._needless = threading.Event()
        self._starting = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        if self._needless.wait(_COLD_SECONDS):
            return
        while child := self._start_next():
            child.wait()

    def finish(self) -> None:
        self._needless.set()
        self.join()

    def kill(self) -> None:
        with self._starting:
            self._kinds.clear()
            if self._child:
                self._child.kill()

    def _start_next(self) -> "subprocess.Popen[bytes] | None":
        with self._starting:
            if not self._kinds:
                return None
            # -P keeps the working folder from supplying modules.
            command = [sys.executable, "-P", "-m", "sentinel", "compile", self._kinds.pop(0)]
            self._child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            return self._child


def warm_up(engines: Iterable[Engine]) -> None:
    """numba compiles one function at a time in a process, but another process can fill its cache."""
    # Readings take about as long as the other two kinds together, so they come first.
    eager = (engine for engine in engines if engine.settings.compile_at_start)
    ordered = sorted(eager, key=lambda engine: engine.settings.kind != "readings")
    others = list(dict.fromkeys(engine.settings.kind for engine in ordered))[1:]
    helper = _Helper(others if (os.cpu_count() or 1) > 1 else [])
    helper.start()
    try:
        for engine in ordered:
            engine.warm_up()
            helper.finish()
    finally:
        helper.kill()
