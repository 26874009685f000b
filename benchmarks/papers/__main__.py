"""Reproduce Kushmerick, and Dolev, Leshem and Yagel: print the figures, and draw them.

SENTINEL_DATA=FOLDER python -m benchmarks.papers [--figures docs/figures]
"""

import os
from pathlib import Path

import click

from benchmarks.papers import dolev, kushmerick

SETS = ("mushroom/data.csv.gz", "movietweetings/ratings.csv.gz", "pendigits/data.csv.gz")


@click.command(help=__doc__)
@click.option("--figures", type=click.Path(file_okay=False, path_type=Path), default="docs/figures")
def main(figures: Path) -> None:
    figures.mkdir(parents=True, exist_ok=True)
    dolev.batches().savefig(figures / "dolev-batches.png", dpi=80)
    mushroom, ratings, digits = paths = [Path(os.environ.get("SENTINEL_DATA", ""), name) for name in SETS]
    if not all(path.exists() for path in paths):
        click.echo(f"Skipped the rest: SENTINEL_DATA does not name a folder that holds {', '.join(SETS)}.")
        return
    for name, path in (("Mushroom", mushroom), ("MovieTweetings", ratings)):
        kushmerick.reproduce(name, path).savefig(figures / f"kushmerick-{name.lower()}.png", dpi=80)
    dolev.forests({"Mushroom": mushroom, "Pendigits": digits}).savefig(figures / "dolev-forest.png", dpi=80)


main()
