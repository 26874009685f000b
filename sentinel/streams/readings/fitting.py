"""Learn a source's place, peers and scale from the fleet's history.

The place is a robust regression on the level and the time of day, shrunk towards a plain offset. What
is left is regressed on the deviations of the references that share most of it, with no negative
weight. A source that nothing predicts so ends up judged against its own average.

The newest samples are left out. A slow fault would otherwise be learned before it is found, and the
members of a slow group would choose each other as peers.
"""

import math

from sentinel.records import DAY_NS, Rows
from sentinel.stats.compiled import inner
from sentinel.stats.order import quantile
from sentinel.stats.ridge import dot, solve
from sentinel.streams.readings.observation import PEERS, TERMS, Context, Fit
from sentinel.streams.readings.state import FleetState, Source, Workspace
from sentinel.streams.readings.voices import is_reference

FIRST_SAMPLES = 12
_LEARNED_SHARE = 0.83
# A fit lasts until the history has grown by this share, or by this many slots.
_REFIT_SHARE, _REFIT_SLOTS = 0.45, 16
_CANDIDATES = 32
_LEAST_CORRELATION = 0.15
# Samples further out than this many mean sizes count less (Huber).
_HUBER_SCALES = 0.7
# The prior variance of a gain is one over these. Meters come in any size. Thermometers do not, and a
# loose prior would take their slow faults for gains.
_INERT_GAIN_PENALTY, _GAIN_PENALTY = 80.0, 12.0
_DAILY_PENALTY, _PEER_PENALTY = 0.1, 0.05
# Peers' weights are halved when the history holds this few independent samples.
_PEER_SAMPLES = 3.0
_DAILY_NS = 3 * DAY_NS // 2
_UNIT_SHARE, _TAIL_SHARE = 0.9, 0.98

# Rows of the workspace's series. Those of the terms come first.
_OWN, _LEFT, _WEIGHT, _SPARE, _FIRST_PEER = range(TERMS, TERMS + 5)
SERIES = _FIRST_PEER + PEERS + 1
# Rows of its square table, after those of the products.
_TARGET, _FOUND, _SCORES = range(PEERS, PEERS + 3)
GRAM_SHAPE = (PEERS + 3, PEERS)


@inner
def _load(fleet: FleetState, samples: Rows, fit: Fit, count: int, work: Workspace) -> None:
    slots, series = fleet.slots, work.series
    fit.centre = 0.0
    for index in range(count):
        fit.centre += slots.level[work.slots[index]] / count
    fit.span_ns = slots.time_ns[work.slots[count - 1]] - slots.time_ns[work.slots[0]]
    # On a circle the level has no size for a gain to multiply.
    linear, daily = fleet.bounds.period == 0, fit.span_ns > _DAILY_NS
    for index in range(count):
        slot = work.slots[index]
        series[0, index], series[1, index] = 1.0, linear * (slots.level[slot] - fit.centre)
        for term in range(2, TERMS):
            series[term, index] = daily * slots.day_terms[term - 2, slot]
        series[_OWN, index], series[_WEIGHT, index] = samples[slot], 1.0


@inner
def _regress(fit: Fit, count: int, target: int, gain_penalty: float, work: Workspace, out: Rows) -> None:
    series, gram = work.series, work.gram
    for term in range(TERMS):
        for index in range(count):
            series[_SPARE, index] = series[_WEIGHT, index] * series[term, index]
        for other in range(term + 1):
            gram[term, other] = gram[other, term] = dot(series[_SPARE], series[other], count)
        gram[_TARGET, term] = dot(series[_SPARE], series[target], count)
        if term > 1:
            gram[term, term] *= 1 + _DAILY_PENALTY + _DAILY_NS / (fit.span_ns + 1)
    gram[1, 1] += gain_penalty
    solve(gram, gram[_TARGET], TERMS, -math.inf, out)


@inner
def _mean_size(values: Rows, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += abs(values[index])
    return total / count


@inner
def _size_at(share: float, values: Rows, count: int, work: Workspace) -> float:
    for index in range(count):
        work.values[index] = abs(values[index])
    return quantile(work.values, count, share)


@inner
def _fit_place(fit: Fit, count: int, context: Context, work: Workspace) -> float:
    """Leave the deviations in `_LEFT`. Return how many samples count as one independent one."""
    series, left = work.series, work.series[_LEFT]
    for index in range(count):
        work.values[index] = series[_OWN, index]
    middle = quantile(work.values, count, 0.5)
    for index in range(count):
        left[index] = series[_OWN, index] - middle
    fit.offset, fit.disagreement = middle, _size_at(_UNIT_SHARE, left, count, work)
    penalty = persistence = 0.0
    floor, prior = context.floor, _INERT_GAIN_PENALTY if context.inert else _GAIN_PENALTY
    for _ in range(2):
        reach = _HUBER_SCALES * min(_mean_size(left, count), _size_at(_UNIT_SHARE, left, count, work)) + floor
        for index in range(count):
            series[_WEIGHT, index] = reach / max(abs(left[index]), reach)
        _regress(fit, count, _OWN, penalty + floor**2, work, fit.place)
        for index in range(count):
            left[index] = series[_OWN, index]
        for term in range(TERMS):
            for index in range(count):
                left[index] -= fit.place[term] * series[term, index]
        correlation = max(dot(left, left[1:], count - 1) / (dot(left, left, count) + floor**2), 0.0)
        persistence = min((1 + correlation) / (1 - correlation), count / 2)
        penalty = prior * persistence * (_mean_size(left, count) + floor) ** 2
    return persistence


@inner
def _load_peer(peer: Fit, samples: Rows, centre: float, count: int, work: Workspace, out: Rows) -> None:
    """A peer's deviations at the source's own slots. Where it has none, it says nothing."""
    series, reach = work.series, 2 * max(peer.unit, peer.tail)
    offset = peer.place[0] + peer.place[1] * (centre - peer.centre)
    for index in range(count):
        out[index] = samples[work.slots[index]] - offset
    for term in range(1, TERMS):
        coefficient = peer.place[term]
        for index in range(count):
            out[index] -= coefficient * series[term, index]
    for index in range(count):
        value = out[index]
        out[index] = min(max(value, -reach), reach) if value == value else 0.0


@inner
def _choose_peers(
    fleet: FleetState, sources: Rows, history: Rows, row: int, count: int, work: Workspace
) -> None:
    """Keep the best of its present peers and of some others. Each fit tries different others."""
    fit, series, scores = sources[row].seen.fit, work.series, work.gram[_SCORES]
    own, trial, known = series[_SPARE], series[SERIES - 1], fit.peer_count
    reach = 2 * fit.unit
    for index in range(count):
        own[index] = min(max(series[_LEFT, index], -reach), reach)
    own_squares, tried = dot(own, own, count), work.panel
    for index in range(known):
        tried[index] = fit.peers[index]
    fit.peer_count = 0
    for turn in range(known + min(fleet.rows, _CANDIDATES)):
        other = tried[turn] if turn < known else (row + fleet.tick * _CANDIDATES + turn) % fleet.rows
        peer, repeated = sources[other], False
        for index in range(known if turn >= known else 0):
            repeated |= tried[index] == other
        if repeated or other == row or not is_reference(peer) or peer.seen.fit.samples == 0:
            continue
        _load_peer(peer.seen.fit, history[peer.history_row], fit.centre, count, work, trial)
        score = dot(own, trial, count) / math.sqrt(own_squares * dot(trial, trial, count))
        if score > (scores[PEERS - 1] if fit.peer_count == PEERS else _LEAST_CORRELATION):
            fit.peer_count = min(fit.peer_count + 1, PEERS)
            place = fit.peer_count - 1
            while place and scores[place - 1] < score:
                scores[place], fit.peers[place] = scores[place - 1], fit.peers[place - 1]
                place -= 1
            scores[place], fit.peers[place] = score, other
    fit.closeness, fit.chosen_tick = scores[0] if fit.peer_count else 0.0, fleet.tick


@inner
def _weigh_peers(
    fit: Fit, sources: Rows, history: Rows, count: int, independent: float, work: Workspace
) -> None:
    """Take the peers' share off `_LEFT`."""
    series, gram = work.series, work.gram
    for place in range(fit.peer_count):
        peer, deviations = sources[fit.peers[place]], series[_FIRST_PEER + place]
        _load_peer(peer.seen.fit, history[peer.history_row], fit.centre, count, work, deviations)
        for other in range(place + 1):
            gram[place, other] = gram[other, place] = dot(deviations, series[_FIRST_PEER + other], count)
        gram[place, place] *= 1 + _PEER_PENALTY + _PEER_SAMPLES / independent
        gram[_TARGET, place] = dot(deviations, series[_SPARE], count)
    solve(gram, gram[_TARGET], fit.peer_count, 0.0, gram[_FOUND])
    for place in range(fit.peer_count):
        fit.weights[place] = weight = gram[_FOUND, place]
        for index in range(count):
            series[_LEFT, index] -= weight * series[_FIRST_PEER + place, index]


@inner
def _fit_scale(fit: Fit, count: int, floor: float, work: Workspace) -> None:
    series, left = work.series, work.series[_LEFT]
    fit.tail, fit.skew = _size_at(_TAIL_SHARE, left, count, work), 0.0
    for index in range(count):
        left[index] = min(max(left[index], -fit.tail), fit.tail)
        fit.skew += left[index] * abs(left[index])
        left[index], series[_WEIGHT, index] = abs(left[index]), 1.0
    fit.skew /= dot(left, left, count) + floor**2
    fit.scale = _mean_size(left, count)
    _regress(fit, count, _LEFT, _GAIN_PENALTY * (fit.unit + floor) ** 2, work, fit.scale_terms)


@inner
def _describe_values(fleet: FleetState, fit: Fit, count: int, work: Workspace) -> None:
    values = work.values
    fit.average, fit.swing, fit.low, fit.high = 0.0, 0.0, math.inf, -math.inf
    for index in range(count):
        values[index] = work.series[_OWN, index] + fleet.slots.level[work.slots[index]]
        fit.average += values[index] / count
        fit.low, fit.high = min(fit.low, values[index]), max(fit.high, values[index])
    for index in range(count):
        fit.swing += abs(values[index] - fit.average) / count


@inner
def refit(fleet: FleetState, sources: Rows, history: Rows, row: int, work: Workspace) -> bool:
    """Fit a source anew, unless too little of it is left to improve on the fit that it has."""
    source: Source = sources[row]
    fit, samples, floor, kept = source.seen.fit, history[source.history_row], fleet.context.floor, 0
    for slot in range(fleet.slots.count):
        work.slots[kept] = slot
        kept += not math.isnan(samples[slot])
    # A large fleet's fits are spread over several ticks.
    wait_slots = (
        min(int(_REFIT_SHARE * kept), _REFIT_SLOTS) + row % 3
        if kept >= FIRST_SAMPLES
        else FIRST_SAMPLES - kept
    )
    fit.due_tick = fleet.tick + wait_slots * min(fleet.slots.stride, int(DAY_NS / (fleet.window_ns + 1)) + 1)
    count = max(int(_LEARNED_SHARE * kept), FIRST_SAMPLES)
    if kept < FIRST_SAMPLES or (2 * count < fit.samples and not source.seen.believed):
        return False
    fit.samples = count
    _load(fleet, samples, fit, count, work)
    _describe_values(fleet, fit, count, work)
    persistence = _fit_place(fit, count, fleet.context, work)
    fit.unit = _size_at(_UNIT_SHARE, work.series[_LEFT], count, work)
    _choose_peers(fleet, sources, history, row, count, work)
    _weigh_peers(fit, sources, history, count, count / persistence, work)
    _fit_scale(fit, count, floor, work)
    return True
