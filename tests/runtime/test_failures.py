"""A full disk, overload, bad input and a clock that steps, with a real Mosquitto."""

import resource
import threading
import time
from types import SimpleNamespace

import pytest

from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.pipeline.publications import Publication
from sentinel.records import DAY_NS, SECOND_NS
from sentinel.runtime import clock, outbox
from sentinel.runtime.local_receiver import LocalReceiver
from tests.support import traffic
from tests.support.daemon import Daemon
from tests.support.embedded import Embedded
from tests.support.mosquitto import Mosquitto, recent_mosquitto
from tests.support.stored import Stored
from tests.support.waiting import wait_for


def limit_files(daemon, size):
    """To the daemon, a limit on the size of its files is a full disk."""
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_full_disk_stops_acknowledgements_and_readiness_and_recovers_by_itself(tmp_path):
    environment = {"SENTINEL_SNAPSHOT_SECONDS": "0.5"}
    with (
        Mosquitto(tmp_path, settings=["log_type all"]) as broker,
        Daemon(
            tmp_path, broker.url, "--topic", "sensors/#", "--message-time", environment=environment
        ) as daemon,
    ):
        limit_files(daemon, 1)
        broker.publish(traffic.readings(50))
        daemon.wait_for(lambda: daemon.metric("sentinel_journal_failures_total") >= 2)
        assert daemon.get("/-/ready")[0] == 503
        assert "cannot write" in daemon.get("/-/ready")[1]
        assert daemon.metric("sentinel_messages_total") == 0
        assert "Received PUBACK from sentinel" not in broker.log()

        limit_files(daemon, resource.RLIM_INFINITY)
        daemon.wait_for_messages(600)
        daemon.wait_for(daemon.is_ready)
        wait_for(lambda: broker.log().count("Received PUBACK from sentinel") == 600, "the acknowledgements")
        assert sum(row["records"] for row in daemon.sources()) == 600
    assert [len(daemon.logged(event)) for event in ("journal_failed", "journal_recovered")] == [1, 1]


@pytest.mark.parametrize("qos", [0, 1])
def test_overload_is_back_pressure_on_qos_1_and_counted_drops_on_qos_0(tmp_path, monkeypatch, qos):
    """The broker sends past the window that the daemon expects, so the daemon must stop reading."""
    overloaded = threading.Event()
    monkeypatch.setattr(LocalReceiver, "backlog_full", property(lambda _: overloaded.is_set()))
    monkeypatch.setattr("sentinel.runtime.intake.RECEIVE_MAXIMUM", 200)
    config = "[limits]\nmax_waiting = 100\n[[streams]]\ntopic = 'sensors/#'\nmessage_time = true"
    waiting, dropped = (400, 0) if qos else (100, 2900)
    overloaded.set()
    with Mosquitto(tmp_path) as broker, Embedded(tmp_path, broker.url, config) as daemon:

        def counts():
            names = ("total", "waiting", "dropped_total")
            found = [daemon.metric(f"sentinel_messages_{name}") for name in names]
            assert found[1] <= waiting
            return found

        broker.publish(traffic.readings(250), qos)
        daemon.wait_for(lambda: counts() == [0, waiting, dropped], "the queue to fill")
        overloaded.clear()
        daemon.wait_for(lambda: counts() == [3000 - dropped, 0, dropped], "the rest to be judged")


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_more_bad_messages_than_any_queue_holds_are_counted_and_cost_no_other(tmp_path, protocol):
    small = {"malformed": b'{"temperature": ', "empty": b"", "non_finite": b'{"temperature": 1e999}'}
    small["too_deep"] = b'{"a":' * 40 + b"1" + b"}" * 40
    messages = [("sensors/bad", payload) for payload in small.values()] * 2100
    messages += [("sensors/bad", b"1" * 3_000_000), ("sensors/" + "x" * 5000, b"1")]
    for number, good in enumerate(traffic.readings(5, timed=False)):
        messages.insert(number * 140, good)
    config = f"[broker]\nprotocol = '{protocol}'\n[limits]\nmax_waiting = 1000"
    with (
        Mosquitto(tmp_path, binary=recent_mosquitto()) as broker,
        Embedded(tmp_path, broker.url, config, readings=["sensors/#"]) as daemon,
    ):
        broker.publish(messages)
        daemon.wait_for_messages(len(messages))
        refused = {
            each.labels["reason"]: each.value for each in daemon.samples("sentinel_messages_refused_total")
        }
        expected = dict.fromkeys(small, 2100) | {"too_large": 1, "name_too_long": 1}
        assert {reason: count for reason, count in refused.items() if count} == expected
        assert [row["records"] for row in daemon.sources() if row["source"] != "sensors/bad"] == [5] * 12


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_retained_value_with_no_time_never_votes(tmp_path, protocol):
    with Mosquitto(tmp_path) as broker:
        broker.publish([("sensors/old", {"temperature": 99})], retain=True)
        with Embedded(tmp_path, broker.url, f"[broker]\nprotocol = '{protocol}'", readings=["#"]) as daemon:
            broker.publish([("sensors/live", {"temperature": 20})], retain=True)
            daemon.wait_for_messages(2)
            assert [row["source"] for row in daemon.sources()] == ["sensors/live"]
            assert daemon.metric("sentinel_messages_ignored_total", reason="stale") == 1


@pytest.mark.parametrize("days", [400, -400])
def test_a_clock_step_silences_and_expires_nobody(tmp_path, monkeypatch, days):
    past = traffic.arriving(traffic.readings(200, timed=False))
    past = [each._replace(arrived_ns=each.arrived_ns - past[-1].arrived_ns + time.time_ns()) for each in past]
    (tmp_path / "state").mkdir()
    with Stored(tmp_path / "state", Settings(streams=(StreamSettings(topic="sensors/#"),))) as stored:
        stored.append({"readings": past}, past[-1].arrived_ns)
    stepped = SimpleNamespace(monotonic_ns=time.monotonic_ns, time_ns=lambda: time.time_ns() + days * DAY_NS)

    with Mosquitto(tmp_path) as broker, Embedded(tmp_path, broker.url, readings=["sensors/#"]) as daemon:
        events = daemon.metric("sentinel_events_total")
        monkeypatch.setattr(clock, "time", stepped)
        daemon.wait_for(lambda: daemon.logged("clock_stepped"))
        broker.publish(traffic.readings(1, timed=False, first_round=200))
        daemon.wait_for_messages(len(past) + 12)
        assert [(row["state"], row["records"]) for row in daemon.sources()] == [("trusted", 201)] * 12
        assert daemon.metric("sentinel_events_total") == events
        assert daemon.metric("sentinel_last_message_timestamp_seconds") > past[-1].arrived_ns / SECOND_NS
        assert (daemon.metric("sentinel_clock_ahead_seconds") > 1e6) == (days < 0)


def test_after_a_step_back_arrival_time_slows_until_it_agrees_again(monkeypatch):
    now = SimpleNamespace(steady=0, wall=1000 * SECOND_NS)
    monkeypatch.setattr(
        clock, "time", SimpleNamespace(monotonic_ns=lambda: now.steady, time_ns=lambda: now.wall)
    )
    arrival = clock.Clock(not_before_ns=1010 * SECOND_NS)
    for _ in range(100):
        before = arrival.now_ns()
        now.steady, now.wall = now.steady + SECOND_NS, now.wall + SECOND_NS
        assert not arrival.jumped()
        assert arrival.now_ns() - before == 0.9 * SECOND_NS
    assert arrival.now_ns() == now.wall
    now.steady, now.wall = now.steady + 60 * SECOND_NS, now.wall + 60 * SECOND_NS
    assert arrival.jumped()


def test_a_full_outbox_gives_up_answers_and_keeps_events(monkeypatch):
    monkeypatch.setattr(outbox, "_MOST_ANSWER_BYTES", 10_000)
    box = outbox.Outbox()
    box.add(1, [Publication("answer", b"x" * 1000, expendable=True), Publication("event", b"x" * 1000)] * 100)
    assert [each.topic for _, each in box.queued()].count("event") == 100
    assert box.dropped["outbox_full"] == 200 - len(box) > 90


def test_a_burst_of_events_neither_holds_up_an_answer_nor_counts_as_delivered_with_it(monkeypatch):
    monkeypatch.setattr(outbox, "_MOST_ANSWER_BYTES", 10_000)
    sent = []
    connection = SimpleNamespace(is_open=True, paused=False, window=20, flush=lambda: None)
    connection.publish = lambda publication: sent.append(publication.topic) or len(sent)
    box, events = outbox.Outbox(), [f"event{number}" for number in range(2000)]
    box.attach(connection)
    box.add(1, [Publication(topic, b"x" * 1000) for topic in events])
    box.add(2, [Publication("answer", b"", expendable=True)])
    box.pump()

    assert "answer" in sent
    assert not box.congested
    for mid in range(1, 2002):
        assert box.delivered(2) == 0
        box.answered(mid, None)
        box.pump()
    assert ([topic for topic in sent if topic != "answer"], box.delivered(2)) == (events, 2)
