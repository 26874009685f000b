"""Judge a data frame as replay judges a file, and answer in frames of the same library."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack

import narwhals.stable.v2 as nw
import numpy as np

from sentinel.api.columns import verdict_columns
from sentinel.api.options import FrameOptions, read_options, stream_settings, value_errors
from sentinel.core.engine import Engine
from sentinel.core.episodes import episode_view
from sentinel.core.health import Health, Period
from sentinel.records import SECOND_NS
from sentinel.replay.batch_run import BatchRun
from sentinel.replay.finding_outputs import EPISODE_COLUMNS, health_rows
from sentinel.replay.findings import Findings
from sentinel.replay.input import check_readable
from sentinel.tables.block import Column, joined, objects, rows_of
from sentinel.tables.frames import Frame, text_of
from sentinel.tables.loading import Loaded, load_tables
from sentinel.tables.parts import Part, Parts
from sentinel.tables.problems import FileError
from sentinel.tables.times import NO_TIME

# A pandas or Polars DataFrame, or a PyArrow Table.
FrameT = TypeVar("FrameT")

_NUMBERS = {"records": np.int64, **dict.fromkeys(("size", "uptime", "bad_share", "bias"), np.float64)}


@dataclass(frozen=True)
class Audit(Generic[FrameT]):
    """What replay writes for `--verdicts`, `--episodes` and `--health`."""

    verdicts: FrameT
    episodes: FrameT
    health: FrameT


def judge(frame: FrameT, *, hindsight: bool = False, **options: Unpack[FrameOptions]) -> FrameT:
    """The verdicts of `sentinel replay`, for a pandas, Polars or Arrow frame.

    The frame holds readings (`time, source, metric, value`, or a column for each sensor), items
    (`time, source, label` and features) or ratings (`time, user, item, rating`), in any order of rows.
    The result has a row for each record, in that order and under the same pandas index.

    With `hindsight`, a verdict may use later records too. Raises `ValueError` for a frame that cannot be
    understood. A single row that cannot be read is `unknown`, and its `problem` says why.
    """
    with _judged(frame, options, hindsight=hindsight, looks_back=hindsight) as run:
        verdicts: FrameT = run.verdicts()
        return verdicts


def audit(frame: FrameT, *, hindsight: bool = False, **options: Unpack[FrameOptions]) -> Audit[FrameT]:
    """As `judge`, with each source's episodes and health too. Those two always use hindsight."""
    with _judged(frame, options, hindsight=hindsight, looks_back=True) as run:
        return Audit(run.verdicts(), run.episodes(), run.health())


@contextlib.contextmanager
def _judged(
    native: Any, given: Mapping[str, Any], *, hindsight: bool, looks_back: bool
) -> Iterator["_Results"]:
    options = replace(read_options(given, FrameOptions), keep_lines=True)
    frame = nw.from_native(native, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        fix = "call its collect() first" if isinstance(frame, nw.LazyFrame) else "make one of it first"
        raise TypeError(f"expected a pandas, Polars or Arrow frame, but got {type(native).__name__}: {fix}.")
    with value_errors(), contextlib.ExitStack() as stack:
        reader = Frame(frame, options.columns.values())
        parts = Parts([Part((), Path(os.devnull), sheets=reader.sheets)])
        loaded = load_tables(parts, options, partial(stream_settings, given), lambda share: None)
        stack.callback(loaded.close)
        if not loaded.spool.count:
            raise FileError("the frame has no values.")
        if len(frame):
            check_readable(loaded)
        engine = Engine(loaded.settings)
        run = stack.enter_context(contextlib.closing(BatchRun(loaded, engine, looks_back=looks_back)))
        run.judge()
        for _ in run.look_back(Period(), revise=hindsight):
            pass
        yield _Results(frame, reader, loaded, engine, run.findings)


@dataclass(frozen=True)
class _Results:
    frame: nw.DataFrame[Any]
    reader: Frame
    loaded: Loaded
    engine: Engine
    findings: Findings

    def verdicts(self) -> Any:
        loaded = self.loaded
        columns_of = partial(verdict_columns, self.engine, loaded.names, timed=loaded.timed)
        columns = joined(
            [
                columns_of(block, results, loaded.problems_of(number)) | {"line": block["line"]}
                for number, block, results in loaded.spool.in_input_order()
            ]
        )
        if self.frame.is_empty():
            columns = rows_of(columns, slice(0))
        rows = columns.pop("line")
        if (index := nw.maybe_get_index(self.frame)) is None:
            return self._frame(columns)
        # pandas refuses to group or sort by a name that is both a level and a column.
        levels = {*index.names} & {*loaded.columns.values()} - {*self.frame.columns}
        result = self._frame({name: column for name, column in columns.items() if name not in levels})
        result.index = index if np.array_equal(rows, np.arange(len(index))) else index.take(rows)
        return result

    def episodes(self) -> Any:
        rows = list(map(episode_view, self.findings.episodes))
        columns = _columns(EPISODE_COLUMNS, rows)
        for name in ("start", "detected", "end"):
            times_ns = [getattr(each, f"{name}_ns") for each in self.findings.episodes]
            times = np.array([NO_TIME if each is None else each for each in times_ns], np.int64)
            columns[name] = times.view("M8[ns]") if self.loaded.timed else self._positions(times)
        return self._frame(columns)

    def _positions(self, times_ns: Column) -> Column:
        """In a frame with no times, the rows that were judged at those seconds."""
        blocks = [block for _, block, _ in self.loaded.spool.in_input_order()]
        rows = np.unique(np.concatenate([block["line"][block["time_ns"] != NO_TIME] for block in blocks]))
        return np.where(times_ns == NO_TIME, np.nan, rows.take(times_ns // SECOND_NS, mode="clip"))

    def health(self) -> Any:
        return self._frame(_columns(Health._fields, health_rows(self.findings.health)))

    def _frame(self, columns: dict[str, Column]) -> Any:
        series = {name: self._series(name, column) for name, column in columns.items()}
        return nw.from_dict(series).to_native()

    def _series(self, name: str, column: Column) -> nw.Series[Any]:
        new = partial(nw.new_series, name, backend=self.frame.implementation)
        if column.dtype.kind == "M":
            return new(column).dt.replace_time_zone("UTC")
        if column.dtype.kind == "f":
            numbers = new(np.ascontiguousarray(column))
            return numbers if self.frame.implementation.is_pandas_like() else numbers.fill_nan(None)
        if column.dtype != object:
            return new(column)
        texts = column.tolist()
        originals = self._originals(name)
        if originals and any(texts) and originals.keys() >= set(filter(None, texts)):
            return new(list(map(originals.get, texts)))
        # Asked for text, pandas 2 would write "None".
        return new(texts, None if self.frame.implementation.is_pandas_like() else nw.String())

    def _originals(self, name: str) -> dict[str, Any]:
        """Ids and labels that came as numbers or truths go back as such, so that they compare and join."""
        rater = "user" if self.loaded.settings.kind == "ratings" else "source"
        role = {"predicted": "label", "source": rater, "device": rater}.get(name, name)
        column = self.reader.columns.get(self.loaded.columns.get(role, ""))
        if column is None or column.dtype == nw.String:
            return {}
        values = column.drop_nulls().to_list()
        return {text_of(value): value for value in set(values) if isinstance(value, int | float)}


def _columns(names: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> dict[str, Column]:
    values = {name: [row[name] for row in rows] for name in names}
    return {
        name: np.array(own, _NUMBERS[name]) if name in _NUMBERS else objects([each or None for each in own])
        for name, own in values.items()
    }
