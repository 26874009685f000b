"""The journal: commits in SQLite, each durable before any of its messages is acknowledged."""

import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from sentinel.edges.pipeline.entries import Entry
from sentinel.edges.store.folder import StateError, writing

JOURNAL = "journal.sqlite"
_MOST_SET_ASIDE = 100

_SET_UP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 8388608;
CREATE TABLE IF NOT EXISTS commits (position INTEGER PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE IF NOT EXISTS set_aside (number INTEGER PRIMARY KEY, stream TEXT, entry BLOB);
CREATE TABLE IF NOT EXISTS subscriptions (filter TEXT PRIMARY KEY);
"""


class Commit(msgspec.Struct, omit_defaults=True):
    # By stream.
    entries: dict[str, list[Entry]] = {}
    # Of the QoS 1 messages that this commit lets the daemon acknowledge.
    receipts: list[int] = []
    # Everything that the commits up to this position led to has reached the broker.
    delivered: int = 0
    clock_ns: int = 0


_decode = msgspec.msgpack.Decoder(Commit).decode


def damaged_journal(path: Path, error: Exception) -> StateError:
    fix = f"restore a backup, or delete {JOURNAL}* to go on from the last snapshot"
    return StateError(f"{path} is damaged ({error}): {fix}")


class Journal:
    """A failed write raises `DiskTrouble`, and changes nothing."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        try:
            with writing():
                self._db = sqlite3.connect(self.path, check_same_thread=False)
                self._db.executescript(_SET_UP)
                self.bytes = self._bytes_up_to(2**62)
        except sqlite3.DatabaseError as error:
            raise damaged_journal(self.path, error) from None

    def append(self, position: int, commit: Commit) -> int:
        """Return the bytes written. A write that seemed to fail may have landed, so a retry replaces it."""
        with writing(), self._db:
            size = self._put(position, commit)
        self.bytes += size
        return size

    def after(self, position: int) -> Iterator[tuple[int, Commit | None]]:
        """The later commits in order, with None for one that is damaged."""
        query = "SELECT position, checksum, body FROM commits WHERE position > ? ORDER BY position LIMIT 16"
        try:
            while rows := self._db.execute(query, (position,)).fetchall():
                for position, checksum, body in rows:
                    yield position, _decode(body) if zlib.crc32(body) == checksum else None
        except sqlite3.DatabaseError as error:
            raise damaged_journal(self.path, error) from None

    def prune(self, position: int) -> None:
        """Drop the commits up to and including a position."""
        with writing(), self._db:
            freed = self._bytes_up_to(position)
            self._db.execute("DELETE FROM commits WHERE position <= ?", (position,))
        self.bytes -= freed

    def set_aside(self, position: int, rest: Commit, entries: list[tuple[str, Entry]]) -> None:
        """Replace a commit by the rest of it, and keep the entries taken out for a bug report."""
        rows = [(stream, msgspec.msgpack.encode(entry)) for stream, entry in entries]
        with writing(), self._db:
            self._put(position, rest)
            self._db.executemany("INSERT INTO set_aside (stream, entry) VALUES (?, ?)", rows)
            oldest = self.entries_set_aside() - _MOST_SET_ASIDE
            self._db.execute("DELETE FROM set_aside WHERE number <= ?", (oldest,))
            self.bytes = self._bytes_up_to(2**62)

    def entries_set_aside(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(number), 0) FROM set_aside").fetchone()[0])

    def subscriptions(self) -> set[str]:
        """Every filter that the broker's session may still hold."""
        return {row[0] for row in self._db.execute("SELECT filter FROM subscriptions")}

    def remember_subscriptions(self, filters: set[str]) -> None:
        if filters != self.subscriptions():
            with writing(), self._db:
                self._db.execute("DELETE FROM subscriptions")
                self._db.executemany("INSERT INTO subscriptions VALUES (?)", [(each,) for each in filters])

    def close(self) -> None:
        self._db.close()

    def _put(self, position: int, commit: Commit) -> int:
        body = msgspec.msgpack.encode(commit)
        self._db.execute(
            "INSERT OR REPLACE INTO commits VALUES (?, ?, ?)", (position, zlib.crc32(body), body)
        )
        return len(body)

    def _bytes_up_to(self, position: int) -> int:
        query = "SELECT total(length(body)) FROM commits WHERE position <= ?"
        return int(self._db.execute(query, (position,)).fetchone()[0])
