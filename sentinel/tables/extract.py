"""Sheets of cells to blocks of records. A cell that cannot be read costs its own record and no other."""

import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np

from sentinel.config.decoding import DecodingSettings
from sentinel.formats.reasons import NO_MEASUREMENT
from sentinel.formats.values import OPINIONS
from sentinel.records import SECOND_NS
from sentinel.tables.block import Block, Column, objects
from sentinel.tables.cells import Cells, Names, cells_of
from sentinel.tables.layout import Layout
from sentinel.tables.numbers import MISSING, parse_number, parse_numbers
from sentinel.tables.opening import NOT_TEXT
from sentinel.tables.options import Spelling
from sentinel.tables.problems import FileError, Problem, Problems, line_of, listed, quoted
from sentinel.tables.readings import Origins, ReadingCells
from sentinel.tables.repeated_hour import RepeatedHour
from sentinel.tables.sheet import Sheet
from sentinel.tables.times import NO_TIME, parse_times
from sentinel.tables.unused import count_distinct

_MOST_SPELLINGS = 100_000


class Extracted(NamedTuple):
    block: Block
    problems: Problems
    origins: Origins


class Shared:
    """What all the tables of one replay have in common."""

    def __init__(self, settings: DecodingSettings, names: Names) -> None:
        self.settings = settings
        self.names = names
        # The time of the next row that has none.
        self.next_ns = 0
        self._spellings: dict[str, str] = {}

    def spelled_once(self, name: str) -> str:
        """An accent may be saved as part of its letter or after it. The first spelling stands for both."""
        if name.isascii() or len(self._spellings) > _MOST_SPELLINGS:
            return name
        return self._spellings.setdefault(unicodedata.normalize("NFC", name), name)


class Extractor:
    def __init__(
        self,
        layout: Layout,
        spelling: Spelling,
        shared: Shared,
        readings: ReadingCells,
        *,
        alone: bool = True,
    ) -> None:
        """`alone` says that the replay has no other table."""
        self._alone = alone
        self._layout = layout
        self._spelling = spelling
        self._shared = shared
        self._readings = readings
        self._repeated_hour = RepeatedHour(spelling)
        self._labelled_ids: set[int] = set()

    def extract(self, sheet: Sheet, file: str) -> Extracted:
        """`file` is its name in messages, if it needs one."""
        self._check_watched(sheet)
        # A row's first problem is the one reported.
        problems = dict(sheet.broken)
        block: Block = {}
        if self._layout.timed:
            cells = self._layout.time_cells(sheet)
            times, wrong = parse_times(cells.distinct, self._spelling)
            problems = cells.by_row(wrong) | problems
        for role in ("source", "metric", "label", "user", "item"):
            if role in self._layout.columns:
                block[role] = self._name_codes(sheet, role, problems)
        if self._layout.timed:
            roles = ("source",) if self._layout.shape == "items" else ("source", "metric", "user", "item")
            series = [block[role] for role in roles if role in block]
            block["time_ns"] = self._repeated_hour.resolved(cells, times, series)
        if self._layout.shape in ("items", "long") and "source" not in block:
            if "item" in block:
                self._check_one_worker(sheet, block)
            sole = Cells([self._readings.sole_source], np.zeros(len(sheet), np.int32))
            block["source"] = self._shared.names.codes(sole)
        origins = Origins(np.arange(len(sheet), dtype=np.int32))
        if self._layout.shape == "long":
            origins = self._readings.long(sheet, block, problems)
        if "rating" in self._layout.columns:
            given, codes = sheet.coded(self._layout.columns["rating"])
            marks = [
                f"{OPINIONS[word]:g}" if (word := cell.strip().lower()) in OPINIONS else cell
                for cell in given
            ]
            numbers, wrong, _ = parse_numbers(marks, self._spelling.decimal)
            block["rating"], problems = numbers[codes], Cells(marks, codes).by_row(wrong) | problems
        if not self._layout.timed:
            block["time_ns"] = self._count_seconds(len(sheet), problems)
        if self._layout.shape == "items":
            block["features"] = self._features(sheet)
            block.setdefault("item", np.zeros_like(block["label"]))
        elif self._layout.shape in ("by_metric", "by_sensor"):
            block, problems, origins = self._readings.wide(sheet, block, problems)
        for at, (reason, detail) in problems.items():
            if reason != NO_MEASUREMENT:
                problems[at] = Problem(reason, f"{line_of(file, sheet.lines[origins.row[at]])}: {detail}")
        return Extracted(block, problems, origins)

    def _check_watched(self, sheet: Sheet) -> None:
        for name, first in self._layout.watched.items():
            if other := next(
                (cell for cell in sheet.coded(name).distinct if cell.strip() not in ("", first)), ""
            ):
                raise FileError(
                    f"the column {quoted(name)} changes from {quoted(first)} to {quoted(other)}, "
                    "so it may name the device. Give it to --source-column, or to --ignore-column."
                )

    def _check_one_worker(self, sheet: Sheet, block: Block) -> None:
        """A worker has one vote on an item, so a crowd that is read as one worker would lose its labels."""
        ids = Counter(block["item"][(block["item"] > 0) & (block["label"] > 0)].tolist())
        again = next((item for item, count in ids.items() if count > 1 or item in self._labelled_ids), None)
        self._labelled_ids.update(ids)
        if again is None:
            return
        others = self._layout.others(sheet)
        likely = _likely_workers(sheet, others, block["item"])
        # Where each worker has a file of its own, a second label is a correction.
        if likely or self._alone:
            raise FileError(
                f"the item {quoted(self._shared.names[again])} has several labels, but no column is known "
                "to say who gave them. Name it with --source-column"
                + (f" (perhaps {listed(likely or others)})" if others else "")
                + ". If one labeller gave them all, add a column called worker."
            )

    def _count_seconds(self, count: int, problems: Problems) -> Column:
        """Rows with no times are a second apart. A bad row takes no time, so it changes no other's."""
        sound = np.ones(count, bool)
        sound[list(problems)] = False
        times = self._shared.next_ns + (np.cumsum(sound) - 1) * SECOND_NS
        self._shared.next_ns += int(sound.sum()) * SECOND_NS
        return np.where(sound, times, NO_TIME)

    def _name_codes(self, sheet: Sheet, role: str, problems: Problems) -> Column:
        cells = sheet.coded(self._layout.columns[role])
        if role == "source" and "place" in self._layout.columns:
            pairs = zip(sheet.cells(self._layout.columns["place"]), cells.tolist(), strict=True)
            cells = cells_of([name.strip() and f"{place.strip()}/{name.strip()}" for place, name in pairs])
        optional = (role != "source" and self._layout.shape == "items") or (role == "metric" and sheet.dump)
        longest = self._shared.settings.max_name_length
        names = [self._shared.spelled_once(cell.strip()) for cell in cells.distinct]
        wrong = {
            code: problem
            for code, name in enumerate(names)
            if (name or not optional) and (problem := _name_problem(name, role, longest))
        }
        problems.update(cells.by_row(wrong) | problems)
        if role in ("source", "user") and self._shared.settings.aliases:
            names = list(map(self._shared.settings.alias_of, names))
        return self._shared.names.codes(Cells([name[:longest] for name in names], cells.codes))

    def _features(self, sheet: Sheet) -> Column:
        """Features stay text here. `FeatureTypes` finds the numbers, in the order of judging."""
        features: list[dict[str, str]] = [{} for _ in sheet.lines]
        for name in self._layout.others(sheet):
            cells = sheet.coded(name)
            texts = ["" if cell.strip().lower() in MISSING else cell.strip() for cell in cells.distinct]
            for text in texts:
                if "," in text:
                    # Any doubt about decimal commas has to be raised before judging begins.
                    parse_number(text, self._spelling.decimal)
            for row, text in zip(features, Cells(texts, cells.codes).tolist(), strict=True):
                if text:
                    row[name] = text
        return objects(features)


def _likely_workers(sheet: Sheet, names: list[str], items: Column) -> list[str]:
    """Of the columns that tell one item's rows apart, those with the fewest values."""
    least = (count_distinct([items]) + len(sheet)) / 2
    apart = (name for name in names if count_distinct([items, sheet.coded(name).codes]) > least)
    return sorted(apart, key=lambda name: len(sheet.coded(name).distinct))[:3]


def _name_problem(name: str, role: str, longest: int) -> Problem | None:
    if not name:
        return Problem(f"no_{role}", f"the {role} is empty")
    if len(name) > longest:
        return Problem("name_too_long", f"the {role} is longer than {longest:,} characters (max_name_length)")
    if NOT_TEXT in name:
        # Two such names could become one.
        return Problem("not_text", f"the {role} {quoted(name)} is in another encoding; try --encoding cp1252")
    return None
