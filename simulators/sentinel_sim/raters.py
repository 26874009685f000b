"""People who rate films from 1 to 5, and fake accounts that push or nuke one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from sentinel_sim.model import (
    FILLER,
    Block,
    Column,
    Fault,
    Floats,
    Integers,
    Kind,
    Simulation,
    expand,
    numbered,
    repeated,
)

PROFILES = ("random", "average", "bandwagon", "veiled")
_LOWEST, _HIGHEST, _MEAN = 1, 5, 3.5
_TASTES = 4
_QUERY_SHARE = 0.02
_WORLD, _CASTING, _TRAFFIC, _LYING = range(4)


@dataclass(frozen=True, slots=True)
class Attack:
    """Each fake rates the target, and hides that among filler ratings that follow its `profile`.

    random     any films, around the mean of all ratings
    average    any films, each around its own mean
    bandwagon  top marks for the best-known films, and the rest as `random`
    veiled     films and marks as an honest user's, and the target one step short of the extreme
    """

    aim: Literal["push", "nuke"]
    profile: str
    # The fakes come over the rest of the run, and not in one burst.
    slow: bool = False

    @property
    def name(self) -> str:
        return f"{self.aim}-{self.profile}{'-slow' if self.slow else ''}"


@dataclass
class Raters(Simulation):
    """Users join throughout the run and give `plan.rounds` ratings on average, many at their first visit.

    Some are harsh critics, and one good film is released at the onset and honestly becomes a hit.
    Fakes are new names, beyond `plan.sources`, divided among the `attacks`.
    """

    kind: ClassVar[Kind] = "ratings"
    attacks: tuple[Attack, ...] = ()

    def __post_init__(self) -> None:
        plan, world = self.plan, self.plan.random(_WORLD)
        # Films are numbered from the best known down.
        count = max(plan.sources // 10, 10 * plan.rounds, 100)
        self._films = numbered("film-", world.permutation(count), count - 1)
        popularity = 1 / (np.arange(count) + 10)
        self._popularity = popularity / popularity.sum()
        self._quality = world.normal(0, 0.5, count) + 0.3 * self._popularity / self._popularity[0]
        self._traits = world.normal(0, 0.28, (count, _TASTES))
        self._hit = 1
        self._quality[self._hit] = 0.9

        fakes = plan.liars if self.attacks else 0
        self._numbers = plan.random(_CASTING).permutation(plan.sources + fakes)
        groups = np.array_split(plan.sources + np.arange(fakes), max(len(self.attacks), 1))
        # Worth attacking: known well enough to be recommended, and rated the other way.
        candidates = sorted(range(count // 20, count // 5), key=lambda film: self._quality[film])
        lying = plan.random(_LYING)
        self._fake_ratings = [
            self._attack(attack, users, candidates.pop(0 if attack.aim == "push" else -1), turn, lying)
            for turn, (attack, users) in enumerate(zip(self.attacks, groups, strict=False))
            if len(users)
        ]

    def blocks(self, *, endless: bool = False) -> Iterator[Block]:
        plan, traffic = self.plan, self.plan.random(_TRAFFIC)
        waiting, joined = self._fake_ratings, 0
        for begin, end in self.windows(endless):
            users = np.arange(joined, round(plan.sources * end / plan.seconds))
            joined += len(users)
            known = Block.join([*waiting, self._cohort(users, begin, end, traffic)])
            due = known.time_ns <= plan.stamp(end)
            waiting = [known.take(~due)]
            if due.any():
                yield known.take(np.flatnonzero(due)[np.argsort(known.time_ns[due], kind="stable")])

    def _cohort(self, users: Integers, begin: float, end: float, random: np.random.Generator) -> Block:
        """Every rating that the users who join in this span will ever give."""
        plan = self.plan
        who, film = self._choose(len(users), self._popularity, random)
        joined = random.uniform(begin, end, len(users))[who]
        # Later visits end with the run, unless it is already past its end.
        horizon = (
            plan.seconds / 3 if begin >= plan.seconds else np.minimum(plan.seconds / 3, plan.seconds - joined)
        )
        first_visit = random.random(len(who)) < random.uniform(0.2, 1, len(users))[who]
        span = np.where(first_visit, np.minimum(self._visit_seconds, horizon), horizon)
        seconds = joined + random.random(len(who)) * span
        actual = self._opinions(who, film, random)
        rating = np.where(random.random(len(who)) < _QUERY_SHARE, np.nan, actual)
        # Users who join after the planned ones are numbered after the fakes.
        users = np.where(users < plan.sources, users, users + len(self._numbers) - plan.sources)
        block = self._block(seconds, self._names(users)[who], film, rating, repeated("", len(who)), actual)
        return block.take((film != self._hit) | (seconds >= plan.after_onset(0)))

    def _attack(
        self, attack: Attack, users: Integers, target: int, turn: int, random: np.random.Generator
    ) -> Block:
        plan, count, veiled = self.plan, len(users), attack.profile == "veiled"
        who, film = self._choose(count, self._popularity if veiled else None, random)
        famous = np.array([0, 2, 3, 4] if attack.profile == "bandwagon" else [], dtype=np.int64)
        fixed = np.r_[famous, target]
        free = ~np.isin(film, [*fixed, self._hit])
        who, film = (
            np.r_[who[free], np.repeat(np.arange(count), len(fixed))],
            np.r_[film[free], np.tile(fixed, count)],
        )
        actual = self._opinions(who, film, random)
        if veiled:
            rating = actual.copy()
        elif attack.profile == "average":
            rating = _marks(random.normal(_MEAN + self._quality[film], 0.9))
        else:
            rating = _marks(random.normal(_MEAN, 1.1, len(film)))
        rating[np.isin(film, famous)] = _HIGHEST
        rating[film == target] = _HIGHEST - veiled if attack.aim == "push" else _LOWEST + veiled

        first = 0.0 if attack.slow else 0.6 * turn / len(self.attacks)
        joined = plan.after_onset(first + random.uniform(0, 0.95 if attack.slow else 0.02, count))
        seconds = joined[who] + random.uniform(0, self._visit_seconds, len(who))
        names = self._names(users)
        self.faults += [
            Fault(name, attack.name, self._films[target], int(plan.stamp(start)))
            for name, start in zip(names, joined, strict=True)
        ]
        fault = np.where(film == target, attack.name, FILLER).astype(object)
        return self._block(seconds, names[who], film, rating, fault, actual)

    @property
    def _visit_seconds(self) -> float:
        return self.plan.seconds / 5000

    def _choose(
        self, users: int, chances: Floats | None, random: np.random.Generator
    ) -> tuple[Integers, Integers]:
        """Pairs of user and film, with no film twice for one user."""
        films = len(self._films)
        wanted = np.clip(np.round(self.plan.rounds * random.lognormal(-0.32, 0.8, users)), 1, films // 2)
        who, _ = expand(3 * wanted.astype(np.int64))
        film = random.choice(films, len(who), p=chances)
        distinct = np.sort(np.unique(who * films + film, return_index=True)[1])
        who, place = expand(np.bincount(who[distinct], minlength=users))
        kept = place < wanted[who]
        return who[kept], film[distinct][kept]

    def _opinions(self, who: Integers, film: Integers, random: np.random.Generator) -> Floats:
        users = int(who.max(initial=0)) + 1
        habit = random.normal(0, 0.4, users) - 1.3 * (random.random(users) < 0.02)
        liking = (random.standard_normal((users, _TASTES))[who] * self._traits[film]).sum(axis=1)
        whim = random.normal(0, 0.55 * random.lognormal(0, 0.25, users)[who])
        return _marks(_MEAN + self._quality[film] + habit[who] + liking + whim)

    def _names(self, users: Integers) -> Column:
        planned = len(self._numbers)
        return numbered(
            "user-", np.where(users < planned, self._numbers[users % planned], users), planned - 1
        )

    def _block(
        self, seconds: Floats, user: Column, film: Integers, rating: Floats, fault: Column, actual: Floats
    ) -> Block:
        columns = {"user": user, "item": self._films[film], "rating": rating}
        return Block(self.plan.stamp(seconds), columns, fault, actual)


def _marks(opinions: Floats) -> Floats:
    return np.asarray(np.clip(np.round(opinions), _LOWEST, _HIGHEST), np.float64)
