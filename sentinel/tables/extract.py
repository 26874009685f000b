"""Sheets of cells to blocks of records. A cell that cannot be read costs its own record and no other."""

import unicodedata

import numpy as np

from sentinel.config.decoding import DecodingSettings
from sentinel.formats.reasons import NO_MEASUREMENT
from sentinel.formats.values import OPINIONS
from sentinel.records import SECOND_NS
from sentinel.tables.block import Block, Column, objects, rows_of
from sentinel.tables.cells import Cells, Names, factorized
from sentinel.tables.layout import Layout
from sentinel.tables.naming import Meaning, Naming, convert
from sentinel.tables.numbers import MISSING, in_fahrenheit, parse_number, parse_numbers
from sentinel.tables.opening import NOT_TEXT
from sentinel.tables.options import Spelling
from sentinel.tables.problems import Problem, Problems, quoted
from sentinel.tables.roles import key_of
from sentinel.tables.sheet import Sheet
from sentinel.tables.times import NO_TIME, parse_times

_MOST_SPELLINGS = 100_000
# The source of items in a table that names none.
_SOLE_SOURCE = "file"


class Extractor:
    """Besides a block's usual columns, it gives `row` and, for a wide table, `column`: where each
    record stands in its sheet, and among `Layout.number_columns`.
    """

    def __init__(
        self, layout: Layout, spelling: Spelling, settings: DecodingSettings, metric: str | None, names: Names
    ) -> None:
        self._layout = layout
        self._spelling = spelling
        self._settings = settings
        self._names = names
        self._naming = Naming(settings, metric)
        self._next_ns = 0
        self._spellings: dict[str, str] = {}
        # The last sheet's columns and their meanings, which are nearly always the next sheet's too.
        self._wide: tuple[list[str], list[Meaning]] = ([], [])

    def block(self, sheet: Sheet) -> tuple[Block, Problems]:
        # A row's first problem is the one reported.
        problems = dict(sheet.broken)
        block: Block = {"row": np.arange(len(sheet), dtype=np.int32)}
        if self._layout.timed:
            cells = self._layout.time_cells(sheet)
            times, wrong = parse_times(cells.distinct, self._spelling)
            block["time_ns"], problems = times[cells.codes], cells.by_row(wrong) | problems
        for role in ("source", "metric", "label", "user", "item"):
            if role in self._layout.columns:
                block[role] = self._name_codes(sheet, role, problems)
        if "value" in self._layout.columns:
            problems = self._values(sheet.coded(self._layout.columns["value"]), block) | problems
        if "rating" in self._layout.columns:
            given, codes = sheet.coded(self._layout.columns["rating"])
            marks = [
                f"{OPINIONS[word]:g}" if (word := cell.strip().lower()) in OPINIONS else cell
                for cell in given
            ]
            block["rating"], wrong = self._numbers(Cells(marks, codes))
            problems = wrong | problems
        if not self._layout.timed:
            block["time_ns"] = self._count_seconds(len(sheet), problems)
        if self._layout.shape == "items":
            block["features"] = self._features(sheet)
            block.setdefault(
                "source", self._names.codes(Cells([_SOLE_SOURCE], np.zeros(len(sheet), np.int32)))
            )
        elif self._layout.shape == "long":
            self._name_long(sheet, block, problems)
        elif self._layout.kind == "readings":
            block, problems = self._unpivot(sheet, block, problems)
        for at, (reason, detail) in problems.items():
            if reason != NO_MEASUREMENT:
                problems[at] = Problem(reason, f"line {sheet.lines[block['row'][at]]}: {detail}")
        return block, problems

    def _count_seconds(self, count: int, problems: Problems) -> Column:
        """Rows with no times are a second apart. A bad row takes no time, so it changes no other's."""
        sound = np.ones(count, bool)
        sound[list(problems)] = False
        times = self._next_ns + (np.cumsum(sound) - 1) * SECOND_NS
        self._next_ns += int(sound.sum()) * SECOND_NS
        return np.where(sound, times, NO_TIME)

    def _name_codes(self, sheet: Sheet, role: str, problems: Problems) -> Column:
        cells = sheet.coded(self._layout.columns[role])
        optional = role == "label" or (role == "metric" and sheet.dump)
        longest = self._settings.max_name_length
        names = [self._spelled_once(cell.strip()) for cell in cells.distinct]
        wrong = {
            code: problem
            for code, name in enumerate(names)
            if (name or not optional) and (problem := _name_problem(name, role, longest))
        }
        problems.update(cells.by_row(wrong) | problems)
        if role in ("source", "user") and self._settings.aliases:
            names = list(map(self._settings.alias_of, names))
        return self._names.codes(Cells([name[:longest] for name in names], cells.codes))

    def _spelled_once(self, name: str) -> str:
        """An accent may be saved as part of its letter or after it. The first spelling stands for both."""
        if name.isascii() or len(self._spellings) > _MOST_SPELLINGS:
            return name
        return self._spellings.setdefault(unicodedata.normalize("NFC", name), name)

    def _numbers(self, cells: Cells) -> tuple[Column, Problems]:
        numbers, wrong = parse_numbers(cells.distinct, self._spelling.decimal)
        return numbers[cells.codes], cells.by_row(wrong)

    def _values(self, cells: Cells, block: Block) -> Problems:
        """Give the block its values and, until `_apply` converts them, which ones say that they are in °F."""
        block["value"], wrong = self._numbers(cells)
        block["fahrenheit"] = in_fahrenheit(cells.distinct)[cells.codes]
        return wrong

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

    def _name_long(self, sheet: Sheet, block: Block, problems: Problems) -> None:
        columns, naming = self._layout.columns, self._naming
        entities = sheet.dump or (key_of(columns["source"]) == "entityid" and "metric" not in columns)

        def meaning_of(metric: str, source: str, unit: str) -> Meaning:
            if metric:
                return naming.of_metric(metric, unit.strip(), incidental=sheet.dump)
            return (naming.of_entity if entities else naming.of_sensor)(source, unit.strip())

        metrics = self._names.cells(block.get("metric", np.zeros(len(sheet), np.int32)))
        if "unit" in columns or "metric" not in columns:
            units = sheet.cells(columns["unit"]) if "unit" in columns else [""] * len(sheet)
            sources = self._names.cells(block["source"]).tolist()
            keys, which = factorized(list(zip(metrics.tolist(), sources, units, strict=True)))
        else:
            keys, which = [(metric, "", "") for metric in metrics.distinct], metrics.codes
        self._apply(block, problems, [meaning_of(*key) for key in keys], which)
        if entities:
            # Such exports hold states like "sunny" beside the numbers.
            numeric = set(which[~np.isnan(block["value"])].tolist())
            for at, problem in problems.items():
                if problem.reason == "not_a_number" and which[at] not in numeric:
                    problems[at] = Problem(NO_MEASUREMENT, "words")

    def _unpivot(self, sheet: Sheet, by_row: Block, row_problems: Problems) -> tuple[Block, Problems]:
        """One record for each cell that is not empty, and one for each row that cannot be split."""
        names = self._layout.others(sheet)
        distinct: list[str] = []
        codes = np.empty((len(names), len(sheet)), np.int32)
        for at, cells in enumerate(map(sheet.coded, names)):
            codes[at] = cells.codes + len(distinct)
            distinct += cells.distinct
        present = np.array([bool(cell.strip()) for cell in distinct], bool)[codes.T]
        present[list(sheet.broken), :1] = True
        rows, columns = np.nonzero(present)
        block = rows_of(by_row, rows) | {"column": columns.astype(np.int32)}
        wrong = self._values(Cells(distinct, codes[columns, rows]), block)
        problems = {
            at: Problem(reason, f"under {quoted(names[columns[at]])}, {detail}")
            for at, (reason, detail) in wrong.items()
        }
        problems |= Cells([], rows).by_row(row_problems)
        by_sensor = self._layout.shape == "by_sensor"
        if by_sensor:
            block["source"] = self._names.codes(Cells(list(map(self._settings.alias_of, names)), columns))
        if names != self._wide[0]:
            of_columns = self._naming.of_sensor_columns if by_sensor else self._naming.of_metric_columns
            self._wide = names, of_columns(names)
        self._apply(block, problems, self._wide[1], columns)
        return block, problems

    def _apply(self, block: Block, problems: Problems, meanings: list[Meaning], which: Column) -> None:
        metrics = Cells([meaning.field.metric for meaning in meanings], which)
        block["metric"] = self._names.codes(metrics)
        block["signal"] = convert(block["value"], meanings, which, block.pop("fahrenheit"))
        skipped = {at: Problem(NO_MEASUREMENT, m.skipped) for at, m in enumerate(meanings) if m.skipped}
        for at, problem in metrics.by_row(skipped).items():
            if at not in problems or problems[at].reason == "not_a_number":
                problems[at] = problem


def _name_problem(name: str, role: str, longest: int) -> Problem | None:
    if not name:
        return Problem(f"no_{role}", f"the {role} is empty")
    if len(name) > longest:
        return Problem("name_too_long", f"the {role} is longer than {longest:,} characters (max_name_length)")
    if NOT_TEXT in name:
        # Two such names could become one.
        return Problem("not_text", f"the {role} {quoted(name)} is in another encoding; try --encoding cp1252")
    return None
