"""Records on disk: in as the file has them, out in the order of judging, and back again with results.

Each block that is added is sorted and written as a run of pages. A record's `slot` is its place among
all the runs, and its result is written at the same place in a second file. Memory holds one run, or
the pages being merged (at most one for each run), and one key for each page.

DuckDB sorts no faster, by the figures in docs/architecture.md.
"""

import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sentinel.records import Rows
from sentinel.tables.block import Block, Column, joined, length, objects, rows_of
from sentinel.tables.cells import Names

_PAGE_ROWS = 2048
_MERGE_PAGES = 32
_NAMED = ("source", "metric")


class Shelf:
    """Values in a temporary file that has no name, so that nothing is left however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = [0]

    def __len__(self) -> int:
        return len(self._ends) - 1

    def append(self, value: object) -> None:
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(msgspec.msgpack.encode(value)))

    def __getitem__(self, index: int) -> Any:
        self._file.seek(self._ends[index])
        return msgspec.msgpack.decode(self._file.read(self._ends[index + 1] - self._ends[index]))

    def close(self) -> None:
        self._file.close()


class _Run(NamedTuple):
    pages: range
    first_slot: int


class Spool:
    def __init__(self, ties: tuple[str, ...], result: np.dtype[Any], names: Names) -> None:
        """Records of one time are ordered by the columns that `ties` names, and then as they were added."""
        self.count = 0
        self._key = ("time_ns", *ties, "slot")
        self._result = result
        self._names = names
        self._pages = Shelf()
        self._first_keys: list[tuple[Any, ...]] = []
        self._runs: list[_Run] = []
        self._results = tempfile.TemporaryFile()  # noqa: SIM115

    def close(self) -> None:
        self._pages.close()
        self._results.close()

    def add(self, block: Block) -> None:
        count, first_page = length(block), len(self._pages)
        order = self._order(block, self._key[:-1])
        block = rows_of(block, order) | {
            "place": np.arange(count, dtype=np.int32)[order],
            "slot": np.arange(self.count, self.count + count),
        }
        for start in range(0, count, _PAGE_ROWS):
            page = rows_of(block, slice(start, start + _PAGE_ROWS))
            self._first_keys.append(self._key_at(page, 0))
            self._pages.append({name: _packed(column) for name, column in page.items()})
        self._runs.append(_Run(range(first_page, len(self._pages)), self.count))
        self.count += count

    def in_time_order(self) -> Iterator[Block]:
        """Load pages by their first keys. Whatever lies before the next page's first key is final."""
        waiting = sorted(range(len(self._pages)), key=self._first_keys.__getitem__, reverse=True)
        held: list[Block] = []
        while waiting:
            # Loading as much as is held keeps the cost of sorting it again in proportion.
            pages = max(_MERGE_PAGES, sum(map(length, held)) // _PAGE_ROWS)
            block = joined(held + [self._page(waiting.pop()) for _ in range(min(pages, len(waiting)))])
            block = rows_of(block, self._order(block, self._key))
            final = self._rows_before(block, self._first_keys[waiting[-1]]) if waiting else length(block)
            held = [rows_of(block, slice(final, None))]
            yield rows_of(block, slice(final))

    def keep(self, slots: Column, results: Rows) -> None:
        """Store results, in any order."""
        self._results.truncate(self.count * self._result.itemsize)
        # Mapped anew for each call, so that the pages already written do not stay in memory.
        stored = np.memmap(self._results, f"V{self._result.itemsize}", "r+", shape=self.count)
        stored[slots] = results.view(stored.dtype)

    def in_input_order(self) -> Iterator[tuple[int, Block, Rows]]:
        """Each block that had records, as it was added: its number, its records and their results."""
        for number, run in enumerate(self._runs):
            if not run.pages:
                continue
            block = joined([self._page(page) for page in run.pages])
            self._results.seek(run.first_slot * self._result.itemsize)
            results = np.frombuffer(self._results.read(length(block) * self._result.itemsize), self._result)
            if not _ascending([block["place"]]):
                order = np.argsort(block["place"], kind="stable")
                block, results = rows_of(block, order), results.take(order)
            yield number, block, results

    def _page(self, number: int) -> Block:
        return {name: _unpacked(*packed) for name, packed in self._pages[number].items()}

    def _key_at(self, block: Block, row: int) -> tuple[Any, ...]:
        return tuple(
            self._names[block[name][row]] if name in _NAMED else _comparable(block[name][row]).item()
            for name in self._key
        )

    def _order(self, block: Block, key: tuple[str, ...]) -> Column | slice:
        ranks = {name: self._ranks(block[name]) if name in _NAMED else block[name] for name in key}
        # Most files are in order already, and finding that out costs a fraction of a sort.
        if _ascending(ranks.values()):
            return slice(None)
        if "value" in ranks:
            # Sorting by value is the dearest part, and hardly ever decides anything.
            leading = [ranks[name] for name in key[: key.index("value")]]
            order = np.lexsort(leading[::-1])
            if np.logical_or.reduce([np.diff(column[order]) != 0 for column in leading]).all():
                return order
        return np.lexsort([_comparable(ranks[name]) for name in reversed(key)])

    def _ranks(self, codes: Column) -> Column:
        names, places = self._names.cells(codes)
        ranks = np.argsort(sorted(range(len(names)), key=names.__getitem__))
        return ranks.astype(np.min_scalar_type(len(names)))[places]

    def _rows_before(self, block: Block, key: tuple[Any, ...]) -> int:
        return bisect_left(range(length(block)), key, key=lambda row: self._key_at(block, row))


def _ascending(columns: Iterable[Column]) -> bool:
    tied: Column = np.ones(1, bool)
    for column in map(_comparable, columns):
        if (tied & (column[:-1] > column[1:])).any():
            return False
        tied = tied & (column[:-1] == column[1:])
        if not tied.any():
            break
    return True


def _comparable(column: Column) -> Column:
    # A gap is NaN, which has no order. Every real value is finite.
    return np.where(np.isnan(column), np.inf, column) if column.dtype.kind == "f" else column


def _packed(column: Column) -> tuple[str, Any]:
    return column.dtype.str, column.tolist() if column.dtype == object else column.tobytes()


def _unpacked(dtype: str, data: Any) -> Column:
    return objects(data) if isinstance(data, list) else np.frombuffer(data, dtype)
