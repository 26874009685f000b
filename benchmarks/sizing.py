"""What a running daemon needs for a fleet of each size: memory, disk, and time to scrape and to restart.

    python -m benchmarks.sizing

Each source sends three readings of one metric, and a snapshot is taken. Linux only.
"""

import re
import time
from pathlib import Path

import click
import psutil

from benchmarks._daemon import broker_in_scratch, cpu_seconds, poll_gently
from tests.support import traffic
from tests.support.daemon import Daemon


def peak_megabytes(pid):
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1e3


def measure(sources):
    flags, environment = ["--topic", "sensors/#", "--message-time"], {"SENTINEL_SNAPSHOT_SECONDS": "3"}
    with (
        broker_in_scratch() as (broker, folder),
        Daemon(folder, broker.url, *flags, environment=environment) as daemon,
    ):
        broker.publish(traffic.readings(3, sources))
        poll_gently(lambda: daemon.metric("sentinel_messages_total") == 3 * sources)
        time.sleep(8)
        usual, peak = (
            psutil.Process(daemon.process.pid).memory_info().rss / 1e6,
            peak_megabytes(daemon.process.pid),
        )
        snapshot = daemon.metric("sentinel_snapshot_bytes") / 1e6
        before = cpu_seconds(daemon.process.pid)
        for _ in range(20):
            daemon.get("/metrics")
        scrape_ms = (cpu_seconds(daemon.process.pid) - before) / 20 * 1000
        daemon.stop()
        restart = cpu_seconds(daemon.start().process.pid)
    click.echo(
        f"{sources:7,} sources: memory {usual:.0f} MB, {peak:.0f} MB at most; snapshot {snapshot:.0f} MB; "
        f"scrape {scrape_ms:.0f} CPU ms; restart {restart:.1f} CPU s"
    )


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=int)
def main(sizes: tuple[int, ...]) -> None:
    for sources in sizes or (1000, 10_000, 100_000):
        measure(sources)


if __name__ == "__main__":
    main()
