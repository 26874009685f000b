"""Liars inside three deviations: overfull bins, and the clean estimate."""

import numpy as np
import pytest

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import Readings
from sentinel_sim.scenarios import simulate
from tests.support.fleets import judge, name


def crowded(share, level=70.0, deviation=5.0):
    random = np.random.default_rng(2)
    table = random.normal(0, 1, (120, 1000))
    liars = round(share * 1000)
    table[:, :liars] = random.normal(2, 0.03, (120, liars))
    return level + deviation * table


@pytest.mark.parametrize(("level", "deviation"), [(70, 5), (100_000, 40)])
def test_two_percent_are_traced_while_the_batch_estimate_holds(level, deviation):
    outcome = judge(crowded(0.02, level, deviation))

    (view,) = outcome.engine.judge.fleets()
    (overfull,) = view["overfull_bins"]
    assert overfull["low"] < level + 2 * deviation < overfull["high"]
    assert sorted(overfull["sources"]) == [name(column) for column in range(20)]
    assert outcome.accused == set(range(20))
    assert (view["estimate"]["method"], view["estimate"]["assumption_holds"]) == ("batches", True)
    assert view["estimate"]["mean"] == pytest.approx(level, abs=0.1 * deviation)
    assert view["estimate"]["deviation"] == pytest.approx(deviation, rel=0.1)
    assert outcome.alerts("overfull") == [True]
    assert outcome.alerts("batch_assumption") == []


def test_twenty_percent_break_the_assumption_and_the_robust_estimate_takes_over():
    outcome = judge(crowded(0.2))

    estimate = outcome.engine.judge.fleets()[0]["estimate"]
    assert (estimate["method"], estimate["assumption_holds"]) == ("robust", False)
    assert estimate["mean"] == pytest.approx(70, abs=0.3 * 5)
    assert outcome.alerts("batch_assumption") == [True]
    gauges = {measure.name: measure.value for measure in outcome.engine.judge.measures()}
    assert gauges["clean_batch_assumption_holds"] == 0
    assert gauges["corrupt_votes_ratio"] == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(("share", "holds", "tolerance"), [(0.02, True, 0.1), (0.2, False, 0.3)])
def test_the_same_holds_for_a_fleet_that_follows_the_day(share, holds, tolerance):
    run = simulate("concentrated", share=share)
    block, engine = run.whole(), Engine(StreamSettings())
    source, metric, value = (block.columns[key] for key in ("source", "metric", "value"))

    engine.process(Readings(block.time_ns, list(source), list(metric), value))

    (view,) = engine.judge.fleets()
    mean, deviation = run.honest(int(block.time_ns[-1]))
    assert view["estimate"]["assumption_holds"] == holds
    assert view["estimate"]["mean"] == pytest.approx(mean, abs=tolerance * deviation)
    (overfull,) = view["overfull_bins"]
    liars = {fault.source for fault in run.faults}
    assert len(liars & set(overfull["sources"])) >= min(0.95 * len(liars), 95)


def test_no_bin_is_overfull_in_a_clean_fleet():
    outcome = judge(crowded(0))

    assert outcome.alerts("overfull") == []
    assert outcome.accused == set()


def test_bins_are_no_finer_than_whole_degrees():
    outcome = judge(crowded(0, level=20, deviation=1.5), decimals=0)

    (view,) = outcome.engine.judge.fleets()
    assert view["histogram"]["bin_width"] == 1
    assert view["overfull_bins"] == []
    assert view["estimate"]["mean"] == pytest.approx(20, abs=0.15)
