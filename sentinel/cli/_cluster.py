"""What the commands that reach NATS have in common."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sentinel.cli._service import Command

if TYPE_CHECKING:
    from sentinel.config.service import Settings

_OPTIONS = (
    ("--nats", "URL", "nats:// or tls://, with commas between servers.  [default: nats://localhost:4222]"),
    ("--nats-username", "USER", "Its password comes from SENTINEL_CLUSTER_PASSWORD, or from a file."),
    ("--nats-password-file", "FILE", "Holds the NATS password."),
    ("--nats-credentials-file", "FILE", "A .creds file."),
    ("--nats-ca-file", "FILE", "Trust this authority instead of the system's."),
    ("--nats-cert-file", "FILE", "A client certificate."),
    ("--nats-key-file", "FILE", "The client certificate's key."),
)
_SETTINGS_OF_FLAGS = {
    "nats": "cluster.url",
    "broker": "broker.url",
    "log_level": "log.level",
    "notify": "notify.urls",
    "notify_file": "notify.urls_file",
}


def nats_options(command: Command) -> Command:
    for flag, metavar, about in reversed(_OPTIONS):
        command = click.option(flag, metavar=metavar, help=about)(command)
    return command


def cluster_settings(config: Path | None, flags: dict[str, Any]) -> "Settings":
    """Checked, and with the logs set up. Raises `SettingsError`."""
    if find_spec("nats") is None:
        raise click.ClickException("workers need nats-py: pip install 'sensor-sentinel[cluster]'")

    from sentinel.config.catalogue import check_splits
    from sentinel.config.mistakes import SettingsError
    from sentinel.mqtt.causes import check_files
    from sentinel.notify.services import services_of
    from sentinel.runtime.settings import load_settings
    from sentinel.storage.nats.connection import connection_options
    from sentinel.telemetry.logs import configure_logs

    overrides = {
        _SETTINGS_OF_FLAGS.get(flag, flag.replace("nats_", "cluster.")): value
        for flag, value in flags.items()
    }
    settings = load_settings(config, overrides)
    if not settings.streams:
        raise SettingsError(
            'there is nothing to judge: give a CONFIG with [[streams]] and topic = "sensors/#"'
        )
    check_splits(settings)
    check_files(settings.broker)
    services_of(settings.notify)
    connection_options(settings.cluster)
    configure_logs(settings.log)
    return settings
