"""`kill -9` at random moments under load, on each Mosquitto and with each version of MQTT.

    SENTINEL_TEST_MOSQUITTO=PATH python -m benchmarks.kills

It fails unless each message counts exactly once, each event arrives, and the engine's final state is
byte for byte that of a run that nothing interrupted.
"""

import random

import click

from benchmarks._daemon import broker_in_scratch, mosquittos, version_of
from tests.support import traffic
from tests.support.crashes import survive

SOURCES = 100


@click.command(help=__doc__)
@click.option("--kills", default=50, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(kills: int, seed: int) -> None:
    draws = random.Random(seed)
    # Enough that the last kill still falls under load.
    messages = traffic.readings(kills * 20, SOURCES, liar_from=kills * 10)
    for binary in mosquittos():
        for protocol in ("5", "3.1.1"):
            points = [f"in:{draws.uniform(0, 0.12):.4f}" for _ in range(kills)]
            with broker_in_scratch(binary) as (broker, folder):
                daemon, repeated = survive(folder, broker, protocol, messages, points)
                click.echo(
                    f"{version_of(broker)}, MQTT {protocol}: {len(daemon.logged('killed'))} kills, "
                    f"{len(messages):,} messages, none lost or counted twice, {repeated} events repeated"
                )


if __name__ == "__main__":
    main()
