"""Tell a file's format from its content, never from its name."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from sentinel.tables.delimited import read_delimited
from sentinel.tables.header import HEAD_LINES
from sentinel.tables.influx import influx_delimiter, read_influx
from sentinel.tables.json_rows import parse_object, read_document, read_json_lines, rows_in
from sentinel.tables.opening import Lines
from sentinel.tables.options import ReadOptions
from sentinel.tables.problems import FileError
from sentinel.tables.prometheus import is_prometheus, read_prometheus
from sentinel.tables.sheet import Sheet

_JSON_DOCUMENT = re.compile(r"\s*(\[\s*[\[\]{]|\{\s*\n)")


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return re.match(rb"PAR1[^ -~]", file.read(5)) is not None


@contextlib.contextmanager
def opened(path: Path, encoding: str, errors: str = "replace") -> Iterator[Lines]:
    with path.open("rb") as raw:
        try:
            yield Lines(raw, encoding, errors)
        except UnicodeError as error:
            raise FileError(f"this is not {encoding} text ({error}). Try another --encoding.") from None


def read_sheets(path: Path, options: ReadOptions, on_progress: Callable[[float], None]) -> Iterator[Sheet]:
    if is_parquet(path):
        # Importing duckdb takes longer than replaying a small file.
        from sentinel.tables.parquet import read_parquet

        yield from read_parquet(path, on_progress)
        return
    with opened(path, options.encoding) as lines:
        for sheet in _reader(lines, options):
            on_progress(lines.share_read)
            yield sheet


def _reader(lines: Lines, options: ReadOptions) -> Iterator[Sheet]:
    head = lines.peek(HEAD_LINES)
    filled = [line for line in head if line.strip()]
    if filled and filled[0].count("\0") * 4 > len(filled[0]):
        raise FileError("this is not UTF-8 text. If Excel saved it as Unicode Text, add --encoding utf-16.")
    alone = len(filled) == 1 and len(head) < HEAD_LINES and filled[0].lstrip().startswith("{")
    if alone or _JSON_DOCUMENT.match("\n".join(filled[:2])):
        document = read_document(lines)
        return read_prometheus(document, options) if is_prometheus(document) else rows_in(document)
    if any(parse_object(line) for line in filled[:5]):
        return read_json_lines(lines)
    if head and (delimiter := influx_delimiter(head)):
        return read_influx(lines, delimiter, options)
    return read_delimited(lines, options)
