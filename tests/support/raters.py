"""A small community of film raters, and things that happen to it. A row is (hour, user, item, rating)."""

import numpy as np

from sentinel.config.ratings import RatingsSettings
from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import HOUR_NS, STATE_NAMES, Ratings

FILMS, HOURS = 120, 1000
POOR, GOOD = "film-30", "film-31"
QUALITY = np.random.default_rng(0).normal(3.4, 0.5, FILMS)
QUALITY[30], QUALITY[31] = 2.4, 4.2


def stars(opinions):
    return np.clip(np.round(opinions), 1, 5)


def community(users=300, seed=1):
    """People of two tastes, each with a habit, who join early and go on rating what suits them."""
    rng, rows = np.random.default_rng(seed), []
    genre = np.where(np.arange(FILMS) % 2, 1, -1)
    for user in range(users):
        taste = 1 if user % 2 else -1
        chances = (2 + genre * taste) / (np.arange(FILMS) + 15)
        films = rng.choice(FILMS, 25, replace=False, p=chances / chances.sum())
        marks = stars(
            QUALITY[films] + 0.5 * taste * genre[films] + rng.normal(0, 0.4) + rng.normal(0, 0.5, 25)
        )
        hours = rng.uniform(HOURS * rng.random() ** 3, HOURS, 25)
        rows += [
            (hour, f"user-{user}", f"film-{film}", mark)
            for hour, film, mark in zip(hours, films, marks, strict=True)
        ]
    return rows


def fakes(item, vote, hours=(700, 710), count=25, fillers=15, name="fake"):
    """Each rates `item` and some random films around their means, within an hour of signing up."""
    rng, rows = np.random.default_rng(2), []
    others = [film for film in range(FILMS) if f"film-{film}" not in (POOR, GOOD)]
    for number, start in enumerate(np.sort(rng.uniform(*hours, count))):
        rated = [
            (f"film-{film}", stars(rng.normal(QUALITY[film], 0.8)))
            for film in rng.choice(others, fillers, False)
        ]
        rows += [(start + rng.random(), f"{name}-{number}", *pair) for pair in [(item, vote), *rated]]
    return rows


def batch(rows, timed=True):
    rows = sorted(rows, key=lambda row: row[0])
    times = np.array([round(row[0] * HOUR_NS) for row in rows], np.int64)
    values = np.array([row[3] for row in rows], float)
    return Ratings(times, [row[1] for row in rows], [row[2] for row in rows], values, timed)


def engine(ratings=None, **settings):
    return Engine(StreamSettings(kind="ratings", ratings=RatingsSettings(**ratings or {}), **settings))


def run(rows, timed=True, **settings):
    judging = engine(**settings)
    return judging, judging.process(batch(rows, timed))


def predict(judging, item, users=range(40)):
    return judging.process(batch([(0, f"user-{user}", item, np.nan) for user in users])).predicted


def state(judging, user):
    table = judging.judge.table
    return STATE_NAMES[table.trust[table.rows[user]]["state"]]


def ever_quarantined(judged):
    return {event.source for event in judged.events if event.details.get("state") == "quarantined"}


def first_reason(judged):
    """Why the first rater was quarantined. Its item may be seen to be under attack only afterwards."""
    return next(
        event.details["reason"] for event in judged.events if event.details.get("state") == "quarantined"
    )


def attacks(events, kind="attack"):
    return [event.details for event in events if event.kind == kind]


def reasons(judging, judged):
    return [judging.reasons[reason] for reason in judged.reason]


def measured(judging):
    return {(each.name, *each.labels.values()): each.value for each in judging.judge.measures()}
