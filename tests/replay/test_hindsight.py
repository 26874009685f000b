"""`--hindsight` for all three kinds, and the outputs that always use it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from sentinel.replay import history
from tests.support import labellers, raters
from tests.support.fleets import ROUND_NS, honest, name, part, wandering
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


def settling(change, readings):
    """As a sensor follows a sudden change in the world."""
    keep = np.exp(-1 / readings)
    return lfilter([1 - keep], [1, -keep], change)


@pytest.mark.parametrize(
    ("rounds", "lag", "cadence"), [(200, 1.5, 1), (60, 1, 6)], ids=["carried off", "heater"]
)
def test_a_true_change_that_the_judge_believed_is_not_marked_for_ending_quickly(
    tmp_path, rounds, lag, cadence
):
    table, at = honest(2000, 12, noise=0.04), np.arange(2000)
    table[:, 3] += settling(3.0 * ((at >= 1200) & (at < 1200 + rounds)), lag)

    live, revised = (
        replay_fleet(tmp_path, table, *flags, round_ns=cadence * ROUND_NS) for flags in ((), ["--hindsight"])
    )

    assert revised.bad.sum() <= live.bad.sum()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_thawing_freezer_is_believed_throughout_and_is_not_taken_for_fahrenheit(tmp_path, seed):
    random, shape = np.random.default_rng(seed), (2000, 8)
    table = -19 + np.sin(np.arange(2000) * 2 * np.pi / 288)[:, None] + random.normal(0, 0.6, 8)
    table += 0.3 * wandering(random, shape, 100) + random.normal(0, 0.04, shape)
    table[1200:1400, 3] += (thaw := 20 * (1 - np.exp(-np.arange(200) / 70)))
    table[1400:, 3] += thaw[-1] * np.exp(-np.arange(1, 601) / 12)

    live, revised = replay_fleet(tmp_path, table), replay_fleet(tmp_path, table, "--hindsight")

    assert "unit" not in live.column("correction") + revised.column("correction")
    assert not (live.bad | revised.bad).any()


@pytest.mark.parametrize("rows", [slice(1200, 1209), slice(1200, 1215), slice(1996, 2000), slice(1999, 2000)])
def test_a_gross_burst_stays_bad_however_short_and_wherever_it_lies(tmp_path, rows):
    true = honest(2000, 12)
    table = true.copy()
    table[rows, 3] += 40

    assert (replay_fleet(tmp_path, table, "--hindsight").bad == (table != true)).all()


@pytest.mark.parametrize(("until", "ends"), [(1300, True), (2000, False)])
def test_errors_that_follow_a_shift_are_an_episode_of_their_own(tmp_path, until, ends):
    table = honest(2000, 12)
    table[600:900, 3] += 6
    table[900:until, 3] = -9999

    run = replay_fleet(tmp_path, table)

    assert [(each["reason"], each["start"], each["end"]) for each in run.episodes] == [
        ("offset", run.iso(600, 3), run.iso(899, 3)),
        ("device_error", run.iso(900, 3), run.iso(until - 1, 3) if ends else ""),
    ]


def test_a_lone_sensor_that_sticks_has_an_episode_and_no_good_reading(tmp_path):
    table = honest(2000, 1)
    table[900:1100] = table[900]

    run = replay_fleet(tmp_path, table, "--hindsight")

    assert [each["reason"] for each in run.episodes] == ["stuck"]
    assert run.bad[901:1100].all()
    assert "good" not in run.column("verdict")


def test_a_row_that_is_written_twice_is_revised_and_corrected_twice(tmp_path):
    table = honest(1400, 12)
    table[FAULTY, 3] += 6
    replay_fleet(tmp_path, table)
    header, *rows = (path := tmp_path / "in.csv").read_text().splitlines()
    path.write_text("\n".join([header, *(row for row in rows for _ in range(2))]))

    for flags in ((), ["--hindsight"]):
        run = replay_file(path, *flags)
        for column in ("verdict", "corrected", "correction"):
            assert run.column(column)[::2] == run.column(column)[1::2]
    assert run.column("verdict").count("bad") == 600


def test_a_vane_that_is_turned_about_is_one_offset(tmp_path):
    table = 10 * honest(1400, 12)
    table[FAULTY, 3] += 180

    run = replay_fleet(tmp_path, table % 360, "--hindsight", metric="wind_direction")

    assert [(each["reason"], abs(round(float(each["size"]), -1))) for each in run.episodes] == [
        ("offset", 180)
    ]


def test_a_labeller_who_has_reformed_keeps_the_labels_of_a_later_file(tmp_path):
    world, at = labellers.world(4000), np.arange(4000)
    labels = np.where((world.source == 2) & (at > 1000) & (at < 2000), (world.truth + 1) % 4, world.truth)
    rows = [(1_700_000_000 + 60 * n, f"s{world.source[n]}", f"c{labels[n]}", *world.values[n]) for n in at]
    flags = (
        "--hindsight",
        "--state",
        tmp_path / "state",
        "--episodes",
        episodes := tmp_path / "episodes.csv",
    )

    for part_of_rows in (rows[:2000], rows[2000:]):
        run = replay_file(write_rows(tmp_path / "in.csv", "time,source,label,a,b,c,d", part_of_rows), *flags)
        (episode,) = table_of(episodes.read_text())
        assert episode["start"] <= episode["detected"]
        assert float(episode["size"]) > 0.3

    assert episode["end"]
    assert [row["verdict"] for row in run.verdicts if row["source"] == "s2"].count("bad") == 0


def test_a_sensor_that_keeps_falling_back_to_one_value_is_stuck_and_is_replaced(tmp_path):
    true = honest(1400, 12)
    table = true.copy()
    table[FAULTY, 3] = np.where(np.arange(300) % 40 == 20, true[FAULTY, 3], -1.0)

    run = replay_fleet(tmp_path, table, "--hindsight")

    assert {each["summary"] for each in run.episodes} == {"stuck at -1 °C"}
    assert np.abs(run.numbers("corrected") - true).max() < 0.6
