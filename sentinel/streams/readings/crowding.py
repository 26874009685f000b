"""The fleet's histogram of votes, its overfull bins, and the sources that fill them.

A few liars can hide in a bin's honest count. So the votes of sources that have left their places
have a histogram of their own too, where it takes only a few in one bin to be beyond chance.
"""

import math

from sentinel.records import Floats, Rows, State
from sentinel.stats.compiled import inner
from sentinel.stats.histogram import find_overfull
from sentinel.stats.order import Q90_SIZE, sort
from sentinel.streams.readings.conditions import set_condition
from sentinel.streams.readings.evidence import add_evidence, patience
from sentinel.streams.readings.state import (
    BINS,
    BROKEN,
    CROWDING,
    OVERFULL,
    POOL,
    QUORUM,
    FleetState,
    Sensor,
)
from sentinel.trust.machine import SUSPECT_AT, Trust

# A source fills a bin when more than this share of its recent votes fall there.
FILLS = 0.5

_BINS_PER_DEVIATION = 16
# At each census the histogram forgets towards this many votes, so a large fleet's is the most recent.
_REMEMBERED_VOTES = 3000
_RISK = 1e-3
# Its multiples spread evenly over the unit interval.
_GOLDEN = (math.sqrt(5) - 1) / 2
# In a smaller fleet, a few honest sources that happen to agree are a crowd.
_LEAST_SOURCES = 20
# The fleet's alert outlasts the last overfull bin by this many censuses.
_LINGERING = 8


@inner
def _bin_of(fleet: FleetState, sensor: Sensor) -> int:
    # The level moves within a tick, which would smear a narrow bin over its neighbours.
    after_middle_ns = sensor["taken_ns"] - fleet["level_ns"]
    phase = min(max(after_middle_ns / max(fleet["window_ns"], 1.0), -1.0), 1.0)
    place = (sensor["deviation"] - fleet["slope"] * phase - fleet["bin_origin"]) / fleet["bin_width"]
    return int(min(max(place, 0.0), BINS - 1.0))


@inner
def _count_vote(fleet: FleetState, sensor: Sensor, trust: Trust) -> bool:
    """Add a vote to the histograms. Say whether estimates should do without it."""
    crowded = False
    if fleet["bin_width"] > 0 and not sensor["at_bound"]:
        place = _bin_of(fleet, sensor)
        fleet["bins"][place] += sensor["voice"]
        fleet["strays"][place] += sensor["voice"] and sensor["doubted"]
        # Long enough for an honest source to wander through a bin and out again.
        memory = patience(fleet)
        sensor["dwell"] += ((fleet["excess"][place] > 0) - sensor["dwell"]) / memory
        if sensor["dwell"] > FILLS or sensor["evidence"][CROWDING] > 0:
            add_evidence(sensor, CROWDING, (1 if sensor["dwell"] > fleet["damning_dwell"] else -1) / memory)
        if fleet["excess"][place] > 0:
            # Withholding the bin's honest share too would bias the estimate, so only the excess goes.
            others = fleet["bins"][place] - fleet["strays"][place]
            unexplained = fleet["excess"][place] * fleet["binned"] - fleet["strays"][place]
            crowded = (fleet["pooled"] * _GOLDEN) % 1.0 * others < unexplained
        fleet["binned"] += sensor["voice"]
    return bool(crowded or sensor["doubted"] or sensor["outlying"] or trust["suspicion"] >= SUSPECT_AT)


@inner
def count_votes(fleet: FleetState, sensors: Rows, trust: Rows, voters: Rows) -> None:
    """Add the tick's votes to the histogram, and to the pool that estimates are drawn from."""
    outside, inside, seen, every = 0, 0, 0, fleet["voiced"] // POOL + 1
    for index in range(fleet["voters"]):
        sensor, own = sensors[voters[index]], trust[voters[index]]
        convicted = own["standing"] == State.QUARANTINED.value
        withheld = _count_vote(fleet, sensor, own) or convicted
        if sensor["voice"]:
            seen += 1
            inside += convicted and sensor["dwell"] > 0.1
            outside += convicted and sensor["dwell"] <= 0.1
            if seen % every == 0:
                fleet["pool"][fleet["pooled"] % POOL] = sensor["deviation"]
                fleet["withheld"][fleet["pooled"] % POOL] = withheld
                fleet["pooled"] += 1
    fleet["rounds"] += 1
    if seen:
        fleet["convicted"][0] += 0.1 * (outside / seen - fleet["convicted"][0])
        fleet["convicted"][1] += 0.1 * (inside / seen - fleet["convicted"][1])


@inner
def _forget(fleet: FleetState, kept: float) -> None:
    fleet["rounds"] *= kept
    fleet["binned"] *= kept
    for index in range(BINS):
        fleet["bins"][index] *= kept
        fleet["strays"][index] *= kept


@inner
def _fit_bins(fleet: FleetState, values: Floats) -> tuple[float, float]:
    """Start the histogram again if its bins no longer suit the votes. Return their centre and deviation."""
    count = 0
    for index in range(0, min(fleet["pooled"], POOL), POOL // len(values) + 1):
        if not fleet["withheld"][index]:
            values[count] = fleet["pool"][index]
            count += 1
    if count < QUORUM:
        return 0.0, 0.0
    sort(values, count)
    centre, deviation = values[count // 2], (values[3 * count // 4] - values[count // 4]) / 1.349
    # The densest three tenths set the bins, so that a far second mode does not widen them.
    part, densest = 3 * count // 10, math.inf
    for index in range(count - part):
        densest = min(densest, (values[index + part] - values[index]) / 0.72)
    fleet["mode_width"] = densest
    width = max(densest / _BINS_PER_DEVIATION, fleet["resolution"], 1e-12)
    off_centre = abs(centre - fleet["bin_origin"] - fleet["bin_width"] * BINS / 2)
    if not 0.6 < fleet["bin_width"] / width < 1.6 or off_centre > fleet["bin_width"] * BINS / 8:
        fleet["bin_width"], fleet["bin_origin"] = width, centre - width * BINS / 2
        _forget(fleet, 0.0)
    return centre, deviation


@inner
def _test_bins(fleet: FleetState, counts: Floats, centre: float, deviation: float, values: Floats) -> None:
    """Add the excess of one histogram's overfull bins, in votes a round, to the fleet's."""
    total = 0.0
    for index in range(BINS):
        total += counts[index]
    sources = total / fleet["rounds"]
    if sources < QUORUM:
        return
    shares, excess = values[:BINS], values[BINS : 2 * BINS]
    for index in range(BINS):
        shares[index] = counts[index] / total
    # A source that keeps its place casts the same vote again and again, which is one trial, not many.
    # Only noise that is fresh at each tick makes a new one.
    fresh = 0.0 if fleet["excursion_ticks"] > 8 else min(0.5 * (fleet["rough"] / deviation) ** 2, 1.0)
    trials = sources / min(1 - fresh + 1 / fleet["rounds"], 1.0)
    risk = _RISK * (100.0 if fleet["conditions"][OVERFULL] else 1.0)
    mean = (centre - fleet["bin_origin"]) / fleet["bin_width"]
    widths = deviation / fleet["bin_width"], fleet["mode_width"] / fleet["bin_width"]
    find_overfull(shares, mean, widths[0], widths[1], trials, 2.5 / sources, risk, excess)
    for index in range(BINS):
        fleet["excess"][index] = max(fleet["excess"][index], excess[index] * sources)


@inner
def check_bins(fleet: FleetState, values: Floats) -> None:
    """Find the overfull bins, and from them and the quarantined sources, the share of corrupt votes."""
    centre, deviation = _fit_bins(fleet, values)
    total = fleet["binned"]
    for index in range(BINS):
        fleet["excess"][index] = 0.0
    sources = total / max(fleet["rounds"], 1e-12)
    # Sensors that are coarse next to their fleet's spread all share a few bins honestly.
    resolved = deviation > 3 * fleet["bin_width"]
    if fleet["rounds"] >= QUORUM and sources >= _LEAST_SOURCES and resolved and not fleet["alone"]:
        _test_bins(fleet, fleet["bins"], centre, deviation, values)
        _test_bins(fleet, fleet["strays"], centre, deviation, values)
    flagged, excess = 0, 0.0
    for index in range(BINS):
        if fleet["excess"][index] > 0:
            fleet["excess"][index] /= sources
            flagged += 1
            excess += fleet["excess"][index]
    # An honest source at the very centre of those bins would land in them this often.
    wander = max(fleet["unit"] / Q90_SIZE, 1e-12)
    honest = math.erf(flagged * fleet["bin_width"] / (2 * math.sqrt(2.0) * wander))
    fleet["damning_dwell"] = max(FILLS, 0.3 + honest)
    fleet["lingering"] = _LINGERING if flagged else max(fleet["lingering"] - 1, 0)
    set_condition(fleet, OVERFULL, fleet["lingering"] > 0, flagged)

    # The bins' count of the excess is the noisier one, so it yields to the count of convicted fillers.
    fleet["excess_share"] = max(excess, 0.7 * fleet["excess_share"])
    share = fleet["convicted"][0] + max(fleet["convicted"][1], 0.85 * fleet["excess_share"])
    fleet["corrupt_share"] = max(share, fleet["corrupt_bound"])
    limit = fleet["tolerated_share"] * (0.95 if fleet["conditions"][BROKEN] else 1.0)
    set_condition(fleet, BROKEN, fleet["corrupt_share"] > limit, flagged)
    _forget(fleet, min(max(_REMEMBERED_VOTES / (total + 1), 0.3), 0.85))
