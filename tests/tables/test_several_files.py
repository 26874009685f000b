"""Several files, a folder and a zip: who is who, what is left out, and the limits."""

import gzip
import json
import zipfile

import pytest
from click.testing import CliRunner

from sentinel.cli import main
from tests.support.replaying import witnessed

S0, DAY = 1_721_469_600, 86_400


def rows(header, day=0):
    cells = ",1.5" * header.count(",")
    return header + "".join(f"\n{S0 + day * DAY + 600 * step}{cells}" for step in range(3))


def folder_of(tmp_path, files):
    for name, content in files.items():
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / "data"


def zip_of(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_files_a_folder_and_a_zip_give_the_same_verdicts(tmp_path):
    files = {"attic.csv": rows("time,temp"), "hall.csv": rows("time,Temperature (°C)") + "\nsoon,1"}
    folder = folder_of(tmp_path, files)
    extras = {"__MACOSX/._hall.csv": "\0", "export/.DS_Store": "\0"}
    archive = zip_of(tmp_path / "a.zip", {f"export/{name}": text for name, text in files.items()} | extras)

    listed = witnessed(folder / "attic.csv", None, folder / "hall.csv", verdicts=tmp_path / "out.csv")

    assert listed.fleets == {"temperature": {"attic", "hall"}}
    for run in (listed, witnessed(folder), witnessed(archive)):
        assert run.records == listed.records
        assert run.column("source") == ["attic"] * 3 + ["hall"] * 4
        assert "hall.csv, line 5: 'soon'" in run.err
        assert "left out" not in run.err


@pytest.mark.parametrize(
    ("files", "fleets"),
    [
        ({"x.csv": rows("time,a,b"), "y.csv": rows("time,a,b", 1)}, {"value": {"a", "b"}}),
        ({"x.csv": rows("time,a,b"), "y.csv": rows("time,a,b")}, {"value": {"x/a", "x/b", "y/a", "y/b"}}),
        ({"x.csv": rows("time,a"), "y.csv": rows("time,b")}, {"value": {"a", "b"}}),
        ({"x.csv": rows("time,temp"), "y.csv": rows("time,temp", 1)}, {"temperature": {"x", "y"}}),
        ({"x/log.csv": rows("time,rh"), "y/log.csv": rows("time,rh")}, {"humidity": {"x", "y"}}),
        ({"2024-07.csv": rows("time,temp"), "2024-08.csv": rows("time,temp", 31)}, {"temperature": {"temp"}}),
        (
            {f"{name}_2024-07-2{day}.csv": rows("time,temp", day) for name in "xy" for day in (0, 1)},
            {"temperature": {"x", "y"}},
        ),
        ({"2019.csv": rows("time,temp"), "2020.csv": rows("time,temp")}, {"temperature": {"2019", "2020"}}),
        (
            {"temp.csv": rows("time,a,b"), "humidity.csv": rows("time,a,b")},
            {"temperature": {"a", "b"}, "humidity": {"a", "b"}},
        ),
        (
            {"x_temp.csv": rows("time,value"), "y_temp.csv": rows("time,value")},
            {"temperature": {"x_temp", "y_temp"}},
        ),
        ({"x.csv": rows("time,source,value"), "y.csv": rows("time,source,value", 1)}, {"value": {"1.5"}}),
    ],
    ids=lambda value: " ".join(value),
)
def test_a_file_names_its_source_only_if_it_is_one_of_several_devices(tmp_path, files, fleets):
    assert witnessed(folder_of(tmp_path, files)).fleets == fleets


def test_a_days_file_takes_the_order_of_its_dates_from_the_others(tmp_path):
    files = {f"{day}.csv": f"time,a\n{day}/07/2024 10:00,1\n" for day in ("01", "13", "14", "15")}

    assert witnessed(folder_of(tmp_path, files)).column("time")[0] == "2024-07-01T10:00:00Z"


def test_a_found_file_that_is_no_table_is_named_and_a_given_one_is_an_error(tmp_path):
    others = {"README": "Our data.\n", "votes.csv": "user,item,rating\nu,i,1\n"}
    folder = folder_of(tmp_path, {"a.csv": rows("time,a"), **others})

    found = witnessed(folder, None, "--quiet")
    given = witnessed(folder / "a.csv", None, folder / "votes.csv")

    assert found.fleets == {"value": {"a"}}
    assert "README: found no header" in found.err
    assert "votes.csv: it holds ratings with no times, and a.csv holds readings" in found.err
    assert given.code == 1
    assert "votes.csv: it holds ratings" in given.err


def test_a_folder_may_hold_the_verdicts_but_none_of_its_data_is_overwritten(tmp_path):
    folder = folder_of(tmp_path, {"a.csv": rows("time,a")})

    first, again = (witnessed(folder, verdicts=folder / "out.csv") for _ in range(2))
    result = CliRunner().invoke(main, ["replay", str(folder), "--clean", str(folder / "a.csv")])

    assert again.verdicts == first.verdicts != []
    assert "would overwrite the input" in result.stderr


def test_captures_share_one_decoder_and_rows_without_times_go_on(tmp_path):
    message = {"topic": "a/temp", "payload": "5"}
    captures = {f"{n}.jsonl": json.dumps(message | {"tst": f"2024-01-0{n}T00:00:00Z"}) for n in (1, 2)}
    ratings = {f"{user}.csv": f"user,item,rating\n{user},i,1\n" for user in "uv"}

    assert len(witnessed(zip_of(tmp_path / "a.zip", captures)).records) == 2
    assert witnessed(zip_of(tmp_path / "b.zip", ratings)).records == [(0, "u", "i", 1), (1, "v", "i", 1)]


@pytest.mark.parametrize(
    ("files", "clean"),
    [
        ({"1.csv": "time;a\n1;1,5\n", "2.csv": "time;a\n2;99\n3;2,5\n"}, "time;a\n1;1,5\n3;2,5\n"),
        (
            {"x.csv": "time,temp (°F)\n1,68\n", "y.csv": "time,temp\n1,99\n2,5\n"},
            "time,source,metric,value\n1970-01-01T00:00:01Z,x,temperature,20.0\n"
            "1970-01-01T00:00:02Z,y,temperature,5.0\n",
        ),
    ],
)
def test_the_clean_file_keeps_a_shared_header_and_is_otherwise_long(tmp_path, files, clean):
    witnessed(folder_of(tmp_path, files), None, "--clean", tmp_path / "clean.csv")

    assert (tmp_path / "clean.csv").read_text() == clean


def test_a_members_name_never_becomes_a_path(tmp_path):
    run = witnessed(zip_of(tmp_path / "a.zip", {f"../../..{tmp_path}/escaped.csv": rows("time,a")}))

    assert len(run.records) == 3
    assert not (tmp_path / "escaped.csv").exists()


def test_a_number_in_a_files_name_is_no_year_unless_its_rows_are_from_then(tmp_path):
    files = {f"logger_{number}.csv": rows("time,temp", day) for day, number in enumerate((2001, 2002))}

    assert witnessed(folder_of(tmp_path, files)).fleets == {"temperature": {"logger_2001", "logger_2002"}}


def test_all_that_is_unpacked_shares_one_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("sentinel.tables.parts._FREE_BYTES", 1_000_000)
    packed = gzip.compress(rows("time,a").encode() + b"\n" * 600_000)
    both = witnessed(zip_of(tmp_path / "a.zip", {"a.gz": packed, "b.gz": packed}))

    assert len(both.records) == 3
    assert "b.gz: it unpacks to over the limit" in both.err
    assert "over the limit" in witnessed(tmp_path / "c", packed * 2).err
    assert "gzipped twice" in witnessed(tmp_path / "d", gzip.compress(packed)).err


def test_a_zip_past_a_limit_is_refused(tmp_path):
    inner = zip_of(tmp_path / "inner.zip", {"a.csv": rows("time,a")}).read_bytes()

    for files, cause in [
        ({"a.csv": b"0" * 70_000_000}, "200 times its size"),
        (dict.fromkeys(map(str, range(10_001)), ""), "limit of 10,000"),
        ({"inner.zip": inner}, "a zip inside a zip"),
    ]:
        run = witnessed(zip_of(tmp_path / "a.zip", files))
        assert run.code == 1
        assert cause in run.err
