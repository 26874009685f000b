"""What hindsight and corrected values gain: `python -m benchmarks.hindsight`.

Readings get the faults of `benchmarks.peers`, and each site is judged by a model that was trained without it.
Ratings get the attacks of `benchmarks.ratings`, and go through `sentinel replay --clean`.
"""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.ratings import PACES, PROFILES, SETS, dense_core, fakes
from benchmarks.real_fleets import HONEST, Case, as_grid, cases, data_folder, left_out_engine, thinned
from sentinel.cli import main as sentinel
from sentinel.records import Episode, Readings, Verdict
from training.sites import SITES

_COLUMNS = ("verdict", "reason", "state", "certainty", "corrected", "uncertainty", "correction", "comparison")


def judged_twice(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """The grid's readings in order, as they were judged live and in hindsight."""
    values = case.grid.to_numpy()
    steps, columns = np.nonzero(~np.isnan(values))
    time_ns, names = case.grid.index.as_unit("ns").asi8[steps], list(case.grid.columns[columns])
    engine = left_out_engine(case.site)
    judged = engine.process(Readings(time_ns, names, [case.metric] * len(steps), values[steps, columns]))
    fields = {"time_ns": time_ns, "value": values[steps, columns]}
    fields |= {name: getattr(judged, name) for name in _COLUMNS}
    live = np.asarray(np.rec.fromarrays(fields.values(), names=list(fields)))
    revised = live.copy()
    for column, name in enumerate(case.grid.columns):
        own = revised[columns == column]
        engine.judge.look_back(own, [], Episode(case.metric, name, name, "", 0, None, None, None, ""))
        revised[columns == column] = own
    return live, revised


def scores(records: np.ndarray, truth: np.ndarray, true: np.ndarray) -> dict[str, float]:
    bad, faulty = records["verdict"] == Verdict.BAD, truth >= 0
    missed = np.abs(np.where(np.isnan(records["corrected"]), records["value"], records["corrected"]) - true)
    errors = {"caught": bad, "after": missed, "before": np.abs(records["value"] - true)}
    by_fault = pd.DataFrame(errors)[faulty].groupby(truth[faulty]).mean()
    estimated = faulty & (records["correction"] > 0)
    return {
        "caught": by_fault.caught.mean(),
        "false": bad[truth == HONEST].mean(),
        "error left": by_fault.after.sum() / by_fault.before.sum(),
        "within two uncertainties": pd.Series(missed <= 2 * records["uncertainty"])[estimated].mean(),
    }


def readings(data: Path) -> Iterator[dict[str, object]]:
    for site in SITES:
        for recording in (thinned(each) for each in site.load(data) if each.comparable):
            true = as_grid(recording).to_numpy()
            for case in cases(site.folder, recording, seed=1):
                heard = case.grid.notna().to_numpy()
                for way, records in zip(("live", "hindsight"), judged_twice(case), strict=True):
                    yield {"way": way, **scores(records, case.truth[heard], true[heard])}


def ratings(data: Path, folder: Path) -> Iterator[dict[str, float]]:
    given, clean, episodes = (str(folder / f"{name}.csv") for name in ("given", "clean", "episodes"))
    for name in SETS:
        real, random = dense_core(data / name / "ratings.csv.gz"), np.random.default_rng(1)
        early = real.head(len(real) // 2).groupby("item").rating.agg(["mean", "size"])
        little_known = early[early["size"].between(10, 40) & (early["mean"] < real.rating.mean())].index
        for profile, pace in product(PROFILES, PACES):
            attack = fakes(real, random.choice(little_known), True, profile, pace, random)
            table = pd.concat([real, attack]).sort_values("time", kind="stable")
            table.to_csv(given, index=False)
            sentinel(["replay", given, "-q", "--clean", clean, "--episodes", episodes], standalone_mode=False)
            kept, named = pd.read_csv(clean).user, np.intersect1d(pd.read_csv(episodes).source, attack.user)
            yield {
                "fakes named": len(named) / attack.user.nunique(),
                "their rows kept": kept.isin(named).sum() / attack.user.isin(named).sum()
                if len(named)
                else np.nan,
                "honest rows kept": (~kept.isin(attack.user)).sum() / len(real),
            }


def main() -> None:
    data = data_folder()
    print(
        (100 * pd.DataFrame(readings(data)).groupby("way", sort=False).mean()).round(2).to_string(),
        end="\n\n",
    )
    with tempfile.TemporaryDirectory() as folder:
        table = 100 * pd.DataFrame(ratings(data, Path(folder)))
    print(table.agg(["mean", "min", "max"]).round(2).to_string())


if __name__ == "__main__":
    main()
