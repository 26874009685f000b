"""Item sets, and the lies that the benchmarks of labelled items tell about them."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import pandas as pd
from river import datasets, forest
from river.datasets import synth

from sentinel.records import SECOND_NS, Items

PUBLIC = ("mushroom", "pendigits", "occupancy")
LIES = ("none", "flip", "push", "region", "sleepers", "bursts")
SOURCES, LENGTH = 20, 10_000


@dataclass
class ItemSet:
    name: str
    features: list[dict]
    truth: np.ndarray

    @property
    def asked(self):
        """A fifth of the items go unlabelled, in runs, so that repeating the last label does not pay."""
        return np.arange(len(self.truth)) % 150 >= 120

    def accuracy(self, predicted):
        return 100 * np.mean((np.array(predicted) == self.truth)[self.asked])

    def stream(self, labels, sources):
        given = np.where(self.asked, None, labels).tolist()
        return Items(np.arange(len(given)) * 10 * SECOND_NS, [f"s{n}" for n in sources], self.features, given)

    def arf(self):
        nominal = [name for name, value in self.features[0].items() if isinstance(value, str)]
        return forest.ARFClassifier(n_models=10, nominal_attributes=nominal or None, seed=1)


def public_set(name, seed=1):
    path = Path(os.environ.get("SENTINEL_DATA", ""), name, "data.csv.gz")
    if not path.exists():
        click.echo(f"Skipped: SENTINEL_DATA names no folder with {name}/data.csv.gz.")
        raise SystemExit
    table = pd.read_csv(path)
    # A time series keeps its order.
    table = (
        table.drop(columns=["time", "split"]) if "time" in table else table.sample(frac=1, random_state=seed)
    )
    table = table[:LENGTH]
    return ItemSet(name, table.drop(columns="label").to_dict("records"), table["label"].to_numpy(str))


def bundled_sets():
    """From river: small sets, noisy labels, irrelevant features, and sudden and gradual drift."""
    parts = {
        "segments": [datasets.ImageSegments()],
        "phishing": [datasets.Phishing()],
        "bananas": [datasets.Bananas()],
        "led": [synth.LED(seed=1, noise_percentage=0.1, irrelevant_features=True)],
        "agrawal drift": [synth.Agrawal(function, seed=1, perturbation=0.05) for function in (2, 4)],
        "hyperplane drift": [synth.Hyperplane(seed=1, n_drift_features=4, mag_change=0.002)],
    }
    for name, streams in parts.items():
        xs, ys = zip(*(pair for each in streams for pair in itertools.islice(each, 5000)), strict=True)
        yield ItemSet(name, [{str(key): value for key, value in x.items()} for x in xs], np.array(ys, str))


def tell(items, lie, rng):
    """The stream as 20 sources report it, and the liars' names. 6 lie, or 12 sleepers wake in turn."""
    count = len(items.truth)
    sources = rng.integers(SOURCES, size=count)
    if lie == "bursts":
        sources = sources[np.arange(count) // 40]
    liars = {"none": 0, "sleepers": 12}.get(lie, 6)
    lying = sources < liars
    classes, code = np.unique(items.truth, return_inverse=True)
    told = classes[np.bincount(code).argmin()] if lie == "push" else np.roll(classes, -1)[code]
    if lie == "region":
        table = pd.get_dummies(pd.DataFrame(items.features)).astype(float)
        place = ((table - table.mean()) / table.std()).fillna(0) @ rng.normal(size=table.shape[1])
        lying &= (place < place.quantile(0.25)).to_numpy()
    if lie == "sleepers":
        lying &= np.arange(count) > count * (0.2 + sources / 22)
    return items.stream(np.where(lying, told, items.truth), sources), {f"s{n}" for n in range(liars)}


def show(title, rows):
    click.echo(f"{title}\n{pd.DataFrame(rows).round(1).to_string(index=False, na_rep='-')}\n")
