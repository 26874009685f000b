"""One worker against two, draining a backlog of eight streams, with three NATS servers.

    python -m benchmarks.workers

The workers take their streams and learn the fleets. They are then paused while a backlog is stored, so that
no start-up is counted. It is in one of two places:

\b
journal  in the journal, as the relay stores it
broker   in Mosquitto, so the cost includes relaying it
"""

import shutil
import signal
import tempfile
import time
from typing import NamedTuple

import click
import msgspec
import psutil

from benchmarks._daemon import cpu_seconds, mosquittos, poll_gently
from sentinel.config.service import LogSettings, Settings
from sentinel.config.stream import StreamSettings
from sentinel.core.snapshot import pack
from sentinel.mqtt.connection import RECEIVE_MAXIMUM
from sentinel.pipeline.stream import Pipeline
from sentinel.storage.nats.chain import Chain
from sentinel.storage.nats.namespace import Namespace
from sentinel.storage.nats.reader import Relayed
from sentinel.telemetry.logs import configure_logs
from tests.support import traffic
from tests.support.mosquitto import Mosquitto
from tests.support.nats import Nats
from tests.support.workers import SITES, Workers, with_namespace, write_config

TARGET = 1.15
STREAMS = 8
LEARNING_ROUNDS = 5


class Cost(NamedTuple):
    """Microseconds a message."""

    workers: list[float]
    clock: float


def rounds_of(first: int, count: int, sources: int) -> list[tuple[str, object]]:
    fleet = traffic.readings(count, sources, first_round=first)
    return [(f"site/s{site}/{topic}", payload) for topic, payload in fleet for site in range(STREAMS)]


async def store_as_relayed(namespace: Namespace, messages: list[tuple[str, object]]) -> None:
    chain = Chain(namespace.jet, namespace.journal, "", 0, whole=True)
    chain.sequence = (await namespace.jet.span(namespace.journal)).last
    arrived = traffic.arriving(messages)
    for start in range(0, len(arrived), RECEIVE_MAXIMUM):
        for site in range(STREAMS):
            record = Relayed(arrived[start + site : start + RECEIVE_MAXIMUM : STREAMS], [])
            await chain.append(msgspec.msgpack.encode(record), namespace.subject("relayed", f"sites/s{site}"))


def measure(place: str, count: int, rounds: int, sources: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder, Nats(folder, 3) as nats, Mosquitto(folder) as broker:
        config = write_config(folder, "[broker]\nkeepalive_seconds = 3600\n" + SITES)

        def send(messages: list[tuple[str, object]], *, relayed: bool = False) -> int:
            if relayed:
                with_namespace(config, nats.url, lambda namespace: store_as_relayed(namespace, messages))
            else:
                broker.publish(messages)
            return len(messages)

        def used() -> list[float]:
            servers = sum(cpu_seconds(server.process.pid) for server in nats.servers)
            return [*(cpu_seconds(worker.process.pid) for worker in workers.running), servers]

        with Workers(folder, config, nats.url, broker.url) as workers:
            workers.add(count)
            workers.wait_for_messages(learned := send(rounds_of(0, LEARNING_ROUNDS, sources)))
            workers.wait_for(lambda: workers.shares() == [STREAMS // count] * count, "even shares")
            messages = rounds_of(LEARNING_ROUNDS, rounds, sources)
            for worker in workers.running:
                worker.process.send_signal(signal.SIGSTOP)
            before = used()
            backlog = send(messages, relayed=place == "journal")
            started = time.monotonic()
            for worker in workers.running:
                worker.process.send_signal(signal.SIGCONT)
            poll_gently(lambda: sum(workers.judged().values()) >= learned + backlog, 0.5)
            seconds = time.monotonic() - started
            *own, servers = (1e6 * (now - then) / backlog for now, then in zip(used(), before, strict=True))
            journal = with_namespace(
                config, nats.url, lambda namespace: namespace.jet.span(namespace.journal)
            ).bytes
            memory = [
                psutil.Process(worker.process.pid).memory_info().rss >> 20 for worker in workers.running
            ]
    each = " + ".join(f"{cost:.1f}" for cost in own)
    click.echo(
        f"{place}, {count} worker(s): {each} µs of CPU a message, NATS {servers:.1f} µs, "
        f"{backlog / seconds:,.0f} a second, {memory} MiB, "
        f"journal {journal / (learned + backlog):.0f} bytes a message"
    )
    return Cost(own, 1e6 * seconds / backlog)


def state_bytes_a_source(sources: int = 16_000) -> float:
    pipeline = Pipeline(StreamSettings(message_time=True), Settings(), "")
    pipeline.apply(traffic.arriving(traffic.readings(LEARNING_ROUNDS, sources)))
    return len(pack(pipeline.save())) / sources


@click.command(help=__doc__)
@click.option("--place", "places", type=click.Choice(["journal", "broker"]), multiple=True)
@click.option("--rounds", default=30, show_default=True)
@click.option("--sources", default=1000, show_default=True, help="In each stream.")
def main(places: tuple[str, ...], rounds: int, sources: int) -> None:
    if not shutil.which("nats-server"):
        click.echo("Skipped: nats-server is not installed.")
        return
    mosquittos()
    configure_logs(LogSettings(level="error"))
    click.echo(f"The state takes {state_bytes_a_source():,.0f} bytes a source.")
    for place in places or ("journal", "broker"):
        one, two = (measure(place, count, rounds, sources) for count in (1, 2))
        click.echo(
            f"{place}: two workers use {sum(two.workers) / sum(one.workers):.2f} times the CPU a message "
            f"(target: at most {TARGET}), and {two.clock / one.clock:.2f} times the wall clock"
        )


if __name__ == "__main__":
    main()
