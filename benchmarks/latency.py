"""The time from publish to published answer, at half the top rate, with scrapes and snapshots running.

    python -m benchmarks.latency

The top rate is that of draining a backlog, answers included. A reading's answer is its clean copy.
Latency counts from when a message was due, so a publisher that falls behind hides nothing.
"""

import asyncio
import contextlib
import gc
import json
import signal
import subprocess
import threading
import time
from types import SimpleNamespace

import click
import numpy as np

from benchmarks._daemon import broker_in_scratch, poll_gently, version_of
from sentinel.config.service import BrokerSettings
from sentinel.mqtt.connection import Connection
from sentinel.pipeline.publications import Publication
from tests.support import traffic
from tests.support.daemon import Daemon
from tests.support.environment import program

TARGET_MS = 250
BACKLOG = 20_000
KINDS = {
    "readings": (
        ["--topic", "sensors/#", "--purify"],
        lambda count: traffic.readings(count // 1000 + 1, 1000),
    ),
    "items": (["--items", "labels/#"], traffic.items),
    "ratings": (["--ratings", "ratings"], lambda count: traffic.ratings(count, users=2000, things=1000)),
}


@contextlib.contextmanager
def answers_written_to(path, broker):
    """A watcher in this process would share its interpreter with the publisher, and add its own delay."""
    filters = ["-t", "sentinel/answers/#", "-t", "sentinel/clean/#"]
    command = [program("mosquitto_sub"), "-h", "127.0.0.1", "-p", str(broker.port), "-F", "%U %p", *filters]
    with path.open("w") as file, subprocess.Popen(command, stdout=file) as watcher:
        time.sleep(1)
        try:
            yield
        finally:
            watcher.terminate()


async def publish_paced(broker, messages, rate):
    """Return when each was due, and when it left. paho's own thread would take most of one of the cores."""
    publications = [
        Publication(topic, json.dumps(payload | {"id": number}).encode())
        for number, (topic, payload) in enumerate(messages)
    ]
    acknowledged, left = [], []
    listener = SimpleNamespace(published=lambda mid, _: acknowledged.append(mid))
    listener.heard = listener.received = listener.turn_ended = lambda *_: None
    settings = BrokerSettings(broker.url, keepalive_seconds=3600)
    connection = Connection(settings, "publisher", None, listener, v5=False)
    await connection.open()
    # A full collection would walk every message, and stall the publisher.
    gc.freeze()
    due = time.time() + np.arange(len(publications)) / rate
    while len(acknowledged) < len(publications):
        if not connection.is_open:
            raise click.ClickException("the broker hung up on the publisher")
        now_due = publications[len(left) : np.searchsorted(due, time.time())]
        for publication in now_due:
            connection.publish(publication)
        connection.flush()
        left += [time.time()] * len(now_due)
        await asyncio.sleep(0.005)
    connection.close(with_will=False)
    return due, np.array(left)


def scrape_until(stop, daemon):
    while not stop.wait(1):
        daemon.get("/metrics")


def measure(kind, seconds):
    flags, make = KINDS[kind]
    flags = [*flags, "--message-time"] if kind == "readings" else flags
    environment = {"SENTINEL_SNAPSHOT_SECONDS": "2", "SENTINEL_BROKER_KEEPALIVE_SECONDS": "600"}
    with (
        broker_in_scratch() as (broker, folder),
        Daemon(folder, broker.url, *flags, environment=environment) as daemon,
    ):

        def settled(count):
            taken = daemon.metric("sentinel_messages_total")
            return taken >= count and not daemon.metric("sentinel_publications_waiting")

        daemon.process.send_signal(signal.SIGSTOP)
        broker.publish(make(BACKLOG)[:BACKLOG])
        started = time.monotonic()
        daemon.process.send_signal(signal.SIGCONT)
        poll_gently(lambda: settled(BACKLOG), 0.1)
        top = BACKLOG / (time.monotonic() - started)

        count, stop = int(top / 2 * seconds), threading.Event()
        messages = make(BACKLOG + count)[BACKLOG : BACKLOG + count]
        snapshots = daemon.metric("sentinel_snapshots_total")
        threading.Thread(target=scrape_until, args=[stop, daemon], daemon=True).start()
        with answers_written_to(folder / "answers", broker):
            due, left = asyncio.run(publish_paced(broker, messages, top / 2))
            poll_gently(lambda: settled(BACKLOG + count))
            time.sleep(1)
        stop.set()
        snapshots = daemon.metric("sentinel_snapshots_total") - snapshots
        answers = [line.split(" ", 1) for line in (folder / "answers").read_text().splitlines()]
        delays_ms = [1000 * (float(heard) - due[json.loads(payload)["id"]]) for heard, payload in answers]
        median, slow = np.percentile(delays_ms, [50, 99])
        click.echo(
            f"{kind:9} top {top:6,.0f} a second; at half, p50 {median:3.0f} ms and p99 {slow:3.0f} ms "
            f"({len(delays_ms):,} answers to {count:,}, {snapshots:.0f} snapshots, {version_of(broker)}; "
            f"the publisher's own p99 {1000 * np.percentile(left - due, 99):.0f} ms)"
        )


@click.command(help=__doc__)
@click.option("--seconds", default=15, show_default=True)
@click.argument("kinds", nargs=-1, type=click.Choice(list(KINDS)))
def main(seconds: int, kinds: tuple[str, ...]) -> None:
    for kind in kinds or KINDS:
        measure(kind, seconds)
    click.echo(f"target: p99 of at most {TARGET_MS} ms")


if __name__ == "__main__":
    main()
