"""`sentinel move-in`: hand a single daemon's state to workers."""

from pathlib import Path
from typing import Any

import click

from sentinel.cli._cluster import cluster_settings, nats_options
from sentinel.cli._service import config_argument, one_line_errors, state_option


@click.command()
@config_argument
@nats_options
@state_option
def command(config: Path | None, **flags: Any) -> None:
    """Copy a stopped daemon's state to NATS, for workers.

    Run it before the first worker starts, with the workers' CONFIG. The daemon's folder stays usable.

    \b
    sentinel move-in sentinel.toml --state /var/lib/sentinel --nats nats://localhost:4222
    """
    import asyncio

    with one_line_errors():
        settings = cluster_settings(config, flags)

        from sentinel.cluster.move_in import move_in
        from sentinel.runtime.settings import state_folder

        moved = asyncio.run(move_in(settings, state_folder(settings)))
    for name, records in moved.items():
        click.echo(f"{name}: moved in what {records:,} records taught")
    click.echo("Now start the workers, and leave the daemon stopped.")
