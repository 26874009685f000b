"""How the reading that has just arrived differs from the last vote. This is what shows a spike."""

from typing import NamedTuple

from sentinel.stats.compiled import inner
from sentinel.stats.fields import Fields, Pooled
from sentinel.streams.readings.features.part import (
    HABIT_VOTES,
    Part,
    after_gap,
    faded,
    limited,
    rate,
)
from sentinel.streams.readings.observation import LATEST, Context, Observation


class Outliers(Fields):
    largest_jump: Pooled  # that was believed
    # Shares of its votes that were far jumps undone at once: lately, and while it was believed.
    recent_share: float
    usual_share: Pooled
    previous_jump: float


class Features(NamedTuple):
    reading_in_noise: float
    reading_in_units: float
    reading_on_side: float
    leap_in_noise: float
    leap_in_units: float
    leap_over_record: float
    leap_over_fleet_record: float
    leap_over_range: float
    own_move: float
    holds: float
    reading_gap: float
    fleet_pace: float
    reported: float
    beyond_own_range: float
    recent_spikes: float
    usual_spikes: float
    fleet_spikes: float


_FAR_JUMPS = 6.0
_RECENT_VOTES = 100
_UNDONE_SHARE = 0.25


@inner
def _update(own: Outliers, typical: Outliers, seen: Observation, usual: Observation, fleet: Context) -> None:
    far = _FAR_JUMPS * min(seen.jump_noise, usual.usual_jump + seen.unit)
    undone = abs(seen.jump + own.previous_jump) < _UNDONE_SHARE * abs(seen.jump)
    spiked = undone and abs(seen.jump) > far
    own.recent_share += (spiked - own.recent_share) / _RECENT_VOTES
    own.usual_share += (spiked - own.usual_share) * rate(seen, HABIT_VOTES)
    own.largest_jump = faded(own.largest_jump, seen)
    if seen.believed and abs(seen.residual) > abs(seen.jump) / 2:
        own.largest_jump = max(own.largest_jump, abs(limited(seen.jump, seen, fleet)))
    own.previous_jump = seen.jump


@inner
def _describe(
    own: Outliers, typical: Outliers, seen: Observation, usual: Observation, fleet: Context
) -> Features:
    fit, residual = seen.fit, seen.reading_residual
    leap = residual - seen.residual
    direction = 1.0 if residual > 0 else -1.0
    beyond = max(seen.reading - fit.high, fit.low - seen.reading, 0.0)
    return Features(
        reading_in_noise=abs(residual) / seen.noise,
        reading_in_units=abs(residual) / seen.unit,
        reading_on_side=seen.side * residual / seen.unit,
        leap_in_noise=direction * leap / after_gap(seen.jump_noise, seen.reading_elapsed_ns, seen, fleet),
        leap_in_units=direction * leap / seen.unit,
        leap_over_record=direction * leap / (own.largest_jump + fleet.floor),
        leap_over_fleet_record=direction * leap / (typical.largest_jump + fleet.floor),
        leap_over_range=direction * leap / (fit.high - fit.low + seen.unit),
        holds=direction * seen.jump / (abs(leap) + seen.jump_noise),
        reading_gap=seen.reading_elapsed_ns / (seen.usual_elapsed_ns + 1) - 1,
        own_move=direction * (seen.reading - seen.value) / (seen.usual_move + fleet.floor),
        fleet_pace=fleet.pace / fleet.unit,
        reported=float(min(fleet.reported, LATEST)),
        beyond_own_range=beyond / (fit.high - fit.low + seen.unit),
        recent_spikes=own.recent_share * _RECENT_VOTES,
        usual_spikes=own.usual_share * _RECENT_VOTES,
        fleet_spikes=typical.usual_share * _RECENT_VOTES,
    )


OUTLIERS = Part("outliers", Outliers, Features, _update, _describe)
