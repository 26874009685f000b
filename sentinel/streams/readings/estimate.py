"""A fleet's clean mean and deviation, and the histogram that they are drawn from. It changes nothing."""

from collections.abc import Collection, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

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
# An estimate takes milliseconds and a look holds up the daemon, so one look makes at most this many.
_MOST_RENEWED, _MOST_NEW = 20, 200


def _present_level(fleet: Fleet) -> float:
    """The level is that of the middle of the last whole tick, so it is carried on to the latest reading."""
    state = fleet.state
    ticks = min(float(state.clock_ns - state.level_ns) / max(float(state.window_ns), 1.0), 2.0)
    return float(state.crowding.steady_level + state.crowding.steady_gain * state.crowding.slope * ticks)


def _found_share(fleet: Fleet) -> float:
    """The share of votes found to be corrupt. `corrupt_share` is that only where it exceeds the setting."""
    crowding = fleet.state.crowding
    if crowding.corrupt_share > crowding.corrupt_bound:
        return float(crowding.corrupt_share)
    return float(crowding.convicted_outside + crowding.convicted_inside)


def _relative_estimate(fleet: Fleet, confidence: float) -> dict[str, Any] | None:
    """The batch estimate while its assumption holds, and else the robust one. Its mean is from the level."""
    state = fleet.state
    total = min(int(state.crowding.pooled), POOL)
    votes = state.crowding.pool[:total][state.crowding.withheld[:total] == 0]
    if len(votes) < BATCH_SIZE:
        return None
    corrupt = round(float(max(state.crowding.corrupt_share, state.crowding.corrupt_bound)) * total)
    chance = clean_batch_chance(total, corrupt)
    needed = batches_needed(chance, confidence)
    if needed is None:
        estimate = robust_estimate(votes)
    else:
        estimate = batch_estimate(votes, min(max(needed, _FEWEST_BATCHES), _MOST_BATCHES), int(state.tick))
    return {
        "mean": estimate.mean,
        "deviation": estimate.deviation,
        "method": "robust" if needed is None else "batches",
        "assumption_holds": needed is not None,
        "votes": total,
        "corrupt_votes": corrupt,
        "found_corrupt_votes": round(_found_share(fleet) * total),
        "tolerated_votes": tolerated_corruption(total),
        "clean_batch_chance": chance,
        "batches_needed": needed,
    }


class Estimates:
    """Fleets' clean estimates. A stream with very many fleets renews them in turn, the oldest first.

    They are kept relative to the level, so that even an old one follows the day.
    """

    def __init__(self, confidence: float) -> None:
        self._confidence = confidence
        # For each fleet: the look that made it, the fleet's tick then, and the estimate.
        self._kept: WeakKeyDictionary[Fleet, tuple[int, int, dict[str, Any] | None]] = WeakKeyDictionary()
        self._looks = 0

    def of(self, fleets: Collection[Fleet]) -> Iterator[tuple[Fleet, dict[str, Any] | None]]:
        """Each fleet with its estimate, which is None until it has enough votes."""
        self._looks += 1
        new = [fleet for fleet in fleets if fleet not in self._kept]
        stale = [fleet for fleet, (_, tick, _) in self._kept.items() if tick != fleet.state.tick]
        stale.sort(key=lambda fleet: self._kept[fleet][0])
        for fleet in new[:_MOST_NEW] + stale[:_MOST_RENEWED]:
            self._kept[fleet] = (
                self._looks,
                int(fleet.state.tick),
                _relative_estimate(fleet, self._confidence),
            )
        for fleet in fleets:
            estimate = self._kept[fleet][2] if fleet in self._kept else None
            if estimate:
                mean, period = _present_level(fleet) + estimate["mean"], float(fleet.state.bounds.period)
                estimate = {**estimate, "mean": mean % period if period else mean}
            yield fleet, estimate


def _edge(fleet: Fleet, index: int) -> float:
    return float(
        fleet.state.context.level + fleet.state.crowding.origin + index * fleet.state.crowding.bin_width
    )


def histogram(fleet: Fleet) -> dict[str, Any] | None:
    """The share of recent votes in each bin, placed at the fleet's present level. The end bins are open."""
    counts = fleet.state.crowding.bins
    if not counts.any():
        return None
    return {
        "low": _edge(fleet, 0),
        "bin_width": float(fleet.state.crowding.bin_width),
        "shares": (counts / counts.sum()).round(6).tolist(),
        "overfull": np.flatnonzero(fleet.state.crowding.excess).tolist(),
    }


def _overfull_runs(fleet: Fleet) -> list[tuple[int, int, NDArray[np.intp]]]:
    """The start and end of each run of overfull bins, and the rows that fill it, the steadiest first."""
    excess = fleet.state.crowding.excess
    runs = np.flatnonzero(np.diff(excess > 0, prepend=False, append=False)).reshape(-1, 2)
    if not len(runs):
        return []
    sources = fleet.present
    seen = sources["seen"]
    places = (
        (seen["place"] + seen["settled"] - fleet.state.crowding.origin) / fleet.state.crowding.bin_width
    ).clip(0, BINS - 1)
    arrived = ~seen["believed"] & (excess[places.astype(int)] > 0)
    fillers = np.flatnonzero(arrived | (sources["dwell"] > FILLS))
    fillers = fillers[np.argsort(-sources["dwell"][fillers], kind="stable")]
    nearest = np.abs(places[fillers, None] - runs.mean(axis=1)).argmin(axis=1)
    return [(start, end, fillers[nearest == index]) for index, (start, end) in enumerate(runs.tolist())]


def bin_groups(fleet: Fleet) -> dict[str, NDArray[np.intp]]:
    return {_bin_group(index): rows for index, (_, _, rows) in enumerate(_overfull_runs(fleet))}


def _bin_group(index: int) -> str:
    return f"bin:{index + 1}"


def overfull_bins(fleet: Fleet) -> list[dict[str, Any]]:
    return [
        {
            "low": _edge(fleet, start),
            "high": _edge(fleet, end),
            "excess_share": float(fleet.state.crowding.excess[start:end].sum()),
            "source_count": len(rows),
            "sources": [fleet.table.names[row] for row in rows[:_LISTED_SOURCES]],
            "group": _bin_group(index),
        }
        for index, (start, end, rows) in enumerate(_overfull_runs(fleet))
    ]
