"""Small crowds, in which several workers label each item."""

from dataclasses import dataclass

import numpy as np

from sentinel.records import SECOND_NS, Items
from tests.support.labellers import engine


@dataclass
class Job:
    """A row for each label. Change `label` to tell lies."""

    item: np.ndarray
    worker: np.ndarray
    truth: np.ndarray
    label: np.ndarray
    classes: int

    @property
    def position(self):
        return np.arange(len(self.item))

    def ring(self, lying):
        """These labels agree on one wrong class for each item."""
        wrong = (self.truth + 1 + self.item % (self.classes - 1)) % self.classes
        self.label = np.where(lying, wrong, self.label)
        return self

    def sort_by(self, key):
        order = np.lexsort((self.item, key))
        self.item, self.worker, self.truth, self.label = np.array(
            [self.item, self.worker, self.truth, self.label]
        )[:, order]
        return self

    def items(self, features=None):
        return Items(
            self.position * SECOND_NS,
            [f"w{worker}" for worker in self.worker],
            features or [{} for _ in self.item],
            [None if label < 0 else f"c{label}" for label in self.label],
            item=[f"i{item}" for item in self.item],
        )

    def accuracy(self, judge):
        """Of the consensus, over those of its items that are held."""
        truth = {f"i{item}": f"c{label}" for item, label in zip(self.item, self.truth, strict=True)}
        found = {row["item"]: row["label"] for row in judge.judge.all_items()}
        return np.mean([label == truth[name] for name, label in found.items() if name in truth])

    def majority_accuracy(self):
        votes = np.zeros((self.item.max() + 1, self.classes))
        np.add.at(votes, (self.item, self.label), 1)
        return np.mean(votes.argmax(1)[self.item] == self.truth)


def job(items=600, each=5, skills=(0.85,) * 12, shares=(0.25,) * 4, seed=0):
    """Each worker is right at the rate of its skill, and otherwise says any other class."""
    rng, classes = np.random.default_rng(seed), len(shares)
    order = rng.permutation(items * each)
    item = order // each
    worker = rng.random((items, len(skills))).argsort(1)[:, :each].ravel()[order]
    truth = rng.choice(classes, items, p=shares)[item]
    wrong = (truth + rng.integers(1, classes, len(item))) % classes
    return Job(
        item, worker, truth, np.where(rng.random(len(item)) < np.array(skills)[worker], truth, wrong), classes
    )


def handed_out_by_class(classes, each_takes, items=900):
    """Three labels an item. The items are listed class by class, and each worker takes a run of them."""
    crowd, position = job(items, 3, shares=(1 / classes,) * classes), np.arange(3 * items)
    rng, crowd.item = np.random.default_rng(0), position // 3
    crowd.truth = crowd.item * classes // items
    crowd.worker = position % 3 + 3 * ((crowd.item + position % 3 * each_takes // 3) // each_takes)
    errors = (rng.random(3 * items) > 0.92) * rng.integers(1, classes, 3 * items)
    crowd.label = (crowd.truth + errors) % classes
    return crowd


def judged(crowd, features=None, **settings):
    judge = engine(**settings)
    return judge, judge.process(crowd.items(features))


def say(judge, *records):
    """Judge (source, item, label) records that have no features."""
    sources, items, labels = map(list, zip(*records, strict=True))
    return judge.process(
        Items(np.zeros(len(items), np.int64), sources, [{}] * len(items), labels, item=items)
    )


def explained(judge, source):
    return judge.explain("items", judge.judge.table.rows[source])


def named(values):
    return [{f"x{at}": value for at, value in enumerate(row)} for row in values.tolist()]


def noise(crowd, features):
    return np.random.default_rng(0).normal(size=(crowd.item.max() + 1, features))[crowd.item]
