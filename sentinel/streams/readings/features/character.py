"""What kind of source and fleet this is: how long known, how well predicted, how wild."""

import math
from typing import NamedTuple

from sentinel.stats.compiled import inner
from sentinel.stats.fields import Fields, Pooled
from sentinel.streams.readings.features.part import (
    HABIT_VOTES,
    Part,
    limited,
    log_duration,
    log_ratio,
    rate,
)
from sentinel.streams.readings.observation import Context, Observation


class Character(Fields):
    # The mean size of its believed residuals, which unlike the fit's were not fitted to.
    error: Pooled


class Features(NamedTuple):
    known_samples: float
    known_duration: float
    cadence: float
    references: float
    scale_in_units: float
    error_over_scale: float
    fleet_error: float
    own_unit: float
    own_disagreement: float
    predictability: float
    fleet_predictability: float
    fitted_gain: float
    tail: float
    fleet_tail: float
    skew: float
    fleet_skew: float
    smoothness: float
    coarseness: float
    turbulence: float
    jump_turbulence: float
    level_novelty: float
    inert: float
    bursty: float
    switched: float


_ENOUGH_REFERENCES = 30


@inner
def _update(
    own: Character, typical: Character, seen: Observation, usual: Observation, fleet: Context
) -> None:
    if seen.believed:
        own.error += (abs(limited(seen.residual, seen, fleet)) - own.error) * rate(seen, HABIT_VOTES)


@inner
def _describe(
    own: Character, typical: Character, seen: Observation, usual: Observation, fleet: Context
) -> Features:
    fit, floor = seen.fit, fleet.floor
    return Features(
        known_samples=math.log(1.0 + fit.samples),
        known_duration=log_duration(fit.span_ns),
        cadence=log_duration(seen.usual_elapsed_ns),
        references=math.log(1.0 + min(fleet.references, _ENOUGH_REFERENCES)),
        scale_in_units=log_ratio(fit.scale, fleet.unit, floor),
        error_over_scale=log_ratio(own.error, fit.scale, floor),
        fleet_error=log_ratio(typical.error, fleet.unit, floor),
        own_unit=log_ratio(fit.unit, fleet.unit, floor),
        own_disagreement=log_ratio(fit.disagreement, fleet.unit, floor),
        predictability=log_ratio(fit.swing, fit.scale, floor),
        fleet_predictability=log_ratio(usual.fit.swing, fleet.unit, floor),
        fitted_gain=fit.place[1],
        tail=log_ratio(fit.tail, fit.scale, floor),
        fleet_tail=log_ratio(usual.fit.tail, usual.fit.scale, floor),
        skew=seen.side * fit.skew,
        fleet_skew=seen.side * usual.fit.skew,
        smoothness=log_ratio(fit.scale, seen.usual_jump, floor),
        coarseness=min(seen.resolution / fleet.unit, 2.0),
        turbulence=fleet.turbulence,
        jump_turbulence=fleet.jump_turbulence,
        level_novelty=abs(fleet.level - fleet.usual_level) / (fleet.level_swing + fleet.unit),
        inert=1.0 * fleet.inert,
        bursty=1.0 * fleet.bursty,
        switched=1.0 * fleet.switched,
    )


CHARACTER = Part("character", Character, Features, _update, _describe)
