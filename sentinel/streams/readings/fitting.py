"""Learning from a fleet's history which peers predict a source, and how."""

import math

import numpy as np

from sentinel.records import Floats, Rows
from sentinel.stats.compiled import inner, summing
from sentinel.stats.order import Q90_SIZE, quantile
from sentinel.streams.readings.departure import is_sharp
from sentinel.streams.readings.evidence import youth_at
from sentinel.streams.readings.panel import is_fresh, is_reference
from sentinel.streams.readings.peers import solve
from sentinel.streams.readings.state import PEERS, SLOTS, FleetState, Model, Sensor

FIRST_FIT_SLOTS = 12
# Tried at each fit. A fleet no larger is tried whole.
_CANDIDATES = 56
# A prime above any number of seats, so that steps of it never come round early.
_SCATTER = 2_147_483_647
_Q98_SIZE = 2.326
_UNEXPLAINED_SHARE = 0.15


@summing
def _unsteadiness(history: Rows, seat: int, other: int, slots: int, least: float) -> float:
    """The mean distance of two sources' difference from its mean. Infinite if they seldom overlap."""
    total = count = distance = zero = np.float32(0.0)
    for slot in range(slots):
        difference = history[seat, slot] - history[other, slot]
        total += difference if difference == difference else zero
        count += np.float32(1.0) if difference == difference else zero
    if count < least:
        return math.inf
    mean = total / count
    for slot in range(slots):
        difference = abs(history[seat, slot] - history[other, slot] - mean)
        distance += difference if difference == difference else zero
    return float(distance / count)


@summing
def _dot(table: Floats, first: int, second: int, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += table[first, index] * table[second, index]
    return total


@inner
def _choose(
    fleet: FleetState, sensors: Rows, models: Rows, history: Rows, seat: int, slots: int, least: float
) -> tuple[Rows, int]:
    """The steadiest references among its peers, some of theirs, and a stretch of the fleet.

    A bounded number are tried, so cost does not grow with the fleet; asking peers for theirs finds
    near neighbours in a few fits all the same.
    """
    model, seats = models[seat], fleet["seats"] - 1
    chosen, scores, count = np.empty(PEERS, np.int64), np.empty(PEERS), 0
    start = (seat * 7919 + fleet["tick"] * 104729) % seats
    small = seats <= _CANDIDATES
    tried = 0
    for turn in range(seats if small else 4 * _CANDIDATES):
        row = models[1 + (start + turn * (1 if small else _SCATTER)) % seats]["row"]
        if not small and turn < model["count"]:
            row = model["peers"][turn]
        elif not small and turn < 3 * model["count"]:
            theirs = models[sensors[model["peers"][turn % model["count"]]]["seat"]]
            if theirs["count"]:
                row = theirs["peers"][(start + turn) % theirs["count"]]
        peer = sensors[row]
        usable = peer["seat"] != seat and peer["seat"] > 0 and is_reference(peer) and is_fresh(fleet, peer)
        for index in range(count):
            usable = usable and chosen[index] != row
        if not usable:
            continue
        tried += 1
        if tried > _CANDIDATES:
            break
        score = _unsteadiness(history, seat, peer["seat"], slots, least)
        if score == math.inf or (count == PEERS and score >= scores[PEERS - 1]):
            continue
        count = min(count + 1, PEERS)
        place = count - 1
        while place > 0 and scores[place - 1] > score:
            chosen[place], scores[place] = chosen[place - 1], scores[place - 1]
            place -= 1
        chosen[place], scores[place] = row, score
    return chosen, count


@inner
def _tabulate(sensors: Rows, model: Model, history: Rows, seat: int, slots: int, table: Floats) -> None:
    """Fill `table` with own deviation less each peer's, about its mean, for each slot that it has.

    Where a peer has no sample, the others' mean stands in.
    """
    count, columns = model["count"], 0
    for index in range(count):
        other, total, seen, columns = sensors[model["peers"][index]]["seat"], 0.0, 0, 0
        for slot in range(slots):
            if not math.isnan(history[seat, slot]):
                difference = history[seat, slot] - history[other, slot]
                table[index, columns] = difference
                columns += 1
                if not math.isnan(difference):
                    total += difference
                    seen += 1
        model["means"][index] = total / seen
    for column in range(columns):
        total, seen = 0.0, 0
        for index in range(count):
            table[index, column] -= model["means"][index]
            if not math.isnan(table[index, column]):
                total += table[index, column]
                seen += 1
        for index in range(count):
            if math.isnan(table[index, column]):
                table[index, column] = total / max(seen, 1)


@inner
def _usable_slots(fleet: FleetState, sensor: Sensor) -> int:
    """The slots from before any present doubt began, or else before its residual last changed sign.

    What it has said since may be the start of a drift. But at least half is used, or a young model
    that is simply wrong would never learn better.
    """
    slots = fleet["slots"]
    since, fewest = sensor["side_tick"], max(slots // 2, 2 * FIRST_FIT_SLOTS)
    if sensor["doubted"] and (is_sharp(fleet, sensor) or youth_at(fleet, sensor, sensor["onset_tick"]) < 1):
        since, fewest = min(since, sensor["onset_tick"]), 0
    while slots > fewest and fleet["slot_tick"][slots - 1] >= since:
        slots -= 1
    return int(slots)


@inner
def _relate(sensor: Sensor, model: Model, table: Floats, samples: int, values: Floats, work: Floats) -> None:
    """Learn the covariances and weights from the table. Leave each slot's residual in `values`."""
    count = model["count"]
    # A few wild slots would otherwise decide the weights, so each slot's size is capped.
    for column in range(samples):
        size = 0.0
        for index in range(count):
            size += abs(table[index, column])
        values[column] = table[PEERS, column] = size
    cap = quantile(values, samples, 0.9) + 1e-30
    for column in range(samples):
        table[PEERS, column] = max(table[PEERS, column] / cap, 1.0)
        for index in range(count):
            table[index, column] /= table[PEERS, column]
    rounding = max(sensor["resolution"] ** 2 / 12, 1e-24)
    for first in range(count):
        for second in range(first + 1):
            product = _dot(table, first, second, samples) / samples
            model["covariance"][first, second] = model["covariance"][second, first] = product
        # The ridge spreads the weight over the peers, and more so while there are few samples.
        ridge = (0.05 + 2 / samples) * model["covariance"][first, first]
        model["covariance"][first, first] += ridge + rounding
    model["variance"], model["widening"] = solve(model, (1 << count) - 1, work), 1.0
    for column in range(samples):
        residual = 0.0
        for index in range(count):
            residual += model["weights"][index] * table[index, column]
        values[column] = residual * table[PEERS, column]


@inner
def _centre_on_calm(model: Model, residuals: Floats, weather: Floats, samples: int) -> None:
    """Calm samples say most about a source's place, so each counts by its precision."""
    bias = total = 0.0
    for index in range(samples):
        bias += residuals[index] / weather[index] ** 2
        total += 1 / weather[index] ** 2
    for index in range(model["count"]):
        model["means"][index] += bias / total
    for index in range(samples):
        residuals[index] -= bias / total


@inner
def _is_predictable(fleet: FleetState, history: Rows, seat: int, slots: int, unexplained: float) -> bool:
    """Its residuals' squares, which add up to `unexplained`, are a small part of its values' own."""
    count, mean, squares = 0, 0.0, 0.0
    for slot in range(slots):
        value = history[seat, slot] + fleet["slot_level"][slot]
        if not math.isnan(value):
            count += 1
            squares += (value - mean) ** 2 * (count - 1) / count
            mean += (value - mean) / count
    return count >= 2 * FIRST_FIT_SLOTS and unexplained < _UNEXPLAINED_SHARE * squares


@inner
def fit(fleet: FleetState, sensors: Rows, models: Rows, history: Rows, sensor: Sensor, work: Floats) -> None:
    """Choose a source's peers and learn its relation to them. Scales are for the fleet's usual weather."""
    seat, slots = sensor["seat"], _usable_slots(fleet, sensor)
    model, table = models[seat], np.empty((PEERS + 4, SLOTS))
    values, weather, levels, samples = table[PEERS + 1], table[PEERS + 2], table[PEERS + 3], 0
    for slot in range(slots):
        if not math.isnan(history[seat, slot]):
            values[samples] = history[seat, slot]
            weather[samples] = max(fleet["slot_turbulence"][slot] / fleet["usual_turbulence"], 0.8)
            levels[samples] = fleet["slot_level"][slot] - fleet["usual_level"]
            samples += 1
    model["fit_tick"] = fleet["tick"]
    # Sources fall due at different ticks, so that no tick pays for them all.
    model["due_tick"] = fleet["tick"] + fleet["stride"] * (2 + samples // 8) * (12 + seat % 8) // 16
    # A long quarantine outlasts the history. The model from before it is better than one from the remnant.
    slid = fleet["slot_tick"][0] - sensor["born_tick"] > fleet["stride"] * SLOTS // 32
    if samples < FIRST_FIT_SLOTS or (slid and 3 * samples < fleet["slots"] and sensor["peers_used"] > 0):
        return
    sensor["offset"] = quantile(values, samples, 0.5)
    for index in range(samples):
        values[index] = abs(values[index] - sensor["offset"]) / math.sqrt(weather[index])
    sensor["spread"], sensor["modelled"] = quantile(values, samples, 0.9) / Q90_SIZE, True

    chosen, count = _choose(fleet, sensors, models, history, seat, slots, max(0.5 * samples, 10.0))
    if count == 0:
        return
    model["count"], model["chosen_tick"] = count, fleet["tick"]
    for index in range(count):
        model["peers"][index] = chosen[index]
    _tabulate(sensors, model, history, seat, slots, table)
    _relate(sensor, model, table, samples, values, work)
    unexplained = _dot(table, PEERS + 1, PEERS + 1, samples)
    sensor["predictable"] = _is_predictable(fleet, history, seat, slots, unexplained)
    sensor["switched"] &= not sensor["predictable"]
    _centre_on_calm(model, values, weather, samples)
    model["lean"] = _dot(table, PEERS + 1, PEERS + 3, samples) / (
        _dot(table, PEERS + 3, PEERS + 3, samples) + 1e-24
    )
    for index in range(samples):
        values[index] = abs(values[index]) / weather[index]
    # A source with rare but large honest excursions gets a scale that allows for half of them.
    scale = max(quantile(values, samples, 0.9) / Q90_SIZE, 0.5 * quantile(values, samples, 0.98) / _Q98_SIZE)
    # A model flatters the samples that it was fitted to.
    model["scale"] = scale * (1 + 10 / samples)
