"""The state folder itself: who it belongs to, its format, and writing a file in it atomically."""

import contextlib
import errno
import fcntl
import os
import secrets
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import msgspec

FORMAT = 2
IDENTITY = "identity.json"


class StateError(Exception):
    """The folder cannot be used. The message is one line, with the fix."""


class DiskTrouble(Exception):
    """A write failed, and may succeed later."""


class Identity(msgspec.Struct, frozen=True):
    """Made once. `instance` names the daemon to the broker, and begins its events' ids."""

    format: int
    instance: str = ""


@contextlib.contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DiskTrouble(error.strerror or str(error)) from error
    except sqlite3.OperationalError as error:
        raise DiskTrouble(str(error)) from error


def write_atomically(path: Path, *parts: bytes | memoryview) -> None:
    """After a crash or a power cut, the file is either whole or as it was before."""
    partial = path.with_suffix(".partial")
    with writing():
        try:
            with partial.open("wb") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def newer_state(path: Path, detail: object) -> StateError:
    return StateError(f"a newer release wrote {path} ({detail}): upgrade, or use another --state folder")


def read_identity(folder: Path) -> Identity | None:
    path = folder / IDENTITY
    try:
        identity = msgspec.json.decode(path.read_bytes(), type=Identity)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StateError(f"cannot read {path}: {error.strerror}; run as the folder's owner") from None
    except msgspec.DecodeError:
        fix = "restore a backup, or delete this file to go on with a new session at the broker"
        raise StateError(f"{path} is damaged: {fix}") from None
    if identity.format > FORMAT:
        raise newer_state(folder, f"it has format {identity.format}, and this release reads up to {FORMAT}")
    return identity


def ensure_identity(folder: Path) -> Identity:
    """A folder of an earlier format is marked as today's, since an earlier release would now misread it."""
    identity = read_identity(folder)
    if identity is None or identity.format < FORMAT:
        identity = Identity(FORMAT, identity.instance if identity else secrets.token_hex(6))
        write_atomically(folder / IDENTITY, msgspec.json.encode(identity))
    return identity


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Own the folder, creating it if need be. The lock is on the folder, so a refusal touches nothing."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise OSError(errno.EACCES, "it cannot be written")
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        fix = "give --state a folder that this user can write"
        raise StateError(f"cannot use {folder} for state: {error.strerror}; {fix}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StateError(
                f"{folder} is in use by another daemon: stop it, or use another --state"
            ) from None
        read_identity(folder)
        yield
    finally:
        os.close(descriptor)
