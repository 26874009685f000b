"""Compile the judges' kernels, on a second core too when several kinds need it."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterable

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine

# Kernels that are already compiled load sooner than this.
_COLD_SECONDS = 3.0
# Beside a thread that compiles, the loop would by default wait 5 ms for its turn after every system call.
SWITCH_SECONDS = 0.0005


def warm_up(engines: Iterable[Engine]) -> None:
    """numba compiles one function at a time in a process, but another process can fill its cache."""
    # Readings take about as long as the other two kinds together, so they come first.
    eager = (engine for engine in engines if engine.settings.compile_at_start)
    ordered = sorted(eager, key=lambda engine: engine.settings.kind != "readings")
    others = list(dict.fromkeys(engine.settings.kind for engine in ordered))[1:]
    helpers: list[subprocess.Popen[bytes]] = []

    def start_helper() -> None:
        # -P keeps the working folder from supplying modules.
        command = [sys.executable, "-P", "-m", __name__, *others]
        helpers.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

    timer = threading.Timer(_COLD_SECONDS, start_helper)
    if others and (os.cpu_count() or 1) > 1:
        timer.start()
    try:
        for engine in ordered:
            engine.warm_up()
            timer.cancel()
            for helper in helpers:
                helper.wait()
    finally:
        timer.cancel()
        for helper in helpers:
            helper.kill()


if __name__ == "__main__":
    for kind in sys.argv[1:]:
        Engine(StreamSettings(kind)).warm_up()  # type: ignore[arg-type]
