"""The fleet's histogram of votes, its overfull bins, and the sources that fill them.

A few liars can hide in a bin's honest count. So the votes of sources that have left their places
have a histogram of their own too, where it takes only a few in one bin to be beyond chance.
"""

import math

from sentinel.records import Floats, Rows, State
from sentinel.stats.compiled import inner
from sentinel.stats.histogram import find_overfull
from sentinel.stats.order import MEAN_SIZE_TO_SIGMA, Q90_SIZE, sort
from sentinel.streams.readings.conditions import set_condition
from sentinel.streams.readings.evidence import bounded
from sentinel.streams.readings.features.company import is_apart
from sentinel.streams.readings.features.part import is_at_rest
from sentinel.streams.readings.observation import Observation
from sentinel.streams.readings.reasons import BROKEN, FEW, OVERFULL
from sentinel.streams.readings.state import BINS, POOL, QUORUM, Crowding, FleetState, Source
from sentinel.streams.readings.voices import is_reference

# A source fills a bin when more than this share of its recent votes fall there.
FILLS = 0.5
# To count against it, the share must also exceed an honest source's by this much.
_DAMNING_MARGIN = 0.4
# A quarantined source with a smaller share is counted apart from the bins' excess.
_PASSING_DWELL = 0.1
_CONVICTED_TICKS, _SLOPE_TICKS = 10, 6
_CHANGE_TICKS, _LEAST_SIGNAL, _SURPRISE_DEVIATIONS = 50, 0.05, 3.0
_BINS_PER_DEVIATION = 16
# For a normal law, in deviations: the width of its middle half, and of its densest three tenths.
_MIDDLE_HALF, _DENSEST_SHARE, _DENSEST_WIDTH = 1.349, 0.3, 0.72
# The histogram starts again when its bins are this many times too wide or too narrow.
_WIDTH_RATIO = 1.6
# At each census the histogram forgets towards this many votes, so a large fleet's is the most recent.
_REMEMBERED_VOTES, _LEAST_KEPT, _MOST_KEPT = 3000, 0.3, 0.85
# The chance of a false alert at a census, and the laxer one with which an alert lasts.
_RISK, _LASTING_RISK = 1e-3, 0.1
_LEAST_EXCESS_SOURCES = 2.5
# Its multiples spread evenly over the unit interval.
_GOLDEN = (math.sqrt(5) - 1) / 2
# In a smaller fleet, a few honest sources that happen to agree are a crowd.
_LEAST_SOURCES = 20
# The fleet's alert outlasts the last overfull bin by this many censuses.
_LINGERING = 8
# An honest source wanders through a bin and out again in so many votes, and more if its residuals persist.
_LEAST_MEMORY, _MEMORY_PERSISTENCES = 8.0, 4.0
_FRESH_PERSISTENCE = 3.0
_EXCESS_KEPT, _EXCESS_WEIGHT, _BROKEN_MARGIN = 0.7, 0.85, 0.95
_TINY = 1e-12


@inner
def _persistence(usual: Observation) -> float:
    """The votes for which a deviation lasts. For white noise it is 1."""
    return 2 * (usual.fit.disagreement / Q90_SIZE / (MEAN_SIZE_TO_SIGMA * usual.usual_jump + _TINY)) ** 2


@inner
def _bin_of(fleet: FleetState, source: Source) -> int:
    # The level moves within a tick, which would smear a narrow bin over its neighbours.
    phase = min(max((source.taken_ns - fleet.level_ns) / max(fleet.window_ns, 1.0), -1.0), 1.0)
    vote = source.seen.value - fleet.context.level - fleet.context.slope * phase
    return int(min(max((vote - fleet.crowding.origin) / fleet.crowding.bin_width, 0.0), BINS - 1.0))


@inner
def _count_vote(fleet: FleetState, source: Source, memory: float) -> bool:
    """Add a vote to the histograms. Say whether it is part of a bin's excess."""
    crowding, evidence, value = fleet.crowding, source.evidence, source.seen.value
    if crowding.bin_width == 0 or is_at_rest(value, fleet.context):
        return False
    place = _bin_of(fleet, source)
    crowding.bins[place] += source.voice
    crowding.strays[place] += source.voice and not source.seen.believed
    crowding.binned += source.voice
    source.dwell += ((crowding.excess[place] > 0) - source.dwell) / memory
    # The histogram begins again when the votes' spread changes, as between day and night. Only one that
    # has outlasted an honest source's stay in a bin says anything of a source.
    fills = source.dwell > crowding.damning_dwell and crowding.age_ticks > memory
    evidence.crowding = bounded(evidence.crowding + (1 if fills else -1) / memory)
    # Withholding the bin's honest share too would bias the estimate, so only the excess goes.
    others = crowding.bins[place] - crowding.strays[place]
    unexplained = crowding.excess[place] * crowding.binned - crowding.strays[place]
    return bool((crowding.pooled * _GOLDEN) % 1.0 * others < unexplained)


@inner
def _centre_pool(fleet: FleetState, usual: Observation, sources: Rows, voters: Rows) -> None:
    """The fleet's level is robust but rough. Estimates need the references' mean, less their offsets."""
    crowding, total, count = fleet.crowding, 0.0, 0
    for index in range(fleet.voters):
        source = sources[voters[index]]
        if is_reference(source) and source.seen.believed:
            total += source.seen.value - source.seen.fit.offset
            count += 1
    level = total / count if count else fleet.context.level
    change = (level - crowding.level) * (fleet.tick > 1)
    crowding.slope += (change - crowding.slope) / _SLOPE_TICKS
    crowding.change_squares += (change**2 - crowding.change_squares) / min(fleet.tick, _CHANGE_TICKS)
    # A Kalman filter for a random walk: it smooths the level only as far as its changes are noise.
    noise = (MEAN_SIZE_TO_SIGMA * usual.usual_jump) ** 2 / (2 * max(count, 1)) + _TINY**2
    signal = max(crowding.change_squares / noise - 2, _LEAST_SIGNAL)
    surprised = (level - crowding.steady_level) ** 2 > _SURPRISE_DEVIATIONS**2 * noise
    crowding.steady_gain = 1.0 if surprised else 2 / (1 + math.sqrt(1 + 4 / signal))
    crowding.steady_level += crowding.steady_gain * (level - crowding.steady_level)
    crowding.level = level


@inner
def count_votes(fleet: FleetState, usual: Observation, sources: Rows, trust: Rows, voters: Rows) -> None:
    """Add the tick's votes to the histogram, and to the pool that estimates are drawn from."""
    crowding, memory = fleet.crowding, _LEAST_MEMORY + _MEMORY_PERSISTENCES * min(_persistence(usual), POOL)
    _centre_pool(fleet, usual, sources, voters)
    outside, inside, seen, every = 0, 0, 0, fleet.voiced // POOL + 1
    for index in range(fleet.voters):
        source, convicted = (
            sources[voters[index]],
            trust[voters[index]]["standing"] == State.QUARANTINED.value,
        )
        withheld = (
            _count_vote(fleet, source, memory)
            or convicted
            or not source.seen.believed
            or is_apart(source.parts.company, fleet.context)
        )
        if source.voice:
            seen += 1
            inside += convicted and source.dwell > _PASSING_DWELL
            outside += convicted and source.dwell <= _PASSING_DWELL
            if seen % every == 0:
                crowding.pool[crowding.pooled % POOL] = source.seen.value - crowding.level
                crowding.withheld[crowding.pooled % POOL] = withheld
                crowding.pooled += 1
    crowding.rounds += 1
    crowding.age_ticks += 1
    if seen:
        crowding.convicted_outside += (outside / seen - crowding.convicted_outside) / _CONVICTED_TICKS
        crowding.convicted_inside += (inside / seen - crowding.convicted_inside) / _CONVICTED_TICKS


@inner
def _forget(crowding: Crowding, kept: float) -> None:
    crowding.rounds *= kept
    crowding.binned *= kept
    for index in range(BINS):
        crowding.bins[index] *= kept
        crowding.strays[index] *= kept


@inner
def _fit_bins(crowding: Crowding, resolution: float, values: Floats) -> tuple[float, float]:
    """Start the histogram again if its bins no longer suit the votes. Return their centre and deviation."""
    count = 0
    for index in range(0, min(crowding.pooled, POOL), POOL // len(values) + 1):
        if not crowding.withheld[index]:
            values[count] = crowding.pool[index]
            count += 1
    if count < QUORUM:
        return 0.0, 0.0
    sort(values, count)
    centre, deviation = values[count // 2], (values[3 * count // 4] - values[count // 4]) / _MIDDLE_HALF
    # The densest part sets the bins, so that a far second mode does not widen them.
    part, crowding.mode_width = int(_DENSEST_SHARE * count), math.inf
    for index in range(count - part):
        crowding.mode_width = min(
            crowding.mode_width, (values[index + part] - values[index]) / _DENSEST_WIDTH
        )
    width = max(crowding.mode_width / _BINS_PER_DEVIATION, resolution, _TINY)
    off_centre = abs(centre - crowding.origin - crowding.bin_width * BINS / 2)
    if not 1 / _WIDTH_RATIO < crowding.bin_width / width < _WIDTH_RATIO or off_centre > width * BINS / 8:
        crowding.bin_width, crowding.origin = width, centre - width * BINS / 2
        crowding.age_ticks = 0
        _forget(crowding, 0.0)
    return centre, deviation


@inner
def _test_bins(
    fleet: FleetState, counts: Floats, centre: float, deviation: float, fresh: float, values: Floats
) -> None:
    """Add the excess of one histogram's overfull bins, in votes a round, to the fleet's."""
    crowding, total = fleet.crowding, 0.0
    for index in range(BINS):
        total += counts[index]
    sources = total / crowding.rounds
    if sources < QUORUM:
        return
    shares, excess, width = values[:BINS], values[BINS : 2 * BINS], crowding.bin_width
    for index in range(BINS):
        shares[index] = counts[index] / total
    # A source that keeps its place casts the same vote again and again, which is one trial, not many.
    # Only noise that is fresh at each tick makes a new one.
    trials = sources / min(1 - fresh + 1 / crowding.rounds, 1.0)
    risk, least = _LASTING_RISK if fleet.conditions[OVERFULL] else _RISK, _LEAST_EXCESS_SOURCES / sources
    mean = (centre - crowding.origin) / width
    find_overfull(shares, mean, deviation / width, crowding.mode_width / width, trials, least, risk, excess)
    for index in range(BINS):
        crowding.excess[index] = max(crowding.excess[index], excess[index] * sources)


@inner
def check_bins(fleet: FleetState, usual: Observation, values: Floats) -> None:
    """Find the overfull bins, and from them and the quarantined sources, the share of corrupt votes."""
    crowding = fleet.crowding
    centre, deviation = _fit_bins(crowding, usual.resolution, values)
    for index in range(BINS):
        crowding.excess[index] = 0.0
    sources = crowding.binned / max(crowding.rounds, _TINY)
    # Sensors that are coarse next to their fleet's spread all share a few bins honestly.
    resolved = deviation > QUORUM * crowding.bin_width and usual.resolution > _TINY
    if crowding.rounds >= QUORUM and sources >= _LEAST_SOURCES and resolved and not fleet.conditions[FEW]:
        fresh = min((MEAN_SIZE_TO_SIGMA * usual.usual_jump / deviation) ** 2 / 2, 1.0)
        fresh *= _persistence(usual) < _FRESH_PERSISTENCE
        _test_bins(fleet, crowding.bins, centre, deviation, fresh, values)
        _test_bins(fleet, crowding.strays, centre, deviation, fresh, values)
    flagged, excess = 0, 0.0
    for index in range(BINS):
        if crowding.excess[index] > 0:
            crowding.excess[index] /= sources
            flagged += 1
            excess += crowding.excess[index]
    # An honest source at the very centre of those bins would land in them this often.
    honest = math.erf(flagged * crowding.bin_width * Q90_SIZE / (2 * math.sqrt(2.0) * usual.fit.unit + _TINY))
    crowding.damning_dwell = max(FILLS, _DAMNING_MARGIN + honest)
    crowding.lingering = _LINGERING if flagged else max(crowding.lingering - 1, 0)
    set_condition(fleet, OVERFULL, crowding.lingering > 0, flagged)

    # The bins' count of the excess is the noisier one, so it yields to the count of convicted fillers.
    crowding.excess_share = max(excess, _EXCESS_KEPT * crowding.excess_share)
    share = crowding.convicted_outside + max(
        crowding.convicted_inside, _EXCESS_WEIGHT * crowding.excess_share
    )
    crowding.corrupt_share = max(share, crowding.corrupt_bound)
    limit = crowding.tolerated_share * (_BROKEN_MARGIN if fleet.conditions[BROKEN] else 1.0)
    set_condition(fleet, BROKEN, crowding.corrupt_share > limit, flagged)
    _forget(crowding, min(max(_REMEMBERED_VOTES / (crowding.binned + 1), _LEAST_KEPT), _MOST_KEPT))
