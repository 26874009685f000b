"""Honest fleets of every shape raise no alarm."""

import numpy as np
import pytest

from sentinel.config.readings import FleetRule, MetricSettings, ReadingsSettings
from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import Readings, Verdict
from sentinel_sim.scenarios import simulate
from tests.support.fleets import honest, judge, readings


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    "scenario", ["honest", "pressure", "whole-degrees", "skewed", "two-modes", "saturated", "calm"]
)
def test_an_honest_fleet_is_not_byzantine(scenario, seed):
    block = simulate(scenario, seed=seed).whole()
    source, metric, value = (block.columns[key] for key in ("source", "metric", "value"))

    judged = Engine(StreamSettings()).process(Readings(block.time_ns, list(source), list(metric), value))

    assert {event.kind for event in judged.events} == {"source"}
    assert "quarantined" not in {event.details["state"] for event in judged.events}
    assert (judged.verdict == Verdict.BAD).mean() < 0.003
    assert (judged.verdict == Verdict.GOOD).mean() > 0.9


def test_a_fleet_that_hardly_changes_is_not_stuck():
    random = np.random.default_rng(1)
    table = 21 + random.normal(0, 0.4, 20) + random.normal(0, 0.05, (3000, 20))

    outcome = judge(table, decimals=0)

    assert outcome.accused == set()
    assert {event.kind for event in outcome.events} == {"source"}


@pytest.mark.parametrize("standby", [0.0, 1.2])
def test_appliances_that_switch_on_and_off_are_not_compared(standby):
    random = np.random.default_rng(3)
    on = np.cumsum(random.random((3000, 12)) < random.uniform(0.002, 0.05, 12), axis=0) % 2 == 1
    load = random.lognormal(4.5, 1.5, 12) * random.normal(1, 0.02, on.shape)

    outcome = judge(np.where(on, load, standby * random.normal(1, 0.1, on.shape)), decimals=1, metric="power")

    assert outcome.accused == set()
    assert outcome.bad.mean() < 0.01


def test_sources_that_report_on_change_or_lose_most_messages_are_still_judged():
    table = honest(2000, noise=0.03).round(1)
    table[1500:, 3] += 3
    unchanged = np.diff(table, axis=0, prepend=0) == 0
    table[unchanged & (np.arange(20) < 10)] = np.nan
    table[(np.random.default_rng(1).random(table.shape) < 0.6) & (np.arange(20) >= 15)] = np.nan

    outcome = judge(table)

    assert outcome.accused == {3}
    assert "silent" not in {event.details["state"] for event in outcome.of_kind("source")}


def test_a_slow_source_among_fast_ones_is_judged():
    table = honest(4000)
    table[3000:, 3] += 3
    table[np.arange(4000) % 20 > 0, 3:5] = np.nan

    outcome = judge(table)

    assert outcome.accused == {3}
    assert outcome.states(4) == ["trusted"]


def test_a_late_joiner_learns_and_is_then_trusted():
    table = honest()
    table[:500, 3] = np.nan

    outcome = judge(table)

    assert outcome.reason[505, 3] == "learning"
    assert outcome.states(3) == ["trusted"]


def test_a_circular_metric_passes_through_north():
    table = (honest() - 20) * 15
    table[600:, 3] += 90
    settings = StreamSettings(readings=ReadingsSettings(metrics={"heading": MetricSettings(period=360)}))

    outcome = judge(table % 360, settings, metric="heading")

    assert outcome.accused == {3}
    assert outcome.explain(3)["size"] == pytest.approx(90, abs=4)
    assert np.delete(outcome.bad, 3, axis=1).mean() < 0.001


@pytest.mark.parametrize(
    ("settings", "fleets"),
    [
        (ReadingsSettings(split_level=2), {"freezer/temperature": 3, "office/temperature": 27}),
        (
            ReadingsSettings(fleets=(FleetRule("cold", "+/freezer/#"),)),
            {"cold/temperature": 3, "temperature": 27},
        ),
    ],
)
def test_freezers_can_be_set_apart_from_offices(settings, fleets):
    table = honest(200, sources=30)
    table[:, :3] -= 40
    batch = readings(table, names=lambda column: f"site/{'freezer' if column < 3 else 'office'}/{column}")
    engine = Engine(StreamSettings(readings=settings))

    judged = engine.process(batch)

    assert {fleet: len(table.rows) for fleet, table in engine.judge.tables.items()} == fleets
    assert not (judged.verdict == Verdict.BAD).any()
