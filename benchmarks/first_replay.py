"""The first `sentinel replay` of a small file of readings, with nothing compiled, beside an earlier commit.

    python -m benchmarks.first_replay

The two take turns, and the best run of each counts. It needs the repository's history.
"""

import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

TARGET = 0.5
FIRST_RELEASE = "4242a89"
ROOT = Path(__file__).parents[1]
ROUNDS, SOURCES = 300, 10


def write_readings(path: Path) -> None:
    rows = (
        f"{1_700_000_000 + 60 * tick},s{source},temperature,"
        f"{20 + 3 * math.sin(tick / 40) + 0.1 * math.sin(7 * tick * (source + 1)):.2f}"
        for tick in range(ROUNDS)
        for source in range(SOURCES)
    )
    path.write_text("\n".join(["time,source,metric,value", *rows]))


def first_replay(checkout: Path, readings: Path) -> tuple[float, float]:
    """CPU seconds, and seconds by the clock."""

    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.TemporaryDirectory() as cache:
        command = [
            sys.executable,
            "-m",
            "sentinel",
            "replay",
            "-q",
            readings,
            "--verdicts",
            Path(cache, "v.csv"),
        ]
        before, started = cpu_seconds(), time.monotonic()
        subprocess.run(command, cwd=checkout, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
        return cpu_seconds() - before, time.monotonic() - started


@click.command(help=__doc__)
@click.option("--against", default=FIRST_RELEASE, show_default=True, metavar="COMMIT")
@click.option("--runs", default=3, show_default=True)
def main(against: str, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", against, "sentinel"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        write_readings(readings := Path(folder, "readings.csv"))
        pairs = [(first_replay(ROOT, readings), first_replay(Path(folder), readings)) for _ in range(runs)]
    ours, theirs = (min(costs) for costs in zip(*pairs, strict=True))
    click.echo(f"{ROUNDS * SOURCES:,} readings")
    for name, (cpu, clock) in (("this checkout", ours), (against, theirs)):
        click.echo(f"{name:14} {cpu:5.1f} CPU s {clock:5.1f} s")
    click.echo(f"ratio {ours[0] / theirs[0]:.2f} (target: at most {TARGET})")


if __name__ == "__main__":
    main()
