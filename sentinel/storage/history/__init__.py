"""History for people: each source's readings and transitions, on disk, thinned and bounded.

No verdict depends on it, so it never holds the daemon up. Steps are buffered, a thread writes them, and
what the disk cannot take is counted and dropped. A damaged file is begun anew.
"""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import structlog

from sentinel.config.service import Settings
from sentinel.pipeline.stream import Pipeline, Step
from sentinel.records import DAY_NS, HOUR_NS, Action, Measure, Rows
from sentinel.storage.history.notes import Note, event_note, is_news, order_note
from sentinel.storage.history.points import (
    NO_POINTS,
    Counts,
    as_columns,
    counts_of,
    joined,
    points_of,
    restored,
    thinned_by_age,
)
from sentinel.storage.history.store import HISTORY, SHARDS, Mark, Store

# The starts and ends of a source's episodes that were real.
Spans = Sequence[tuple[int, int]]

log = structlog.get_logger()

NO_HISTORY: dict[str, Any] = {"points": None, "events": [], "event_count": 0}

_WRITE_EVERY_SECONDS = 30
# In points, of which a note weighs as much as ten. Past the first a write begins; past the second, drops.
_WRITE_AT, _MOST_BUFFERED, _NOTE_WEIGHT = 100_000, 1_000_000, 10
_SHOWN_NOTES = 200
# The reasons of records that have no source to be shown under.
_NO_ROW = ("too_many_sources", "too_many_fleets")
# After time has jumped far forward, nothing expires for this long, in case the clock comes back.
_DOUBT_SECONDS = 900


@dataclass
class _Buffer:
    """What one stream has brought since the last write, and how far its engine had then come."""

    points: list[Rows] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    weight: int = 0
    mark: Mark = field(default_factory=Mark)
    now_ns: int = 0
    # Points later than this were stamped by a clock that has since come back.
    false_after_ns: int | None = None


def _mark_of(pipeline: Pipeline) -> Mark:
    return Mark(int(pipeline.engine.verdicts.sum()), pipeline.engine.events.total())


class History:
    """Use it in a `with`. `read`, `counts` and `erase` wait for the disk, so call them in a thread."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._path = folder / HISTORY
        self._settings = settings.history
        self._streams = settings.streams
        self._store: Store | None = None
        self._buffers: dict[str, _Buffer] = {}
        self._observed: dict[str, Mark] = {}
        self._dropped = 0
        self._doubted_until = 0.0
        self._failing = self._closing = False
        # Whoever needs both takes `_disk` first. Live traffic never waits for it.
        self._disk, self._memory = threading.Lock(), threading.Lock()
        self._due = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, name="history", daemon=True)

    def __enter__(self) -> Self:
        if not self._settings.max_megabytes:
            self._discard()
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._due.set()
        self._writer.join()
        self.flush()
        with self._disk:
            self._close()

    def observe(self, pipeline: Pipeline, step: Step, replayed: bool) -> None:
        if not self._settings.max_megabytes:
            return
        for before_ns, after_ns in step.jumps_ns:
            self._note_jump(pipeline, before_ns, after_ns)
        if not (step.judged or step.events):
            return
        # A replay may bring what is here already, and that comes first.
        seen, mark = self._seen(pipeline.name) if replayed else Mark(), _mark_of(pipeline)
        fresh, parts = mark.records - seen.records, []
        refusals = [code for code, reason in enumerate(pipeline.engine.reasons) if reason in _NO_ROW]
        for batch, judged in reversed(step.judged):
            if fresh > 0:
                parts.append(points_of(batch, judged, max(len(batch.time_ns) - fresh, 0), refusals))
            fresh -= len(batch.time_ns)
        notes = [event_note(event) for event in step.events if event.number > seen.events and is_news(event)]
        self._buffer(pipeline, parts[::-1], notes, max(mark, seen))

    def note(self, pipeline: Pipeline, action: Action) -> None:
        """Remember an order that has been carried out in one fleet."""
        if self._settings.max_megabytes:
            engine = pipeline.engine
            now_ns = engine.now_ns if pipeline.settings.message_time else max(engine.now_ns, action.time_ns)
            self._buffer(pipeline, [], [order_note(action, now_ns)], _mark_of(pipeline))
            # Unlike an event, no replay would bring it back.
            self._due.set()

    def read(
        self, stream: str, fleet: str, source: str | None, series: int | None, real: Spans = ()
    ) -> dict[str, Any]:
        """A source's points and notes, or with neither `source` nor `series`, the fleet's own notes."""
        if not self._settings.max_megabytes:
            return NO_HISTORY
        parts, notes, stored = [NO_POINTS], [], 0
        with self._disk:
            with self._guarded():
                if self._path.exists():
                    notes = self._opened().notes(stream, fleet, source, _SHOWN_NOTES)
                    stored = self._opened().note_count(stream, fleet, source)
                    parts += [] if series is None else [self._opened().points(stream, series)]
            with self._memory:
                buffer = self._buffers.get(stream, _Buffer())
                waiting, latest = buffer.points[:], buffer.notes[::-1]
        parts += [] if series is None else [part[part["series"] == series] for part in waiting]
        events = [note.fields for note in latest if (note.fleet, note.source) == (fleet, source)]
        return {
            "points": as_columns(thinned_by_age(restored(joined(parts), {series or 0: real}))),
            "events": (events + notes)[:_SHOWN_NOTES],
            "event_count": len(events) + stored,
        }

    def counts(
        self, stream: str, since_ns: int, until_ns: int, real: Mapping[int, Spans]
    ) -> dict[int, Counts]:
        """By series, what a period holds. A thinned point counts whole, at the time of its last record."""
        self.flush()
        counts: dict[int, Counts] = {}
        for shard in range(SHARDS):
            points = NO_POINTS
            # A shard at a time, so that neither a chart nor a write waits for more than one.
            with self._disk, self._guarded():
                if self._path.exists():
                    points = self._opened().shard_points(stream, shard)
            own = {series: spans for series, spans in real.items() if series % SHARDS == shard}
            counts |= counts_of(restored(points, own), since_ns, until_ns)
        return counts

    def erase(self, stream: str, fleet: str, source: str, series: int, now_ns: int) -> None:
        self.flush()
        with self._disk, self._guarded():
            if self._path.exists():
                self._opened().erase(stream, fleet, source, series, now_ns)

    def adopt(self, folder: Path, streams: Sequence[str]) -> None:
        """Replace these streams' past by all that another folder's history holds. It needs no `with`."""
        with self._disk:
            with self._guarded():
                if self._path.exists():
                    self._opened().keep_only(lambda name: name not in streams)
            with self._guarded():
                if (folder / HISTORY).exists():
                    self._opened().copy_from(folder / HISTORY)
            self._close()

    def flush(self) -> None:
        for stream in list(self._buffers):
            with self._disk:
                # Both under one hold of `_disk`, so that a reader finds each point in one place or the other.
                with self._memory:
                    buffer = self._buffers.pop(stream, None)
                untidy = self._write(stream, buffer) if buffer else []
            # A shard at a time, so that a reader waits for no more than one.
            for name, shard in untidy:
                with self._disk, self._guarded():
                    own = buffer if buffer and name == stream else _Buffer()
                    self._opened().tidy(name, shard, self._expiry_time(own), latest_ns=own.false_after_ns)
                    self._opened().shrink()

    def measures(self) -> Iterator[Measure]:
        size = 0
        for path in self._files():
            with contextlib.suppress(OSError):
                size += path.stat().st_size
        yield Measure("history_bytes", "Size of the status page's history on disk.", size)
        yield Measure(
            "history_limit_bytes", "The most that history may take.", self._settings.max_megabytes * 1e6
        )
        yield Measure(
            "history_dropped_total", "Points of history that the disk could not take.", self._dropped
        )

    def _note_jump(self, pipeline: Pipeline, before_ns: int, after_ns: int) -> None:
        if before_ns > 0 and after_ns - before_ns > DAY_NS:
            self._doubted_until = time.monotonic() + _DOUBT_SECONDS
        elif before_ns - after_ns > HOUR_NS:
            mark = self._seen(pipeline.name)
            with self._memory:
                buffer = self._buffers.setdefault(pipeline.name, _Buffer(mark=mark))
                buffer.false_after_ns = (before_ns + after_ns) // 2
            self._due.set()

    def _expiry_time(self, buffer: _Buffer) -> int:
        return 0 if time.monotonic() < self._doubted_until else buffer.now_ns

    def _seen(self, stream: str) -> Mark:
        """How far a stream has been observed, in this process or an earlier one."""
        if stream not in self._observed and self._path.exists():
            with self._disk, self._guarded():
                self._observed[stream] = self._opened().marks().get(stream, Mark())
        return self._observed.get(stream, Mark())

    def _buffer(self, pipeline: Pipeline, parts: list[Rows], notes: list[Note], mark: Mark) -> None:
        weight = sum(map(len, parts)) + _NOTE_WEIGHT * len(notes)
        with self._memory:
            buffer = self._buffers.setdefault(pipeline.name, _Buffer())
            buffer.mark = self._observed[pipeline.name] = mark
            buffer.now_ns = pipeline.engine.now_ns
            if buffer.weight >= _MOST_BUFFERED:
                self._dropped += weight
                return
            buffer.points += parts
            buffer.notes += notes
            buffer.weight += weight
        if buffer.weight >= _WRITE_AT:
            self._due.set()

    def _write(self, stream: str, buffer: _Buffer) -> list[tuple[str, int]]:
        """Returns the streams and shards that are now due to be tidied."""
        lost, untidy = buffer.weight, []
        with self._guarded():
            store = self._opened()
            # A worker's streams come one by one, and those that it has already must then make room.
            others = [] if stream in store.streams else sorted(store.streams)
            store.write(stream, buffer.points, buffer.notes, buffer.mark)
            lost, self._failing = 0, False
            store.expire_notes(stream, self._expiry_time(buffer))
            untidy = [(name, shard) for name in (stream, *others) for shard in store.untidy(name)]
            if buffer.false_after_ns is not None:
                untidy = [(stream, shard) for shard in range(SHARDS)]
        with self._memory:
            self._dropped += lost
        return untidy

    def _keep_writing(self) -> None:
        while not self._closing:
            self._due.wait(_WRITE_EVERY_SECONDS)
            self._due.clear()
            self.flush()

    def _opened(self) -> Store:
        # Not before it is needed, so that a daemon which refuses a folder leaves nothing in it.
        if self._store is None:
            whole = {stream.key for stream in self._streams if not stream.stream_level}
            split = {stream.key for stream in self._streams if stream.stream_level}
            self._store = Store(self._path, self._settings, len(whole))
            self._store.keep_only(lambda name: name in whole or name.rpartition("/")[0] in split)
        return self._store

    def _files(self) -> list[Path]:
        return [self._path.with_name(HISTORY + ending) for ending in ("", "-wal", "-shm")]

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, UnicodeError) as error:
            if not self._failing:
                log.error("history_unwritable", cause=str(error), fix="free some space; judging goes on")
            self._failing = True
        except (sqlite3.DatabaseError, ValueError) as error:
            log.error("history_damaged", cause=str(error), fix="beginning it anew; no verdict depends on it")
            self._discard()

    def _close(self) -> None:
        if self._store:
            self._store.close()
        self._store = None

    def _discard(self) -> None:
        self._close()
        for path in self._files():
            with contextlib.suppress(OSError):
                path.unlink()
