"""The daemon's journal. Writing needs no judge, so messages are safe long before one is compiled."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from itertools import repeat
from pathlib import Path

import structlog

from sentinel.config.remembered import recalled, remembered
from sentinel.config.service import Settings
from sentinel.pipeline.entries import Entry
from sentinel.records import Message, Saved
from sentinel.storage.folder import DiskTrouble, StateError, ensure_identity
from sentinel.storage.interface import Chunk
from sentinel.storage.local.commits import JOURNAL, Commit, CommitTable
from sentinel.storage.local.progress import Progress
from sentinel.storage.local.snapshots import SnapshotFiles
from sentinel.storage.local.watermark import Loss, Watermark, read_watermark, write_watermark
from sentinel.tasks import Result, in_thread

log = structlog.get_logger()

NOTE = "replaying"
_CHUNK_BYTES = 1 << 20
# With no backlog, the commits of the first are judged together. The second is the longest wait.
_GATHER_SECONDS, _IDLE_SECONDS = 0.025, 0.1
_SLOW_DISK_SECONDS = 0.01


class SqliteJournal:
    """A `Journal`, whose positions are the numbers of its commits. It reads back what it has written."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        """Find the journal's end. Raises `StateError` having changed nothing, or else `DiskTrouble`."""
        self.folder = folder
        self.snapshots = SnapshotFiles(folder)
        self.loss = Loss()
        self.delivered = self.unjudged_bytes = 0
        self._most_bytes = settings.limits.max_journal_megabytes * 1e6
        saved = self.snapshots.peek()
        self.end, self._read_up_to = Progress.of(saved), Progress.of(saved)
        self.judged = self._stored = self.end.position
        self._damage_unsaved = False
        self._unsaved_bytes = self._chunk_bytes = 0
        self._caught_up = False
        self._disk_seconds = 0.0
        self._lock, self._appended = asyncio.Lock(), asyncio.Event()
        self.instance = ensure_identity(folder).instance
        self.commits = CommitTable(folder)
        try:
            last, current = self._find_end(saved), remembered(settings)
            if last is None or remembered(recalled(last, settings)) != current:
                # Commits are judged under the settings that they came under, so events keep their ids.
                self._write(Commit(settings=current, clock_ns=self.end.clock_ns))
            self.unjudged_bytes = self.commits.bytes_between(self.judged)
        except BaseException:
            self.close()
            raise
        # The commits up to here may have been judged by an earlier run.
        self._replay_end = self.end.position

    @property
    def replaying(self) -> bool:
        return self.judged < self._replay_end

    @property
    def moved(self) -> bool:
        return self.judged > self._stored

    @property
    def wants_snapshot(self) -> bool:
        return (
            self._damage_unsaved
            or self.commits.bytes - self.unjudged_bytes > self._most_bytes / 3
            or self._unsaved_bytes > self._most_bytes / 8
        )

    @property
    def backlog_full(self) -> bool:
        """The other half of the journal is for the commits since the older snapshot."""
        return self.unjudged_bytes >= self._most_bytes / 2

    async def append(self, commit: Commit, clock_ns: int) -> int:
        """Return its number once it is durable. Raises `DiskTrouble`."""
        if self.commits.bytes >= self._most_bytes:
            raise DiskTrouble("the journal has reached limits.max_journal_megabytes, and awaits a snapshot")
        commit.clock_ns, commit.delivered = clock_ns, self.delivered
        size = await self.on_disk(lambda: self._write(commit))
        self.unjudged_bytes += size
        self._appended.set()
        return self.end.position

    async def on_disk(self, work: Callable[[], Result], *, slow: bool = False) -> Result:
        """Use `commits`, in a thread if the disk may be slow. One for each commit would cost more than it."""
        async with self._lock:
            slow |= self.snapshots.writing or self._disk_seconds > _SLOW_DISK_SECONDS
            started = time.monotonic()
            try:
                return await in_thread(work) if slow else work()
            finally:
                # The slowest of late, since quick reads come between the writes.
                self._disk_seconds = max(time.monotonic() - started, 0.9 * self._disk_seconds)

    async def rewind(self, saved: Saved | None) -> None:
        self._replay_end = max(self._replay_end, self._read_up_to.position)
        self._read_up_to = Progress.of(saved)
        self.judged = self._stored = self._read_up_to.position
        self.unjudged_bytes = await self.on_disk(lambda: self.commits.bytes_between(self.judged))

    async def read(self, enough_entries: int) -> Chunk | None:
        self._appended.clear()
        if self.judged == self.end.position:
            self._caught_up = False
            return None
        try:
            return await self.on_disk(lambda: self._read(enough_entries))
        except DiskTrouble as error:
            raise StateError(f"cannot go on from {self.folder}: {error}; mend it and start again") from None

    def mark_judged(self) -> None:
        self.judged = self._read_up_to.position
        self.unjudged_bytes -= self._chunk_bytes
        self._unsaved_bytes += self._chunk_bytes

    async def wait(self) -> None:
        if self._caught_up:
            await asyncio.sleep(_GATHER_SECONDS)
        elif self.judged == self.end.position:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_IDLE_SECONDS):
                    await self._appended.wait()

    async def record_delivery(self) -> None:
        # At worst, a crash repeats some publications.
        with contextlib.suppress(DiskTrouble):
            await self.append(Commit(), self.end.clock_ns)

    def bookmark(self) -> Saved:
        self._unsaved_bytes = 0
        return self._read_up_to.save()

    async def prune(self, saved: Saved) -> None:
        fallback, self._stored = self._stored, saved["position"]
        self._damage_unsaved = False
        await self.on_disk(lambda: self.commits.prune(fallback), slow=True)

    async def read_note(self) -> bytes:
        with contextlib.suppress(OSError):
            return (self.folder / NOTE).read_bytes().partition(b"\n")[0]
        return b""

    async def write_note(self, note: bytes) -> None:
        # It need only outlive the process, not the machine, and a full disk must not stop a replay.
        path = self.folder / NOTE
        with contextlib.suppress(OSError):
            if not note:
                path.unlink()
                return
            with path.open("r+b" if path.exists() else "wb") as file:
                file.write(note + b"\n")

    async def keep_for_report(self, stream: str, entry: Entry) -> None:
        with contextlib.suppress(DiskTrouble):
            await self.on_disk(lambda: self.commits.set_aside(stream, entry))

    def close(self) -> None:
        self.commits.close()

    def _write(self, commit: Commit) -> int:
        end = self.end
        commit.messages_before = end.messages
        commit.messages = sum(type(entry) is Message for own in commit.entries.values() for entry in own)
        size = self.commits.append(end.position + 1, commit)
        end.add(end.position + 1, commit)
        write_watermark(self.folder, Watermark(end.position, end.messages, end.clock_ns))
        return size

    def _read(self, enough_entries: int) -> Chunk:
        chunk, count, self._chunk_bytes = Chunk(self.judged + 1, replayed=self.replaying), 0, 0
        ends = self.delivered, self._replay_end, self.end.position
        last = min(end for end in ends if end > self.judged)
        for position, commit, size in self.commits.after(self.judged, last):
            if commit is None and not chunk.replayed:
                raise StateError(f"{self.commits.path} gave back a damaged commit: check the disk")
            if commit is None:
                continue
            self._read_up_to.add(position, commit)
            self._chunk_bytes += size
            chunk.settings, chunk.clock_ns = commit.settings, commit.clock_ns
            for stream, own in commit.entries.items():
                chunk.entries.setdefault(stream, []).extend(zip(repeat(position), own))
                count += len(own)
            if commit.settings or count >= enough_entries or self._chunk_bytes >= _CHUNK_BYTES:
                last = position
                break
        self._read_up_to.position, self._caught_up = last, last == self.end.position
        return chunk

    def _find_end(self, saved: Saved | None) -> Saved | None:
        """Report what is missing, and return the settings that are in force at the end."""
        end, loss, last_row = self.end, self.loss, 0
        settings: Saved | None = saved["settings"] if saved else None
        for path, cause in self.snapshots.damaged.items():
            log.error("snapshot_damaged", file=str(path), cause=cause, fix="using the one before it")
        for last_row, commit, _ in self.commits.after(end.position):
            if commit:
                loss.add(end, Watermark(last_row - 1, commit.messages_before, commit.clock_ns))
                # Format 1 did not count messages.
                loss.exact &= not loss.commits or bool(commit.messages_before or commit.messages)
                end.add(last_row, commit)
                settings, self.delivered = commit.settings or settings, max(self.delivered, commit.delivered)
        mark = read_watermark(self.folder)
        # With no watermark, a new journal beside a snapshot is all that shows a loss.
        last_row = max(last_row, end.position + bool(saved and self.commits.is_new and not mark))
        if last_row > max(end.position, mark.position if mark else 0):
            mark, loss.exact = Watermark(last_row, end.messages, end.clock_ns), False
        if mark and mark.position > end.position:
            loss.add(end, mark)
            # The lost positions are not used again, so the gap stays in view until a snapshot passes it.
            end.position, end.messages = mark.position, mark.messages
            self._write(Commit(clock_ns=end.clock_ns))
        if loss.commits:
            self._damage_unsaved = True
            log.error(
                "journal_damaged",
                file=str(self.folder / JOURNAL),
                commits=loss.commits,
                messages=loss.messages if loss.exact else None,
                summary=loss.sentence(),
                fix="check the disk; judging goes on without them",
            )
        return settings
