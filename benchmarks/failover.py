"""Three NATS servers and three workers under load: seconds until judging resumes, and what is lost."""

import shutil
import tempfile
import time
from collections import Counter

import click

from sentinel.config.service import LogSettings
from sentinel.telemetry.logs import configure_logs
from tests.support.failover import Failover

WAYS = ("relay-mosquitto", "relay-gateway")
# Longer than the gateway waits before it sends a message again.
_STRAGGLER_SECONDS = 15


@click.command()
@click.argument("ways", nargs=-1, type=click.Choice(list(WAYS)))
def main(ways: tuple[str, ...]) -> None:
    if not shutil.which("nats-server"):
        click.echo("Skipped: nats-server is not installed.")
        return
    configure_logs(LogSettings(level="error"))
    for way in ways or WAYS:
        gateway = way == "relay-gateway"
        with tempfile.TemporaryDirectory() as folder, Failover(folder, gateway=gateway) as run:
            run.begin()
            for fault in (run.kill_worker, run.pause_worker, run.kill_nats_leader):
                click.echo(f"{way}, {fault.__name__}: judging resumed after {fault():.1f} s (target: 15)")
                run.settle()
            run.load.__exit__()
            time.sleep(_STRAGGLER_SECONDS if gateway else 3)
            sent = Counter(message for messages in run.load.sent.values() for message in messages)
            stored = Counter(run.journaled())
            run.workers.wait_for_messages(stored.total())
            lost, twice = (sent - stored).total(), (stored - sent).total()
            click.echo(f"{way}: of {sent.total():,} acknowledged, {lost:,} lost and {twice:,} stored twice")


if __name__ == "__main__":
    main()
