"""Discovery on a real broker, with the templates rendered by Jinja, as Home Assistant renders them."""

import json
import re

import pytest
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from sentinel.config.service import PublishSettings, Settings
from sentinel.pipeline.entries import Advance, Order
from sentinel.pipeline.stream import Pipeline
from sentinel.records import SECOND_NS, Action
from tests.support.embedded import Embedded
from tests.support.lapses import LAPSES
from tests.support.mosquitto import Mosquitto
from tests.support.stage import SENSORS, faulty_fleet
from tests.support.traffic import arriving
from tests.support.waiting import wait_for

NAMES = ["{{ 7 * 7 }} küche 50%", "a b", "a_b", "a/b"]
LIAR = f"sensors/{NAMES[0]}"


def rendered(template, payload):
    known = {"value_json": json.loads(payload)} if payload else {}
    return ImmutableSandboxedEnvironment(undefined=StrictUndefined).from_string(template).render(known)


def entities(retained):
    """By source: its configuration, and the payload on its state topic."""
    found = {}
    for topic, payload in retained.items():
        if topic.startswith("homeassistant/") and payload:
            assert re.fullmatch(r"homeassistant/binary_sensor/[A-Za-z0-9_-]+/config", topic)
            config = json.loads(payload)
            found[config["device"]["name"]] = config, retained.get(config["state_topic"])
    return found


def published(**publish):
    pipeline = Pipeline(SENSORS, Settings(publish=PublishSettings(**publish)), "test")
    return {each.topic: each.payload for each in pipeline.apply(arriving(faulty_fleet(NAMES))).publications}


def test_discovery_is_off_unless_asked_for():
    assert entities(published()) == {}


@pytest.mark.parametrize(
    ("state", "problem"),
    [("quarantined", "ON"), ("silent", "ON"), ("suspect", "OFF"), ("trusted", "OFF"), ("learning", "OFF")],
)
def test_only_a_finding_is_a_problem(state, problem):
    config, _ = entities(published(home_assistant=True))[LIAR]
    assert rendered(config["value_template"], json.dumps({"state": state})) == problem
    # A forgotten source's state is cleared, which must raise no error in Home Assistant's log.
    assert (rendered(config["value_template"], b""), rendered(config["json_attributes_template"], b"")) == (
        "OFF",
        "{}",
    )


@pytest.mark.parametrize("reason", LAPSES)
def test_a_source_that_is_not_checked_is_unknown_and_never_ok(reason):
    pipeline = Pipeline(SENSORS, Settings(publish=PublishSettings(home_assistant=True)), "test")
    entries, affected = LAPSES[reason]()
    found = entities({each.topic: each.payload for each in pipeline.apply(entries).publications})
    shown = {name: rendered(own["value_template"], state) for name, (own, state) in found.items()}
    assert shown == dict.fromkeys(found, "OFF") | dict.fromkeys(affected, "None")


def test_a_mute_quiets_the_entity_until_it_ends_even_across_a_restart():
    settings, retained = Settings(publish=PublishSettings(home_assistant=True)), {}

    def shown_after(pipeline, *entries):
        retained.update((each.topic, each.payload) for each in pipeline.apply(entries).publications)
        config, state = entities(retained)[LIAR]
        afresh = {each.topic: each.payload for each in pipeline.states()}[config["state_topic"]]
        return {rendered(config["value_template"], each) for each in (state, afresh)}

    first, second = (Pipeline(SENSORS, settings, "test") for _ in range(2))
    assert shown_after(first, *arriving(faulty_fleet(NAMES))) == {"ON"}
    now_ns = first.engine.now_ns
    mute = Order(Action("mute", LIAR, now_ns, until_ns=now_ns + 60 * SECOND_NS))
    assert shown_after(first, mute) == {"OFF"}
    assert shown_after(first, Order(Action("mute", LIAR, now_ns))) == {"ON"}
    assert shown_after(first, mute) == {"OFF"}
    second.load(first.save())
    assert shown_after(second, Advance(now_ns + 30 * SECOND_NS)) == {"OFF"}
    assert shown_after(second, Advance(now_ns + 70 * SECOND_NS)) == {"ON"}


def test_each_judged_source_gets_a_problem_entity_with_its_evidence(tmp_path):
    messages = faulty_fleet(NAMES)
    config = '[publish]\nhome_assistant = true\n[[streams]]\ntopic = "#"\nmessage_time = true'
    with Mosquitto(tmp_path) as broker, Embedded(tmp_path, broker.url, config) as daemon:
        broker.publish(messages)
        daemon.wait_for_messages(len(messages))
        # It comes late, as Home Assistant does after a restart.
        with broker.subscriber("homeassistant/#", "sentinel/sources/#", "sentinel/status") as client:

            def retained():
                return {message.topic: message.payload for message in client.messages[:]}

            def problems():
                found = entities(retained()).items()
                return {name: rendered(own["value_template"], state) for name, (own, state) in found if state}

            wait_for(lambda: len(problems()) == 12 and problems()[LIAR] == "ON")
            assert list(problems().values()).count("ON") == 1
            found = entities(retained())
            assert len({own["unique_id"] for own, _ in found.values()}) == 12
            own, state = found[LIAR]
            evidence = json.loads(rendered(own["json_attributes_template"], state))
            assert (own["device_class"], evidence["trust"]) == ("problem", "quarantined")
            assert "above its peers" in evidence["summary"]
            assert evidence["peers"]
            wait_for(lambda: retained().get(own["availability_topic"]) == b"online")

            daemon.act(Action("release", LIAR, 0))
            wait_for(lambda: problems()[LIAR] == "OFF")
            daemon.act(Action("forget", LIAR, 0))
            wait_for(lambda: LIAR not in entities(retained()))
        # It has heard its own entities on `#`, and taken none for a sensor.
        assert len(daemon.sources()) == 11
