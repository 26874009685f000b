"""The public data that the model learns from, less the stretches in which a sensor may really be faulty.

Those stretches are model-labelled, by rule and from plots, but for the river's, which are its technicians'.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pandas import DataFrame

from sentinel.records import SECOND_NS
from training.recording import Recording


def _widened(marked: DataFrame, rounds: int) -> DataFrame:
    return marked.rolling(2 * rounds + 1, center=True, min_periods=1).max().astype(bool)


def _house(table: DataFrame, metric: str, _: Path) -> DataFrame:
    if metric == "humidity":
        table.loc["2016-02-20":, "outside"] = np.nan
    return table


def _office(table: DataFrame, metric: str, _: Path) -> DataFrame:
    broken = {"temperature": [419], "illuminance": [668], "co2": [562, 564, 648, 724]}.get(metric, [])
    table = table.drop(columns=[f"room{number}" for number in broken])
    return table.mask(table > 40) if metric == "temperature" else table


def _dust(table: DataFrame, metric: str, _: Path) -> DataFrame:
    """The two dust sensors of one unit should agree."""
    if metric != "pm25":
        return table
    twin = table[[name[:-2] if name.endswith("-b") else f"{name}-b" for name in table]].to_numpy()
    return table.mask(_widened((table - twin).abs() > np.maximum(5, 0.35 * (table + twin)), 12))


def _solar(table: DataFrame, _: str, __: Path) -> DataFrame:
    level = table.median(axis=1)
    return table.mask(_widened((table == 0).mul(level > 0.15 * level.max(), axis=0), 96))


def _roads(table: DataFrame, _: str, __: Path) -> DataFrame:
    """The publisher filled gaps with straight lines."""
    return table.mask(_widened((table.diff().diff().abs() < 0.021).rolling(3).sum() == 3, 12))


def _river(table: DataFrame, metric: str, folder: Path) -> DataFrame:
    """The technicians' corrected values, since a probe's small drifts and recalibrations are faults too."""
    labels = pd.read_csv(folder / "labels.csv.gz", parse_dates=["time"]).query("metric == @metric")
    corrected = (
        labels.groupby(["time", "source"]).corrected.last().unstack().reindex_like(table).fillna(table)
    )
    gross = (corrected - table).abs() > table[table.abs() < 1000].std().median()
    table = corrected.mask(_widened(gross | (corrected < -9000), 96))
    # Some dropouts and overflows were never corrected.
    level = table.median().median()
    table = table.mask(_widened((table > 10 * level) | ((table < level / 4) & (metric != "temperature")), 96))
    table.loc["2019-02-06":"2019-03-22", "Mendon"] = np.nan
    return table.drop(columns="FranklinBasin")


def _molene(table: DataFrame, _: str, __: Path) -> DataFrame:
    return table.drop(columns="85163001", errors="ignore")


def _lab(table: DataFrame, _: str, __: Path) -> DataFrame:
    """The batteries begin to fail in the second half of March."""
    return table.loc[:"2004-03-16"]


def _pass(table: DataFrame, _: str, folder: Path) -> DataFrame:
    day = pd.Timedelta(days=1)
    for fault in pd.read_csv(folder / "observed_faults.csv", parse_dates=["start", "end"]).itertuples():
        table.loc[
            fault.start - day : fault.end + day, table.columns if fault.source == "*" else fault.source
        ] = np.nan
    return table.mask(_widened(table.sub(table.median(axis=1), axis=0).abs() > 10, 30))


@dataclass(frozen=True)
class Site:
    folder: str
    step_seconds: int
    metrics: tuple[str, ...]
    # Blanks what may be faulty.
    clean: Callable[[DataFrame, str, Path], DataFrame] = lambda table, *_: table
    # Metrics whose sources switch on and off by themselves.
    switched: tuple[str, ...] = ()

    def load(self, data: Path) -> list[Recording]:
        rows = pd.read_csv(data / self.folder / "readings.csv.gz", dtype={"source": str})
        rows["time"] = pd.to_datetime(rows.time, format="ISO8601").dt.floor(f"{self.step_seconds}s")
        recordings = []
        for metric in self.metrics:
            table = rows[rows.metric == metric].groupby(["time", "source"]).value.last().unstack()
            table = self.clean(table, metric, data / self.folder)
            seconds, values = table.index.as_unit("s").asi8, table.to_numpy()
            low = 0 if np.nanmin(values) >= 0 and metric != "temperature" else -np.inf
            high = 100 if metric == "humidity" else np.inf
            whole = Recording(metric, seconds * SECOND_NS, values, metric not in self.switched, low, high)
            recordings.append(whole.cut(slice(None)))
        return recordings


SITES = (
    Site("house-stambruges", 600, ("temperature", "humidity"), _house),
    Site("office-keti", 120, ("temperature", "humidity", "co2", "illuminance"), _office, ("illuminance",)),
    Site("purpleair-troy", 600, ("pm25", "temperature", "humidity", "pressure"), _dust),
    Site("solar-plant1", 900, ("ac_power",), _solar),
    Site("roads-la", 300, ("speed",), _roads),
    Site("plugs-winter", 60, ("power",), switched=("power",)),
    Site("servers-cornell", 3600, ("temperature", "power"), switched=("temperature", "power")),
    Site("river-logan", 900, ("temperature", "conductance", "ph", "dissolved_oxygen"), _river),
    Site("molene", 3600, ("temperature", "humidity", "pressure_msl", "wind_speed"), _molene),
    Site("intel-lab", 31, ("temperature",), _lab),
    Site("sensorscope-stbernard", 120, ("temperature",), _pass),
)
# The groups of sites that are left out in turn, so that each is judged by a model that never saw it.
FOLDS = (
    ("house-stambruges", "roads-la", "molene", "servers-cornell"),
    ("office-keti", "solar-plant1", "sensorscope-stbernard", "river-logan"),
    ("purpleair-troy", "plugs-winter", "intel-lab"),
)


def left_out_model(folder: str) -> Path:
    """Where the model that was trained without a site is kept."""
    fold = next(number for number, folders in enumerate(FOLDS) if folder in folders)
    return Path(__file__).parents[1] / "build" / f"model-without-{fold}.npz"
