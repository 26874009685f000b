"""Which new features, classes and categories a stream takes in, and whose make room for them.

A name is charged to the publisher that brought it. One that most established sources use is never evicted.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from sentinel.records import Event, Items, Rows, Saved
from sentinel.stats.forest.arrays import NONE
from sentinel.streams.items.learner import Learner
from sentinel.streams.items.reasons import NAME_TOO_LONG, TOO_MANY_CLASSES, TOO_MANY_FEATURES
from sentinel.streams.items.schema import Codes, Features, is_missing, too_long
from sentinel.streams.judge import Judge
from sentinel.trust.limit import Holdings, Limit
from sentinel.trust.machine import OK

# The labels that are held, and for each use of a name, its label's place among them and its code.
Uses = tuple[Rows, Rows, Rows]
_LABEL = np.dtype([("source", np.int32), ("established", np.bool_), ("time_ns", np.int64)])

_UNUSED_NS = np.iinfo(np.int64).max


class _Request:
    """One item's request for names, and the news that it makes."""

    def __init__(self, publisher: str, established: bool, now_ns: int) -> None:
        self.publisher, self.established, self.now_ns = publisher, established, now_ns
        self.events: list[Event] = []

    def take(
        self,
        count: int,
        limit: Limit,
        codes: Codes,
        uses: Callable[[], Uses],
        evict: Callable[[list[int]], None],
    ) -> int:
        """How many of `count` new names the table has room for, once others have been evicted."""
        # Upkeep releases names unseen, and a refused item adds none of those that it was given.
        limit.held, limit.used = codes.held.copy(), len(codes.of)
        for taken in range(count):
            if limit.needs_room(self.publisher, self.now_ns):
                candidates, holdings = self._holdings(limit, codes, uses(), taken)
                chosen, news = limit.make_room(self.publisher, holdings, self.now_ns)
                self.events += news
                for index in chosen:
                    limit.give_back(holdings.publisher[index])
                if chosen:
                    evict(candidates[chosen].tolist())
            if not limit.allows(self.publisher, self.now_ns):
                self.events += limit.refuse(self.now_ns)
                return taken
            limit.take(self.publisher)
        return count

    def _holdings(self, limit: Limit, codes: Codes, uses: Uses, taken: int) -> tuple[Rows, Holdings]:
        """The codes that may go. The holdings end with the names just `taken`, which as the asker's stay."""
        (labels, places, used), size = uses, len(codes.names)
        established, source = labels["established"][places], labels["source"][places].astype(np.int64)
        users = np.bincount(np.unique((source * size + used)[established]) % size, minlength=size)
        everybody = len(np.unique(labels["source"][labels["established"]]))
        quiet_ns = np.full(size, _UNUSED_NS)
        np.minimum.at(quiet_ns, used, self.now_ns - labels["time_ns"][places])
        # A name whose items were withheld is in the monitor's window, so it is recent.
        quiet_ns[quiet_ns == _UNUSED_NS] = 0
        if self.established:
            # Topics invented beside the asker's hold a few names each, and must not keep them by going on.
            scattered = [by != self.publisher and 10 * limit.held[by] < limit.limit for by in codes.owners]
            quiet_ns[(users == 0) & scattered] = _UNUSED_NS
        named = np.array([name is not None for name in codes.names], bool)
        candidates = np.flatnonzero(named & (users <= max(everybody // 2, 1)))
        columns = (users > 0, np.bincount(used, minlength=size), quiet_ns)
        return candidates, Holdings(
            [codes.owners[code] for code in candidates] + [self.publisher] * taken,
            *(np.pad(column[candidates], (0, taken)) for column in columns),
        )


class Admission:
    def __init__(self, judge: Judge[Items], learner: Learner) -> None:
        self._learner, self._refusals = learner, judge.refusals
        self._table = judge.tables[learner.fleet]
        self._features = judge.add_limit("items.max_features", learner.schema.max_features)
        self._classes = judge.add_limit("items.max_classes", learner.schema.max_classes)
        # By column, since each feature has the limit to itself.
        self._categories: dict[int, Limit] = {}

    def admit(
        self, features: Features, label: str, publisher: str, established: bool, now_ns: int
    ) -> tuple[int, list[Event]]:
        """Take in an item's new names, once all earlier items are judged. Return why it is refused, or OK."""
        request = _Request(publisher, established, now_ns)
        return self._admit(features, label, request), request.events

    def _admit(self, features: Features, label: str, request: _Request) -> int:
        learner, schema = self._learner, self._learner.schema
        new = schema.new_features(features)
        if too_long(label) or any(map(too_long, new)):
            return NAME_TOO_LONG
        taken = request.take(
            len(new), self._features, schema.features, self._feature_uses, learner.drop_features
        )
        granted = set(new[:taken])
        present = {name: value for name, value in features.items() if not is_missing(value)}
        kept = {
            name: value for name, value in present.items() if name in granted or name in schema.features.of
        }
        # A few features with no room are read as missing, so that a full table stops nobody's labels.
        if taken < len(new) and 2 * len(kept) <= len(present):
            return TOO_MANY_FEATURES
        if label not in schema.classes.of and not request.take(
            1, self._classes, schema.classes, self._class_uses, learner.drop_classes
        ):
            return TOO_MANY_CLASSES
        for name in sorted(name for name, value in kept.items() if isinstance(value, str)):
            if name not in granted and not self._has_room(schema.features.of[name], kept[name], request):
                schema.dropped_categories += 1
                del kept[name]
        if schema.extend(kept, label, request.publisher):
            learner.widen()
        return OK

    def _has_room(self, column: int, category: str, request: _Request) -> bool:
        codes = self._learner.schema.categories[column]
        assert codes is not None
        if category in codes.of or too_long(category):
            return category in codes.of
        uses, evict = partial(self._category_uses, column), partial(self._learner.drop_categories, column)
        return bool(request.take(1, self._category_limit(column), codes, uses, evict))

    def _category_limit(self, column: int) -> Limit:
        if column not in self._categories:
            most = self._learner.schema.max_categories
            self._categories[column] = Limit("items.max_categories", most, self._refusals)
        return self._categories[column]

    def _class_uses(self) -> Uses:
        taught, crowd = (
            self._learner.forest.arrays.items[self._learner.forest.held()],
            self._learner.crowd.labels,
        )
        crowd = crowd[crowd["said"] != NONE]
        established = (crowd["worker"] >= 0) & self._table.trust["established"][
            np.maximum(crowd["worker"], 0)
        ]
        labels = np.zeros(len(taught) + len(crowd), _LABEL)
        others = (crowd["worker"], established, crowd["time_ns"])
        for name, column in zip(_LABEL.names or (), others, strict=True):
            labels[name] = np.r_[taught[name], column]
        return labels, np.arange(len(labels)), np.r_[taught["label"], crowd["said"]]

    def _feature_uses(self) -> Uses:
        forest, held = self._learner.forest.arrays, self._learner.forest.held()
        places, columns = np.nonzero(~np.isnan(forest.values[held]))
        return forest.items[held], places, columns

    def _category_uses(self, column: int) -> Uses:
        forest, held = self._learner.forest.arrays, self._learner.forest.held()
        places = np.flatnonzero(~np.isnan(forest.values[held, column]))
        return forest.items[held], places, forest.values[held[places], column].astype(np.intp)

    def save(self) -> list[list[Any]]:
        return [[column, limit.save()] for column, limit in sorted(self._categories.items())]

    def load(self, saved: list[tuple[int, Saved]]) -> None:
        for column, limit in saved:
            self._category_limit(column).load(limit)
