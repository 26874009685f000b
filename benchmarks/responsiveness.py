"""The longest wait for /-/healthy while a large fleet reports, as a share of a round.

    python -m benchmarks.responsiveness

A new daemon takes one round after another through the broker, with publishing on. The run therefore holds
the growth of the tables, the round in which the whole fleet becomes trusted, and snapshots.
A round lasts from its first message until its last is judged. A slow publisher or a busy machine lengthens
it, so the wait is also set against the CPU time that the daemon needs for a round.
"""

import http.client
import multiprocessing
import statistics
import time
from multiprocessing.connection import Connection

import click

from benchmarks._daemon import broker_in_scratch, cpu_seconds, poll_gently
from tests.support import traffic
from tests.support.daemon import Daemon

TARGET = 1 / 20


def probe(port: int, pipe: Connection) -> None:
    """Ask 100 times a second, and report the longest wait since the last report."""
    connection, longest = http.client.HTTPConnection("127.0.0.1", port), 0.0
    while True:
        started = time.monotonic()
        connection.request("GET", "/-/healthy")
        assert connection.getresponse().read() == b"healthy\n"
        longest = max(longest, time.monotonic() - started)
        if pipe.poll(0.01):
            pipe.recv()
            pipe.send(longest)
            longest = 0.0


def judged(daemon: Daemon) -> float:
    assert daemon.is_running(), daemon.log_tail()
    return float(daemon.metric("sentinel_messages_total"))


@click.command(help=__doc__)
@click.option("--sources", default=100_000, show_default=True)
@click.option("--rounds", default=30, show_default=True)
def main(sources: int, rounds: int) -> None:
    flags = ["--topic", "sensors/#", "--message-time"]
    environment = {"SENTINEL_SNAPSHOT_SECONDS": "20"}
    with (
        broker_in_scratch() as (broker, folder),
        Daemon(folder, broker.url, *flags, environment=environment) as daemon,
    ):
        # A process of its own, so that it never waits for the publisher's interpreter.
        pipe, far_end = multiprocessing.Pipe()
        prober = multiprocessing.get_context("spawn").Process(target=probe, args=(daemon.port, far_end))
        prober.start()
        walls, cpus, waits = [], [], []
        try:
            for turn in range(rounds):
                messages, total = traffic.readings(1, sources, first_round=turn), (turn + 1) * sources
                started, used = time.monotonic(), cpu_seconds(daemon.process.pid)
                broker.publish(messages)
                poll_gently(lambda total=total: judged(daemon) >= total)
                walls.append(time.monotonic() - started)
                cpus.append(cpu_seconds(daemon.process.pid) - used)
                pipe.send(None)
                waits.append(pipe.recv())
                click.echo(f"round {turn + 1}: {walls[-1]:.1f} s, longest wait {waits[-1] * 1000:.0f} ms")
        finally:
            prober.kill()
        trusted = daemon.metric("sentinel_sources", state="trusted")
        snapshots = daemon.metric("sentinel_snapshots_total")
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    click.echo(
        f"{trusted:,.0f} trusted, {snapshots:.0f} snapshots; a round takes {wall:.1f} s, {cpu:.1f} s of CPU"
    )
    longest = max(waits)
    click.echo(
        f"the longest wait is {longest * 1000:.0f} ms: {longest / wall:.3f} of a round "
        f"(target: under {TARGET}), and {longest / cpu:.3f} of its CPU time"
    )


if __name__ == "__main__":
    main()
