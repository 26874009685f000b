"""`sentinel worker`: one of several processes that share the streams through NATS JetStream."""

from pathlib import Path
from typing import Any

import click

from sentinel.cli._cluster import cluster_settings, nats_options
from sentinel.cli._service import config_argument, notify_options, one_line_errors, state_option


@click.command()
@config_argument
@nats_options
@click.option(
    "--broker", metavar="URL", help="NATS's MQTT gateway, or any broker.  [default: mqtt://localhost]"
)
@click.option("--listen", metavar="HOST:PORT", help="Serve HTTP here.  [default: 127.0.0.1:8470]")
@state_option
@notify_options
@click.option("--log-level", type=click.Choice(["debug", "info", "warning", "error"]))
def command(config: Path | None, **flags: Any) -> None:
    """Share the streams with other workers, through NATS.

    Give every worker the same CONFIG. What they learn is kept in JetStream; the state folder holds only
    this worker's token and history.

    \b
    sentinel worker sentinel.toml --nats nats://localhost:4222
    """
    import asyncio

    with one_line_errors():
        settings = cluster_settings(config, flags)

        from sentinel.cluster.worker import serve
        from sentinel.telemetry.compile_progress import log_warning, reporting_compiles

        with reporting_compiles(log_warning, progress=settings.log.format != "json"):
            asyncio.run(serve(settings))
