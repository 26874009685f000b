"""Units are converted, only like things share a fleet, and whatever is not judged is named."""

import json

import numpy as np
import pytest

from sentinel.records import Signal

S0 = 1_721_469_600
STEPS = np.arange(60)


def series(level, swing, seed=0):
    return level + swing * (
        np.sin(STEPS / 7 + seed) + np.random.default_rng(seed).normal(0, 0.05, len(STEPS))
    )


def table(**columns):
    rows = (",".join([str(S0 + 600 * at), *(f"{each[at]:.2f}" for each in columns.values())]) for at in STEPS)
    return "\n".join([",".join(["time", *columns]), *rows])


def groups(run):
    return sorted(" ".join(sorted(sources)) for sources in run.fleets.values())


WARM, DAMP, HEAVY = series(18, 2), series(60, -8), series(1012, 1, 2)
LIKE = {"a": WARM, "b": WARM + 0.5, "c": WARM - 1}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (LIKE, ["a b c"]),
        ({"a": WARM, "b": 3 * WARM, "c": 9 * WARM}, ["a b c"]),
        (LIKE | {"stuck": 0 * WARM, "wild": series(60, 20, 4)}, ["a b c stuck wild"]),
        ({"a": WARM, "b": np.where(STEPS < 30, WARM, 900)}, ["a b"]),
        ({"meter1": WARM, "meter2": HEAVY, "meter3": DAMP}, ["meter1 meter2 meter3"]),
        ({"T": WARM, "U": DAMP, "P": HEAVY}, ["P", "T", "U"]),
        (LIKE | {"P": HEAVY}, ["P", "a b c"]),
        ({"a": WARM, "b": DAMP, "c": HEAVY}, ["a", "b", "c"]),
        (LIKE | {"d": 100 * WARM}, ["a b c d"]),
        ({"hall": WARM, "loft": np.where(STEPS, HEAVY, WARM)}, ["hall loft"]),
        ({"hall": WARM, "loft": np.where(STEPS, WARM, -9999)}, ["hall loft"]),
        ({"hall": WARM, "yard": WARM / 100, "loft": 2 * WARM, "rh": DAMP}, ["hall loft yard", "rh"]),
        ({"field1": WARM, "field2": DAMP}, ["field1", "field2"]),
        ({"ch1": WARM, "ch2": DAMP}, ["ch1 ch2"]),
        ({"temp": WARM, "rh": DAMP, "x": WARM, "y": WARM, "z": 2 * WARM}, ["rh", "temp", "x", "y", "z"]),
        ({"VW(1)": WARM, "VW(2)": WARM, "T(1)": WARM, "T(2)": WARM}, ["T(1) T(2)", "VW(1) VW(2)"]),
        ({"Vapor Pressure (kPa)": WARM, "Baro (kPa)": DAMP}, ["Baro (kPa)", "Vapor Pressure (kPa)"]),
        ({"pm2.5": WARM, "pm2.5_aqi": DAMP}, ["pm2.5", "pm2.5_aqi"]),
        (
            {"field1": WARM, "field2": WARM, "field3": WARM, "field4": DAMP},
            ["field1 field2 field3", "field4"],
        ),
        (LIKE | {"humidity": DAMP}, ["a b c", "humidity"]),
        ({"temp": WARM, "WS": DAMP, "GST": DAMP + 1}, ["GST", "WS", "temp"]),
        ({"temp": WARM, "VW(1)": DAMP, "VW(2)": HEAVY}, ["VW(1) VW(2)", "temp"]),
        ({"temp1": WARM, "temp2": WARM, "temp_max": WARM, "wind": WARM}, ["temp1 temp2", "temp_max", "wind"]),
        ({"wind_speed": WARM, "wind_gust": WARM, "rain": WARM}, ["rain", "wind_gust", "wind_speed"]),
        ({"a (cm)": WARM, "b (m)": WARM / 100, "c (kg)": WARM}, ["a (cm) b (m)", "c (kg)"]),
    ],
    ids=lambda value: str(value) if isinstance(value, list) else "",
)
def test_columns_share_a_fleet_only_if_something_says_that_they_are_alike(replay, columns, expected):
    assert groups(replay(table(**columns))) == expected


@pytest.mark.parametrize(("early", "late", "expected"), [(WARM, HEAVY, ["x y"]), (HEAVY, WARM, ["x", "y"])])
def test_only_the_earliest_row_decides_the_fleets_wherever_it_stands(
    replay, monkeypatch, early, late, expected
):
    monkeypatch.setattr("sentinel.tables.opening._BLOCK_CHARS", 200)
    header, *rows = table(x=WARM, y=np.where(STEPS, late, early)).split("\n")

    for some in (rows[:1], rows, rows[::-1]):
        assert groups(replay("\n".join([header, *some]))) == expected


def test_columns_keep_their_fleets_from_one_replay_to_the_next(replay, tmp_path):
    header, *rows = table(x=WARM, y=np.where(STEPS < 30, WARM, HEAVY)).split("\n")

    for some in (rows[:30], rows[30:]):
        assert groups(replay("\n".join([header, *some]), "--state", tmp_path / "state")) == ["x y"]


def test_the_metric_flag_puts_unlike_columns_in_one_fleet(replay):
    assert replay(table(T=WARM, P=HEAVY), "--metric", "level").fleets == {"level": {"T", "P"}}


@pytest.mark.parametrize(
    "content",
    [
        f"time,a\n{S0},798 W\n{S0 + 1},1.26 kW\n",
        f"time,source,value\n{S0},a,798 W\n{S0 + 1},a,1.26kW\n",
        f"time,source,value,unit\n{S0},a,798,W\n{S0 + 1},a,1.26,kW\n",
        f"time,source,value (kW)\n{S0},a,0.798\n{S0 + 1},a,1.26\n",
        f"time,source,metric,value\n{S0},a,power_kw,0.798\n{S0 + 1},a,power (kW),1260 W\n",
        f"time,source,power (kW)\n{S0},a,798 W\n{S0 + 1},a,1.26\n",
    ],
)
def test_a_unit_is_converted_wherever_it_is_declared(replay, content):
    assert replay(content).records == [(S0, "a", "power", 798), (S0 + 1, "a", "power", 1260)]


def test_a_gap_stays_in_the_fleet_of_its_sensors_unit(replay):
    assert replay(f"time,source,value\n{S0},a,n/a\n{S0 + 1},a,5 W\n").fleets == {"power": {"a"}}


def test_a_k_that_may_mean_thousands_is_never_dropped(replay):
    assert replay(f"time,a\n{S0},980\n{S0 + 1},1.2 K\n").column("reason") == ["ok", "not_a_number"]


def test_the_summary_names_every_column_that_is_left_out(replay):
    run = replay(
        "n,time,temp,Ts,RECORD,BattV,lat,is_stale,sky,updated,spare,skip,\n"
        f"7,{S0},1,2,5,12.7,50.1,False,clear,2024-07-21,,1,\n"
        f"8,{S0 + 1},1,2,6,12.7,50.1,True,dull,2024-07-21,,1,\n",
        *("--ignore-column", "skip"),
    )

    (line,) = (line for line in run.out.splitlines() if line.startswith("Columns left out: "))
    assert {source for _, source, _, _ in run.records} == {"temp", "Ts"}
    assert set(line.removeprefix("Columns left out: ").rstrip(".").split("; ")) == {
        *("n, RECORD (a record number)", "BattV (battery)", "lat (a position)", "is_stale (a flag)"),
        *("sky (words)", "updated (a time)", "spare (empty)", "skip (as asked)"),
    }


def test_a_count_and_the_parts_of_a_date_are_not_judged_wherever_they_stand(replay):
    rows = (f"{n + 1.5},2024-07-20 10:{n:02},2024,20,10:{n:02},{500 + n}" for n in range(30))

    run = replay("\n".join(["temp,Date/Time,Year,Day,Time,wakes", *rows]))

    assert run.fleets == {"temperature": {"temp"}}
    assert run.records[1][0] == S0 + 60


def test_a_captures_summary_names_the_fields_that_are_left_out(replay):
    payloads = [{"temperature": 20, "rssi": -60}, {"inner": {"temperature": 20, "uptime": 5}}]

    run = replay("".join(json.dumps({"tst": S0, "topic": "a", "payload": each}) + "\n" for each in payloads))

    assert "Fields left out: rssi (radio); uptime (housekeeping)." in run.out


@pytest.mark.parametrize(
    ("header", "cells", "values"),
    [
        ("a,b", "M,MM", [None, None]),
        ("a,a_unit", "5,mm", [0.005]),
        ("a (inHg)", "-9999", [-9999]),
        ("GST,PRES,WDIR,WSPD", "99.0,999.0,99,99.0", [None, 999, 99, None]),
    ],
)
def test_a_code_for_a_missing_value_never_becomes_a_value(replay, header, cells, values):
    assert [record[3] for record in replay(f"time,{header}\n{S0},{cells}\n").records] == values


def test_a_long_table_names_its_other_columns_too(replay):
    assert "left out: colour (not needed)" in replay(f"time,source,value,colour\n{S0},a,1,red\n").out


def test_a_table_of_batteries_alone_is_judged(replay):
    run = replay(f"time,record,battery1,battery2\n{S0},1,3.1,3.2\n")

    assert run.fleets == {"value": {"battery1", "battery2"}}


@pytest.mark.parametrize(
    ("header", "cells", "sources"),
    [
        ("Standort", ["Halle", "Dach"], {"Halle", "Dach"}),
        ("Messstelle", ["1", "2"], {"1", "2"}),
        ("STATIONS_ID", ["11", "12"], {"11", "12"}),
        ("STATION,SOURCE", ["725,7", "726,7"], {"725", "726"}),
        ("site,sensor", ["east,1", "west,1"], {"east/1", "west/1"}),
        ("sensor_id,sensor_type,location", ["1,DHT22,900", "2,DHT22,901"], {"1", "2"}),
    ],
)
def test_two_devices_never_merge(replay, header, cells, sources):
    rows = "".join(f"{S0 + step},{cell},1.5,2.5\n" for cell in cells for step in range(4))

    run = replay(f"time,{header},temperature,humidity\n{rows}")

    assert run.fleets == {"temperature": sources, "humidity": sources}


@pytest.mark.parametrize(
    ("header", "cells", "sources"),
    [
        ("where", ["hall", "loft"] * 6, {"hall", "loft"}),
        ("logger", ["7", "8"] * 6, {"7", "8"}),
        ("mac_address", ["a:1"] * 6 + ["a:2"] * 6, {"a:1", "a:2"}),
        ("run_id", ["7"] * 6 + ["8"] * 6, {"temp"}),
        ("sky", ["clear", "clear", "dull"] * 4, {"temp"}),
        ("weekday", ["Mon", "Tue", "Wed"] * 4, {"temp"}),
    ],
)
def test_devices_that_report_at_times_of_their_own_never_merge(replay, header, cells, sources):
    rows = "".join(f"{S0 + step},{cell},1.5\n" for step, cell in enumerate(cells))

    assert replay(f"time,{header},temp\n{rows}").fleets == {"temperature": sources}


def test_a_second_device_far_down_is_not_merged_with_the_first(replay, monkeypatch):
    monkeypatch.setattr("sentinel.tables.opening._BLOCK_CHARS", 100)
    content = "time,Standort,temp\n" + "".join(f"{S0 + n},{name},1\n" for name in "ab" for n in range(30))

    assert "--source-column" in replay(content).err
    assert replay(content, "--source-column", "Standort").fleets == {"temperature": {"a", "b"}}


def test_one_devices_long_table_needs_no_source(replay):
    assert replay(f"time,metric,value\n{S0},temp,1\n").records == [(S0, "file", "temperature", 1)]


@pytest.mark.parametrize(
    ("content", "marked"),
    [
        ("time,source,value,quality\n1,a,1,Good\n2,a,1,BadSensorFailure\n3,a,1,0\n", [0, 1, 0]),
        ("time,source,value,valid\n1,a,1,true\n2,a,1,false\n", [0, 1]),
        ("time,source,value,wifi_status,fault\n1,a,1,error,bad\n", [0]),
        ("time,a,a_qc,b,b_qc\n1,1,fail,1,pass\n", [1, 0]),
        ("time,a,Flag,b,Flag\n1,1,ok,1,bad\n", [0, 1]),
        ("time,a,b,status\n1,1,1,ERROR\n", [1, 1]),
    ],
)
def test_a_producers_own_mark_of_a_bad_reading_is_believed(replay, content, marked):
    assert replay(content).signals == [Signal.BAD_READING * each for each in marked]


def prometheus(*results, **options):
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": results}}, **options)


HALL = {
    "metric": {"__name__": "temp_fahrenheit", "room": "hall", "job": "home"},
    "values": [[S0 + 0.5, "68"]],
}


@pytest.mark.parametrize("indent", [None, 2])
def test_a_prometheus_series_is_named_by_its_labels(replay, indent):
    total = {"metric": {"__name__": "requests_total", "job": "home"}, "values": [[S0, "7"]]}
    unnamed = {"metric": {"room": "attic"}, "value": [S0, "NaN"]}

    run = replay(prometheus(HALL, total, unnamed, indent=indent))

    assert run.records == [(S0, "attic", "value", None), (S0 + 0.5, "home/hall", "temperature", 20)]
    assert "a running total (1)" in run.out


def test_flags_choose_among_prometheus_labels(replay):
    assert replay(prometheus(HALL), "--source-column", "room").column("source") == ["hall"]
    assert replay(prometheus(HALL), "--ignore-column", "room").column("source") == ["home"]
    assert "They have job, room" in replay(prometheus(HALL), "--source-column", "site").err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (prometheus(), "has no samples"),
        (prometheus({"metric": {}, "values": [[1]]}), "no list of series"),
        ('{"status": "error", "errorType": "bad_data", "error": "parse error"}', "Prometheus: parse error"),
    ],
)
def test_a_prometheus_answer_with_nothing_to_read_says_why(replay, content, cause):
    assert cause in replay(content).err


def test_a_service_may_wrap_its_rows_in_an_object(replay):
    content = json.dumps({"channel": {"id": 1}, "feeds": [{"created_at": S0, "field1": "2.5"}]})

    assert replay(content).records == [(S0, "field1", "value", 2.5)]
