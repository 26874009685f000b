"""A reading's verdict, given at once from what is known when it arrives."""

import math

from sentinel.records import State, Verdict
from sentinel.stats.compiled import inner
from sentinel.streams.readings.consensus import SETTLED_VOTES, jump_scale
from sentinel.streams.readings.departure import is_sharp
from sentinel.streams.readings.peers import is_reference
from sentinel.streams.readings.state import (
    BAD_CLOCK,
    DEPARTURE,
    FEW,
    FLEET_FROZEN,
    FLEET_SPLIT,
    FROZEN,
    IMPOSSIBLE,
    OFFSET,
    QUORUM,
    REPEATS,
    SPIKES,
    SPLIT,
    STUCK,
    TOO_FEW_PEERS,
    FleetState,
    Record,
    Sensor,
)
from sentinel.trust.machine import CEILING, LEARNING, OK, Trust

# The share of honest readings that may lie beyond the fleet's learned tail.
_TAIL_SHARE = 0.002
LEAST_TAIL = 4.5


@inner
def _movement_so_far(fleet: FleetState) -> float:
    """The median move of the last few references in the open tick."""
    moves = fleet["recent_moves"]
    count = min(fleet["moves"], len(moves))
    for index in range(count if count >= QUORUM else 0):
        below = above = 0
        for other in range(count):
            below += moves[other] < moves[index]
            above += moves[other] > moves[index]
        if max(below, above) <= count // 2:
            return float(moves[index])
    return 0.0


@inner
def _measure(fleet: FleetState, sensor: Sensor, record: Record, vote: float, previous: float) -> float:
    """Set what was expected of the reading. Return its distance from that, where 1 is an outlier."""
    movement = _movement_so_far(fleet)
    if fleet["conditions"][FEW]:
        expected = previous
        scale = 2 * math.hypot(jump_scale(fleet, sensor), fleet["pace"])
    else:
        expected = fleet["level"] + sensor["expected"]
        scale = max(sensor["scale"] * fleet["turbulence"], jump_scale(fleet, sensor) * fleet["gustiness"])
        scale = max(scale, fleet["K"][40] * fleet["unit"])
        if fleet["moves"] < QUORUM:
            scale = math.hypot(scale, fleet["pace"])
    distance = min(abs(vote - expected), abs(vote - expected - movement)) / scale
    if not sensor["doubted"]:
        # What a source came to by small steps is for the slower check to judge.
        distance = min(distance, 1.5 * abs(vote - previous) / scale) if not sensor["outlying"] else distance
        # Heavy-tailed fleets learn a longer tail. A spiking source is left out once it is suspected.
        if sensor["evidence"][7] < 0.3 and not sensor["outlying"]:
            step = (distance > fleet["tail"]) - _TAIL_SHARE
            fleet["tail"] = max(fleet["tail"] * (1 + 0.02 * step), LEAST_TAIL)
    record["predicted"] = expected + movement
    record["tolerance"] = fleet["K"][41] * fleet["tail"] * scale / fleet["sensitivity"]
    return float(distance * scale / record["tolerance"])


@inner
def _decide(fleet: FleetState, sensor: Sensor, trust: Trust, distance: float) -> tuple[int, int, float]:
    standing, suspicion = trust["standing"], trust["suspicion"]
    bad, good, unknown = Verdict.BAD.value, Verdict.GOOD.value, Verdict.UNKNOWN.value
    # A source that now and then sends something wild or impossible is right in between.
    fitful = trust["reason"] == SPIKES or (suspicion > 0 and suspicion == sensor["evidence"][IMPOSSIBLE])
    if trust["held"] or (standing == State.QUARANTINED.value and not (fitful and not sensor["doubted"])):
        return bad, trust["reason"], 1.0 if trust["held"] else 0.5 + 0.49 * suspicion / CEILING
    if sensor["frozen"] and fleet["conditions"][FROZEN]:
        return unknown, FLEET_FROZEN, 0.0
    if fleet["conditions"][SPLIT] or sensor["contested"]:
        return unknown, FLEET_SPLIT, 0.0
    if sensor["value"] == sensor["stuck_value"] and (sensor["run"] > 0 or sensor["evidence"][REPEATS] > 0):
        if distance > 0.5 or sensor["evidence"][REPEATS] > 0:
            return bad, STUCK, 0.75
    if distance > 1:
        return bad, OFFSET if sensor["doubted"] else SPIKES, 1 - 0.5 / distance**2
    stepped = sensor["evidence"][DEPARTURE] > 0 and is_sharp(fleet, sensor) and not sensor["returned"]
    if (stepped or suspicion >= fleet["K"][42]) and not fitful and distance > fleet["K"][43]:
        return bad, trust["reason"], 0.5 + 0.25 * min(suspicion, 1.0)
    if standing == State.SUSPECT.value and not fitful:
        return unknown, trust["reason"], 0.0
    if fleet["conditions"][FEW] and fleet["tick"] > SETTLED_VOTES:
        return unknown, TOO_FEW_PEERS, 0.0
    if not trust["established"]:
        return unknown, LEARNING, 0.0
    return good, BAD_CLOCK if sensor["bad_clock"] else OK, 1 - 0.5 * max(distance**2, min(suspicion, 1.0))


@inner
def judge_reading(fleet: FleetState, sensor: Sensor, trust: Trust, record: Record, vote: float) -> None:
    distance, previous = 0.0, sensor["vote"]
    if trust["established"] and sensor["votes"] > SETTLED_VOTES:
        distance = _measure(fleet, sensor, record, vote, sensor["sound"])
    # Alone, a source that stays where it leapt to has simply moved.
    if fleet["conditions"][FEW] and sensor["outlying"]:
        distance = (
            min(distance, abs(vote - previous) / record["tolerance"])
            if abs(vote - previous) > record["tolerance"]
            else 0.0
        )
    sensor["outlying"] = distance > 1
    if sensor["outlying"]:
        sensor["outlier"] = vote - record["predicted"]
    else:
        sensor["sound"] = vote
    record["verdict"], record["reason"], record["certainty"] = _decide(fleet, sensor, trust, distance)
    if is_reference(sensor) and sensor["votes"] > 1:
        fleet["recent_moves"][fleet["moves"] % len(fleet["recent_moves"])] = (
            vote - fleet["level"] - sensor["deviation"]
        )
        fleet["moves"] += 1
