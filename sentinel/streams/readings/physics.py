"""What physics and loggers' manuals say of a value, whatever its peers read.

A quantity's bounds, from `quantities/catalogue.py`, apply only once the fleet has kept to them: one that
counts in hundredths of a degree is left alone.
"""

from sentinel.quantities.numbers import MISSING_CODES
from sentinel.stats.compiled import inner
from sentinel.streams.readings.observation import Context, Observation
from sentinel.streams.readings.reasons import DEVICE_ERROR, OUT_OF_RANGE
from sentinel.streams.readings.state import Bounds
from sentinel.trust.machine import OK

# Anything larger is no measurement, and its square would overflow a fit.
LARGEST_VALUE = 1e15

_FITTING_SHARE, _TELLING_VOTES = 0.25, 200
_REMEMBERED_READINGS = 100_000
# A code is a true value unless it is this many times as large as any that the fleet has sent of late.
_CODE_RATIO = 2.0
_SUDDEN_RANGES, _SUDDEN_MOVES = 3.0, 150.0
# To be in another unit, a source must follow the level by about that factor, and with little error.
_GAIN_TOLERANCE, _SWING_SCALES, _NEAR_UNITS = 0.25, 3.0, 3.0


@inner
def check_value(bounds: Bounds, value: float, votes: bool) -> int:
    """Why a value is impossible, or `OK`. If it `votes`, it also tells whether the bounds fit the fleet."""
    if not max(bounds.low, -LARGEST_VALUE) <= value <= min(bounds.high, LARGEST_VALUE):
        return OUT_OF_RANGE
    if abs(value) > _CODE_RATIO * bounds.largest:
        for code in MISSING_CODES:
            if value == code:
                return DEVICE_ERROR
    within = bounds.known_low <= value <= bounds.known_high
    if votes and (bounds.votes < _TELLING_VOTES or bounds.known_share <= _FITTING_SHARE):
        bounds.votes += 1
        fits = within and value <= bounds.usual_high
        bounds.known_share += (fits - bounds.known_share) / min(bounds.votes, _REMEMBERED_READINGS)
    if not within and bounds.known_share > _FITTING_SHARE:
        return OUT_OF_RANGE
    # It at most doubles, so that one wild value does not let the codes in.
    grown = min(abs(value), _CODE_RATIO * bounds.largest) if bounds.largest else abs(value)
    bounds.largest = max(bounds.largest * (1 - 1 / _REMEMBERED_READINGS), grown)
    return OK


@inner
def in_other_unit(
    bounds: Bounds, seen: Observation, usual: Observation, fleet: Context, stepped: bool
) -> bool:
    """Whether a reading lies where its fleet would in the other unit. No past of its own could show that.

    A unit is changed in one step. A freezer at -18 °C that thaws to 0 °C only passes through its Fahrenheit.
    """
    follows = abs(1 + seen.fit.place[1] - bounds.other_factor) < _GAIN_TOLERANCE
    follows = follows and seen.fit.swing > _SWING_SCALES * seen.fit.scale
    middle, reach = fleet.level + usual.place, _NEAR_UNITS * (fleet.breadth + fleet.unit)
    fits = abs((seen.reading - bounds.other_offset) / bounds.other_factor - middle) < reach
    return (follows or stepped) and fits and abs(seen.reading - middle) > 2 * reach


@inner
def is_switching(fleet: Context, seen: Observation, usual: Observation) -> bool:
    """Loads that share no signal step whenever they are switched. Only a stuck one can be told."""
    alone = seen.fit.swing < _SWING_SCALES * seen.fit.scale
    return fleet.switched and (alone or usual.fit.swing < _SWING_SCALES * usual.fit.disagreement)


@inner
def is_too_sudden(seen: Observation, fleet: Context) -> bool:
    """An inert quantity cannot leap this far in one reading."""
    leap, fit = abs(seen.reading_residual - seen.residual), seen.fit
    gaps = max(seen.reading_elapsed_ns / (seen.usual_elapsed_ns + 1), 1.0)
    far = max(_SUDDEN_RANGES * (fit.high - fit.low + seen.unit), _SUDDEN_MOVES * gaps * seen.usual_move)
    return fleet.inert and fit.samples > 0 and min(leap, abs(seen.reading_residual)) > far
