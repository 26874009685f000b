"""Labelled items: accuracy beside river's forests, what each defence adds, certainty, and noise estimates.

    python -m benchmarks.items

Accuracy is in percent, on the fifth of the items that is sent without a label.
"""

from dataclasses import replace
from unittest import mock

import click
import numpy as np
import pandas as pd
from river import forest

from benchmarks._items import LIES, PUBLIC, SOURCES, bundled_sets, public_set, show, tell
from sentinel.streams.items.arrays import NEIGHBOUR_SHARES
from sentinel.streams.items.bins import Histograms
from sentinel.streams.items.classifier import CertaintyForestClassifier
from tests.support.labellers import engine, ever_quarantined, view


def river_accuracy(model, items, features):
    predicted = []
    for x, y, asked in zip(features, items.truth.tolist(), items.asked, strict=True):
        predicted.append(model.predict_one(x) if asked else model.learn_one(x, y))
    return items.accuracy(predicted)


def under_attack(sets):
    for items in sets:
        numeric = pd.get_dummies(pd.DataFrame(items.features)).astype(float).to_dict("records")
        row = {
            "set": items.name,
            "ARF": river_accuracy(items.arf(), items, items.features),
            "AMF": river_accuracy(forest.AMFClassifier(seed=1), items, numeric),
        }
        named, accused = [], 0
        for lie in LIES:
            stream, liars = tell(items, lie, np.random.default_rng(1))
            judged = engine().process(stream)
            row[lie] = items.accuracy(judged.predicted)
            named += [liar in ever_quarantined(judged) for liar in liars]
            accused += len(ever_quarantined(judged) - liars)
        yield {**row, "named %": 100 * np.mean(named), "accused": accused}


def defences(items, stream):
    """Each adds to the one before. With one name for all sources, trust has nothing to go by."""

    def bare(xi):
        model = CertaintyForestClassifier(n_trees=20, xi=xi)
        return [predicted for predicted, _ in model.predict_learn_many(stream.features, stream.label)]

    def unaided():
        judge = engine()
        judge.judge.learner.stream["share_losses"] = np.array(NEIGHBOUR_SHARES) * 1e30
        return judge.process(nameless).predicted

    nameless = replace(stream, source=["all"] * len(stream.source))
    with mock.patch.object(Histograms, "flag_bins"):
        no_bins = unaided()
    predictions = {
        "plain vote": bare(0.0),
        "certainty vote": bare(None),
        "muted features": no_bins,
        "withheld bins": unaided(),
        "neighbours": engine().process(nameless).predicted,
        "source trust": engine().process(stream).predicted,
    }
    return {name: items.accuracy(predicted) for name, predicted in predictions.items()}


def in_spells(items, rng):
    """All sources flip a third of one class's labels, for 300 items in every 1,500."""
    classes, count = np.unique(items.truth), len(items.truth)
    lying = (np.arange(count) % 1500 >= 1200) & (items.truth == classes[0]) & (rng.random(count) < 1 / 3)
    return items.stream(np.where(lying, classes[1], items.truth), rng.integers(SOURCES, size=count))


def what_each_adds(sets):
    for lie in (*LIES[:-1], "spells"):
        rng = np.random.default_rng(1)
        rows = [
            defences(each, in_spells(each, rng) if lie == "spells" else tell(each, lie, rng)[0])
            for each in sets
        ]
        yield {"lie": lie, **pd.DataFrame(rows).mean()}


def by_share_answered(sets):
    for items in sets:
        judged = engine().process(tell(items, "flip", np.random.default_rng(1))[0])
        right = (np.array(judged.predicted) == items.truth)[items.asked]
        right = right[np.argsort(-judged.certainty[items.asked], kind="stable")]
        shares = (100, 95, 90, 75, 50)
        yield {"set": items.name, **{f"{n}%": 100 * right[: len(right) * n // 100].mean() for n in shares}}


def noise_estimates(mushroom):
    rng, count = np.random.default_rng(1), len(mushroom.truth)
    for mu in (0.0, 0.5, 1.0):
        row = {"mu": mu}
        for beta in (0.0, 0.1, 0.2, 0.3, 0.4):
            labels = np.where(
                rng.random(count) < beta, np.where(rng.random(count) < mu, "p", "e"), mushroom.truth
            )
            judge = engine()
            judge.process(mushroom.stream(labels, rng.integers(SOURCES, size=count)))
            row[f"{beta:.0%}"] = 100 * view(judge)["robustness"]["beta"]
        yield row


@click.command(help=__doc__)
def main():
    public, bundled = [public_set(name) for name in PUBLIC], list(bundled_sets())
    show(
        "Accuracy: river's forests with no lies, and Sentinel under each lie", under_attack(public + bundled)
    )
    show("What each defence adds: mean accuracy on the public sets", what_each_adds(public))
    show("Accuracy on the surest answers, with 6 of 20 sources flipping", by_share_answered(public + bundled))
    show("Mushroom: estimated beta, by true beta", noise_estimates(public[0]))


if __name__ == "__main__":
    main()
