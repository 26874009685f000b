"""`--hindsight` for all three kinds, and the outputs that always use it."""

from dataclasses import replace

import numpy as np
import pytest

from sentinel.replay import history
from tests.support import labellers, raters
from tests.support.fleets import honest, name, part, wandering
from tests.support.replaying import replay_file, replay_fleet, table_of, write_rows

FAULTY = slice(600, 900)
FAULTS = {
    "offset": lambda true, random: true + 3,
    "drift": lambda true, random: true + np.linspace(0, 6, len(true)),
    "gain": lambda true, random: 1.5 * true,
    "inverted": lambda true, random: 38 - true,
    "stuck": lambda true, random: np.full(len(true), 26.0),
    "noisy": lambda true, random: true + random.choice([-1, 1], len(true)) * random.uniform(1, 4, len(true)),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_a_fault_is_marked_from_its_start_to_its_true_end_and_undone(tmp_path, reason):
    true = honest(1400, 12)
    table = true.copy()
    table[FAULTY, 3] = FAULTS[reason](true[FAULTY, 3], np.random.default_rng(1))

    run = replay_fleet(tmp_path, table, "--hindsight")

    marked = np.flatnonzero(run.bad[:, 3])
    assert marked[0] == pytest.approx(600, abs=8 if reason == "drift" else 1)
    assert marked[-1] == pytest.approx(899, abs=1)
    assert run.bad.sum() == marked[-1] - marked[0] + 1
    assert set(run.cells("reason")[marked, 3]) == {reason}
    assert set(run.cells("qartod")[marked, 3]) == {"4"}
    error = np.abs(run.numbers("corrected") - true)[FAULTY, 3].mean()
    assert error < (0.15 if reason in ("stuck", "noisy") else 0.07)
    (episode,) = run.episodes
    assert (episode["source"], episode["reason"]) == (name(3), reason)
    assert (episode["start"], episode["end"]) == tuple(run.iso(at, 3) for at in marked[[0, -1]])


def test_hindsight_changes_no_state_or_prediction_and_is_off_for_verdicts_by_default(tmp_path):
    table = honest(1400, 12)
    table[FAULTY, 3] += 3

    live, revised = replay_fleet(tmp_path, table), replay_fleet(tmp_path, table, "--hindsight")
    causal = replay_fleet(tmp_path, table[:905])

    assert live.verdicts[: len(causal.verdicts)] == causal.verdicts
    assert live.bad[900:905, 3].all()
    for column in ("state", "predicted"):
        assert live.column(column) == revised.column(column)
    assert (live.episodes, live.out) == (revised.episodes, revised.out)


def test_the_clean_file_uses_hindsight_though_the_verdicts_do_not(tmp_path):
    table = honest(1400, 12)
    table[FAULTY, 3] += 3

    run = replay_fleet(tmp_path, table, "--clean", tmp_path / "clean.csv")

    kept = [row for row in table_of((tmp_path / "clean.csv").read_text()) if row["source"] == name(3)]
    assert len(kept) == 1400 - 300 != 1400 - run.bad.sum()


def test_a_slow_drift_is_known_by_its_sudden_repair(tmp_path):
    """Rooms wander apart by themselves, so as it happens the drift could be the season."""
    random = np.random.default_rng(4)
    true = honest(4000, 10, noise=0.02) + 0.5 * wandering(random, (4000, 10), 200)
    table = true.copy()
    table[2000:3000, 3] += np.linspace(0, 2.6, 1000)

    live = replay_fleet(tmp_path, table)
    revised = replay_fleet(tmp_path, table, "--hindsight")

    assert live.bad[2500:3000, 3].mean() < 0.8
    assert revised.bad[2500:3000, 3].all()
    assert not revised.bad[3000:].any()


def test_a_true_event_that_comes_and_goes_gradually_leaves_no_mark(tmp_path):
    table = honest(1400, 12)
    table[:, 3] += 5 * np.exp(-(((np.arange(1400) - 800) / 25) ** 2))

    run = replay_fleet(tmp_path, table, "--hindsight", metric="co2")

    assert not run.bad.any()
    assert run.episodes == []


def test_lone_spikes_stay_bad_and_are_filled_from_their_neighbours(tmp_path):
    true = honest(1400, 12)
    table = true.copy()
    table[600:1000:25, 3] += 10
    table[1200, 5] += 10

    run = replay_fleet(tmp_path, table, "--hindsight")

    assert (run.bad == (table != true)).all()
    assert set(run.cells("correction")[run.bad]) == {"neighbours"}
    assert np.abs(run.numbers("corrected") - true).max() < 0.5
    (episode,) = run.episodes
    assert (episode["reason"], float(episode["size"])) == ("spikes", pytest.approx(10, abs=0.3))


def test_a_source_in_fahrenheit_is_converted_from_its_first_reading(tmp_path):
    true = honest(1400, 12)
    table = true.copy()
    table[:, 3] = 1.8 * true[:, 3] + 32

    run = replay_fleet(tmp_path, table, "--hindsight")

    assert run.bad[:, 3].all()
    assert np.abs(run.numbers("corrected") - true).max() < 0.01
    assert [(each["start"], each["end"]) for each in run.episodes] == [(run.iso(0, 3), "")]


def test_impossible_values_stay_bad(tmp_path):
    table = honest(1400, 12)
    table[FAULTY, 3] = -9999

    run = replay_fleet(tmp_path, table, "--hindsight")

    assert (run.bad == (table == -9999)).all()
    assert [(each["reason"], each["start"], each["end"]) for each in run.episodes] == [
        ("device_error", run.iso(600, 3), run.iso(899, 3))
    ]


@pytest.mark.parametrize("most", [3000, 500])
def test_a_file_too_large_to_hold_is_revised_in_groups(tmp_path, monkeypatch, most):
    table = honest(1400, 12)
    table[FAULTY, 3] += 3
    whole = replay_fleet(tmp_path, table, "--hindsight")
    monkeypatch.setattr(history, "MOST_AT_ONCE", most)
    add = history.History.add

    def in_small_batches(self, batch, judged, slots, results):
        for at in range(0, len(slots), 1000):
            rows = slice(at, at + 1000)
            own = replace(judged, tolerance=judged.tolerance[rows], comparison=judged.comparison[rows])
            add(self, part(batch, at, at + 1000), own, slots[rows], results[rows])

    monkeypatch.setattr(history.History, "add", in_small_batches)

    parted = replay_fleet(tmp_path, table, "--hindsight")

    assert (parted.bad == whole.bad).all()
    assert [row["records"] for row in parted.health] == ["1400"] * 12
    assert parted.episodes[0]["start"] == whole.episodes[0]["start"]
    assert parted.episodes[-1]["end"] == whole.episodes[0]["end"]


def test_the_clean_ratings_lose_every_row_of_a_named_fake_and_no_honest_one(tmp_path):
    film = raters.POOR
    people, fakes = raters.community(), raters.fakes(film, 5)
    rows = [(1_700_000_000 + round(hour * 3600), *rest) for hour, *rest in sorted(people + fakes)]
    path = write_rows(tmp_path / "in.csv", "time,user,item,rating", rows)

    live = replay_file(path, "--clean", tmp_path / "clean.csv", "--episodes", tmp_path / "episodes.csv")

    named = {row["source"] for row in table_of((tmp_path / "episodes.csv").read_text())}
    kept = [row["user"] for row in table_of((tmp_path / "clean.csv").read_text())]
    assert len(named) >= 23
    assert all(user.startswith("fake") for user in named)
    assert live.column("verdict").count("bad") < len(fakes) / 2 + 200
    assert kept == [user for _, user, *_ in rows if user not in named]


@pytest.mark.parametrize(("first", "last"), [(0, 4000), (1500, 4000), (1000, 2200)])
def test_a_labellers_lies_are_marked_from_the_first_to_the_last(tmp_path, first, last):
    world, at = labellers.world(4000), np.arange(4000)
    lying = (world.source == 2) & (at >= first) & (at < last)
    labels = np.where(lying, (world.truth + 1) % 4, world.truth)
    rows = [(1_700_000_000 + 60 * n, f"s{world.source[n]}", f"c{labels[n]}", *world.values[n]) for n in at]
    header = "time,source,label," + ",".join(f"x{n}" for n in range(world.values.shape[1]))
    path = write_rows(tmp_path / "in.csv", header, rows)

    live = np.array(replay_file(path).column("verdict")) == "bad"
    revised = np.array(replay_file(path, "--hindsight").column("verdict")) == "bad"

    own = world.source == 2
    assert revised[lying].mean() > 0.98
    assert revised[own & ~lying].sum() <= 6
    assert (revised != lying)[own].sum() <= (live != lying)[own].sum()
