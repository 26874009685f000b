"""The input of a replay: files to a spool of records, and its blocks to the engine's batches."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sentinel.records import Batch, Floats, Items, Ratings, Readings, Signal
from sentinel.replay.capture import is_capture, load_captures
from sentinel.replay.state import carried_over
from sentinel.tables.block import Block
from sentinel.tables.loading import Loaded, SettingsFor, load_tables
from sentinel.tables.options import ReadOptions
from sentinel.tables.parts import Part, Parts, unpacked
from sentinel.tables.problems import FileError
from sentinel.tables.verdicts import is_verdicts

if TYPE_CHECKING:
    from sentinel.tables.single_record import RecordReader


def load(
    paths: Sequence[Path],
    options: ReadOptions,
    settings_for: SettingsFor,
    state: Path | None,
    on_progress: Callable[[float], None],
) -> Loaded:
    with unpacked(paths) as parts:
        return load_parts(parts, options, settings_for, state, on_progress)


def load_parts(
    parts: Parts,
    options: ReadOptions,
    settings_for: SettingsFor,
    state: Path | None,
    on_progress: Callable[[float], None],
) -> Loaded:
    """The same parts may be loaded again, under other settings."""
    parts = Parts(parts.found, list(parts.left_out))
    captures, tables = _sorted_out(parts, options)
    if not captures:
        options = carried_over(options, state)
        return load_tables(Parts(tables, parts.left_out), options, settings_for, on_progress)
    for part in tables:
        with parts.trying(part):
            raise FileError(f"it is no capture of messages, as {captures[0].name} is. Replay it apart.")
    loaded = load_captures(captures, options, settings_for, state, on_progress)
    loaded.files_left_out = parts.left_out
    return loaded


def _sorted_out(parts: Parts, options: ReadOptions) -> tuple[list[Part], list[Part]]:
    captures: list[Part] = []
    tables: list[Part] = []
    for part in parts.found:
        with parts.trying(part):
            if not part.required and is_verdicts(part.path):
                raise FileError("it holds the verdicts of a replay.")
            (captures if is_capture(part.path, options) else tables).append(part)
    return captures, tables


def check_readable(loaded: Loaded) -> None:
    if loaded.spool.count and loaded.bad_rows.total() == loaded.spool.count:
        raise FileError(f"no row can be read as {loaded.description}; {loaded.first_bad_rows[0]}.")


def labels_of(block: Block, loaded: "Loaded | RecordReader") -> list[str]:
    given, types = loaded.names.cells(block["label"]).tolist(), loaded.types
    return [types.class_of(label, loaded.columns["label"]) for label in given] if types else given


def batch_of(block: Block, loaded: "Loaded | RecordReader", shift_ns: int) -> Batch:
    def names(column: str) -> list[str]:
        return loaded.names.cells(block[column]).tolist()

    time_ns = block["time_ns"] + shift_ns
    topic = names("topic") if "topic" in block else None
    if loaded.settings.kind == "ratings":
        return Ratings(time_ns, names("user"), names("item"), block["rating"], loaded.timed, topic=topic)
    if loaded.settings.kind == "items":
        features = list(map(loaded.types.typed, block["features"]) if loaded.types else block["features"])
        labels = [label or None for label in labels_of(block, loaded)]
        return Items(time_ns, names("source"), features, labels, item=names("item"), topic=topic)
    signal = block["signal"]
    return Readings(
        time_ns,
        names("source"),
        names("metric"),
        np.where(signal == Signal.BAD_READING, np.nan, block["value"]),
        block.get("taken_ns"),
        signal if signal.any() else None,
        topic,
        names("gateway") if "gateway" in block else None,
        names("device") if "device" in block else None,
        _first_sent(block, loaded)
        if isinstance(loaded, Loaded) and "sent" in block
        else block.get("unconverted"),
    )


def _first_sent(block: Block, loaded: Loaded) -> Floats:
    """The judge decides at a series' first converted value whether it has learned another unit."""
    first = np.full(len(block["sent"]), np.nan)
    for row in np.flatnonzero(~np.isnan(block["sent"]) & (block["signal"] == Signal.NONE)).tolist():
        if (series := (int(block["source"][row]), int(block["metric"][row]))) not in loaded.converted:
            loaded.converted.add(series)
            first[row] = block["sent"][row]
    return first
