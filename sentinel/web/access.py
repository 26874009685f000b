"""How a command finds the daemon of a state folder: the files `token` and `address` in it."""

import contextlib
import fcntl
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from sentinel.storage.folder import StateError

TOKEN, ADDRESS = "token", "address"
# What a header carries unchanged, and too much to guess.
SOUND_TOKEN = re.compile(r"[!-~]{16,512}")


def new_token() -> str:
    return secrets.token_hex(20)


def read_token(folder: Path) -> str | None:
    """None if there is none. Raises `StateError`."""
    path = folder / TOKEN
    try:
        token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StateError(f"cannot read {path}: {error.strerror}; run as the folder's owner") from None
    if token and not SOUND_TOKEN.fullmatch(token):
        fix = "delete it, and the daemon makes a new one as it starts"
        raise StateError(f"{path} must hold one word of 16 to 512 ASCII characters, saved as UTF-8: {fix}")
    return token or None


@contextlib.contextmanager
def _private_file(path: Path, line: str) -> Iterator[IO[str]]:
    """A file for its owner alone, which is whole and locked by the time that it has its name."""
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}-", suffix=".partial")
    with os.fdopen(descriptor, "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            print(line, file=file, flush=True)
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)
        yield file


def write_token(folder: Path, token: str) -> None:
    """Raises `OSError`."""
    with _private_file(folder / TOKEN, token) as file:
        os.fsync(file.fileno())


@contextlib.contextmanager
def advertised(folder: Path, url: str) -> Iterator[None]:
    """Raises `OSError`. The lock ends with the process, however that ends."""
    with _private_file(folder / ADDRESS, url):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                (folder / ADDRESS).unlink()


def read_address(folder: Path) -> str | None:
    """None unless a daemon runs there now: a dead one's port may be another program's, and gets no token."""
    try:
        with (folder / ADDRESS).open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read().strip()
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        raise StateError(f"cannot read {folder}: {error.strerror}; run as the folder's owner") from None
    return None
