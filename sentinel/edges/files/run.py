"""One replay, from a path to its outputs."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sentinel.config.stream import Kind, StreamSettings
from sentinel.core.engine import Engine
from sentinel.edges.files.block import Block, length, rows_of
from sentinel.edges.files.features import FeatureTypes
from sentinel.edges.files.loading import Loaded, Progress, load
from sentinel.edges.files.opening import rereadable
from sentinel.edges.files.options import ReadOptions
from sentinel.edges.files.verdicts import Verdicts
from sentinel.edges.files.writing import created_text
from sentinel.records import Batch, Items, Judged, Ratings, Readings, Verdict

# Sees every batch and its verdicts, in the order of judging.
Observer = Callable[[Batch, Judged], None]


@dataclass(frozen=True)
class Outputs:
    verdicts: Path | None = None
    clean: Path | None = None


def replay(
    path: Path,
    options: ReadOptions,
    settings_for: Callable[[Kind], StreamSettings],
    outputs: Outputs,
    observers: Sequence[Observer] = (),
    progress: Progress = lambda stage, share: None,
) -> Engine:
    with contextlib.ExitStack() as stack:
        verdicts_out, clean_out = (
            stack.enter_context(created_text(out)) if out else None
            for out in (outputs.verdicts, outputs.clean)
        )
        with rereadable(path) as readable:
            loaded = load(readable, options, progress, keep_cells=clean_out is not None, start_ns=0)
        stack.callback(loaded.close)
        engine = Engine(settings_for(loaded.kind))
        verdicts = Verdicts(loaded.kind, engine.reasons)
        types = FeatureTypes(loaded.spelling.decimal, options.categorical)
        for block in loaded.spool.in_time_order():
            sound = block["reason"] == ""
            judged = None
            if sound.any():
                batch = _batch(rows_of(block, sound), loaded, types)
                judged = engine.process(batch)
                for observer in observers:
                    observer(batch, judged)
            if length(block):
                loaded.spool.keep(block["slot"], verdicts.results(judged, sound))
        if verdicts_out:
            verdicts.write_header(verdicts_out)
        if clean_out and loaded.clean:
            loaded.clean.write_header(clean_out)
        for number, block, results in loaded.spool.in_input_order():
            if verdicts_out:
                verdicts.write(verdicts_out, block, results, timed=loaded.layout.timed)
            if clean_out and loaded.clean:
                kept = (results["verdict"] != Verdict.BAD) & (block["reason"] == "")
                loaded.clean.write(clean_out, number, block, kept)
        return engine


def _batch(block: Block, loaded: Loaded, types: FeatureTypes) -> Batch:
    if loaded.kind == "ratings":
        users, items = block["user"].tolist(), block["item"].tolist()
        return Ratings(block["time_ns"], users, items, block["rating"], loaded.layout.timed)
    if loaded.kind == "items":
        features = [types.typed(cells) for cells in block["features"]]
        return Items(
            block["time_ns"], block["source"].tolist(), features, [x or None for x in block["label"]]
        )
    return Readings(block["time_ns"], block["source"].tolist(), block["metric"].tolist(), block["value"])
