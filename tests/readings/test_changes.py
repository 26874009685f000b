"""A source that sleeps, is switched off, or is read in a new way has done nothing wrong."""

import lzma

import numpy as np
import pytest

from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.core.snapshot import pack, unpack
from sentinel.pipeline.stream import Pipeline
from sentinel.records import Action, Verdict
from sentinel.streams.readings import presence
from tests.support import household
from tests.support.decoding import message
from tests.support.fleets import honest
from tests.support.state_fixture import FIXTURES


def pipeline(saved=None):
    made = Pipeline(StreamSettings(topic="#"), Settings(), "test")
    if saved:
        made.load(unpack(saved))
    return made


def alarms(step):
    calm = ("learning", "trusted")
    told = [
        event for event in step.events if event.kind != "expired" and event.details.get("state") not in calm
    ]
    return [(event.source, event.details.get("state", event.kind)) for event in told]


def run(messages):
    return pipeline().apply(sorted(messages, key=lambda each: each.arrived_ns))


def rounds(table, topic, payload=str, seconds=300):
    return [
        message(topic.format(column), payload(round(float(value), 2)), row * seconds + column)
        for (row, column), value in np.ndenumerate(table)
        if not np.isnan(value)
    ]


def released():
    return lzma.decompress((FIXTURES / "household-1.xz").read_bytes())


def sources(of):
    return {(fleet, name) for fleet, table in of.engine.judge.tables.items() for name in table.rows}


def test_an_upgrade_that_converts_and_renames_accuses_nobody_and_clears_nobody():
    upgraded, later = pipeline(released()), household.messages(household.UPGRADE_ROUND, 900)

    step = upgraded.apply(later)

    [(batch, judged)] = step.judged
    assert alarms(step) == [(household.DEAD, "silent")]
    lying = (np.array(batch.source) == household.LIAR) & (np.array(batch.metric) == "temperature")
    assert ((judged.verdict == Verdict.BAD) == lying).all()
    assert sources(upgraded) == {*zip(batch.metric, batch.source, strict=True), ("humidity", household.DEAD)}


def test_an_upgrade_goes_the_same_however_it_is_batched_and_restarted():
    later = household.messages(household.UPGRADE_ROUND, household.UPGRADE_ROUND + 12)
    whole, split = pipeline(released()), pipeline(released())

    expected, events = whole.apply(later).events, []
    for start in range(0, len(later), 37):
        events += split.apply(later[start : start + 37]).events
        split = pipeline(pack(split.save()))

    assert [(event.kind, event.source, event.time_ns) for event in events] == [
        (event.kind, event.source, event.time_ns) for event in expected
    ]
    assert pack(split.save()) == pack(whole.save())


@pytest.mark.parametrize(("declaring", "at_round"), [(1, 300), (4, 300), (6, 300), (6, 1), (6, 15), (3, 15)])
def test_a_unit_that_is_declared_late_accuses_nobody(declaring, at_round):
    table = 1000 + honest(800, 6)
    table[:, :declaring] /= 1.33322387
    units = [message(f"s{column}/pressure/unit", "mmHg", at_round * 300 - 9) for column in range(declaring)]

    step = run(rounds(table, "s{}/pressure") + units)

    assert alarms(step) == []
    assert (step.judged[0][1].verdict[-600:] == Verdict.GOOD).all()


def test_a_device_that_is_switched_to_another_unit_keeps_its_trust():
    table = honest(400, 6)
    sent = rounds(table, "s{}/temperature")
    sent[-60::6] = [
        each._replace(payload=f"{float(each.payload) * 1.8 + 32} °F".encode()) for each in sent[-60::6]
    ]

    assert (run(sent).judged[0][1].verdict[-60:] == Verdict.GOOD).all()


def sleeping(table, awake_seconds):
    """The first node is online for so long in each round."""
    sent = rounds(table, "s{}/sensor/temperature/state", seconds=1800)
    for row in np.flatnonzero(~np.isnan(table[:, 0])).tolist():
        sent.append(message("s0/status", "online", row * 1800 - 1))
        sent += [message("s0/status", "offline", row * 1800 + awake_seconds + again) for again in (0, 0.5)]
    return sent


def test_a_node_that_sleeps_is_silent_only_before_that_is_known_and_once_it_stays_away():
    table = honest(200, 6)
    table[150:, 0] = np.nan

    silences = [event for event in run(sleeping(table, 8)).events if event.details.get("state") == "silent"]

    start_ns = message("", "").arrived_ns
    first, last = ((event.time_ns - start_ns) / 1800e9 for event in silences)
    assert first < 1 and 150 < last < 170


def test_a_node_that_is_mostly_online_is_silent_at_each_last_will():
    assert alarms(run(sleeping(honest(20, 6), 1500))) == [("s0", "silent")] * 20


def test_absences_have_a_limit(monkeypatch):
    monkeypatch.setattr(presence, "MOST_ABSENCES", 3)
    taking = pipeline()
    taking.apply(
        rounds(honest(1, 6), "s{}/temperature") + [message(f"s{n}/status", "offline", 9) for n in range(9)]
    )

    assert {each.name: each.value for each in taking.engine.judge.measures()}["absences"] == 3


def test_a_plug_that_is_off_is_neither_wrong_nor_silent():
    table = 210 + honest(600, 6)
    table[300:500, 0] = 0

    step = run(rounds(table, "tele/s{}/SENSOR", lambda volts: {"ENERGY": {"Voltage": volts}}))

    assert alarms(step) == []
    assert not (step.judged[0][1].verdict == Verdict.BAD).any()


def test_a_fleet_that_starts_anew_keeps_an_operators_quarantine_and_still_misses_a_source():
    table = 1000 + honest(400, 8)
    table[299:, 7] = np.nan
    units = [message(f"s{column}/pressure/unit", "mmHg", 300 * 300 - 9) for column in range(7)]
    sent = sorted(rounds(table, "s{}/pressure") + units, key=lambda each: each.arrived_ns)
    taking = pipeline()
    taking.apply(sent[:2000])
    taking.engine.act(Action("quarantine", "s0", taking.engine.now_ns))

    events = taking.apply(sent[2000:]).events

    states = {event.source: event.details["state"] for event in events if event.kind == "source"}
    assert states == {**{f"s{column}": "trusted" for column in range(1, 7)}, "s7": "silent"}
    assert taking.engine.judge.explain("pressure", 0)["reason"] == "operator"
