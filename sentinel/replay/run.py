"""One replay, from a path to its outputs: read and sort, judge, write."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sentinel.core.engine import Engine
from sentinel.records import SECOND_NS, Batch, Judged
from sentinel.replay.input import batch_of, check_readable, load
from sentinel.replay.record_outputs import write_records
from sentinel.replay.state import read_state, write_state
from sentinel.tables.block import length, rows_of
from sentinel.tables.loading import Loaded, SettingsFor
from sentinel.tables.options import ReadOptions
from sentinel.tables.problems import FileError
from sentinel.tables.times import readable
from sentinel.tables.verdicts import Verdicts
from sentinel.tables.writing import created_output

# Sees every batch with its verdicts and events, in the order of judging.
Observer = Callable[[Batch, Judged], None]
# Called with the name of a pass and the share of it that is done.
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Outputs:
    verdicts: Path | None = None
    clean: Path | None = None
    events: Path | None = None
    # A folder. The run begins with the state in it, and leaves its own there.
    state: Path | None = None
    report: Path | None = None


@dataclass(frozen=True)
class Outcome:
    """The engine as the last record left it, and how the file was read."""

    engine: Engine
    loaded: Loaded
    # Whatever the settings could not keep of the saved state.
    dropped: Sequence[str] = ()


def replay(
    paths: Sequence[Path],
    options: ReadOptions,
    settings_for: SettingsFor,
    outputs: Outputs,
    observers: Sequence[Observer] = (),
    progress: Progress | None = None,
) -> Outcome:
    """Raises `FileError` or `OSError`, and then leaves every output file and the state as they were."""
    progress = progress or (lambda stage, share: None)
    with contextlib.ExitStack() as stack:
        # An output that cannot be written should fail before the work, not after it.
        verdicts_out, clean_out, events_out, report_out = (
            stack.enter_context(created_output(out)) if out else None
            for out in (outputs.verdicts, outputs.clean, outputs.events, outputs.report)
        )
        if outputs.state:
            outputs.state.mkdir(parents=True, exist_ok=True)
        options = replace(options, keep_cells=clean_out is not None)
        loaded = load(paths, options, settings_for, outputs.state, partial(progress, "Reading"))
        stack.callback(loaded.close)
        check_readable(loaded)

        engine, kind = Engine(loaded.settings), loaded.settings.kind
        saved = read_state(outputs.state, kind)
        dropped = engine.load(saved["engine"]) if saved else []
        if loaded.types and saved.get("features"):
            loaded.types.load(saved["features"])
        if events_out:
            # It brings in the daemon's own modules, which other runs should not wait for.
            from sentinel.replay.events import EventWriter

            observers = [*observers, EventWriter(events_out, engine)]
        if report_out:
            from sentinel.replay.report import Report

            observers = [*observers, report := Report(paths[0])]
        verdicts = Verdicts(kind, engine.reasons, loaded.names, timed=loaded.timed)
        _judge(loaded, engine, verdicts, observers, partial(progress, "Judging"))
        if verdicts_out or clean_out:
            write_records(loaded, verdicts, verdicts_out, clean_out, partial(progress, "Writing"))
        if report_out:
            report.write(report_out, engine, timed=loaded.timed, unreadable=loaded.bad_rows.total())
    # Last, so that a run which fails can be repeated.
    if outputs.state:
        saved["engine"] = engine.save()
        saved["features"] = loaded.types.save() if loaded.types else saved.get("features")
        saved["decoder"] = loaded.decoder or saved.get("decoder")
        write_state(outputs.state, kind, saved)
    return Outcome(engine, loaded, dropped)


def _judge(
    loaded: Loaded,
    engine: Engine,
    verdicts: Verdicts,
    observers: Sequence[Observer],
    on_progress: Callable[[float], None],
) -> None:
    resumed_ns = engine.now_ns if engine.verdicts.any() else None
    # Rows with no times carry on from the last run's.
    shift_ns = 0 if loaded.timed or resumed_ns is None else resumed_ns + SECOND_NS
    done = 0
    for block in loaded.spool.in_time_order():
        sound = block["sound"]
        judged = None
        if sound.any():
            batch = batch_of(block if sound.all() else rows_of(block, sound), loaded, shift_ns)
            if resumed_ns is not None and batch.time_ns[0] < resumed_ns:
                begins, ends = readable(int(batch.time_ns[0])), readable(resumed_ns)
                raise FileError(
                    f"the file begins at {begins}, but the saved state has seen records up to {ends}. "
                    "Replay only later records, or give --state another folder."
                )
            judged = engine.process(batch)
            for observer in observers:
                observer(batch, judged)
        if length(block):
            loaded.spool.keep(block["slot"], verdicts.results(judged, sound))
            done += length(block)
            on_progress(done / loaded.spool.count)
