"""The first pass: a file of any format, read into a spool."""

import contextlib
import gzip
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from sentinel.config.stream import Kind
from sentinel.edges.files.clean import CleanTable
from sentinel.edges.files.delimited import read_delimited
from sentinel.edges.files.extract import Extractor
from sentinel.edges.files.layout import Layout, find_layout
from sentinel.edges.files.opening import Lines
from sentinel.edges.files.options import ReadOptions, Spelling, Unsettled
from sentinel.edges.files.problems import FileError
from sentinel.edges.files.sheet import Sheet
from sentinel.edges.files.spool import Spool
from sentinel.edges.files.survey import settle
from sentinel.edges.files.verdicts import RESULT

# Called with the name of a stage and the share of it that is done.
Progress = Callable[[str, float], None]

# Two readings of one sensor at one time go by value, so that no order of rows changes a verdict.
_TIES = {"readings": ("source", "metric", "value"), "items": (), "ratings": ()}


@dataclass
class Loaded:
    kind: Kind
    spool: Spool
    layout: Layout
    spelling: Spelling
    clean: CleanTable | None

    def close(self) -> None:
        self.spool.close()
        if self.clean is not None:
            self.clean.close()


def load(path: Path, options: ReadOptions, progress: Progress, *, keep_cells: bool, start_ns: int) -> Loaded:
    """Read a table. Where a cell is ambiguous, survey the whole file and begin again."""
    spelling = options.spelling
    while True:
        sheets = _sheets(path, options, progress)
        first = next(sheets, None)
        if first is None:
            raise FileError("there are no rows below the header.")
        layout = find_layout(first, options)
        clean = CleanTable(layout) if keep_cells else None
        loaded = Loaded(layout.kind, Spool(_TIES[layout.kind], RESULT), layout, spelling, clean)
        extractor = Extractor(layout, options, spelling, start_ns)
        with contextlib.ExitStack() as unfinished:
            unfinished.callback(loaded.close)
            try:
                for sheet in chain([first], sheets):
                    loaded.spool.add(extractor.block(sheet))
                    if clean is not None:
                        clean.add(sheet)
            except Unsettled as question:
                spelling = settle(question.args[0], _sheets(path, options, progress), layout, spelling)
            else:
                unfinished.pop_all()
                return loaded


def _sheets(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Sheet]:
    with path.open("rb") as raw:
        try:
            lines = Lines(raw, options.encoding)
            for sheet in read_delimited(lines, options):
                progress("Reading", lines.share_read)
                yield sheet
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(f"the gzip data is damaged or cut short ({error}).") from None
