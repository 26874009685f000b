"""What the commands that take the daemon's settings have in common."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import click

config_argument = click.argument(
    "config", required=False, envvar="SENTINEL_CONFIG", type=click.Path(dir_okay=False, path_type=Path)
)
state_option = click.option(
    "--state", metavar="DIR", help="The state folder.  [default: ~/.local/state/sentinel]"
)


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    from sentinel.config.mistakes import SettingsError
    from sentinel.mqtt.causes import BrokerError
    from sentinel.storage.folder import StateError

    try:
        yield
    except (SettingsError, StateError, BrokerError) as error:
        raise click.ClickException(str(error)) from None
