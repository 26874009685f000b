"""Numbers as devices and exports write them, perhaps with a unit."""

import math
import re

from sentinel.quantities.units import unit_named

# Beyond this lie only error codes, such as the largest float32, and squares that overflow.
LARGEST = 1e30
# What the Arduino DS18B20 library returns for a probe that does not answer, in °C.
DISCONNECTED = -127.0
# What loggers write for a missing or overflowing value. The positive ones may well be true values.
NEGATIVE_CODES = (-99999.0, -32768.0, -9999.0, -7999.0, -6999.0, -999.9, -999.0)
MISSING_CODES = (*NEGATIVE_CODES, 6999.0, 7999.0, 9999.0, 65535.0)

_QUANTITY = re.compile(
    r"([-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d++)?)\s*+([^\d\s.,:+-].{0,23})?", re.ASCII
)
_NO_NUMBER = frozenset({"nan", "inf", "infinity", "null", "none", "ovf"})


def parse_quantity(raw: object) -> tuple[float, str] | None:
    """A number and the unit written after it. NaN is a device's error, and None is no number at all.

    Only a known unit makes text a quantity: "5A3F" and "2nd" are names.

    >>> parse_quantity("1.26 kW"), parse_quantity(None), parse_quantity("ON"), parse_quantity(True)
    ((1.26, 'kW'), (nan, ''), None, None)
    """
    if type(raw) is float or type(raw) is int:
        return (float(raw) if -LARGEST < raw < LARGEST else math.nan), ""
    if raw is None:
        return math.nan, ""
    if not isinstance(raw, str):
        return None
    text = raw.strip()
    found = _QUANTITY.fullmatch(text)
    if found is None:
        return (math.nan, "") if text.lower().lstrip("+-") in _NO_NUMBER else None
    number, unit = float(found[1]), found[2] or ""
    if unit and not unit_named(unit):
        return None
    return (number if abs(number) < LARGEST else math.nan), unit
