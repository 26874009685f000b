"""Liars who agree with one another, and honest sources that change together."""

import numpy as np
import pytest

from sentinel.records import Action, State, Verdict
from tests.support.fleets import honest, judge, name


@pytest.mark.parametrize("ramp_rounds", [1, 150])
def test_a_group_that_leaves_together_is_found_as_a_group(ramp_rounds):
    table = honest(sources=30)
    table[500:, :12] += 1.5 * np.minimum(np.arange(1, 401) / ramp_rounds, 1)[:, None]

    outcome = judge(table)

    assert outcome.accused == set(range(12))
    found = outcome.explain(0)
    assert found["reason"] == "colluding"
    assert len(set(found["colluding_with"]) & {name(column) for column in range(1, 12)}) >= 8
    assert not set(found["peers"]) & {name(column) for column in range(12)}


def test_sources_that_turn_one_after_another_never_become_the_reference():
    table = honest(2500)
    for column in range(14):
        table[400 + 100 * column :, column] += 1.5

    outcome = judge(table)

    assert (outcome.state[-1] == State.QUARANTINED).tolist() == [True] * 14 + [False] * 6
    assert outcome.accused == set(range(14))


def test_a_flood_of_new_names_cannot_outvote_established_sources():
    table = honest(sources=220)
    table[:, 20:] += 8
    table[:500, 20:] = np.nan

    outcome = judge(table)

    assert outcome.accused.isdisjoint(range(20))
    assert (outcome.verdict[500:, :20] == Verdict.GOOD).mean() > 0.99
    estimate = outcome.engine.judge.fleets()[0]["estimate"]
    assert estimate["mean"] == pytest.approx(table[-1, :20].mean(), abs=0.3)


def test_newcomers_that_behave_and_then_turn_cannot_outvote_them_either():
    table = honest(sources=220)
    table[:600, 20:] = np.nan
    table[750:, 20:] += 3

    assert judge(table).accused == set(range(20, 220))


@pytest.mark.parametrize("leaping", [10, 13, 17])
def test_with_no_telling_who_is_right_the_fleet_is_split_and_nobody_accused(leaping):
    table = honest()
    table[500:700, :leaping] += 5

    outcome = judge(table)

    assert outcome.alerts("split") == [True, False]
    assert outcome.accused == set()
    assert (outcome.reason[520:700] == "fleet_split").all()
    assert (outcome.verdict[760:] == Verdict.GOOD).all()


@pytest.mark.parametrize("first_to_see", [0, 7, 15])
def test_a_change_that_every_sensor_sees_accuses_nobody(first_to_see):
    table = honest()
    table.ravel()[500 * 20 + first_to_see :] += 12

    outcome = judge(table)

    assert {event.kind for event in outcome.events} == {"source"}
    assert {event.details["state"] for event in outcome.events} == {"trusted"}
    assert not outcome.bad[503:].any()


@pytest.mark.parametrize("behind", [8, 20])
def test_a_frozen_gateway_raises_one_alert(behind):
    table = honest()
    table[500:700, :behind] = table[500, :behind]

    outcome = judge(table)

    assert outcome.alerts("frozen") == [True, False]
    assert outcome.accused == set()
    assert (outcome.reason[540:700, :behind] == "fleet_frozen").all()
    assert (outcome.verdict[760:] == Verdict.GOOD).all()


def test_sources_that_all_leap_to_one_value_are_no_frozen_gateway():
    table = honest()
    table[500:, :6] = 85

    outcome = judge(table)

    assert outcome.accused == set(range(6))
    assert outcome.alerts("frozen") == []


def test_three_are_a_group_even_beside_an_unrelated_offset():
    table = honest()
    table[300:, 9] += 2
    table[500:, :3] += 2

    outcome = judge(table)

    assert [outcome.explain(column)["reason"] for column in (0, 1, 2, 9)] == ["colluding"] * 3 + ["offset"]


def test_a_released_source_leaves_its_group_at_once():
    table = honest()
    table[500:, :4] += 2
    outcome = judge(table)
    assert name(1) in outcome.explain(0)["colluding_with"]

    outcome.engine.act(Action("release", name(1), 0))

    assert outcome.explain(0)["colluding_with"] == [name(2), name(3)]
    assert outcome.explain(1)["checks"] == {}
