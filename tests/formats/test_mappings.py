import msgspec
import pytest

from sentinel.config.decoding import DecodingSettings, Mapping
from tests.support.decoding import NOW, decoder, message, told, values


def mapped(topic, payload, kind="readings", **mapping):
    return told(message(topic, payload), kind=kind, mappings=(Mapping(topic="plant/#", **mapping),))


@pytest.mark.parametrize(
    ("topic", "payload", "mapping", "expected"),
    [
        ("plant/rh/a", "4", {"source": "{-1}", "metric": "{2}"}, {"a humidity": 4}),
        ("plant", {"who": 7, "co2": 4}, {"source": "{1}/{$.who}"}, {"plant/7 co2": 4}),
        (
            "plant/a",
            {"x": [{"a.b": 50}], "u": "F"},
            {"value": "$.x[0]['a.b']", "metric": "temp", "unit": "$.u"},
            {"plant/a temperature": 10},
        ),
        ("plant/a", {"x": {"battery": 3}}, {"value": "$.x.battery"}, {"plant/a battery": 3}),
        ("plant/a", "ph is 7", {"source": "{2}", "metric": "ph"}, {}),
        (
            "plant/a",
            {"rows": [{"k": "ph", "v": 7}, {"k": "co2"}, {"k": "rssi", "v": 1}, {"k": "rh", "v": 2}]},
            {"each": "$.rows", "metric": "@.k", "value": "@.v"},
            {"plant/a ph": 7, "plant/a humidity": 2},
        ),
        ("plant", {"b": 7, "co2": 4}, {"source": "{$.a|$.b|topic}"}, {"7 co2": 4}),
        ("plant/a", {"x|y": 7}, {"value": "$.x|y"}, {"plant/a x|y": 7}),
        (
            "plant",
            {"at": {"a": {"ph": 1}, "b": [{"ph": 2}]}},
            {"each": "$.at.*", "source": "{key}"},
            {"a ph": 1, "b ph": 2},
        ),
        ("plant/a/all", {"ph": 7}, {"source": "{parent}"}, {"plant/a ph": 7}),
        ("plant/a", [{"ph": 7}], {"source": "{topic}"}, {"plant/a ph": 7}),
        ("plant/a", [{"ph": 7, "time": NOW}], {"source": "{2}"}, {"a ph": 7}),
        ("plant/a", [{"ph": 7}, {"ph": 8}], {"source": "{2}"}, {"a/0 ph": 7, "a/1 ph": 8}),
        ("plant/ph", [{"value": 7}], {"source": "{1}"}, {"plant ph": 7}),
        ("plant", {"oven.top.temp": 7}, {"separators": "."}, {"plant/oven/top temperature": 7}),
        (
            "plant",
            {"P": 2, "W": 36, "junk": 1},
            {"names": {"P": "mains/power (kW)", "W": "wind_speed (km/h)", "*": ""}},
            {"plant/mains power": 2000, "plant wind_speed": 10},
        ),
        ("plant", {"ph": 7, "good": False}, {"quality": "$.good"}, {}),
    ],
)
def test_a_mapping_takes_readings_from_topic_levels_and_json_paths(topic, payload, mapping, expected):
    assert values(mapped(topic, payload, **mapping)) == expected


def test_a_mapping_takes_the_time_and_judges_it_as_no_metric():
    explained = mapped("plant", {"at": NOW, "co2": 1}, time="$.at")
    assert [(each["metric"], each["time"]) for each in explained["readings"]] == [
        ("co2", "2027-01-15T08:00:00Z")
    ]


def test_a_path_that_is_absent_is_named():
    explained = mapped("plant", {"co2": 1}, source="$.device.id")
    assert explained["signal"] == "undecoded" and "$.device.id" in explained["why"]


def test_a_mapping_takes_items_without_leaking_the_label_into_the_features():
    explained = mapped(
        "plant", {"by": "ann", "y": "x", "a": 1}, "items", source="$.by", label="$.y", features="$"
    )
    assert explained["items"] == [{"source": "ann", "features": {"a": 1}, "label": "x", "time": None}]


def test_a_mapping_takes_ratings():
    explained = mapped(
        "plant/u1", {"film": {"id": 9}, "stars": 4}, "ratings", user="{2}", item="$.film.id", rating="$.stars"
    )
    assert explained["ratings"] == [{"user": "u1", "item": "9", "rating": 4, "time": None}]


def test_a_user_overrides_what_is_judged_either_way():
    plain = message("t", {"battery": 80, "rh": 4, "Feuchte": 5})
    assert values(told(plain, judge=("batt*",), ignore=("humidity", "feuchte"))) == {"t battery": 80}
    assert values(told(message("t", {"Feuchte": 5}), synonyms={"feuchte": "humidity"})) == {"t humidity": 5}
    assert values(told(message("tele/p/STATE", {"Heap": 9, "Sleep": 50}), judge=("heap",))) == {"p heap": 9}
    assert values(told(message("a/set", {"ph": 7}), judge_topics=("+/set",))) == {"a/set ph": 7}
    assert told(plain, ignore_topics=("t/#",))["reason"] == "excluded"


def test_an_alias_carries_history_across_renames_for_a_device_and_its_parts():
    messages = [
        message("c", {"ph": 1}),
        message("c/probe/ph", "1"),
        message("c/status", "offline"),
        message("cc/ph", "1"),
    ]
    assert decoder(aliases={"c": "b", "b": "a"}).decode(messages).batch.source == ["a", "a/probe", "a", "cc"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"timezone": "Paris"}, "Europe/Paris"),
        ({"aliases": {"a": "b", "b": "a"}}, "a to b to a"),
        ({"ignore_topics": ["a/#/b"]}, "# comes last"),
        ({"mappings": [{"topic": "a", "source": "{0}"}]}, "{1} or {-1}"),
        ({"mappings": [{"topic": "a", "value": "temp"}]}, "write $.temp"),
        ({"mappings": [{"topic": "a", "each": "rows"}]}, "must be a JSON path"),
    ],
)
def test_a_wrong_setting_names_its_fix(settings, words):
    with pytest.raises(msgspec.ValidationError) as raised:
        msgspec.convert(settings, DecodingSettings)
    assert words in str(raised.value)
