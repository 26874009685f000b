"""Output files: whole or not at all, never over the input, and safe to open in a spreadsheet."""

import contextlib
import gzip
import io
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import msgspec

from sentinel.edges.files.numbers import marks_of
from sentinel.edges.files.opening import STANDARD_STREAM
from sentinel.edges.files.problems import FileError, harmless
from sentinel.records import Floats

_NEEDS_CARE = re.compile(r'[",;\t|\r\n]|^\s*[=+\-@]')
_FORMULA = re.compile(r"\s*[=+\-@]\s*\S|[\t\r]")


def check_apart(inputs: Sequence[Path], outputs: Mapping[str, Path]) -> None:
    """Refuse an output, given by its flag, that is an input or another output under any name."""
    claimed = {_identity(path, sys.stdin): "the input" for path in inputs}
    for flag, path in outputs.items():
        identity = _identity(path, sys.stdout)
        if identity in claimed and not path.is_char_device():
            raise FileError(
                f"{flag} {harmless(str(path), 200)} would overwrite {claimed[identity]}. Choose another name."
            )
        claimed[identity] = f"the output of {flag}"


def _identity(path: Path, stream: IO[str]) -> object:
    try:
        status = os.fstat(stream.fileno()) if path == STANDARD_STREAM else path.stat()
    except OSError:
        return stream if path == STANDARD_STREAM else path.resolve()
    # A terminal is both input and output, and nothing is lost by that.
    return stream if path == STANDARD_STREAM and stream.isatty() else (status.st_dev, status.st_ino)


@contextlib.contextmanager
def created(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes its name only once it is complete. An older one survives a failed run."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name[:100]}.{os.getpid()}.partial")
    try:
        file = partial.open("xb")
    except OSError as error:
        raise FileError(f"cannot write {harmless(str(path), 200)}: {error.strerror}.") from None
    try:
        with file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def created_text(path: Path) -> Iterator[IO[str]]:
    """As `created`, in UTF-8, and gzipped if the name ends in .gz."""
    with created(path) as raw, contextlib.ExitStack() as stack:
        if path.suffix.lower() == ".gz":
            raw = stack.enter_context(gzip.GzipFile("", "wb", 4, raw, mtime=0))  # type: ignore[arg-type]
        text = io.TextIOWrapper(raw, "utf-8", newline="")
        stack.callback(text.detach)
        yield text


def guarded(cell: str, delimiter: str = ",") -> str:
    """A cell that a spreadsheet shows as text instead of running it. Numbers stay numbers.

    >>> [guarded(cell) for cell in ("=1+1", "-4.5", "-", "a,b")]
    ["'=1+1", '-4.5', '-', '"a,b"']
    """
    if _FORMULA.match(cell) and not marks_of(cell):
        cell = f"'{cell}"
    # A spreadsheet may split at semicolons or tabs whatever we meant.
    if any(char in cell for char in f'";\t\r\n{delimiter}'):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def text_cells(cells: list[str], delimiter: str = ",") -> list[str]:
    changed = {cell: guarded(cell, delimiter) for cell in set(cells) if _NEEDS_CARE.search(cell)}
    return [changed.get(cell, cell) for cell in cells] if changed else cells


def number_cells(numbers: Floats) -> list[str]:
    """The shortest text that reads back as each number, and nothing for NaN."""
    text = msgspec.json.encode(numbers.tolist()).decode()
    return text[1:-1].replace("null", "").split(",") if len(numbers) else []


def write_rows(out: IO[str], columns: Sequence[Sequence[str]], delimiter: str = ",") -> None:
    """Write columns whose cells are already fit for CSV."""
    if len(columns[0]):
        out.write("\n".join(map(delimiter.join, zip(*columns, strict=True))))
        out.write("\n")
