"""One replay, from a path to its outputs: read and sort, judge, look back, write."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO

from sentinel.core.engine import Engine
from sentinel.core.health import Period
from sentinel.replay.batch_run import BatchRun, Observer, Progress, unwatched
from sentinel.replay.finding_outputs import write_episodes, write_health
from sentinel.replay.findings import Findings
from sentinel.replay.input import check_readable, load
from sentinel.replay.item_outputs import ItemOutputs
from sentinel.replay.record_outputs import write_records
from sentinel.replay.state import forget_left_out, keep_first_values, read_state, write_state
from sentinel.tables.loading import Loaded, SettingsFor
from sentinel.tables.options import ReadOptions
from sentinel.tables.writing import created_output

OUTPUT_FILES = ("verdicts", "clean", "episodes", "health", "consensus", "workers", "events", "report")


@dataclass(frozen=True)
class Outputs:
    verdicts: Path | None = None
    clean: Path | None = None
    events: Path | None = None
    # A folder. The run begins with the state in it, and leaves its own there.
    state: Path | None = None
    report: Path | None = None
    episodes: Path | None = None
    health: Path | None = None
    consensus: Path | None = None
    workers: Path | None = None
    # Whether the verdicts use hindsight. Every other output but the events always does.
    hindsight: bool = False
    # Whether the outcome's findings are wanted, even if no output needs them.
    summary: bool = False
    period: Period = field(default_factory=Period)

    @property
    def looks_back(self) -> bool:
        return any((self.hindsight, self.summary, self.clean, self.report, self.episodes, self.health))


@dataclass(frozen=True)
class Outcome:
    """The engine as the last record left it, how the file was read, and what was found."""

    engine: Engine
    loaded: Loaded
    findings: Findings
    # Whatever the settings could not keep of the saved state.
    dropped: Sequence[str] = ()


def replay(
    paths: Sequence[Path],
    options: ReadOptions,
    settings_for: SettingsFor,
    outputs: Outputs,
    progress: Progress | None = None,
) -> Outcome:
    """Raises `FileError` or `OSError`, and then leaves every output file and the state as they were."""
    progress = progress or unwatched
    with contextlib.ExitStack() as stack:
        # An output that cannot be written should fail before the work, not after it.
        wanted = {name: getattr(outputs, name) for name in OUTPUT_FILES}
        files = {name: stack.enter_context(created_output(out)) for name, out in wanted.items() if out}
        if outputs.state:
            outputs.state.mkdir(parents=True, exist_ok=True)
        options = replace(options, keep_cells="clean" in files)
        loaded = load(paths, options, settings_for, outputs.state, partial(progress, "Reading"))
        stack.callback(loaded.close)
        check_readable(loaded)

        engine, kind = Engine(loaded.settings), loaded.settings.kind
        saved = read_state(outputs.state, kind)
        dropped = engine.load(saved["engine"]) if saved else []
        forget_left_out(engine, saved, loaded.left_out)
        if loaded.types and saved.get("features"):
            loaded.types.load(saved["features"])
        findings = _run(paths[0], loaded, engine, outputs, files, progress)
    # Last, so that a run which fails can be repeated.
    if outputs.state:
        saved["engine"] = engine.save()
        saved["features"] = loaded.types.save() if loaded.types else saved.get("features")
        saved["decoder"] = loaded.decoder or saved.get("decoder")
        keep_first_values(saved, loaded.first_values)
        write_state(outputs.state, kind, saved)
    return Outcome(engine, loaded, findings, dropped)


def _run(
    path: Path,
    loaded: Loaded,
    engine: Engine,
    outputs: Outputs,
    files: dict[str, IO[bytes]],
    progress: Progress,
) -> Findings:
    by_item = files.keys() & {"consensus", "workers"}
    items = ItemOutputs(files, engine, has_ids=loaded.has_ids) if by_item else None
    writing = partial(progress, "Writing")
    revised = (files.get("verdicts") if outputs.hindsight else None, files.get("clean"))
    with contextlib.closing(BatchRun(loaded, engine, progress, looks_back=outputs.looks_back)) as run:
        findings, report = run.findings, None
        observers: list[Observer] = [items] if items else []
        # These two bring in the daemon's own modules, which other runs should not wait for.
        if "events" in files:
            from sentinel.replay.events import EventWriter

            observers.append(EventWriter(files["events"], engine))
        if "report" in files:
            from sentinel.replay.report import Report

            observers.append(report := Report(path, engine, findings))
        run.judge(observers)
        if "verdicts" in files and not outputs.hindsight:
            write_records(loaded, run.verdicts, files["verdicts"], None, writing)
        for rows in run.look_back(outputs.period, revise=any(revised)):
            if report:
                report.add_points(rows)
    if any(revised):
        write_records(loaded, run.verdicts, *revised, writing)
    if "episodes" in files:
        write_episodes(files["episodes"], findings, timed=loaded.timed)
    if "health" in files:
        write_health(files["health"], findings.health)
    if items:
        items.finish()
    if report:
        report.write(files["report"], timed=loaded.timed, unreadable=loaded.bad_rows.total())
    return findings
