"""One table among a replay's inputs: how it is laid out and spelled, and its records."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from zoneinfo import ZoneInfo

import numpy as np

from sentinel.quantities.labels import split_label
from sentinel.quantities.vocabulary import UNNAMED
from sentinel.tables.cells import Names
from sentinel.tables.devices import Coverage, devices_of, short_names
from sentinel.tables.extract import Extracted, Extractor, Shared
from sentinel.tables.layout import find_layout
from sentinel.tables.options import ReadOptions, Unsettled
from sentinel.tables.parts import Part
from sentinel.tables.problems import FileError, counted
from sentinel.tables.readers import read_sheets
from sentinel.tables.readings import ReadingCells
from sentinel.tables.roles import key_of
from sentinel.tables.sheet import Sheet
from sentinel.tables.survey import settle
from sentinel.tables.times import NO_TIME
from sentinel.tables.wide import Meanings, names_only_a_quantity
from sentinel.tables.zones import stated_zone

# Units of elapsed time that a number's size does not give away.
_ELAPSED = {
    "ms": "ms",
    "min": "minutes",
    "minutes": "minutes",
    "h": "hours",
    "hours": "hours",
    "days": "days",
}


class Respelled(Exception):
    """Records that were handed out already may be wrong. The table now knows better, so begin again."""


class Table:
    def __init__(self, part: Part, options: ReadOptions, *, alone: bool) -> None:
        """Reads the first rows. Only a table that is `alone` keeps them, and its file open."""
        self.part = part
        self.size = max(1, part.path.stat().st_size)
        self.share_read = 0.0
        self.spelling = options.spelling
        # The tables of this replay, this one among them.
        self.siblings: Sequence[Table] = ()
        # Where its name has to say whose rows these are, or what they measure.
        self.device, self.default_metric = "", UNNAMED
        self.left_out: dict[str, str] = {}
        self._options = options
        self._unread: Iterator[Sheet] | None = None
        sheets = self._sheets()
        first = next(sheets, None)
        if first is None:
            raise FileError("there are no rows below the header.")
        # An export has been put in long form already, under the usual names.
        self.layout = find_layout(first, ReadOptions(kind=options.kind) if first.dump else options)
        self.description = self.layout.describe(first)
        self._heading, self._header = first.heading, tuple(first.columns)
        self._unread = chain([first], sheets) if alone else None

    @property
    def content(self) -> str:
        return self.layout.kind + ("" if self.layout.timed else " with no times")

    @property
    def lacks_sources(self) -> bool:
        return self.layout.kind != "ratings" and "source" not in self.layout.columns

    def goes_under(self, other: "Table") -> bool:
        """Whether its rows would mean the same under the other's header."""
        one, two = ((t._header, t._heading.units, t.spelling.zone, t.default_metric) for t in (self, other))
        return one == two and self.layout.columns == other.layout.columns and not self.device

    def read_time_header(self, configured: str | None) -> None:
        """Take the zone and the unit that it states. `configured` is the zone of the settings."""
        given = self.spelling.zone or (ZoneInfo(configured) if configured else None)
        headers = self.layout.time_headers
        texts = [*headers, *(self._heading.units.get(name, "") for name in headers)]
        with self.part.named_in_errors():
            zone = stated_zone(texts, self._heading.titles, given) if headers else None
        units = [_ELAPSED.get(unit) for text in texts for unit in (text, *split_label(text)[1:])]
        unit = self.spelling.time_unit or (next(filter(None, units), None) if len(headers) == 1 else None)
        self.spelling = replace(self.spelling, zone=zone, time_unit=unit)

    def records(self, shared: Shared, meanings: Meanings) -> Iterator[tuple[Sheet, Extracted]]:
        """Raises `Respelled` if a cell far down puts the spelling of those above in doubt."""
        with self.part.named_in_errors():
            while True:
                begun, next_ns = False, shared.next_ns
                try:
                    for pair in self._records(shared, meanings):
                        begun = True
                        yield pair
                    return
                except Unsettled as doubt:
                    self._settle(doubt.args[0])
                    shared.next_ns = next_ns
                if begun:
                    raise Respelled

    def coverage(self, meanings: Meanings) -> Coverage:
        while True:
            names, series, ends = Names(), set[tuple[int, int]](), []
            try:
                for _, (block, problems, _) in self.records(Shared(meanings.settings, names), meanings):
                    sound = block["time_ns"] != NO_TIME
                    sound[list(problems)] = False
                    if sound.any():
                        pairs = (block["source"].astype(np.int64) << 32) + block.get("metric", 0)
                        series |= {divmod(pair, 1 << 32) for pair in np.unique(pairs[sound]).tolist()}
                        ends += [int(end(block["time_ns"][sound])) for end in (np.min, np.max)]
                break
            except Respelled:
                continue
        wide, naming = self.layout.shape == "by_sensor", meanings.naming
        sensors = {
            (
                names[source] if wide and not names_only_a_quantity(naming, names[source]) else "",
                names[metric],
            )
            for source, metric in series
        }
        return Coverage(sensors, min(ends, default=0), max(ends, default=0))

    def _records(self, shared: Shared, meanings: Meanings) -> Iterator[tuple[Sheet, Extracted]]:
        layout, decimal = self.layout, self.spelling.decimal
        readings = ReadingCells(layout, decimal, meanings, shared.names, self.device, self.default_metric)
        extractor = Extractor(layout, self.spelling, shared, readings, alone=len(self.siblings) < 2)
        for sheet in self._sheets():
            if not sheet.dump:
                self.left_out |= layout.left_out(sheet)
            yield sheet, extractor.extract(sheet, self.part.name)
        for name, meaning in readings.columns.items():
            if why := meaning.field.skipped if name in readings.filled else "empty":
                self.left_out[name] = why

    def _sheets(self) -> Iterator[Sheet]:
        unread, self._unread = self._unread, None
        if self.part.sheets:
            return unread or self.part.sheets()
        return unread or read_sheets(self.part.path, self._options, self._note_progress)

    def _note_progress(self, share: float) -> None:
        self.share_read = share

    def _settle(self, question: str) -> None:
        """One day's file may not show which number is the month, where a month of such files does."""
        try:
            self.spelling = settle(question, self._sheets(), self.layout, self.spelling)
        except FileError as own:
            keys = list(map(key_of, self._header))
            alike = [
                table
                for table in self.siblings
                if list(map(key_of, table._header)) == keys and table.layout.columns == self.layout.columns
            ]
            if len(alike) < 2:
                raise
            try:
                sheets = chain.from_iterable(table._sheets() for table in alike)
                answer = getattr(settle(question, sheets, self.layout, self.spelling), question)
            except FileError:
                raise own from None
            for table in alike:
                if getattr(table.spelling, question) is None:
                    table.spelling = replace(table.spelling, **{question: answer})


def name_devices(tables: Sequence[Table], meanings: Meanings) -> None:
    """Among several tables, one's name may say what it measures, and whose rows it holds."""
    names = short_names([table.part.names for table in tables])
    for table, name in zip(tables, names, strict=True):
        if spoken := meanings.naming.spoken_of(name):
            table.default_metric = spoken.name
    lacking = [(table, name) for table, name in zip(tables, names, strict=True) if table.lacks_sources]
    if len(lacking) > 1:
        devices = devices_of(
            [name for _, name in lacking], [table.coverage(meanings) for table, _ in lacking]
        )
        for (table, _), device in zip(lacking, devices, strict=True):
            table.device = device


def describe(tables: Sequence[Table]) -> str:
    first = tables[0]
    alike = all(table.description == first.description for table in tables)
    parts = [first.description if alike else first.content]
    if len(tables) > 1:
        parts.append(f"from {counted(len(tables), 'table')}")
    if any(table.device for table in tables):
        parts.append("with sources named after them")
    elif first.lacks_sources and first.layout.shape != "by_sensor":
        parts.append("all from one source")
    if zones := sorted({str(table.spelling.zone) for table in tables if table.spelling.zone} - {"UTC"}):
        parts.append(f"with local times in {' and '.join(zones[:4])}")
    return ", ".join(parts)
