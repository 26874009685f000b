"""One stream's step, with no broker and no store."""

import json
from functools import cache
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentinel.config.service import LimitSettings, PublishSettings, Settings
from sentinel.config.stream import StreamSettings
from sentinel.core.snapshot import pack, unpack
from sentinel.pipeline.entries import Advance, Order, Resume, in_steps
from sentinel.pipeline.stream import Pipeline
from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS, Action, Message, State
from tests.support import traffic

START_NS = traffic.START_SECONDS * SECOND_NS
MESSAGES = {
    "readings": traffic.readings(330, liar_from=300),
    "items": traffic.items(600),
    "ratings": traffic.ratings(600),
}


def pipeline(kind="readings", max_rate=1000.0, answer_all=True, **stream):
    publish = PublishSettings(purify=True, answer_all=answer_all)
    return Pipeline(
        StreamSettings(kind, **stream), Settings(publish=publish, limits=LimitSettings(max_rate)), "i"
    )


def payloads(step, prefix):
    return [json.loads(each.payload) for each in step.publications if each.topic.startswith(prefix)]


def records(judging):
    return sum(int(table.trust["records"].sum()) for table in judging.engine.judge.tables.values())


@cache
def uninterrupted(kind):
    entries = traffic.arriving(MESSAGES[kind])
    source = entries[0].topic if kind != "ratings" else "u1"
    for at, make in [
        (500, Resume),
        (400, lambda now: Order(Action("quarantine", source, now))),
        (200, Advance),
    ]:
        entries.insert(at, make(entries[at].arrived_ns))
    whole = pipeline(kind)
    return entries, sorted(whole.apply(entries).publications), pack(whole.save())


@pytest.mark.parametrize("kind", MESSAGES)
@settings(derandomize=True, deadline=None, database=None, max_examples=8)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=4))
def test_a_restore_at_any_point_changes_nothing(kind, cuts):
    entries, expected, final = uninterrupted(kind)
    publications, saved = [], pack(pipeline(kind).save())
    for start, end in pairwise([0, *sorted(int(cut * len(entries)) for cut in cuts), None]):
        restored = pipeline(kind)
        assert restored.load(unpack(saved)) == []
        publications += restored.apply(entries[start:end]).publications
        saved = pack(restored.save())
    assert sorted(publications) == expected
    assert saved == final


def test_purify_republishes_exactly_the_readings_that_are_not_bad():
    step = pipeline().apply(traffic.arriving(MESSAGES["readings"]))
    [(batch, judged)] = step.judged
    clean = [each for each in step.publications if each.topic.startswith("sentinel/clean/")]
    rows = zip(batch.source, batch.value, judged.verdict, strict=True)
    passed = [(f"sentinel/clean/{source}", value) for source, value, verdict in rows if verdict != 2]
    assert [(each.topic, json.loads(each.payload)["temperature"]) for each in clean] == passed
    assert max(value for _, value in passed) < 30
    assert json.loads(clean[0].payload)["time"] == "2023-11-14T22:13:20.000Z"


def test_corrected_values_are_republished_by_choice_and_always_marked():
    settings = Settings(publish=PublishSettings(corrected=True))
    step = Pipeline(StreamSettings(), settings, "i").apply(traffic.arriving(MESSAGES["readings"]))
    [(batch, judged)] = step.judged
    clean = payloads(step, "sentinel/clean/")
    assert len(clean) == len(batch.value)
    assert ["corrected" in each for each in clean] == (judged.verdict == 2).tolist()
    last = [each for each in clean if "corrected" in each][-1]
    (mark,) = last["corrected"]
    assert (mark["metric"], mark["correction"]) == ("temperature", "offset")
    assert mark["sent"] - last["temperature"] == pytest.approx(25, abs=0.3)
    assert 0 < mark["uncertainty"] < 1


def test_each_transition_has_an_event_and_a_retained_state_until_its_source_expires():
    judging = pipeline()
    step = judging.apply(traffic.arriving(MESSAGES["readings"]))
    events = payloads(step, "sentinel/events/readings/")
    assert len({event["id"] for event in events}) == len(step.events) > 12
    retained = {each.topic: each.payload for each in step.publications if each.retain}
    assert len(retained) == 12
    assert json.loads(retained["sentinel/sources/readings/temperature/sensors/s0"])["state"] == "quarantined"

    later = judging.apply([Advance(START_NS + days * DAY_NS) for days in range(1, 200)])
    retained |= {each.topic: each.payload for each in later.publications if each.retain}
    assert set(retained.values()) == {b""}
    assert not list(judging.states())


@pytest.mark.parametrize(
    ("kind", "topic", "query"),
    [
        ("items", "labels/app", {"features": {"x": -2, "y": 0}}),
        ("ratings", "ratings", {"user": "u1", "item": "i4"}),
    ],
)
def test_an_answer_repeats_the_callers_id(kind, topic, query):
    entries = traffic.arriving([*MESSAGES[kind], (topic, query | {"id": "q-7"}), (topic, query | {"id": 8})])
    assert len(payloads(pipeline(kind).apply(entries), "sentinel/answers/")) == 602
    first, second = payloads(pipeline(kind, answer_all=False).apply(entries), f"sentinel/answers/{topic}")
    assert (first["id"], second["id"]) == ("q-7", 8)
    assert first["predicted"] == ("left" if kind == "items" else pytest.approx(5, abs=0.7))
    assert 0 <= first["certainty"] <= 1


def test_with_message_time_the_wall_clock_moves_nothing():
    judging = pipeline(message_time=True)
    judging.apply(traffic.arriving(MESSAGES["readings"][:600]))
    before, wall_ns = pack(judging.save()), START_NS + 1000 * DAY_NS
    judging.apply([Advance(wall_ns), Resume(wall_ns)])
    assert pack(judging.save()) == before
    judging.apply([Order(Action("mute", traffic.LIAR, wall_ns, until_ns=wall_ns + HOUR_NS))])
    assert (
        judging.engine.judge.tables["temperature"].trust["muted_until_ns"][0]
        == judging.engine.now_ns + HOUR_NS
    )


def burst(count, at_ns, topic="sensors/loud"):
    return [Message(topic, b'{"temperature": %d, "humidity": 50}' % (n % 7), at_ns + n) for n in range(count)]


def test_a_source_past_its_rate_is_refused_and_no_other_is():
    judging = pipeline(max_rate=1)
    judging.apply(burst(700, START_NS) + burst(5, START_NS + 1000, "sensors/quiet"))
    assert judging.refused == {"too_fast": 100}
    judging.apply(burst(5, START_NS + HOUR_NS))
    assert records(judging) == 2 * 610


def test_the_rate_limit_spares_a_backlog_but_not_for_ever():
    judging, back_ns = pipeline(max_rate=1), START_NS + HOUR_NS
    judging.apply([*burst(1, START_NS), Resume(back_ns), *burst(3600, back_ns)])
    assert not judging.refused
    judging.apply(burst(1, back_ns + HOUR_NS) + burst(700, back_ns + 2 * HOUR_NS))
    assert judging.refused == {"too_fast": 100}


def test_the_rate_limit_spares_a_recording_played_fast():
    judging = pipeline(max_rate=0.02, message_time=True)
    judging.apply(
        [each._replace(arrived_ns=START_NS + DAY_NS) for each in traffic.arriving(MESSAGES["readings"])]
    )
    assert records(judging) == len(MESSAGES["readings"])


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("by_source", [False, True])
def test_a_backlog_after_an_outage_accuses_nobody(timed, by_source):
    """Three hours of a moving level arrive within a second."""
    messages = traffic.arriving(traffic.readings(700, timed=timed))
    before, backlog, after = messages[:4800], messages[4800:6960], messages[6960:]
    back_ns = after[0].arrived_ns - SECOND_NS
    backlog = sorted(backlog, key=lambda each: each.topic) if by_source else backlog
    rushed = [each._replace(arrived_ns=back_ns + number * 100_000) for number, each in enumerate(backlog)]
    judging = pipeline()
    judging.apply(before)
    step = judging.apply([Resume(back_ns), *rushed, *after])
    assert [(event.source, event.details) for event in step.events if event.kind == "source"] == []
    assert set(judging.engine.judge.tables["temperature"].trust["state"][:12]) == {State.TRUSTED}


def test_a_flood_of_invented_names_evicts_and_launders_nobody():
    judging = pipeline(max_sources=200)
    for number, message in enumerate(traffic.arriving(traffic.readings(400, liar_from=300))):
        names = range(25 * number, 25 * number + 25) if number >= 12 * 330 else ()
        invented = [Message(f"fake/{name}", b'{"temperature": 45}', message.arrived_ns) for name in names]
        judging.apply([message, *invented])
    table = judging.engine.judge.tables["temperature"]
    honest = table.trust[[table.rows[f"sensors/s{number}"] for number in range(12)]]
    assert honest["state"].tolist() == [State.QUARANTINED] + [State.TRUSTED] * 11
    assert set(honest["records"]) == {400}
    assert len(table.rows) <= 200


def test_wide_messages_are_judged_a_few_at_a_time_and_none_is_left_out():
    entries = [Resume(0), *(Message(f"wide/{number}", b"1," * 50_000, 0) for number in range(10))]

    steps = list(in_steps(entries))

    assert [len(step) for step in steps] == [4, 3, 3, 1]
    assert [entry for step in steps for entry in step] == entries
