"""Silence, outages, backlogs, clocks and what devices say of themselves."""

from dataclasses import replace

import numpy as np
import pytest

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import DAY_NS, HOUR_NS, Action, Readings, Signal, State, Verdict
from tests.support.fleets import ROUND_NS, START_NS, honest, judge, name, part, readings

END_NS = START_NS + 300 * ROUND_NS


def signal(kind, source, time_ns=END_NS, metric=""):
    return Readings(
        np.array([time_ns]), [source], [metric], np.array([np.nan]), signal=np.array([kind], np.uint8)
    )


@pytest.fixture
def engine():
    """One that has learned a fleet for 300 rounds."""
    return judge(honest(300)).engine


def test_a_source_that_stops_is_silent_until_it_is_back():
    table = honest()
    table[300:600, 3] = np.nan

    outcome = judge(table)

    assert outcome.states(3) == ["trusted", "silent", "trusted"]
    assert outcome.alerts("silent") == []


def test_a_silent_gateway_raises_one_alert():
    table = honest()
    table[300:600, :8] = np.nan

    outcome = judge(table)

    assert outcome.alerts("silent") == [True, False]
    assert {event.details["state"] for event in outcome.of_kind("source")} == {"trusted"}


def test_a_source_that_does_not_return_with_its_gateway_is_silent_on_its_own():
    table = honest()
    table[300:600, :8] = np.nan
    table[600:, 0] = np.nan

    assert judge(table).states(0) == ["trusted", "silent"]


def test_a_wholly_silent_fleet_is_noticed_with_no_record_to_show_it(engine):
    events = [event for hour in range(1, 9) for event in engine.advance(END_NS + hour * HOUR_NS)]

    assert [(event.kind, event.details["active"]) for event in events] == [("silent", True)]


@pytest.mark.parametrize("days", [1, 400])
def test_the_listeners_own_outage_silences_and_expires_nobody(engine, days):
    engine.resume(END_NS + days * DAY_NS)

    events = engine.advance(END_NS + days * DAY_NS + ROUND_NS)
    outcome = judge(honest(400)[300:] + 5, engine=engine, first_round=301 + 288 * days)

    assert events + outcome.events == []


@pytest.mark.parametrize("stamped", [False, True])
def test_a_backlog_accuses_nobody_and_is_still_judged(engine, stamped):
    table = honest(1200)
    table[500:, 3] += 3
    backlog = readings(table[300:900], first_round=300)
    back_ns = int(backlog.time_ns[-1])
    arrived_ns = back_ns + np.arange(len(backlog.time_ns)) * 50_000
    engine.resume(back_ns)

    judged = engine.process(
        replace(backlog, time_ns=arrived_ns, taken_ns=backlog.time_ns if stamped else None)
    )
    later = judge(table[900:], engine=engine, first_round=900)

    assert {event.source for event in judged.events if event.kind == "source"} == {name(3)}
    assert judged.state[-17] == State.QUARANTINED
    assert later.events == []


def test_one_sources_old_readings_are_not_compared_with_the_present(engine):
    old = readings(honest(50)[:, :1])

    judged = engine.process(replace(old, time_ns=np.full(50, END_NS), taken_ns=old.time_ns))

    assert (judged.verdict[1:] == Verdict.UNKNOWN).all()
    assert engine.reasons[judged.reason[-1]] == "late"
    assert [event for event in judged.events if event.kind == "source"] == []


@pytest.mark.parametrize("flagged_by_decoder", [False, True])
def test_a_bad_clock_is_reported_apart_and_hides_no_bad_value(engine, flagged_by_decoder):
    table = honest(500)[300:]
    table[100:, 3] += 3
    batch = readings(table, first_round=300)
    own = np.array(batch.source) == name(3)
    if flagged_by_decoder:
        batch = replace(batch, signal=(own * Signal.BAD_CLOCK).astype(np.uint8))
    else:
        batch = replace(batch, taken_ns=batch.time_ns - own * 5 * HOUR_NS)

    judged = engine.process(batch)

    assert [(event.source, event.details["active"]) for event in judged.events if event.kind == "clock"] == [
        (name(3), True)
    ]
    assert (judged.verdict[own][50], engine.reasons[judged.reason[own][50]]) == (Verdict.GOOD, "bad_clock")
    assert judged.state[own][-1] == State.QUARANTINED


def test_a_devices_own_errors_are_evidence_against_it(engine):
    judged = [engine.process(signal(Signal.BAD_READING, name(3), metric="temperature")) for _ in range(5)]

    assert [one.verdict[0] for one in judged] == [Verdict.BAD] * 5
    assert (judged[-1].events[0].details["state"], judged[-1].events[0].details["reason"]) == (
        "quarantined",
        "device_error",
    )


def test_a_last_will_silences_a_device_and_its_parts():
    engine = judge(honest(300), names=lambda column: f"box{column // 2}/probe/{column}").engine

    events = engine.process(signal(Signal.OFFLINE, "box1")).events

    assert [(event.source, event.details["state"]) for event in events] == [
        ("box1/probe/2", "silent"),
        ("box1/probe/3", "silent"),
    ]
    assert engine.process(signal(Signal.OFFLINE, "box1")).events == []
    assert engine.process(signal(Signal.OFFLINE, "stranger")).events == []


def test_a_gateway_that_says_it_is_offline_is_one_event(engine):
    table = honest(600)[300:]
    first = readings(table[:1], first_round=300)
    engine.process(replace(first, gateway=["bridge"] * 2 + [""] * 18))
    table[:, :2] = np.nan

    events = engine.process(signal(Signal.GATEWAY_OFFLINE, "bridge", END_NS + ROUND_NS)).events
    events += engine.process(signal(Signal.OFFLINE, name(0), END_NS + ROUND_NS)).events
    events += judge(table[1:], engine=engine, first_round=301).events

    assert [(event.kind, event.details["sources"]) for event in events] == [("gateway", 2)]


def test_a_row_written_twice_counts_once_and_gets_the_same_verdict():
    table = honest(400)
    table[300:, 3] += 3
    batch = readings(table)
    twice = Readings(
        batch.time_ns.repeat(2), np.repeat(batch.source, 2).tolist(), batch.metric * 2, batch.value.repeat(2)
    )

    once, doubled = (Engine(StreamSettings()).process(records) for records in (batch, twice))

    assert doubled.events == once.events
    assert (doubled.verdict == once.verdict.repeat(2)).all()


def test_frequent_restarts_hide_no_dead_source(engine):
    table = honest(400)
    table[:, 3] = np.nan
    events = []
    for first in range(300, 400, 4):
        engine.resume(START_NS + first * ROUND_NS)
        events += judge(table[first : first + 4], engine=engine, first_round=first).events

    assert [(event.source, event.details["state"]) for event in events] == [(name(3), "silent")]


def test_a_source_left_unplugged_after_a_recalibration_is_silent(engine):
    table = honest(400)[300:]
    table[:, 3] = np.nan
    engine.act(Action("relearn", name(3), END_NS))

    assert judge(table, engine=engine, first_round=300).states(3) == ["silent"]


@pytest.mark.parametrize("retired", [False, True])
def test_a_gateway_that_never_says_it_is_back_does_not_stay_offline(engine, retired):
    relayed = replace(readings(honest(310)[300:], first_round=300), gateway=["bridge"] * 200)
    engine.process(part(relayed, 0, 20))
    engine.process(signal(Signal.GATEWAY_OFFLINE, "bridge", END_NS + ROUND_NS))

    events = engine.advance(END_NS + 100 * DAY_NS) if retired else engine.process(part(relayed, 20)).events

    assert [event.details["active"] for event in events if event.kind == "gateway"] == [False] * (not retired)
    assert {measure.name: measure.value for measure in engine.judge.measures()}["gateways_offline"] == 0


@pytest.mark.parametrize("rounds", [20, 500])
def test_the_first_readings_after_an_outage_are_not_bad_for_what_changed_meanwhile(rounds):
    table = honest(1200, 12)
    table[600 : 600 + rounds] = np.nan
    table[600 + rounds :] += 9

    assert not judge(table).bad.any()
