"""Whole-process replay of the St Bernard recording, beside river's HalfSpaceTrees.

    SENTINEL_DATA=FOLDER python -m benchmarks.replay

Sentinel pays for everything: starting Python, unzipping, parsing, sorting, judging and writing verdicts.
The trees pay only for `score_one` and `learn_one`, on values that are already parsed and scaled.
"""

import csv
import gzip
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click
from river.anomaly import HalfSpaceTrees

TARGET = 5.0


def replay_cost(recording: Path) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of one `sentinel replay`."""
    with tempfile.TemporaryDirectory() as folder:
        verdicts = str(Path(folder, "verdicts.csv"))
        command = [sys.executable, "-m", "sentinel", "replay", str(recording), "--verdicts", verdicts]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException("the replay failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def trees_cost(recording: Path) -> tuple[float, int]:
    """The CPU seconds and the count of readings, with a forest of default size for each metric."""
    values = defaultdict(list)
    with gzip.open(recording, "rt", newline="") as file:
        for row in csv.DictReader(file):
            values[row["metric"]].append(float(row["value"]))
    seconds = 0.0
    for series in values.values():
        low, high = min(series), max(series)
        scaled = [{"value": (value - low) / (high - low)} for value in series]
        trees, started = HalfSpaceTrees(seed=1), time.process_time()
        for reading in scaled:
            trees.score_one(reading)
            trees.learn_one(reading)
        seconds += time.process_time() - started
    return seconds, sum(map(len, values.values()))


def find_recording() -> Path | None:
    recording = Path(os.environ.get("SENTINEL_DATA", ""), "sensorscope-stbernard", "readings.csv.gz")
    if not recording.exists():
        click.echo(f"Skipped: SENTINEL_DATA does not name a folder that holds {recording.parent.name}.")
        return None
    return recording


@click.command(help=__doc__)
def main() -> None:
    if not (recording := find_recording()):
        return
    # The first run may have to compile, which happens once for an installation.
    replay_cost(recording)
    ours, megabytes = replay_cost(recording)
    theirs, count = trees_cost(recording)
    click.echo(f"{count:,} readings")
    click.echo(
        f"sentinel replay  {ours:6.1f} CPU s  {count / ours:9,.0f} a second  {megabytes:.0f} MB at most"
    )
    click.echo(f"HalfSpaceTrees   {theirs:6.1f} CPU s  {count / theirs:9,.0f} a second")
    click.echo(f"ratio {theirs / ours:.1f} (target: at least {TARGET:.0f})")


if __name__ == "__main__":
    main()
