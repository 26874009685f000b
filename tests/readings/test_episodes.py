"""Each fault and each silence is one episode, with its true start, its end and its typical size."""

import numpy as np
import pytest

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.core.episodes import episodes_of
from sentinel.records import DAY_NS, Action
from tests.support.fleets import ROUND_NS, START_NS, honest, judge, name


def rounds_of(episode):
    times_ns = (episode.start_ns, episode.detected_ns, episode.end_ns)
    return tuple(None if time_ns is None else (time_ns - START_NS) // ROUND_NS for time_ns in times_ns)


def test_an_episode_runs_from_the_faults_start_to_its_end_and_not_to_the_release():
    table = honest(1500)
    table[600:900, 3] += 6

    outcome = judge(table)

    (episode,) = episodes_of(outcome.engine)
    start, detected, end = rounds_of(episode)
    released = np.flatnonzero(outcome.state[:, 3] == 3)[-1]
    assert (episode.source, episode.reason, episode.outcome) == (name(3), "offset", "recovered")
    assert start == 600 < detected < 680
    assert 899 <= end < released - 5
    assert episode.size == pytest.approx(6, abs=0.3)
    assert episode.summary == f"{episode.size:.3g} °C above its peers"


def test_the_size_of_spikes_is_their_mean_and_not_the_latest():
    table = honest(1200)
    table[600:1100:20, 3] += 20
    table[1100, 3] += 8

    outcome = judge(table[:1110])

    (episode,) = episodes_of(outcome.engine)
    assert episode.reason == "spikes"
    assert episode.size == pytest.approx(20, abs=2)
    assert outcome.explain(3)["size"] == pytest.approx(20, abs=2)


def test_sources_that_end_up_stuck_at_one_value_are_called_stuck():
    table = honest(1500)
    for column in range(20):
        table[700 + 20 * column :, column] = 122.15

    outcome = judge(table)

    assert {outcome.explain(column)["summary"] for column in outcome.accused} == {"stuck at 122.15 °C"}
    assert len(outcome.accused) >= 17


def test_a_sentence_does_not_contradict_the_last_reading():
    table = honest(803)
    table[600:800, 3] -= 30
    table[800:, 3] += 0.3

    said = judge(table).explain(3)

    assert said["state"] == "quarantined"
    assert said["summary"].startswith("was ")
    assert said["summary"].endswith("above its peers") == (said["value"] > said["expected"])


@pytest.mark.parametrize("quiet", [[3], range(10)], ids=["alone", "with many others"])
def test_a_silence_lasts_from_one_record_to_the_next(quiet):
    table = honest(900)
    table[400:600, quiet] = np.nan

    episodes = episodes_of(judge(table).engine)

    assert [each.source for each in episodes] == [name(column) for column in quiet]
    assert {(each.reason, *rounds_of(each)[::2]) for each in episodes} == {("silent", 399, 600)}


def test_a_quarantined_source_can_fall_silent_and_both_episodes_outlast_it():
    table = honest(900)
    table[600:800, 3] += 6
    table[800:, 3] = np.nan
    engine = judge(table).engine
    assert [(each.reason, each.end_ns) for each in episodes_of(engine)] == [
        ("offset", None),
        ("silent", None),
    ]

    engine.advance(engine.now_ns + 400 * DAY_NS)

    fault, silence = episodes_of(engine, source=name(3))
    assert not engine.judge.tables
    assert (fault.outcome, silence.outcome, rounds_of(fault)[2]) == ("expired", "expired", 799)


def test_episodes_are_saved_and_an_operators_forget_erases_them():
    table = honest(1500)
    table[600:900, 3] += 6
    table[1300:, 4] += 6
    engine, restored = judge(table).engine, Engine(StreamSettings())
    restored.load(engine.save())
    assert episodes_of(restored) == episodes_of(engine)
    assert len(episodes_of(engine)) == 2

    for column in (3, 4):
        restored.act(Action("forget", name(column), engine.now_ns))

    assert episodes_of(restored) == []


def test_an_operators_quarantine_is_an_episode_until_its_release():
    engine = judge(honest(300)).engine
    held_ns = engine.now_ns + 1

    engine.act(Action("quarantine", name(1), held_ns))
    engine.act(Action("release", name(1), held_ns + DAY_NS))

    (episode,) = episodes_of(engine)
    assert (episode.reason, episode.start_ns, episode.end_ns) == ("operator", held_ns, held_ns + DAY_NS)


def test_relearning_a_silent_source_does_not_end_its_silence():
    table = honest(900)
    table[400:, 3] = np.nan
    engine = judge(table[:600]).engine

    engine.act(Action("relearn", name(3), engine.now_ns))
    judge(table[600:], engine=engine, first_round=600)
    assert [rounds_of(each)[2] for each in episodes_of(engine)] == [None]

    judge(honest(5), engine=engine, first_round=900)
    assert [rounds_of(each)[2] for each in episodes_of(engine)] == [900]
