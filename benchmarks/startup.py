"""From start to ready, warm and on the first compile, and the time that `sentinel --help` takes.

    python -m benchmarks.startup

Give kinds of stream to measure those alone, and `all` for the three in one daemon.
"""

import time

import click

from benchmarks._daemon import broker_in_scratch, cpu_seconds
from tests.support.daemon import Daemon, sentinel

FLAGS = {"readings": ["--topic", "a/#"], "items": ["--items", "b/#"], "ratings": ["--ratings", "c/#"]}
FLAGS["all"] = [flag for flags in FLAGS.values() for flag in flags]


def help_seconds():
    started = time.monotonic()
    sentinel("--help")
    return time.monotonic() - started


@click.command(help=__doc__)
@click.argument("kinds", nargs=-1, type=click.Choice(list(FLAGS)))
def main(kinds: tuple[str, ...]) -> None:
    click.echo(f"--help    {sorted(help_seconds() for _ in range(5))[2]:.2f} s (target: 0.3 s)")
    for kind in kinds or FLAGS:
        with broker_in_scratch() as (broker, folder):
            environment = {"NUMBA_CACHE_DIR": str(folder / "cache")}
            for start, target in (("first compile", 30), ("warm", 3)):
                started = time.monotonic()
                with Daemon(folder, broker.url, *FLAGS[kind], environment=environment) as daemon:
                    wall, cpu = time.monotonic() - started, cpu_seconds(daemon.process.pid)
                click.echo(f"{kind:9} {start:14} {wall:5.1f} s, {cpu:5.1f} CPU s (target: {target} s)")


if __name__ == "__main__":
    main()
