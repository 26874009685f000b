"""No source passes for sound while it is not being checked."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.core.snapshot import pack, unpack
from sentinel.pipeline import unreadable
from sentinel.pipeline.entries import Advance, Order
from sentinel.pipeline.stream import Pipeline
from sentinel.records import HOUR_NS, SECOND_NS, Action, Message, Readings, Signal, Verdict
from tests.support import fleets
from tests.support.lapses import EVERY, HALF, LAPSES, SOUND_ROUNDS
from tests.support.traffic import arriving, items, ratings, readings


def pipeline(kind="readings", **stream):
    return Pipeline(StreamSettings(kind, **stream), Settings(), "test")


def unchecked(engine):
    """By source, why it is not being checked."""
    views = {
        source: engine.explain(fleet, row)
        for fleet, table in engine.judge.tables.items()
        for source, row in table.rows.items()
    }
    return {source: view["unchecked"] for source, view in views.items() if not view["checked"]}


def retained_unchecked(publications):
    states = map(json.loads, {each.topic: each.payload for each in publications if each.retain}.values())
    return {state["source"]: state["unchecked"] for state in states if not state["checked"]}


def garbage(topic, after, count=3):
    return [Message(topic, b"\x00\xff", after[-1].arrived_ns + 1 + number) for number in range(count)]


@pytest.mark.parametrize("reason", LAPSES)
def test_the_sources_affected_are_named_in_the_engine_and_in_their_retained_states(reason):
    judging, (entries, affected) = pipeline(), LAPSES[reason]()
    step = judging.apply(entries)
    expected = dict.fromkeys(affected, reason)
    assert unchecked(judging.engine) == expected
    assert retained_unchecked(step.publications) == expected
    assert retained_unchecked(judging.states()) == expected
    assert judging.engine.explain("temperature", 0)["state"] == "trusted"
    assert "agrees" not in judging.engine.explain("temperature", 0)["summary"]


@pytest.mark.parametrize("reason", ["fleet_silent", "fleet_frozen", "fleet_split", "unreadable"])
def test_a_source_is_checked_again_once_the_trouble_ends(reason):
    judging, back = pipeline(), arriving(readings(60, first_round=SOUND_ROUNDS + 60))
    step = judging.apply([*LAPSES[reason]().entries, *back, Advance(back[-1].arrived_ns)])
    assert unchecked(judging.engine) == retained_unchecked(step.publications) == {}


@pytest.mark.parametrize("message_time", [False, True])
@pytest.mark.parametrize("reason", ["fleet_frozen", "unreadable"])
def test_batching_and_restarts_change_nothing(reason, message_time):
    entries = LAPSES[reason]().entries
    entries += [
        *arriving(readings(90, first_round=SOUND_ROUNDS + 60)),
        Advance(entries[-1].now_ns + 3 * HOUR_NS),
    ]
    whole = pipeline(message_time=message_time)
    expected, publications, saved = whole.apply(entries).publications, [], pipeline().save()
    for start, end in pairwise([*range(0, len(entries), 101), None]):
        restored = pipeline(message_time=message_time)
        restored.load(unpack(pack(saved)))
        publications += restored.apply(entries[start:end]).publications
        saved = restored.save()
    assert publications == expected
    assert pack(saved) == pack(whole.save())


def test_under_message_time_a_stream_that_turns_wholly_unreadable_is_noticed_though_time_stands_still():
    judging, sound = pipeline(message_time=True), arriving(readings(SOUND_ROUNDS))
    step = judging.apply(sound + [each._replace(payload=b"{") for each in sound])
    assert retained_unchecked(step.publications) == dict.fromkeys(EVERY, "unreadable")


def test_a_few_damaged_messages_and_another_topic_of_the_device_say_nothing():
    judging, sound = pipeline(), arriving(readings(SOUND_ROUNDS + 1))
    judging.apply([*sound[:-12], *garbage("sensors/s1/log", sound[:-12]), *sound[-12:]])
    judging.apply(garbage("sensors/s1/log", sound) + garbage("sensors/s2", sound, count=2))
    assert unchecked(judging.engine) == {}


def test_a_topic_that_goes_on_to_name_the_metric_belongs_to_its_source():
    judging = pipeline()
    sound = [
        Message(f"{each.topic}/temp", b"%r" % json.loads(each.payload)["temperature"], each.arrived_ns)
        for each in arriving(readings(SOUND_ROUNDS))
    ]
    judging.apply(sound + garbage("sensors/s1/temp", sound))
    assert unchecked(judging.engine) == {"sensors/s1": "unreadable"}


def test_a_flood_of_unreadable_topics_is_bounded(monkeypatch):
    monkeypatch.setattr(unreadable, "MOST_TOPICS", 50)
    judging = pipeline()
    judging.apply([Message(f"sensors/n{number}", b"\x00\xff", SECOND_NS) for number in range(200)])
    assert len(judging.save()["unreadable"]) == 50


def test_raters_are_not_blamed_for_the_topic_that_they_share():
    judging, sound = pipeline("ratings"), arriving(ratings(600))
    judging.apply(sound + garbage("ratings", sound))
    assert "unreadable" not in unchecked(judging.engine).values()


def test_a_labeller_is_checked_only_when_there_are_others():
    alone, several = pipeline("items"), pipeline("items")
    alone.apply(arriving([("labels/l0", payload) for _, payload in items(600)]))
    several.apply(arriving(items(600)))
    assert (unchecked(alone.engine), unchecked(several.engine)) == ({"labels/l0": "too_few_peers"}, {})


def test_the_sources_behind_an_offline_gateway_are_not_checked():
    engine, batch = Engine(StreamSettings()), fleets.readings(fleets.honest(100, 6))
    engine.process(replace(batch, gateway=["bridge" * (source < "s002") for source in batch.source]))
    signal = np.array([Signal.GATEWAY_OFFLINE], np.uint8)
    engine.process(Readings(batch.time_ns[-1:], ["bridge"], [""], np.array([np.nan]), signal=signal))
    assert unchecked(engine) == {"s000": "gateway_offline", "s001": "gateway_offline"}


def test_a_source_whose_readings_all_come_late_is_not_checked():
    engine, batch = Engine(StreamSettings()), fleets.readings(fleets.honest(160, 6))
    held_back = (np.array(batch.source) == "s002") & (batch.time_ns > batch.time_ns[600])
    # Each tenth round it sends what it took from twenty to ten rounds before.
    step_ns = 10 * fleets.ROUND_NS
    arrived_ns = np.where(held_back, (batch.time_ns // step_ns + 2) * step_ns, batch.time_ns)
    order = [at for at in np.argsort(arrived_ns, kind="stable") if arrived_ns[at] <= batch.time_ns[-1]]
    sources, metrics = [batch.source[at] for at in order], batch.metric[: len(order)]
    engine.process(Readings(arrived_ns[order], sources, metrics, batch.value[order], batch.time_ns[order]))
    assert unchecked(engine) == {"s002": "late"}


def test_panels_that_have_known_only_the_dark_are_not_checked_as_they_wake():
    table = np.zeros((101, 6))
    table[-1] = np.arange(50, 56)
    outcome = fleets.judge(table, metric="power")
    assert (outcome.verdict[-1] == Verdict.UNKNOWN).all()
    assert list(unchecked(outcome.engine).values()) == ["unknown_range"] * 6


@pytest.mark.parametrize(
    ("kind", "source", "messages"),
    [
        ("readings", min(HALF), readings(120)),
        ("items", "labels/l1", items(1200)),
        ("ratings", "u1", ratings(1200)),
    ],
    ids=["readings", "items", "ratings"],
)
def test_an_operators_quarantine_outlasts_a_relearn(kind, source, messages):
    judging, entries = pipeline(kind), arriving(messages)
    third = len(entries) // 3

    def order(verb, at):
        return judging.apply([Order(Action(verb, source, entries[at].arrived_ns))]).events

    def view():
        ((fleet, table),) = judging.engine.judge.tables.items()
        return judging.engine.explain(fleet, table.rows[source])

    judging.apply(entries[:third])
    order("quarantine", third - 1)
    since_ns = view()["since_ns"]
    assert order("relearn", third) == []
    [(batch, judged)] = judging.apply(entries[third : 2 * third]).judged
    own = np.array(batch.user if kind == "ratings" else batch.source) == source
    assert set(judged.verdict[own]) == {Verdict.BAD}
    assert (view()["state"], view()["reason"], view()["since_ns"]) == ("quarantined", "operator", since_ns)
    order("release", 2 * third)
    judging.apply(entries[2 * third :])
    assert view()["state"] == "trusted"
