"""Reading, sorting and writing the St Bernard recording: replay's own code beside DuckDB.

    SENTINEL_DATA=FOLDER python -m benchmarks.tables

DuckDB has one thread and the easier task. It knows the columns and their types, reports no line numbers,
rounds nothing, and has no bound on its memory. Replay skips the sort for rows that are in order, so both also
sort the same rows shuffled. Each figure is the least of three runs, in CPU seconds.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import duckdb
import numpy as np

from benchmarks.replay import find_recording
from sentinel.config.stream import StreamSettings
from sentinel.records import STATE_NAMES, VERDICT_NAMES
from sentinel.replay.input import load
from sentinel.tables.block import joined, length, rows_of
from sentinel.tables.options import ReadOptions
from sentinel.tables.spool import Spool
from sentinel.tables.verdicts import RESULT, Verdicts

ROWS = 65_536
START = """
import numpy, time
started = time.process_time()
import duckdb
duckdb.connect()
print(time.process_time() - started)
"""


def least(work: Callable[[], Any]) -> float:
    seconds = []
    for _ in range(3):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    return min(seconds)


def pages(database: Any, table: str, count: int) -> Any:
    for start in range(0, count, ROWS):
        yield database.execute(f"FROM {table} WHERE rowid >= {start} AND rowid < {start + ROWS}").fetchnumpy()


def our_read(recording: Path) -> Any:
    return load([recording], ReadOptions(), lambda kind: StreamSettings(), None, lambda share: None)


def our_sort(records: Any, names: Any, results: Any) -> None:
    spool = Spool(("source", "metric", "value"), RESULT, names)
    for start in range(0, length(records), ROWS):
        spool.add(rows_of(records, slice(start, start + ROWS)))
    for block in spool.in_time_order():
        spool.keep(block["slot"], results[: length(block)])
    for _ in spool.in_input_order():
        pass
    spool.close()


def our_write(records: Any, names: Any, results: Any, path: Path) -> None:
    verdicts = Verdicts("readings", ("ok",), names, timed=True)
    with path.open("wb") as out:
        for start in range(0, length(records), ROWS):
            rows = slice(start, start + ROWS)
            verdicts.write(out, rows_of(records, rows), results[rows], {})


def their_read(database: Any, recording: Path) -> None:
    columns = "{time: 'TIMESTAMP', source: 'VARCHAR', metric: 'VARCHAR', value: 'DOUBLE'}"
    reader = f"read_csv(?, auto_detect = false, header = true, columns = {columns})"
    database.execute(f"CREATE OR REPLACE TABLE cells AS FROM {reader}", [str(recording)])
    # The engine takes arrays, in which a name is a code.
    for name in ("source", "metric"):
        database.execute(f"CREATE OR REPLACE TYPE {name}s AS ENUM (SELECT DISTINCT {name} FROM cells)")
    database.execute(
        "CREATE OR REPLACE TABLE records AS SELECT epoch_ns(time) AS time_ns, enum_code(source::sources) "
        "AS source, enum_code(metric::metrics) AS metric, value, rowid AS slot FROM cells"
    )


def their_sort(database: Any, table: str, results: Any) -> None:
    database.execute(f"CREATE OR REPLACE TABLE sorted AS FROM {table} ORDER BY ALL")
    for at, page in enumerate(pages(database, "sorted", len(results))):
        columns = {name: results[name][: len(page["slot"])].copy() for name in results.dtype.names}
        database.register("page", {"slot": page["slot"], **columns})
        database.execute(
            "INSERT INTO results FROM page" if at else "CREATE OR REPLACE TABLE results AS FROM page"
        )
    database.execute("CREATE OR REPLACE TABLE answers AS FROM results ORDER BY slot")


def their_write(database: Any, path: Path) -> None:
    words = f"'{VERDICT_NAMES[1]}', 'ok', '{STATE_NAMES[1]}'"
    columns = f"cells.*, {words}, predicted, certainty, NULL, corrected, uncertainty, NULL, 1"
    database.sql(f"SELECT {columns} FROM cells POSITIONAL JOIN answers").write_csv(str(path))


@click.command(help=__doc__)
def main() -> None:
    if not (recording := find_recording()):
        return
    loaded = our_read(recording)
    loaded.spool.keep(np.zeros(0, np.intp), np.zeros(0, RESULT))
    records = joined([block for _, block, _ in loaded.spool.in_input_order()])
    results, random = np.zeros(length(records), RESULT), np.random.default_rng(0).random(length(records))
    results["verdict"] = results["state"] = 1
    results["predicted"], results["certainty"] = (records["value"] + random).round(5), random.round(4)
    results["corrected"], results["uncertainty"] = records["value"], np.nan
    start = min(float(subprocess.check_output([sys.executable, "-c", START])) for _ in range(3))
    click.echo(f"{'':20} replay  DuckDB\n{'start':20} {0:6.2f}  {start:6.2f}")
    with tempfile.TemporaryDirectory() as folder:
        database = duckdb.connect(config={"threads": 1, "temp_directory": folder})
        out, ours = Path(folder, "verdicts.csv"), (records, loaded.names, results)
        order = np.argsort(random)
        shuffled = {name: records[name][order] for name in ("time_ns", "source", "metric", "value")}
        database.register("mixed", shuffled | {"slot": np.arange(len(order))})
        database.execute("CREATE TABLE shuffled AS FROM mixed")
        for part, own, other in (
            ("read", lambda: our_read(recording).close(), partial(their_read, database, recording)),
            (
                "sort, and sort back",
                partial(our_sort, *ours),
                partial(their_sort, database, "records", results),
            ),
            (
                "the same, shuffled",
                partial(our_sort, rows_of(records, order), *ours[1:]),
                partial(their_sort, database, "shuffled", results),
            ),
            ("write", partial(our_write, *ours, out), partial(their_write, database, out)),
        ):
            click.echo(f"{part:20} {least(own):6.2f}  {least(other):6.2f}")


if __name__ == "__main__":
    main()
