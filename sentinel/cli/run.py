"""`sentinel run`: the daemon."""

from pathlib import Path
from typing import Any

import click

from sentinel.cli._service import config_argument, notify_options, one_line_errors, state_option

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
@click.option("--topic", metavar="FILTER", multiple=True, help="Judge the sensor readings on these topics.")
@click.option("--items", metavar="FILTER", multiple=True, help="Judge the labelled items on these topics.")
@click.option("--ratings", metavar="FILTER", multiple=True, help="Judge the ratings on these topics.")
@click.option("--listen", metavar="HOST:PORT", help="Serve HTTP here.  [default: 127.0.0.1:8470]")
@state_option
@notify_options
@click.option("--message-time", is_flag=True, default=None, help="Go by the payloads' times: for recordings.")
@click.option("--sensitivity", type=float, help="From 0.25 to 4. Higher flags smaller faults.  [default: 1]")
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
    from sentinel.runtime.settings import load_settings

    filters = {"readings": flags.pop("topic"), "items": flags.pop("items"), "ratings": flags.pop("ratings")}
    every_stream = {name: flags.pop(name) for name in ("message_time", "sensitivity")}
    overrides = {_SETTINGS_OF_FLAGS.get(flag, f"broker.{flag}"): value for flag, value in flags.items()}
    with one_line_errors():
        from sentinel.mqtt.causes import check_files
        from sentinel.notify.services import services_of

        settings = load_settings(config, overrides, filters, every_stream)
        if not settings.streams:
            raise SettingsError("there is nothing to listen to: add --topic '#', --items or --ratings")
        if any(stream.stream_level for stream in settings.streams):
            raise SettingsError(
                "stream_level needs `sentinel worker`: for one daemon, list a stream for each value"
            )
        check_files(settings.broker)
        services_of(settings.notify)

        from sentinel.runtime.daemon import serve
        from sentinel.telemetry.compile_progress import log_warning, reporting_compiles
        from sentinel.telemetry.logs import configure_logs

        configure_logs(settings.log)
        with reporting_compiles(log_warning, progress=settings.log.format != "json"):
            asyncio.run(serve(settings))
