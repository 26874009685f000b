"""The first `sentinel replay` of a small file of readings, with nothing compiled, beside an earlier commit.

    python -m benchmarks.first_replay

Both run at once, on one core where the system allows, so that other work slows them alike. This checkout
runs again and again until the earlier commit has finished. It needs the repository's history.
"""

import math
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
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


def first_replay(checkout: Path, readings: Path) -> float:
    """CPU seconds."""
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
        with subprocess.Popen(command, cwd=checkout, env=os.environ | {"NUMBA_CACHE_DIR": cache}) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"the replay in {checkout} failed")
    return usage.ru_utime + usage.ru_stime


@click.command(help=__doc__)
@click.option("--against", default=FIRST_RELEASE, show_default=True, metavar="COMMIT")
def main(against: str) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        archive = subprocess.check_output(["git", "archive", against, "sentinel"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        write_readings(readings := Path(folder, "readings.csv"))
        earlier, runs = pool.submit(first_replay, Path(folder), readings), []
        while not earlier.done():
            runs.append(first_replay(ROOT, readings))
    # The last one had the core to itself for a while.
    runs = runs[:-1] or runs
    ours, theirs = statistics.mean(runs), earlier.result()
    click.echo(f"{ROUNDS * SOURCES:,} readings")
    click.echo(f"this checkout  {ours:5.1f} CPU s, the mean of {len(runs)}")
    click.echo(f"{against:14} {theirs:5.1f} CPU s")
    click.echo(f"ratio {ours / theirs:.2f} (target: at most {TARGET})")


if __name__ == "__main__":
    main()
