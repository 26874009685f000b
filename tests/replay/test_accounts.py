"""The summary, the episodes and the health table tell one true story."""

import re

import numpy as np
import pytest

from tests.support.fleets import honest, name
from tests.support.replaying import replay_file, replay_fleet, table_of, write_rows

DAY = 288


def test_a_later_file_counts_its_own_records_and_names_who_is_still_quarantined(tmp_path):
    table = honest(1400, 12)
    table[600:, 3] += 6
    table[600:, 4] -= 6
    table[900:, 4] = np.nan
    state = ("--state", tmp_path / "state")
    first = replay_fleet(tmp_path, table[:1000], *state)

    second = replay_fleet(tmp_path, table[1000:], *state, first_round=1000)

    assert "4,400 readings from 11 sources" in second.out
    assert "Faulty: 2 of 12 devices, 2 still at the end" in second.out
    assert f"Quarantined at the end (2): {name(3)}, {name(4)}." in second.out
    for run in (first, second):
        faults = [(each["source"], each["start"][:16], each["end"]) for each in run.episodes if each["size"]]
        assert faults == [(name(column), first.iso(600, column)[:16], "") for column in (3, 4)]
    assert {row["source"]: row["uptime"] for row in second.health}[name(4)] == "0"


def test_a_fault_that_ended_in_an_earlier_file_is_not_told_again(tmp_path):
    table = honest(2000, 12)
    table[600:800, 3] += 6
    state = ("--state", tmp_path / "state")
    replay_fleet(tmp_path, table[:1400], *state)

    second = replay_fleet(tmp_path, table[1400:], *state, first_round=1400)

    assert second.episodes == []
    assert "No source was quarantined." in second.out


def test_a_faulty_sensor_that_later_expires_is_still_a_finding(tmp_path):
    (tmp_path / "config.toml").write_text("[[streams]]\ntopic = '#'\nexpiry_days = 1")
    table = honest(1500, 12)
    table[600:800, 3] += 6
    table[800:, 3] = np.nan

    run = replay_fleet(tmp_path, table, "--config", tmp_path / "config.toml")

    assert re.search(rf"^  {name(3)} +offset .*\n +silent .* it expired", run.out, re.MULTILINE)
    assert [(each["reason"], each["outcome"]) for each in run.episodes] == [
        ("offset", "expired"),
        ("silent", "expired"),
    ]
    (own,) = (row for row in run.health if row["source"] == name(3))
    assert (float(own["uptime"]), own["open_faults"]) == (pytest.approx(800 / 1500, abs=0.01), "silent")


def test_a_dead_station_is_one_finding_and_a_device_is_counted_once(tmp_path):
    tables = {"temperature": honest(1000, 12), "humidity": 2 * honest(1000, 12, seed=2)}
    for table in tables.values():
        table[600:, 3] += 12
        table[700:, 5] = np.nan
    rows = [
        (1_700_000_000 + 300 * at, name(column), metric, f"{value:.2f}")
        for metric, table in tables.items()
        for (at, column), value in np.ndenumerate(table)
        if not np.isnan(value)
    ]

    out = replay_file(write_rows(tmp_path / "in.csv", "time,source,metric,value", rows)).out

    assert "Faulty: 1 of 12 devices" in out
    assert re.search(rf"^  {name(3)} +\w+ +offset .*\n {{10}}\w+ +offset ", out, re.MULTILINE)
    assert re.search(rf"^  {name(5)} +2 metrics +silent .* the end", out, re.MULTILINE)


def test_health_is_of_the_period_that_is_asked_for(tmp_path):
    table = honest(5 * DAY, 12)
    table[2 * DAY : 4 * DAY, 3] += 6
    table[int(2.5 * DAY) : 3 * DAY, 5] = np.nan
    whole = replay_fleet(tmp_path, table)
    period = ("--health-since", whole.iso(2 * DAY, 0)[:19], "--health-until", whole.iso(3 * DAY, 0)[:19])

    day = replay_fleet(tmp_path, table, *period)

    def cells(run, column):
        row = run.health[column]
        return [float(row[key]) for key in ("uptime", "bad_share")], row["open_faults"]

    assert cells(whole, 3) == (pytest.approx([1, 0.4], abs=0.01), "")
    assert cells(day, 3) == ([1, 1], "offset")
    assert cells(whole, 5) == (pytest.approx([0.9, 0], abs=0.01), "")
    assert cells(day, 5) == (pytest.approx([0.5, 0], abs=0.01), "silent")
    apart = table[2 * DAY : 3 * DAY] - np.nanmedian(honest(5 * DAY, 12)[2 * DAY : 3 * DAY], axis=1)[:, None]
    assert [float(row["bias"]) for row in day.health] == pytest.approx(np.nanmedian(apart, axis=0), abs=0.2)
    assert re.search(rf"open faults\n  {name(3)} +100% +100% +\+[56]\.\d+ +offset", day.out)


def test_a_period_that_cannot_be_is_refused_or_named(tmp_path):
    table = honest(30, 4)

    backwards = replay_fleet(tmp_path, table, "--health-since", "2024-02-01", "--health-until", "2024-01-01")
    outside = replay_fleet(tmp_path, table, "--health-since", "2030-01-01")

    assert (backwards.code, "later than --health-since" in backwards.err) == (2, True)
    assert (outside.health, "lies outside the file" in outside.out) == ([], True)


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    table = honest(900, 12)
    table[600:, 3] -= 6

    run = replay_fleet(tmp_path, table, names=lambda column: f"=cmd{column}")

    assert [(each["source"], each["size"][0]) for each in run.episodes] == [("'=cmd3", "-")]
    assert {row["device"][:2] for row in run.health} == {"'="}


def test_with_no_times_episodes_give_rows(tmp_path):
    table = honest(900, 12)
    table[600:, 3] += 6
    path = write_rows(
        tmp_path / "in.csv",
        "source,metric,value",
        [(name(at[1]), "temperature", f"{value:.2f}") for at, value in np.ndenumerate(table)],
    )

    replay_file(path, "--episodes", tmp_path / "episodes.csv")

    assert [each["start"] for each in table_of((tmp_path / "episodes.csv").read_text())] == [
        str(600 * 12 + 4)
    ]


def test_a_fault_that_is_mended_between_two_files_ends_and_is_not_taken_back(tmp_path):
    table = honest(2000, 12)
    table[600:1000, 3] += 6
    state = ("--state", tmp_path / "state")
    first = replay_fleet(tmp_path, table[:1000], *state)

    second = replay_fleet(tmp_path, table[1000:], *state, first_round=1000)

    assert [(each["start"], each["outcome"]) for each in second.episodes] == [
        (first.iso(600, 3), "recovered")
    ]
    assert "sound in hindsight" not in second.out


def test_two_sensors_that_disagree_have_no_bias_and_are_not_called_sound(tmp_path):
    run = replay_fleet(tmp_path, honest(400, 2) + np.array([0, 15]))

    assert [row["bias"] for row in run.health] == ["", ""]
    assert "Not checked at the end, since each has too few peers" in run.out
