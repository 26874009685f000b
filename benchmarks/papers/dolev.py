"""Clean batches, and the certainty forest with a corrupt feature."""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from river.forest import ARFClassifier
from sklearn.metrics import mutual_info_score

from sentinel.config.items import ItemsSettings
from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import SECOND_NS, Items
from sentinel.stats.clean_batch import BATCH_SIZE, batch_estimate, robust_estimate, tolerated_corruption
from sentinel.stats.forest.model import BLOCK, Forest
from sentinel.stats.forest.voting import PLAIN, predict_and_learn

POPULATION, BATCHES, DISTANCE = 1000, 819, 10.0
CONTAMINATION = (0, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.4, 0.45)
# The feature turns corrupt after CLEAN items, and accuracy is taken over the SCORED that follow.
CLEAN, SCORED, SEEDS = 2048, 1024, (1, 2, 3)
CORRUPTION = {"clean": 0.0, "partly corrupt": 0.3, "wholly corrupt": 1.0}
LEARNERS = ("river's ARF", "plain vote", "certainty vote", "certainty vote and overfull bins")


def _estimates(share: float, rng: np.random.Generator) -> list[tuple[float, float]]:
    values = rng.normal(size=POPULATION) + DISTANCE * (np.arange(POPULATION) < share * POPULATION)
    return [(values.mean(), values.std()), batch_estimate(values, BATCHES, seed=1), robust_estimate(values)]


def batches() -> Figure:
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    limit, means, deviations = figure.subplots(1, 3)
    sizes = np.geomspace(100, 100_000, 61).round().astype(int).tolist()
    limit.semilogx(sizes, [100 * tolerated_corruption(size) / size for size in sizes], ".", label="exact")
    limit.axhline(100 * (1 - 2 ** (-1 / BATCH_SIZE)), color="grey", label="limit, 2.284%")
    limit.set(xlabel="population, N", ylabel="corrupt, %", title="Most corruption with a clean majority")
    click.echo(
        "Corrupt items tolerated: " + ", ".join(f"{tolerated_corruption(n):,} of {n:,}" for n in sizes[::20])
    )

    rng = np.random.default_rng(1)
    found = np.array(
        [np.mean([_estimates(share, rng) for _ in range(20)], axis=0) for share in CONTAMINATION]
    )
    names = ("all values", "Algorithm 1", "shortest half")
    click.echo(f"Mean and deviation of N(0, 1), with a share moved by {DISTANCE:g}: {', '.join(names)}")
    for share, row in zip(CONTAMINATION, found, strict=True):
        click.echo(f"{share:6.0%}" + "".join(f"{mean:10.2f}{deviation:6.2f}" for mean, deviation in row))
    for column, (axes, title) in enumerate(((means, "mean (true: 0)"), (deviations, "deviation (true: 1)"))):
        axes.plot(100 * np.array(CONTAMINATION), found[:, :, column], ".-", label=names)
        axes.set(xlabel="corrupt, %", title=f"Estimated {title}")
    for axes in figure.axes:
        axes.legend()
    return figure


def _river(features: pd.DataFrame, labels: list[str]) -> list[str]:
    nominal = list(features.select_dtypes(exclude="number"))
    forest = ARFClassifier(n_models=ItemsSettings().trees, nominal_attributes=nominal, seed=1)
    predicted = []
    for row, label in zip(features.to_dict("records"), labels, strict=True):
        predicted.append(forest.predict_one(row))
        forest.learn_one(row, label)
    return predicted


def _two_votes(features: pd.DataFrame, labels: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The same trees, voting by their leaves' plain shares and by their certainties."""
    categorical = [not pd.api.types.is_numeric_dtype(features[name]) for name in features]
    classes, codes = np.unique(labels, return_inverse=True)
    own = ItemsSettings()
    forest = Forest(own.trees, own.max_nodes, own.max_depth, own.window, own.xi)
    forest.widen(categorical, len(classes))
    coded = features.apply(
        lambda column: (
            pd.factorize(column)[0] if categorical[features.columns.get_loc(column.name)] else column
        )
    )
    rows = np.ascontiguousarray(coded, forest.arrays.values.dtype)
    plain, certain = np.zeros(len(rows), int), codes.astype(np.int32)
    for row in range(len(rows)):
        # The winner replaces the label, and the forest keeps the vote's plain shares beside it.
        predict_and_learn(forest.arrays, rows[row : row + 1], certain[row : row + 1], np.zeros(1))
        plain[row] = forest.arrays.votes[PLAIN].argmax()
        if (row + 1) % BLOCK == 0:
            forest.tend()
    return classes[plain], classes[certain]


def _stream(features: pd.DataFrame, labels: list[str]) -> list[str]:
    sources = [f"source-{row % 10}" for row in range(len(labels))]
    items = Items(np.arange(len(labels)) * SECOND_NS, sources, features.to_dict("records"), labels)
    return Engine(StreamSettings(kind="items")).process(items).predicted


def _accuracies(table: pd.DataFrame, feature: str, share: float, seed: int) -> list[float]:
    """A corrupt value is taken from a random other item, so that no range check could tell."""
    rng = np.random.default_rng(seed)
    features = table.sample(CLEAN + SCORED, random_state=rng).reset_index(drop=True)
    labels = features.pop("label").tolist()
    corrupt = (features.index >= CLEAN) & (rng.random(len(features)) < share)
    features.loc[corrupt, feature] = rng.choice(table[feature].to_numpy(), corrupt.sum())
    answers = (_river(features, labels), *_two_votes(features, labels), _stream(features, labels))
    return [100 * np.mean(np.array(answer[CLEAN:]) == labels[CLEAN:]) for answer in answers]


def forests(paths: dict[str, Path]) -> Figure:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (name, path) in zip(figure.subplots(1, len(paths)), paths.items(), strict=True):
        table = pd.read_csv(path, dtype={"label": str})
        table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
        feature = max(
            table.columns.drop("label"),
            key=lambda column: mutual_info_score(table.label, table[column].astype(str)),
        )
        click.echo(f"\n{name}, accuracy with {feature} corrupted: {', '.join(LEARNERS)}")
        found = np.array(
            [
                np.mean([_accuracies(table, feature, share, seed) for seed in SEEDS], axis=0)
                for share in CORRUPTION.values()
            ]
        )
        for case, row in zip(CORRUPTION, found, strict=True):
            click.echo(f"{case:>16}" + "".join(f"{accuracy:8.1f}" for accuracy in row))
        for column, (learner, marker) in enumerate(zip(LEARNERS, "so+x", strict=True)):
            axes.plot(list(CORRUPTION), found[:, column], marker + "-", label=learner)
        axes.set(ylabel="accuracy, %", title=f"{name}: feature {feature}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(LEARNERS))
    return figure
