"""A URL with a password, typed where it does not belong."""

import pytest
from click.testing import CliRunner

from sentinel.cli import main

URLS = [
    "mqtt://ann:s3cret@127.0.0.1:1",
    "mqtts://ann:s3cret/s3cret s3cret@s3cret@127.0.0.1:1",
    "nats://s3cret@127.0.0.1:1",
    "ann:s3cret@127.0.0.1:1",
    f"mqtt://ann:{'s3cret' * 20}@127.0.0.1:1",
]
COMMANDS = [
    "URL",
    "run URL",
    "run config.toml URL",
    "run --topic # --listen URL/",
    "run --topic URL/#/",
    "run --topic # --protocol URL",
    "worker URL",
    "check-config URL",
    "decode URL",
    "replay URL",
    "status URL",
    "status --url URL",
    "status --config URL",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_error_repeats_a_password(command):
    for url in URLS:
        result = CliRunner().invoke(main, [word.replace("URL", url) for word in command.split()])
        assert "Error" in result.output
        assert "s3cret" not in result.output


def test_a_broker_in_place_of_the_config_names_the_flag():
    assert "--broker" in CliRunner().invoke(main, ["run", URLS[0]]).output
