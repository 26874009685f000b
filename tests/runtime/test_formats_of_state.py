"""State that any release stored must open in this one."""

import json
import tarfile

import numpy as np
import pytest

from sentinel.core.snapshot import VERSION
from sentinel.records import Verdict
from sentinel.storage.folder import FORMAT, read_identity
from tests.support import traffic
from tests.support.state_fixture import FIXTURES, HELD_BACK, MESSAGES, SETTINGS, sources_of
from tests.support.stored import Stored


def unpack(number, folder):
    with tarfile.open(FIXTURES / f"format-{number}.tar.xz") as archive:
        for name in archive.getnames():
            (folder / name).write_bytes(archive.extractfile(name).read())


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
