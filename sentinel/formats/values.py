"""Numbers as devices and exports write them, and their units."""

import math
import re
from typing import Any

# Beyond this lie only error codes, such as the largest float32, and squares that overflow.
LARGEST = 1e30
# What the Arduino DS18B20 library returns for a probe that does not answer, in °C.
DISCONNECTED = -127.0

_QUANTITY = re.compile(
    r"([-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d++)?)\s*+([^\d\s.,:+-]\S{0,11})?", re.ASCII
)
_NO_NUMBER = frozenset({"nan", "inf", "infinity", "null", "none", "ovf"})
_SCALES = {
    **dict.fromkeys(("c", "cel", "celsius", "℃"), "C"),
    **dict.fromkeys(("f", "far", "fahrenheit", "℉"), "F"),
    **dict.fromkeys(("k", "kelvin"), "K"),
}
# Only these make text a quantity: "5A3F" and "2nd" are names.
_UNITS = """
    % %rh rh pa hpa kpa mpa bar mbar mb psi mmhg inhg atm ppm ppb ug/m3 µg/m3 µg/m³ μg/m³ μg/m3 mg/m3 mg/m³
    g/m3 g/m³ mg/l lx lux w kw mw va var v mv kv a ma hz khz db dba dbm mm cm m km in ft m/s km/h kmh mph kn
    mm/h l ml l/min l/h m3/h m³/h g kg lb rpm ° deg w/m2 w/m² us/cm µs/cm ms/cm ntu ph bq/m3 bq/m³ s ms
"""
_TOTAL_UNITS = frozenset({"wh", "kwh", "mwh", "varh", "kvarh", "vah", "kvah"})
_KNOWN_UNITS = frozenset(_UNITS.split()) | _TOTAL_UNITS
# Ratings that are given as words.
OPINIONS = dict.fromkeys(("like", "true", "yes", "up"), 1.0) | dict.fromkeys(
    ("dislike", "false", "no", "down"), 0.0
)


def words_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


def scale_of(unit: str) -> str:
    """C, F or K for any spelling of a temperature's unit, and otherwise nothing.

    >>> scale_of("°F"), scale_of("degC"), scale_of("hPa")
    ('F', 'C', '')
    """
    return _SCALES.get(unit.lower().removeprefix("degrees").removeprefix("deg").strip(" _°º"), "")


def is_total_unit(unit: str) -> bool:
    return unit.lower() in _TOTAL_UNITS


def to_celsius(value: float, scale: str) -> float:
    """Rounded, so that a value sent in two scales is one value, and 68.9 °F is exactly 20.5."""
    if scale == "F":
        return round((value - 32) / 1.8, 9)
    return round(value - 273.15, 9) if scale == "K" else value


def parse_quantity(raw: object) -> tuple[float, str] | None:
    """A number and the unit written after it. NaN is a device's error, and None is no number at all.

    >>> parse_quantity("21.7 °C"), parse_quantity(None), parse_quantity("ON"), parse_quantity(True)
    ((21.7, '°C'), (nan, ''), None, None)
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
    if unit and unit.lower() not in _KNOWN_UNITS and not scale_of(unit):
        return None
    return (number if abs(number) < LARGEST else math.nan), unit


def object_at(fields: dict[str, Any], key: str) -> dict[str, Any]:
    """The object under a key, which is empty if anything else is there."""
    found = fields.get(key)
    return found if isinstance(found, dict) else {}


def name_of(raw: object) -> str | None:
    """A JSON value as a name: text as it is, and 7 and 7.0 both as "7"."""
    if isinstance(raw, str):
        return raw or None
    if isinstance(raw, bool):
        return "true" if raw else "false"
    if isinstance(raw, float) and math.isfinite(raw):
        return str(int(raw) if raw.is_integer() else raw)
    return str(raw) if isinstance(raw, int) else None
