"""Titles, rows of units and aligned columns, as loggers and services write them."""

import pytest

S0 = 1_721_469_600  # 2024-07-20 10:00 UTC
RECORDS = [
    (S0, "a", "temperature", 20),
    (S0, "b", "pressure", 1000),
    (S0 + 3600, "a", "temperature", 25),
    (S0 + 3600, "b", "pressure", 1005),
]
ROWS = "2024-07-20 10:00,68,100.0\n2024-07-20 11:00,77,100.5\n"
COMMENTS = "# Provisional data, which may be revised\n" * 300
FORMS = {
    "a row of units": f"time,a,b\n,°F,kPa\n{ROWS}",
    "units in brackets": f"time,a,b\n[UTC],[F],(kPa)\n{ROWS}",
    "units, then statistics": f'"TOA5","site","CR6","1","os"\n"TIMESTAMP","a","b"\n"TS","Deg F","kPa"\n'
    f'"","Min","Min"\n{ROWS}',
    "an empty line among the units": f"time,a,b\n,°F,kPa\n\n,Avg,Avg\n{ROWS}",
    "statistics, then units": f"time,a,b\n,Avg,Avg\n,degF,kPa\n{ROWS}",
    "long comments": f"{COMMENTS}time,a,b\nUTC,degree_F,kPa\n{ROWS}",
    "a header in a comment": f"# Exported today\n# time,a,b\n# UTC,°F,kPa\n{ROWS}",
    "titles as wide as the table": f"Date,2024-07-21,\nSerial,5,6\n\ntime,a,b\n,°F,kPa\n{ROWS}",
    "two exports joined": "Plot 7\ntime,a,b\n,°F,kPa\n{}\nPlot 7\ntime,a,b\n,°F,kPa\n{}".format(
        *ROWS.split("\n")
    ),
    "Markdown": "| time | a | b |\n|---|---|---|\n| | °F | kPa |\n"
    "| 2024-07-20 10:00 | 68 | 100 |\n| 2024-07-20 11:00 | 77 | 100.5 |\n",
    "aligned, with the time in parts": "#YY  MM DD hh mm     a      b\n#yr  mo dy hr mn  degF    kPa\n"
    "2024 07 20 11 00    77  100.5\n2024 07 20 10 00    68  100.0\n",
    "aligned, under a title and a rule": "Weekly report, hall 3\n\ntime                 a      b\n"
    "                    °F    kPa\n---------------- ----- ------\n"
    "2024-07-20 10:00    68  100.0\n2024-07-20 11:00    77  100.5\n",
    "aligned, with decimal commas": "Datum      Zeit     a     b\n                   °F   kPa\n"
    "20.07.2024 10:00 68,0 100,0\n20.07.2024 11:00 77,0 100,5\n",
    "a day and an hour in digits": "YYYYMMDD,HH,a,b\n,,°F,kPa\n20240720,10,68,100\n20240720,11,77,100.5\n",
    "an hour in ten digits": "MESS_DATUM;a;b;eor\n;°F;kPa;\n2024072010; 68;100;eor\n"
    "2024072011; 77;100.5;eor\n",
    "a column of units for each": "time,a,unit,b,unit\n2024-07-20 10:00,68,F,100,kPa\n"
    "2024-07-20 11:00,25,C,1005,hPa\n",
    "units in the cells": "time,a,b\n2024-07-20 10:00,68 °F,100 kPa\n2024-07-20 11:00,25 °C,1.005 bar\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_converted_readings(replay, form):
    run = replay(FORMS[form])

    assert run.records == RECORDS, run.err
    assert len(run.verdicts) == 4


@pytest.mark.parametrize("delimiter", ";\t")
def test_names_may_hold_commas_where_another_delimiter_parts_them(replay, delimiter):
    header = "#;Date Time, GMT+00:00;Temp, °C (S/N: 1, LBL: a);Temp, °C (S/N: 1, LBL: b)"
    content = f"{header}\n1;2024-07-20 10:00;1,5;2,5\n"

    assert replay(content.replace(";", delimiter)).column("value") == ["1.5", "2.5"]


def test_a_row_of_units_may_hold_only_dashes(replay):
    assert replay(f"time,a,b\n,-,-\n{S0},1,2\n").column("reason") == ["ok", "ok"]


def test_lines_are_counted_from_the_top_of_the_file(replay):
    assert "line 305: under 'a', 'hot'" in replay(FORMS["long comments"] + "2024-07-20 12:00,hot,1\n").err


def test_a_blank_among_aligned_columns_moves_no_other_value(replay):
    run = replay(
        "time              Room A  Room B  Room C\n"
        "2024-07-20 10:00     1.5     2.5     3.5\n"
        "2024-07-20 11:00             4.5      MM\n"
    )

    assert run.records[3:] == [(S0 + 3600, "Room B", "value", 4.5), (S0 + 3600, "Room C", "value", None)]


def test_a_short_row_between_single_spaces_is_never_guessed(replay):
    run = replay(f"time a b\n{S0} 1 2\n{S0 + 1} 3\n{S0 + 2} 4 5\n")

    assert run.column("reason") == ["ok", "ok", "bad_row", "ok", "ok"]


def test_a_bad_first_row_is_not_taken_for_units(replay):
    assert replay(f"time,source,metric,value\nsoon,a,m,x\n{S0},a,m,1\n").column("reason")[0] == "not_a_time"


def test_names_in_two_rows_are_joined(replay):
    run = replay(f",Hall,,Attic,\ntime,temp,rh,temp,rh\n{S0},1,2,3,4\n")

    assert run.fleets == {"temperature": {"Hall temp", "Attic temp"}, "humidity": {"Hall rh", "Attic rh"}}


def test_an_rdb_file_has_a_row_of_types_and_a_column_of_zones(replay):
    run = replay(
        "# A river\n#\nagency_cd\tsite_no\tdatetime\ttz_cd\t1_00060\t1_00060_cd\n5s\t15s\t20d\t6s\t14n\t10s\n"
        "USGS\t0123\t2024-07-20 04:00\tMDT\t7830\tP\n"
    )

    assert run.records == [(S0, "0123", "1_00060", 7830)]
    assert len(run.verdicts) == 1


@pytest.mark.parametrize("row", ["2024-07-20 10:00,1,2", "2024-07-20,10:00,1", "7,2024-07-20 10:00,hall,1"])
def test_the_header_that_a_refusal_offers_works(replay, row):
    advised = replay(f"{row}\n").err.rpartition("--header ")[2].rstrip(".\n")

    assert {(time, value) for time, _, _, value in replay(None, "--header", advised).records} >= {(S0, 1)}
