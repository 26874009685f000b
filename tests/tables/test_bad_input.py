"""A bad row costs no other, and a bad file gets one line that says why."""

import gzip

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.replaying import witnessed

HEADER = "time,source,metric,value"
GOOD = [f"2024-01-01T00:00:0{second}Z,a,m,{second}" for second in range(6)]
BAD_ROWS = [
    ("2024-01-01T00:00:02Z,a,m,warm", "not_a_number"),
    ("2024-01-01T00:00:02Z,a,m,inf", "not_a_number"),
    ("2024-01-01T00:00:02Z,a,m,1e999", "not_a_number"),
    ("2024-01-01T00:00:02Z,a,m,1_0", "not_a_number"),
    ("2024-01-01T00:00:02Z,a,m,10²", "not_a_number"),
    ("2024-01-01T00:00:02Z,,m,1", "no_source"),
    ("2024-01-01T00:00:02Z,a,,1", "no_metric"),
    (f"2024-01-01T00:00:02Z,{'a' * 300},m,1", "name_too_long"),
    ("2024-02-30T00:00:02Z,a,m,1", "not_a_time"),
    ("9999-01-01T00:00:02Z,a,m,1", "not_a_time"),
    ("2024-01-01 00:00:02 CST,a,m,1", "not_a_time"),
    ("March 2024,a,m,1", "not_a_time"),
    ("now,a,m,1", "not_a_time"),
    (",a,m,1", "no_time"),
    ("2024-01-01T00:00:02Z,a,m", "bad_row"),
    ("2024-01-01T00:00:02Z,a,m,1,5", "bad_row"),
    ('2024-01-01T00:00:02Z,"a,m,1', "bad_row"),
    ("\0\0\0", "bad_row"),
]


@pytest.mark.parametrize(("row", "reason"), BAD_ROWS, ids=lambda value: repr(value[-20:]))
def test_a_bad_row_is_reported_with_its_line_keeps_its_place_and_loses_no_other(tmp_path, row, reason):
    clean = witnessed(tmp_path / "in.csv", "\n".join([HEADER, *GOOD]))

    run = witnessed(tmp_path / "in.csv", "\n".join(["A title", HEADER, *GOOD[:3], "", row, *GOOD[3:]]))
    bad = run.verdicts.pop(3)

    assert run.verdicts == clean.verdicts
    assert (bad["verdict"], bad["reason"]) == ("unknown", reason)
    assert bad["problem"].startswith("line 7: ")
    assert bad["problem"] in run.err


def test_a_bad_json_line_keeps_its_place(tmp_path):
    good = '{"time": 1, "source": "a", "metric": "m", "value": 1}'
    bad = ['{"time": 1, "sou', "[1]", '{"a":' * 5000 + "1" + "}" * 5000, good.replace('"a"', r'"\ud800"')]

    run = witnessed(tmp_path / "in.jsonl", "\n".join([good, *bad, good]))

    assert run.column("reason") == ["ok", "bad_row", "bad_row", "bad_row", "not_text", "ok"]


def test_ratings_with_no_user_or_item_are_refused_by_reason(tmp_path):
    run = witnessed(tmp_path / "in.csv", "user,item,rating\nu,i,1\n,i,2\nu, ,3\nv,i,4\n")

    assert run.column("reason") == ["ok", "no_user", "no_item", "ok"]
    assert run.records == [(0, "u", "i", 1), (1, "v", "i", 4)]


def test_a_flood_of_bad_rows_gives_a_short_report(tmp_path):
    run = witnessed(tmp_path / "in.csv", "\n".join([HEADER, *GOOD, *["1,a,m,x"] * 3000]), "--quiet")

    assert "3,000 records could not be read" in run.err
    assert len(run.err.splitlines()) < 15
    assert run.verdicts[-1]["problem"].startswith("line 3007: ")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        (HEADER + "\n", "no rows below the header"),
        (HEADER + "\nsoon,a,m,1\n", "no row can be read as readings; line 2: 'soon'"),
        ("time,a,a\n1,2,3\n", "2 columns are called 'a'"),
        (b"PK\x03\x04...", "the zip is damaged"),
        (b"PAR1\x15\x00broken", "Parquet data is damaged"),
        (gzip.compress("\n".join([HEADER, *GOOD]).encode())[:-12], "gzip data is damaged or cut short"),
        (gzip.compress(b"x" * 20_000_000), "line 1 is longer than the limit"),
        ("[" * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " in value else "",
)
def test_a_bad_file_gets_one_line_and_leaves_older_output_alone(tmp_path, content, cause):
    (tmp_path / "verdicts.csv").write_text("older")

    run = witnessed(tmp_path / "in.csv", content, "--quiet")

    assert run.code == 1
    assert cause in run.err
    assert len(run.err.splitlines()) == 1
    assert (tmp_path / "verdicts.csv").read_text() == "older"
    assert len(list(tmp_path.iterdir())) == 2


HEADERS = [
    HEADER,
    "time,a,b",
    "time,source,a,b",
    "time,source,label,x",
    "user,item,rating",
    ",_time,_value,_field",
    "",
]
PIECES = [
    *',,,,\n\n";-.: #=\t{}[]\0é',
    "1",
    "45000",
    "01/02/2024",
    "2024-01-01",
    "12:30",
    "1e400",
    "Jan",
    "nan",
]


@settings(derandomize=True, max_examples=200, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(HEADERS), st.booleans(), st.lists(st.sampled_from(PIECES), max_size=40))
def test_no_text_crashes_a_replay(tmp_path, header, begins_well, pieces):
    first = ",".join("1" * (header.count(",") + 1)) + "\n" if begins_well else ""

    run = witnessed(
        tmp_path / "in.csv", f"{header}\n{first}{''.join(pieces)}", "--clean", tmp_path / "out.csv"
    )

    assert len(run.verdicts) >= len(run.records)
    assert run.code == 0 or "Error: " in run.err
