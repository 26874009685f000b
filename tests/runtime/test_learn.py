"""`sentinel learn`: what it does to a state folder, and what the daemon then makes of it."""

import contextlib
import json
import shutil
import sqlite3
import tarfile
import time
from unittest import mock

import pytest

from sentinel.pipeline.entries import Resume
from sentinel.records import DAY_NS, SECOND_NS, Verdict
from sentinel.storage.folder import DiskTrouble
from sentinel.storage.history.points import POINT
from sentinel.storage.history.store import HISTORY
from sentinel.storage.local.snapshots import SnapshotFiles, snapshot_files
from tests.support import traffic
from tests.support.daemon import Daemon, sentinel
from tests.support.frames import shuffled
from tests.support.learning import ROUNDS, export, learn, reopened, states
from tests.support.mosquitto import Mosquitto
from tests.support.state_fixture import FIXTURES, SETTINGS, sources_of
from tests.support.stored import Stored

TOPIC = ["--topic", "sensors/#"]
SENSORS = {"readings": ["sensors/#"]}
LATER_ROUND = ROUNDS + 5 * 1440


def snapshots(folder):
    return {path.name: path.read_bytes() for path in snapshot_files(folder / "state")}


def test_a_daemon_judges_from_its_first_reading_and_publishes_nothing_of_the_past(tmp_path):
    """From Home Assistant's export to Zigbee2MQTT's topics, years later and at another cadence."""
    path = export(tmp_path / "history.csv", lambda topic: f"sensor.{topic[8:]}_temperature")
    flags = ["--topic", "zigbee2mqtt/#"]
    command = ["learn", path, "--state", tmp_path / "state", *flags]
    taught = sentinel(*command, "--rename", "sensor.*_temperature=*")
    assert taught.returncode == 0, taught.stderr
    assert "temperature: 11 trusted, 1 quarantined. In quarantine: s0." in taught.stdout

    live = traffic.readings(1, liar_from=0, timed=False, first_round=ROUNDS + 150)
    with (
        Mosquitto(tmp_path) as broker,
        broker.subscriber("sentinel/#") as heard,
        Daemon(tmp_path, broker.url, *flags, "--purify") as daemon,
    ):
        broker.publish((topic.replace("sensors", "zigbee2mqtt"), payload) for topic, payload in live)
        daemon.wait_for(lambda: len(heard.payloads("sentinel/clean/")) == 11, "the clean readings")
        daemon.wait_for(lambda: len(heard.payloads("sentinel/sources/")) == 12, "the retained states")

        rows = {row["source"]: (row["state"], row["records"]) for row in daemon.sources()}
        assert rows == {f"s{n}": ("trusted" if n else "quarantined", ROUNDS + 1) for n in range(12)}
        assert daemon.metric("sentinel_messages_total") == 12
        assert "sentinel/clean/s0" not in {message.topic for message in heard.messages}
        chart = daemon.json("/api/v1/source?source=s0&fleet=temperature&stream=readings")
        assert sum(chart["points"]["count"]) == ROUNDS + 1
        assert "quarantined" in [event.get("state") for event in chart["events"]]

        refused = learn(tmp_path, path, *flags, "--replace")
        assert refused.exit_code == 1
        assert "in use by another daemon: stop it" in refused.stderr
        assert daemon.stop() == 0
        assert heard.payloads("sentinel/events/") == []


def test_under_message_time_the_days_since_the_file_silence_nobody(tmp_path):
    assert learn(tmp_path, export(tmp_path / "in.csv"), *TOPIC).exit_code == 0
    live = traffic.arriving(traffic.readings(30, liar_from=0, first_round=LATER_ROUND))
    # Far beyond a source's expiry, and with other settings than it was taught under.
    with reopened(tmp_path, every_stream={"message_time": True, "expiry_days": 1}, **SENSORS) as stored:
        step = stored.pipelines["readings"].apply(live)
    ((batch, judged),) = step.judged
    assert step.events == []
    assert [verdict == Verdict.BAD for verdict in judged.verdict] == [s == traffic.LIAR for s in batch.source]


def test_what_a_daemon_has_learned_is_replaced_only_when_asked(tmp_path):
    path = export(tmp_path / "in.csv")
    with reopened(tmp_path, **SENSORS) as stored:
        # In the journal alone, as after a crash.
        stored.append({"readings": traffic.arriving([("sensors/old", {"temperature": 1})])})
    before = snapshots(tmp_path)

    for flags in (TOPIC, [], ["--topic", "#", "--message-time"]):
        refused = learn(tmp_path, path, *flags)
        assert refused.exit_code == 1
        assert "add --replace" in refused.stderr
        assert snapshots(tmp_path) == before
    with reopened(tmp_path, **SENSORS) as stored:
        assert list(states(stored.pipelines["readings"])) == [("temperature", "sensors/old")]

    assert learn(tmp_path, path, "--replace").exit_code == 0
    assert learn(tmp_path, path).exit_code == 1, "what was taught is kept too"
    with reopened(tmp_path, **SENSORS) as stored:
        assert ("temperature", "sensors/old") not in states(stored.pipelines["readings"])
        assert states(stored.pipelines["readings"])["temperature", traffic.LIAR] == "quarantined"


def test_what_a_killed_daemon_left_in_the_write_ahead_file_counts_and_stays(tmp_path):
    with reopened(tmp_path / "running", **SENSORS) as stored:
        stored.append({"readings": traffic.arriving(traffic.readings(1))})
        folder = shutil.copytree(tmp_path / "running" / "state", tmp_path / "state")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert before["journal.sqlite-wal"]

    assert "add --replace" in learn(tmp_path, export(tmp_path / "in.csv"), *TOPIC).stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def charted(folder):
    with contextlib.closing(sqlite3.connect(folder / "state" / HISTORY)) as db:
        return dict(db.execute("SELECT stream, sum(size) FROM chunks GROUP BY stream"))


def test_charts_change_only_with_the_stream_that_they_belong_to(tmp_path, monkeypatch):
    (config := tmp_path / "two.toml").write_text(
        "".join(f'[[streams]]\nname = "{name}"\ntopic = "{name}/#"\n' for name in "ab")
    )
    paths = {name: export(tmp_path / f"{name}.csv", f"{name}/{{}}".format) for name in "ab"}
    for name, path in paths.items():
        assert learn(tmp_path, path, "--config", config, "--stream", name).exit_code == 0
    before = charted(tmp_path)
    paths["a"].write_text("time,source,temperature\n1700000000,a/x,20\n")

    with monkeypatch.context() as patch:
        patch.setattr(SnapshotFiles, "_write", mock.Mock(side_effect=DiskTrouble("it is full")))
        assert "it is full" in learn(tmp_path, paths["a"], "--replace").stderr
    assert charted(tmp_path) == before

    assert learn(tmp_path, paths["a"], "--replace").exit_code == 0
    assert charted(tmp_path) == {"a": POINT.itemsize, "b": before["b"]}


def test_a_folder_of_the_first_release_keeps_its_other_streams(tmp_path):
    (folder := tmp_path / "state").mkdir()
    with tarfile.open(FIXTURES / "format-1.tar.xz") as archive:
        for name in archive.getnames():
            (folder / name).write_bytes(archive.extractfile(name).read())
    path = export(tmp_path / "in.csv")
    assert "add --replace" in learn(tmp_path, path).stderr
    assert learn(tmp_path, path, "--replace").exit_code == 0
    with Stored(folder, SETTINGS) as stored:
        found, expected = sources_of(stored), json.loads((folder / "expected.json").read_text())
    assert [row for row in found if row[0] != "readings"] == [row for row in expected if row[0] != "readings"]
    assert [row[3] for row in found if row[0] == "readings"] == [ROUNDS] * 12


def test_a_stream_that_was_set_aside_is_not_replaced_either(tmp_path):
    with reopened(tmp_path, **SENSORS) as stored:
        stored.append({"readings": traffic.arriving(traffic.readings(1))}, time.time_ns())
    with reopened(tmp_path, items=["labels/#"]):
        pass
    assert "add --replace" in learn(tmp_path, export(tmp_path / "in.csv"), *TOPIC).stderr


def test_a_broker_that_retains_the_old_states_is_told_the_new_ones(tmp_path):
    learn(tmp_path, export(tmp_path / "old.csv", lambda topic: topic + "x"), *TOPIC)
    with reopened(tmp_path, **SENSORS) as stored:
        assert stored.unpublished == []
        stored.journal.commits.remember_subscriptions({"sensors/#"})
    learn(tmp_path, export(tmp_path / "new.csv"), *TOPIC, "--replace")
    with reopened(tmp_path, **SENSORS) as stored:
        told = {each.topic.rpartition("/")[2]: each.payload for each in stored.unpublished if each.retain}
        assert len(told) == len(stored.unpublished) == 24
    assert (told["s0x"], json.loads(told["s0"])["state"]) == (b"", "quarantined")


def test_the_older_snapshot_holds_it_too(tmp_path):
    learn(tmp_path, export(tmp_path / "in.csv"), *TOPIC)
    snapshot_files(tmp_path / "state")[0].write_bytes(b"damaged")
    with reopened(tmp_path, **SENSORS) as stored:
        assert len(states(stored.pipelines["readings"])) == 12


@pytest.mark.parametrize("timed", [True, False])
def test_each_kind_is_taught_by_itself_and_answers_at_once(tmp_path, timed):
    filters = {**SENSORS, "items": ["labels/+"], "ratings": ["ratings"]}
    learn(tmp_path, export(tmp_path / "readings.csv"), *TOPIC)
    for kind, flags in (("items", ["--items", "labels/+", "--rename", "*=labels/*"]), ("ratings", [])):
        frame = shuffled(kind).sort_values("time")
        (frame if timed else frame.drop(columns="time")).to_csv(tmp_path / "in.csv", index=False)
        assert learn(tmp_path, tmp_path / "in.csv", *flags).exit_code == 0

    now_ns = time.time_ns() + DAY_NS
    features = shuffled("items").dropna().query("label == 'c1' and source == 's0'").iloc[0, 3:].to_dict()
    questions = {
        "items": ("labels/s0", {"features": features}),
        "ratings": ("ratings", {"user": "user-3", "item": "film-1"}),
    }
    with reopened(tmp_path, **filters) as stored:
        assert len(states(stored.pipelines["readings"])) == 12
        assert states(stored.pipelines["items"])["items", "labels/s2"] == "quarantined"
        answers = {}
        for kind, question in questions.items():
            (message,) = traffic.arriving([question])
            before = states(stored.pipelines[kind])
            step = stored.pipelines[kind].apply(
                [Resume(now_ns), message._replace(arrived_ns=now_ns + SECOND_NS)]
            )
            answers[kind] = step.judged[0][1].predicted[0]
            assert states(stored.pipelines[kind]) == before
    assert answers["items"] == "c1"
    assert 1 <= answers["ratings"] <= 5


def test_a_capture_teaches_each_stream_its_own_messages(tmp_path):
    lines = [
        json.dumps({"tst": fields["time"], "topic": topic, "payload": {"temperature": fields["temperature"]}})
        for topic, fields in traffic.readings(30)
    ]
    run = learn(tmp_path, "-", *TOPIC, "--topic", "sensors/s1", stdin="\n".join(lines))
    assert run.exit_code == 0, run.stderr
    with reopened(tmp_path, readings=["sensors/#", "sensors/s1"]) as stored:
        assert [len(states(each)) for each in stored.pipelines.values()] == [11, 1]


def test_a_record_from_the_future_expires_nobody(tmp_path):
    path = export(tmp_path / "in.csv")
    path.write_text(path.read_text() + "2099-01-01,sensors/s1,temperature,20\n")
    assert "Left out 1 record dated in the future" in learn(tmp_path, path, *TOPIC).stderr
    with reopened(tmp_path, **SENSORS) as stored:
        assert list(states(stored.pipelines["readings"]).values()).count("trusted") == 11


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("user,item,rating\nu,i,3\n", TOPIC, "the file holds ratings, and no stream does: add --ratings"),
        ("user,item,rating\nu,i,3\n", ["--ratings", "a", "--ratings", "b"], "give --stream one of"),
        ("time,source,value\n1,a,3\n", ["--stream", "x"], "no stream of readings is called 'x'"),
        ("time,source,value\nsoon,a,3\n", [], "no row can be read"),
        ("time,source,value\n1,a,3\n", ["--rename", "a=*"], "is not OLD=NEW"),
        ("time,source,value\n1,a,3\n", ["--sensitivity", "9"], "sensitivity"),
    ],
)
def test_a_mistake_is_named_and_teaches_nothing(tmp_path, content, flags, words):
    (tmp_path / "in.csv").write_text(content)
    run = learn(tmp_path, tmp_path / "in.csv", *flags)
    assert run.exit_code
    assert words in run.stderr
    assert learn(tmp_path, export(tmp_path / "in.csv"), *TOPIC).exit_code == 0
