"""What a running daemon needs for a fleet of each size: memory, disk, and time to scrape and to restart.

    python -m benchmarks.sizing

The daemon starts on the state of 30 rounds of one metric, takes one more round through the broker, and
writes a snapshot. Linux only.
"""

import contextlib
import re
import time
from pathlib import Path

import click
import psutil

from benchmarks._daemon import broker_in_scratch, cpu_seconds, poll_gently
from sentinel.config.service import PublishSettings, Settings
from sentinel.config.stream import StreamSettings
from tests.support import traffic
from tests.support.daemon import Daemon
from tests.support.stored import Stored

ROUNDS = 30


def peak_megabytes(pid):
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def learn(state, sources):
    """Leave the state of a daemon that has come to trust the fleet. A broker would take ten times as long."""
    stream = StreamSettings(topic="sensors/#", message_time=True)
    with Stored(state, Settings(streams=(stream,), publish=PublishSettings(enabled=False))) as stored:
        for turn in range(ROUNDS):
            stored.pipelines[stream.key].apply(
                traffic.arriving(traffic.readings(1, sources, first_round=turn))
            )
        stored.checkpoint()


def measure(sources):
    flags = ["--topic", "sensors/#", "--message-time", "--no-publish"]
    with broker_in_scratch() as (broker, folder), contextlib.ExitStack() as stack:
        learn(folder / "state", sources)
        environment = {"SENTINEL_SNAPSHOT_SECONDS": "10", "SENTINEL_BROKER_KEEPALIVE_SECONDS": "600"}
        daemon = stack.enter_context(Daemon(folder, broker.url, *flags, environment=environment))
        *most, last = traffic.readings(1, sources, first_round=ROUNDS)
        broker.publish(most)
        poll_gently(lambda: daemon.metric("sentinel_messages_total") == (ROUNDS + 1) * sources - 1)
        sent = time.time()
        broker.publish([last])
        poll_gently(lambda: daemon.metric("sentinel_snapshot_timestamp_seconds") > sent)
        trusted = daemon.metric("sentinel_sources", state="trusted")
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
        f"{sources:7,} sources, {trusted:,.0f} trusted: memory {usual:.0f} MB, {peak:.0f} MB at most; "
        f"snapshot {snapshot:.0f} MB; scrape {scrape_ms:.0f} CPU ms; restart {restart:.1f} CPU s"
    )


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=int)
def main(sizes: tuple[int, ...]) -> None:
    for sources in sizes or (1000, 10_000, 100_000):
        measure(sources)


if __name__ == "__main__":
    main()
