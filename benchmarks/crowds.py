"""Consensus labels beside crowd-kit and cleanlab, and memory at ten times the items.

python -m benchmarks.crowds
"""

import os
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
import psutil
from cleanlab.multiannotator import get_label_quality_multiannotator
from crowdkit.aggregation import DawidSkene, MajorityVote
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks._items import show
from sentinel.core.snapshot import pack
from sentinel.records import SECOND_NS, Items
from tests.support.crowds import handed_out_by_class, job
from tests.support.labellers import engine, ever_quarantined

ROLES = ["worker", "task", "label"]


def public_crowd(name):
    """A table of labels and features, and each row's true class."""
    folder = Path(os.environ.get("SENTINEL_DATA", ""), name)
    if not folder.exists():
        click.echo(f"Skipped: SENTINEL_DATA names no folder with {name}.")
        raise SystemExit
    table, known = pd.read_csv(folder / "data.csv.gz"), pd.read_csv(folder / "truth.csv.gz")
    table = table.drop(columns=["time", "item"], errors="ignore").rename(columns={"source": "worker"})
    return table.assign(task=known["item"].astype(str)), known["truth"]


def unequal_job():
    """Two classes, of which one has an eighth of the items, and three labels an item."""
    return job(4000, 3, np.random.default_rng(0).beta(8, 2, 60), shares=(7 / 8, 1 / 8))


def simulated(crowd):
    batch = crowd.items()
    table = pd.DataFrame({"worker": batch.source, "task": batch.item, "label": batch.label})
    return table, pd.Series(crowd.truth).map("c{}".format)


def with_ring(table, truth, rng):
    """Workers with up to 30% of the labels give each item one wrong class, from a third of the way in."""
    counts = table["worker"].value_counts()
    counts = counts[(counts >= 30) & (counts <= 0.15 * len(table))]
    counts = counts.iloc[rng.permutation(len(counts))]
    ring, classes = counts.index[counts.cumsum() <= 0.3 * len(table)], set(truth)
    first = truth.groupby(table["task"]).first()
    wrong = first.map(lambda label: rng.choice(sorted(classes - {label})))
    lying = table["worker"].isin(ring) & (np.arange(len(table)) >= len(table) // 3)
    return table.assign(label=table["label"].mask(lying, table["task"].map(wrong))), set(ring)


def by_sentinel(table):
    features = table.drop(columns=ROLES).to_dict("records") or [{}] * len(table)
    workers, tasks, labels = (table[role].tolist() for role in ROLES)
    judge = engine()
    judged = judge.process(Items(np.arange(len(table)) * SECOND_NS, workers, features, labels, item=tasks))
    return pd.DataFrame(judge.judge.all_items()).set_index("item"), ever_quarantined(judged)


def by_cleanlab(table):
    """CROWDLAB needs a classifier's held-out chances. With no features, it gets the classes' shares."""
    classes, codes = np.unique(table["label"], return_inverse=True)
    wide = table[ROLES].assign(label=codes).pivot(index="task", columns="worker", values="label")
    majority = wide.mode(axis=1)[0].astype(int)
    features = table.drop(columns=["worker", "label"]).groupby("task").first().loc[wide.index]
    chances = np.tile(np.bincount(majority) / len(majority), (len(majority), 1))
    if not features.empty:
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500))
        chances = cross_val_predict(model, features, majority, method="predict_proba")
    found = get_label_quality_multiannotator(
        wide, chances, return_detailed_quality=False, return_annotator_stats=False, verbose=False
    )
    return pd.Series(classes[found["label_quality"]["consensus_label"].to_numpy(int)], wide.index)


PEERS = {
    "majority": lambda table: MajorityVote().fit_predict(table[ROLES]),
    "Dawid-Skene": lambda table: DawidSkene().fit_predict(table[ROLES]),
    "CROWDLAB": by_cleanlab,
}


def timed(method, table):
    began = time.process_time()
    return method(table), 1e6 * (time.process_time() - began) / len(table)


def compared(table, truth, ring):
    known, skill = (
        truth.groupby(table["task"]).first(),
        (table["label"] == truth).groupby(table["worker"]).mean(),
    )
    able = set(skill.index[skill >= skill.median()]) - ring
    (items, named), cost = timed(by_sentinel, table)
    right = items["label"] == known[items.index]
    row = {
        "Sentinel": 100 * right.mean(),
        "Sentinel µs": cost,
        "named": 100 * len(named & ring) / len(ring) if ring else np.nan,
        "accused": 100 * len(named & able) / len(able),
        "certainty": 100 * items["certainty"].mean(),
        "settled": 100 * items["settled"].mean(),
        "settled right": 100 * right[items["settled"]].mean(),
    }
    for name, method in PEERS.items():
        labels, row[f"{name} µs"] = timed(method, table)
        row[name] = 100 * (labels == known[labels.index]).mean()
    return row


def memory(steps):
    """Jobs of 2,000 new items follow one another. The first row is taken once the table of labels is full."""
    judge, began = engine(max_labels=20_000), time.process_time()
    for step in range(1, 10 * steps + 1):
        batch = job(2000, seed=step).items()
        names = [f"{step}-{name}" for name in batch.item]
        judge.process(replace(batch, item=names, time_ns=batch.time_ns + step * len(names) * SECOND_NS))
        if step in (steps, 10 * steps):
            yield {
                "items": 2000 * step,
                "process MB": psutil.Process().memory_info().rss / 1e6,
                "snapshot MB": len(pack(judge.save())) / 1e6,
                "µs a label": 1e6 * (time.process_time() - began) / (step * len(names)),
            }


@click.command(help=__doc__)
@click.option("--seeds", default=3, show_default=True, help="How many rings to try.")
def main(seeds):
    engine().warm_up()
    rows = []
    crowds = {name: public_crowd(f"crowd-{name}") for name in ("dogs", "music")}
    crowds["music, no features"] = crowds["music"][0][ROLES], crowds["music"][1]
    crowds |= {"unequal": simulated(unequal_job()), "by class": simulated(handed_out_by_class(4, 50))}
    for name, (table, truth) in crowds.items():
        rows.append({"set": name, "ring": False, **compared(table, truth, set())})
        for seed in range(seeds):
            poisoned, ring = with_ring(table, truth, np.random.default_rng(seed))
            rows.append({"set": name, "ring": True, **compared(poisoned, truth, ring)})
    show("Accuracy and CPU time a label", pd.DataFrame(rows).groupby(["set", "ring"]).mean().reset_index())
    show("Memory", list(memory(3)))


if __name__ == "__main__":
    main()
