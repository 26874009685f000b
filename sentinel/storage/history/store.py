"""History in SQLite. One thread at a time may use it.

A row for each source would cost 100,000 writes a round. Instead a stream's series are spread over a fixed
number of shards. A write adds one chunk of points to each, and now and then a shard's chunks are merged
into one and thinned until they fit its share of the limit. To read a series is to read one shard.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sentinel.config.service import HistorySettings
from sentinel.records import DAY_NS, Rows
from sentinel.storage.history.notes import Note
from sentinel.storage.history.points import NO_POINTS, POINT, chained, fitted, joined

HISTORY = "history.sqlite"

SHARDS = 256
_MOST_CHUNKS = 48
# Shares of the limit. The rest is for SQLite's own pages and its log.
_POINTS_SHARE, _NOTES_SHARE = 0.75, 0.1
_NOTE_BYTES = 400

_SET_UP = """
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = FAST;
PRAGMA journal_size_limit = 4194304;
CREATE TABLE IF NOT EXISTS streams (stream TEXT PRIMARY KEY, records INTEGER, events INTEGER);
CREATE TABLE IF NOT EXISTS chunks (stream TEXT, shard INTEGER, size INTEGER, points BLOB);
CREATE INDEX IF NOT EXISTS chunks_by_shard ON chunks (stream, shard, size);
CREATE TABLE IF NOT EXISTS notes (stream TEXT, fleet TEXT, source TEXT, time_ms INTEGER, fields BLOB);
CREATE INDEX IF NOT EXISTS notes_by_source ON notes (stream, source);
"""


class Mark(NamedTuple):
    """How many records and events a stream's engine had counted. A replay counts the same again."""

    records: int = 0
    events: int = 0


class Store:
    """Raises `sqlite3.Error`."""

    def __init__(self, path: Path, settings: HistorySettings, streams: int) -> None:
        """The limit is shared among `streams`, or among all that have been written if those are more."""
        limit = self._limit_bytes = settings.max_megabytes * 1e6
        self._fewest_streams = max(streams, 1)
        self._most_notes = int(limit * _NOTES_SHARE / _NOTE_BYTES)
        self._keep_ns = int(settings.days * DAY_NS)
        self._turns: Counter[str] = Counter()
        self._db = sqlite3.connect(path, check_same_thread=False)
        try:
            self._db.executescript(_SET_UP)
            self.streams = set(self.marks())
        except sqlite3.Error:
            self._db.close()
            raise

    @property
    def _shard_bytes(self) -> int:
        return int(self._limit_bytes * _POINTS_SHARE / SHARDS / max(self._fewest_streams, len(self.streams)))

    def close(self) -> None:
        self._db.close()

    def marks(self) -> dict[str, Mark]:
        """By stream, as of the last write."""
        return {stream: Mark(*counts) for stream, *counts in self._db.execute("SELECT * FROM streams")}

    def write(self, stream: str, parts: list[Rows], notes: Sequence[Note], mark: Mark) -> None:
        """All or nothing. Call `tidy` afterwards."""
        points = chained(parts)
        shards = (points["series"] % SHARDS).astype(np.uint8)
        chunks = np.split(points.take(np.argsort(shards, kind="stable")), np.bincount(shards).cumsum())
        with self._db as db:
            db.executemany(
                "INSERT INTO chunks VALUES (?, ?, ?, ?)",
                (
                    (stream, shard, part.nbytes, part.tobytes())
                    for shard, part in enumerate(chunks)
                    if len(part)
                ),
            )
            db.executemany(
                "INSERT INTO notes VALUES (?, ?, ?, ?, ?)",
                (
                    (stream, fleet, source, own["time_ms"], msgspec.json.encode(own))
                    for fleet, source, own in notes
                ),
            )
            db.execute(
                "DELETE FROM notes WHERE rowid <= (SELECT max(rowid) FROM notes) - ?", [self._most_notes]
            )
            db.execute("REPLACE INTO streams VALUES (?, ?, ?)", [stream, *mark])
        self.streams.add(stream)

    def untidy(self, stream: str) -> list[int]:
        """The shards that are due for `tidy`, and one more in turn, since quiet ones grow old too."""
        turn = self._turns[stream] = (self._turns[stream] + 1) % SHARDS
        # The shards fill at one pace, so their limits differ, or all would fall due at once.
        query = (
            "SELECT shard FROM chunks WHERE stream = ? GROUP BY shard"
            " HAVING count(*) > ? - shard % 16 OR sum(size) > ? * (1 - shard % 16 / 64.0) OR shard = ?"
        )
        return [row[0] for row in self._db.execute(query, [stream, _MOST_CHUNKS, self._shard_bytes, turn])]

    def tidy(
        self, stream: str, shard: int, now_ns: int, erased: Collection[int] = (), latest_ns: int | None = None
    ) -> None:
        """Merge a shard into one chunk, of at most half its share, with nothing old or `erased` in it."""
        points = joined(self._chunks(stream, shard))
        unwanted = np.isin(points["series"], np.array(list(erased), np.uint64))
        if latest_ns is not None:
            unwanted |= points["time_ns"] > latest_ns
        points = points[(points["time_ns"] > now_ns - self._keep_ns) & ~unwanted]
        points = fitted(points, room=self._shard_bytes // 2 // POINT.itemsize)
        with self._db as db:
            db.execute("DELETE FROM chunks WHERE stream = ? AND shard = ?", [stream, shard])
            if len(points):
                db.execute(
                    "INSERT INTO chunks VALUES (?, ?, ?, ?)", [stream, shard, points.nbytes, points.tobytes()]
                )

    def expire_notes(self, stream: str, now_ns: int) -> None:
        # The oldest come first, so there is no need to look at them all.
        query = (
            "DELETE FROM notes WHERE rowid < (SELECT min(rowid) FROM notes) + 10000"
            " AND +stream = ? AND time_ms < ?"
        )
        with self._db as db:
            db.execute(query, [stream, (now_ns - self._keep_ns) // 1_000_000])

    def erase(self, stream: str, fleet: str, source: str, series: int, now_ns: int) -> None:
        self.tidy(stream, series % SHARDS, now_ns, [series])
        with self._db as db:
            db.execute(
                "DELETE FROM notes WHERE stream = ? AND source = ? AND fleet = ?", [stream, source, fleet]
            )

    def keep_only(self, wanted: Callable[[str], bool]) -> None:
        """Drop the streams that are no longer configured."""
        self.streams = set(filter(wanted, self.streams))
        with self._db as db:
            for stream in set(self.marks()) - self.streams:
                for table in ("streams", "chunks", "notes"):
                    db.execute(f"DELETE FROM {table} WHERE stream = ?", [stream])

    def copy_from(self, path: Path) -> None:
        """Add all that another store holds, of streams that this one lacks."""
        self._db.execute("ATTACH ? AS other", [str(path)])
        with self._db as db:
            for table in ("streams", "chunks", "notes"):
                db.execute(f"INSERT INTO main.{table} SELECT * FROM other.{table} ORDER BY rowid")
        self._db.execute("DETACH other")
        self.streams = set(self.marks())

    def shrink(self) -> None:
        """Give free pages back, once the limit has been lowered."""
        (size,) = self._db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
        if size > self._limit_bytes:
            self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def points(self, stream: str, series: int) -> Rows:
        return joined([part[part["series"] == series] for part in self._chunks(stream, series % SHARDS)])

    def shard_points(self, stream: str, shard: int) -> Rows:
        return chained(self._chunks(stream, shard))

    def note_count(self, stream: str, fleet: str, source: str | None) -> int:
        query = "SELECT count(*) FROM notes WHERE stream = ? AND source IS ? AND fleet = ?"
        return int(self._db.execute(query, [stream, source, fleet]).fetchone()[0])

    def notes(self, stream: str, fleet: str, source: str | None, limit: int) -> list[dict[str, Any]]:
        """The latest of a source, or of the fleet as a whole, newest first."""
        query = (
            "SELECT fields FROM notes WHERE stream = ? AND source IS ? AND fleet = ?"
            " ORDER BY rowid DESC LIMIT ?"
        )
        return [
            msgspec.json.decode(row[0]) for row in self._db.execute(query, [stream, source, fleet, limit])
        ]

    def _chunks(self, stream: str, shard: int) -> list[Rows]:
        query = "SELECT points FROM chunks WHERE stream = ? AND shard = ? ORDER BY rowid"
        return [np.frombuffer(row[0], POINT) for row in self._db.execute(query, [stream, shard])] or [
            NO_POINTS
        ]
