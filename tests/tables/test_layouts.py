"""Each layout and format is recognised, and gives the engine the records that a long table would."""

import base64
import json

import pandas as pd
import pytest

from sentinel.records import Signal
from tests.support.replaying import witnessed

T0, T1 = "2024-01-01T00:00:00Z", "2024-01-01T00:01:00Z"
S0, S1 = 1_704_067_200, 1_704_067_260
LONG = [
    {"time": T0, "source": "007", "metric": "temperature", "value": 20.5},
    {"time": T1, "source": "b", "metric": "temperature", "value": -3},
]
RECORDS = [(S0, "007", "temperature", 20.5), (S1, "b", "temperature", -3)]


def lines(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def test_a_wide_table_has_a_record_for_each_filled_cell(replay):
    run = replay(f"time,007,b,notes\n{T0},20.5,,door open\n{T1},,-3,\n", "--metric", "temp")

    assert run.records == RECORDS
    assert run.column("source") == ["007", "b"]


@pytest.mark.parametrize(
    ("header", "metrics"),
    [
        ("north,south,east", ["value"] * 3),
        ("field,source,Sensor (1)", ["value"] * 3),
        ("Sensor (1),Sensor (2),Sensor (3)", ["value"] * 3),
        ("temp1,temp2,outside", ["temperature"] * 3),
        ("hall_temp,hall RH,attic/Temperature", ["temperature", "humidity", "temperature"]),
        ("a_temp,a_wind,b_wind", ["temperature", "wind", "wind"]),
    ],
)
def test_wide_columns_are_one_fleet_unless_their_names_say_otherwise(replay, header, metrics):
    run = replay(f"time,{header}\n{T0},1.5,2.5,3.5\n")

    assert run.column("source") == header.split(",")
    assert run.column("metric") == metrics


def test_a_column_for_each_metric_is_named_as_on_a_broker(replay):
    run = replay(f"timestamp,device_id,Temp (°F),rh,battery\n{T0},007,68.9,40,88\n")

    assert run.records == [(S0, "007", "humidity", 40), (S0, "007", "temperature", 20.5)]
    assert run.column("reason") == ["ok", "ok", "no_measurement"]
    assert "Not judged: battery (1)" in run.out


def test_a_metric_that_a_long_table_spells_out_is_always_judged(replay):
    assert replay(f"time,source,metric,value\n{T0},a,battery,88\n").records == [(S0, "a", "battery", 88)]


def test_unavailable_is_a_gap_and_an_error_code_is_evidence(replay):
    cells = ["unavailable", "Unknown", "", "NaN", "-127", "3.4e38"]

    run = replay("time,source,metric,value" + "".join(f"\n{n},a,temp,{cell}" for n, cell in enumerate(cells)))

    assert [record[3] for record in run.records] == [None] * 6
    assert run.signals == [Signal.NONE] * 4 + [Signal.BAD_READING] * 2


@pytest.mark.parametrize(
    ("content", "understood"),
    [
        (f"time,a,b,label\n{T0},1,2,0\n", "Read as items"),
        (f"time,source,value,label\n{T0},s,2,0\n", "Read as items"),
        (f"time,source,metric,value,label\n{T0},s,m,2,0\n", "Read as readings."),
        (f"time,source,label,property,state\n{T0},s,a,flat,NY\n", "Read as items"),
        (f"time,source,a,b\n{T0},s,1,2\n", "a column for each metric"),
        (f"time,room,a,b\n{T0},hall,1,2\n", "source from 'room'"),
        (f"id,time,a,b\n1,{T0},1,2\n2,{T1},1,2\n", "a column for each sensor"),
        (f"time,source,a,species\n{T0},s,1,cat\n", "--label-column"),
        (f"time,source,a,target\n{T0},s,1,0\n", "--kind items or --kind readings"),
        (f"time,user,rating\n{T0},u,1\n", "no item column"),
        ("a,b\n1,2\n", "no time, value, label or rating column"),
    ],
)
def test_wide_tables_and_items_are_not_confused(replay, content, understood):
    run = replay(content)

    assert understood in run.out + run.err


def test_movielens_names_are_recognised_and_an_empty_rating_is_a_query(replay):
    run = replay(f"userId,movieId,rating,timestamp\n007,0444,4.5,{S0}\n7,444,,{S1}\n")

    assert run.records == [(S0, "007", "0444", 4.5), (S1, "7", "444", None)]


def test_flags_name_other_columns(replay):
    flags = ["--user-column", "who", "--item-column", "what", "--rating-column", "how", "--time-column", "at"]

    assert replay(f"how,what,who,at\n4,i,u,{S0}\n", *flags).records == [(S0, "u", "i", 4)]


def test_labels_come_back_exactly_as_given(replay):
    labels = ["007", "1.0", "NA", "None", "-1", "+", "<=50K", "a,b", 'say "hi"', "猫"]
    rows = "".join('0,s,"{}",1\n'.format(label.replace('"', '""')) for label in labels)

    assert replay("time,source,label,x\n" + rows).column("predicted") == labels


def features(replay, cells, *flags):
    rows = [f"{time},s,a,{cell}" for time, cell in enumerate(cells)]
    # Newest first: it is the order of judging that counts.
    return [record[3] for record in replay("\n".join(["time,source,label,x", *rows[::-1]]), *flags).records]


def test_missing_markers_are_missing_features(replay):
    assert features(replay, ["", "?", "NA", "nan", "NULL", "1.5", "none"]) == [*[{}] * 5, {"x": 1.5}, {}]


def test_a_features_type_never_depends_on_later_rows(replay):
    assert features(replay, ["low", "2"]) == [{"x": "low"}, {"x": "2"}]
    assert features(replay, ["2", "5more"]) == [{"x": 2}, {"x (text)": "5more"}]
    assert features(replay, ["2.5", "oops"]) == [{"x": 2.5}, {"x": "oops"}]
    assert features(replay, ["007", "7"], "--categorical", "X") == [{"x": "007"}, {"x": "7"}]


def test_a_slip_in_the_first_row_does_not_cost_a_numeric_feature(replay):
    assert features(replay, ["#DIV/0!", *range(20)])[-1] == {"x (number)": 19}


def test_standard_input_is_read_like_a_file(replay):
    assert replay(None, stdin=pd.DataFrame(LONG).to_csv(index=False)).records == RECORDS


@pytest.mark.parametrize("content", [lines(*LONG), json.dumps(LONG, indent=2), pd.DataFrame(LONG).to_csv()])
def test_json_and_pandas_exports_give_the_same_records(replay, content):
    assert replay(content).records == RECORDS


def test_json_items_may_nest_their_features(replay):
    item = {"time": S0, "source": "s", "label": 1.0, "id": 9, "features": {"x": 2, "time": 3, "y": None}}

    assert replay(lines(item)).records == [(S0, "s", "1.0", {"x": 2, "features.time": 3})]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_parquet_gives_the_same_records_whatever_it_is_called(tmp_path, zone):
    path = tmp_path / "source=x" / "it's [1]*.parquet"
    path.parent.mkdir()
    table = pd.DataFrame(LONG).assign(**{'odd"; name': 1})
    table.assign(time=pd.to_datetime(table.time).dt.tz_convert(zone)).to_parquet(path)

    assert witnessed(path).records == RECORDS


def test_parquet_items_may_hold_a_struct_of_features(tmp_path):
    items = [{"time": S0, "source": "s", "label": None, "features": {"x": 0.1, "colour": "red"}}]
    pd.DataFrame(items).to_parquet(tmp_path / "in")

    assert witnessed(tmp_path / "in").records == [(S0, "s", None, {"x": 0.1, "colour": "red"})]


def test_home_assistant_history_is_sorted_into_fleets(replay):
    states = {
        "sensor.hall_temperature_2": "20.5",
        "sensor.attic_temperature": "unavailable",
        "sensor.hall_humidity": "40",
        "sensor.roof_wind_speed": "3",
        "sensor.hall_battery": "88",
        "sensor.hall_battery_voltage": "2.9",
        "sensor.plug_energy": "1200",
        "sensor.sky_condition": "sunny",
        "binary_sensor.door": "on",
    }

    run = replay("entity_id,state,last_changed" + "".join(f"\n{k},{v},{T0}" for k, v in states.items()))

    assert run.column("metric")[:4] == ["temperature", "temperature", "humidity", "speed"]
    assert run.column("reason") == ["ok"] * 4 + ["no_measurement"] * 5


def test_home_assistant_json_history_carries_its_units(replay):
    first = {"entity_id": "sensor.hall", "state": "68.9", "last_changed": T0}
    history = [
        [first | {"attributes": {"unit_of_measurement": "°F"}}, {"state": "32", "last_changed": T1}],
        [],
    ]

    records = replay(json.dumps(history)).records

    assert records == [(S0, "sensor.hall", "temperature", 20.5), (S1, "sensor.hall", "temperature", 0)]


INFLUX = {
    "annotated, in two tables": f"""#group,false,false,true,false,false,true,true,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string,string
#default,_result,,,,,,air,,
,result,table,_start,_time,_value,_field,_measurement,site,host
,,0,{T0},{T0},20.5,temp,,west,007

#datatype,string,long,dateTime:RFC3339,long,string,string,string
,result,table,_time,_value,_field,_measurement,host
,,1,{T1},40,humidity,air,b
,,2,{T1},88,battery,air,b
""",
    "pivoted": f""",result,table,_time,_measurement,host,site,temp,humidity
,_result,0,{T0},air,007,west,20.5,
,_result,1,{T1},air,b,,,40
""",
    "InfluxQL": f"""name,tags,time,temp,humidity
air,"host=007,site=west",{S0}000000000,20.5,
air,host=b,{S1}000000000,,40
""",
    "version 1 shell": f"""name,time,host,humidity,site,temp
air,{S0}000000000,007,,west,20.5
air,{S1}000000000,b,40,,
""",
    "line protocol": f"""# DML
air,site=west,host=007 temp=20.5 {S0}000000000
air,host=b humidity=40i {S1}000000000
""",
}


@pytest.mark.parametrize("form", INFLUX)
def test_influxdb_exports_name_a_source_by_its_tags(replay, form):
    run = replay(INFLUX[form])

    assert run.records == [(S0, "air/007/west", "temperature", 20.5), (S1, "air/b", "humidity", 40)], run.err


def test_home_assistant_in_influxdb_files_each_entity_under_its_unit(replay):
    header = ",result,table,_time,_value,_field,_measurement,domain,entity_id\n"
    rows = f",,0,{T0},68.9,value,°F,sensor,hall\n,,1,{T0},Hall,friendly_name_str,°F,sensor,hall\n"

    assert replay(header + rows).records == [(S0, "sensor.hall", "temperature", 20.5)]


def test_a_capture_goes_through_the_daemons_decoder(replay):
    capture = lines(
        {"tst": T1, "topic": "b/temp", "payload_b64": base64.b64encode(b"-3").decode()},
        {"tst": T0, "topic": "b/temp", "payload": "{broken"},
        {"tst": T0, "topic": "007", "payload": {"temperature": 20.5, "battery": 88}},
        {"tst": T0, "topic": "old/temp", "payload": "5", "retain": 1},
        {"tst": T0, "topic": "sentinel/clean/b/temp", "payload": "5"},
    )

    run = replay(capture)

    assert run.records == RECORDS
    assert run.column("reason") == ["ok", "malformed", "ok"]
    assert "line 2" in run.err


def test_a_captures_kind_is_found_from_its_payloads(replay, tmp_path):
    rating = {"tst": T0, "topic": "shop", "payload": json.dumps({"user": "u", "item": "i", "rating": 4})}
    item = {"tst": T0, "topic": "lab", "payload": {"features": {"x": 1.5}, "label": "a"}}

    assert replay(lines(rating)).records == [(S0, "u", "i", 4)]
    assert replay(lines(item), "--clean", tmp_path / "clean.csv").records == [(S0, "lab", "a", {"x": 1.5})]
    assert (tmp_path / "clean.csv").read_text() == f"time,source,label,x\n{T0},lab,a,1.5\n"


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Datum,Uhrzeit", "01.01.2024,07:00"),
        ("date,hour", "2024-01-01,7"),
        ("year,month,day,hour", "2024,1,1,7"),
        ("Year,Month,Day,Hour,Minute", "2024,01,01,7,0"),
    ],
)
def test_a_time_may_be_spread_over_several_columns(replay, header, cells):
    run = replay(f"{header},a,b\n{cells},1,2\n")
    assert run.records == [(S0 + 7 * 3600, "a", "value", 1), (S0 + 7 * 3600, "b", "value", 2)]


@pytest.mark.parametrize("metric", ["temperature", "temp (°F)", "temperature_C"])
def test_a_cell_in_fahrenheit_is_converted_once(replay, metric):
    run = replay(f"time,source,metric,value\n{T0},a,{metric},68 °F\n")
    assert run.records == [(S0, "a", "temperature", 20)]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("user item  rating\n007 b 1\n\nc   b 0\n", ()),
        ("007 b 1\nc b 0\n", ("--header", "user,item,rating")),
        ("time,user,item,rating\n,007,b,1\n,c,b,0\n", ()),
        ("user,item,rating\n007,b,Like\nc,b,dislike\n", ()),
        (
            lines({"user": "007", "item": "b", "rating": True}, {"user": "c", "item": "b", "rating": False}),
            (),
        ),
    ],
)
def test_ratings_may_have_spaces_for_commas_no_times_and_words_for_marks(replay, content, flags):
    assert replay(content, *flags).records == [(0, "007", "b", 1), (1, "c", "b", 0)]


def test_entities_named_after_places_share_a_fleet_and_a_battery_is_left_out(replay):
    rows = [f"sensor.{name},1,{T0}\n" for name in ("attic", "living_room", "a_battery")]
    run = replay("entity_id,state,last_changed\n" + "".join(rows))
    assert run.records == [(S0, "sensor.attic", "value", 1), (S0, "sensor.living_room", "value", 1)]


@pytest.mark.parametrize(
    "content",
    [
        f"name,tags,time,load\nair,host=a,{T0},#DIV/0!\nair,host=a,{T1},4\n",
        f"iox::measurement,time,host,temperature\nair,{T0},a,#DIV/0!\nair,{T1},a,4\n",
    ],
)
def test_a_bad_first_cell_does_not_make_a_tag_of_an_influx_field(replay, content):
    run = replay(content)

    assert [(record[1], record[3]) for record in run.records] == [("air/a", 4)]
    assert run.column("reason")[0] == "not_a_number"


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (json.dumps([{"tst": T0, "topic": "a", "qos": 0, "payloadlen": 1, "payload": 4}]), "jq -c"),
        (f"time,Büro (°F),Küche (°F)\n{T0},1,2\n".encode("cp1252"), "--encoding cp1252"),
        ("time,a,b\n2024-01-01 10:00 CST,1,2\n", "--timezone"),
    ],
)
def test_a_file_that_would_be_misread_is_refused_with_the_fix(replay, content, advice):
    run = replay(content)
    assert run.code == 1 and advice in run.err
