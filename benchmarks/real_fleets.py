"""Healthy stretches of public fleets, with faults put into them, for the benchmark against peers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

# The first quarter of each stretch is for learning, and is not scored.
LEARNING = 0.25
HONEST, UNSCORED = -1, -2


@dataclass(frozen=True)
class Stretch:
    folder: str
    metric: str
    step: str
    period: slice
    dropped: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def grid(self, data: Path) -> pd.DataFrame:
        """A row a step and a column a source, since the peers compare sources only at equal times."""
        table = pd.read_csv(data / self.folder / "readings.csv.gz", dtype={"source": str})
        table = table[(table.metric == self.metric) & ~table.source.isin(self.dropped)]
        steps = pd.to_datetime(table.time, format="ISO8601").dt.floor(self.step)
        grid = table.groupby([steps, "source"]).value.last().unstack().loc[self.period]
        return grid.dropna(axis="columns", thresh=len(grid) // 2)


_FAILING_STATIONS = ("st02", "st05", "st07", "st09", "st15", "st17", "st29")
STRETCHES = (
    Stretch("molene", "temperature", "1h", slice(None), ("85163001",)),
    Stretch("molene", "humidity", "1h", slice(None), bounds=(0, 100)),
    Stretch("molene", "wind_speed", "1h", slice(None), bounds=(0, np.inf)),
    Stretch("molene", "pressure_msl", "1h", slice(None)),
    Stretch("intel-lab", "temperature", "5min", slice(None, "2004-03-09")),
    Stretch(
        "sensorscope-stbernard", "temperature", "10min", slice("2007-10-03", "2007-10-17"), _FAILING_STATIONS
    ),
)


@dataclass(frozen=True)
class Case:
    scenario: str
    grid: pd.DataFrame
    # For each cell: HONEST, UNSCORED, or the number of its fault.
    truth: np.ndarray
    unit: float


def _single_faults(values: np.ndarray, unit: float, random: np.random.Generator) -> list[np.ndarray]:
    count = len(values)
    return [
        values + 2 * unit,
        values + np.linspace(0, 4 * unit, count),
        np.where(np.isnan(values), np.nan, values[~np.isnan(values)][0]),
        values + random.normal(0, 1.5 * abs(unit), count),
        values + 6 * unit * (random.random(count) < 0.03),
        2 * np.nanmedian(values) - values,
    ]


def cases(stretch: Stretch, clean: pd.DataFrame, seed: int) -> Iterator[Case]:
    """Faults are sized in units: the distance from its usual place that a tenth of honest readings exceed."""
    random, (steps, sources) = np.random.default_rng(seed), clean.shape
    places = clean.sub(clean.median(axis="columns"), axis="index")
    unit = float(np.nanquantile((places - places.median()).abs(), 0.9))
    # Away from the upper bound, where there is one.
    signed = -unit if np.isfinite(stretch.bounds[1]) else unit
    order = random.permutation(sources)
    quarter, most = order[: max(sources // 4, 2)], order[: -(-3 * sources // 5)]
    plans = {
        "mixed": [
            (column, (n + seed) % 6, random.uniform(0.4, 0.6), 0.25) for n, column in enumerate(quarter)
        ],
        "collusion": [(column, 0, 0.5, 0.25) for column in order[: 2 * sources // 5]],
        "creeping majority": [(column, 0, 0.4 + 0.4 * n / len(most), 1.0) for n, column in enumerate(most)],
    }
    for scenario, plan in plans.items():
        values, truth = clean.to_numpy(copy=True), np.full(clean.shape, HONEST)
        for number, (column, kind, start, length) in enumerate(plan):
            span = slice(int(start * steps), int((start + length) * steps))
            false = _single_faults(values[span, column], signed, random)[kind].clip(*stretch.bounds)
            truth[span.start : span.stop + steps // 20, column] = UNSCORED
            # A lie too small to matter, such as the start of a drift, counts neither way.
            matters = (np.abs(false - values[span, column]) >= unit) | (kind in (2, 3))
            truth[span, column] = np.where(matters, number, UNSCORED)
            values[span, column] = false
        truth[: int(LEARNING * steps)] = UNSCORED
        truth[np.isnan(values)] = UNSCORED
        yield Case(scenario, pd.DataFrame(values.round(3), clean.index, clean.columns), truth, unit)
