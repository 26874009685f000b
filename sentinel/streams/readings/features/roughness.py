"""How much a source jumps about, against its own past and against its fleet just now."""

from typing import NamedTuple

from sentinel.stats.compiled import inner
from sentinel.stats.fields import Fields, Pooled
from sentinel.streams.readings.features.part import (
    HABIT_VOTES,
    Part,
    faded,
    limited,
    log_ratio,
    rate,
)
from sentinel.streams.readings.observation import Context, Observation


class Roughness(Fields):
    # Mean sizes of its jumps.
    recent: Pooled
    longer: Pooled
    # The smaller of each two successive jumps that go opposite ways. Noise has many, and a step none.
    zigzag: Pooled
    usual_zigzag: Pooled
    record_zigzag: float
    own_moves: Pooled
    previous_jump: float
    # The cumulative sum of Page (1954) for zigzags well above its usual ones and its fleet's.
    excess: float


class Features(NamedTuple):
    rough_over_usual: float
    longer_over_usual: float
    rough_over_fleet: float
    rough_in_units: float
    zigzag_share: float
    zigzag_in_units: float
    zigzag_over_usual: float
    zigzag_over_record: float
    zigzag_over_fleet: float
    usual_zigzag_over_fleet: float
    moves_over_jumps: float
    moves_over_fleet: float
    zigzag_excess: float


_RECENT_VOTES, _ZIGZAG_VOTES, _LONGER_VOTES = 6, 16, 64
_EXCESS_RATIO, _MOST_GAINED, _LARGEST_EXCESS = 2.0, 4.0, 20.0


@inner
def _update(
    own: Roughness, typical: Roughness, seen: Observation, usual: Observation, fleet: Context
) -> None:
    jump = limited(seen.jump, seen, fleet)
    zigzag = min(abs(jump), abs(own.previous_jump)) * (jump * own.previous_jump < 0)
    own.recent += (abs(jump) - own.recent) * rate(seen, _RECENT_VOTES)
    own.longer += (abs(jump) - own.longer) * rate(seen, _LONGER_VOTES)
    own.zigzag += (zigzag - own.zigzag) * rate(seen, _ZIGZAG_VOTES)
    own.own_moves += (abs(limited(seen.move, seen, fleet)) - own.own_moves) * rate(seen, _RECENT_VOTES)
    plain = _EXCESS_RATIO * max(own.usual_zigzag, typical.zigzag) + fleet.floor
    excess = min(zigzag / plain, _MOST_GAINED) - 1
    own.excess = min(max(own.excess + excess, 0.0), _LARGEST_EXCESS)
    own.record_zigzag = faded(own.record_zigzag, seen)
    if seen.believed:
        own.usual_zigzag += (zigzag - own.usual_zigzag) * rate(seen, HABIT_VOTES)
        # It follows slowly, so that a fault cannot set the record before it is found.
        own.record_zigzag += max(own.zigzag - own.record_zigzag, 0.0) * rate(seen, _LONGER_VOTES)
    own.previous_jump = jump


@inner
def _describe(
    own: Roughness, typical: Roughness, seen: Observation, usual: Observation, fleet: Context
) -> Features:
    floor = fleet.floor / 2
    return Features(
        rough_over_usual=log_ratio(own.recent, seen.usual_jump, floor),
        longer_over_usual=log_ratio(own.longer, seen.usual_jump, floor),
        rough_over_fleet=log_ratio(own.recent, typical.recent, floor),
        rough_in_units=own.recent / seen.unit,
        zigzag_share=log_ratio(own.zigzag, (own.recent + own.longer) / 2, floor),
        zigzag_in_units=own.zigzag / seen.unit,
        zigzag_over_usual=log_ratio(own.zigzag, own.usual_zigzag, floor),
        zigzag_over_record=log_ratio(own.zigzag, own.record_zigzag, floor),
        zigzag_over_fleet=log_ratio(own.zigzag, typical.zigzag, floor),
        usual_zigzag_over_fleet=log_ratio(own.usual_zigzag, typical.usual_zigzag, floor),
        moves_over_jumps=log_ratio(own.own_moves, own.recent, floor),
        moves_over_fleet=log_ratio(own.own_moves, typical.own_moves, floor),
        zigzag_excess=own.excess,
    )


ROUGHNESS = Part("roughness", Roughness, Features, _update, _describe)
