"""`--clean --corrected` puts a marked estimate in a bad reading's place, written as the cell was."""

import json

import pytest

T0 = "2024-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("content", "corrected"),
    [
        (
            "time,source,metric,value\n1,a,m,98\n2,a,m,99\n3,a,m,3\n",
            "time,source,metric,value,correction\n1,a,m,20.25,offset\n3,a,m,3,\n",
        ),
        (
            "time;a;b;c\n1;98;98;1,5\n2;99;98,0;2,5\n3;99;99;99\n",
            'time;a;b;c;correction\n1;20,25;20,25;1,5;"a: offset; b: offset"\n2;;20,25;2,5;b: offset\n',
        ),
        ("time,a (°F)\n1,208.4\n", "time,a (°F),correction\n1,68.45,a (°F): offset\n"),
        ("time,a\n,°F\n1,208.4\n", "time,a,correction\n,°F,\n1,68.45,a: offset\n"),
        (
            "time,source,value\n1,a,0.098 kW\n2,a,98W\n",
            "time,source,value,correction\n1,a,0.02025 kW,offset\n2,a,20.25W,offset\n",
        ),
        (
            "time,source,value,correction\n1,a,98,drift\n",
            "time,source,value,correction,_correction\n1,a,20.25,drift,offset\n",
        ),
        (
            "".join(json.dumps({"tst": T0, "topic": f"{n}/m", "payload": n}) + "\n" for n in (3, 98, 99)),
            f"time,source,metric,value,correction\n{T0},3,m,3.0,\n{T0},98,m,20.25,offset\n",
        ),
    ],
    ids=["long", "wide", "header's unit", "row of units", "cell's unit", "corrected before", "capture"],
)
def test_an_estimate_is_written_as_its_cell_was_and_marked(replay, tmp_path, content, corrected):
    replay(content, "--clean", tmp_path / "clean.csv", "--corrected")

    assert (tmp_path / "clean.csv").read_text() == corrected
    assert {record[3] for record in replay(corrected).records} >= {20.25}


def test_without_the_flag_a_reading_with_an_estimate_is_dropped(replay, tmp_path):
    replay("time,a,b\n1,98,1\n", "--clean", tmp_path / "clean.csv")

    assert (tmp_path / "clean.csv").read_text() == "time,a,b\n1,,1\n"


def test_the_verdicts_give_the_estimate_or_the_value_itself(replay):
    run = replay("time,a\n1,1.123456789\n2,98\n3,99\n")

    assert run.column("corrected") == ["1.123456789", "20.25", ""]


def test_the_flag_needs_a_clean_file_of_readings(replay, tmp_path):
    assert "add --clean" in replay("time,a\n1,1\n", "--corrected").err
    assert (
        "is for readings" in replay("user,item,rating\nu,i,1\n", "--corrected", "--clean", tmp_path / "c").err
    )
