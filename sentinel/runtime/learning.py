"""Teach a stopped daemon from files. The folder changes by one snapshot, so it learns all or nothing.

It is taught on a copy, so a refusal leaves the folder as it was, and in its format.
The events of the past go to the status page's history alone: nothing is journaled or published.
"""

import contextlib
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from sentinel.config.mistakes import SettingsError
from sentinel.config.remembered import recalled, remembered
from sentinel.config.service import Settings
from sentinel.config.stream import Kind, StreamSettings
from sentinel.formats.topics import Router
from sentinel.pipeline.stream import Pipeline, Step
from sentinel.records import Batch, Judged
from sentinel.replay.batch_run import BatchRun, Progress
from sentinel.replay.input import check_readable, load_parts
from sentinel.replay.live_names import LiveNames, Rename
from sentinel.replay.live_records import LiveRecords
from sentinel.runtime.loop import ServiceLoop
from sentinel.runtime.migration import identity_of, retained_changes, same_stream
from sentinel.runtime.offline import opened, opened_copy
from sentinel.runtime.state import RuntimeState
from sentinel.storage.folder import DiskTrouble, StateError, locked
from sentinel.storage.history import History
from sentinel.storage.local.commits import JOURNAL
from sentinel.storage.local.journal import SqliteJournal
from sentinel.storage.local.snapshots import SnapshotFiles
from sentinel.tables.loading import Loaded
from sentinel.tables.options import ReadOptions
from sentinel.tables.parts import Parts, unpacked


@dataclass(frozen=True)
class Request:
    paths: Sequence[Path]
    options: ReadOptions
    # Settings for a stream that no flag or config file names.
    every_stream: Mapping[str, Any]
    renames: Sequence[Rename]
    # The only stream to teach, by its key.
    stream: str | None = None
    # Teach even the names that no topic seems to give.
    every_name: bool = False
    # Drop what a stream has learned already.
    replace: bool = False


@dataclass(frozen=True)
class Taught:
    """One stream's share of the files. With no record in it, the stream was left as it was."""

    pipeline: Pipeline
    loaded: Loaded
    records: LiveRecords
    first_ns: int | None


async def learn(request: Request, settings: Settings, folder: Path, progress: Progress) -> list[Taught]:
    """With no streams in `settings`, the folder's own are taught.

    Raises `StateError`, `SettingsError`, `FileError` or `OSError`.
    """
    with locked(folder), tempfile.TemporaryDirectory(prefix="sentinel-") as scratch:
        earlier, watched = _as_left(folder, settings)
        async with opened_copy(earlier, folder) as (loop, _):
            teacher = _Teacher(request, settings, loop.state, folder, Path(scratch), progress)
            with unpacked(request.paths) as parts:
                taught = teacher.teach_all(parts)
            # The folder's state is about to be restored again, and two could take more memory than there is.
            loop.state.pipelines = {}
        if pipelines := [each.pipeline for each in taught if each.pipeline.only_taught]:
            try:
                async with opened(earlier, folder) as (loop, journal):
                    await _store(pipelines, watched, loop, journal)
            except DiskTrouble as error:
                raise StateError(f"cannot write to {folder}: {error}") from None
            charts = History(folder, replace(settings, streams=loop.state.settings.streams))
            charts.adopt(Path(scratch), [each.name for each in pipelines])
    return taught


def _as_left(folder: Path, settings: Settings) -> tuple[Settings, list[str]]:
    """The daemon's own last settings, and the streams that its notifications had kept up with.

    Under any other settings, a stream that they lack would be set aside.
    """
    if saved := SnapshotFiles(folder).peek():
        return recalled(saved["settings"], settings), saved.get("watched", [])
    return (settings if (folder / JOURNAL).exists() else replace(settings, streams=())), []


async def _store(
    pipelines: Sequence[Pipeline], watched: list[str], loop: ServiceLoop, journal: SqliteJournal
) -> None:
    state = loop.state
    before = list(state.retained())
    for pipeline in pipelines:
        state.put(pipeline)
    loop.watched = [
        name for name, each in state.pipelines.items() if name in watched and each not in pipelines
    ]
    # A new session brings all retained states to the broker. One that goes on needs to be told.
    if journal.commits.subscriptions():
        await loop.delivery.add(journal.judged + 1, retained_changes(before, state.retained()))
    # Twice, since no journal would bring this back if the daemon had to use the older snapshot.
    for _ in range(2):
        if not await loop.checkpoints.take():
            raise DiskTrouble(loop.checkpoints.problem)


class _Teacher:
    def __init__(
        self,
        request: Request,
        settings: Settings,
        state: RuntimeState,
        folder: Path,
        scratch: Path,
        progress: Progress,
    ) -> None:
        """The charts go to `scratch`, so that a failure leaves the folder's own as they were."""
        self._request, self._settings, self._state = request, settings, state
        self._folder, self._scratch, self._progress = folder, scratch, progress
        self._now_ns = time.time_ns()
        # Those of the files' kind, which is known once they are opened.
        self._streams: list[StreamSettings] = []

    def teach_all(self, parts: Parts) -> list[Taught]:
        """The files are read once for each stream, whose settings say what its names and times mean."""
        taught: list[Taught] = []
        while not taught or len(taught) < len(self._streams):
            choose, reading = partial(self._stream_for, len(taught)), partial(self._progress, "Reading")
            with contextlib.closing(
                load_parts(parts, self._request.options, choose, None, reading)
            ) as loaded:
                check_readable(loaded)
                taught.append(self._teach(self._streams[len(taught)], loaded))
        return taught

    def _stream_for(self, number: int, kind: Kind) -> StreamSettings:
        if not self._settings.streams:
            self._settings = replace(self._settings, streams=self._unnamed_streams(kind))
        alike = [each for each in self._settings.streams if each.kind == kind]
        self._streams = [each for each in alike if self._request.stream in (None, each.key)]
        if not alike:
            flag = "--topic" if kind == "readings" else f"--{kind}"
            raise SettingsError(
                f"the file holds {kind}, and no stream does: add {flag} FILTER, as for the daemon"
            )
        if not self._streams:
            keys = ", ".join(repr(each.key) for each in alike)
            raise SettingsError(
                f"no stream of {kind} is called {self._request.stream!r}: choose among {keys}"
            )
        return self._streams[number]

    def _unnamed_streams(self, kind: Kind) -> tuple[StreamSettings, ...]:
        """The folder's own. Failing those, one that a daemon's only stream of the kind will take up."""
        streams = remembered(self._state.settings)["streams"]
        streams += [] if any(each["kind"] == kind for each in streams) else [{"kind": kind}]
        streams = [{**each, **self._request.every_stream} for each in streams]
        return msgspec.convert(streams, tuple[StreamSettings, ...])

    def _teach(self, stream: StreamSettings, loaded: Loaded) -> Taught:
        # The instance only begins the ids of published events, and none of the past is published.
        pipeline = Pipeline(stream, self._state.settings, instance="")
        records = self._live_records(stream, loaded)
        # They all share its limit of size.
        every = {each.key: each for each in (*self._state.settings.streams, *self._streams)}
        history = History(self._scratch, replace(self._settings, streams=tuple(every.values())))

        def observe(batch: Batch, judged: Judged) -> None:
            if not pipeline.only_taught:
                self._check_free(stream)
                pipeline.only_taught = True
            history.observe(pipeline, Step([(batch, judged)], judged.events), replayed=False)
            # Its own thread would fall behind, and points would then be dropped.
            history.flush()

        run = BatchRun(loaded, pipeline.engine, self._progress, looks_back=False)
        with history, contextlib.closing(run):
            run.judge([observe], records)
        pipeline.engine.judge.go_live()
        # What producers have announced, such as units, may not be announced again.
        old = (each for each in self._state.pipelines.values() if same_stream(stream, identity_of(each)))
        if announced := next((each.decoder.save() for each in old if each.messages), loaded.decoder):
            pipeline.decoder.load(announced)
        return Taught(pipeline, loaded, records, run.findings.first_ns)

    def _live_records(self, stream: StreamSettings, loaded: Loaded) -> LiveRecords:
        request, prefix = self._request, self._settings.publish.prefix
        router = Router({each.topic: each.key for each in (*self._settings.streams, stream)}, prefix)
        names = None
        if stream.kind != "ratings":
            names = LiveNames(self._streams, router, prefix, every_name=request.every_name)
        elif len(self._streams) > 1 and loaded.decoder is None:
            keys = ", ".join(repr(each.key) for each in self._streams)
            raise SettingsError(f"a rater's name does not show its stream: give --stream one of {keys}")
        return LiveRecords(loaded, stream, router, names, request.renames, self._now_ns)

    def _check_free(self, stream: StreamSettings) -> None:
        if self._state.holds(stream) and not self._request.replace:
            raise StateError(
                f"{self._folder} already holds what the stream {stream.key!r} has learned, so "
                "nothing was changed: add --replace to drop its sources, charts and operators' orders, "
                "or give --state another folder"
            )
