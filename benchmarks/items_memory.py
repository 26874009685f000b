"""Whether an items stream's memory stays flat, under noise, liars, drift and ever new categories.

python -m benchmarks.items_memory
"""

from dataclasses import replace

import click
import psutil

from benchmarks._items import show
from sentinel.core.snapshot import pack
from sentinel.records import SECOND_NS
from tests.support.labellers import engine, ever_quarantined, world

STEP = 10_000


@click.command(help=__doc__)
@click.option("--millions", default=5, show_default=True)
@click.option("--trees", default=20, show_default=True)
def main(millions, trees):
    judge, rows, named = engine(trees=trees), [], set()
    for step in range(millions * 100):
        items = world(STEP, sources=100, spread=0.3, seed=step)
        items.truth = items.label = (items.truth + step // 30) % 4
        batch = items.flip(items.source < 10).items()
        for at in range(0, STEP, 20):
            batch.features[at]["lot"] = f"{step}-{at // 100}"
        judged = judge.process(replace(batch, time_ns=batch.time_ns + step * STEP * SECOND_NS))
        named |= ever_quarantined(judged)
        if step % 100 == 99:
            liars = sum(int(name[1:]) < 10 for name in named)
            rows.append(
                {
                    "million items": step // 100 + 1,
                    "process MB": psutil.Process().memory_info().rss / 1e6,
                    "snapshot MB": len(pack(judge.save())) / 1e6,
                    "accuracy": 100 * items.accuracy(judged),
                    "named of 10": liars,
                    "accused of 90": len(named) - liars,
                }
            )
            click.echo(f"{rows[-1]}", err=True)
    show("Memory", rows)


if __name__ == "__main__":
    main()
