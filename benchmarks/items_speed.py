"""The forest beside river's ARF, ten trees each, predicting and then learning every item.

    python -m benchmarks.items_speed

The last columns are a whole items stream with its defaults: 20 trees, trust, bins and the k-NN monitor.
"""

import gc
import time

import click
import numpy as np

from benchmarks._items import PUBLIC, public_set, show, tell
from sentinel.streams.items.classifier import CertaintyForestClassifier
from tests.support.labellers import engine, part


def cost(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def singly(model, xs, ys):
    for x, y in zip(xs, ys, strict=True):
        model.predict_one(x)
        model.learn_one(x, y)


def microseconds(items):
    """The models take turns, 500 items each, so that a busy machine slows them alike."""
    arf, one, many = items.arf(), CertaintyForestClassifier(), CertaintyForestClassifier()
    stream, judge, live = tell(items, "none", np.random.default_rng(1))[0], engine(), engine()
    spent = np.zeros(5)
    gc.freeze()
    for start in range(0, len(items.truth), 500):
        xs, ys = items.features[start : start + 500], items.truth[start : start + 500].tolist()
        messages = [part(stream, at, at + 1) for at in range(start, start + len(xs))]
        spent += [
            cost(singly, arf, xs, ys),
            cost(singly, one, xs, ys),
            cost(many.predict_learn_many, xs, ys),
            cost(judge.process, part(stream, start, start + 500)),
            cost(list, map(live.process, messages)),
        ]
    return spent / len(items.truth) * 1e6


@click.command(help=__doc__)
def main():
    engine().warm_up()
    CertaintyForestClassifier().predict_learn_many([{"x": 1.0}] * 3, ["a"] * 3)
    costs = {name: microseconds(public_set(name)) for name in PUBLIC}
    costs["mean"] = np.mean(list(costs.values()), axis=0)
    names = ("ARF", "singly", "batched", "stream", "stream, singly", "singly ×", "batched ×")
    rows = [
        {"set": name, **dict(zip(names, [*us, *us[0] / us[1:3]], strict=True))} for name, us in costs.items()
    ]
    show("CPU microseconds an item, and times as fast as ARF", rows)


if __name__ == "__main__":
    main()
