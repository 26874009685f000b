"""A pandas frame of each kind, with a liar, gaps, a row that cannot be read, and its rows shuffled."""

import functools

import numpy as np
import pandas as pd

from tests.support import fleets, labellers, raters

KINDS = ("readings", "items", "ratings")


def _readings():
    table = fleets.honest(rounds=400, sources=8)
    table[300:, 2] += 6
    batch = fleets.readings(table)
    frame = pd.DataFrame(
        {"time": batch.time_ns, "source": batch.source, "metric": "temp", "value": batch.value}
    )
    frame.loc[[40, 900], "value"] = np.nan
    return frame


def _items():
    world = labellers.world(1200, sources=6)
    batch = world.flip((world.source == 2) & (world.position > 500)).items()
    frame = pd.DataFrame({"time": batch.time_ns, "source": batch.source, "label": batch.label})
    frame = frame.join(pd.DataFrame(batch.features).round(3))
    frame["colour"] = np.array(["red", "green", None])[world.position % 3]
    frame.loc[[40, 900], "label"] = None
    frame.loc[41, "x0"] = np.nan
    return frame


def _ratings():
    batch = raters.batch(raters.community(users=120) + raters.fakes(raters.POOR, 5))
    frame = pd.DataFrame(
        {"time": batch.time_ns, "user": batch.user, "item": batch.item, "rating": batch.rating}
    )
    frame.loc[[40, 900], "rating"] = np.nan
    return frame


@functools.cache
def _shuffled(kind):
    frame = {"readings": _readings, "items": _items, "ratings": _ratings}[kind]()
    frame["time"] = pd.to_datetime(frame["time"] // 10**6 % 10**12 + 10**12, unit="ms", utc=True)
    frame.iloc[7, 1] = None
    return frame.sample(frac=1, random_state=0)


def shuffled(kind):
    return _shuffled(kind).copy()
