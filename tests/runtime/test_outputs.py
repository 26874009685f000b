"""What a running daemon shows: metrics, the API and MQTT, for all three kinds of stream."""

import re
import subprocess
from pathlib import Path

import pytest

from sentinel.records import HOUR_NS, Action
from tests.support import traffic
from tests.support.embedded import Embedded
from tests.support.environment import program
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import wait_for

ODD_NAME = 'sensors/"küche\\ {a="b"} 50%'
CONFIG = """
[publish]
purify = true
[limits]
max_flagged_series = 3
[[streams]]
topic = "sensors/#"
message_time = true
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    readings = traffic.readings(330, liar_from=300)
    messages = [(ODD_NAME if topic == traffic.LIAR else topic, payload) for topic, payload in readings]
    messages += traffic.items(200) + traffic.ratings(200)
    with (
        Mosquitto(folder) as broker,
        broker.subscriber("sentinel/#") as watcher,
        Embedded(folder, broker.url, CONFIG, items=["labels/#"], ratings=["ratings"]) as daemon,
    ):
        broker.publish(messages)
        daemon.wait_for_messages(len(messages))
        daemon.wait_for(lambda: not daemon.metric("sentinel_publications_waiting"))
        yield broker, daemon, watcher


def flagged(daemon):
    samples = daemon.samples("sentinel_source_flagged")
    return {
        each.labels["source"]: each.labels["state"] for each in samples if each.labels["stream"] == "readings"
    }


def test_metrics_pass_promtool(running):
    _, daemon, _ = running
    command = [program("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=daemon.get("/metrics")[1], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    assert daemon.metric("sentinel_messages_total", stream="items") == 200
    assert flagged(daemon) == {ODD_NAME: "quarantined"}


def test_every_metric_is_in_the_docs(running):
    _, daemon, _ = running
    docs = "".join(path.read_text() for path in (Path(__file__).parents[2] / "docs").glob("*.md"))
    names = re.findall(r"^# TYPE sentinel_(\w+)", daemon.get("/metrics")[1], re.MULTILINE)
    assert len(names) > 30
    assert [name for name in names if name not in docs] == []


def test_sources_come_worst_first_and_in_pages(running):
    _, daemon, _ = running
    everything = daemon.json("/api/v1/sources?stream=readings")
    first = everything["sources"][0]
    assert (first["source"], first["fleet"], first["records"]) == (ODD_NAME, "temperature", 330)
    assert (first["state"], everything["total"]) == ("quarantined", 12)
    assert first["summary"]
    pages = [daemon.json(f"/api/v1/sources?stream=readings&limit=5&offset={start}") for start in (0, 5, 10)]
    assert [row for page in pages for row in page["sources"]] == everything["sources"]
    assert daemon.json("/api/v1/sources?fleet=temperature&state=trusted,silent&limit=0")["total"] == 11
    assert [daemon.get(f"/api/v1/sources?{query}")[0] for query in ("limit=-1", "limit=x", "state=x")] == [
        400
    ] * 3


def test_status_covers_every_stream(running):
    _, daemon, _ = running
    status = daemon.json("/api/v1/status")
    assert (status["ready"], status["broker"]["connected"]) == (True, True)
    assert {each["kind"]: each["messages"] for each in status["streams"]} == {
        "readings": 3960,
        "items": 200,
        "ratings": 200,
    }


def test_mqtt_carries_events_states_answers_and_clean_readings(running):
    broker, daemon, watcher = running
    passed = daemon.metric("sentinel_records_total", stream="readings")
    passed -= daemon.metric("sentinel_records_total", stream="readings", verdict="bad")
    wait_for(lambda: len(watcher.payloads("sentinel/answers/")) == 400, "the answers")
    wait_for(lambda: len(watcher.payloads("sentinel/clean/")) == passed, "the clean readings")
    events = wait_for(
        lambda: [each for each in watcher.payloads("sentinel/events/") if each.get("state") == "quarantined"]
    )
    assert ODD_NAME in [each["source"] for each in events]
    with broker.subscriber("sentinel/sources/readings/#") as newcomer:
        wait_for(lambda: len(newcomer.messages) == 12, "the retained states")
        assert all(each.retain for each in newcomer.messages)
        assert {each["source"]: each["state"] for each in newcomer.payloads()}[ODD_NAME] == "quarantined"


def test_an_items_consensus_is_answered_and_served_after_a_restart(tmp_path):
    labels = [
        (f"labels/{name}", {"item": "a/1", "label": label}) for name, label in zip("pqr", "xxy", strict=True)
    ]
    with (
        Mosquitto(tmp_path) as broker,
        broker.subscriber("sentinel/answers/#") as watcher,
        Embedded(tmp_path, broker.url, CONFIG, items=["labels/#"]) as daemon,
    ):
        broker.publish([*labels, ("labels/asker", {"task": "a/1"})])
        answer = wait_for(lambda: [each for each in watcher.payloads() if each["label"] is None])[0]
        assert (answer["item"], answer["predicted"]) == ("a/1", "x")
        daemon.stop()
        daemon.start()
        item = daemon.json("/api/v1/item?item=a%2F1")
        assert (item["label"], item["labels"], item["agreeing"]) == ("x", 3, 2)
        assert daemon.json("/api/v1/items")["items"] == [item]


def test_orders_are_logged_and_kept_and_flagged_series_are_capped_and_muted(tmp_path):
    with Mosquitto(tmp_path) as broker, Embedded(tmp_path, broker.url, CONFIG) as daemon:
        broker.publish(traffic.readings(5))
        daemon.wait_for_messages(60)
        for number in range(5):
            daemon.act(Action("quarantine", f"sensors/s{number}", 0))
            assert daemon.json(f"/api/v1/source?source=sensors/s{number}")["state"] == "quarantined"
        assert (len(flagged(daemon)), daemon.metric("sentinel_flagged_series_omitted")) == (3, 2)
        for number in range(3):
            daemon.act(Action("mute", f"sensors/s{number}", 0, until_ns=HOUR_NS))
        assert len(daemon.logged("action")) == 8
        daemon.stop()
        daemon.start()
        assert flagged(daemon) == {"sensors/s3": "quarantined", "sensors/s4": "quarantined"}
        assert sum(row["records"] for row in daemon.sources()) == 60
