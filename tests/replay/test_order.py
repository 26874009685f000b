"""Records are judged in time order and answered in input order, however the file is sorted."""

import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentinel.tables import spool
from sentinel.tables.cells import Names, cells_of
from tests.support.replaying import witnessed

READINGS = [
    f"{1_700_000_000 + 60 * step},s{source},{metric},{step * source % 17}"
    for step in range(40)
    for source in range(5)
    for metric in ("humidity", "temperature")
]
ORDERS = {
    "by sensor": sorted(READINGS, key=lambda row: row.split(",")[1]),
    "newest first": READINGS[::-1],
    "shuffled": random.Random(1).sample(READINGS, len(READINGS)),
}


@pytest.fixture
def tiny_pages(monkeypatch):
    monkeypatch.setattr("sentinel.tables.opening._BLOCK_CHARS", 500)
    monkeypatch.setattr(spool, "_PAGE_ROWS", 5)
    monkeypatch.setattr(spool, "_MERGE_PAGES", 2)


def readings(path, rows):
    return witnessed(path, "\n".join(["time,source,metric,value", *rows]))


@pytest.mark.parametrize("order", ORDERS)
def test_any_order_of_rows_gives_the_same_verdicts_in_input_order(tmp_path, request, order):
    expected = dict(zip(READINGS, readings(tmp_path / "in.csv", READINGS).verdicts, strict=True))
    request.getfixturevalue("tiny_pages")

    run = readings(tmp_path / "in.csv", ORDERS[order])

    assert len(run.batches) > 5
    assert run.verdicts == [expected[row] for row in ORDERS[order]]


def test_no_verdict_uses_a_later_record(tmp_path):
    whole, half = readings(tmp_path / "in.csv", READINGS), readings(tmp_path / "in.csv", READINGS[:200])

    assert whole.verdicts[:200] == half.verdicts


def test_two_values_for_one_moment_are_judged_in_one_order(tmp_path):
    rows = ["5,a,m,2", "5,a,m,", "5,a,m,1"]

    assert readings(tmp_path / "in.csv", rows).records == readings(tmp_path / "in.csv", rows[::-1]).records


@pytest.mark.parametrize("header", ["time,user,item,rating", "time,source,label,size"])
def test_items_and_ratings_of_one_time_keep_the_files_order(tmp_path, tiny_pages, header):
    rows = [(row * 7 % 3, f"u{997 * row % 200}") for row in range(200)]

    run = witnessed(tmp_path / "in.csv", header + "".join(f"\n{time},{name},x,1" for time, name in rows))

    assert [record[:2] for record in run.records] == sorted(rows, key=lambda row: row[0])


def test_a_file_without_times_is_taken_in_row_order(tmp_path, tiny_pages):
    users = [f"u{997 * row % 200}" for row in range(200)]

    run = witnessed(tmp_path / "in.csv", "user,item,rating" + "".join(f"\n{user},x,1" for user in users))

    assert [record[:2] for record in run.records] == list(enumerate(users))
    assert not any(batch.timed for batch in run.batches)
    assert set(run.column("time")) == {""}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.tuples(st.integers(0, 4), st.sampled_from("abé")), max_size=25), max_size=6))
def test_the_spool_sorts_as_python_does_and_puts_results_back(runs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, "_PAGE_ROWS", 3)
        patch.setattr(spool, "_MERGE_PAGES", 1)
        names = Names()
        disk, rows = spool.Spool(("source",), np.dtype(np.int64), names), []
        for run in runs:
            numbers = np.arange(len(rows), len(rows) + len(run))
            times = np.array([time for time, _ in run], np.int64)
            disk.add(
                {
                    "time_ns": times,
                    "source": names.codes(cells_of([name for _, name in run])),
                    "number": numbers,
                }
            )
            rows += run
        judged = []
        blocks = list(disk.in_time_order())
        for block in blocks:
            judged += block["number"].tolist()
        for block in blocks[::-1]:
            for part in (slice(1, None, 2), slice(None, None, 2)):
                disk.keep(block["slot"][part], block["number"][part])
        results = [number for _, _, kept in disk.in_input_order() for number in kept.tolist()]
        disk.close()

    assert judged == sorted(range(len(rows)), key=rows.__getitem__)
    assert results == list(range(len(rows)))


def test_memory_does_not_follow_the_length_of_the_file(tmp_path, monkeypatch):
    from sentinel.config.stream import StreamSettings
    from sentinel.tables.loading import load_tables
    from sentinel.tables.options import ReadOptions
    from sentinel.tables.parts import Part, Parts

    monkeypatch.setattr("sentinel.tables.opening._BLOCK_CHARS", 65_536)
    monkeypatch.setattr(spool, "_PAGE_ROWS", 128)

    def peak_bytes(steps):
        path = tmp_path / "in.csv"
        rows = (f"{1_700_000_000 + step},s{source},m,1\n" for source in range(5) for step in range(steps))
        path.write_text("time,source,metric,value\n" + "".join(rows))
        tracemalloc.start()
        try:
            loaded = load_tables(
                Parts([Part((), path)]), ReadOptions(), lambda kind: StreamSettings(), lambda share: None
            )
            assert sum(len(block["slot"]) for block in loaded.spool.in_time_order()) == 5 * steps
            loaded.close()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # The shorter file already fills every buffer.
    assert peak_bytes(40_000) < 1.5 * peak_bytes(8_000)
