"""How suddenly a source came to be where it is. Averages show a step that noise hides in any one jump."""

from typing import NamedTuple

from sentinel.stats.compiled import inner
from sentinel.stats.fields import Fields, Pooled
from sentinel.streams.readings.features.part import HABIT_VOTES, Part, limited, log_duration, rate
from sentinel.streams.readings.observation import Context, Observation


class Onset(Fields):
    # Averages of the residual. Their difference is its present rise.
    fast: float
    slow: float
    lasting: float
    usual_rise: Pooled
    # Since `lasting` last changed sides, and towards that side.
    steepest: float
    steepest_ns: int
    largest_jump: float
    steepest_fall: float


class Features(NamedTuple):
    rise_in_units: float
    steepest_in_units: float
    steepest_over_usual: float
    steepest_share: float
    steepest_age: float
    jump_share: float
    jump_over_usual: float
    fall_share: float


_FAST_VOTES, _SLOW_VOTES, _LASTING_VOTES = 2.5, 10, 24
_NEAR_UNITS = 0.25


@inner
def _update(own: Onset, typical: Onset, seen: Observation, usual: Observation, fleet: Context) -> None:
    residual = limited(seen.residual, seen, fleet)
    own.fast += (residual - own.fast) / _FAST_VOTES
    own.slow += (residual - own.slow) / _SLOW_VOTES
    before = own.lasting
    own.lasting += (residual - own.lasting) / _LASTING_VOTES
    rise = own.fast - own.slow
    if seen.believed:
        own.usual_rise += (abs(rise) - own.usual_rise) * rate(seen, HABIT_VOTES)
    if before * own.lasting <= 0 or max(abs(own.lasting), abs(own.fast)) < _NEAR_UNITS * seen.unit:
        own.steepest = own.largest_jump = own.steepest_fall = 0.0
    side = 1.0 if own.lasting > 0 else -1.0
    if side * rise > own.steepest:
        own.steepest, own.steepest_ns, own.steepest_fall = side * rise, seen.time_ns, 0.0
    own.steepest_fall = max(own.steepest_fall, -side * rise)
    own.largest_jump = max(own.largest_jump, min(side * seen.jump, side * residual, side * seen.move))


@inner
def _describe(own: Onset, typical: Onset, seen: Observation, usual: Observation, fleet: Context) -> Features:
    stands = 1.0 * (own.lasting * seen.side > 0)
    steepest, size = stands * own.steepest, abs(own.slow) + seen.unit / 2
    return Features(
        rise_in_units=seen.side * (own.fast - own.slow) / seen.unit,
        steepest_in_units=steepest / seen.unit,
        steepest_over_usual=steepest / (own.usual_rise + fleet.floor),
        steepest_share=steepest / size,
        steepest_age=log_duration((steepest > 0) * float(seen.time_ns - own.steepest_ns)),
        jump_share=stands * own.largest_jump / size,
        jump_over_usual=stands * own.largest_jump / (seen.usual_jump + fleet.floor),
        fall_share=stands * own.steepest_fall / (steepest + fleet.floor),
    )


ONSET = Part("onset", Onset, Features, _update, _describe)
