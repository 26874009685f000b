"""What replay writes, and what it must never write over."""

import gzip
import os

import pytest
from click.testing import CliRunner

from sentinel.cli import main
from tests.support.replaying import table_of, witnessed

TABLE = "time,source,metric,value\n1,a,m,-1.5\n2,a,m,99\n3,a,m,3\n"


@pytest.mark.parametrize("flag", ["--verdicts", "--clean", "--events"])
@pytest.mark.parametrize("alias", [None, os.symlink, os.link])
def test_output_never_overwrites_input(tmp_path, flag, alias):
    given, out = tmp_path / "in.csv", tmp_path / ("in.csv" if alias is None else "other.csv")
    given.write_text(TABLE)
    if alias:
        alias(given, out)

    result = CliRunner().invoke(main, ["replay", str(given), flag, str(out)])

    assert result.exit_code == 1
    assert "would overwrite the input" in result.stderr
    assert given.read_text() == TABLE


def test_two_outputs_cannot_share_a_file(tmp_path):
    run = witnessed(tmp_path / "in.csv", TABLE, "--clean", tmp_path / "verdicts.csv")

    assert "would overwrite the output of --verdicts" in run.err


def test_an_output_that_cannot_be_written_fails_before_any_judging(tmp_path):
    run = witnessed(tmp_path / "in.csv", TABLE, "--clean", tmp_path / "absent" / "clean.csv")

    assert "cannot write" in run.err
    assert not run.batches


def test_a_formula_stays_text_and_a_negative_number_stays_a_number(tmp_path):
    names = ["=1+1", "+SUM(A1)", "-cmd|x", "@A1", "a;=1"]
    content = "time,source,metric,value,=note\n" + "".join(f"1,{name},m,-1.5,=B2\n" for name in names)

    run = witnessed(tmp_path / "in.csv", content, "--clean", tmp_path / "clean.csv")
    clean = table_of((tmp_path / "clean.csv").read_text())

    expected = ["'=1+1", "'+SUM(A1)", "'-cmd|x", "'@A1", "a;=1"]
    assert run.column("source") == [row["source"] for row in clean] == expected
    assert {row["'=note"] for row in clean} == {"'=B2"}
    assert {*run.column("value"), *run.column("predicted"), clean[0]["value"]} == {"-1.5"}
    assert ',"a;=1",' in (tmp_path / "verdicts.csv").read_text()


@pytest.mark.parametrize(
    ("content", "purified"),
    [
        (
            "Zeit;sensor;value;note\n2024-01-02;007;1,50;x\n2024-01-01;b;99;y\n2024-01-01;c;oops;z\n",
            "Zeit;sensor;value;note\n2024-01-02;007;1,50;x\n",
        ),
        ("time,a,b\n1,1,99\n2,99,99\n3,,unavailable\n", "time,a,b\n1,1,\n3,,unavailable\n"),
        ("time,source,label,x\n1,s,lie,1\n2,s,,2\n3,s,a,?\n", "time,source,label,x\n2,s,,2\n3,s,a,?\n"),
        ('{"user":"u","item":7,"rating":99}\n{"user":"v","item":7,"rating":4}', "user,item,rating\nv,7,4\n"),
    ],
    ids=["long", "wide", "items", "ratings"],
)
def test_clean_keeps_the_tables_own_cells_without_the_bad_ones(tmp_path, content, purified):
    witnessed(tmp_path / "in", content, "--clean", tmp_path / "clean.csv.gz")

    assert gzip.decompress((tmp_path / "clean.csv.gz").read_bytes()).decode() == purified


def test_an_output_on_standard_output_has_it_to_itself(tmp_path):
    run = witnessed(tmp_path / "in.csv", TABLE, "--clean", "-")

    assert run.out == TABLE.replace("2,a,m,99\n", "")
    assert "3 readings" in run.err
    assert "Judging: 100%" in run.err


def test_replay_keeps_no_state_unless_asked_to(tmp_path):
    assert witnessed(tmp_path / "in.csv", TABLE).verdicts == witnessed(tmp_path / "in.csv").verdicts


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("time,source,metric,value", ["1,a,m,1", "2,a,m,2", "2,b,m,2", "3,a,m,3"]),
        ("user,item,rating", ["u,i,1", "v,i,2", "w,i,3", "x,i,4"]),
        ("time,source,label,x", ["1,s,a,low", "2,s,a,high", "3,s,a,7", "4,s,a,8"]),
    ],
)
def test_two_runs_with_one_state_are_one_run(tmp_path, header, rows):
    def run(part, *flags):
        return witnessed(tmp_path / "in.csv", "\n".join([header, *part]), *flags).verdicts

    state = ("--state", tmp_path / "state")

    assert run(rows[:2], *state) + run(rows[2:], *state) == run(rows)


def test_a_state_is_never_fed_the_same_records_twice_nor_used_when_damaged(tmp_path):
    flags = ("--state", tmp_path / "state")
    witnessed(tmp_path / "in.csv", TABLE, *flags)
    (saved,) = (tmp_path / "state").iterdir()
    before = saved.read_bytes()

    assert "has seen records up to 1970-01-01 00:00:03" in witnessed(tmp_path / "in.csv", None, *flags).err
    assert saved.read_bytes() == before

    saved.write_bytes(before[:-1])

    assert "checksum does not match" in witnessed(tmp_path / "in.csv", None, *flags).err


def test_the_config_names_and_ignores_as_it_does_live(tmp_path):
    (tmp_path / "c.toml").write_text(
        '[[streams]]\n[streams.decoding]\ntimezone = "Europe/Paris"\nignore = ["spare"]\n'
        'synonyms = {warmth = "temperature"}\naliases = {new = "old"}\n'
    )
    content = "time,source,metric,value\n1970-01-01 01:00,new/1,warmth,5\n1970-01-01 01:00,b,spare,5\n"

    run = witnessed(tmp_path / "in.csv", content, "--config", tmp_path / "c.toml")

    assert run.records == [(0, "old/1", "temperature", 5)]


def test_one_of_several_streams_has_to_be_chosen(tmp_path):
    stream = '[[streams]]\nname = "{0}"\ntopic = "{0}/#"\ndecoding.aliases = {{a = "{0}"}}\n'
    (tmp_path / "c.toml").write_text(stream.format("east") + stream.format("west"))
    flags = ("--config", tmp_path / "c.toml")

    assert "'east', 'west'. Choose one with --stream" in witnessed(tmp_path / "in.csv", TABLE, *flags).err
    assert witnessed(tmp_path / "in.csv", TABLE, *flags, "--stream", "west").records[0][1] == "west"
