"""Sheets of cells to blocks of records. A cell that cannot be read costs its own record and no other."""

from itertools import chain

import numpy as np

from sentinel.edges.files.block import Block, Column, filled, objects, rows_of
from sentinel.edges.files.layout import Layout
from sentinel.edges.files.naming import DEFAULT_METRIC
from sentinel.edges.files.numbers import MISSING, parse_number, parse_numbers
from sentinel.edges.files.opening import NOT_TEXT
from sentinel.edges.files.options import ReadOptions, Spelling
from sentinel.edges.files.problems import Problem, quoted
from sentinel.edges.files.sheet import Sheet
from sentinel.edges.files.times import NO_TIME, parse_times
from sentinel.records import SECOND_NS

MAX_NAME_CHARS = 1024
# The source of items in a table that names none.
_SOLE_SOURCE = "file"

Problems = dict[int, Problem]


class Extractor:
    """Besides a block's usual columns, it gives `row` and, for a wide table, `column`: where each
    record stands in its sheet, and among `Layout.number_columns`.
    """

    def __init__(self, layout: Layout, options: ReadOptions, spelling: Spelling, start_ns: int) -> None:
        self.layout = layout
        self.options = options
        self.spelling = spelling
        self._next_ns = start_ns

    def block(self, sheet: Sheet) -> Block:
        # A row's first problem is the one reported.
        problems = dict(sheet.broken)
        block: Block = {"row": np.arange(len(sheet), dtype=np.int32)}
        if self.layout.timed:
            block["time_ns"], wrong = parse_times(self.layout.time_cells(sheet), self.spelling)
            problems = wrong | problems
        match self.layout.shape:
            case "long":
                block |= self._long(sheet, problems)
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
        names = {cell: cell.strip() for cell in set(cells)}
        wrong = {
            cell: problem
            for cell, name in names.items()
            if (problem := _name_problem(name, role)) and (name or not optional)
        }
        if wrong:
            for row, cell in enumerate(cells):
                if cell in wrong:
                    problems.setdefault(row, wrong[cell])
        return np.fromiter(map(names.__getitem__, cells), object, len(cells))

    def _numbers(self, sheet: Sheet, role: str, problems: Problems) -> Column:
        numbers, wrong = parse_numbers(sheet.cells(self.layout.columns[role]), self.spelling.decimal)
        problems.update(wrong | problems)
        return numbers

    def _long(self, sheet: Sheet, problems: Problems) -> Block:
        source = self._names(sheet, "source", problems)
        if "metric" in self.layout.columns:
            metric = self._names(sheet, "metric", problems)
        else:
            metric = filled(self.options.metric or DEFAULT_METRIC, len(sheet))
        return {"source": source, "metric": metric, "value": self._numbers(sheet, "value", problems)}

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
        if self.layout.shape == "by_metric":
            block["metric"] = objects(names)[columns]
        else:
            block["source"] = objects(names)[columns]
            block["metric"] = filled(self.options.metric or DEFAULT_METRIC, len(rows))
        for at in np.flatnonzero(np.isin(rows, list(row_problems))).tolist():
            problems[at] = row_problems[rows[at]]
        return block, problems


def _name_problem(name: str, role: str) -> Problem | None:
    if not name:
        return Problem(f"no_{role}", f"the {role} is empty")
    if len(name) > MAX_NAME_CHARS:
        return Problem("name_too_long", f"the {role} is longer than {MAX_NAME_CHARS:,} characters")
    if NOT_TEXT in name:
        # Two such names could become one.
        return Problem("not_text", f"the {role} {quoted(name)} is in another encoding; try --encoding cp1252")
    return None
