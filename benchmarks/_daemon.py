"""What the benchmarks of the running daemon have in common."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import psutil

from tests.support.mosquitto import Mosquitto


def mosquittos() -> list[str]:
    """The one that SENTINEL_TEST_MOSQUITTO names, if any, and the system's."""
    system = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    found = [each for each in (os.environ.get("SENTINEL_TEST_MOSQUITTO"), system) if each]
    if not found:
        click.echo("Skipped: Mosquitto is not installed.")
        raise SystemExit
    return found


@contextlib.contextmanager
def broker_in_scratch(binary: str | None = None) -> Iterator[tuple[Mosquitto, Path]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(folder, binary=binary or mosquittos()[0]) as broker,
    ):
        yield broker, Path(folder)


def version_of(broker: Mosquitto) -> str:
    return "Mosquitto " + broker.log().partition("mosquitto version ")[2].split()[0]


def cpu_seconds(pid: int) -> float:
    return float(sum(psutil.Process(pid).cpu_times()[:2]))


def poll_gently(done: Callable[[], object], seconds: float = 0.25) -> None:
    """A scrape costs the daemon CPU time, which must not weigh in what is measured."""
    deadline = time.monotonic() + 900
    while not done():
        if time.monotonic() > deadline:
            raise click.ClickException("the messages did not all arrive")
        time.sleep(seconds)
