"""A file as lines of text."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from sentinel.tables.problems import FileError
from sentinel.tables.sheet import MAX_LINE_CHARS

STANDARD_STREAM = Path("-")
# Stands in a line for bytes that are not text in the file's encoding.
NOT_TEXT = "\ufffd"

_BLOCK_CHARS = 1 << 21
_LINES_AT_ONCE = 8192
_OTHER_FORMATS = {
    b"SQLite format": "an SQLite database. Export its table as CSV.",
    b"\xfd7zXZ": "compressed with xz. Pipe it through xzcat into `sentinel replay -`.",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Pipe it through zstdcat into `sentinel replay -`.",
    b"BZh91AY": "compressed with bzip2. Pipe it through bzcat into `sentinel replay -`.",
}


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
        self._text = io.TextIOWrapper(raw, encoding, errors)
        # Whole lines, each with its end, and what has been read of the next.
        self._ready = ""
        self._unfinished = self._text.read(1).removeprefix("\ufeff")
        self._ended = False

    @property
    def share_read(self) -> float:
        return self._raw.tell() / max(self._size, 1)

    def peek_text(self) -> str:
        """A good stretch of whole lines with their ends, which is empty only at the end of the file."""
        while len(self._ready) < _BLOCK_CHARS // 8 and not self._ended:
            self._read_block()
        return self._ready

    def skip_text(self, count: int) -> None:
        """Take the `count` lines that `peek_text` gave."""
        self._ready = ""
        self.taken += count

    def peek(self, count: int) -> list[str]:
        """Up to `count` lines, and at least one unless the file has ended."""
        return self.peek_text().split("\n", count)[:-1] if count else []

    def take(self, count: int) -> list[str]:
        *lines, self._ready = self.peek_text().split("\n", count)
        self.taken += len(lines)
        return lines

    def numbered(self) -> Iterator[tuple[int, str]]:
        """Take all that are left, each with its number."""
        while chunk := self.take(_LINES_AT_ONCE):
            yield from enumerate(chunk, self.taken - len(chunk) + 1)

    def _read_block(self) -> None:
        block = self._text.read(_BLOCK_CHARS)
        self._ended = not block
        text = self._unfinished + block
        if self._ended and text:
            text = text.removesuffix("\n") + "\n"
        cut = text.rfind("\n") + 1
        self._ready, self._unfinished = self._ready + text[:cut], text[cut:]
        if len(self._unfinished) > MAX_LINE_CHARS:
            number = self.taken + self._ready.count("\n") + 1
            raise FileError(f"line {number} is longer than the limit of {MAX_LINE_CHARS:,} characters.")
