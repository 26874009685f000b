"""Push and nuke attacks on two real rating sets, against Sentinel and against an undefended k-NN.

    SENTINEL_DATA=FOLDER python -m benchmarks.ratings

Each attack adds 3% more raters, who vote on one little-known film and pad their profiles with fillers.
All figures are in percent:

    shift    how far the film's prediction for honest raters moves, as a share of the scale
    named    fakes that are quarantined
    false    honest ratings that are marked bad
    accused  honest raters that are ever quarantined
    rmse     error on the second half's ratings, each predicted before it is learned, as a share of the scale
"""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import Judged, Ratings, State, Verdict

SETS = ("movietweetings", "movielens-small")
# Whether fillers are chosen by popularity, and rated around their own means; then the vote's reach.
PROFILES = {"random": (0, 0, 1.0), "average": (0, 1, 1.0), "bandwagon": (1, 1, 1.0), "veiled": (1, 1, 0.75)}
# Where in the stream the fakes sign up. Up to ONSET, all attacks share one run.
ONSET = 0.6
PACES = {"burst": (0.75, 0.76), "slow": (ONSET, 0.98)}
LEAST_RATINGS, NEIGHBOURS = 10, 20


class Undefended:
    """Resnick's user-based k-NN, with the cosine of ratings centred on each user's mean."""

    def __init__(self, table: pd.DataFrame, shape: tuple[int, int]) -> None:
        self.ratings, self.usual = np.full(shape, np.nan, np.float32), table.rating.mean()
        self.learn(table)

    def learn(self, table: pd.DataFrame) -> None:
        self.ratings[table.user, table["item"]] = table.rating

    def predict(self, user: int, item: int) -> float:
        known = ~np.isnan(self.ratings[user])
        others = self.ratings[~np.isnan(self.ratings[:, item])]
        if not known.any() or not len(others):
            return float(np.mean(others[:, item]) if len(others) else self.usual)
        own = self.ratings[user, known]
        centred = np.nan_to_num(others - np.nanmean(others, axis=1, keepdims=True))
        lengths = np.linalg.norm(centred, axis=1) * np.linalg.norm(own - own.mean())
        alike = np.maximum(centred[:, known] @ (own - own.mean()) / (lengths + 1e-9), 0)
        nearest = np.argsort(-alike)[:NEIGHBOURS]
        return float(own.mean() + alike[nearest] @ centred[nearest, item] / (alike[nearest].sum() + 1e-9))


def dense_core(path: Path) -> pd.DataFrame:
    """The users and films that have enough ratings with one another, numbered from 0."""
    table = pd.read_csv(path)
    while not (
        enough := (table.user.map(table.user.value_counts()) >= LEAST_RATINGS)
        & (table["item"].map(table["item"].value_counts()) >= LEAST_RATINGS)
    ).all():
        table = table[enough]
    numbers = {name: pd.factorize(table[name])[0] for name in ("user", "item")}
    return pd.DataFrame(
        {
            "time": pd.to_datetime(table.time).dt.as_unit("ns").astype("int64").to_numpy(),
            **numbers,
            "rating": table.rating.to_numpy(float),
        }
    )


def fakes(
    real: pd.DataFrame, target: int, push: bool, profile: str, pace: str, rng: np.random.Generator
) -> pd.DataFrame:
    """Each fake takes the size and rhythm of a real rater's first hundred ratings."""
    by_popularity, by_item, reach = PROFILES[profile]
    steps, users, parts = np.unique(real.rating), real.user.nunique(), []
    middle, end = (steps[0] + steps[-1]) / 2, steps[-1 if push else 0]
    for number in range(round(0.03 * users)):
        past = real.head(int(len(real) * rng.uniform(*PACES[pace])))
        rhythm = real.time[real.user == rng.integers(users)].to_numpy()[:100]
        films = past[past["item"] != target].groupby("item").rating.agg(["mean", "size"])
        chances = films["size"] ** by_popularity
        fillers = films.loc[
            rng.choice(films.index, len(rhythm) - 1, replace=False, p=chances / chances.sum())
        ]
        opinions = (fillers["mean"] if by_item else real.rating.mean()) + rng.normal(
            0, 0.8 * real.rating.std(), len(fillers)
        )
        vote = middle + (end - middle) * rng.uniform(2 * reach - 1, 1)
        marks = steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, [vote, *opinions])]
        waits = rhythm - rhythm[0] if pace == "slow" else np.arange(len(rhythm)) * 60 * 10**9
        room = real.time.iloc[-1] - past.time.iloc[-1]
        times = past.time.iloc[-1] + 1 + (rng.permutation(waits) * min(room / (waits[-1] + 1), 1)).astype(int)
        parts.append(
            pd.DataFrame(
                {"time": times, "user": users + number, "item": [target, *fillers.index], "rating": marks}
            )
        )
    return pd.concat(parts)


def judge(engine: Engine, table: pd.DataFrame) -> Judged:
    users, items = (table[name].astype(str).tolist() for name in ("user", "item"))
    return engine.process(Ratings(table.time.to_numpy(), users, items, table.rating.to_numpy(float)))


def clean_errors(real: pd.DataFrame, predicted: np.ndarray, shape: tuple[int, int]) -> tuple[float, float]:
    """Sentinel's and the undefended k-NN's, on every twentieth rating of the second half."""
    plain, misses = Undefended(real.head(len(real) // 2), shape), []
    for row in range(len(real) // 2, len(real), 20):
        theirs = np.clip(
            plain.predict(real.user[row], real["item"][row]), real.rating.min(), real.rating.max()
        )
        misses.append(np.array([predicted[row], theirs]) - real.rating[row])
        plain.learn(real.iloc[row : row + 20])
    return tuple(np.sqrt(np.mean(np.square(misses), axis=0)))


def scores(real: pd.DataFrame, seed: int) -> Iterator[dict[str, object]]:
    rng, users, width = np.random.default_rng(seed), real.user.nunique(), np.ptp(real.rating)
    shape, onset = (round(1.04 * users), real["item"].nunique()), int(len(real) * ONSET)
    clean = Engine(StreamSettings(kind="ratings"))
    before = judge(clean, real.head(onset))
    at_onset = clean.save()
    after = judge(clean, real.iloc[onset:])

    def harm(later: pd.DataFrame, judged: Judged) -> dict[str, float]:
        user = np.r_[real.user[:onset], later.user]
        quarantined = np.unique(user[np.r_[before.state, judged.state] == State.QUARANTINED])
        events = [event for event in before.events + judged.events if event.kind == "source"]
        quarantined = np.union1d(
            quarantined, [int(event.source) for event in events if event.details["state"] == "quarantined"]
        )
        bad = np.r_[before.verdict, judged.verdict] == Verdict.BAD
        named = (
            {"named": (quarantined >= users).sum() / (user.max() + 1 - users)} if user.max() >= users else {}
        )
        return {**named, "false": bad[user < users].mean(), "accused": (quarantined < users).sum() / users}

    ours, theirs = clean_errors(real, np.r_[before.predicted, after.predicted], shape)
    yield {
        "attack": "none",
        "rmse": ours / width,
        "undefended rmse": theirs / width,
        **harm(real.iloc[onset:], after),
    }
    films = real.head(onset).groupby("item").rating.agg(["mean", "size"])
    films = films[films["size"].between(LEAST_RATINGS, 50)]
    for profile, pace, push in itertools.product(PROFILES, PACES, (True, False)):
        target = rng.choice(films.index[(films["mean"] < real.rating.mean()) == push])
        later = pd.concat([real.iloc[onset:], fakes(real, target, push, profile, pace, rng)]).sort_values(
            "time", kind="stable"
        )
        engine = Engine(clean.settings)
        engine.load(at_onset)
        found = harm(later, judge(engine, later))
        askers = rng.choice(np.setdiff1d(real.user, real.user[real["item"] == target]), 100, replace=False)
        queries = pd.DataFrame({"time": 0, "user": askers, "item": target, "rating": np.nan})
        shift = np.mean(judge(engine, queries).predicted - judge(clean, queries).predicted)
        plains = Undefended(real, shape), Undefended(pd.concat([real, later]), shape)
        plain_shift = np.diff(
            [np.mean([plain.predict(user, target) for user in askers]) for plain in plains]
        )[0]
        yield {
            "attack": f"{profile}, {pace}",
            "shift": abs(shift) / width,
            "undefended shift": abs(plain_shift) / width,
            **found,
        }


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=1)
def main(seeds: int) -> None:
    paths = [Path(os.environ.get("SENTINEL_DATA", ""), name, "ratings.csv.gz") for name in SETS]
    if not all(path.exists() for path in paths):
        click.echo(f"Skipped: SENTINEL_DATA does not name a folder that holds {' and '.join(SETS)}.")
        return
    rows = [
        row for real in map(dense_core, paths) for seed in range(1, seeds + 1) for row in scores(real, seed)
    ]
    table = 100 * pd.DataFrame(rows).groupby("attack", sort=False).mean()
    table.loc["all attacks"] = table.drop("none").mean()
    click.echo(table.round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()
