"""What the three kinds of simulation have in common. Times are nanoseconds since 1970, in UTC."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

SECOND_NS = 1_000_000_000
MILLISECOND_NS = 1_000_000
HOUR_SECONDS = 3600.0
DAY_SECONDS = 24 * HOUR_SECONDS
DEFAULT_START_NS = int(np.datetime64("2024-03-04", "ns").astype(np.int64))
# A block holds about this many records, or one round of a larger fleet.
BLOCK_RECORDS = 50_000
# The fault of a fake rater's cover ratings, which are neither honest nor the attack itself.
FILLER = "filler"

Kind = Literal["readings", "items", "ratings"]
Column = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class SimulatorError(Exception):
    """Something that the user can put right. The message is one line."""


@dataclass(frozen=True, slots=True)
class Plan:
    """The size and timing of a run. A round is the time in which a typical source sends one record."""

    sources: int
    rounds: int
    cadence_seconds: float
    # The share of the sources that lie.
    share: float = 0.0
    # The share of the run that passes before the first lie.
    onset: float = 0.4
    seed: int = 1
    start_ns: int = DEFAULT_START_NS

    def __post_init__(self) -> None:
        if not math.isfinite(self.share + self.onset) or not self.start_ns + self.seconds * SECOND_NS < 2**63:
            raise SimulatorError("a run needs finite numbers, and has to end before the year 2262")

    @property
    def seconds(self) -> float:
        return self.rounds * self.cadence_seconds

    @property
    def liars(self) -> int:
        return max(round(self.share * self.sources), 1) if self.share else 0

    def pick(self, count: int, random: np.random.Generator) -> Integers:
        """Choose which of the sources lie."""
        if count > self.sources:
            raise SimulatorError(f"a share of {self.share} is more liars than sources: give at most 1")
        return random.permutation(self.sources)[:count]

    def after_onset(self, part: Any) -> Any:
        """Seconds into the run at which `part` of the time from the onset to the end has passed."""
        return self.seconds * (self.onset + (1 - self.onset) * part)

    def stamp(self, seconds: Any) -> Any:
        """The time so many seconds into the run, in whole milliseconds as devices give it."""
        return self.start_ns + np.floor(seconds * 1000).astype(np.int64) * MILLISECOND_NS

    def random(self, purpose: int) -> np.random.Generator:
        """One generator for each purpose, so that more draws for one change nothing in another."""
        return np.random.default_rng([self.seed, purpose])


@dataclass(frozen=True, slots=True)
class Block:
    """Records in replay's order, as columns of one length, and the truth about them.

    `columns` are those of a replay file, time aside. NaN or None is an empty cell.
    `fault` names each record's fault, and is empty for an honest record.
    `actual` is the value, label or rating that an honest source would have given.
    """

    time_ns: Integers
    columns: dict[str, Column]
    fault: Column
    actual: Column

    def __len__(self) -> int:
        return len(self.time_ns)

    def take(self, rows: Column | slice) -> "Block":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Block(self.time_ns[rows], columns, self.fault[rows], self.actual[rows])

    @staticmethod
    def join(blocks: list["Block"]) -> "Block":
        return Block(
            np.concatenate([block.time_ns for block in blocks]),
            {name: np.concatenate([block.columns[name] for block in blocks]) for name in blocks[0].columns},
            np.concatenate([block.fault for block in blocks]),
            np.concatenate([block.actual for block in blocks]),
        )


@dataclass(frozen=True, slots=True)
class Fault:
    """One injected fault. `target` is the metric, feature or item that it concerns, if any.

    A corrupt feature belongs to no source, so its `source` is empty.
    """

    source: str
    kind: str
    target: str
    start_ns: int
    end_ns: int | None = None


@dataclass
class Simulation(ABC):
    """A run that gives the same records every time that it is read."""

    kind: ClassVar[Kind]
    plan: Plan
    faults: list[Fault] = field(init=False, default_factory=list)

    @abstractmethod
    def blocks(self, *, endless: bool = False) -> Iterator[Block]:
        """The records in time order, in bounded memory. `endless` carries on past the last round."""

    def whole(self) -> Block:
        """All the records at once, for runs that fit in memory."""
        return Block.join(list(self.blocks()))

    def windows(self, endless: bool) -> Iterator[tuple[float, float]]:
        """Cut the run into spans of seconds that each hold about one block."""
        plan, first = self.plan, 0
        step = max(BLOCK_RECORDS // plan.sources, 1)
        while endless or first < plan.rounds:
            last = min(first + step, plan.rounds) if first < plan.rounds else first + step
            yield first * plan.cadence_seconds, last * plan.cadence_seconds
            first = last


def expand(counts: Integers) -> tuple[Integers, Integers]:
    """A row for each thing counted: whose it is, and its place among its owner's."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - np.repeat(np.cumsum(counts) - counts, counts)


def repeated(text: str, count: int) -> Column:
    return np.repeat(np.array([text], dtype=object), count)


def numbered(prefix: str, numbers: Column, largest: int) -> Column:
    """Names of one width, which tell nothing about who lies."""
    width = len(str(largest))
    return np.array([f"{prefix}{number:0{width}}" for number in numbers.tolist()], dtype=object)
