"""`kill -9`, with a real Mosquitto: of the daemon on SQLite, and of workers on JetStream."""

import pytest

from tests.support import nats, traffic
from tests.support.crashes import survive
from tests.support.daemon import Daemon
from tests.support.failing import STEPS
from tests.support.mosquitto import Mosquitto, recent_mosquitto
from tests.support.waiting import wait_for
from tests.support.workers import Worker, write_config

nats_url = nats.nats_url


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.parametrize("recent", [False, True], ids=["debian", "2.0.20"])
def test_a_kill_at_each_commit_step_loses_nothing_and_counts_nothing_twice(
    tmp_path, nats_url, recent, protocol
):
    points = ["before:publish", "before:delivered", "before:journal", "after:journal", "after:acknowledge"]
    points += ["after:judge", "in:0.003", "in:0.02", "before:snapshot", "before:prune", "after:prune"]
    assert set(STEPS) <= {point.partition(":")[2] for point in points}
    with Mosquitto(tmp_path, binary=recent_mosquitto() if recent else None) as broker:
        survive(tmp_path, broker, protocol, traffic.readings(700, liar_from=400), points, nats_url=nats_url)


def test_a_payload_that_kills_the_process_makes_no_crash_loop(tmp_path, nats_url):
    """Once live, once in a replay with others, and twice alone: the fifth start sets it aside."""
    messages = traffic.readings(100)
    messages.insert(600, ("sensors/poison", messages[600][1]))
    with Mosquitto(tmp_path) as broker:
        daemon, _ = survive(tmp_path, broker, "5", messages, ["poison"] * 4, 600, nats_url)
    assert [entry["topic"] for entry in daemon.logged("entry_set_aside")] == ["sensors/poison"]


def test_a_killed_process_leaves_its_will(tmp_path, nats_url):
    process, flags = (Worker, ["--nats", nats_url]) if nats_url else (Daemon, [])
    with Mosquitto(tmp_path) as broker, broker.subscriber("sentinel/status") as watcher:
        with process(tmp_path, broker.url, write_config(tmp_path, '[[streams]]\ntopic = "#"'), *flags):
            wait_for(lambda: watcher.messages)
        wait_for(lambda: [each.payload for each in watcher.messages] == [b"online", b"offline"], "the will")
