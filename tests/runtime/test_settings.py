"""Settings from a file, the environment and flags, and what a mistake in them is told."""

import pytest
from click.testing import CliRunner

from sentinel.cli import main
from sentinel.config.mistakes import SettingsError
from sentinel.runtime.settings import load_settings

CONFIG = """\
listen = "127.0.0.1:9000"
state = "data"

[broker]
url = "mqtts://broker.example"
username = "ann"

[[streams]]
topic = "a/#"
sensitivity = 2
"""


def loaded(tmp_path, text, *arguments, environment=None, **options):
    path = tmp_path / "sentinel.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings(path, *arguments, environment=environment or {}, **options)


def test_a_broker_and_a_topic_are_enough():
    settings = load_settings(None, {"broker.url": "hub"}, {"readings": ["#"]}, environment={})
    assert str(settings.broker.address) == "mqtt://hub:1883"
    assert settings.listen_address == ("127.0.0.1", 8470)
    assert [(stream.key, stream.topic) for stream in settings.streams] == [("readings", "#")]


def test_flags_override_the_environment_which_overrides_the_file(tmp_path):
    environment = {"SENTINEL_LISTEN": "1", "SENTINEL_USERNAME": "bob", "SENTINEL_PUBLISH_PURIFY": "Yes"}
    environment |= {
        "SENTINEL_BROKER_KEEPALIVE_SECONDS": "7",
        "SENTINEL_ITEMS": "labels/#",
        "SENTINEL_DATA": "x",
    }
    flags = {"listen": "[::1]:2", "state": None}
    settings = loaded(tmp_path, CONFIG, flags, {"readings": ["b/#"]}, environment=environment)
    assert settings.listen_address == ("::1", 2)
    assert (settings.broker.username, settings.broker.keepalive_seconds) == ("bob", 7)
    assert settings.publish.purify
    assert settings.state == str(tmp_path / "data")
    assert [(each.topic, each.sensitivity) for each in settings.streams] == [("b/#", 2), ("labels/#", 1)]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert loaded(tmp_path, CONFIG.replace("\n", "\r\n").encode("utf-8-sig")) == loaded(tmp_path, CONFIG)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[brokr]", ["'brokr'", "did you mean broker?"]),
        ("[broker]\nusrname = 'a'", ["'broker.usrname'", "did you mean username?"]),
        ("[broker]\nkeepalive = 5", ["did you mean keepalive_seconds?"]),
        ("[[streams]]\nMessage-Time = true", ["streams[0].Message-Time", "did you mean message_time?"]),
        ("[[streams]]\n[streams.decoding]\nmax_deph = 5", ["streams[0].decoding.max_deph", "max_depth"]),
        ("purify = true", ["move it under [publish]"]),
        ("[broker]\nlisten = '1'", ["above the first table"]),
        ("[streams]\ntopic = '#'", ["[[streams]]"]),
        ("[[streams]]\nkind = 'reading'", ["streams[0].kind = 'reading'", "did you mean 'readings'?"]),
        ("[[streams]]\nsensitivity = 9", ["streams[0].sensitivity = 9", "<= 4"]),
        ("[[streams]]\nsensitivity = '2'", ["a number, without quotes"]),
        ("[publish]\npurify = 'yes'", ["publish.purify = 'yes'", "true or false"]),
        ("[[streams]]\n[streams.decoding]\ntimezone = 'Paris'", ["timezone 'Paris'", "Europe/Paris"]),
        ("[[streams]]\ntopic = 'a/#/b'", ["'a/#/b'", "whole level"]),
        ("[[streams]]\ntopic = 'a/*'", ["not *"]),
        ("[[streams]]\ntopic = '$share/g/a'", ["scatter"]),
        ("[[streams]]\ntopic = 'sentinel/a/#'", ["publish.prefix"]),
        ("[[streams]]\n[[streams]]\nkind = 'items'", ["two streams"]),
        ("listen = 'localhost'", ["listen = 'localhost'", "HOST:PORT"]),
        ("broker = 'http://hub'", ["broker.url", "mqtt://"]),
        ("[broker]\nca_file = 'ca.pem'", ["mqtts://"]),
        ("listen = 8470:", ["not TOML", "line 1"]),
        ("listen = '1'".encode("utf-16"), ["save it as UTF-8"]),
    ],
)
def test_a_mistake_gets_one_line_with_the_setting_and_the_fix(tmp_path, text, words):
    with pytest.raises(SettingsError) as caught:
        loaded(tmp_path, text)
    assert "\n" not in str(caught.value)
    for word in words:
        assert word in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "[broker]\npassword = 271828",
        "[broker]\npasword = '271828'",
        "[broker]\npassword = '271828'",
        "[broker]\npassword = 271828x",
        "broker = 'mqtt://ann:x271828/a@hub'",
        "broker = 'mqtt://ann:271828@hub:port'",
        "[[broker]]\npassword = '271828'",
    ],
)
def test_a_mistake_never_shows_a_password(tmp_path, text):
    with pytest.raises(SettingsError) as caught:
        loaded(tmp_path, text)
    assert "271828" not in str(caught.value)


def test_check_config_checks_without_starting(tmp_path):
    path = tmp_path / "sentinel.toml"
    path.write_text(CONFIG)
    good = CliRunner().invoke(main, ["check-config", str(path)])
    assert good.exit_code == 0
    assert "readings on a/#" in good.output
    assert list(tmp_path.iterdir()) == [path]

    path.write_text(CONFIG.replace("username", "ca_file"))
    bad = CliRunner().invoke(main, ["check-config", str(path)])
    assert bad.exit_code == 1
    assert bad.output == f"Error: cannot read broker.ca_file {tmp_path / 'ann'}: No such file or directory\n"


def test_run_with_no_topic_says_what_to_add():
    assert "add --topic" in CliRunner().invoke(main, ["run"]).output
