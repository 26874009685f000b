"""The first pass over a table: into a spool, with all that later passes need to know."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from sentinel.config.stream import Kind, StreamSettings
from sentinel.formats.reasons import NO_MEASUREMENT
from sentinel.records import Saved
from sentinel.tables.block import Block, length
from sentinel.tables.cells import Names
from sentinel.tables.clean import CleanRecords, CleanTable
from sentinel.tables.extract import Extractor
from sentinel.tables.features import FeatureTypes
from sentinel.tables.layout import find_layout
from sentinel.tables.options import ReadOptions, Unsettled
from sentinel.tables.problems import FileError, Problem, Problems
from sentinel.tables.readers import read_sheets
from sentinel.tables.sheet import Sheet
from sentinel.tables.spool import Shelf, Spool
from sentinel.tables.survey import settle
from sentinel.tables.verdicts import RESULT

SettingsFor = Callable[[Kind], StreamSettings]

_REPORTED_ROWS = 10
# Two readings of one sensor at one time go by value, so that no order of rows changes a verdict.
_TIES = {"readings": ("source", "metric", "value"), "items": (), "ratings": ()}


@dataclass
class Loaded:
    settings: StreamSettings
    # How the file was understood, in a few words.
    description: str
    timed: bool = True
    clean: CleanTable | CleanRecords | None = None
    types: FeatureTypes | None = None
    # The decoder's state after a capture.
    decoder: Saved | None = None
    # Rows that cannot be read, by reason, and the first few in full.
    bad_rows: Counter[str] = field(default_factory=Counter)
    first_bad_rows: list[str] = field(default_factory=list)
    # Sound records that hold nothing to judge, by cause.
    skipped: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.names = Names()
        self.spool = Spool(_TIES[self.settings.kind], RESULT, self.names)
        self._problems = Shelf()

    def add(self, block: Block, problems: Problems) -> None:
        """The spool's blocks gain `sound`, which is false for the records that are not to be judged."""
        sound = np.ones(length(block), bool)
        sound[list(problems)] = False
        self.spool.add(block | {"sound": sound})
        self._problems.append(problems)
        for _, (reason, detail) in sorted(problems.items()):
            if reason == NO_MEASUREMENT:
                self.skipped[detail] += 1
                continue
            self.bad_rows[reason] += 1
            if len(self.first_bad_rows) < _REPORTED_ROWS and detail not in self.first_bad_rows:
                self.first_bad_rows.append(detail)

    def problems_of(self, number: int) -> Problems:
        return {at: Problem(*problem) for at, problem in self._problems[number].items()}

    def close(self) -> None:
        self.spool.close()
        self._problems.close()
        if isinstance(self.clean, CleanTable):
            self.clean.close()


def load_table(
    path: Path, options: ReadOptions, settings_for: SettingsFor, on_progress: Callable[[float], None]
) -> Loaded:
    """Where a cell is ambiguous, survey the whole file and begin again."""

    def from_the_top() -> Iterator[Sheet]:
        return read_sheets(path, options, on_progress)

    sheets = from_the_top()
    first = next(sheets, None)
    if first is None:
        raise FileError("there are no rows below the header.")
    # An export has been put in long form already, under the usual names.
    layout = find_layout(first, ReadOptions(kind=options.kind) if first.dump else options)
    settings = settings_for(layout.kind)
    spelling = options.spelling
    if spelling.zone is None and settings.decoding.timezone:
        spelling = replace(spelling, zone=ZoneInfo(settings.decoding.timezone))
    sheets = chain([first], sheets)
    while True:
        loaded = Loaded(settings, layout.describe(first), layout.timed)
        loaded.types = FeatureTypes(spelling.decimal, options.categorical)
        clean = loaded.clean = CleanTable(layout) if options.keep_cells else None
        extractor = Extractor(layout, spelling, settings.decoding, options.metric, loaded.names)
        try:
            for sheet in sheets:
                loaded.add(*extractor.block(sheet))
                if clean is not None:
                    clean.add(sheet)
            return loaded
        except BaseException as error:
            loaded.close()
            if not isinstance(error, Unsettled):
                raise
            spelling = settle(error.args[0], from_the_top(), layout, spelling)
            sheets = from_the_top()
