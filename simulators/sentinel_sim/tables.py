"""Write simulated records, and the truth about them, as CSV."""

import csv
import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, TextIO

import numpy as np

from sentinel_sim.model import MILLISECOND_NS, Block, Column, Integers


def open_text(path: Path, mode: Literal["r", "w"]) -> TextIO:
    """Open a table, gzipped if its name says so."""
    encoding = "utf-8-sig" if mode == "r" else "utf-8"
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt" if mode == "r" else "wt", compresslevel=3, encoding=encoding, newline="")
    return path.open(mode, encoding=encoding, newline="")


def split_header(line: str) -> tuple[list[str], str]:
    """The names in a header, and the delimiter that a spreadsheet has put between them."""
    delimiter = max(",;\t", key=line.count)
    return [name.strip() for name in next(csv.reader([line], delimiter=delimiter), [])], delimiter


def iso_times(time_ns: Integers) -> list[str]:
    unit: Literal["us", "ms"] = "us" if (time_ns % MILLISECOND_NS).any() else "ms"
    times: list[str] = np.datetime_as_string(time_ns.astype("datetime64[ns]"), unit, timezone="UTC").tolist()
    return times


def cells(column: Column) -> list[Any]:
    """Plain Python values, with None for an empty cell."""
    if column.dtype.kind == "f":
        column = np.where(np.isnan(column), np.array(None), column)
    return list(column.tolist())


def _truth(block: Block) -> dict[str, Column]:
    source = block.columns["user" if "user" in block.columns else "source"]
    return {"source": source, "fault": block.fault, "actual": block.actual}


def written(blocks: Iterable[Block], file: TextIO, *, truth: bool = False) -> Iterator[Block]:
    """Pass the blocks on, after writing the records of each, or the truth about them."""
    writer = csv.writer(file, lineterminator="\n")
    for number, block in enumerate(blocks):
        columns = _truth(block) if truth else block.columns
        if number == 0:
            writer.writerow(["time", *columns])
        writer.writerows(zip(iso_times(block.time_ns), *map(cells, columns.values()), strict=True))
        yield block
