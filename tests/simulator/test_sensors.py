"""Simulated fleets are what their names say, so that a result on them means something."""

import itertools
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from sentinel_sim.model import SECOND_NS
from sentinel_sim.scenarios import simulate


@pytest.fixture(scope="module")
def mixed():
    run = simulate("mixed")
    return run, run.whole()


def lies(block, fault):
    """Values and errors of the first sensor with that fault."""
    source = block.columns["source"]
    rows = block.take((block.fault == fault) & (source == source[block.fault == fault][0]))
    return rows.columns["value"], rows.columns["value"] - rows.actual


def test_the_mixed_fleet_has_every_fault(mixed):
    run, _ = mixed
    expected = "stuck offset drifting noisy spiking upside-down silent colluding sybil"
    assert {fault.kind for fault in run.faults} == set(expected.split())


def test_only_the_listed_sources_lie_and_only_from_their_start(mixed):
    run, block = mixed
    start = {fault.source: fault.start_ns for fault in run.faults}
    false = block.take(block.fault != "")
    assert all(
        time >= start[source] for time, source in zip(false.time_ns, false.columns["source"], strict=True)
    )
    assert np.array_equal(block.columns["value"][block.fault == ""], block.actual[block.fault == ""])


def test_each_fault_has_its_shape(mixed):
    _, block = mixed
    assert np.ptp(lies(block, "stuck")[0]) == 0
    offset = np.abs(lies(block, "offset")[1])
    assert offset.min() > 2 and offset.std() < 0.5
    drift = np.abs(lies(block, "drifting")[1])
    assert drift[0] < 0.1 and drift[-1] > 4
    noise = lies(block, "noisy")[1]
    assert abs(noise.mean()) < 0.2 and noise.std() > 1
    spikes = lies(block, "spiking")[1]
    assert np.abs(spikes).min() > 3 and len(spikes) < 300
    value, error = lies(block, "upside-down")
    assert np.corrcoef(value, value - error)[0, 1] < -0.99
    together = block.take(block.fault == "colluding")
    assert (together.columns["value"] - together.actual > 1.5).all()


def test_silent_sensors_stop_and_sybils_begin(mixed):
    run, block = mixed
    for fault in run.faults:
        times = block.time_ns[block.columns["source"] == fault.source]
        assert (times.max() < fault.start_ns) == (fault.kind == "silent")
        assert (times.min() >= fault.start_ns) == (fault.kind == "sybil")


def test_a_fault_that_ends_leaves_an_honest_sensor():
    run = simulate("recovery", rounds=300)
    block = run.whole()
    for fault in run.faults:
        after = block.take((block.columns["source"] == fault.source) & (block.time_ns > fault.end_ns))
        assert len(after) > 10 and (after.fault == "").all()


def test_honest_sensors_have_their_own_offset_noise_cadence_and_loss():
    block = simulate("honest").whole()
    own = [block.take(block.columns["source"] == name) for name in set(block.columns["source"])]
    gaps = [np.diff(rows.time_ns) / SECOND_NS for rows in own]
    noise = [np.diff(rows.actual, 2).std() for rows in own]
    loss = [np.mean(gap > 1.5 * np.median(gap)) for gap in gaps]
    assert np.std([rows.actual.mean() for rows in own]) > 0.3
    assert max(noise) > 2 * min(noise)
    assert {round(np.median(gap) / 150) for gap in gaps} == {1, 2, 4}
    assert min(loss) < 0.01 and max(loss) > 0.04


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_concentrated_liars_stay_inside_three_sigma(share):
    run = simulate("concentrated", share=share, rounds=30)
    block = run.whole()
    false = block.take(block.fault != "")
    assert len(set(false.columns["source"])) == 1000 * share
    mean, sigma = np.transpose([run.honest(time) for time in false.time_ns[:100]])
    assert (false.columns["value"][:100] - mean) / sigma == pytest.approx(2, abs=0.15)

    last = block.take((block.fault == "") & (block.time_ns > block.time_ns[-1] - 300 * SECOND_NS))
    expected = run.honest(int(np.median(last.time_ns)))
    assert (last.actual.mean(), last.actual.std()) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    ("name", "holds"),
    [
        ("pressure", lambda values: abs(values.mean() - 100_000) < 1500),
        ("whole-degrees", lambda values: (values % 1 == 0).all()),
        ("skewed", lambda values: stats.skew(values) > 1),
        ("saturated", lambda values: values.max() == 100 and np.mean(values == 100) > 0.1),
        ("calm", lambda values: values.min() == 0 and np.mean(values == 0) > 0.1),
    ],
)
def test_awkward_fleets_are_awkward_and_honest(name, holds):
    run = simulate(name)
    assert holds(run.whole().columns["value"])
    assert not run.faults


def test_two_modes_have_a_gap_between_them():
    values = np.sort(simulate("two-modes", rounds=2).whole().columns["value"])
    assert np.diff(values[10:-10]).max() > 2


def test_a_creeping_majority_turns_one_by_one():
    run = simulate("creeping-majority")
    assert len({fault.start_ns for fault in run.faults}) == 0.6 * run.plan.sources


def test_a_sybil_flood_outnumbers_the_fleet():
    last = simulate("sybil-flood", rounds=100).whole().fault[-1000:]
    assert np.mean(last == "sybil") > 0.7


def test_churn_brings_new_names_in_flat_memory():
    blocks = simulate("churn", sources=100_000, rounds=1000).blocks()
    peaks = []
    tracemalloc.start()
    for block in itertools.islice(blocks, 8):
        peaks.append(tracemalloc.get_traced_memory()[1])
        newest = max(block.columns["source"], key=lambda name: (len(name), name))
    tracemalloc.stop()
    assert int(newest.removeprefix("sensor-")) > 101_000
    assert peaks[-1] < 1.05 * peaks[2]


def test_readings_at_one_time_come_by_source():
    block = simulate("churn", sources=9990, rounds=12, cadence_seconds=0.01).whole()
    keys = list(zip(block.time_ns.tolist(), block.columns["source"], strict=True))
    assert len(set(block.time_ns)) < len(block) / 10
    assert keys == sorted(keys)
