"""What the commands that take the daemon's settings have in common."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., None])

config_argument = click.argument(
    "config", required=False, envvar="SENTINEL_CONFIG", type=click.Path(dir_okay=False, path_type=Path)
)
state_option = click.option(
    "--state", metavar="DIR", help="The state folder.  [default: ~/.local/state/sentinel]"
)


def notify_options(command: Command) -> Command:
    about = "Holds such URLs, one on each line. Unlike a flag, it is hidden from other users."
    command = click.option("--notify-file", metavar="FILE", help=about)(command)
    about = "Send notifications to this Apprise URL. It may be repeated."
    return click.option("--notify", metavar="URL", multiple=True, help=about)(command)


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    from sentinel.config.mistakes import SettingsError
    from sentinel.mqtt.causes import BrokerError
    from sentinel.storage.folder import StateError

    try:
        yield
    except (SettingsError, StateError, BrokerError) as error:
        raise click.ClickException(str(error)) from None
