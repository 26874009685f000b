"""Which of a file's names the daemon would hear, and how `sentinel learn` helps with the others."""

import re
import shlex

import pytest

from sentinel.config.decoding import DecodingSettings, Mapping
from sentinel.config.stream import StreamSettings
from sentinel.formats.topics import Router
from sentinel.replay.live_names import LiveNames
from tests.support import traffic
from tests.support.learning import learn, reopened, states
from tests.support.replaying import write_rows


def place(name, topic, **decoding):
    stream = StreamSettings(topic=topic, decoding=DecodingSettings(**decoding))
    return LiveNames([stream], Router({topic: stream.key}, "sentinel"), "sentinel", every_name=False).place(
        name
    )


def write(folder, names, metric="temperature"):
    rows = [(1_700_000_000, name, metric, 20) for name in names]
    return write_rows(folder / "in.csv", "time,source,metric,value", rows)


@pytest.mark.parametrize(
    ("topic", "heard", "never"),
    [
        ("#", ["kitchen", "a/b/c"], ["sensor.kitchen_temperature", "sentinel/x"]),
        ("sensors/#", ["sensors/a", "sensors/a/0", "sensors"], ["kitchen", "sensor/a"]),
        ("sensors/+", ["sensors/a", "sensors/a/probe"], ["a", "site/a"]),
        ("home/+/temp", ["home/hall"], ["hall", "house/hall"]),
        ("+/+/temperature", ["home/hall"], ["hall"]),
        ("zigbee2mqtt/#", ["kitchen", "first floor/kitchen"], ["sensor.kitchen_temperature"]),
        ("+/sensor/+/state", ["attic"], []),
        ("tele/#", ["loft/AM2301"], ["sensor.loft_temperature"]),
        ("v3/+/devices/+/up", ["eui-70b3"], []),
    ],
)
def test_names_that_a_filter_can_and_cannot_produce(topic, heard, never):
    assert [name for name in heard + never if place(name, topic).streams] == heard
    assert [place(name, topic).source for name in heard] == heard


@pytest.mark.parametrize("topic", ["#", "zigbee2mqtt/+"])
def test_a_producers_topic_becomes_its_source(topic):
    assert place("zigbee2mqtt/kitchen", topic).source == "kitchen"


def test_aliases_and_mappings_count():
    assert place("hall/0", "sensors/#", aliases={"sensors/hall": "hall"}).topic == "sensors/hall/0"
    assert place("sensor.hall", "zigbee2mqtt/#", aliases={"hall": "sensor.hall"}).streams
    assert place("pump", "plant", mappings=(Mapping(topic="plant", source="$.name"),)).streams


@pytest.mark.parametrize(
    ("name", "topic", "live"),
    [
        ("kitchen", "sensors/#", "sensors/kitchen"),
        ("kitchen", "home/+/temperature", "home/kitchen/temperature"),
        ("sensor.back_hall_temperature", "zigbee2mqtt/#", "zigbee2mqtt/back_hall"),
        ("sensor.kitchen_temperature", "sensors/+", "sensors/kitchen"),
    ],
)
def test_the_suggested_renames_join_the_past_to_live_messages(tmp_path, name, topic, live):
    path = write(tmp_path, [name])
    refused = learn(tmp_path, path, "--topic", topic)
    assert refused.exit_code == 1
    assert f"would never produce: {name}." in refused.stderr

    renames = shlex.split(re.search(r"^ +(--rename .*)", refused.stderr, re.MULTILINE)[1])
    assert learn(tmp_path, path, "--topic", topic, *renames).exit_code == 0

    with reopened(tmp_path, readings=[topic]) as stored:
        pipeline = stored.pipelines["readings"]
        (message,) = traffic.arriving([(live, {"temperature": 21})])
        pipeline.apply([message._replace(payload=b"21") if live.endswith("ure") else message])
        assert pipeline.engine.verdicts.sum() == 2
        assert len(states(pipeline)) == 1


def test_each_source_goes_to_its_own_stream_and_the_rest_are_named(tmp_path):
    topics = ["a/#", "a/cellar/#", "zigbee2mqtt/#", "z2m/#"]
    path = write(tmp_path, ["a/hall", "a/cellar/1", "z2m/loft", "shed", "sensor.x"])
    run = learn(tmp_path, path, *(f"--topic={topic}" for topic in topics), "--rename", "typo=a/b")
    assert "would never produce: sensor.x." in run.stderr
    assert "several streams could hear: shed." in run.stderr
    assert "--rename typo=a/b changed no name" in run.stderr
    with reopened(tmp_path, readings=topics) as stored:
        sources = [[name for _, name in states(each)] for each in stored.pipelines.values()]
    assert sources == [["a/hall"], ["a/cellar/1"], [], ["loft"]]


def test_fleets_that_are_split_by_topic_are_the_live_ones(tmp_path):
    config = tmp_path / "sentinel.toml"
    config.write_text(
        '[[streams]]\ntopic = "zigbee2mqtt/#"\n'
        'readings.fleets = [{name = "cold", match = "zigbee2mqtt/freezer"}]\n'
    )
    learn(tmp_path, write(tmp_path, ["freezer", "hall"]), "--config", config)
    with reopened(tmp_path, config) as stored:
        assert set(states(stored.pipelines["readings"])) == {
            ("cold/temperature", "freezer"),
            ("temperature", "hall"),
        }


def test_line_protocol_names_its_own_sources(tmp_path):
    (tmp_path / "in").write_text("air,room=hall temperature=20 1700000000000000000\n")
    assert "add --every-name" in learn(tmp_path, tmp_path / "in", "--topic", "telegraf/#").stderr
    assert (
        "hear them as air/hall"
        in learn(tmp_path, tmp_path / "in", "--topic", "telegraf/#", "--every-name").stdout
    )


@pytest.mark.parametrize(("metric", "words"), [("battery", "does not judge: battery"), ("value", "--metric")])
def test_a_metric_that_live_readings_would_not_join_is_named(tmp_path, metric, words):
    assert words in learn(tmp_path, write(tmp_path, ["hall"], metric)).stderr
