"""What a rating costs in a whole-process replay, and how that grows with the store.

    SENTINEL_DATA=FOLDER python -m benchmarks.ratings_speed

The simulated runs are a million ratings from 50,000 raters, and a tenth of both. Their cost for each
rating is also given without the start-up, which would otherwise flatter the larger run.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import pandas as pd

from benchmarks.ratings import SETS
from benchmarks.replay import replay_cost


def simulated(folder: str, raters: int) -> Path:
    path = Path(folder, f"{raters}.csv")
    size = ["--sources", str(raters), "--rounds", "20", "--share", "0.005"]
    command = [sys.executable, "-m", "sentinel_sim", "run", "raters-mixed", *size, "--out", str(path)]
    subprocess.run(command, check=True, capture_output=True)
    return path


def report(name: str, path: Path) -> tuple[float, int]:
    count, (seconds, megabytes) = len(pd.read_csv(path, usecols=["rating"])), replay_cost(path)
    click.echo(
        f"{name:16} {count:9,} ratings {count / seconds:7,.0f} a CPU second {megabytes:5.0f} MB at most"
    )
    return seconds, count


@click.command(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tiny = simulated(folder, 20)
        # The first run may have to compile, which happens once for an installation.
        replay_cost(tiny)
        start_up, _ = replay_cost(tiny)
        for name in SETS:
            path = Path(os.environ.get("SENTINEL_DATA", ""), name, "ratings.csv.gz")
            if path.exists():
                report(name, path)
            else:
                click.echo(f"Skipped: SENTINEL_DATA does not name a folder that holds {name}.")
        runs = [report(f"{raters:,} raters", simulated(folder, raters)) for raters in (5000, 50_000)]
    for name, spared in (("with start-up", 0.0), ("without", start_up)):
        small, large = ((seconds - spared) / count for seconds, count in runs)
        click.echo(f"cost of a rating at ten times the size, {name}: {large / small:.2f} times (target: 3)")


if __name__ == "__main__":
    main()
