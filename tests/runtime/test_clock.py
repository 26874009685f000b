"""A wall clock that is wrong for a while."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.core import snapshot
from sentinel.pipeline.entries import Advance, Resume
from sentinel.pipeline.stream import Pipeline
from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS, State
from sentinel.runtime import clock
from sentinel.storage.local.snapshots import snapshot_files
from tests.support import traffic
from tests.support.embedded import Embedded
from tests.support.mosquitto import Mosquitto
from tests.support.stored import Stored

NOW_NS, FAR_NS = 1_800_000_000 * SECOND_NS, 400 * DAY_NS


class Machine:
    def __init__(self, monkeypatch, error_ns=0):
        self.steady_ns, self.error_ns = 0, error_ns
        fake = SimpleNamespace(monotonic_ns=lambda: self.steady_ns)
        fake.time_ns = lambda: NOW_NS + self.steady_ns + self.error_ns
        monkeypatch.setattr(clock, "time", fake)

    def run(self, arrival, seconds, error_ns):
        """With the wall clock so wrong for so long, how wrong arrival time ends up, in whole hours."""
        self.error_ns = error_ns
        for _ in range(seconds):
            self.steady_ns += SECOND_NS
            arrival.jumped()
        return round((arrival.now_ns() - NOW_NS - self.steady_ns) / HOUR_NS)


def test_a_large_step_that_lasts_three_seconds_is_not_followed(monkeypatch):
    machine = Machine(monkeypatch)
    arrival = clock.Clock()
    assert [machine.run(arrival, 3, error_ns) for error_ns in (FAR_NS, 0, -FAR_NS, 0)] == [0] * 4


def test_a_step_that_was_followed_is_taken_back_at_once(monkeypatch):
    machine = Machine(monkeypatch)
    arrival = clock.Clock()
    assert [machine.run(arrival, 11, FAR_NS), machine.run(arrival, 1, 0)] == [9600, 0]


def test_a_long_outage_is_believed_at_once(monkeypatch):
    machine = Machine(monkeypatch)
    assert machine.run(clock.Clock(NOW_NS - FAR_NS), 0, 0) == 0


@pytest.mark.parametrize("error_ns", [-NOW_NS, -FAR_NS, -3 * DAY_NS])
def test_a_machine_that_boots_with_an_old_time_goes_on_from_its_state_until_it_is_corrected(
    monkeypatch, error_ns
):
    machine = Machine(monkeypatch, error_ns)
    arrival = clock.Clock(NOW_NS - 2 * DAY_NS)
    assert [machine.run(arrival, 300, error_ns), machine.run(arrival, 11, 0)] == [-48, 0]


@pytest.mark.parametrize(("error_ns", "hours"), [(0, 0), (-NOW_NS, 9600)])
def test_a_clock_that_stays_behind_is_believed_in_the_end_unless_it_was_never_set(
    monkeypatch, error_ns, hours
):
    machine = Machine(monkeypatch, error_ns)
    arrival = clock.Clock(NOW_NS + FAR_NS)
    assert [machine.run(arrival, seconds, error_ns) for seconds in (590, 20)] == [9600, hours]


def numbers_in(value):
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(each)
    elif isinstance(value, np.ndarray) and value.dtype.names:
        yield from numbers_in([value[name] for name in value.dtype.names])
    elif isinstance(value, np.ndarray) and value.dtype.kind in "if":
        yield from value[value > 1e18].tolist()
    elif isinstance(value, int | float):
        yield value


def delayed(messages, by_ns):
    return [each._replace(arrived_ns=each.arrived_ns + by_ns) for each in messages]


@pytest.mark.parametrize("kind", ["readings", "items", "ratings"])
def test_an_engine_that_was_ahead_comes_back_with_all_that_it_learned(kind):
    """It fails for any time in a judge's state that `rewound` cannot find by its name."""
    sent = {
        "readings": traffic.readings(250, timed=False),
        "items": traffic.items(3000),
        "ratings": traffic.ratings(3000),
    }
    messages = traffic.arriving(sent[kind])
    before, during, after = messages[:2400], messages[2400:2700], messages[2700:]
    plain, stepped = (Pipeline(StreamSettings(kind), Settings(), "") for _ in range(2))
    back_ns = after[0].arrived_ns
    plain.apply([*before, Resume(during[0].arrived_ns), *during, Resume(back_ns)])
    stepped.apply([*before, Resume(during[0].arrived_ns + FAR_NS), *delayed(during, FAR_NS), Resume(back_ns)])

    assert stepped.engine.now_ns == back_ns
    assert not [
        each for each in numbers_in(stepped.engine.save()) if abs(each - back_ns - FAR_NS) < 30 * DAY_NS
    ]
    [(_, expected)], [(_, judged)] = plain.apply(after).judged, stepped.apply(after).judged
    assert (judged.verdict.tolist(), judged.state.tolist()) == (
        expected.verdict.tolist(),
        expected.state.tolist(),
    )
    [table], [expected_table] = stepped.engine.judge.tables.values(), plain.engine.judge.tables.values()
    assert table.save()["trust"]["first_ns"].tolist() == expected_table.save()["trust"]["first_ns"].tolist()


def test_a_source_that_stops_during_a_false_step_is_still_found_silent():
    messages = traffic.arriving(traffic.readings(260, timed=False))
    pipeline, now_ns = Pipeline(StreamSettings(), Settings(), ""), messages[2400].arrived_ns
    rest = [each for each in messages[2400:] if each.topic != traffic.LIAR]
    pipeline.apply(
        [*messages[:2400], Resume(now_ns + FAR_NS), Advance(now_ns + FAR_NS), Resume(now_ns), *rest]
    )
    assert pipeline.engine.judge.tables["temperature"].trust["state"][0] == State.SILENT


def learn_until_now(folder, lead_ns=0):
    """A state whose last twelve messages came `lead_ns` ahead."""
    past = traffic.arriving(traffic.readings(200, timed=False))
    past = delayed(past, time.time_ns() - past[-1].arrived_ns)
    ahead = delayed(past[-12:], lead_ns)
    folder.mkdir()
    with Stored(folder, Settings(streams=(StreamSettings(topic="sensors/#"),))) as stored:
        entries = [*past[:-12], Resume(ahead[0].arrived_ns), *ahead]
        stored.append({"readings": entries}, ahead[-1].arrived_ns)
        stored.checkpoint()


def send_stamped(broker, daemon):
    count = daemon.metric("sentinel_messages_total")
    latest = traffic.readings(1, timed=False, first_round=200)
    broker.publish([(topic, payload | {"time": time.time()}) for topic, payload in latest])
    daemon.wait_for_messages(count + 12)


def assert_in_the_present(broker, daemon):
    before = daemon.metric("sentinel_verdicts_total", reason="bad_clock")
    send_stamped(broker, daemon)
    assert daemon.metric("sentinel_verdicts_total", reason="bad_clock") == before
    assert daemon.metric("sentinel_clock_ahead_seconds") < 60
    assert {row["state"] for row in daemon.sources()} == {"trusted"}
    assert abs(daemon.daemon.pipelines["readings"].engine.now_ns - time.time_ns()) < HOUR_NS


def test_a_start_with_the_clock_far_ahead_leaves_nothing_behind_after_a_restart(tmp_path, monkeypatch):
    learn_until_now(tmp_path / "state")
    ahead = SimpleNamespace(monotonic_ns=time.monotonic_ns, time_ns=lambda: time.time_ns() + FAR_NS)
    with Mosquitto(tmp_path) as broker, Embedded(tmp_path, broker.url, readings=["sensors/#"]) as daemon:
        send_stamped(broker, daemon)
        daemon.stop()
        with monkeypatch.context() as patch:
            patch.setattr(clock, "time", ahead)
            send_stamped(broker, daemon.start())
            assert daemon.metric("sentinel_last_message_timestamp_seconds") > time.time() + 1e7
            daemon.stop()
        assert_in_the_present(broker, daemon.start())
        daemon.daemon.history.flush()
        times_ms = daemon.json("/api/v1/source?source=sensors/s1")["points"]["time_ms"]
        assert len(times_ms) == 2
        assert max(times_ms) <= time.time() * 1000


def test_state_of_format_1_that_is_stuck_ahead_comes_back(tmp_path):
    learn_until_now(tmp_path / "state", FAR_NS)
    path = snapshot_files(tmp_path / "state")[0]
    saved = snapshot.unpack(path.read_bytes())
    path.write_bytes(snapshot.pack({key: saved[key] for key in saved.keys() - {"messages", "skipped_ns"}}))
    (tmp_path / "state" / "watermark").unlink()
    with Mosquitto(tmp_path) as broker, Embedded(tmp_path, broker.url, readings=["sensors/#"]) as daemon:
        assert_in_the_present(broker, daemon)
