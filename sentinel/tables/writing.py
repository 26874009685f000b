"""Output files: whole or not at all, and never over the input."""

import contextlib
import gzip
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, cast

from sentinel.tables.opening import STANDARD_STREAM
from sentinel.tables.parts import files_in
from sentinel.tables.problems import FileError, harmless
from sentinel.tables.verdicts import is_verdicts


def check_apart(inputs: Sequence[Path], outputs: Mapping[str, Path]) -> None:
    """Refuse an output, given by its flag, that is an input or another output under any name."""
    files = [path for path in inputs if not path.is_dir()]
    files += [file for path in inputs if path.is_dir() for file in files_in(path) if not is_verdicts(file)]
    claimed = {_identity(path, sys.stdin): "the input" for path in files}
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
def created_output(path: Path) -> Iterator[IO[bytes]]:
    """As `created`, and gzipped if the name ends in .gz."""
    with created(path) as file:
        if path.suffix.lower() != ".gz":
            yield file
            return
        with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
            yield cast(IO[bytes], packed)
