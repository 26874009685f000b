"""Different is not broken: true changes keep their readings, and a repair needs no operator."""

from dataclasses import replace

import numpy as np
import pytest

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import State, Verdict
from tests.support.fleets import honest, judge, name, readings, wandering

DAY = 288


def rooms(days=10, seed=2):
    random = np.random.default_rng(seed)
    table = 21 + (honest(days * DAY, 8, seed, noise=0.1) - 20) / 3
    return table + 0.3 * wandering(random, table.shape, 60)


def freezer(rounds):
    return -20 + 1.2 * np.sin(np.arange(rounds) / 2.3)


def test_a_freezer_among_rooms_is_good():
    table = rooms()
    table[:, 0] = freezer(len(table))

    outcome = judge(table)

    assert outcome.accused == set()
    assert (outcome.verdict[100:, 0] == Verdict.GOOD).mean() > 0.99
    assert outcome.of_kind("unusual") == []


def test_a_thawing_freezer_keeps_its_readings_and_its_owner_is_told():
    table = rooms()
    table[:, 0] = freezer(len(table))
    table[7 * DAY :, 0] = 21 - 41 * np.exp(-np.arange(3 * DAY) / (0.7 * DAY))

    outcome = judge(table)

    first = outcome.of_kind("unusual")[0]
    assert (first.source, first.details["active"]) == (name(0), True)
    assert -18 < first.details["value"] < -5
    assert "looks real" in first.details["summary"]
    assert outcome.states(0) == ["trusted"]
    assert not outcome.bad[:, 0].any()


@pytest.mark.parametrize("change", [-7, 10])
def test_hours_of_an_open_window_or_a_heater_are_unusual_and_believed(change):
    table, since = rooms(), np.arange(2 * DAY)
    table[8 * DAY :, 0] += change * (1 - np.exp(-since.clip(0, 48) / 10)) * np.exp(-(since - 48).clip(0) / 24)

    outcome = judge(table)

    assert outcome.alerts("unusual") == [True, False]
    assert outcome.states(0) == ["trusted"]
    assert not outcome.bad[:, 0].any()


def test_daily_showers_are_neither_bad_nor_unusual_once_they_are_a_habit():
    table, since = 25 + rooms(12), np.arange(12 * DAY) % (DAY + 7)
    table[:, 0] += 35 * (1 - np.exp(-since / 1.5)) * np.exp(-since / 20)

    outcome = judge(table, metric="humidity")

    assert outcome.accused == set()
    assert not outcome.bad[2 * DAY :, 0].any()
    assert len(outcome.of_kind("unusual")) <= 2


@pytest.mark.parametrize("wrong_by", [4, -15])
@pytest.mark.parametrize("sources", [4, 20])
def test_a_source_that_was_wrong_from_the_start_and_is_put_right_is_trusted(sources, wrong_by):
    table = honest(1200, sources)
    table[:500, 3] += wrong_by

    outcome = judge(table)

    assert outcome.state[-1, 3] == State.TRUSTED
    assert (outcome.verdict[700:, 3] == Verdict.GOOD).mean() > 0.99


def test_a_repaired_source_is_watched_from_its_new_place():
    table = honest(1600)
    table[:500, 3] += 15
    table[1300:, 3] += 3

    assert judge(table).bad[1310:, 3].all()


def test_a_source_that_was_stuck_from_the_start_is_trusted_once_it_moves():
    table = honest(900)
    table[:300, 3] = 21.5

    outcome = judge(table)

    assert outcome.state[299, 3] == State.QUARANTINED
    assert (outcome.verdict[450:, 3] == Verdict.GOOD).all()


def test_one_wild_first_reading_decides_nothing():
    table = honest(400, 6)
    table[0, 0] = 850

    assert not judge(table).bad[1:].any()


@pytest.mark.parametrize("batch", [3, 12, 100])
def test_stamped_readings_that_come_in_batches_are_not_compared_with_the_present(batch):
    sent = readings(honest(1200, 6))
    own = np.flatnonzero(np.array(sent.source) == name(0))
    arrived_ns = sent.time_ns.copy()
    arrived_ns[own] = sent.time_ns[own[batch - 1 :: batch]].repeat(batch)
    order = np.argsort(arrived_ns, kind="stable")
    delayed = replace(
        sent,
        time_ns=arrived_ns[order],
        taken_ns=sent.time_ns[order],
        source=[sent.source[place] for place in order],
        value=sent.value[order],
    )

    judged = Engine(StreamSettings()).process(delayed)

    assert not (judged.verdict == Verdict.BAD).any()
    assert {event.kind for event in judged.events} == {"source"}


def test_a_freezer_that_thaws_for_days_is_believed_when_it_freezes_again():
    table, since = rooms(20), np.arange(13 * DAY)
    warm = (1 - np.exp(-since.clip(0, 3 * DAY) / 100)) * np.exp(-(since - 3 * DAY).clip(0) / 60)
    table[:, 0] = freezer(len(table))
    table[7 * DAY :, 0] += warm * (21 - table[7 * DAY :, 0])

    outcome = judge(table)

    assert outcome.accused == set()
    assert (outcome.verdict[13 * DAY :, 0] == Verdict.GOOD).mean() > 0.99


def test_joining_its_fleet_excuses_no_wild_values():
    table = honest(800)
    table[:500, 3] -= 40
    table[560:, 3] = np.random.default_rng(1).uniform(500, 2500, 240)

    assert judge(table).bad[565:, 3].mean() > 0.95


def test_meters_are_judged_though_most_of_their_fleet_is_idle():
    table = 10 * honest(1200)
    table[:, 9:] = 0
    table[800:, 3] = table[800, 3]

    outcome = judge(table, metric="power")

    assert outcome.accused == {3}
    assert (np.delete(outcome.verdict[300:], 3, axis=1) == Verdict.GOOD).mean() > 0.99


def test_a_source_that_has_slowly_joined_its_fleet_is_judged_again():
    table = honest(4000)
    table[:, 3] -= 6 * np.exp(-(np.arange(4000) - 500).clip(0) / 60)
    table[3800:, 3] += np.random.default_rng(1).normal(0, 0.8, 200)

    outcome = judge(table)

    assert (outcome.state[20:3800, 3] != State.QUARANTINED).all()
    assert outcome.bad[3850:, 3].mean() > 0.9


def test_dark_rooms_among_lit_ones_crowd_no_bin():
    random, hours = np.random.default_rng(1), np.arange(8 * DAY) % DAY * 24 / DAY
    in_use = (random.random((8, 40)) < 0.6).repeat(DAY, axis=0) & (abs(hours - 13) < 5)[:, None]
    table = 4 + random.normal(0, 0.6, in_use.shape) + in_use * random.lognormal(5, 0.6, 40)

    assert judge(table, decimals=0, metric="illuminance").accused == set()
