"""Copy a state folder, in use or not, to a new folder on which a daemon can start."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from sentinel.storage.folder import IDENTITY, StateError, read_identity
from sentinel.storage.local.commits import JOURNAL
from sentinel.storage.local.journal import NOTE
from sentinel.storage.local.snapshots import SnapshotFiles, snapshot_files
from sentinel.storage.local.watermark import WATERMARK


def back_up(folder: Path, destination: Path) -> int:
    """Return the bytes copied. The destination appears whole and checked, or not at all."""
    if read_identity(folder) is None or not snapshot_files(folder):
        raise StateError(f"{folder} holds no state: name the daemon's folder with --state")
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise StateError(f"{destination} exists already: name a new folder")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".sentinel-backup-") as scratch:
            copy = Path(scratch, "state")
            copy.mkdir(mode=0o700)
            _copy(folder, copy)
            SnapshotFiles(copy).peek()
            for path in copy.iterdir():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            copy.replace(destination)
    except (OSError, sqlite3.Error) as error:
        raise StateError(f"cannot back up {folder} to {destination}: {error}") from None
    return sum(path.stat().st_size for path in destination.iterdir())


def copy_stopped(folder: Path, copy: Path) -> None:
    """All that a restore reads, from a locked folder. Even SQLite does not open it, since it would write."""
    for name in (IDENTITY, JOURNAL, f"{JOURNAL}-wal", WATERMARK, NOTE):
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(folder / name, copy / name)
    # A snapshot is never changed in place.
    for path in snapshot_files(folder):
        (copy / path.name).symlink_to(path.absolute())


def _copy(folder: Path, copy: Path) -> None:
    shutil.copy(folder / IDENTITY, copy)
    # The journal goes first: a snapshot that is newer than its copy is sound, and an older one is not.
    for path in folder.glob("*.sqlite"):
        with (
            contextlib.closing(sqlite3.connect(path)) as source,
            contextlib.closing(sqlite3.connect(copy / path.name)) as target,
        ):
            source.backup(target)
    while not snapshot_files(copy):
        for path in snapshot_files(folder):
            # The daemon may have replaced it just now.
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(path, copy)
