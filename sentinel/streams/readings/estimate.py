"""A fleet's clean mean and deviation, and the histogram that they are drawn from. It changes nothing."""

from typing import Any

import numpy as np

from sentinel.stats.clean_batch import (
    BATCH_SIZE,
    batch_estimate,
    batches_needed,
    clean_batch_chance,
    robust_estimate,
    tolerated_corruption,
)
from sentinel.streams.readings.crowding import FILLS
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.state import BINS, POOL

# The count that is needed grows without limit as the clean chance nears one half, and it says only
# how many make a clean majority sure. The median of too few is also noisy.
_FEWEST_BATCHES, _MOST_BATCHES = 401, 2001
_LISTED_SOURCES = 100


def _present_level(fleet: Fleet) -> float:
    """The level is that of the middle of the last whole tick, so it is carried on to the latest reading."""
    state = fleet.state
    ticks = min(float(state["clock_ns"] - state["level_ns"]) / max(float(state["window_ns"]), 1.0), 2.0)
    return float(state["steady_level"] + state["steady_gain"] * state["slope"] * ticks)


def clean_estimate(fleet: Fleet, confidence: float) -> dict[str, Any] | None:
    """The batch estimate while its assumption holds, and else the robust one. None until there are votes."""
    state = fleet.state
    total = min(int(state["pooled"]), POOL)
    votes = state["pool"][:total][state["withheld"][:total] == 0]
    if len(votes) < BATCH_SIZE:
        return None
    corrupt = round(float(max(state["corrupt_share"], state["corrupt_bound"])) * total)
    chance = clean_batch_chance(total, corrupt)
    needed = batches_needed(chance, confidence)
    if needed is None:
        estimate = robust_estimate(votes)
    else:
        estimate = batch_estimate(votes, min(max(needed, _FEWEST_BATCHES), _MOST_BATCHES), int(state["tick"]))
    mean = _present_level(fleet) + estimate.mean
    return {
        "mean": mean % float(state["period"]) if state["period"] else mean,
        "deviation": estimate.deviation,
        "method": "robust" if needed is None else "batches",
        "assumption_holds": needed is not None,
        "votes": total,
        "corrupt_votes": corrupt,
        "tolerated_votes": tolerated_corruption(total),
        "clean_batch_chance": chance,
        "batches_needed": needed,
    }


def _edge(fleet: Fleet, index: int) -> float:
    return float(fleet.state["level"] + fleet.state["bin_origin"] + index * fleet.state["bin_width"])


def histogram(fleet: Fleet) -> dict[str, Any] | None:
    """The share of recent votes in each bin, placed at the fleet's present level. The end bins are open."""
    counts = fleet.state["bins"]
    if not counts.any():
        return None
    return {
        "low": _edge(fleet, 0),
        "bin_width": float(fleet.state["bin_width"]),
        "shares": (counts / counts.sum()).round(6).tolist(),
        "overfull": np.flatnonzero(fleet.state["excess"]).tolist(),
    }


def overfull_bins(fleet: Fleet) -> list[dict[str, Any]]:
    """Each run of overfull bins, with the sources that fill it, the steadiest first."""
    excess = fleet.state["excess"]
    runs = np.flatnonzero(np.diff(excess > 0, prepend=False, append=False)).reshape(-1, 2)
    if not len(runs):
        return []
    sensors = fleet.present
    places = ((sensors["settled"] - fleet.state["bin_origin"]) / fleet.state["bin_width"]).clip(0, BINS - 1)
    arrived = sensors["doubted"] & (excess[places.astype(int)] > 0)
    fillers = np.flatnonzero(arrived | (sensors["dwell"] > FILLS))
    fillers = fillers[np.argsort(-sensors["dwell"][fillers], kind="stable")]
    nearest = np.abs(places[fillers, None] - runs.mean(axis=1)).argmin(axis=1)
    return [
        {
            "low": _edge(fleet, start),
            "high": _edge(fleet, end),
            "excess_share": float(excess[start:end].sum()),
            "source_count": int((nearest == index).sum()),
            "sources": [fleet.table.names[row] for row in fillers[nearest == index][:_LISTED_SOURCES]],
        }
        for index, (start, end) in enumerate(runs)
    ]
