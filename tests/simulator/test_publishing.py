"""Publishing to a real Mosquitto."""

import json
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from sentinel.config.stream import StreamSettings
from sentinel.formats.decoder import Decoder
from sentinel.records import Message
from sentinel_sim.cli import main
from sentinel_sim.recording import parse_time
from sentinel_sim.scenarios import simulate
from tests.support.environment import free_port
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import wait_for

BRIEFLY = ("run", "honest", "--sources=3", "--rounds=2", "--speed=max")


def sim(*arguments, **environment):
    return CliRunner().invoke(
        main, [str(each) for each in arguments], env=environment, catch_exceptions=False
    )


def received(broker, *arguments, **environment):
    with broker.subscriber("#") as listener:
        result = sim(*arguments, "--broker", broker.url, **environment)
        assert result.exit_code == 0, result.output
        count = int(result.output.split()[1].replace(",", ""))
        wait_for(lambda: len(listener.messages) == count)
    return listener.messages


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as running:
        yield running


@pytest.mark.parametrize("name", ["mixed", "labellers-mixed", "raters-mixed"])
def test_a_published_file_decodes_to_its_own_records_in_order(name, broker, tmp_path):
    sim("run", name, "--sources=50", "--rounds=30", "--out", tmp_path / "run.csv.gz")
    messages = received(broker, "publish", tmp_path / "run.csv.gz", "--speed=max")

    run = simulate(name, sources=50, rounds=30)
    decoder = Decoder(StreamSettings(kind=run.kind, message_time=True))
    batch = decoder.decode([Message(each.topic, each.payload, time.time_ns()) for each in messages]).batch
    expected = run.whole()
    assert {each.qos for each in messages} == {1}
    assert batch.time_ns.tolist() == expected.time_ns.tolist()
    for column in expected.columns.keys() & {"source", "metric", "value", "label", "user", "item", "rating"}:
        assert list(getattr(batch, column)) == pytest.approx(list(expected.columns[column]), nan_ok=True)


def test_in_real_time_no_record_is_sent_before_its_stamp(broker):
    before_ns = time.time_ns() - 1_000_000
    messages = received(
        broker, "run", "honest", "--sources=20", "--rounds=5", "--cadence=0.1", "--prefix=a/b"
    )
    stamps = [parse_time(json.loads(each.payload)["time"]) for each in messages]
    assert before_ns <= stamps[0] and stamps[-1] - stamps[0] > 0.4e9
    assert time.time_ns() - before_ns >= stamps[-1] - stamps[0]
    assert all(each.topic.startswith("a/b/sensor-") for each in messages)


@pytest.mark.parametrize("websockets", [False, True])
def test_a_password_and_certificates_open_a_guarded_broker(tmp_path, websockets):
    with Mosquitto(tmp_path, users={"ann": "s3cret"}, tls="mutual", websockets=websockets) as broker:
        files = ("--ca-file", broker.ca_file, "--cert-file", broker.cert_file, "--key-file", broker.key_file)
        assert received(broker, *BRIEFLY, *files, "--username=ann", SENTINEL_SIM_PASSWORD="s3cret")


def test_each_failure_to_connect_is_one_line_with_its_fix_and_no_secret(tmp_path):
    with Mosquitto(tmp_path, users={"ann": "right"}, tls=True) as broker:
        login = broker.url.replace("://", "://ann:s3cret@")
        for options, fix in [
            ((login,), "--ca-file"),
            ((login, "--ca-file", broker.ca_file), "SENTINEL_SIM_PASSWORD"),
            ((f"mqtt://ann:s3cret@127.0.0.1:{free_port()}",), "that the broker is running"),
            ((f"mqtt://127.0.0.1:{free_port()}/s3cret@127.0.0.1",), "%-escapes"),
        ]:
            result = sim(*BRIEFLY, "--broker", *options)
            (line,) = result.output.splitlines()
            assert result.exit_code == 1 and fix in line and "s3cret" not in line


def test_losing_the_broker_is_an_error(broker):
    command = [sys.executable, "-m", "sentinel_sim", "run", "honest", "--cadence=0.1", "--endless"]
    with subprocess.Popen([*command, "--broker", broker.url], stderr=subprocess.PIPE, text=True) as process:
        try:
            with broker.subscriber("#") as listener:
                wait_for(lambda: listener.messages)
            broker.stop()
            (line,) = process.communicate(timeout=120)[1].splitlines()
        finally:
            process.kill()
    assert process.returncode == 1 and "lost the broker" in line
