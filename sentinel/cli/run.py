"""`sentinel run`: the daemon."""

from pathlib import Path
from typing import Any

import click

from sentinel.cli._service import (
    STREAM_FLAGS,
    config_argument,
    daemon_settings,
    notify_options,
    one_line_errors,
    state_option,
    stream_flags,
)

_SETTINGS_OF_FLAGS = {
    "broker": "broker.url",
    "publish": "publish.enabled",
    "purify": "publish.purify",
    "corrected": "publish.corrected",
    "prefix": "publish.prefix",
    "log_level": "log.level",
    "log_format": "log.format",
    "notify": "notify.urls",
    "notify_file": "notify.urls_file",
    "listen": "listen",
    "state": "state",
}


@click.command()
@config_argument
@click.option(
    "--broker", metavar="URL", help="mqtt://, mqtts://, ws:// or wss://.  [default: mqtt://localhost]"
)
@stream_flags
@click.option("--listen", metavar="HOST:PORT", help="Serve HTTP here.  [default: 127.0.0.1:8470]")
@state_option
@notify_options
@click.option("--purify", is_flag=True, default=None, help="Republish every reading that is not bad.")
@click.option(
    "--corrected", is_flag=True, default=None, help="Purify, with marked estimates for bad readings."
)
@click.option("--publish/--no-publish", default=None, help="Turn it off for a read-only broker.")
@click.option("--prefix", metavar="TOPIC", help="Publish below this topic.  [default: sentinel]")
@click.option("--username", metavar="USER", help="Its password comes from SENTINEL_PASSWORD, or from a file.")
@click.option("--password-file", metavar="FILE", help="Holds the broker's password.")
@click.option("--ca-file", metavar="FILE", help="Trust this authority instead of the system's.")
@click.option("--cert-file", metavar="FILE", help="A client certificate.")
@click.option("--key-file", metavar="FILE", help="The client certificate's key.")
@click.option("--client-id", metavar="ID", help="By default it is made once, and kept with the state.")
@click.option("--protocol", type=click.Choice(["auto", "5", "3.1.1"]), help="The version of MQTT.")
@click.option("--log-level", type=click.Choice(["debug", "info", "warning", "error"]))
@click.option("--log-format", type=click.Choice(["auto", "text", "json"]))
def command(config: Path | None, **flags: Any) -> None:
    """Judge a broker's messages until stopped.

    Flags override environment variables, which override the TOML file CONFIG.

    \b
    sentinel run --broker mqtt://localhost --topic 'sensors/#'
    """
    import asyncio

    from sentinel.config.mistakes import SettingsError

    streams = {name: flags.pop(name) for name in STREAM_FLAGS}
    overrides = {_SETTINGS_OF_FLAGS.get(flag, f"broker.{flag}"): value for flag, value in flags.items()}
    with one_line_errors():
        from sentinel.mqtt.causes import check_files
        from sentinel.notify.services import services_of

        settings = daemon_settings(config, streams, overrides)
        if not settings.streams:
            raise SettingsError("there is nothing to listen to: add --topic '#', --items or --ratings")
        check_files(settings.broker)
        services_of(settings.notify)

        from sentinel.runtime.daemon import serve
        from sentinel.telemetry.compile_progress import log_warning, reporting_compiles
        from sentinel.telemetry.logs import configure_logs

        configure_logs(settings.log)
        with reporting_compiles(log_warning, progress=settings.log.format != "json"):
            asyncio.run(serve(settings))
