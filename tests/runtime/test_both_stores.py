"""What the one service loop promises, of the daemon on SQLite and of a worker on JetStream alike."""

import threading

import pytest

from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.core.snapshot import pack
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Action
from sentinel.runtime import judging_thread
from tests.support import nats, traffic
from tests.support.embedded import Embedded
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import wait_for

nats_url = nats.nats_url

STREAM = '[[streams]]\ntopic = "sensors/#"\nmessage_time = true\n'


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path, settings=["log_type all"]) as running:
        yield running


def judge_all(broker, service, messages):
    count = service.metric("sentinel_messages_total") + len(messages)
    broker.publish(messages)
    service.wait_for_messages(count)


def retained(client):
    latest = {message.topic: message.payload for message in client.messages[:]}
    return {topic for topic, payload in latest.items() if payload}


def test_a_change_of_settings_brings_the_retained_states_in_line(tmp_path, broker, nats_url):
    with (
        broker.subscriber("homeassistant/#") as home_assistant,
        broker.subscriber("+/sources/#") as states,
        Embedded(tmp_path, broker.url, STREAM, nats_url) as service,
    ):

        def restart(publish):
            assert service.stop() is None
            service.config = f"[publish]\n{publish}\n{STREAM}"
            service.start()

        judge_all(broker, service, traffic.readings(60))
        wait_for(lambda: len(retained(states)) == 12, "the states")

        restart("home_assistant = true")
        wait_for(
            lambda: len(retained(home_assistant)) == 12, "an entity for each source, with no new message"
        )

        restart('prefix = "new"')
        wait_for(lambda: not retained(home_assistant), "the entities to be cleared")
        wait_for(
            lambda: [each.split("/")[0] for each in retained(states)] == ["new"] * 12, "the states to move"
        )


def test_entries_that_raise_are_set_aside_and_cost_no_other(tmp_path, broker, nats_url, monkeypatch):
    sound = traffic.readings(60)
    expected = Pipeline(StreamSettings(message_time=True), Settings(), "")
    expected.apply(traffic.arriving(sound))
    apply = Pipeline.apply

    def fragile(self, entries):
        step = apply(self, entries)
        assert all(entry.topic != "sensors/poison" for entry in entries)
        return step

    monkeypatch.setattr(Pipeline, "apply", fragile)
    poisoned = sound[:]
    for at in (700, 251, 250):
        poisoned.insert(at, ("sensors/poison", sound[at][1]))
    with Embedded(tmp_path, broker.url, STREAM, nats_url) as service:
        broker.publish(poisoned)
        service.wait_for_messages(len(sound))
        assert [entry["topic"] for entry in service.logged("entry_set_aside")] == ["sensors/poison"] * 3
        assert service.stop() is None
        service.start().wait_for_messages(len(sound))

        assert service.metric("sentinel_journal_set_aside_total") == 3
        assert pack(service.daemon.pipelines["readings"].engine.save()) == pack(expected.engine.save())
        if not nats_url:
            kept = service.daemon.receiver.journal.commits._read("SELECT stream, entry FROM set_aside")
            assert [(stream, b"sensors/poison" in entry) for stream, entry in kept] == [
                ("readings", True)
            ] * 3


@pytest.mark.parametrize("step", ["apply", "save"], ids=["judging", "copying for a snapshot"])
def test_receiving_acknowledging_and_http_go_on_during_a_long_step(
    tmp_path, broker, nats_url, monkeypatch, step
):
    begun, ended, original = threading.Event(), threading.Event(), getattr(Pipeline, step)

    def long(*arguments):
        begun.set()
        ended.wait()
        return original(*arguments)

    with Embedded(tmp_path, broker.url, "snapshot_seconds = 0.05\n" + STREAM, nats_url) as service:
        judge_all(broker, service, traffic.readings(1))
        monkeypatch.setattr(Pipeline, step, long)
        try:
            broker.publish(traffic.readings(1, first_round=1))
            assert begun.wait(120)
            broker.publish(traffic.readings(10, first_round=2))
            wait_for(
                lambda: broker.log().count("Received PUBACK from sentinel") == 144, "the acknowledgements"
            )
            assert [service.get(path)[0] for path in ("/-/healthy", "/-/ready", "/")] == [200] * 3
            assert service.metric("sentinel_messages_total") == 12

            with monkeypatch.context() as patch:
                patch.setattr(judging_thread, "_LONGEST_STEP_SECONDS", 0)
                assert service.get("/-/healthy") == (
                    503,
                    "judging is stuck: restart, and report this as a bug\n",
                )
        finally:
            ended.set()
        service.wait_for_messages(144)


def test_an_order_is_carried_out_before_its_answer_and_survives_a_restart(tmp_path, broker, nats_url):
    def quarantined():
        return [row["source"] for row in service.sources() if row["state"] == "quarantined"]

    with Embedded(tmp_path, broker.url, STREAM, nats_url) as service:
        judge_all(broker, service, traffic.readings(5))
        service.act(Action("quarantine", "sensors/s3", 0))
        assert quarantined() == ["sensors/s3"]
        assert service.stop() is None
        service.start().wait_for_messages(60)
        assert quarantined() == ["sensors/s3"]
