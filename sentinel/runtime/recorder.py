"""The writing end of the journal. It needs no judge, so messages are safe long before one is compiled."""

from dataclasses import dataclass
from pathlib import Path

from sentinel.config.service import Settings
from sentinel.core.dates import iso_times
from sentinel.records import Message, Saved
from sentinel.runtime.migration import remembered, settings_of
from sentinel.runtime.progress import Progress
from sentinel.storage.folder import DiskTrouble, ensure_identity
from sentinel.storage.journal import JOURNAL, Commit, Journal
from sentinel.storage.snapshots import Snapshots
from sentinel.storage.watermark import Watermark, read_watermark, write_watermark
from sentinel.telemetry.logs import log


@dataclass
class Loss:
    """What is missing from the journal. Without a watermark, nothing tells how much its end held."""

    commits: int = 0
    messages: int = 0
    since_ns: int = 0
    until_ns: int = 0
    exact: bool = True

    def add(self, before: Progress, last_missing: Watermark) -> None:
        if last_missing.position > before.position:
            self.commits += last_missing.position - before.position
            self.messages += max(last_missing.messages - before.messages, 0)
            self.since_ns, self.until_ns = self.since_ns or before.clock_ns, last_missing.clock_ns

    def sentence(self) -> str:
        since, until = iso_times([self.since_ns, self.until_ns])
        amount = f"{self.messages:,}" if self.exact and self.commits else "an unknown number of"
        span = f" after {since}" * bool(self.since_ns) + f" up to {until}" * bool(
            self.exact and self.until_ns
        )
        return f"the journal was found damaged: {amount} acknowledged messages{span} are lost"


class Recorder:
    def __init__(self, settings: Settings, folder: Path) -> None:
        """Find the journal's end. Raises `StateError` having changed nothing, or else `DiskTrouble`."""
        self.folder = folder
        self.snapshots = Snapshots(folder)
        self.loss = Loss()
        # The settings that take effect at each position since the snapshot.
        self.changes: dict[int, Settings] = {}
        self._settings = settings
        self._most_bytes = settings.limits.max_journal_megabytes * 1e6
        self._saved = saved = self.snapshots.read()
        self.end = Progress.of(saved)
        self.instance = ensure_identity(folder).instance
        self.commits = Journal(folder)
        try:
            self._find_end(saved)
            current = remembered(settings)
            last = [settings_of(saved, settings)] if saved else []
            if [remembered(each) for each in [*last, *self.changes.values()][-1:]] != [current]:
                # Commits are judged under the settings that they came under, so events keep their ids.
                self._write(Commit(settings=current, clock_ns=self.end.clock_ns))
        except BaseException:
            self.commits.close()
            raise
        # The commits up to here may have been judged by an earlier run.
        self.opened_at = self.end.position

    def read_snapshot(self) -> Saved | None:
        """The newest sound one. The first call spares reading it again."""
        saved, self._saved = self._saved, None
        return saved or self.snapshots.read()

    def append(self, commit: Commit, clock_ns: int, delivered: int = 0) -> None:
        """Raises `DiskTrouble`."""
        if self.commits.bytes >= self._most_bytes:
            raise DiskTrouble("the journal has reached limits.max_journal_megabytes, and awaits a snapshot")
        commit.clock_ns, commit.delivered = clock_ns, delivered
        self._write(commit)

    def _write(self, commit: Commit) -> None:
        end = self.end
        commit.messages_before = end.messages
        commit.messages = sum(type(entry) is Message for own in commit.entries.values() for entry in own)
        self.commits.append(end.position + 1, commit)
        self._advance(end.position + 1, commit)
        write_watermark(self.folder, Watermark(end.position, end.messages, end.clock_ns))

    def _advance(self, position: int, commit: Commit) -> None:
        self.end.add(position, commit)
        if commit.settings:
            self.changes[position] = settings_of({"settings": commit.settings}, self._settings)

    def _find_end(self, saved: Saved | None) -> None:
        end, loss, last_row = self.end, self.loss, 0
        for path, cause in self.snapshots.damaged.items():
            log.error("snapshot_damaged", file=str(path), cause=cause, fix="using the one before it")
        for last_row, commit, _ in self.commits.after(end.position):
            if commit:
                loss.add(end, Watermark(last_row - 1, commit.messages_before, commit.clock_ns))
                # Format 1 did not count messages.
                loss.exact &= not loss.commits or bool(commit.messages_before or commit.messages)
                self._advance(last_row, commit)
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
            log.error(
                "journal_damaged",
                file=str(self.folder / JOURNAL),
                commits=loss.commits,
                messages=loss.messages if loss.exact else None,
                summary=loss.sentence(),
                fix="check the disk; judging goes on without them",
            )
