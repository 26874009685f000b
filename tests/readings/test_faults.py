"""Each kind of fault is found, named, dated and measured, and nobody else is blamed for it."""

import numpy as np
import pytest

from sentinel.config.readings import MetricSettings, ReadingsSettings
from sentinel.config.stream import StreamSettings
from sentinel.records import HOUR_NS, State, Verdict
from sentinel.streams.readings.observation import PEERS
from tests.support.fleets import ROUND_NS, START_NS, honest, judge, name

ONSET = 500
RANDOM = np.random.default_rng(7).normal(size=400)
FAULTS = {
    "offset": lambda values: values + 2.4,
    "stuck": lambda values: np.full_like(values, values[0]),
    "drift": lambda values: values + np.linspace(0, 3, len(values)),
    "gain": lambda values: values * 1.5,
    "noisy": lambda values: values + RANDOM,
    "spikes": lambda values: values + 8 * (np.arange(len(values)) % 15 == 0),
    "inverted": lambda values: 40 - values,
}


def with_fault(kind, rounds=900, end=None):
    table = honest(rounds)
    table[ONSET:end, 3] = FAULTS[kind](table[ONSET:end, 3])
    return table


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_is_quarantined_and_named(kind):
    outcome = judge(with_fault(kind))

    assert outcome.accused == {3}
    assert outcome.explain(3)["reason"] == kind
    assert not outcome.bad[:ONSET].any()
    assert np.delete(outcome.bad, 3, axis=1).mean() < 0.001


@pytest.mark.parametrize("kind", FAULTS)
def test_a_source_that_recovers_is_trusted_again(kind):
    outcome = judge(with_fault(kind, rounds=1600, end=900))

    assert outcome.states(3).count("quarantined") <= (3 if kind == "inverted" else 1)
    assert outcome.states(3)[-1] == "trusted"
    assert (outcome.verdict[1550:, 3] == Verdict.GOOD).all()


def test_evidence_gives_the_start_the_size_and_the_peers():
    found = judge(with_fault("offset")).explain(3)

    assert found["size"] == pytest.approx(2.4, abs=0.15)
    assert abs(found["since_ns"] - (START_NS + ONSET * ROUND_NS)) <= 2 * ROUND_NS
    assert found["summary"].endswith("°C above its peers")
    assert len(found["peers"]) == PEERS
    assert name(3) not in found["peers"]


def test_only_the_spikes_of_a_spiking_source_are_bad():
    outcome = judge(with_fault("spikes"))

    assert (outcome.bad[ONSET:, 3] == (np.arange(400) % 15 == 0)).mean() > 0.97


@pytest.mark.parametrize("start", [0, ONSET])
def test_fahrenheit_is_recognised(start):
    table = honest()
    table[start:, 3] = table[start:, 3] * 1.8 + 32

    found = judge(table).explain(3)

    assert (found["state"], found["reason"]) == ("quarantined", "gain")
    assert "Fahrenheit" in found["summary"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda values: np.full_like(values, 21.5), "stuck"),
        (lambda values: values + 3 * RANDOM, "noisy"),
        (lambda values: 40 - values, "inverted"),
    ],
)
def test_a_source_faulty_from_its_first_reading_is_found(fault, reason):
    table = honest(400)
    table[:, 3] = fault(table[:, 3])

    outcome = judge(table)

    assert outcome.accused == {3}
    assert outcome.explain(3)["reason"] == reason


def test_drift_over_months_is_not_learned_as_normal():
    table = honest(24 * 200)
    table[24 * 40 :, 3] += np.linspace(0, 0.8, 24 * 160)

    outcome = judge(table, round_ns=HOUR_NS)

    assert outcome.accused == {3}
    assert outcome.explain(3)["reason"] == "drift"


def test_values_outside_the_physical_bounds_are_bad_at_once():
    settings = StreamSettings(readings=ReadingsSettings(metrics={"temperature": MetricSettings(-40, 60)}))
    table = honest(30)
    table[:, 3] = 85

    outcome = judge(table, settings)

    assert (outcome.reason[:, 3] == "out_of_range").all()
    assert outcome.state[-1, 3] == State.QUARANTINED


def test_sensitivity_sets_the_smallest_fault_that_is_flagged():
    table = honest()
    table[ONSET:, 3] -= 0.4

    assert judge(table, StreamSettings(sensitivity=1)).accused == {3}
    assert judge(table, StreamSettings(sensitivity=0.25)).accused == set()


@pytest.mark.parametrize("sources", [1, 2])
def test_a_fleet_of_one_or_two_is_checked_only_against_itself(sources):
    table = honest(sources=sources)
    table[300, 0] += 30
    table[400:, 0] += 3
    table[700:, 0] = 19.5

    outcome = judge(table)

    assert outcome.alerts("too_few_peers") == [True]
    assert not (outcome.verdict == Verdict.GOOD).any()
    assert outcome.reason[300, 0] == "spikes"
    assert (outcome.reason[410:700] == "too_few_peers").all()
    assert outcome.accused == {0}
    assert outcome.explain(0)["reason"] == "stuck"


def test_losing_its_peers_clears_no_source():
    table = honest(1200, sources=4)
    table[500:, 3] += 3
    table[700:, :2] = np.nan

    assert (judge(table).state[600:, 3] == State.QUARANTINED).all()
