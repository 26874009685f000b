"""The keys of a JSON object that speak of its other fields: their time, their units and their quality."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

from sentinel.quantities.units import unit_named

# In order of preference.
TIME_KEYS = (
    *("time", "timestamp", "ts", "datetime", "_time", "@timestamp", "epoch", "unixtime", "unix_time"),
    *("measured_at", "recorded_at", "created_at", "received_at", "updated_at", "last_seen"),
    "sourcetimestamp",
)
VALUE_KEYS = ("value", "val")
_UNIT_KEY = re.compile(r"(?:(.+?)[_ -]?)??(?:units?|uom|unit_of_measurement)")
_QUALITY_KEY = re.compile(r"(?:(.+?)[_ -]?)??(?:quality|statuscode|(?:is_?)?valid)")
# These mark a value only where they stand beside one.
_VALUE_MARKS = ("q", "status")
# OPC UA sets this bit in every status code that is bad.
_BAD_CODE = 0x80000000
_CACHED_KEYS, _CACHED_CHARACTERS = 64, 2048


class Keys(NamedTuple):
    time: str | None
    valued: bool
    # Each such key, and the field that it speaks of in lower case, which is empty for all.
    units: dict[str, str]
    marks: dict[str, str]


def keys_of(fields: Collection[str]) -> Keys:
    keys = tuple(fields)
    small = len(keys) <= _CACHED_KEYS and len("".join(keys)) <= _CACHED_CHARACTERS
    return _cached(keys) if small else _sorted_out(keys)


def _sorted_out(keys: tuple[str, ...]) -> Keys:
    spelled = {key.lower(): key for key in keys}
    valued = not spelled.keys().isdisjoint(VALUE_KEYS)
    units = {key: found[1] or "" for name, key in spelled.items() if (found := _UNIT_KEY.fullmatch(name))}
    marks = {
        key: found[1] or ""
        for name, key in spelled.items()
        if (found := _QUALITY_KEY.fullmatch(name)) and (not found[1] or found[1] in spelled)
    }
    marks |= {spelled[name]: "" for name in _VALUE_MARKS if valued and name in spelled}
    return Keys(next((spelled[key] for key in TIME_KEYS if key in spelled), None), valued, units, marks)


_cached = lru_cache(maxsize=1024)(_sorted_out)


def units_in(fields: dict[str, Any], keys: Keys) -> dict[str, str]:
    """The units that an object declares, by the field's name in lower case or else by `#` and a dimension.

    >>> fields = {"level": 3, "level_unit": "cm", "TempUnit": "F", "units": {"Flow": "L/s"}}
    >>> units_in(fields, keys_of(fields))
    {'level': 'cm', 'temp': 'F', '#temperature': 'F', 'flow': 'L/s'}
    """
    units: dict[str, str] = {}
    for key, subject in keys.units.items():
        if isinstance(given := fields[key], dict) and not subject:
            units |= {name.lower(): unit for name, unit in given.items() if isinstance(unit, str)}
        elif isinstance(given, str):
            units[subject] = given
            if (unit := unit_named(given)) and (unit.dimension == "temperature" or subject not in fields):
                units.setdefault(f"#{unit.dimension}", given)
    return units


def is_bad(mark: Any) -> bool:
    """Whether a sender's mark says that a value is its own error.

    >>> [is_bad(mark) for mark in (False, "Bad_NotConnected", {"Code": 0x808C0000}, 0, "Uncertain", None)]
    [True, True, True, False, False, False]
    """
    if isinstance(mark, dict):
        return is_bad(mark.get("Code")) or is_bad(mark.get("Symbol"))
    if isinstance(mark, str):
        return mark[:5].lower().startswith(("bad", "false"))
    return mark is False or (type(mark) is int and _BAD_CODE <= mark < 2 * _BAD_CODE)
