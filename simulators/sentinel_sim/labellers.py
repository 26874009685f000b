"""Inspectors who label machine parts by their measurements."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sentinel_sim.model import Block, Column, Fault, Floats, Integers, Kind, Simulation, numbered

CLASSES = ("sound", "worn", "cracked")
# Each numeric feature's usual level and scale. The last says nothing about the label.
_FEATURES = {
    "vibration": (8.0, 0.7),
    "heat": (60.0, 5.0),
    "current": (12.0, 0.9),
    "hum": (70.0, 3.0),
    "play": (0.5, 0.04),
    "age": (400.0, 40.0),
}
_MAKES = np.array(["north", "east", "south", "west"], dtype=object)
# Parts come in overlapping clusters, several to a class, so no straight line divides the classes.
_CLUSTERS = 12
# What a regional liar goes by. No scenario corrupts it.
_REGION_FEATURE = 2
_QUERY_SHARE = 0.1
_MISSING_SHARE = 0.01
_WORLD, _CASTING, _TRAFFIC, _LYING = range(4)


@dataclass
class Labellers(Simulation):
    """The liars take the `kinds` of fault in turn.

    flipping   always gives another class
    pushing    always gives the first class
    regional   flips, but only in a third of the feature space
    sleeper    flips, after earning trust for longer; sleepers wake one after another
    """

    kind: ClassVar[Kind] = "items"
    kinds: tuple[str, ...] = ()
    # From the onset, the first features turn to `noise` or are `inverted`, whoever sends them.
    corrupt: tuple[str, ...] = ()
    # How evenly an honest labeller's parts cover the clusters. Near zero, it sees only one or two.
    breadth: float = 5.0
    classes: int = len(CLASSES)

    def __post_init__(self) -> None:
        plan, world = self.plan, self.plan.random(_WORLD)
        self._centres = world.normal(0, 2.2, (_CLUSTERS, len(_FEATURES)))
        self._centres[:, -1] = 0
        self._names = numbered("labeller-", np.arange(plan.sources), plan.sources - 1)
        self._views = world.dirichlet(np.full(_CLUSTERS, self.breadth), plan.sources).cumsum(axis=1)
        self._slips = world.uniform(0.005, 0.05, plan.sources)
        activity = world.lognormal(0, 0.4, plan.sources)
        self._activity = activity / activity.sum()

        liars = plan.pick(plan.liars if self.kinds else 0, plan.random(_CASTING))
        self._role = np.full(plan.sources, "", dtype=object)
        self._role[liars] = np.resize(np.array(self.kinds, dtype=object), len(liars))
        self._start = np.full(plan.sources, np.inf)
        self._start[liars] = plan.after_onset(0)
        sleepers = liars[self._role[liars] == "sleeper"]
        self._start[sleepers] = plan.after_onset(np.linspace(0.25, 0.75, len(sleepers)))
        self.faults = [
            Fault(self._names[liar], self._role[liar], "", int(plan.stamp(self._start[liar])))
            for liar in liars
        ] + [
            Fault("", f"{how} feature", feature, int(plan.stamp(plan.after_onset(0))))
            for how, feature in zip(self.corrupt, _FEATURES, strict=False)
        ]

    def blocks(self, *, endless: bool = False) -> Iterator[Block]:
        plan, traffic, lying = self.plan, self.plan.random(_TRAFFIC), self.plan.random(_LYING)
        names = np.array(CLASSES, dtype=object)
        for begin, end in self.windows(endless):
            count = round((end - begin) / plan.cadence_seconds) * plan.sources
            seconds = np.sort(traffic.uniform(begin, end, count))
            who = traffic.choice(plan.sources, count, p=self._activity)
            cluster = (traffic.random((count, 1)) > self._views[who, :-1]).sum(axis=1)
            points = self._centres[cluster] + traffic.standard_normal((count, len(_FEATURES)))
            actual = cluster % self.classes
            honest = np.where(traffic.random(count) < self._slips[who], self._other(actual, traffic), actual)
            role = np.where(seconds >= self._start[who], self._role[who], "")
            false = self._lie(role, actual, points, lying)
            lies = false != actual
            asks = traffic.random(count) < _QUERY_SHARE
            labels = names[np.where(lies, false, honest)]
            labels[asks] = None
            columns = {"source": self._names[who], "label": labels}
            columns |= self._measure(points, cluster, seconds, traffic, lying)
            yield Block(plan.stamp(seconds), columns, np.where(lies & ~asks, role, ""), names[actual])

    def _other(self, classes: Integers, random: np.random.Generator) -> Integers:
        return (classes + random.integers(1, self.classes, len(classes))) % self.classes

    def _lie(self, role: Column, actual: Integers, points: Floats, random: np.random.Generator) -> Integers:
        """The false class, or the actual one where the labeller has no wish to lie."""
        in_region = points[:, _REGION_FEATURE] > np.quantile(self._centres[:, _REGION_FEATURE], 2 / 3)
        flips = (role == "flipping") | (role == "sleeper") | ((role == "regional") & in_region)
        return np.select([flips, role == "pushing"], [self._other(actual, random), 0], actual)

    def _measure(
        self,
        points: Floats,
        cluster: Integers,
        seconds: Floats,
        traffic: np.random.Generator,
        lying: np.random.Generator,
    ) -> dict[str, Column]:
        late = seconds >= self.plan.after_onset(0)
        for feature, how in enumerate(self.corrupt):
            centres = self._centres[:, feature]
            # Both keep the feature's range, so only its relation to the label gives it away.
            noise = lying.normal(lying.choice(centres, late.sum()), 1)
            points[late, feature] = noise if how == "noise" else 2 * centres.mean() - points[late, feature]
        points[traffic.random(points.shape) < _MISSING_SHARE] = np.nan
        columns: dict[str, Column] = {
            name: np.round(level + scale * points[:, feature], 3)
            for feature, (name, (level, scale)) in enumerate(_FEATURES.items())
        }
        usual = traffic.random(len(points)) < 0.6
        columns["make"] = _MAKES[np.where(usual, cluster, traffic.integers(0, 4, len(points))) % len(_MAKES)]
        return columns
