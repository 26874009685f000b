"""Records that come one at a time. Each is a table of one row, so it means what it would in a file."""

from collections.abc import Mapping
from typing import Any

from sentinel.config.stream import StreamSettings
from sentinel.quantities.vocabulary import UNNAMED
from sentinel.records import SECOND_NS
from sentinel.tables.block import Block
from sentinel.tables.cells import Names, cells_of
from sentinel.tables.extract import Extractor, Shared
from sentinel.tables.features import FeatureTypes
from sentinel.tables.frames import by_name, flattened
from sentinel.tables.layout import Layout
from sentinel.tables.options import ReadOptions, Unsettled
from sentinel.tables.problems import FileError, Problems
from sentinel.tables.readings import ReadingCells
from sentinel.tables.roles import ITEM_IDS, Header
from sentinel.tables.sheet import Sheet
from sentinel.tables.wide import Meanings

# One row cannot show what its columns are for, so they go by their own names. These must be there,
_NEEDED = {"readings": ("source", "value"), "items": (), "ratings": ("user", "item")}
# these are empty if they are not,
_ANSWER = {"readings": (), "items": ("label",), "ratings": ("rating",)}
# and these may be left out.
_OPTIONAL = {
    "readings": ("time", "metric", "unit"),
    "items": ("time", "source"),
    "ratings": ("time",),
}


class RecordReader:
    """`names`, `timed` and `columns` are the last record's alone, so memory does not grow with the names."""

    def __init__(self, settings: StreamSettings, options: ReadOptions) -> None:
        self.settings = settings
        self.types: FeatureTypes | None = FeatureTypes(options.spelling.decimal, options.categorical)
        self.names, self.timed = Names(), True
        self.columns: dict[str, str] = {}
        self._spelling = options.spelling
        self._meanings = Meanings(settings.decoding, options.metric, {})
        self._shared = Shared(settings.decoding, self.names)

    def read(self, record: Mapping[str, Any]) -> tuple[Block, Problems]:
        kind, shared = self.settings.kind, self._shared
        given = by_name(cell for key, value in record.items() for cell in flattened(str(key), value))
        cells = dict.fromkeys(_ANSWER[kind], "") | given
        if missing := [role for role in _NEEDED[kind] if role not in cells]:
            raise FileError(
                f"a record of {kind} needs the key {missing[0]!r}, and this one has {list(cells)}."
            )
        roles = {role: role for role in (*_NEEDED[kind], *_ANSWER[kind], *_OPTIONAL[kind]) if role in cells}
        if kind == "items" and (name := Header(cells).find(ITEM_IDS)):
            roles["item"] = name
        layout = Layout("long" if kind == "readings" else kind, roles)
        self.names = shared.names = Names()
        self.timed, self.columns = layout.timed, roles
        readings = ReadingCells(layout, self._spelling.decimal, self._meanings, self.names, "", UNNAMED)
        sheet = Sheet({name: cells_of([text]) for name, text in cells.items()}, [0])
        try:
            block, problems, _ = Extractor(layout, self._spelling, shared, readings).extract(sheet, "")
        except Unsettled as doubt:
            flag = doubt.args[0].replace("_", "-")
            raise FileError(f"a value of this record can be read in two ways. Add --{flag}") from None
        if not problems:
            shared.next_ns = max(shared.next_ns, int(block["time_ns"][0]) + SECOND_NS)
        return block, {
            at: each._replace(detail=each.detail.removeprefix("line 0: ")) for at, each in problems.items()
        }
