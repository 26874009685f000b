"""History on disk: true to the records, thinned, bounded, and never in the daemon's way."""

import json
import sqlite3
from types import SimpleNamespace

import numpy as np
import pytest
from structlog.testing import capture_logs

from sentinel.config.service import HistorySettings, Settings
from sentinel.config.stream import StreamSettings
from sentinel.pipeline.publications import to_json
from sentinel.pipeline.stream import Pipeline
from sentinel.records import DAY_NS, SECOND_NS
from sentinel.storage import history as module
from sentinel.storage.history import History
from sentinel.storage.history.points import POINT, fitted, joined, series_of, thinned_by_age, thinned_evenly
from sentinel.storage.history.store import HISTORY, Mark, Store
from tests.support.stage import LIE_FROM, ROUNDS, SENSORS, Stage, faulty_fleet
from tests.support.traffic import LIAR, arriving, readings

SETTINGS = Settings(streams=(SENSORS,))
SERIES = int(series_of([LIAR], ["temperature"])[0])


def made_points(series, minutes, first=0):
    points = np.zeros(series * minutes, POINT)
    points["series"] = np.tile(np.arange(series), minutes)
    points["time_ns"] = np.arange(first, first + minutes).repeat(series) * 60 * SECOND_NS
    points["value"] = points["low"] = points["high"] = np.random.default_rng(first).normal(size=len(points))
    points["count"] = 1
    return points


def charted(history):
    return history.read("readings", "temperature", LIAR, SERIES)


def measure(history, name):
    return next(each.value for each in history.measures() if each.name == name)


def test_the_chart_holds_what_was_sent_and_expected_before_and_after_a_restart(tmp_path):
    messages = faulty_fleet()
    with Stage(tmp_path) as stage:
        stage.feed(messages[:1000]).history.flush()
        view = stage.feed(messages[1000:]).read("source", source=LIAR)
    points = view["points"]
    sent = [payload["temperature"] for topic, payload in messages if topic == LIAR]
    assert points["value"][-100:] == sent[-100:]
    assert (sum(points["count"]), sum(points["bad"])) == (ROUNDS, ROUNDS - LIE_FROM)
    assert points["expected"][0] is None
    assert points["value"][-1] - points["expected"][-1] == pytest.approx(25, abs=1.5)
    with History(tmp_path, SETTINGS) as history:
        assert json.loads(to_json(charted(history))) == {
            "points": points,
            "events": view["events"],
            "event_count": len(view["events"]),
        }


@pytest.mark.parametrize("thin", [lambda p: thinned_by_age(p, 16), lambda p: thinned_evenly(p, 200)])
def test_thinning_invents_no_value_and_hides_no_spike(thin):
    points = joined([made_points(3, 20_000)])
    points["value"][1234] = points["high"][1234] = 99
    points["bad"][1234] = 1
    kept = thin(points)
    assert 3 * 90 < len(kept) < 3 * 250
    assert np.bincount(kept["series"].astype(int), kept["count"]).tolist() == [20_000] * 3
    assert kept["high"][kept["bad"] > 0].tolist() == [99]
    real = set(points[["series", "time_ns", "value"]].tolist())
    assert set(kept[["series", "time_ns", "value"]].tolist()) <= real


def test_the_latest_points_stay_sharp():
    points = made_points(1, 20_000)
    assert thinned_by_age(points, 64)[-64:].tolist() == points[-64:].tolist()


def test_the_file_stays_within_its_limit_and_every_source_keeps_a_past(tmp_path):
    store = Store(tmp_path / HISTORY, HistorySettings(max_megabytes=20), streams=1)
    for turn in range(40):
        # 53 MB in all.
        store.write("s", [made_points(2000, 15, first=15 * turn)], [], Mark())
        for shard in store.untidy("s"):
            store.tidy("s", shard, now_ns=0)
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 20e6
    for series in (0, 777, 1999):
        points = store.points("s", series)
        assert (points["count"].sum(), len(points) > 30) == (600, True)
    store.close()


def test_a_workers_streams_share_the_limit_and_outlast_a_restart(tmp_path):
    sites = StreamSettings(name="sites", topic="site/+/#", stream_level=2)
    settings = Settings(streams=(sites,), history=HistorySettings(max_megabytes=20))
    with History(tmp_path, settings) as history:
        for site in range(6):
            # 4.4 MB each.
            pipeline = SimpleNamespace(name=f"sites/{site}", engine=SimpleNamespace(now_ns=0))
            history._buffer(pipeline, [made_points(512, 190)], [], Mark())
            history.flush()
    assert measure(history, "history_bytes") < 20e6
    with History(tmp_path, settings) as history:
        assert sum(history.read("sites/0", "temperature", "", 7)["points"]["count"]) == 190


def test_when_room_is_short_a_source_that_is_lying_keeps_the_sharper_chart():
    points = joined([made_points(50, 2000)])
    points["bad"][1900:2000] = 1
    kept = np.bincount(fitted(points, room=2500)["series"].astype(int))
    assert kept.sum() <= 2500
    assert kept[0] > 5 * kept[1:].max() > 100


def test_a_lowered_limit_gives_the_disk_back(tmp_path):
    store = Store(tmp_path / HISTORY, HistorySettings(), streams=1)
    store.write("readings", [made_points(1000, 200)], [], Mark())
    store.close()
    with Stage(tmp_path, history=HistorySettings(max_megabytes=4)) as stage:
        assert measure(stage.history, "history_bytes") > 8e6
        stage.feed(readings(1))
    assert measure(stage.history, "history_bytes") <= 4e6


def test_what_is_older_than_the_setting_is_dropped(tmp_path):
    store = Store(tmp_path / HISTORY, HistorySettings(days=1), streams=1)
    store.write("s", [made_points(1, 3 * 1440)], [], Mark())
    store.tidy("s", 0, now_ns=3 * DAY_NS)
    assert store.points("s", 0)["count"].sum() == 1439
    store.close()


@pytest.mark.parametrize("size", [100, 777, 5000])
def test_a_replay_of_the_journal_fills_the_gap_and_doubles_nothing(tmp_path, size):
    entries = arriving(faulty_fleet())
    with History(tmp_path, SETTINGS) as history:
        pipeline = Pipeline(SENSORS, SETTINGS, "test")
        history.observe(pipeline, pipeline.apply(entries[:2300]), False)
        events = charted(history)["events"]
    with History(tmp_path, SETTINGS) as history:
        # A restore that fails begins again, and repeats its steps.
        for _ in range(2):
            pipeline = Pipeline(SENSORS, SETTINGS, "test")
            for start in range(0, len(entries), size):
                history.observe(pipeline, pipeline.apply(entries[start : start + size]), True)
        assert sum(charted(history)["points"]["count"]) == ROUNDS
        assert [charted(history)["events"].count(event) for event in events] == [1] * len(events) != []


def test_a_damaged_file_is_begun_anew(tmp_path):
    (tmp_path / HISTORY).write_bytes(b"no database" * 1000)
    with capture_logs() as logs, Stage(tmp_path) as stage:
        stage.feed(readings(5)).history.flush()
        stage.feed(readings(5, first_round=5)).history.flush()
        assert sum(stage.read("source", source=LIAR)["points"]["count"]) >= 5
    assert "history_damaged" in [entry["event"] for entry in logs]


def test_a_full_disk_loses_only_history_and_is_counted(tmp_path, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with capture_logs() as logs, Stage(tmp_path) as stage:
        with monkeypatch.context() as patched:
            patched.setattr(Store, "write", full)
            for first in (0, 5):
                stage.feed(readings(5, first_round=first)).history.flush()
        stage.feed(readings(5, first_round=10)).history.flush()
        view = stage.read("source", source=LIAR)
        assert (view["records"], sum(view["points"]["count"])) == (15, 5)
        assert measure(stage.history, "history_dropped_total") >= 120
    assert [entry["event"] for entry in logs].count("history_unwritable") == 1


def test_a_stalled_disk_neither_blocks_judging_nor_fills_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_MOST_BUFFERED", 100)
    with Stage(tmp_path) as stage, stage.history._disk:
        for first in range(0, 15, 5):
            stage.feed(readings(5, first_round=first))
        assert stage.read("sources", source=LIAR)["sources"][0]["records"] == 15
        assert measure(stage.history, "history_dropped_total") >= 60


def test_history_can_be_turned_off(tmp_path):
    with Stage(tmp_path, history=HistorySettings(max_megabytes=0)) as stage:
        assert stage.feed(faulty_fleet()).read("source", source=LIAR)["points"] is None
    assert not (tmp_path / HISTORY).exists()
