"""The state folder: restores, damage, changes of settings, bounds and backups."""

import asyncio
import contextlib
import json
import shutil
import sqlite3
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from structlog.testing import capture_logs

from sentinel.cli import main
from sentinel.config.service import LimitSettings, PublishSettings, Settings
from sentinel.config.stream import StreamSettings
from sentinel.core import snapshot
from sentinel.pipeline.stream import Pipeline
from sentinel.runtime import outbox, poison_tracker
from sentinel.runtime.loop import ServiceLoop
from sentinel.storage.folder import DiskTrouble, StateError
from sentinel.storage.local.commits import Commit
from sentinel.storage.local.journal import SqliteJournal
from sentinel.storage.local.snapshots import snapshot_files
from sentinel.tasks import end_tasks
from tests.support import traffic
from tests.support.stored import Stored

READINGS = StreamSettings(topic="sensors/#")
SETTINGS = Settings(streams=(READINGS,))
MESSAGES = traffic.arriving(traffic.readings(330, liar_from=300))


def opened(folder, settings=SETTINGS):
    return Stored(folder, settings)


def feed(stored, messages, stream="readings"):
    for start in range(0, len(messages), 100):
        stored.append({stream: messages[start : start + 100]}, messages[start].arrived_ns)
        stored.judge()


def state(stored, stream="readings"):
    return snapshot.pack(stored.pipelines[stream].save())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def corrupt(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.fixture
def learned(tmp_path):
    """The final state of a run that left two snapshots and a journal in `tmp_path`."""
    with opened(tmp_path) as stored:
        for part in (MESSAGES[:1000], MESSAGES[1000:3000]):
            feed(stored, part)
            stored.checkpoint()
        feed(stored, MESSAGES[3000:])
        return state(stored)


def test_a_crash_loses_neither_state_nor_unpublished_events(tmp_path, learned):
    with opened(tmp_path) as stored:
        whole = Pipeline(READINGS, SETTINGS, stored.journal.instance)
        assert stored.unpublished == whole.apply(MESSAGES).publications
        assert state(stored) == learned == snapshot.pack(whole.save())


@pytest.mark.parametrize("damage", [corrupt, lambda path: path.write_bytes(b"")])
def test_a_damaged_snapshot_falls_back_to_the_one_before(tmp_path, learned, damage):
    for _ in range(2):
        damage(snapshot_files(tmp_path)[0])
        with capture_logs() as logs, opened(tmp_path) as stored:
            assert state(stored) == learned
            stored.checkpoint()
        assert "snapshot_damaged" in [entry["event"] for entry in logs]


def test_with_every_snapshot_damaged_the_folder_is_refused_untouched(tmp_path, learned):
    for path in snapshot_files(tmp_path):
        corrupt(path)
    before = contents(tmp_path)
    with pytest.raises(StateError, match="restore a backup"), opened(tmp_path):
        pass
    assert contents(tmp_path) == before


def test_a_damaged_commit_loses_no_other(tmp_path, learned):
    with contextlib.closing(sqlite3.connect(tmp_path / "journal.sqlite")) as journal, journal:
        journal.execute("UPDATE commits SET body = x'c1' WHERE position = 32")
    with opened(tmp_path) as stored:
        assert (stored.journal.loss.commits, stored.journal.loss.messages) == (1, 100)
        assert stored.pipelines["readings"].messages == len(MESSAGES) - 100


def test_a_damaged_journal_says_how_to_go_on(tmp_path, learned):
    (tmp_path / "journal.sqlite").write_bytes(b"noise" * 1000)
    with pytest.raises(StateError, match=r"delete journal\.sqlite"), opened(tmp_path):
        pass
    (tmp_path / "journal.sqlite").unlink()
    with opened(tmp_path) as stored:
        assert stored.pipelines["readings"].messages == 3000
        assert stored.journal.loss.messages == len(MESSAGES) - 3000


def test_a_loss_is_told_again_until_a_snapshot_has_passed_it(tmp_path, learned):
    (tmp_path / "journal.sqlite").unlink()
    losses = []
    for with_snapshot in (False, True, False):
        with opened(tmp_path) as stored:
            losses.append(stored.journal.loss.messages)
            feed(stored, MESSAGES[-12:])
            if with_snapshot:
                stored.checkpoint()
    assert losses == [960, 960, 0]


@pytest.mark.parametrize("journal_too", [False, True])
@pytest.mark.parametrize("damage", [corrupt, Path.unlink])
def test_without_the_watermark_a_missing_journal_is_a_loss_of_unknown_size(
    tmp_path, learned, damage, journal_too
):
    damage(tmp_path / "watermark")
    if journal_too:
        (tmp_path / "journal.sqlite").unlink()
    with capture_logs() as logs, opened(tmp_path):
        pass
    told = [entry for entry in logs if entry["event"] == "journal_damaged"]
    assert [(each["messages"], "unknown number" in each["summary"]) for each in told] == [
        (None, True)
    ] * journal_too


def test_messages_journaled_during_a_change_of_settings_survive_a_crash_before_it_is_made(tmp_path, learned):
    renamed = Settings(streams=(replace(READINGS, name="site"),))
    more = traffic.arriving(traffic.readings(5, first_round=330))
    with contextlib.closing(SqliteJournal(renamed, tmp_path)) as journal:
        asyncio.run(journal.append(Commit({"site": more}), more[-1].arrived_ns))
    with opened(tmp_path) as stored:
        assert set(stored.pipelines["readings"].engine.judge.tables["temperature"].trust["records"][:12]) == {
            335
        }
        assert (stored.loop.state.set_aside, stored.journal.loss.commits) == (0, 0)


def test_a_restore_leaves_a_backlog_in_the_journal_once_the_outbox_is_filling(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "_FILLING_BYTES", 1000)
    settings = replace(SETTINGS, publish=PublishSettings(purify=True))
    with opened(tmp_path, settings) as stored:
        for start in range(0, len(MESSAGES), 100):
            stored.append({"readings": MESSAGES[start : start + 100]})
    with monkeypatch.context() as patch:
        patch.setattr(ServiceLoop, "catch_up", lambda _: asyncio.sleep(0))
        with opened(tmp_path, settings) as stored:
            patch.undo()
            assert stored.pipelines["readings"].messages <= 200
            stored.judge()
            whole = Pipeline(READINGS, settings, stored.journal.instance)
            assert Counter(stored.unpublished) == Counter(whole.apply(MESSAGES).publications)
            assert (state(stored), stored.journal.unjudged_bytes) == (snapshot.pack(whole.save()), 0)


@pytest.mark.parametrize("part", ["folder", "snapshot"])
def test_state_from_a_newer_version_is_refused_untouched(tmp_path, learned, monkeypatch, part):
    if part == "folder":
        (tmp_path / "identity.json").write_text(json.dumps({"format": 99}))
    else:
        with monkeypatch.context() as patch:
            patch.setattr(snapshot, "VERSION", 99)
            snapshot_files(tmp_path)[0].write_bytes(snapshot.pack({}))
    before = contents(tmp_path)
    with pytest.raises(StateError, match="a newer release"), opened(tmp_path):
        pass
    assert contents(tmp_path) == before


def test_a_folder_in_use_is_refused_untouched(tmp_path):
    with opened(tmp_path):
        before = contents(tmp_path)
        with pytest.raises(StateError, match="in use"), opened(tmp_path):
            pass
        assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "change", [{"sensitivity": 2.0}, {"topic": "#"}, {"name": "site"}, {"max_sources": 5}]
)
def test_changing_a_setting_keeps_what_was_learned(tmp_path, learned, change):
    stream = replace(READINGS, **change)
    for _ in range(2):
        with opened(tmp_path, Settings(streams=(stream,))) as stored:
            judge = stored.pipelines[stream.key].engine.judge
            assert set(judge.tables["temperature"].trust["records"][:12]) == {330}
            assert judge.explain("temperature", 0)["state"] == "quarantined"


@pytest.mark.parametrize("change", [{"name": "other", "topic": "other/#"}, {"message_time": True}])
def test_state_that_cannot_be_kept_is_named_and_comes_back_with_its_stream(tmp_path, learned, change):
    with capture_logs() as logs, opened(tmp_path, Settings(streams=(replace(READINGS, **change),))) as stored:
        assert [each.messages for each in stored.pipelines.values()] == [0]
    assert [entry["stream"] for entry in logs if entry["event"] == "state_set_aside"] == ["readings"]
    with opened(tmp_path) as stored:
        assert state(stored) == learned


def test_a_new_prefix_takes_the_retained_states_with_it(tmp_path, learned):
    with opened(tmp_path, replace(SETTINGS, publish=PublishSettings(prefix="new"))) as stored:
        retained = {each.topic: each.payload for each in stored.unpublished if each.retain}
    assert sorted(topic.split("/")[0] for topic, payload in retained.items() if payload) == ["new"] * 12


def test_the_journal_stays_bounded(tmp_path):
    settings = replace(SETTINGS, limits=LimitSettings(max_journal_megabytes=0.1))
    with opened(tmp_path, settings) as stored:
        for start in range(0, len(MESSAGES), 100):
            feed(stored, MESSAGES[start : start + 100])
            stored.run(stored.loop.checkpoints.start_if_due())
            stored.run(stored.loop.checkpoints.settle())
            assert stored.journal.commits.bytes < 50_000
        assert len(snapshot_files(tmp_path)) == 2
        with pytest.raises(DiskTrouble, match="max_journal_megabytes"):
            feed(stored, MESSAGES)
        assert stored.journal.commits.bytes < 110_000


async def test_deaths_that_come_just_after_each_start_are_not_blamed_on_an_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(poison_tracker, "_LAST_TRY_DELAY_SECONDS", 3600)
    first = [(1, MESSAGES[0])]

    async def replay(tracker):
        async with tracker.noting("readings", first):
            await asyncio.Event().wait()

    with contextlib.closing(SqliteJournal(SETTINGS, tmp_path)) as journal:
        for start in range(5):
            await (tracker := poison_tracker.PoisonTracker(journal)).load()
            assert (tracker.is_suspect(first[0]), tracker.skips("readings", first)) == (start > 0, False)
            replaying = asyncio.create_task(replay(tracker))
            await asyncio.sleep(0)
            await end_tasks([replaying])


def test_a_backup_of_a_folder_in_use_restores_it(tmp_path, learned, tmp_path_factory):
    copy = tmp_path_factory.mktemp("backups") / "monday"
    command = ["backup", str(copy), "--state", str(tmp_path)]
    with opened(tmp_path) as stored:
        feed(stored, traffic.arriving(traffic.readings(5, first_round=330)))
        assert CliRunner().invoke(main, command).exit_code == 0
        assert "exists already" in CliRunner().invoke(main, command).output
        expected = stored.journal.instance, state(stored)
    shutil.rmtree(tmp_path)
    with opened(copy) as stored:
        assert (stored.journal.instance, state(stored)) == expected
    assert "holds no state" in CliRunner().invoke(main, command).output
