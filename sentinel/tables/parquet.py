"""Parquet, through duckdb. Its rows are numbered from 1 in place of lines."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb

from sentinel.tables import roles
from sentinel.tables.cells import cells_of
from sentinel.tables.problems import FileError, harmless
from sentinel.tables.sheet import SHEET_CELLS, Sheet

_OFFLINE = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false", "threads": "1"}


def read_parquet(path: Path, on_progress: Callable[[float], None]) -> Iterator[Sheet]:
    with tempfile.TemporaryDirectory(prefix="sentinel-") as folder:
        # duckdb would take a name such as "a[1].parquet" for a pattern, and "x=1/" for a column.
        link = Path(folder, "input.parquet")
        link.symlink_to(path.resolve())
        try:
            with duckdb.connect(config={**_OFFLINE, "temp_directory": folder}) as database:
                database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                yield from _sheets(database, str(link), on_progress)
        except duckdb.Error as error:
            cause = harmless(str(error).splitlines()[0].replace(str(link), path.name), 160)
            raise FileError(f"the Parquet data is damaged or cut short ({cause}).") from None


def _sheets(
    database: duckdb.DuckDBPyConnection, link: str, on_progress: Callable[[float], None]
) -> Iterator[Sheet]:
    (total,) = database.execute("SELECT count(*) FROM read_parquet(?)", [link]).fetchall()[0]
    described = database.execute("SELECT * FROM read_parquet(?) LIMIT 0", [link]).description
    # Columns go by position, so that no name enters a query. A struct gives a column for each field.
    flat = ", ".join(
        f"unnest(#{at})" if str(kind).startswith("STRUCT") and str(kind).endswith(")") else f"#{at}"
        for at, (_, kind, *_) in enumerate(described, 1)
    )
    query = f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM (SELECT {flat} FROM read_parquet(?))"
    result = database.execute(query, [link])
    names = [
        roles.unnamed(at) if name.startswith("__index_level_") else name
        for at, (name, *_) in enumerate(result.description)
    ]
    done = 0
    while rows := result.fetchmany(max(1, SHEET_CELLS // len(names))):
        columns = {name: cells_of([row[at] for row in rows]) for at, name in enumerate(names)}
        yield Sheet(columns, range(done + 1, done + len(rows) + 1))
        done += len(rows)
        on_progress(done / total)
