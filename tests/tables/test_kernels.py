"""The compiled loops agree with plain Python."""

import csv
import io
import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sentinel.tables import csv_out
from sentinel.tables.cells import cells_of
from sentinel.tables.kernels import join_rows, split_regular

quickly = settings(derandomize=True, max_examples=100, deadline=None)


def written(*columns):
    return list(csv.reader(io.StringIO(bytes(join_rows(columns, ",")).decode(), newline="")))


@quickly
@given(st.lists(st.lists(st.text("ab\0ü", max_size=18), min_size=2, max_size=3), min_size=1, max_size=30))
def test_lines_split_as_python_splits_them(rows):
    rows = [["x" + row[0], *row[1:]] for row in rows]

    columns = split_regular("".join(",".join(row) + "\n" for row in rows), ",", len(rows[0]))

    if len(set(map(len, rows))) > 1:
        assert columns is None
    else:
        assert [cells.tolist() for cells in columns] == list(map(list, zip(*rows, strict=True)))
        assert all(len(set(cells.distinct)) == len(cells.distinct) for cells in columns)


@quickly
@given(
    st.lists(
        st.tuples(
            st.text('a,"\n ;ü', max_size=20),
            st.floats(allow_infinity=False) | st.integers(-(10**11), 10**11).map(lambda n: n / 10**4),
            st.builds(
                lambda n, unit: n // unit * unit,
                st.integers(-(2**61), 2**61),
                st.sampled_from([1, 10**6, 10**9]),
            ),
        )
    )
)
def test_what_is_written_reads_back_exactly(rows):
    texts, numbers, times = ([row[at] for row in rows] for at in range(3))

    back = written(
        csv_out.text_column(cells_of(texts)),
        csv_out.number_column(np.array(numbers, float)),
        csv_out.time_column(np.array(times, np.int64)),
    )

    assert [row[0] for row in back] == texts
    assert [float(row[1]) if row[1] else None for row in back] == [
        None if math.isnan(x) else x for x in numbers
    ]
    assert [np.datetime64(row[2].removesuffix("Z"), "ns").astype(int) for row in back] == times


def test_a_share_is_written_to_four_decimals():
    shares = np.array([0, 0.00004, 0.12345678, 0.99996, np.nan])

    assert written(csv_out.share_column(shares)) == [["0.0"], ["0.0"], ["0.1235"], ["1.0"], []]
