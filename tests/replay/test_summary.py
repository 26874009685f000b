"""The closing summary and the events, with the real engine."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from sentinel.records import HOUR_NS, Episode, Event, Judged, Readings
from sentinel.replay.findings import Findings
from tests.support.replaying import replay_file, table_of, witnessed

HOSTILE = "=pump\x1b[2J\u202e7"


def fleet_file(path, liar="s3"):
    """Twelve thermometers for five days. One reads 8 degrees high from noon on 4 January."""
    random, rows = np.random.default_rng(1), ["time,source,metric,value"]
    for step in range(720):
        weather = 15 + 3 * np.sin(step / 144 * 2 * np.pi)
        for name in (liar, *(f"s{number}" for number in range(10, 21))):
            value = weather + random.normal(0, 0.1) + 8 * (name == liar and step >= 504)
            rows.append(f"{1_704_067_200 + 600 * step},{name},temperature,{value:.2f}")
    path.write_text("\n".join(rows), encoding="utf-8")
    return path


def test_the_summary_says_which_source_what_fault_since_when_and_how_large(tmp_path):
    flags = ("--events", tmp_path / "events.jsonl", "--clean", tmp_path / "clean.csv")

    run = replay_file(fleet_file(tmp_path / "in.csv"), *flags)

    found = re.search(
        r"^  s3 +offset +2024-01-04 1\d:\d\d +the end +([\d.]+) °C above", run.out, re.MULTILINE
    )
    assert found, run.out
    assert float(found[1]) == pytest.approx(8, abs=0.5)
    assert "Faulty: 1 of 12 devices, 1 still" in run.out
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    (caught,) = (event for event in events if event["kind"] == "source" and event["state"] == "quarantined")
    assert caught["source"] == "s3"
    assert caught["time"].startswith("2024-01-04T")
    clean = table_of((tmp_path / "clean.csv").read_text())
    assert len(clean) == len(run.verdicts) - (720 - 504)
    assert max(float(row["value"]) for row in clean) < 19.5


def test_a_hostile_name_is_printed_harmlessly(tmp_path):
    run = replay_file(fleet_file(tmp_path / "in.csv", HOSTILE))

    assert r"=pump\x1b[2J\u202e7" in run.out
    assert run.out.replace("\n", "").isprintable()


def test_a_real_engine_goes_on_from_its_state(tmp_path):
    header, *rows = fleet_file(tmp_path / "in.csv").read_text().splitlines()
    whole, parts = replay_file(tmp_path / "in.csv").verdicts, []

    for part in (rows[:6600], rows[6600:]):
        (tmp_path / "in.csv").write_text("\n".join([header, *part]))
        run = replay_file(tmp_path / "in.csv", "--state", tmp_path / "state")
        parts += run.verdicts

    assert parts == whole
    assert "Faulty: 1 of 12 devices, 1 still" in run.out


def test_the_command_reads_a_pipe(tmp_path):
    command = [sys.executable, "-m", "sentinel", "replay", "-", "--verdicts", "-", "--sensitivity", "2"]
    given = fleet_file(tmp_path / "in.csv").read_text()

    done = subprocess.run(command, input=given, capture_output=True, text=True, check=True)

    assert table_of(done.stdout)[-12]["state"] == "quarantined"


def test_thousands_of_episodes_give_a_short_summary_that_shows_the_worst(tmp_path, monkeypatch):
    def fault(source, start, end, size=0.1):
        end_ns = end and end * HOUR_NS
        return Episode("m", source, source, "offset", start * HOUR_NS, 0, end_ns, size, f"off by {size}")

    events, episodes = [], [fault("gross", 0, 1, 40.0), fault("lasting", 5, None)]
    for hour in range(0, 30, 3):
        episodes += [fault(f"s{number}", hour, hour + 2) for number in range(500)]
        events += [
            Event("attack", 0, "m", None, {"item": f"{hour}-{n}", "summary": "pushed"}) for n in range(99)
        ]
    events.append(Event("split", 0, "m", None, {"summary": "the fleet split"}))
    events.append(Event("attack_ended", 5, "m", None, {"item": "0-0", "summary": "pushed by 30 in all"}))
    findings, one = Findings(), np.ones(1, np.uint8)
    last = Readings(np.array([40 * HOUR_NS]), ["a"], ["m"], np.ones(1))
    findings.first_ns = 0
    findings(last, Judged(one, one, one, np.ones(1), np.ones(1), events=events))
    monkeypatch.setattr("sentinel.replay.batch_run.Findings", lambda: findings)
    monkeypatch.setattr("sentinel.replay.hindsight.Hindsight.episodes", lambda _: episodes)

    lines = witnessed(tmp_path / "in.csv", "time,a\n144000,1\n").out.splitlines()

    assert len(lines) < 70
    assert max(map(len, lines)) < 250
    table = lines[next(at for at, line in enumerate(lines) if line.startswith("Faulty: 502 of")) + 2 :]
    assert {line.split()[0] for line in table[:2]} == {"gross", "lasting"}
    assert "(10 episodes, 20 hours in all)" in table[2]
    assert any(line.endswith("pushed by 30 in all") for line in lines)
    assert any("the fleet split" in line for line in lines)
