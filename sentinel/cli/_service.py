"""What the commands that take the daemon's settings have in common."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from sentinel.config.service import Settings

Command = TypeVar("Command", bound=Callable[..., None])

config_argument = click.argument(
    "config", required=False, envvar="SENTINEL_CONFIG", type=click.Path(dir_okay=False, path_type=Path)
)
state_option = click.option(
    "--state", metavar="DIR", help="The state folder.  [default: ~/.local/state/sentinel]"
)

_FILTER_FLAGS = {"readings": "topic", "items": "items", "ratings": "ratings"}
EVERY_STREAM_FLAGS = ("message_time", "sensitivity")
STREAM_FLAGS = (*_FILTER_FLAGS.values(), *EVERY_STREAM_FLAGS)
_STREAM_OPTIONS = (
    click.option(
        "--topic", metavar="FILTER", multiple=True, help="Judge the sensor readings on these topics."
    ),
    click.option(
        "--items", metavar="FILTER", multiple=True, help="Judge the labelled items on these topics."
    ),
    click.option("--ratings", metavar="FILTER", multiple=True, help="Judge the ratings on these topics."),
    click.option(
        "--message-time", is_flag=True, default=None, help="Go by the payloads' times: for recordings."
    ),
    click.option(
        "--sensitivity", type=float, help="From 0.25 to 4. Higher flags smaller faults.  [default: 1]"
    ),
)


def stream_flags(command: Command) -> Command:
    for option in reversed(_STREAM_OPTIONS):
        command = option(command)
    return command


def daemon_settings(
    config: Path | None, flags: Mapping[str, Any], overrides: Mapping[str, Any]
) -> "Settings":
    """`flags` holds the values of `stream_flags`. Raises `SettingsError`."""
    from sentinel.runtime.settings import SettingsError, load_settings

    filters = {kind: flags[flag] for kind, flag in _FILTER_FLAGS.items()}
    settings = load_settings(config, overrides, filters, {name: flags[name] for name in EVERY_STREAM_FLAGS})
    if any(stream.stream_level for stream in settings.streams):
        raise SettingsError(
            "stream_level needs `sentinel worker`: for one daemon, list a stream for each value"
        )
    return settings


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
