"""How far a source has lain from what was expected, over spans from a few votes to days."""

from typing import NamedTuple

from sentinel.records import DAY_NS, HOUR_NS
from sentinel.stats.compiled import inner
from sentinel.stats.fields import Fields, Pooled
from sentinel.streams.readings.features.part import (
    HABIT_VOTES,
    Part,
    faded,
    limited,
    log_ratio,
    precision,
    rate,
)
from sentinel.streams.readings.observation import Context, Observation


class Bias(Fields):
    # Averages of the residual.
    medium: float
    hours: float
    days: float
    medium_size: Pooled
    days_size: Pooled
    # The largest believed average over hours.
    record: float
    # The residual nearest to zero of late. A true event leaves it there, and an offset lifts it.
    envelope: float
    # How far the residual strays from its recent average. An offset leaves that as it was.
    scatter: Pooled
    # The deviation from a plain offset, which cannot be misled by a wrong gain.
    plain: float
    # Its distance from its own average. This stays small when it is the fleet that has moved.
    alone: float


class Features(NamedTuple):
    residual_in_noise: float
    bias_in_scales: float
    bias_in_units: float
    medium_in_scales: float
    medium_in_units: float
    hours_in_units: float
    days_in_scales: float
    hours_over_record: float
    fleet_medium: float
    fleet_days: float
    deviation_in_units: float
    settled_from_majority: float
    envelope_in_units: float
    scatter_in_units: float
    scatter_over_scale: float
    scatter_over_fleet: float
    plain_in_units: float
    alone_in_units: float
    alone_in_swings: float


_MEDIUM_VOTES, _ALONE_VOTES = 32, 6
_HOURS_NS, _DAYS_NS = 5 * HOUR_NS, 3 * DAY_NS // 2
_LARGEST_RATE = 0.3


@inner
def _timed_rate(seen: Observation, span_ns: float, weight: float) -> float:
    return min(weight * seen.elapsed_ns / span_ns, _LARGEST_RATE)


@inner
def _update(own: Bias, typical: Bias, seen: Observation, usual: Observation, fleet: Context) -> None:
    residual, weight = limited(seen.residual, seen, fleet), precision(seen)
    own.medium += (residual - own.medium) * weight / _MEDIUM_VOTES
    own.hours += (residual - own.hours) * _timed_rate(seen, _HOURS_NS, weight)
    own.days += (residual - own.days) * _timed_rate(seen, _DAYS_NS, weight)
    own.medium_size, own.days_size = abs(own.medium), abs(own.days)
    own.record = max(faded(own.record, seen), seen.believed * min(abs(own.hours), abs(own.hours - own.days)))

    daily = _timed_rate(seen, DAY_NS, 1.0)
    own.scatter += (abs(residual - own.hours) - own.scatter) * max(2 * daily, rate(seen, HABIT_VOTES))
    plain = limited(seen.value - fleet.level - seen.fit.offset, seen, fleet)
    own.plain += (plain - own.plain) * weight / _MEDIUM_VOTES
    own.alone += (limited(seen.value - seen.fit.average, seen, fleet) - own.alone) / _ALONE_VOTES
    if seen.bias * own.envelope < 0:
        own.envelope = 0.0
    shrinks = abs(seen.bias) < abs(own.envelope)
    own.envelope += (seen.bias - own.envelope) * (1.0 if shrinks else daily)


@inner
def _describe(own: Bias, typical: Bias, seen: Observation, usual: Observation, fleet: Context) -> Features:
    per_unit, per_scale = seen.side / seen.unit, seen.side / (seen.fit.scale + fleet.floor)
    return Features(
        residual_in_noise=seen.side * seen.residual / seen.noise,
        bias_in_scales=seen.bias * per_scale,
        bias_in_units=seen.bias * per_unit,
        medium_in_scales=own.medium * per_scale,
        medium_in_units=own.medium * per_unit,
        hours_in_units=own.hours * per_unit,
        days_in_scales=own.days * per_scale,
        hours_over_record=seen.side * own.hours / (own.record + seen.fit.scale + fleet.floor),
        fleet_medium=typical.medium_size / fleet.unit,
        fleet_days=typical.days_size / fleet.unit,
        deviation_in_units=seen.deviation * per_unit,
        settled_from_majority=(seen.settled - fleet.majority) * per_unit,
        envelope_in_units=own.envelope * per_unit,
        scatter_in_units=own.scatter / seen.unit,
        scatter_over_scale=log_ratio(own.scatter, seen.fit.scale, fleet.floor),
        scatter_over_fleet=log_ratio(own.scatter, typical.scatter, fleet.floor),
        plain_in_units=own.plain * per_unit,
        alone_in_units=own.alone * per_unit,
        alone_in_swings=seen.side * own.alone / (seen.fit.swing + fleet.floor),
    )


BIAS = Part("bias", Bias, Features, _update, _describe)
