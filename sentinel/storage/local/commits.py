"""The journal's file: commits in SQLite, each with a checksum, and what is known of the broker's session."""

import contextlib
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from sentinel.pipeline.entries import Entry
from sentinel.storage.folder import DiskTrouble, StateError

JOURNAL = "journal.sqlite"
_MOST_SET_ASIDE = 100
_END = 2**62

_SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 8388608;
CREATE TABLE IF NOT EXISTS commits (position INTEGER PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE IF NOT EXISTS set_aside (number INTEGER PRIMARY KEY, stream TEXT, entry BLOB);
CREATE TABLE IF NOT EXISTS subscriptions (filter TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS counters (name TEXT PRIMARY KEY, value INTEGER);
"""


class Commit(msgspec.Struct, omit_defaults=True):
    # By stream.
    entries: dict[str, list[Entry]] = {}
    # Of the QoS 1 messages that this commit lets the daemon acknowledge.
    receipts: list[int] = []
    # Everything that the commits up to this position led to has reached the broker.
    delivered: int = 0
    clock_ns: int = 0
    # Journaled before this commit and with it. They tell how many a gap held.
    messages_before: int = 0
    messages: int = 0
    # If they change here: the settings under which the later commits are judged.
    settings: dict[str, Any] | None = None


_decode = msgspec.msgpack.Decoder(Commit).decode


def damaged_journal(path: Path, error: Exception) -> StateError:
    fix = f"restore a backup, or delete {JOURNAL}* to go on from the last snapshot"
    return StateError(f"{path} is damaged ({error}): {fix}")


class CommitTable:
    """A failed write raises `DiskTrouble`, and changes nothing. Any thread may use it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self._lock = threading.RLock()
        with self._checked():
            self._db = sqlite3.connect(self.path, check_same_thread=False)
            self.is_new = not self._read("SELECT 1 FROM sqlite_master WHERE name = 'commits'")
            self._db.executescript(_SET_UP)
            self.bytes = self.bytes_between(0)

    def append(self, position: int, commit: Commit) -> int:
        """Return its size. A write that seemed to fail may have landed, so a retry replaces it."""
        body = msgspec.msgpack.encode(commit)
        with self._lock:
            with self._transaction():
                row = position, zlib.crc32(body), body
                self._db.execute("INSERT OR REPLACE INTO commits VALUES (?, ?, ?)", row)
            self.bytes += len(body)
        return len(body)

    def after(self, position: int, last: int = _END) -> Iterator[tuple[int, Commit | None, int]]:
        """The later commits in order, each with its position and size, and None for one that is damaged."""
        query = "SELECT * FROM commits WHERE position > ? AND position <= ? ORDER BY position LIMIT 1"
        while rows := self._read(query, position, last):
            [(position, checksum, body)] = rows
            sound = isinstance(body, bytes) and zlib.crc32(body) == checksum
            yield position, _decode(body) if sound else None, len(body) if sound else 0

    def prune(self, position: int) -> None:
        """Drop the commits up to and including a position, which must be judged."""
        with self._lock:
            with self._transaction():
                freed = self.bytes_between(0, position)
                self._db.execute("DELETE FROM commits WHERE position <= ?", (position,))
            self.bytes -= freed

    def bytes_between(self, position: int, last: int = _END) -> int:
        query = "SELECT total(length(body)) FROM commits WHERE position > ? AND position <= ?"
        return int(self._read(query, position, last)[0][0])

    def set_aside(self, stream: str, entry: Entry) -> None:
        """Keep the latest such entries, each once."""
        row = stream, msgspec.msgpack.encode(entry)
        with self._transaction():
            self._db.execute("DELETE FROM set_aside WHERE stream = ? AND entry = ?", row)
            number = self._db.execute("INSERT INTO set_aside (stream, entry) VALUES (?, ?)", row).lastrowid
            self._db.execute("DELETE FROM set_aside WHERE number <= ? - ?", (number, _MOST_SET_ASIDE))

    def subscriptions(self) -> set[str]:
        """Every filter that the broker's session may still hold."""
        return {row[0] for row in self._read("SELECT filter FROM subscriptions")}

    def remember_subscriptions(self, filters: set[str]) -> None:
        if filters != self.subscriptions():
            with self._transaction():
                self._db.execute("DELETE FROM subscriptions")
                self._db.executemany("INSERT INTO subscriptions VALUES (?)", [(each,) for each in filters])

    def counter(self, name: str) -> int | None:
        """The value that one of the broker's counters last had."""
        return next((row[0] for row in self._read("SELECT value FROM counters WHERE name = ?", name)), None)

    def remember_counter(self, name: str, value: int) -> None:
        if value != self.counter(name):
            with self._transaction():
                self._db.execute("INSERT OR REPLACE INTO counters VALUES (?, ?)", (name, value))

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            raise DiskTrouble(str(error)) from error
        except sqlite3.DatabaseError as error:
            raise damaged_journal(self.path, error) from None

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._checked(), self._db:
            yield

    def _read(self, query: str, *values: object) -> list[Any]:
        with self._checked():
            return self._db.execute(query, values).fetchall()
