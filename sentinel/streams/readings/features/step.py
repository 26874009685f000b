"""The sharpest step that a source has made and not taken back, and what came of it.

An instrument steps in one vote and then holds. The world takes several votes, and then decays. So a
jump is weighed one vote later, against the jumps on both sides of it.
"""

import math
from typing import NamedTuple

from sentinel.records import HOUR_NS
from sentinel.stats.compiled import inner
from sentinel.stats.fields import Fields, Pooled
from sentinel.streams.readings.features.part import (
    HABIT_VOTES,
    Part,
    faded,
    limited,
    log_duration,
    precision,
    rate,
)
from sentinel.streams.readings.observation import Context, Observation


class Jump(Fields):
    height: float
    blur: float  # the jump that was usual just then, plus those beside it
    before: float  # the deviation that it left
    time_ns: int
    move: float
    company: float  # share of the fleet that stepped the same way


class Step(Fields):
    last: Jump
    standing: Jump
    votes: int  # since the standing step, or 0 if there is none
    held: float  # share of its height that still stands
    wobble: float
    usual_share: Pooled  # of its votes that were steps
    highest: Pooled  # of the steps that came to nothing


class Features(NamedTuple):
    step_in_units: float
    step_sharpness: float
    step_strength: float
    step_duration: float
    step_own_share: float
    step_company: float
    step_held: float
    step_wobble: float
    step_over_record: float
    new_step: float
    usual_steps: float
    fleet_steps: float


_LEAST_SHARPNESS, _LEAST_UNITS = 1.5, 0.5
# A step is gone when less than this share of it is left.
_GONE_SHARE = 0.3
# What still stands is averaged over the longer of these.
_HELD_VOTES, _HELD_NS = 32, 8 * HOUR_NS
_LARGEST_SHARE = 3.0
_LONGEST_GAPS = 6
# The longer a step has held, the harder it is to displace. Or each shower would hide an offset.
_SENIORITY_POWER = 0.4


@inner
def _share(size: float, jump: Jump) -> float:
    return min(max(size / jump.height, -_LARGEST_SHARE), _LARGEST_SHARE) if jump.height else 0.0


@inner
def _sharpness(jump: Jump) -> float:
    return abs(jump.height) / jump.blur if jump.height else 0.0


@inner
def _drop(own: Step, seen: Observation, fleet: Context) -> None:
    if own.votes and not seen.accused:
        own.highest = max(own.highest, abs(limited(own.standing.height, seen, fleet)))
    own.votes = 0


@inner
def _follow(own: Step, seen: Observation, fleet: Context) -> None:
    own.votes += 1
    left, weight = _share(seen.deviation - own.standing.before, own.standing), precision(seen)
    memory = max(_HELD_VOTES, _HELD_NS / (seen.usual_elapsed_ns + 1))
    own.held += (left - own.held) * min(weight / min(own.votes, memory), 1.0)
    own.wobble += (abs(left - 1) - own.wobble) * min(weight / min(own.votes, 2 * memory), 1.0)
    if own.held < _GONE_SHARE / 2:
        _drop(own, seen, fleet)


@inner
def _weigh_last(own: Step, seen: Observation, fleet: Context) -> bool:
    """Say whether the last jump was a step away from the source's place. It stands if it is the sharpest."""
    last, step = own.last, own.standing
    if _sharpness(last) < _LEAST_SHARPNESS or abs(last.height) < _LEAST_UNITS * seen.unit:
        return False
    if own.votes and abs(_share(last.height, step) + 1) < _GONE_SHARE:
        _drop(own, seen, fleet)
        return False
    if _share(seen.deviation, last) < _GONE_SHARE:
        return False
    left = (
        min(own.held, max(_share(seen.settled, step), _GONE_SHARE) + 1 / own.votes, 1.0) if own.votes else 0.0
    )
    seniority = own.votes**_SENIORITY_POWER
    if _sharpness(last) * abs(last.height) > seniority * left**2 * _sharpness(step) * abs(step.height):
        _drop(own, seen, fleet)
        step.height, step.blur, step.before, step.time_ns = last.height, last.blur, last.before, last.time_ns
        step.move, step.company = last.move, last.company
        own.votes, own.held, own.wobble = 1, 1.0, 0.0
    return True


@inner
def _update(own: Step, typical: Step, seen: Observation, usual: Observation, fleet: Context) -> None:
    last = own.last
    own.highest = faded(own.highest, seen)
    last.blur += abs(seen.jump)
    stepped = _weigh_last(own, seen, fleet)
    if own.votes:
        _follow(own, seen, fleet)
    if not seen.accused:
        own.usual_share += (stepped - own.usual_share) * rate(seen, HABIT_VOTES)
    last.blur = seen.jump_noise + abs(last.height)
    if seen.elapsed_ns > _LONGEST_GAPS * seen.usual_elapsed_ns:
        # Any change may hide in a silence.
        last.blur += abs(seen.jump)
    last.height, last.before, last.time_ns = seen.jump, seen.deviation - seen.jump, seen.time_ns
    last.move = seen.move
    last.company = fleet.rose_share if seen.jump > 0 else fleet.fell_share


@inner
def _describe(own: Step, typical: Step, seen: Observation, usual: Observation, fleet: Context) -> Features:
    step = own.standing
    stands = 1.0 if own.votes > 0 and step.height * seen.side > 0 else 0.0
    height, own_share = stands * abs(step.height), _share(step.move, step)
    record, fleet_record = own.highest + 2 * seen.usual_jump, typical.highest + 2 * usual.usual_jump
    novelty = height / (max(record, fleet_record) + fleet.floor)
    # High only when all agree: it was sharp and new, it was the source's own, and it holds.
    strength = math.sqrt(_sharpness(step) * novelty) * max(min(own_share, own.held, 1.0), 0.0)
    return Features(
        step_in_units=height / seen.unit,
        step_sharpness=stands * _sharpness(step),
        step_strength=strength,
        step_duration=log_duration(stands * (seen.time_ns - step.time_ns)),
        step_own_share=stands * own_share,
        step_company=stands * step.company,
        step_held=stands * own.held,
        step_wobble=stands * own.wobble,
        step_over_record=height / (record + fleet.floor),
        # The last jump has yet to be weighed, so the new reading stands in for the next.
        new_step=seen.side * own.last.height / (own.last.blur + abs(seen.reading_residual - seen.residual)),
        usual_steps=own.usual_share * HABIT_VOTES,
        fleet_steps=typical.usual_share * HABIT_VOTES,
    )


STEP = Part("step", Step, Features, _update, _describe)
