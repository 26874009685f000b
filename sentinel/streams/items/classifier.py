"""The certainty forest as a river classifier."""

import itertools
from collections.abc import Hashable, Iterable
from typing import Any

import msgspec
import numpy as np
from river import base

from sentinel.config.items import ItemsSettings
from sentinel.records import Floats
from sentinel.stats.forest.arrays import NONE
from sentinel.stats.forest.model import BLOCK, Forest
from sentinel.stats.forest.voting import CERTAIN, PLAIN, learn_row, predict_and_learn, predict_row
from sentinel.streams.items.reasons import REASONS
from sentinel.streams.items.schema import Features, Schema
from sentinel.trust.machine import OK

Answer = tuple[Any, float]


class CertaintyForestClassifier(base.Classifier):
    """An online forest in fixed memory, whose leaves vote with their certainty.

    Numbers are numeric features and strings are categories. Features may be missing (absent, None or
    NaN), and features and classes may first appear at any time. It knows nothing of sources: to weigh
    them, pass `w`, or run an items stream.

    Parameters
    ----------
    n_trees
        How many trees vote.
    max_nodes
        The most nodes in a tree.
    max_depth
        The most splits between a tree's root and a leaf.
    window
        How many items it remembers.
    xi
        Corrupt items assumed in each leaf. None follows the estimated corruption.
    abstain_below
        `predict_one` gives None when the certainty is lower.
    max_features
        Learning an item that would bring more features raises `ValueError`.
    max_classes
        The same, for classes.
    max_categories
        A feature's further categories count as missing values.
    seed
        Equal seeds and items give equal forests.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> model = CertaintyForestClassifier(seed=1)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.88
    True

    References
    ----------
    [^1]: S. Dolev, G. Leshem and R. Yagel. Purifying Data by Machine Learning with Certainty Levels.

    """

    def __init__(
        self,
        n_trees: int = 10,
        max_nodes: int = 4096,
        max_depth: int = 40,
        window: int = 8192,
        xi: float | None = None,
        abstain_below: float = 0.0,
        max_features: int = 1024,
        max_classes: int = 256,
        max_categories: int = 1000,
        seed: int | None = 0,
    ) -> None:
        self.n_trees, self.max_nodes, self.max_depth, self.window = n_trees, max_nodes, max_depth, window
        self.xi, self.abstain_below, self.seed = xi, abstain_below, seed
        self.max_features, self.max_classes, self.max_categories = max_features, max_classes, max_categories
        # The compiled code checks no bounds, so the ranges are those of a stream's settings.
        given = {"trees" if name == "n_trees" else name: value for name, value in vars(self).items()}
        del given["seed"]
        msgspec.convert(
            {name: value.item() if isinstance(value, np.generic) else value for name, value in given.items()},
            ItemsSettings,
        )
        self._schema = Schema(max_features, max_classes, max_categories)
        self._forest = Forest(n_trees, max_nodes, max_depth, window, xi, seed or 0)
        self._taught = 0
        # The row that the forest last voted on, if it has not changed since, and the winner.
        self._voted: bytearray | None = None
        self._winner = NONE

    @property
    def _multiclass(self) -> bool:
        return True

    def _vote(self, row: bytearray) -> int:
        if row != self._voted:
            self._winner, self._voted = predict_row(self._forest.arrays, np.frombuffer(row, np.float32)), row
        return self._winner

    def predict_with_certainty(self, x: Features) -> Answer:
        """The class, or None, and its certainty: a lower bound on its share, and not a probability."""
        winner = self._vote(self._schema.encode(x)[0])
        if winner == NONE:
            return None, 0.0
        certainty = self._forest.arrays.votes.item(CERTAIN, winner)
        return self._schema.classes.names[winner] if certainty >= self.abstain_below else None, certainty

    def predict_one(self, x: Features, **kwargs: Any) -> Any:
        return self.predict_with_certainty(x)[0]

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, float]:
        """The certainties scaled to sum to 1, or the plain shares if no class has any."""
        if self._vote(self._schema.encode(x)[0]) == NONE:
            return {}
        votes = self._forest.arrays.votes
        shares: Floats = votes[CERTAIN] if votes[CERTAIN].any() else votes[PLAIN]
        chances = (shares / shares.sum()).tolist()
        return {name: chances[code] for name, code in self._schema.classes.of.items()}

    def learn_one(self, x: Features, y: Any, *, w: float = 1.0, **kwargs: Any) -> None:
        """Learn an item that counts for `w` ordinary ones. One with no label or no weight teaches nothing."""
        if not 0.0 <= w <= 1e6:
            raise ValueError(f"w is {w}, and must be from 0 to 1,000,000")
        if y is None or w < 0.01:
            return
        row, novel, mistyped = self._schema.encode(x)
        if novel or mistyped is not None or y not in self._schema.classes.of:
            row = self._take_names(x, y, mistyped)
        label, voted = self._schema.classes.of[y], row == self._voted
        self._voted = None
        learn_row(self._forest.arrays, np.frombuffer(row, np.float32), label, float(w), voted, self._winner)
        self._taught += 1
        if self._taught % BLOCK == 0:
            self._tend()

    def predict_learn_many(self, xs: Iterable[Features], ys: Iterable[Any]) -> list[Answer]:
        """What `predict_with_certainty` and then `learn_one` would do with each item, only faster."""
        xs, ys = list(xs), list(ys)
        if len(xs) != len(ys):
            raise ValueError(f"there are {len(xs)} items and {len(ys)} labels")
        answers: list[Answer] = []
        while (start := len(answers)) < len(xs):
            # A stretch ends no later than the next upkeep, which may release names.
            stop = start + BLOCK - self._taught % BLOCK
            answers += self._run(xs[start:stop], ys[start:stop])
        return answers

    def _run(self, xs: list[Features], ys: list[Any]) -> list[Answer]:
        """Put a stretch of items through the forest, as far as the first that names something new."""
        schema = self._schema
        labels = list(map(schema.classes.of.get, ys, itertools.repeat(NONE)))
        rows = schema.encode_all(xs)
        if rows is None or labels.count(NONE) != ys.count(None):
            known = []
            for x, y, label in zip(xs, ys, labels, strict=True):
                row, novel, mistyped = schema.encode(x)
                if y is not None and (novel or mistyped is not None or label == NONE):
                    break
                known.append(row)
            if not known:
                answer = self.predict_with_certainty(xs[0])
                self.learn_one(xs[0], ys[0])
                return [answer]
            rows, labels = schema.matrix(known), labels[: len(known)]
        winners, certainties = np.array(labels, np.int32), np.zeros(len(rows))
        predict_and_learn(self._forest.arrays, rows, winners, certainties)
        self._voted = None
        if self.abstain_below:
            winners[certainties < self.abstain_below] = NONE
        names = [*schema.classes.names, None]
        answers = list(zip(map(names.__getitem__, winners.tolist()), certainties.tolist(), strict=True))
        if taught := len(labels) - labels.count(NONE):
            self._taught += taught
            if self._taught % BLOCK == 0:
                self._tend()
        return answers

    def _take_names(self, x: Features, y: Hashable, mistyped: Any) -> bytearray:
        if mistyped is not None:
            raise ValueError(f"wrong_type: feature {mistyped!r} must be always a number or always a string")
        refusal = self._schema.refusal(x, y)
        if refusal != OK:
            raise ValueError(f"{REASONS[refusal]}: the item with label {y!r:.80} is past a limit")
        if self._schema.extend(x, y):
            self._forest.widen(self._schema.categorical, len(self._schema.classes.names))
            self._voted = None
        return self._schema.encode(x)[0]

    def _tend(self) -> None:
        self._forest.tend()
        if self._taught % (self.window // BLOCK * BLOCK) == 0:
            arrays, held = self._forest.arrays, self._forest.held()
            labels = np.unique(arrays.items["label"][held]).tolist()
            arrays.values[:, self._schema.release_unused([arrays.values[held]], labels)] = np.nan
