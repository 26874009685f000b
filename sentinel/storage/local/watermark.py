"""How far the journal has come, kept outside it.

SQLite takes a damaged or shortened write-ahead file for an unfinished write, and drops the rest of it
without an error. Only a record elsewhere can show that commits are missing from the end.
"""

import contextlib
import os
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sentinel.core.dates import iso_times
from sentinel.storage.local.progress import Progress

WATERMARK = "watermark"

_FIELDS = struct.Struct("<3q")


class Watermark(NamedTuple):
    position: int
    # Journaled over the folder's whole life.
    messages: int
    clock_ns: int


def _encoded(fields: bytes) -> bytes:
    return fields + zlib.crc32(fields).to_bytes(4, "little")


def read_watermark(folder: Path) -> Watermark | None:
    """None if it is missing or damaged."""
    try:
        data = (folder / WATERMARK).read_bytes()
    except OSError:
        return None
    fields = data[: _FIELDS.size]
    sound = len(fields) == _FIELDS.size and data.startswith(_encoded(fields))
    return Watermark(*_FIELDS.unpack(fields)) if sound else None


def write_watermark(folder: Path, mark: Watermark) -> None:
    """Call it once the commit is durable.

    It is not flushed, which would double the cost of a commit. After a power cut it may therefore be
    some seconds behind the journal, but it is never ahead.
    """
    with contextlib.suppress(OSError):
        descriptor = os.open(folder / WATERMARK, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.write(descriptor, _encoded(_FIELDS.pack(*mark)))
        finally:
            os.close(descriptor)


@dataclass
class Loss:
    """What is missing from the journal. Without a watermark, nothing tells how much its end held."""

    commits: int = 0
    messages: int = 0
    since_ns: int = 0
    until_ns: int = 0
    exact: bool = True

    def add(self, before: Progress, last_missing: Watermark) -> None:
        if last_missing.position > before.position:
            self.commits += last_missing.position - before.position
            self.messages += max(last_missing.messages - before.messages, 0)
            self.since_ns, self.until_ns = self.since_ns or before.clock_ns, last_missing.clock_ns

    def sentence(self) -> str:
        since, until = iso_times([self.since_ns, self.until_ns])
        amount = f"{self.messages:,}" if self.exact and self.commits else "an unknown number of"
        span = f" after {since}" * bool(self.since_ns) + f" up to {until}" * bool(
            self.exact and self.until_ns
        )
        return f"the journal was found damaged: {amount} acknowledged messages{span} are lost"
