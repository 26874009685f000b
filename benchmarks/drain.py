"""Draining a backlog of QoS 1 readings, in messages per CPU-second.

    python -m benchmarks.drain

Each consumer subscribes and is paused. One backlog builds up for all, and they drain it one at a time.
The daemon journals, judges and publishes. The aiomqtt loop only parses JSON, and mosquitto_sub only prints.
The target is for each on its default protocol: MQTT 5 for the daemon, and 3.1.1 for aiomqtt.
"""

import contextlib
import signal
import subprocess
import sys
import time

import click

from benchmarks._daemon import broker_in_scratch, cpu_seconds, poll_gently, version_of
from tests.support import traffic
from tests.support.daemon import Daemon
from tests.support.waiting import wait_for

TARGET = 2.5
SOURCES = 1000
KEEPALIVE = "3600"

BARE_LOOP = """
import asyncio, json, sys, aiomqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

async def main(port, protocol):
    options = {}
    if protocol == "5":
        options = {"protocol": aiomqtt.ProtocolVersion.V5, "properties": Properties(PacketTypes.CONNECT)}
        options["properties"].ReceiveMaximum = 16384
    async with aiomqtt.Client("127.0.0.1", int(port), keepalive=3600, **options) as client:
        await client.subscribe("sensors/#", qos=1)
        async for message in client.messages:
            if json.loads(message.payload) in ("ready", "done"):
                print(message.payload.decode(), flush=True)

asyncio.run(main(*sys.argv[1:]))
"""


def last_line(path):
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 16, 0))
        return file.read().rstrip().rpartition(b"\n")[2]


@click.command(help=__doc__)
@click.option("--messages", default=100_000, show_default=True)
def main(messages: int) -> None:
    backlog = [*traffic.readings(messages // SOURCES, SOURCES), ("sensors/end", "done")]
    with broker_in_scratch() as (broker, folder), contextlib.ExitStack() as stack:
        consumers = {}

        def add_printer(name, command):
            out = folder / f"{len(consumers)}.out"
            process = stack.enter_context(
                subprocess.Popen(command, stdout=stack.enter_context(out.open("wb")))
            )
            stack.callback(process.kill)
            wait_for(lambda: broker.publish([("sensors/end", "ready")]) or last_line(out), name)
            consumers[name] = process, lambda: last_line(out) == b'"done"'

        for protocol in ("5", "3.1.1"):
            add_printer(
                ("aiomqtt loop", protocol), [sys.executable, "-c", BARE_LOOP, str(broker.port), protocol]
            )
        options = ["-h", "127.0.0.1", "-p", str(broker.port), "-q", "1", "-k", KEEPALIVE, "-t", "sensors/#"]
        add_printer(("mosquitto_sub", "3.1.1"), ["mosquitto_sub", *options])
        for protocol in ("5", "3.1.1"):
            flags = ["--topic", "sensors/#", "--message-time", "--protocol", protocol]
            environment = {"SENTINEL_BROKER_KEEPALIVE_SECONDS": KEEPALIVE}
            daemon = stack.enter_context(
                Daemon(folder / protocol, broker.url, *flags, environment=environment)
            )
            done = lambda daemon=daemon: daemon.metric("sentinel_messages_total") >= len(backlog)  # noqa: E731
            consumers["sentinel", protocol] = daemon.process, done

        for process, _ in consumers.values():
            process.send_signal(signal.SIGSTOP)
        broker.publish(backlog)
        click.echo(f"{len(backlog):,} messages from {SOURCES:,} sources, {version_of(broker)}")
        rates = {}
        for (name, protocol), (process, done) in consumers.items():
            before, started = cpu_seconds(process.pid), time.monotonic()
            process.send_signal(signal.SIGCONT)
            poll_gently(done)
            rate = rates[name, protocol] = len(backlog) / (cpu_seconds(process.pid) - before)
            by_clock = len(backlog) / (time.monotonic() - started)
            click.echo(f"{name:14} MQTT {protocol:6} {rate:8,.0f} a CPU-second {by_clock:8,.0f} a second")
    ratio = rates["sentinel", "5"] / rates["aiomqtt loop", "3.1.1"]
    click.echo(f"On their default protocols: {ratio:.2f} times the aiomqtt loop (target: at least {TARGET})")


if __name__ == "__main__":
    main()
