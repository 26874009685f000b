"""The fleet's histogram of votes, its overfull bins, and the sources that fill them."""

import math

from sentinel.records import Floats, Rows, State
from sentinel.stats.compiled import inner
from sentinel.stats.histogram import find_overfull
from sentinel.stats.order import quantile
from sentinel.streams.readings.conditions import set_condition
from sentinel.streams.readings.departure import patience
from sentinel.streams.readings.habits import add_evidence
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
from sentinel.trust.machine import SUSPECT_AT

_BINS_PER_DEVIATION = 16
# The histogram forgets this share of its counts at each census.
_FORGETTING = 0.15
_RISK = 1e-4
# In a smaller fleet, a few honest sources that happen to agree are a crowd.
_LEAST_SOURCES = 20
# A source fills a bin when more than this share of its recent votes fall there.
FILLS = 0.5


@inner
def _bin_of(fleet: FleetState, sensor: Sensor) -> int:
    place = (sensor["deviation"] - fleet["bin_origin"]) / fleet["bin_width"]
    return int(min(max(place, 0.0), BINS - 1.0))


@inner
def count_votes(fleet: FleetState, sensors: Rows, trust: Rows, voters: Rows) -> None:
    """Add the tick's votes to the histogram and to the pool that estimates are drawn from."""
    lowest, highest = math.inf, -math.inf
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        if sensor["voice"] and not sensor["doubted"]:
            lowest, highest = min(lowest, sensor["vote"]), max(highest, sensor["vote"])
    # Long enough for an honest source to wander through a bin and out again.
    memory = patience(fleet)
    outside, inside, seen, every = 0, 0, 0, fleet["voiced"] // POOL + 1
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        # Votes pile up honestly at a bound, so a tick's extremes are left out of the test.
        if fleet["bin_width"] > 0 and sensor["vote"] != lowest and sensor["vote"] != highest:
            place = _bin_of(fleet, sensor)
            fleet["bins"][place] += sensor["voice"]
            sensor["dwell"] += ((fleet["excess"][place] > 0) - sensor["dwell"]) / memory
        if sensor["dwell"] > FILLS or sensor["evidence"][CROWDING] > 0:
            add_evidence(sensor, CROWDING, (1 if sensor["dwell"] > fleet["damning_dwell"] else -1) / memory)
        if not sensor["voice"]:
            continue
        flagged = trust[voters[index]]["suspicion"] >= SUSPECT_AT or trust[voters[index]]["held"]
        if trust[voters[index]]["standing"] == State.QUARANTINED.value:
            inside += sensor["dwell"] > FILLS
            outside += sensor["dwell"] <= FILLS
        seen += 1
        if seen % every == 0:
            fleet["pool"][fleet["pooled"] % POOL] = sensor["deviation"]
            fleet["withheld"][fleet["pooled"] % POOL] = (
                flagged or sensor["dwell"] > FILLS or sensor["outlying"]
            )
            fleet["pooled"] += 1
    fleet["rounds"] += 1
    if seen:
        fleet["convicted"][0] += 0.1 * (outside / seen - fleet["convicted"][0])
        fleet["convicted"][1] += 0.1 * (inside / seen - fleet["convicted"][1])


@inner
def _fit_bins(fleet: FleetState, centre: float, deviation: float) -> None:
    """Lay the bins anew when the votes no longer suit them, and carry the counts over by starting again."""
    width = max(deviation / _BINS_PER_DEVIATION, fleet["resolution"], 1e-12)
    middle = fleet["bin_origin"] + fleet["bin_width"] * BINS / 2
    if 0.6 < fleet["bin_width"] / width < 1.6 and abs(centre - middle) < fleet["bin_width"] * BINS / 8:
        return
    fleet["bin_width"], fleet["bin_origin"], fleet["rounds"] = width, centre - width * BINS / 2, 0.0
    for index in range(BINS):
        fleet["bins"][index] = fleet["excess"][index] = 0.0


@inner
def check_bins(fleet: FleetState, values: Floats) -> None:
    count = 0
    for index in range(0, min(fleet["pooled"], POOL), POOL // len(values) + 1):
        if not fleet["withheld"][index]:
            values[count] = fleet["pool"][index]
            count += 1
    if count < QUORUM:
        return
    centre = quantile(values, count, 0.5)
    # The shorter side of the median sets the scale, so that a far second mode does not widen the bins.
    lower, upper = centre - quantile(values, count, 0.25), quantile(values, count, 0.75) - centre
    deviation = min(0.5 * (lower + upper), 1.5 * min(lower, upper)) / 0.6745
    _fit_bins(fleet, centre, deviation)

    total = 0.0
    for index in range(BINS):
        total += fleet["bins"][index]
    flagged, excess = 0, 0.0
    if fleet["rounds"] >= QUORUM and total >= _LEAST_SOURCES * fleet["rounds"] and deviation > 0 and fleet["saturation"] < 0.02:
        for index in range(BINS):
            values[index] = fleet["bins"][index] / total
        sources = total / fleet["rounds"]
        # A source that keeps its place casts the same vote again and again, which is one trial, not many.
        wander = max(min(fleet["rough"] / math.sqrt(2.0), deviation), 1e-12)
        staying = 1.0 if fleet["excursion_ticks"] > 8 else 1 - (wander / deviation) ** 2
        trials = sources / min(staying + 1 / fleet["rounds"], 1.0)
        risk = _RISK * (1e2 if fleet["conditions"][OVERFULL] else 1.0)
        mean = (centre - fleet["bin_origin"]) / fleet["bin_width"]
        find_overfull(
            values[:BINS], mean, deviation / fleet["bin_width"], trials, 2.5 / sources, risk, fleet["excess"]
        )
        held = 0.0
        for index in range(BINS):
            flagged += fleet["excess"][index] > 0
            excess += fleet["excess"][index]
            held += values[index] if fleet["excess"][index] > 0 else 0.0
        # An honest source at the very centre of those bins would land in them this often.
        honest = math.erf(flagged * fleet["bin_width"] / (2 * math.sqrt(2.0) * max(wander, fleet["unit"] / 1.645)))
        fleet["damning_dwell"] = max(FILLS, 0.35 + honest if excess < 0.9 * held else 0.0)
    for index in range(0 if flagged else BINS):
        fleet["excess"][index] = 0.0
    set_condition(fleet, OVERFULL, flagged > 0, flagged)
    # Quarantined fillers count the excess better than the bins do, once most have been found.
    outside, inside = fleet["convicted"][0], fleet["convicted"][1]
    fleet["corrupt_share"] = max(
        outside + (inside if inside > excess / 2 else excess), fleet["corrupt_bound"]
    )
    limit = fleet["tolerated_share"] * (0.95 if fleet["conditions"][BROKEN] else 1.0)
    set_condition(fleet, BROKEN, fleet["corrupt_share"] > limit, 0)
    fleet["rounds"] *= 1 - _FORGETTING
    for index in range(BINS):
        fleet["bins"][index] *= 1 - _FORGETTING
