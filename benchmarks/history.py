"""What the status page's history costs a daemon that is draining 100,000 sources, and how quick the page is.

    python -m benchmarks.history

Both sides are CPU seconds of one run: the pipeline's decoding and judging, and all that history does in any
thread. Receiving and journaling are left out, so the share in a whole daemon is smaller.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np

from sentinel.config.service import HistorySettings, Settings
from sentinel.config.stream import StreamSettings
from sentinel.core.selection import Wanted, ranked
from sentinel.core.views import Place, engine_view
from sentinel.pipeline.stream import Pipeline
from sentinel.records import SECOND_NS, Message
from sentinel.storage.history import History
from sentinel.web.views import series_at

BATCH = 2000


def batches(sources: int, rounds: int) -> Iterator[list[Message]]:
    random = np.random.default_rng(0)
    for turn in range(rounds):
        values = (20 + np.sin(turn / 10) + random.normal(0, 0.2, sources)).round(2).tolist()
        for start in range(0, sources, BATCH):
            yield [
                Message(
                    f"site/sensor-{at}",
                    b'{"temperature":%r}' % values[at],
                    (1_700_000_000 + 60 * turn) * SECOND_NS + 60 * SECOND_NS * at // sources,
                )
                for at in range(start, min(start + BATCH, sources))
            ]


def milliseconds(job: Callable[[], object]) -> float:
    started = time.thread_time()
    for _ in range(5):
        job()
    return (time.thread_time() - started) / 5 * 1000


@click.command(help=__doc__)
@click.option("--sources", default=100_000)
@click.option("--rounds", default=30)
@click.option("--megabytes", default=100.0, help="Lower than the default, so that the run reaches the limit.")
def main(sources: int, rounds: int, megabytes: float) -> None:
    stream = StreamSettings()
    settings = Settings(streams=(stream,), history=HistorySettings(max_megabytes=megabytes))
    pipeline = Pipeline(stream, settings, "benchmark")
    pipeline.engine.warm_up()
    judging = observing = 0.0
    with tempfile.TemporaryDirectory() as folder:
        others_before = time.process_time() - time.thread_time()
        with History(Path(folder), settings) as history:
            for batch in batches(sources, rounds):
                started = time.thread_time()
                step = pipeline.apply(batch)
                judged = time.thread_time()
                history.observe(pipeline, step, False)
                judging, observing = judging + judged - started, observing + time.thread_time() - judged
            writing = time.process_time() - time.thread_time() - others_before
            measures = {measure.name: measure.value for measure in history.measures()}
            engines, place = {stream.key: pipeline.engine}, Place(stream.key, "temperature", "site/sensor-7")
            views = {
                "the fleets": lambda: engine_view(pipeline.engine),
                "the list": lambda: list(ranked(engines)),
                "a search": lambda: list(ranked(engines, Wanted(search="sensor-42"))),
                "a source's chart": lambda: history.read(*place, series_at(pipeline.engine, place)),
            }
            costs = ", ".join(f"{name} {milliseconds(job):.0f} ms" for name, job in views.items())
    count, size, dropped = sources * rounds, measures["history_bytes"], measures["history_dropped_total"]
    click.echo(f"{count:,} readings from {sources:,} sources")
    for name, seconds in (
        ("decoding and judging", judging),
        ("history, on the loop", observing),
        ("history, in its thread", writing),
    ):
        click.echo(f"{name:24}{seconds / count * 1e6:6.2f} µs a reading  {seconds / judging:6.1%}")
    click.echo(f"{size / 1e6:.0f} MB of {megabytes:.0f}, {dropped} points dropped")
    click.echo(f"To make {costs}")


if __name__ == "__main__":
    main()
