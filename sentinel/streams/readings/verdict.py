"""A reading's verdict, given at once from what is known when it arrives."""

import math

from sentinel.records import State, Verdict
from sentinel.stats.compiled import inner
from sentinel.streams.readings.consensus import SETTLED_VOTES, jump_scale
from sentinel.streams.readings.departure import is_sharp
from sentinel.streams.readings.habits import SPIKE_EVIDENCE, add_evidence
from sentinel.streams.readings.peers import is_reference
from sentinel.streams.readings.state import (
    BAD_CLOCK,
    DEPARTURE,
    FLEET_FROZEN,
    FLEET_SPLIT,
    FROZEN,
    IMPOSSIBLE,
    OFFSET,
    OUTLIERS,
    QUORUM,
    ROUGHNESS,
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
    if fleet["alone"]:
        expected = previous
        scale = 2 * math.hypot(jump_scale(fleet, sensor), fleet["pace"])
    else:
        expected = fleet["level"] + sensor["expected"]
        scale = max(sensor["scale"] * fleet["turbulence"], fleet["K"][64] * jump_scale(fleet, sensor) * fleet["gustiness"])
        scale = max(scale, fleet["K"][40] * fleet["unit"])
        scale += fleet["saturation"] * fleet["breadth"]
        if fleet["moves"] < QUORUM:
            scale = math.hypot(scale, fleet["pace"])
    distance = min(abs(vote - expected), abs(vote - expected - movement)) / scale
    # What a source came to by small steps is for the slower check to judge.
    distance = min(distance, 1.5 * abs(vote - previous) / (scale * 1.0))
    if sensor["suspicion"] < 1 and not is_sharp(fleet, sensor):
        # Heavy-tailed fleets learn a longer tail. A spiking source is left out once it is suspected.
        if sensor["evidence"][OUTLIERS] < 0.5 and sensor["evidence"][ROUGHNESS] < 0.2:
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
    known_stuck = sensor["value"] == sensor["stuck_value"] and distance > 0.5
    if known_stuck or (sensor["run"] > 0 and sensor["evidence"][REPEATS] >= 0.45):
        return bad, STUCK, 0.75
    if distance > 1:
        return bad, OFFSET if sensor["doubted"] else SPIKES, 1 - 0.5 / distance**2
    stepped = sensor["evidence"][DEPARTURE] > 0 and is_sharp(fleet, sensor) and not sensor["returned"]
    if (stepped or suspicion >= fleet["K"][42]) and not fitful and abs(sensor["residual"]) > fleet["K"][43] * sensor["bar"]:
        return bad, trust["reason"], 0.5 + 0.25 * min(suspicion, 1.0)
    if standing == State.SUSPECT.value and not fitful:
        return unknown, trust["reason"], 0.0
    if fleet["alone"] and fleet["tick"] > SETTLED_VOTES:
        return unknown, TOO_FEW_PEERS, 0.0
    if not trust["established"]:
        return unknown, LEARNING, 0.0
    return good, BAD_CLOCK if sensor["bad_clock"] else OK, 1 - 0.5 * max(distance**2, min(suspicion, 1.0))


@inner
def judge_reading(fleet: FleetState, sensor: Sensor, trust: Trust, record: Record, vote: float) -> None:
    distance, previous = 0.0, sensor["vote"]
    if trust["established"] and sensor["votes"] > SETTLED_VOTES:
        distance = _measure(fleet, sensor, record, vote, sensor["sound"])
    if fleet["alone"] and sensor["outlying"] and abs(vote - previous) < record["tolerance"]:
        # Alone, a source that stays where it leapt to has simply moved.
        distance = 0.0
    elif distance <= 1 and sensor["outlying"] == 1 and abs(vote - previous) > 0.5 * abs(sensor["outlier"]):
        add_evidence(sensor, OUTLIERS, SPIKE_EVIDENCE)
    if distance > 1:
        sensor["outlying"], sensor["outlier"] = min(sensor["outlying"] + 1, 9), vote - record["predicted"]
    else:
        sensor["outlying"], sensor["sound"] = 0, vote
    record["verdict"], record["reason"], record["certainty"] = _decide(fleet, sensor, trust, distance)
    if is_reference(sensor) and sensor["votes"] > 1:
        fleet["recent_moves"][fleet["moves"] % len(fleet["recent_moves"])] = (
            vote - fleet["level"] - sensor["deviation"]
        )
        fleet["moves"] += 1
