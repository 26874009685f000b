"""What holds for every scenario, and the labellers and raters in particular."""

import itertools

import numpy as np
import pandas as pd
import pytest

from sentinel_sim.model import SimulatorError
from sentinel_sim.scenarios import SCENARIOS, simulate

DAY = pd.Timedelta(days=1).value


def table(run):
    block = run.whole()
    return pd.DataFrame(
        {"time": block.time_ns, **block.columns, "fault": block.fault, "actual": block.actual}
    )


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_seed_decides_the_records_and_they_come_in_time_order(name):
    run = simulate(name, sources=30, rounds=20)
    records = table(run)
    assert records.time.is_monotonic_increasing
    assert records.equals(table(run))
    assert records.equals(table(simulate(name, sources=30, rounds=20)))
    assert not records.equals(table(simulate(name, sources=30, rounds=20, seed=2)))


@pytest.mark.parametrize("name", ["mixed", "labellers-mixed", "raters-mixed"])
def test_an_endless_run_begins_as_the_plain_one_and_goes_on(name):
    run = simulate(name, sources=500, rounds=10)
    plain = run.whole().time_ns
    endless = np.concatenate([block.time_ns for block in itertools.islice(run.blocks(endless=True), 3)])
    assert len(endless) > 2 * len(plain)
    assert np.array_equal(endless[: len(plain)], plain)
    assert (np.diff(endless) >= 0).all()


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("nonesuch", {}, "no scenario 'nonesuch'"),
        ("colluding", {"share": 1.5}, "more liars than sources"),
        ("honest", {"rounds": 10**9}, "before the year 2262"),
    ],
)
def test_an_impossible_run_names_the_cause(name, changes, cause):
    with pytest.raises(SimulatorError, match=cause):
        simulate(name, **changes)


def test_each_labeller_lies_in_its_own_way():
    run = simulate("labellers-mixed")
    items = table(run).dropna(subset="label")
    faults = {fault.kind: fault for fault in run.faults}

    def since(kind):
        return items[(items.source == faults[kind].source) & (items.time > faults[kind].start_ns)]

    for kind in ("flipping", "sleeper"):
        assert (since(kind).label != since(kind).actual).all()
    assert faults["sleeper"].start_ns > faults["flipping"].start_ns
    assert (since("pushing").label == "sound").mean() > 0.97
    local = since("regional")
    assert local[local.fault != ""].current.min() >= local[local.fault == ""].current.max()
    honest = items[items.fault == ""]
    assert 0.01 < (honest.label != honest.actual).mean() < 0.05


def test_labellers_apart_see_different_classes():
    items = table(simulate("labellers-apart"))
    shares = pd.crosstab(items.source, items.actual, normalize="index")
    assert shares.max(axis=1).median() > 0.6
    assert shares.idxmax(axis=1).nunique() == 3


def test_corrupt_features_lose_or_reverse_their_meaning():
    run = simulate("corrupt-features")
    items = table(run)
    noise, inverted = run.faults
    late = items.time >= noise.start_ns
    before, after = (items[part].groupby("actual") for part in (~late, late))
    assert after[noise.target].mean().std() < before[noise.target].mean().std() / 4
    assert before[inverted.target].mean().corr(after[inverted.target].mean()) < -0.9


@pytest.mark.parametrize(
    ("name", "mark", "days"),
    [
        ("push-random", 5, (0, 3)),
        ("nuke-bandwagon", 1, (0, 3)),
        ("push-veiled-slow", 4, (60, 180)),
        ("nuke-veiled", 2, (0, 3)),
    ],
)
def test_every_fake_rates_the_target_once(name, mark, days):
    run = simulate(name)
    ratings = table(run)
    attack = ratings[ratings.fault == name]
    assert sorted(attack.user) == sorted(fault.source for fault in run.faults)
    assert set(attack.item) == {run.faults[0].target}
    assert set(attack.rating) == {mark}
    assert days[0] < np.ptp(attack.time) / DAY < days[1]
    assert set(attack.user).isdisjoint(ratings[ratings.fault == ""].user)
    assert not ratings.duplicated(["user", "item"]).any()


def test_filler_ratings_follow_their_profile():
    def measure(name):
        ratings = table(simulate(name))
        films = ratings[ratings.fault == ""].groupby("item").rating.agg(["mean", "size"])
        filler = ratings[ratings.fault == "filler"].join(films, on="item")
        return filler.rating.corr(filler["mean"]), filler["size"].median(), filler.item.value_counts().max()

    random, average, bandwagon, veiled = (
        measure(f"push-{each}") for each in ("random", "average", "bandwagon", "veiled")
    )
    assert abs(random[0]) < 0.1 and average[0] > 0.3
    assert veiled[1] > 2 * average[1]
    assert bandwagon[2] == 40 > random[2]


def test_a_million_ratings_come_from_fifty_thousand_users():
    users, sizes = set(), []
    for block in simulate("raters-honest", sources=50_000, rounds=20).blocks():
        users.update(block.columns["user"])
        sizes.append(len(block))
    assert sum(sizes) == pytest.approx(1_000_000, rel=0.02)
    assert len(users) == pytest.approx(50_000, rel=0.001)
    assert max(sizes) < 150_000
