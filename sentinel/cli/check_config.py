"""`sentinel check-config`: read settings as `run` would, and start nothing."""

from pathlib import Path

import click

from sentinel.cli._service import one_line_errors


@click.command()
@click.argument("config", envvar="SENTINEL_CONFIG", type=click.Path(dir_okay=False, path_type=Path))
def command(config: Path) -> None:
    """Check a config file without starting.

    Environment variables apply as they do to `run`. The exit status is 1 if anything is wrong.
    """
    from sentinel.mqtt.causes import check_files
    from sentinel.notify.services import services_of
    from sentinel.runtime.settings import load_settings, state_folder

    with one_line_errors():
        settings = load_settings(config)
        check_files(settings.broker)
        services = services_of(settings.notify)
    click.echo(f"{config} is valid.")
    click.echo(f"  broker  {settings.broker.address}")
    click.echo(f"  listen  {settings.listen}")
    click.echo(f"  state   {state_folder(settings)}")
    if services:
        click.echo(f"  notify  {', '.join(service.name for service in services)}")
    for stream in settings.streams:
        click.echo(f"  stream  {stream.key}: {stream.kind} on {stream.topic}")
    if not settings.streams:
        click.echo("  It has no [[streams]], so `sentinel run` will need --topic, --items or --ratings.")
