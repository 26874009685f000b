"""State that any release stored must open in this one."""

import asyncio
import hashlib
import json
import tarfile

import numpy as np
import pytest

from sentinel.cluster.move_in import move_in
from sentinel.core.snapshot import VERSION
from sentinel.records import Verdict
from sentinel.runtime.settings import load_settings
from sentinel.storage.folder import FORMAT, StateError, read_identity
from sentinel.storage.local.commits import JOURNAL
from tests.support import traffic
from tests.support.learning import export, learn
from tests.support.state_fixture import FIXTURES, HELD_BACK, MESSAGES, SETTINGS, sources_of
from tests.support.stored import Stored


def unpack(number, folder):
    with tarfile.open(FIXTURES / f"format-{number}.tar.xz") as archive:
        for name in archive.getnames():
            (folder / name).write_bytes(archive.extractfile(name).read())


def contents(folder):
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}


@pytest.mark.parametrize("number", range(1, max(FORMAT, VERSION) + 1))
def test_the_state_of_each_format_opens_and_goes_on(tmp_path, number):
    unpack(number, tmp_path)
    with Stored(tmp_path, SETTINGS) as stored:
        assert sources_of(stored) == json.loads((tmp_path / "expected.json").read_text())
        assert (len(stored.journal.end.receipts), stored.loop.state.set_aside) == (2, 0)
        assert (stored.journal.loss.commits, read_identity(tmp_path).format) == (0, FORMAT)
        for kind, messages in MESSAGES.items():
            [(_, judged)] = stored.pipelines[kind].apply(messages[-HELD_BACK:]).judged
            assert judged.verdict.any(), "a judge that had forgotten everything would answer only `unknown`"
            assert stored.pipelines[kind].messages == len(messages)


def test_readings_of_the_first_format_are_refitted_and_judged_as_before(tmp_path):
    unpack(1, tmp_path)
    later = traffic.readings(600, liar_from=300, first_round=350)
    for topic, payload in later[-12 * 100 :]:
        payload["temperature"] += 4 * (topic == "sensors/s5")

    with Stored(tmp_path, SETTINGS) as stored:
        [(batch, judged)] = stored.pipelines["readings"].apply(traffic.arriving(later)).judged

    sources, bad = np.array(batch.source), judged.verdict == Verdict.BAD
    assert bad[sources == traffic.LIAR].all()
    assert bad[sources == "sensors/s5"][-80:].all()
    assert (judged.verdict[~np.isin(sources, [traffic.LIAR, "sensors/s5"])] == Verdict.GOOD).mean() > 0.999


@pytest.mark.parametrize(
    ("rows", "flags", "words"),
    [
        ("1700000000,sensors/a,3", [], "add --replace"),
        ("1700000000,sensors/a,3", ["--stream", "x"], "no stream of readings is called 'x'"),
        ("soon,sensors/a,3", ["--replace"], "no row can be read"),
        ("2099-01-01,sensors/a,3", ["--replace"], "nothing was taught"),
    ],
)
def test_a_refused_learn_leaves_the_folder_to_the_first_release(tmp_path, rows, flags, words):
    (folder := tmp_path / "state").mkdir()
    unpack(1, folder)
    before = contents(folder)
    (tmp_path / "in.csv").write_text(f"time,source,temperature\n{rows}\n")

    assert words in learn(tmp_path, tmp_path / "in.csv", *flags).stderr
    assert contents(folder) == before


def test_a_refused_move_in_leaves_the_folder_to_the_first_release(tmp_path):
    (folder := tmp_path / "state").mkdir()
    unpack(1, folder)
    before = contents(folder)
    (config := tmp_path / "workers.toml").write_text('[[streams]]\ntopic = "sensors/#"\n')
    settings = load_settings(config, {})

    with pytest.raises(StateError, match="the workers have no stream for items"):
        asyncio.run(move_in(settings, folder))
    assert contents(folder) == before


def test_a_damaged_journal_is_named_in_the_folder_that_was_given(tmp_path):
    (folder := tmp_path / "state").mkdir()
    unpack(1, folder)
    (folder / JOURNAL).write_bytes(b"damaged" * 1000)
    before = contents(folder)

    assert f"{folder / JOURNAL} is damaged" in learn(tmp_path, export(tmp_path / "in.csv")).stderr
    assert contents(folder) == before
