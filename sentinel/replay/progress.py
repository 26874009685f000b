"""Show how far a replay has come: in place on a terminal, and now and then in a log."""

import time
from typing import IO

_BAR_CELLS = 30


class ProgressLine:
    def __init__(self, out: IO[str]) -> None:
        self._out = out
        self._terminal = out.isatty()
        self._pause_seconds = 0.1 if self._terminal else 10.0
        self._stage = ""
        self._shown_at = 0.0

    def __call__(self, stage: str, share: float) -> None:
        now = time.monotonic()
        if stage == self._stage and now - self._shown_at < self._pause_seconds:
            return
        self._stage, self._shown_at = stage, now
        if self._terminal:
            bar = ("#" * round(share * _BAR_CELLS)).ljust(_BAR_CELLS, "-")
            self._out.write(f"\r{stage} [{bar}] {share:4.0%}")
        else:
            self._out.write(f"{stage}: {share:.0%}\n")
        self._out.flush()

    def clear(self) -> None:
        if self._terminal and self._stage:
            self._out.write("\r\x1b[K")
            self._out.flush()
