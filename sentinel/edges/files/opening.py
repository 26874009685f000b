"""A file or standard input, gzipped or not, as lines that can be read more than once."""

import contextlib
import gzip
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from sentinel.edges.files.problems import FileError
from sentinel.edges.files.sheet import MAX_LINE_CHARS

STANDARD_STREAM = Path("-")
# Stands in a line for bytes that are not text in the file's encoding.
NOT_TEXT = "\ufffd"

_BLOCK_CHARS = 1 << 20
# However few lines that makes, no more than this is taken at once.
_MOST_CHARS = 1 << 22
_SAVE_AS_CSV = "Save or unpack it as CSV."
_OTHER_FORMATS = {
    b"PK\x03\x04": f"a workbook or a zip archive. {_SAVE_AS_CSV}",
    b"\xd0\xcf\x11\xe0": f"an old Excel workbook. {_SAVE_AS_CSV}",
    b"SQLite format": "an SQLite database. Export its table as CSV.",
    b"\xfd7zXZ": "compressed with xz. Pipe it through xzcat into `sentinel replay -`.",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Pipe it through zstdcat into `sentinel replay -`.",
    b"BZh91AY": "compressed with bzip2. Pipe it through bzcat into `sentinel replay -`.",
}


@contextlib.contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """The file itself, or a copy of what a pipe holds."""
    if path != STANDARD_STREAM and path.is_file():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="sentinel-") as folder:
        copy = Path(folder, "input")
        piped = contextlib.nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else path.open("rb")
        with piped as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy


class Lines:
    """The lines of a text file, without their ends, whichever of the three kinds those are."""

    def __init__(self, raw: IO[bytes], encoding: str, errors: str) -> None:
        self.taken = 0
        self._raw = raw
        self._size = os.fstat(raw.fileno()).st_size
        start = raw.read(16)
        raw.seek(0)
        for magic, what in _OTHER_FORMATS.items():
            if start.startswith(magic):
                raise FileError(f"this is {what}")
        unpacked = gzip.GzipFile(fileobj=raw) if start.startswith(b"\x1f\x8b") else raw
        self._text = io.TextIOWrapper(unpacked, encoding, errors)
        self._ready: list[str] = []
        self._ready_chars = 0
        self._unfinished = self._text.read(1).removeprefix("\ufeff")
        self._ended = False

    @property
    def share_read(self) -> float:
        return self._raw.tell() / max(self._size, 1)

    def peek(self, count: int) -> list[str]:
        """Up to `count` lines, and at least one unless the file has ended."""
        while len(self._ready) < count and not self._ended:
            if self._ready and self._ready_chars > _MOST_CHARS:
                break
            self._read_block()
        return self._ready[:count]

    def take(self, count: int) -> list[str]:
        lines = self.peek(count)
        del self._ready[: len(lines)]
        self._ready_chars -= sum(map(len, lines))
        self.taken += len(lines)
        return lines

    def _read_block(self) -> None:
        block = self._text.read(_BLOCK_CHARS)
        self._ended = not block
        lines = (self._unfinished + block).split("\n")
        self._unfinished = lines.pop() if block or not lines[-1] else ""
        self._ready += lines
        self._ready_chars += sum(map(len, lines))
        if len(self._unfinished) > MAX_LINE_CHARS:
            number = self.taken + len(self._ready) + 1
            raise FileError(f"line {number} is longer than the limit of {MAX_LINE_CHARS:,} characters.")
