import base64
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from sentinel.cli import main
from sentinel.formats.capture import CaptureError, parse_line
from sentinel.records import SECOND_NS
from tests.support.decoding import NOW
from tests.support.environment import free_port, program
from tests.support.mosquitto import Mosquitto


def line(topic, payload=None, **fields):
    return json.dumps({"tst": NOW, "topic": topic, "payload": payload} | fields) + "\n"


def decode(*arguments, capture=None):
    return CliRunner().invoke(main, ["decode", *map(str, arguments)], input=capture, catch_exceptions=False)


def objects(text):
    return [json.loads(each) for each in text.splitlines()]


@pytest.mark.parametrize("tst", [NOW, NOW + 0.0, "2027-01-15T08:00:00Z", "2027-01-15T09:00:00.000000Z+0100"])
def test_tst_is_the_arrival_time_in_each_spelling(tst):
    assert parse_line(line("a", tst=tst)).arrived_ns == NOW * SECOND_NS


@pytest.mark.parametrize(
    ("text", "payload"),
    [
        (line("a", payloadlen=0), b""),
        (line("a", payloadlen=4), b"null"),
        (line("a", {"é": 1}), '{"é":1}'.encode()),
        (line("a", payload_b64=base64.b64encode(b"\xff\0").decode()), b"\xff\0"),
        (b'{"tst":1,"topic":"a","payload":"\xff\x01"}', b"\xff\x01"),
    ],
)
def test_a_captured_payload_keeps_its_bytes(text, payload):
    assert parse_line(text).payload == payload


@pytest.mark.parametrize(
    "text",
    ["a/b 1", "[]", "[" * 100_000, line(7), line("a", tst="soon"), line("a", payload_b64="?")],
    ids=range(6),
)
def test_a_line_that_is_no_message_says_why(text):
    with pytest.raises(CaptureError):
        parse_line(text)


def test_each_line_gets_a_line_and_a_bad_one_costs_no_other():
    capture = line("a", {"rh": 4, "time": NOW}) + "junk\n\n" + line("a/co2", "5", retain=1)
    first, second, third = objects(decode("-", "--json", capture=capture).stdout)
    assert first["readings"] == [
        {"source": "a", "metric": "humidity", "value": 4, "time": "2027-01-15T08:00:00Z"}
    ]
    assert (first["signal"], second["signal"], third["signal"]) == (None, "malformed", "stale")
    assert "line 2" in second["why"]


def test_a_file_that_is_no_capture_fails_and_says_how_to_make_one():
    result = decode("-", capture="a/b 1\n")
    assert result.exit_code == 1 and "mosquitto_sub -F %j" in result.stderr


def test_words_say_why_a_field_is_ignored_and_keep_a_senders_text_as_text():
    shown = decode("-", capture=line("a\x1b[2J\nb", {"rh": 4, "rssi": -1})).stdout.splitlines()
    assert shown == [r"a\x1b[2J\nb [native]", r"  a\x1b[2J\nb: humidity = 4", "  not judged: rssi (radio)"]


def test_the_config_gives_each_topic_its_stream_and_mapping(tmp_path):
    config = tmp_path / "sentinel.toml"
    config.write_text(
        '[[streams]]\nkind = "ratings"\ntopic = "stars/+"\n'
        '[[streams.decoding.mappings]]\ntopic = "#"\nuser = "{2}"\n'
    )
    capture = line("stars/ann", {"item": "i", "rating": 2}) + line("other", {"rh": 1})
    rated, other = objects(decode("-", "--json", "--config", config, capture=capture).stdout)
    assert rated["ratings"] == [{"user": "ann", "item": "i", "rating": 2, "time": None}]
    assert other["reason"] == "excluded"


@pytest.mark.parametrize("form", ["%j", "%J"])
def test_what_the_real_mosquitto_sub_prints_is_read(tmp_path, form):
    with Mosquitto(tmp_path) as broker:
        broker.publish([("shed", {"rh": 4, "time": "2001-01-01T00:00:00Z"})], retain=True)
        command = [program("mosquitto_sub"), "-h", "127.0.0.1", "-p", str(broker.port), "-t", "#", "-C", "1"]
        capture = subprocess.run([*command, "-F", form], capture_output=True, check=True, timeout=60).stdout
    assert parse_line(capture).retain
    (told,) = objects(decode("-", "--json", "--message-time", capture=capture).stdout)
    assert [(each["source"], each["value"]) for each in told["readings"]] == [("shed", 4)]


def test_a_live_topic_is_decoded_over_tls_with_a_password(tmp_path, monkeypatch):
    monkeypatch.setenv("SENTINEL_PASSWORD", "secret")
    with Mosquitto(tmp_path, users={"ann": "secret"}, tls=True) as broker:
        access = ["--broker", broker.url, "--ca-file", broker.ca_file]
        command = [sys.executable, "-m", "sentinel", "decode", *access, "--username", "ann"]
        with subprocess.Popen(
            [*command, "--json", "--count", "1"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as listener:
            try:
                assert "Listening to #" in listener.stderr.readline()
                broker.publish([("tele/p/SENSOR", {"S": {"Humidity": 4}})])
                (told,) = objects(listener.communicate(timeout=60)[0])
            finally:
                listener.kill()
        assert (told["producer"], told["readings"][0]["source"]) == ("tasmota", "p/S")
        assert "refused the user 'bob'" in decode(*access, "--username", "bob").stderr
        assert "is not trusted" in decode("--broker", broker.url, "--username", "ann").stderr


def test_an_absent_broker_gets_one_line():
    result = decode("--broker", f"mqtt://127.0.0.1:{free_port()}")
    assert result.exit_code == 1 and "refused the connection" in result.stderr
