"""Tell of a compile: how it goes, on a terminal, and once if its result cannot be kept."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

from numba.core import event

from sentinel.stats.compiler.dispatch import NOT_KEPT

_REDRAW_SECONDS = 0.25
_FIX = "set NUMBA_CACHE_DIR to a folder that can be written and that lasts"

# Takes the cause and the fix.
Warn = Callable[[str, str], None]


class _Line(event.Listener):
    """A thread draws it, since the last seconds of a compile pass inside LLVM and bring no event."""

    def __init__(self) -> None:
        self._depth = self._functions = 0
        self._earlier_seconds = 0.0
        self._ended = threading.Event()
        self._drawer: threading.Thread | None = None

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self._ended.clear()
            self._drawer = threading.Thread(target=self._draw, name="compile progress", daemon=True)
            self._drawer.start()

    def on_end(self, _: event.Event) -> None:
        self._depth, self._functions = self._depth - 1, self._functions + 1
        if self._depth == 0 and self._drawer:
            self._ended.set()
            self._drawer.join()

    def _draw(self) -> None:
        since, drawn = time.monotonic() - self._earlier_seconds, False
        while not self._ended.wait(_REDRAW_SECONDS):
            seconds, drawn = time.monotonic() - since, True
            self._write(f"Compiling for this machine: {self._functions} functions in {seconds:.0f} s")
        self._earlier_seconds = time.monotonic() - since
        if drawn:
            self._write("")

    def _write(self, text: str) -> None:
        # The cursor is left at the line's start, so that a log line takes its place.
        with contextlib.suppress(OSError):
            sys.stderr.write(f"\r{text}\x1b[K\r")
            sys.stderr.flush()


class _Warning(event.Listener):
    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._told = False

    def on_start(self, _: event.Event) -> None:
        pass

    def on_end(self, happened: event.Event) -> None:
        if not self._told:
            self._told = True
            self._warn(str(happened.data), _FIX)


def _print_warning(cause: str, fix: str) -> None:
    print(f"Warning: every run will compile again, because {cause}: {fix}.", file=sys.stderr)


def log_warning(cause: str, fix: str) -> None:
    # structlog takes a twentieth of a second to import, and commands other than the daemon have no log.
    from sentinel.telemetry.logs import log

    log.warning("compiled_code_not_kept", cause=cause, effect="every start compiles again", fix=fix)


@contextlib.contextmanager
def reporting_compiles(warn: Warn = _print_warning, *, progress: bool = True) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(event.install_listener(NOT_KEPT, _Warning(warn)))
        if progress and sys.stderr.isatty():
            stack.enter_context(event.install_listener("numba:compile", _Line()))
        yield
