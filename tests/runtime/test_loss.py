"""Messages and publications are not lost, or else the loss is told. With a real Mosquitto."""

import shutil
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from sentinel.cli import main
from sentinel.mqtt.drops import DROPS_TOPIC, Drops
from sentinel.runtime import delivery, hang_ups, judging_thread, outbox
from tests.support import traffic
from tests.support.daemon import Daemon
from tests.support.embedded import Embedded
from tests.support.mosquitto import Mosquitto, recent_mosquitto
from tests.support.relay import Relay
from tests.support.waiting import wait_for

PUBLISH, SUBSCRIBE = 3, 8


def stock_mosquitto(tmp_path):
    settings = ["max_queued_messages 1000", "sys_interval 1", "log_type all"]
    return Mosquitto(tmp_path, binary=recent_mosquitto(), settings=settings)


def acknowledged(broker):
    return broker.log().count("Received PUBACK from sentinel")


def status_text(daemon):
    return CliRunner().invoke(main, ["status", "--state", str(daemon.state)]).output


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = [
    ("journal.sqlite-wal", flip_a_byte),
    ("journal.sqlite-wal", lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])),
    ("journal.sqlite", lambda path: path.write_bytes(b"")),
    ("journal.sqlite", Path.unlink),
]


def test_damage_to_the_journal_after_a_kill_is_told_to_the_message(tmp_path):
    with Mosquitto(tmp_path) as broker, Daemon(tmp_path, broker.url, "--topic", "sensors/#") as daemon:
        broker.publish(traffic.readings(100, 50, timed=False))
        daemon.wait_for_messages(5000)
        daemon.kill()
        for number, (name, damage) in enumerate([("watermark", Path.exists), *DAMAGE]):
            copy = Embedded(tmp_path / str(number), broker.url, readings=["sensors/#"])
            shutil.copytree(daemon.state, copy.state)
            damage(copy.state / name)
            with copy:
                lost = 5000 - int(copy.metric("sentinel_messages_total"))
                assert (lost > 0, copy.metric("sentinel_state_damaged") > 0) == (number > 0, number > 0)
                assert copy.metric("sentinel_journal_lost_messages") == lost
                assert [entry["messages"] for entry in copy.logged("journal_damaged")] == [lost] * (
                    number > 0
                )
                assert (f"{lost:,} acknowledged messages" in status_text(copy)) == (number > 0)


def test_messages_are_journaled_while_the_judges_compile(tmp_path, monkeypatch):
    compiled, warm_up = threading.Event(), judging_thread.warm_up
    monkeypatch.setattr(judging_thread, "warm_up", lambda engines: compiled.wait() and warm_up(engines))
    with stock_mosquitto(tmp_path) as broker:
        daemon = Embedded(tmp_path, broker.url, readings=["sensors/#"]).start(ready=False)
        try:
            daemon.wait_for(lambda: daemon.logged("subscribed"))
            broker.publish(traffic.readings(100, 30, timed=False))
            daemon.wait_for(lambda: acknowledged(broker) == 3000, "the acknowledgements")
            assert "compiling" in daemon.get("/-/ready")[1]
            compiled.set()
            daemon.wait_for_messages(3000)
        finally:
            compiled.set()
            daemon.stop()


def test_judging_holds_up_no_message_until_the_journal_is_half_full(tmp_path, monkeypatch):
    stalled = threading.Event()
    monkeypatch.setattr(outbox.Outbox, "congested", property(lambda _: stalled.is_set()))
    config = "[limits]\nmax_journal_megabytes = 3"
    with (
        stock_mosquitto(tmp_path) as broker,
        Embedded(tmp_path, broker.url, config, readings=["sensors/#"]) as daemon,
    ):
        stalled.set()
        broker.publish(traffic.readings(200, 100, timed=False))
        daemon.wait_for(lambda: acknowledged(broker) == 20_000, "the acknowledgements")
        assert daemon.metric("sentinel_messages_total") == 0

        broker.publish(traffic.readings(150, 100, timed=False))
        daemon.wait_for(lambda: daemon.metric("sentinel_journal_unjudged_bytes") >= 1.5e6)
        assert acknowledged(broker) < 35_000
        assert daemon.is_ready()
        stalled.clear()
        daemon.wait_for_messages(35_000)
        assert daemon.metric("sentinel_journal_failures_total") == 0
        assert daemon.json("/api/v1/status")["warnings"] == []


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_what_the_broker_drops_in_an_outage_is_told(tmp_path, protocol):
    config = f"[broker]\nprotocol = '{protocol}'"
    with (
        stock_mosquitto(tmp_path) as broker,
        Embedded(tmp_path, broker.url, config, readings=["sensors/#"]) as daemon,
    ):
        daemon.wait_for(lambda: daemon.daemon.receiver.intake.drops.broker_counter == 0)
        daemon.stop()
        broker.publish(traffic.readings(125, timed=False))
        daemon.start()
        daemon.wait_for(lambda: daemon.metric("sentinel_broker_dropped_total", scope="all_clients") >= 500)
        daemon.wait_for_messages(1000)
        broker.publish([("sensors/later", 1)])
        daemon.wait_for(lambda: [each for each in daemon.logged("broker_dropped") if each["scope"] == "own"])
        assert daemon.metric("sentinel_broker_dropped_total", scope="own") == 500
        assert "dropped 500 messages" in status_text(daemon)


def test_messages_acknowledged_since_a_backup_are_not_blamed_on_the_broker(tmp_path):
    with stock_mosquitto(tmp_path) as broker, Embedded(tmp_path, broker.url, readings=["#"]) as daemon:
        broker.publish(traffic.readings(5, timed=False))
        daemon.wait_for_messages(60)
        daemon.stop()
        backup = shutil.copytree(daemon.state, tmp_path / "backup")
        daemon.start()
        broker.publish([("sensors/other", 1)])
        daemon.wait_for(lambda: acknowledged(broker) == 61, "the acknowledgement")
        daemon.stop()
        shutil.rmtree(daemon.state)
        backup.rename(daemon.state)
        daemon.start()
        broker.publish([("sensors/later", 1)])
        daemon.wait_for_messages(61)
        assert daemon.json("/api/v1/status")["warnings"] == []


@pytest.mark.parametrize(
    ("packet_ids", "dropped"),
    [
        ([*range(65_000, 65_536), *range(1, 100)], 0),
        ([*range(65_000, 65_530), 4, 5, 9], 12),
        ([*range(1, 100), *range(1, 20), *range(50, 100), 1], 0),
        ([pow(7, number, 65_521) for number in range(5000)], 0),
    ],
    ids=["wrapping", "gaps", "reused", "random"],
)
def test_only_a_broker_that_counts_its_packet_ids_up_is_blamed_for_a_gap(packet_ids, dropped):
    drops = Drops()
    for each in packet_ids:
        drops.note_id(each)
    assert drops.counts.total() == dropped


def test_a_broker_that_hangs_up_when_asked_for_its_drops_is_not_asked_again(tmp_path):
    def strict(kind, body):
        return kind == SUBSCRIBE and DROPS_TOPIC.encode() in body

    with (
        Mosquitto(tmp_path) as broker,
        Relay(broker.port, hangs_up_on=strict) as relay,
        Embedded(tmp_path, relay.url, readings=["sensors/#"]) as daemon,
    ):
        daemon.wait_for(lambda: len(daemon.logged("subscribed")) == 3)
        broker.publish(traffic.readings(1, timed=False))
        daemon.wait_for_messages(12)
        assert daemon.metric("sentinel_broker_connections_total") == 3


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_publication_that_the_broker_hangs_up_on_holds_up_no_other(tmp_path, monkeypatch, protocol):
    """AWS IoT allows 7 slashes in a topic. The states of 30 sources have 8."""
    limit = {"slashes": 7}

    def too_deep(kind, body):
        return kind == PUBLISH and body[2 : 2 + int.from_bytes(body[:2])].count(b"/") > limit["slashes"]

    monkeypatch.setattr(delivery, "_RETRY_DENIED_SECONDS", 0.2)
    deep = {f"sensors/s{number}": f"sensors/a/b/c/s{number}" for number in range(30)}
    messages = [(deep.get(topic, topic), payload) for topic, payload in traffic.readings(150, 40)]
    config = f"[broker]\nprotocol = '{protocol}'\n[[streams]]\ntopic = 'sensors/#'\nmessage_time = true"
    with (
        Mosquitto(tmp_path) as broker,
        Relay(broker.port, hangs_up_on=too_deep) as relay,
        broker.subscriber("sentinel/events/#", "sentinel/sources/#") as watcher,
        Embedded(tmp_path, relay.url, config) as daemon,
    ):

        def states():
            return len({each["source"] for each in watcher.payloads("sentinel/sources")})

        broker.publish(messages)
        daemon.wait_for_messages(len(messages))
        events = daemon.metric("sentinel_events_total")
        daemon.wait_for(lambda: len({each["id"] for each in watcher.payloads("sentinel/events")}) == events)
        daemon.wait_for(lambda: (states(), daemon.metric("sentinel_publications_waiting")) == (10, 30))
        assert daemon.metric("sentinel_broker_connections_total") <= 7
        assert "sensors/a/b/c/" in daemon.logged("publish_denied")[0]["topic"]
        assert "(it hangs up), so 30 are held back" in status_text(daemon)

        limit["slashes"] = 8
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600)
        monkeypatch.setattr(hang_ups, "time", later)
        wait_for(lambda: states() == 40, "the states that were held back")
