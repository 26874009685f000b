"""Sources that left their peers at the same time, the same way and about as far, are one group."""

import numpy as np

from sentinel.records import Floats, Rows, State
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.state import COLLUDING, DEPARTURE, DRIFT, ISOLATION, OFFSET, QUORUM

# A step of this many usual jumps.
_ABRUPT = 3.5


def _mark(fleet: Fleet, rows: Rows, onsets: Rows, reach: Floats, sizes: Floats) -> None:
    """Find runs of onsets that are too close for chance, and keep the members of like size."""
    order = np.argsort(onsets, kind="stable")
    rows, onsets, reach, sizes = rows[order], onsets[order], reach[order], sizes[order]
    ends = np.searchsorted(onsets, onsets + 2 * reach, side="right")
    counts = ends - np.arange(len(rows))
    span = max(int(fleet.state["tick"]) - int(onsets[0]), 1)
    by_chance = (len(rows) - counts) * (2 * reach + 1) / span
    done = 0
    for first in np.flatnonzero(counts >= QUORUM + np.floor(4 * by_chance)):
        if first < done:
            continue
        # A straggler that merely came just before the crowd must not cut it in two.
        start = first + int(np.argmax(counts[first : ends[first]]))
        done = ends[start]
        ratio = sizes[start:done] / np.median(sizes[start:done])
        members = rows[start:done][(ratio > 0.5) & (ratio < 2)]
        if len(members) >= QUORUM:
            known = fleet.sensors["group"][members].max()
            fleet.sensors["group"][members] = known or (fleet.state["tick"] << 24) + members[0]


def find_colluders(fleet: Fleet) -> None:
    sensors = fleet.present
    trust = fleet.table.trust[: len(sensors)]
    shifted = (sensors["shape"] == OFFSET) | (sensors["shape"] == DRIFT)
    departed = shifted & (sensors["evidence"][:, DEPARTURE] >= 0.5)
    isolated = (sensors["apart"] == OFFSET) & (sensors["evidence"][:, ISOLATION] >= 0.5) & ~departed
    for chosen, onset, size in ((departed, "onset_tick", "smooth"), (isolated, "born_tick", "deviation")):
        for side in (1, -1):
            rows = np.flatnonzero(chosen & (side * sensors[size] > 0))
            if len(rows) >= QUORUM:
                onsets = sensors[onset][rows]
                # A step dates a fault to the tick. A gradual start is known only roughly.
                gradual = (sensors["surprise"][rows] < _ABRUPT) & (onset == "onset_tick")
                reach = 2 + gradual * 0.25 * (fleet.state["tick"] - onsets)
                _mark(fleet, rows, onsets, reach, sensors[size][rows])
    # The checks name the fault from the next tick on, which would be too late for this tick's events.
    plain = (trust["reason"] == OFFSET) | (trust["reason"] == DRIFT)
    trust["reason"][plain & (sensors["group"] != 0) & (trust["standing"] == State.QUARANTINED)] = COLLUDING
