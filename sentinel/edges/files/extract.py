"""Sheets of cells to blocks of records. A cell that cannot be read costs its own record and no other."""

import unicodedata
from itertools import chain

import numpy as np

from sentinel.config.decoding import DecodingSettings
from sentinel.edges.files.block import Block, Column, factorized, filled, objects, rows_of
from sentinel.edges.files.layout import Layout
from sentinel.edges.files.naming import Meaning, Naming, apply_meanings, skip
from sentinel.edges.files.numbers import MISSING, parse_number, parse_numbers
from sentinel.edges.files.opening import NOT_TEXT
from sentinel.edges.files.options import Spelling
from sentinel.edges.files.problems import Problem, quoted
from sentinel.edges.files.roles import key_of
from sentinel.edges.files.sheet import Sheet
from sentinel.edges.files.times import NO_TIME, parse_times
from sentinel.records import SECOND_NS

_MOST_SPELLINGS = 100_000
# The source of items in a table that names none.
_SOLE_SOURCE = "file"

Problems = dict[int, Problem]


class Extractor:
    """Besides a block's usual columns, it gives `row` and, for a wide table, `column`: where each
    record stands in its sheet, and among `Layout.number_columns`.
    """

    def __init__(
        self, layout: Layout, spelling: Spelling, settings: DecodingSettings, metric: str | None
    ) -> None:
        self.layout = layout
        self.spelling = spelling
        self._settings = settings
        self._naming = Naming(settings, metric)
        self._next_ns = 0
        self._spellings: dict[str, str] = {}
        # The last sheet's columns and their meanings, which are nearly always the next sheet's too.
        self._wide: tuple[list[str], list[Meaning]] = ([], [])

    def block(self, sheet: Sheet) -> Block:
        # A row's first problem is the one reported.
        problems = dict(sheet.broken)
        block: Block = {"row": np.arange(len(sheet), dtype=np.int32)}
        if self.layout.timed:
            block["time_ns"], wrong = parse_times(self.layout.time_cells(sheet), self.spelling)
            problems = wrong | problems
        match self.layout.shape:
            case "long":
                block["source"] = self._names(sheet, "source", problems)
                if "metric" in self.layout.columns:
                    block["metric"] = self._names(sheet, "metric", problems, optional=sheet.dump)
                block["value"] = self._numbers(sheet, "value", problems)
            case "ratings":
                block["user"] = self._names(sheet, "user", problems)
                block["item"] = self._names(sheet, "item", problems)
                block["rating"] = self._numbers(sheet, "rating", problems)
            case "items":
                block |= self._items(sheet, problems)
            case "by_metric":
                block["source"] = self._names(sheet, "source", problems)
        if not self.layout.timed:
            block["time_ns"] = self._count_seconds(len(sheet), problems)
        if self.layout.shape in ("by_metric", "by_sensor"):
            block, problems = self._unpivot(sheet, block, problems)
        count = len(block["row"])
        block["reason"], block["detail"] = filled("", count), filled("", count)
        for at, problem in problems.items():
            block["reason"][at] = problem.reason
            block["detail"][at] = f"line {sheet.lines[block['row'][at]]}: {problem.detail}"
        if self.layout.shape == "long":
            self._name_long(sheet, block)
        elif self.layout.kind == "readings":
            self._name_wide(sheet, block)
        if self._settings.aliases:
            role = "user" if self.layout.kind == "ratings" else "source"
            block[role] = objects([self._settings.aliases.get(name, name) for name in block[role]])
        return block

    def _count_seconds(self, count: int, problems: Problems) -> Column:
        """Rows with no times are a second apart. A bad row takes no time, so it changes no other's."""
        sound = np.ones(count, bool)
        sound[list(problems)] = False
        times = self._next_ns + (np.cumsum(sound) - 1) * SECOND_NS
        self._next_ns += int(sound.sum()) * SECOND_NS
        return np.where(sound, times, NO_TIME)

    def _names(self, sheet: Sheet, role: str, problems: Problems, *, optional: bool = False) -> Column:
        cells = sheet.cells(self.layout.columns[role])
        names = {cell: self._spelled_once(cell.strip()) for cell in dict.fromkeys(cells)}
        wrong = {
            cell: problem
            for cell, name in names.items()
            if (problem := _name_problem(name, role, self._settings.max_name_length))
            and (name or not optional)
        }
        if wrong:
            for row, cell in enumerate(cells):
                if cell in wrong:
                    problems.setdefault(row, wrong[cell])
        return np.fromiter(map(names.__getitem__, cells), object, len(cells))

    def _spelled_once(self, name: str) -> str:
        """An accent may be saved as part of its letter or after it. The first spelling stands for both."""
        if name.isascii() or len(self._spellings) > _MOST_SPELLINGS:
            return name
        return self._spellings.setdefault(unicodedata.normalize("NFC", name), name)

    def _numbers(self, sheet: Sheet, role: str, problems: Problems) -> Column:
        numbers, wrong = parse_numbers(sheet.cells(self.layout.columns[role]), self.spelling.decimal)
        problems.update(wrong | problems)
        return numbers

    def _name_long(self, sheet: Sheet, block: Block) -> None:
        columns, naming = self.layout.columns, self._naming
        entities = key_of(columns["source"]) == "entityid" and "metric" not in columns

        def meaning_of(metric: str, source: str, unit: str) -> Meaning:
            if metric:
                return naming.of_metric(metric, unit.strip(), incidental=sheet.dump)
            return (naming.of_entity if entities or sheet.dump else naming.of_sensor)(source, unit.strip())

        metrics = block["metric"].tolist() if "metric" in block else [""] * len(sheet)
        if "unit" in columns or "" in metrics:
            keys = list(
                zip(metrics, block["source"].tolist(), sheet.cells(columns.get("unit", "")), strict=True)
            )
            distinct, which = factorized(keys)
            apply_meanings(block, [meaning_of(*key) for key in distinct], which)
        else:
            names, which = factorized(metrics)
            apply_meanings(block, [meaning_of(name, "", "") for name in names], which)
        if entities or sheet.dump:
            # Such exports hold states like "sunny" beside the numbers.
            worded = block["reason"] == "not_a_number"
            skip(block, worded & ~np.isin(which, which[~np.isnan(block["value"])]), "words")

    def _name_wide(self, sheet: Sheet, block: Block) -> None:
        names = self.layout.others(sheet)
        if names != self._wide[0]:
            by_metric = self.layout.shape == "by_metric"
            self._wide = (
                names,
                (self._naming.of_metric_columns if by_metric else self._naming.of_sensor_columns)(names),
            )
        apply_meanings(block, self._wide[1], block["column"])

    def _items(self, sheet: Sheet, problems: Problems) -> Block:
        """Features stay text here. `FeatureTypes` finds the numbers, in the order of judging."""
        named = "source" in self.layout.columns
        source = self._names(sheet, "source", problems) if named else filled(_SOLE_SOURCE, len(sheet))
        features: list[dict[str, str]] = [{} for _ in sheet.lines]
        for name in self.layout.others(sheet):
            cells = sheet.cells(name)
            texts = {cell: cell.strip() for cell in set(cells) if cell.strip().lower() not in MISSING}
            for text in texts.values():
                if "," in text:
                    # Any doubt about decimal commas has to be raised before judging begins.
                    parse_number(text, self.spelling.decimal)
            for row, cell in zip(features, cells, strict=True):
                if cell in texts:
                    row[name] = texts[cell]
        label = self._names(sheet, "label", problems, optional=True)
        return {"source": source, "label": label, "features": objects(features)}

    def _unpivot(self, sheet: Sheet, by_row: Block, row_problems: Problems) -> tuple[Block, Problems]:
        """One record for each cell that is not empty, and one for each row that cannot be read."""
        names = self.layout.others(sheet)
        cells = list(chain.from_iterable(zip(*map(sheet.cells, names), strict=True)))
        present = np.fromiter(map(bool, map(str.strip, cells)), bool, len(cells)).reshape(
            len(sheet), len(names)
        )
        if names:
            present[list(sheet.broken), 0] = True
        rows, columns = np.nonzero(present)
        block = rows_of(by_row, rows)
        block["column"] = columns.astype(np.int32)
        block["value"], problems = parse_numbers(
            objects(cells)[present.ravel()].tolist(), self.spelling.decimal
        )
        for at, problem in problems.items():
            problems[at] = problem._replace(detail=f"under {quoted(names[columns[at]])}, {problem.detail}")
        if self.layout.shape == "by_sensor":
            block["source"] = objects(names)[columns]
        for at in np.flatnonzero(np.isin(rows, list(row_problems))).tolist():
            problems[at] = row_problems[rows[at]]
        return block, problems


def _name_problem(name: str, role: str, longest: int) -> Problem | None:
    if not name:
        return Problem(f"no_{role}", f"the {role} is empty")
    if len(name) > longest:
        return Problem("name_too_long", f"the {role} is longer than {longest:,} characters (max_name_length)")
    if NOT_TEXT in name:
        # Two such names could become one.
        return Problem("not_text", f"the {role} {quoted(name)} is in another encoding; try --encoding cp1252")
    return None
