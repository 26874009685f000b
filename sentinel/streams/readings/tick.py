"""The close of a tick: with every vote in, each voter is weighed against its peers and its past."""

import numpy as np

from sentinel.records import Rows, State
from sentinel.stats.compiled import inner
from sentinel.streams.readings.census import take_census
from sentinel.streams.readings.conditions import check_frozen, check_split, is_still
from sentinel.streams.readings.consensus import find_bounds, find_level, follow_weather, gather, gauge_turbulence
from sentinel.streams.readings.crowding import check_bins, count_votes
from sentinel.streams.readings.departure import check_departure
from sentinel.streams.readings.factions import find_faction
from sentinel.streams.readings.habits import check_mirroring, check_repeats, check_roughness
from sentinel.streams.readings.history import remember, unlearn
from sentinel.streams.readings.peers import FIRST_FIT_SLOTS, fit, predict
from sentinel.streams.readings.report import report
from sentinel.streams.readings.state import (
    DEPARTURE,
    FROZEN,
    PEERS,
    QUORUM,
    REPEATS,
    SAMPLE,
    FleetState,
    Sensor,
)
from sentinel.trust.machine import Trust, establish

SEATED_AT_VOTES = 3
_ESTABLISHED_AT_VOTES = 20


@inner
def _residual(fleet: FleetState, sensor: Sensor) -> float:
    """A bound squeezes honest sources' offsets together, so while many rest at one, that much is excused."""
    residual = sensor["deviation"] - sensor["expected"]
    squeeze = 1.0 if sensor["at_bound"] and fleet["saturation"] > 0.1 else min(max(3 * fleet["saturation"] - 0.3, 0.0), 1.0)
    slack = squeeze * (abs(sensor["offset"] - fleet["centre"]) + 0.5 * fleet["breadth"])
    return float(residual - min(max(residual, -slack), slack))


@inner
def _weigh_voter(fleet: FleetState, sensor: Sensor, trust: Trust, modelled: bool) -> None:
    ticks = min(sensor["cadence_ticks"], 1 + fleet["excursion_ticks"])
    smooth = sensor["smooth"] + 0.25 * (sensor["residual"] - sensor["smooth"])
    if smooth * sensor["smooth"] <= 0:
        sensor["side_tick"], sensor["side_ns"] = fleet["tick"], sensor["taken_ns"]
    sensor["smooth"] = smooth
    check_repeats(fleet, sensor)
    check_roughness(fleet, sensor)
    check_mirroring(fleet, sensor)
    flagged = trust["standing"] == State.QUARANTINED.value
    # With too few peers nobody new is accused, but one reference is enough to clear a name.
    comparable = not fleet["alone"] or (sensor["doubted"] and sensor["peers_used"] > 0)
    hidden = flagged and sensor["at_bound"] and fleet["saturation"] > 0.5
    if modelled and comparable and not (sensor["frozen"] or hidden):
        check_departure(fleet, sensor, ticks, flagged)
    elif not flagged:
        sensor["evidence"][DEPARTURE] = 0.0
    if not modelled:
        sensor["offset"] += (sensor["deviation"] - sensor["offset"]) / min(sensor["votes"], 8)


@inner
def close_tick(
    fleet: FleetState, sensors: Rows, trust: Rows, models: Rows, history: Rows, voters: Rows, now_ns: int
) -> None:
    panel, values, work = np.empty(SAMPLE, np.int64), np.empty(SAMPLE), np.empty((PEERS, PEERS + 1))
    find_bounds(fleet, sensors, voters, panel, find_level(fleet, sensors, voters, panel, values))

    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        if sensor["seat"] == 0:
            fleet["news"] |= sensor["votes"] >= SEATED_AT_VOTES
        elif fleet["tick"] >= models[sensor["seat"]]["due_tick"]:
            fit(fleet, sensors, models, history, sensor, work)
        if sensor["votes"] == 1:
            sensor["offset"] = sensor["deviation"]
    for attempt in range(2):
        for index in range(fleet["voters"]):
            sensor = sensors[voters[index]]
            predict(fleet, sensors, sensor, models[sensor["seat"]], work)
            sensor["residual"] = _residual(fleet, sensor)
        count = gather(fleet, sensors, voters, panel)
        if fleet["slots"] <= FIRST_FIT_SLOTS or count < QUORUM:
            break
        present = gauge_turbulence(fleet, sensors, panel, count, values)
        stirred = present > fleet["K"][49] and count >= 2 * QUORUM and fleet["saturation"] < 0.3
        if attempt == 0 and stirred and find_faction(fleet, sensors, models, voters):
            # The turbulence was the faction's doing.
            fleet["turbulence"] = min(fleet["turbulence"], 1.0)
            continue
        if fleet["saturation"] < 0.3:
            follow_weather(fleet, sensors, panel, count, values, present)
        break

    stepped, still_since = 0, 0
    for index in range(fleet["voters"]):
        sensor = sensors[voters[index]]
        _weigh_voter(
            fleet, sensor, trust[voters[index]], sensor["spread"] > 0 or models[sensor["seat"]]["count"] > 0
        )
        stepped += sensor["jumped"]
        if not sensor["frozen"] and sensor["evidence"][REPEATS] < 1 and is_still(fleet, sensor):
            still_since = max(still_since, sensor["run_tick"])
    if stepped or fleet["contested"]:
        check_split(fleet, sensors)
    if still_since or fleet["affected"][FROZEN]:
        check_frozen(fleet, sensors, still_since)
    count_votes(fleet, sensors, trust, voters)
    if fleet["tick"] >= fleet["census_tick"]:
        # A census visits every row, so it waits longer when few of them vote in a tick.
        fleet["census_tick"] = (
            fleet["tick"] + min(1 + fleet["tick"] // 16, 8) + fleet["rows"] // (8 * fleet["voters"])
        )
        take_census(fleet, sensors, trust, values, now_ns)
        check_bins(fleet, values)

    for index in range(fleet["voters"]):
        sensor, own = sensors[voters[index]], trust[voters[index]]
        was_free = own["standing"] != State.QUARANTINED.value
        report(fleet, sensor, own, now_ns)
        if was_free and own["standing"] == State.QUARANTINED.value:
            unlearn(fleet, models, history, sensor, own["fault_ns"])
        known = sensor["spread"] > 0 or models[sensor["seat"]]["count"] > 0 or fleet["alone"]
        if (
            not own["established"]
            and known
            and sensor["votes"] >= _ESTABLISHED_AT_VOTES
            and own["suspicion"] == 0
        ):
            establish(own, now_ns)
            fleet["news"] = True
    if fleet["saturation"] < 0.3:
        remember(fleet, sensors, trust, models, history)
