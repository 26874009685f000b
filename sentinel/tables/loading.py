"""The first pass over the tables: into a spool, with all that later passes need to know."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sentinel.config.stream import Kind, StreamSettings
from sentinel.formats.reasons import NO_MEASUREMENT
from sentinel.records import Saved
from sentinel.tables.block import Block, length
from sentinel.tables.cells import Names
from sentinel.tables.clean import CleanRecords, CleanTable
from sentinel.tables.extract import Shared
from sentinel.tables.features import FeatureTypes
from sentinel.tables.options import FirstValues, ReadOptions
from sentinel.tables.parts import Parts
from sentinel.tables.problems import FileError, Problem, Problems
from sentinel.tables.spool import Shelf, Spool
from sentinel.tables.table import Respelled, Table, describe, name_devices
from sentinel.tables.verdicts import RESULT
from sentinel.tables.wide import Meanings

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
    # What its records are made of.
    part_name: str = "Columns"
    clean: CleanTable | CleanRecords | None = None
    types: FeatureTypes | None = None
    # The first table's column names, by role.
    columns: dict[str, str] = field(default_factory=dict)
    # Whether any record names its item.
    has_ids: bool = False
    # The decoder's state after a capture.
    decoder: Saved | None = None
    first_values: FirstValues = field(default_factory=dict)
    # Rows that cannot be read, by reason, and the first few in full.
    bad_rows: Counter[str] = field(default_factory=Counter)
    first_bad_rows: list[str] = field(default_factory=list)
    # Sound records that hold nothing to judge, by cause.
    skipped: Counter[str] = field(default_factory=Counter)
    # Why each column or field that is not judged is not, and a sentence for each file that is not read.
    left_out: dict[str, str] = field(default_factory=dict)
    files_left_out: list[str] = field(default_factory=list)
    # The codes of each source and metric whose first converted value the engine has been shown.
    converted: set[tuple[int, int]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.names = Names()
        self.spool = Spool(_TIES[self.settings.kind], RESULT, self.names)
        self._problems = Shelf()

    def add(self, block: Block, problems: Problems) -> None:
        """The spool's blocks gain `sound`, which is false for the records that are not to be judged."""
        sound = np.ones(length(block), bool)
        sound[list(problems)] = False
        self.spool.add(block | {"sound": sound})
        self.has_ids |= "item" in block and bool(block["item"][sound].any())
        self._problems.append(problems)
        self.skipped.update(detail for reason, detail in problems.values() if reason == NO_MEASUREMENT)
        for _, (reason, detail) in sorted(
            item for item in problems.items() if item[1].reason != NO_MEASUREMENT
        ):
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


def load_tables(
    parts: Parts, options: ReadOptions, settings_for: SettingsFor, on_progress: Callable[[float], None]
) -> Loaded:
    """Where a cell is ambiguous, survey its whole file and begin again."""
    tables = _open(parts, options)
    first = tables[0]
    settings = settings_for(first.layout.kind)
    for table in tables:
        table.read_time_header(settings.decoding.timezone)
    meanings = Meanings(settings.decoding, options.metric, options.first_values)
    if len(tables) > 1:
        name_devices(tables, meanings)
    while True:
        loaded = Loaded(settings, describe(tables), first.layout.timed, files_left_out=parts.left_out)
        try:
            _fill(loaded, tables, options, meanings, on_progress)
            return loaded
        except BaseException as error:
            loaded.close()
            if not isinstance(error, Respelled):
                raise


def _open(parts: Parts, options: ReadOptions) -> list[Table]:
    """The tables that hold what the largest one holds."""
    tables: list[Table] = []
    for part in parts.found:
        with parts.trying(part):
            tables.append(Table(part, options, alone=len(parts.found) == 1))
    if not tables:
        raise parts.nothing_to_read()
    largest = max(tables, key=lambda table: (table.part.required, table.size))
    alike: list[Table] = []
    for table in tables:
        with parts.trying(table.part):
            if table.content != largest.content:
                raise FileError(f"it holds {table.content}, and {largest.part.name} holds {largest.content}.")
            alike.append(table)
            table.siblings = alike
    return alike


def _fill(
    loaded: Loaded,
    tables: list[Table],
    options: ReadOptions,
    meanings: Meanings,
    on_progress: Callable[[float], None],
) -> None:
    first, shared = tables[0], Shared(loaded.settings.decoding, loaded.names)
    if options.keep_cells and all(table.goes_under(first) for table in tables):
        loaded.clean = CleanTable(first.layout, corrected=options.corrected)
    elif options.keep_cells:
        loaded.clean = CleanRecords(first.layout.kind, loaded.names, loaded.timed, options.corrected)
    loaded.columns = first.layout.columns
    done, total = 0, sum(table.size for table in tables)
    for table in tables:
        for sheet, (block, problems, origins) in table.records(shared, meanings):
            if options.keep_sent and "value" in block:
                block["sent"] = origins.as_sent(block["value"])
            if options.keep_lines:
                block["line"] = np.asarray(sheet.lines)[origins.row]
            loaded.add(block, problems)
            if isinstance(loaded.clean, CleanTable):
                loaded.clean.add(sheet, origins, table.spelling.decimal)
            elif loaded.clean:
                loaded.clean.add(block)
            on_progress((done + table.share_read * table.size) / total)
        done += table.size
        loaded.left_out |= table.left_out
    if meanings.revise():
        raise Respelled
    loaded.first_values = meanings.first_values
    decimal = next(filter(None, (table.spelling.decimal for table in tables)), None)
    loaded.types = FeatureTypes(decimal, options.categorical)
