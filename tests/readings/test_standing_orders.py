"""An operator's corrections: this was real, this is a reference instrument, and judge this apart."""

import numpy as np
import pytest

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.core.episodes import episodes_of, findings_of
from sentinel.core.snapshot import pack
from sentinel.records import DAY_NS, Action, State
from tests.support.fleets import honest, judge, name, readings


def order(engine, verb, column=3, **given):
    return engine.act(Action(verb, name(column), engine.now_ns, **given))


def called_real(table, until=800):
    """Judge the first rounds, in which source 3 is quarantined, and say that this was real."""
    first = judge(table[:until])
    assert first.accused == {3}
    order(first.engine, "real")
    return first.engine


def test_a_release_does_not_last_but_what_was_real_alarms_no_more():
    table = honest(3000, 12)
    table[600:1500, 3] += 4
    table[2200:2600, 3] += 4.5
    released = judge(table[:800]).engine
    order(released, "release")
    engine = called_real(table)

    assert judge(table[800:1000], engine=released, first_round=800).accused == {3}
    later = judge(table[800:], engine=engine, first_round=800)

    assert later.accused == set()
    assert later.bad.sum() <= 4
    assert [each.outcome for each in episodes_of(engine)] == ["real"]
    assert findings_of(episodes_of(engine), engine.now_ns) == []


@pytest.mark.parametrize(
    "fault",
    [
        lambda values: values + 12,
        lambda values: values - 9,
        lambda values: np.full(len(values), values[0]),
        lambda values: values + np.random.default_rng(1).normal(0, 1.5, len(values)),
    ],
    ids=["far larger", "the other way", "stuck", "noisy"],
)
def test_a_different_fault_still_alarms(fault):
    table = honest(1400, 12)
    table[600:, 3] += 4
    table[1100:, 3] = fault(table[1100:, 3])

    later = judge(table[800:], engine=called_real(table), first_round=800)

    assert later.accused == {3}
    assert not later.bad[:300].any()
    assert later.bad[400:, 3].mean() > 0.9


def test_the_same_departure_in_another_source_still_alarms():
    table = honest(1200, 12)
    table[600:, 3] += 4
    table[900:, 5] += 4

    assert judge(table[800:], engine=called_real(table), first_round=800).accused == {5}


def test_the_readings_of_a_real_episode_are_learned():
    table = honest(1500, 12)
    table[300:, 3] += 4
    engine = called_real(table, until=1200)

    judged = engine.process(readings(table[1200:1210], first_round=1200))

    assert judged.predicted.reshape(10, 12)[-1, 3] == pytest.approx(table[1209, 3], abs=1)


def test_an_episode_that_has_ended_can_be_named_and_the_order_taken_back():
    table = honest(2400, 12)
    table[500:700, 3] += 4
    table[1000:1200, 3] -= 4
    table[1600:1800, 3] += 4
    table[2100:, 3] += 4
    engine = judge(table[:1500]).engine
    first, _ = episodes_of(engine)

    order(engine, "real", at_ns=first.detected_ns)
    assert [each.outcome for each in episodes_of(engine)] == ["real", "recovered"]
    assert judge(table[1500:2000], engine=engine, first_round=1500).accused == set()

    order(engine, "real", undo=True)
    assert [each.outcome for each in episodes_of(engine)] == ["recovered", "recovered"]
    assert judge(table[2000:], engine=engine, first_round=2000).accused == {3}


def test_what_cannot_be_real_is_refused_with_the_cause():
    table = honest(700, 12)
    table[600:, 3] = -9999
    engine = judge(table).engine
    before = pack(engine.save())

    causes = [engine.judge.objection(Action("real", name(column), 0)) for column in (3, 4)]

    assert causes == ["it sent errors in place of values", "no such fault of it is on record"]
    assert engine.judge.objection(Action("reference", name(3), 0, undo=True)) == "no such order stands"
    assert (order(engine, "real"), pack(engine.save())) == ([], before)


def drifting_majority():
    table = honest(3000, 10)
    table[1000:, 3:] += np.linspace(0, 3, 2000)[:, None]
    return table


def test_a_reference_instrument_anchors_its_fleet_against_a_majority_that_drifts():
    table = drifting_majority()
    engine = judge(table[:900]).engine
    order(engine, "reference", 0)

    alone, anchored = judge(table), judge(table[900:], engine=engine, first_round=900)

    assert not alone.accused & set(range(3, 10))
    assert anchored.accused == set(range(3, 10))
    assert (anchored.state[-1000:, 3:] == State.QUARANTINED).all()
    assert not anchored.bad[:, :3].any()
    assert anchored.explain(5)["size"] == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize(("instrument", "wrong"), [(0, range(4, 10)), (9, range(4))])
def test_a_reference_instrument_settles_a_split(instrument, wrong):
    table = honest(900, 10)
    table[600:, 4:] += 8
    first = judge(table[:700])
    assert (first.alerts("split"), first.accused) == ([True], set())

    order(first.engine, "reference", instrument)
    later = judge(table[700:], engine=first.engine, first_round=700)

    assert later.alerts("split") == [False]
    assert later.accused == set(wrong)
    assert set(np.flatnonzero(later.state[-1] == State.QUARANTINED)) == set(wrong)


@pytest.mark.parametrize(("value", "reason"), [(21.0, "stuck"), (-9999, "device_error")])
def test_a_reference_instrument_can_be_found_stuck_or_impossible_and_then_accuses_nobody(value, reason):
    table = honest(1500, 10)
    table[900:, 0] = value
    engine = judge(table[:800]).engine
    order(engine, "reference", 0)

    later = judge(table[800:], engine=engine, first_round=800)

    assert (later.accused, later.explain(0)["reason"]) == ({0}, reason)


def test_a_passing_change_beside_the_instrument_accuses_nobody():
    table = honest(1200, 10)
    table[900:930, 0] += 3
    engine = judge(table[:800]).engine
    order(engine, "reference", 0)

    assert judge(table[800:], engine=engine, first_round=800).accused == set()


def test_sources_are_judged_apart_or_with_others_until_that_is_taken_back():
    table = honest(1000, 10)
    table[600:, 3] += 6
    engine = judge(table[:700]).engine

    def fleets_after(start):
        judge(table[start : start + 100], engine=engine, first_round=start)
        return {fleet: len(own.rows) for fleet, own in engine.judge.tables.items() if own.rows}

    order(engine, "group", 3, group=name(3))
    for column in (4, 5, 6):
        order(engine, "group", column, group="cellar")
    assert fleets_after(700) == {"temperature": 6, f"{name(3)}/temperature": 1, "cellar/temperature": 3}
    assert not any(each.end_ns is None for each in episodes_of(engine))

    order(engine, "group", 4, undo=True)
    assert fleets_after(800) == {"temperature": 7, f"{name(3)}/temperature": 1, "cellar/temperature": 2}


def test_orders_are_listed_saved_and_outlast_all_but_a_forget():
    table = honest(1000, 10)
    table[600:, 3] += 4
    engine = called_real(table)
    order(engine, "reference", 0)
    order(engine, "group", 0, group="lab")
    restored = Engine(StreamSettings())
    restored.load(engine.save())

    for each in (engine, restored):
        order(each, "relearn")
        judge(table[800:], engine=each, first_round=800)
    assert pack(restored.save()) == pack(engine.save())
    engine.advance(engine.now_ns + 400 * DAY_NS)
    listed = [(each["verb"], each["source"]) for each in engine.judge.standing_orders()]
    assert listed == [("real", name(3)), ("reference", name(0)), ("group", name(0))]

    order(restored, "forget", 0)
    assert [each["verb"] for each in restored.judge.standing_orders()] == ["real"]


def test_a_source_that_is_believed_on_an_order_is_not_said_to_agree():
    table = honest(700, 10)
    table[600:, 3] += 25
    outcome = judge(table)

    order(outcome.engine, "reference")

    assert outcome.explain(3)["summary"].startswith(
        "is a reference instrument, and is believed, though it reads 2"
    )


def test_taking_a_reference_back_frees_the_majority():
    table = drifting_majority()
    table[2200:, 3:] -= np.linspace(0, 1.2, 800)[:, None]
    engine = judge(table[:900]).engine
    order(engine, "reference", 0)
    assert judge(table[900:2200], engine=engine, first_round=900).accused == set(range(3, 10))

    order(engine, "reference", 0, undo=True)

    assert not judge(table[2200:], engine=engine, first_round=2200).accused & set(range(3, 10))


@pytest.mark.parametrize(
    ("instruments", "change"),
    [
        ([0], np.full(1100, 3.0)),
        ([0], np.random.default_rng(1).normal(0, 8, 1100)),
        ([0, 1], np.linspace(0, 4, 1100)),
    ],
    ids=["it is knocked", "it is wildly noisy", "the other disagrees"],
)
def test_an_instrument_that_goes_wrong_accuses_nobody(instruments, change):
    table = honest(2000, 10)
    table[900:, 0] += change
    engine = judge(table[:800]).engine
    for column in instruments:
        order(engine, "reference", column)

    assert judge(table[800:], engine=engine, first_round=800).accused == set()


@pytest.mark.parametrize("real", ["stuck", "spikes"])
def test_what_was_real_excuses_no_shift_unless_it_was_one(real):
    table = honest(2200, 12)
    if real == "stuck":
        table[600:800, 3] = table[600, 3]
    else:
        table[600:800:15, 3] += 15
    table[1800:, 3] += 3

    later = judge(table[800:], engine=called_real(table), first_round=800)

    assert later.bad[1100:, 3].all()


def test_only_the_latest_of_several_real_episodes_is_taken_back():
    table = honest(1400, 12)
    table[500:700, 3] += 4
    table[1200:, 3] -= 4
    engine = called_real(table)
    judge(table[800:], engine=engine, first_round=800)
    order(engine, "real")

    order(engine, "real", undo=True)

    assert [each.outcome for each in episodes_of(engine)] == ["real", "recovered"]


def test_a_move_keeps_a_mute_and_ends_no_operators_quarantine():
    table = honest(200, 10)
    engine = judge(table[:100]).engine
    order(engine, "mute", until_ns=(until_ns := engine.now_ns + DAY_NS))
    order(engine, "quarantine", 4)

    for column in (3, 4):
        order(engine, "group", column, group="cellar")
    judge(table[100:], engine=engine, first_round=100)

    moved = engine.judge.tables["cellar/temperature"]
    assert (list(moved.rows), moved.trust["muted_until_ns"][0]) == ([name(3)], until_ns)
    assert "release it first" in engine.objection(Action("real", name(4), 0))
