"""The daemon's durable state: the pipelines and the outbox, as a snapshot and the journal since.

The steps of a commit, any of which a crash may interrupt:

1. The recorder makes entries durable. Before it, the broker still has the messages.
2. The caller acknowledges them. Before it, the broker sends them again and their receipts are known.
3. `judge` applies them, and puts what they lead to in the outbox. Before it, a replay does the same.
4. The outbox publishes, and a later commit records how far it got. Before it, a replay publishes again.
5. `capture` and `store` write a snapshot. Before it, the last one serves.
6. `prune` drops the commits that even the snapshot before this one holds.

Judging reads its commits back from the journal, so it can fall far behind without taking memory.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sentinel.config.service import Settings
from sentinel.pipeline.entries import Entry, in_steps
from sentinel.pipeline.stream import Pipeline, Step
from sentinel.records import Event, Saved
from sentinel.runtime.compiling import warm_up
from sentinel.runtime.migration import migrate, remembered, settings_of
from sentinel.runtime.outbox import Outbox
from sentinel.runtime.progress import Progress
from sentinel.runtime.recorder import Recorder
from sentinel.runtime.replay import Replay, merged
from sentinel.storage.folder import DiskTrouble, StateError
from sentinel.storage.journal import Commit
from sentinel.telemetry.logs import log, log_events

# Called with a pipeline, its latest step, and whether that step may repeat one from before a crash.
Observer = Callable[[Pipeline, Step, bool], None]


class Ledger:
    def __init__(
        self, settings: Settings, folder: Path, observers: list[Observer], recorder: Recorder | None = None
    ) -> None:
        """Restore the state. Raises `StateError` or `DiskTrouble`.

        A `recorder` that is given may go on writing from another thread meanwhile, and leaves
        commits for `judge`. Without one, the whole journal is judged.
        """
        self.pipelines: dict[str, Pipeline] = {}
        self.outbox = Outbox()
        self.applied = Progress()
        # The position that the newest snapshot holds.
        self.stored = 0
        # What a replay of the judged commits would cost just now.
        self.unstored_seconds = 0.0
        self.unstored_bytes = 0
        # Since the start.
        self.judged_entries = 0
        self._settings = self._in_force = settings
        self._folder = folder
        self._observers = observers
        self._parked: list[Saved] = []
        self._failure: StateError | None = None
        self.recorder = recorder or Recorder(settings, folder)
        self.commits, self.snapshots = self.recorder.commits, self.recorder.snapshots
        self.instance, self.receipts = self.recorder.instance, self.recorder.end.receipts
        try:
            self._open()
            while recorder is None and self.judged < self.position:
                self.judge()
        except BaseException:
            if recorder is None:
                self.commits.close()
            raise

    @property
    def position(self) -> int:
        """Of the last commit that is journaled."""
        return self.recorder.end.position

    @property
    def judged(self) -> int:
        return self.applied.position

    def journal(self, commit: Commit, clock_ns: int) -> None:
        """Raises `DiskTrouble`."""
        self.recorder.append(commit, clock_ns, self.outbox.delivered(self.judged))

    def judge(self, most_entries: float = math.inf, most_bytes: float = math.inf) -> list[Event]:
        """Apply the next commits. Raises `StateError` only if that fails and so does a restore."""
        if self._failure:
            raise self._failure
        started, first = time.perf_counter(), self.judged + 1
        replayed = first <= self.recorder.opened_at
        commits: list[Commit] = []
        events: list[Event] = []
        enough_entries, enough_bytes = self.judged_entries + most_entries, self.unstored_bytes + most_bytes
        try:
            for _, commit in self._commits_up_to(self.recorder.opened_at if replayed else self.position):
                commits.append(commit)
                self.judged_entries += sum(map(len, commit.entries.values()))
                if self.judged_entries >= enough_entries or self.unstored_bytes >= enough_bytes:
                    break
        except (DiskTrouble, StateError) as error:
            raise self._failed(error) from None
        try:
            for stream, entries in merged(commits).items():
                for some in in_steps(entries):
                    step = self._apply(first, stream, some, replayed=replayed)
                    log_events(stream, step.limits + step.events)
                    events += step.events
        except Exception:
            # The pipeline is now in no known state.
            log.exception("judging_failed", fix="restoring from the snapshot and the journal")
            try:
                self._restore(self.judged, self.judged)
            except (DiskTrouble, StateError) as error:
                raise self._failed(error) from None
        self.commits.mark_judged(self.judged)
        self.unstored_seconds += time.perf_counter() - started
        return events

    def capture(self) -> Saved:
        """Judge all that is journaled, and return a copy of the state."""
        while self.judged < self.position:
            self.judge()
        return self.capture_judged()

    def capture_judged(self) -> Saved:
        """A copy of the state as far as it is judged, for `store`."""
        if self._failure:
            raise self._failure
        return {
            **self.applied.save(),
            "settings": remembered(self._settings),
            "streams": [pipeline.save() for pipeline in self.pipelines.values()],
            "parked": self._parked,
            "outbox": self.outbox.save(),
        }

    def store(self, captured: Saved) -> None:
        """Raises `DiskTrouble`. It may run in a thread."""
        self.snapshots.write(captured)

    def prune(self, position: int) -> None:
        """Call it once the snapshot at `position` is stored."""
        fallback, self.stored = self.stored, position
        self.commits.prune(fallback)

    def _failed(self, error: Exception) -> StateError:
        self._failure = StateError(f"cannot go on from {self._folder}: {error}; mend it and start again")
        return self._failure

    def _open(self) -> None:
        changes = self.recorder.changes
        self._restore(max(changes, default=0), self.recorder.opened_at)
        if changes:
            captured = self.capture_judged()
            # Twice, so that there is one to fall back to that needs no earlier settings.
            for _ in range(2):
                self.store(captured)
                self.prune(self.judged)
            changes.clear()

    def _restore(self, at_least: int, at_most: int) -> None:
        """Nothing is published meanwhile, so between the two it stops once the outbox is filling up."""
        replay = Replay(self._folder, self.commits)
        started = time.perf_counter()
        while True:
            self._load(self.recorder.read_snapshot())
            start = self.judged
            if self._replay(replay, at_least, at_most):
                break
        self.commits.mark_judged(self.judged)
        if self.judged > start + len(self.recorder.changes):
            self.unstored_seconds += time.perf_counter() - started
            log.info("journal_replayed", commits=self.judged - start)

    def _load(self, saved: Saved | None) -> None:
        first_settings = next(iter(self.recorder.changes.values()), self._settings)
        settings = self._in_force = settings_of(saved, self._settings) if saved else first_settings
        self.pipelines = {each.key: Pipeline(each, settings, self.instance) for each in settings.streams}
        warm_up(pipeline.engine for pipeline in self.pipelines.values())
        self.outbox.clear()
        self.applied, self._parked = Progress.of(saved), saved["parked"] if saved else []
        if saved is None:
            return
        for pipeline, state in zip(self.pipelines.values(), saved["streams"], strict=True):
            for loss in pipeline.load(state):
                log.warning("state_not_kept", stream=pipeline.name, what=loss)
        # A snapshot that is being written just now calls `prune` itself.
        self.stored = self.stored or saved["position"]
        self.outbox.load(saved["outbox"])

    def _replay(self, replay: Replay, at_least: int, at_most: int) -> bool:
        """False means: load the snapshot and replay again."""
        rows = self.commits.after(self.judged, self.position)
        delivered = max((commit.delivered for _, commit, _ in rows if commit), default=0)
        self.outbox.discard_up_to(delivered)

        def apply(position: int, stream: str, entries: list[Entry]) -> None:
            for some in in_steps(entries):
                self._apply(position, stream, some, replayed=True, publish=position > delivered)

        def while_there_is_room() -> Iterator[tuple[int, Commit]]:
            for each in self._commits_up_to(at_most):
                yield each
                if self.judged >= max(at_least, delivered) and self.outbox.filling:
                    return

        for position, settings in self.recorder.changes.items():
            if position > self.judged:
                if not replay.run(self._commits_up_to(position - 1), delivered, apply):
                    return False
                if remembered(settings) != remembered(self._in_force):
                    self.pipelines, self._parked = migrate(
                        self.pipelines,
                        self.outbox,
                        self.applied,
                        self.instance,
                        self._in_force,
                        settings,
                        self._parked,
                    )
                    self.outbox.discard_up_to(delivered)
                self._in_force = settings
        return replay.run(while_there_is_room(), delivered, apply)

    def _commits_up_to(self, last: int) -> Iterator[tuple[int, Commit]]:
        """The sound commits that come next. Each counts as judged once it is taken."""
        for position, commit, size in self.commits.after(self.judged, last):
            self.unstored_bytes += size
            if commit:
                self.applied.add(position, commit)
                yield position, commit
            elif position > self.recorder.opened_at:
                raise StateError(f"{self.commits.path} gave back a damaged commit: check the disk")
        self.applied.position = max(self.judged, last)

    def _apply(
        self, position: int, stream: str, entries: Sequence[Entry], *, replayed: bool, publish: bool = True
    ) -> Step:
        pipeline = self.pipelines[stream]
        step = pipeline.apply(entries)
        for observer in self._observers:
            try:
                observer(pipeline, step, replayed)
            except Exception:
                log.exception("observer_failed", stream=stream)
        if publish:
            self.outbox.add(position, step.publications)
        return step
