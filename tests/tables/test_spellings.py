"""A file as people save or type it gives the clean file's verdicts, or a message that names the cause."""

import gzip
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.replaying import witnessed

HEADER = ["time", "source", "metric", "value"]
START = datetime(2024, 3, 11, 9, 30, 15, tzinfo=UTC)
ROWS = [
    (START + timedelta(hours=7 * step), source, "pressure", value + step)
    for step in range(12)
    for source, value in (("007", -3.25), ("küche", 1013.125))
]


def text(when="%Y-%m-%dT%H:%M:%SZ", number=str, delimiter=",", header=HEADER, rows=ROWS, cell=str):
    spell = when if callable(when) else lambda moment: moment.strftime(when)
    table = [
        header,
        *([spell(moment), source, metric, number(value)] for moment, source, metric, value in rows),
    ]
    return "".join(delimiter.join(map(cell, row)) + "\n" for row in table)


def quote(cell):
    return f'"{cell}"'


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


CLEAN = text()
SAME = {
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": text(delimiter="\t"),
    "decimal commas": text(delimiter=";", number=lambda value: str(value).replace(".", ",")),
    "grouped decimal commas": text(delimiter=";", number=german),
    "grouped decimal points": text(number=lambda value: f"{value:,}", cell=quote),
    "true minus": CLEAN.replace(",-", ",−"),
    "units after numbers": text(number=lambda value: f"{value} hPa"),
    "upper case": text(header=[name.upper() for name in HEADER]).replace("pressure", "PRESSURE"),
    "usual names": text(header=["Timestamp", "sensor_id", "Measurement", "Reading"]),
    "unknown name for the time": text(header=["Zeit", *HEADER[1:]]),
    "stray spaces": text(cell=lambda cell: f"  {cell} "),
    "quotes": text(cell=quote),
    "quotes and spaces": text(cell=lambda cell: f" {quote(cell)} "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n \n"),
    "title": "Source,Hall 3\nExported, 2024-03-20,,\n\n" + CLEAN,
    "Excel's hint": "sep=;\n" + text(delimiter=";"),
    "comment": CLEAN + "# end of export\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "extra column": CLEAN.replace("\n", ",fault\n"),
    "line break in an extra cell": CLEAN.replace("\n", ',"one\ntwo"\n').replace('"one\ntwo"', "note", 1),
    "two files joined": text(rows=ROWS[:7]) + "\ufeff" + text(rows=ROWS[7:]),
    "an accent saved apart": text(rows=ROWS[:7]) + text(rows=ROWS[7:]).replace("ü", "u\u0308"),
    "no zone": text("%Y-%m-%d %H:%M:%S"),
    "UTC in words": text("%Y-%m-%d %H:%M:%S UTC"),
    "an offset": text(lambda moment: (moment + timedelta(hours=5.5)).strftime("%Y-%m-%dT%H:%M:%S+05:30")),
    "day first": text("%d/%m/%Y %H:%M:%S"),
    "month first": text("%m/%d/%y %I:%M:%S %p"),
    "a and p": text("%m/%d/%y %I:%M:%S %p").replace("AM", "a").replace("PM", "p"),
    "dots": text("%d.%m.%Y %H:%M:%S"),
    "slashes": text("%Y/%m/%d %H:%M:%S"),
    "month names": text("%a, %d %b %Y %H:%M:%S GMT", cell=quote),
    "digits only": text("%Y%m%d%H%M%S"),
    "date and time apart": text("%Y-%m-%d,%H:%M:%S", header=["Date", *HEADER]),
    **{
        f"epoch with {zeros} more digits": text(lambda moment, n=zeros: f"{moment.timestamp():.0f}" + "0" * n)
        for zeros in (0, 3, 6, 9)
    },
}


@pytest.mark.parametrize("form", SAME)
def test_other_spellings_give_the_clean_files_verdicts(tmp_path, form):
    clean, other = witnessed(tmp_path / "a.csv", CLEAN), witnessed(tmp_path / "b.txt", SAME[form])

    assert clean.records == [(moment.timestamp(), *rest) for moment, *rest in ROWS]
    assert other.verdicts == clean.verdicts, other.err


def excel_day(moment):
    return f"{moment.timestamp() / 86400 + 25569:.8f}"


@pytest.mark.parametrize(
    ("content", "shown", "flags"),
    [
        (text("%d/%m/%Y %H:%M:%S", rows=ROWS[:4]), "line 2: '11/03/2024 09:30:15'", ["--date-order", "dmy"]),
        (text("%m/%d/%Y %H:%M:%S", rows=ROWS[:4]), "which number is the day", ["--date-order", "mdy"]),
        (text("%y-%m-%d %H:%M:%S"), "ambiguous", ["--date-order", "ymd"]),
        (text(excel_day), "spreadsheet's day number", ["--time-unit", "excel"]),
        (text(header=["time", "what", "metric", "value"]), "no source column", ["--source-column", "WHAT"]),
        (CLEAN.split("\n", 1)[1], "no header", ["--header", ",".join(HEADER)]),
        (CLEAN.encode("utf-16"), "not UTF-8", ["--encoding", "utf-16"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_an_ambiguous_file_names_the_cause_and_the_flag_that_settles_it(tmp_path, content, shown, flags):
    refused = witnessed(tmp_path / "in.csv", content)
    settled = witnessed(tmp_path / "in.csv", content, *flags)

    assert refused.code == 1
    assert shown in refused.err
    assert flags[0] in refused.err
    assert len(settled.records) >= 4
    assert settled.records == witnessed(tmp_path / "in.csv", CLEAN).records[: len(settled.records)]


def test_a_comma_before_three_digits_is_never_guessed(tmp_path):
    content = 'time,source,metric,value\n0,a,m,"1,234"\n'

    assert "--decimal comma" in witnessed(tmp_path / "in.csv", content).err
    assert witnessed(tmp_path / "in.csv", content, "--decimal", "point").column("value") == ["1234.0"]
    assert witnessed(tmp_path / "in.csv", content, "--decimal", "comma").column("value") == ["1.234"]


def test_one_mistyped_number_does_not_change_how_the_others_are_read(tmp_path):
    content = "time,source,metric,value\n" + "0,a,m,1.234\n" * 50 + '1,a,m,"21,5"\n'

    assert set(witnessed(tmp_path / "in.csv", content).column("value")) == {"1.234", "21.5"}


def test_a_spelling_is_settled_by_rows_far_below(tmp_path, monkeypatch):
    monkeypatch.setattr("sentinel.tables.opening._BLOCK_CHARS", 40)
    content = "time;source;metric;value\n" + "01/02/2024;a;m;1.234\n" * 9 + "13/02/2024;a;m;0,5\n" * 3

    first = witnessed(tmp_path / "in.csv", content).verdicts[0]

    assert (first["time"], first["value"]) == ("2024-02-01T00:00:00Z", "1234.0")


def test_times_with_no_zone_take_the_one_given(tmp_path):
    content = "time,a\n2024-07-01 12:00:00,1\n2024-01-01 12:00:00,1\n2024-01-01T12:00:00Z,1\n"

    run = witnessed(tmp_path / "in.csv", content, "--timezone", "Europe/Paris")

    assert run.column("time") == ["2024-07-01T10:00:00Z", "2024-01-01T11:00:00Z", "2024-01-01T12:00:00Z"]


@pytest.mark.parametrize(
    "cell", ["2024-01-01T00:00:00.123456789Z", "1704067200123456789", "1704067200.123456789"]
)
def test_nanoseconds_are_kept(tmp_path, cell):
    run = witnessed(tmp_path / "in.csv", f"time,a\n{cell},1\n2024-01-01T00:00:01Z,2\n")

    assert run.column("time") == ["2024-01-01T00:00:00.123456789Z", "2024-01-01T00:00:01Z"]


def test_a_name_in_another_encoding_is_reported_and_never_merged(tmp_path):
    content = CLEAN.encode("cp1252")

    guessed = witnessed(tmp_path / "in.csv", content)
    told = witnessed(tmp_path / "in.csv", content, "--encoding", "cp1252")

    assert set(guessed.column("reason")) == {"ok", "not_text"}
    assert "--encoding cp1252" in guessed.err
    assert told.verdicts == witnessed(tmp_path / "in.csv", CLEAN).verdicts
