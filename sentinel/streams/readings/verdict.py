"""A reading's verdict, given at once from what is known when it arrives."""

import math

from sentinel.records import State, Verdict
from sentinel.stats.compiled import inner
from sentinel.streams.readings.departure import is_sharp
from sentinel.streams.readings.evidence import add_evidence, follow_tail
from sentinel.streams.readings.jumps import SETTLED_JUMPS, jump_scale
from sentinel.streams.readings.motion import SPIKE_EVIDENCE
from sentinel.streams.readings.panel import is_reference
from sentinel.streams.readings.repeats import STUCK_READINGS_AT
from sentinel.streams.readings.state import (
    BAD_CLOCK,
    CHECKS,
    DEPARTURE,
    DEVICE_ERROR,
    FLEET_FROZEN,
    FLEET_SPLIT,
    FROZEN,
    IMPOSSIBLE,
    NOISY,
    OFFSET,
    OUT_OF_RANGE,
    OUTLIERS,
    QUORUM,
    REPEATS,
    ROUGHNESS,
    SPIKES,
    SPLIT,
    STUCK,
    TOO_FEW_PEERS,
    FleetState,
    Record,
    Sensor,
)
from sentinel.trust.machine import CEILING, LEARNING, OK, SUSPECT_AT, Trust

# The share of honest readings that may lie beyond the fleet's learned tail.
_TAIL_SHARE = 0.002
LEAST_TAIL = 4.5
_OUTLIER_IN_TAILS = 1.3
# From this suspicion on, readings that are still away are bad, though the source is not yet quarantined.
_BAD_READINGS_AT = 0.56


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
def _measure(fleet: FleetState, sensor: Sensor, record: Record, vote: float) -> float:
    """Set what was expected of the reading. Return its distance from that, where 1 is an outlier."""
    if fleet["alone"] or sensor["switched"]:
        expected, movement = sensor["sound"], 0.0
        scale = max(2 * math.hypot(jump_scale(fleet, sensor), fleet["pace"]), 0.3 * sensor["widest_move"])
    else:
        expected, movement = fleet["level"] + sensor["expected"], _movement_so_far(fleet)
        by_jumps = 0.75 * jump_scale(fleet, sensor) * fleet["gustiness"]
        scale = max(sensor["scale"] * fleet["turbulence"], by_jumps, 0.4 * fleet["unit"])
        scale += fleet["saturation"] * fleet["breadth"]
        if fleet["moves"] < QUORUM:
            scale = math.hypot(scale, fleet["pace"])
    # The fleet may or may not have moved as its last few references did. And what a source came to by
    # small steps is for the slower check to judge.
    away = min(abs(vote - expected), abs(vote - expected - movement), 1.5 * abs(vote - sensor["sound"]))
    evidence = sensor["evidence"]
    wild = evidence[OUTLIERS] >= 0.5 or evidence[ROUGHNESS] >= 0.2 or is_sharp(fleet, sensor)
    if sensor["suspicion"] < 1 and not wild:
        fleet["tail"] = follow_tail(fleet["tail"], away / scale, _TAIL_SHARE, LEAST_TAIL)
    record["predicted"] = expected + movement
    record["tolerance"] = _OUTLIER_IN_TAILS * fleet["tail"] * scale / fleet["sensitivity"]
    return float(away / record["tolerance"])


@inner
def _decide(
    fleet: FleetState, sensor: Sensor, trust: Trust, vote: float, distance: float
) -> tuple[int, int, float]:
    """The verdict, its reason and its certainty: a half at the line between good and bad, 1 far from it."""
    standing, suspicion, evidence = trust["standing"], trust["suspicion"], sensor["evidence"]
    bad, good, unknown = Verdict.BAD.value, Verdict.GOOD.value, Verdict.UNKNOWN.value
    if trust["held"]:
        return bad, trust["reason"], 1.0
    # A source that now and then sends something wild or impossible is right in between.
    lasting = 0.0
    for check in range(len(CHECKS)):
        lasting = max(lasting, evidence[check] if check != IMPOSSIBLE and check != OUTLIERS else 0.0)
    fitful = lasting < SUSPECT_AT and trust["reason"] in (SPIKES, DEVICE_ERROR, OUT_OF_RANGE)
    if standing == State.QUARANTINED.value and not fitful:
        return bad, trust["reason"], 0.5 + 0.49 * suspicion / CEILING
    if sensor["frozen"] and fleet["conditions"][FROZEN]:
        return unknown, FLEET_FROZEN, 0.0
    if fleet["conditions"][SPLIT] or sensor["contested"]:
        return unknown, FLEET_SPLIT, 0.0
    stuck_again = sensor["value"] == sensor["stuck_value"] and distance > 0.5
    if stuck_again or (sensor["run"] > 0 and evidence[REPEATS] >= STUCK_READINGS_AT):
        return bad, STUCK, 0.75
    if distance > 1:
        return bad, OFFSET if sensor["doubted"] else SPIKES, 1 - 0.5 / distance**2
    if sensor["shaking"] and not fitful:
        return bad, NOISY, 0.6
    stepped = evidence[DEPARTURE] > 0 and is_sharp(fleet, sensor) and not sensor["returned"]
    away = min(abs(sensor["residual"]), abs(vote - fleet["level"] - sensor["expected"])) > 0.5 * sensor["bar"]
    if (stepped or suspicion >= _BAD_READINGS_AT) and away and not fitful:
        return bad, trust["reason"] if suspicion > 0 else OFFSET, 0.5 + 0.25 * min(suspicion, 1.0)
    if standing == State.SUSPECT.value and not fitful:
        return unknown, trust["reason"], 0.0
    if (fleet["alone"] and fleet["tick"] > SETTLED_JUMPS) or sensor["switched"]:
        return unknown, TOO_FEW_PEERS, 0.0
    if not trust["established"]:
        return unknown, LEARNING, 0.0
    return good, BAD_CLOCK if sensor["bad_clock"] else OK, 1 - 0.5 * max(distance**2, min(suspicion, 1.0))


@inner
def judge_reading(fleet: FleetState, sensor: Sensor, trust: Trust, record: Record, vote: float) -> None:
    distance, move = 0.0, abs(vote - sensor["vote"])
    if trust["established"] and (sensor["jumps"] > SETTLED_JUMPS or not sensor["at_bound"]):
        distance = _measure(fleet, sensor, record, vote)
    if sensor["switched"]:
        distance = 0.0
    elif fleet["alone"] and sensor["outlying"] and move < 0.5 * abs(sensor["outlier"]):
        # With no peers, a source that stays where it leapt to has simply moved, and may again.
        distance, sensor["widest_move"] = 0.0, max(sensor["widest_move"], abs(sensor["outlier"]))
    elif distance <= 1 and sensor["outlying"] == 1 and move > 0.5 * abs(sensor["outlier"]):
        # It was a spike. Those of a source that is noisy or failing are not a fault of their own.
        alone_at_fault = trust["reason"] == SPIKES or trust["suspicion"] < SUSPECT_AT
        add_evidence(sensor, OUTLIERS, SPIKE_EVIDENCE * alone_at_fault)
    sensor["widest_move"] *= 0.9999
    if distance > 1:
        sensor["outlying"], sensor["outlier"] = min(sensor["outlying"] + 1, 2), vote - record["predicted"]
    else:
        sensor["outlying"], sensor["sound"] = 0, vote
    record["verdict"], record["reason"], record["certainty"] = _decide(fleet, sensor, trust, vote, distance)
    if is_reference(sensor) and sensor["votes"] > 1:
        moves = fleet["recent_moves"]
        moves[fleet["moves"] % len(moves)] = vote - fleet["level"] - sensor["deviation"]
        fleet["moves"] += 1
