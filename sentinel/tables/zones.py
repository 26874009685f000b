"""The zone that a header or a cell names."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from sentinel.tables.problems import FileError

# Abbreviations that mean one offset, in hours, wherever they are used.
_HOURS = {
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8},
    **{"HST": -10, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3},
    **{"SAST": 2, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11},
    **{"NZST": 12, "NZDT": 13},
}
_SEVERAL_ZONES = ("CST", "BST", "IST", "AST")
# Clocks that change, by their summer time.
_REGIONS = {
    **{"EDT": "America/New_York", "CDT": "America/Chicago", "MDT": "America/Denver"},
    **{"PDT": "America/Los_Angeles", "BST": "Europe/London", "CEST": "Europe/Berlin"},
    **{"MESZ": "Europe/Berlin", "EEST": "Europe/Athens", "AEDT": "Australia/Sydney"},
}
_OFFSET = re.compile(r"(?i:(?<!/)(?:UTC|GMT) ?|[(\[]|^)([+-](?:1[0-4]|0?\d)(?::?[0-5]\d)?)(?!\d)")
_REGION = re.compile(r"\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US|Etc)/[\w/+-]+")
_TITLE = re.compile(r"time[ _]?zone\W*|utc[ _]offset\b\W*", re.IGNORECASE)


def fixed_zone(offset: str) -> tzinfo:
    digits = offset[1:].replace(":", "")
    minutes = int(digits) * 60 if len(digits) <= 2 else int(digits[:-2]) * 60 + int(digits[-2:])
    return timezone(timedelta(minutes=-minutes if offset[0] == "-" else minutes))


def is_abbreviation(text: str) -> bool:
    return text in _HOURS or text in _SEVERAL_ZONES or text in ("UTC", "GMT")


def abbreviated(name: str, given: tzinfo | None, year: int) -> tzinfo | None:
    """The offset that a name such as CST has in the zone that the user gave, or else everywhere.

    >>> str(abbreviated("CST", ZoneInfo("Asia/Taipei"), 2024)), abbreviated("CST", None, 2024)
    ('UTC+08:00', None)
    """
    for month in (1, 7):
        moment = datetime(year, month, 1, tzinfo=given)
        if moment.tzname() == name:
            return timezone(moment.utcoffset() or timedelta())
    return timezone(timedelta(hours=_HOURS[name])) if name in _HOURS else given


def stated_zone(names: Sequence[str], titles: Sequence[str], given: tzinfo | None) -> tzinfo | None:
    """The zone in the names of the time's columns, or in a title that speaks of one. Else the given one.

    >>> [str(stated_zone([name], [], None)) for name in ("Date Time, GMT-05:00", "Zeit (MEZ)", "Date/Time")]
    ['UTC-05:00', 'UTC+01:00', 'None']
    """
    texts = list(names)
    for title, below in zip(titles, [*titles[1:], ""], strict=False):
        if found := _TITLE.search(title):
            # The titles may be a small table of their own.
            texts += [title[found.end() :], *_REGION.findall(below)]
    return next(filter(None, (_zone_in(text[:400].replace("−", "-"), given) for text in texts)), given)


def _zone_in(text: str, given: tzinfo | None) -> tzinfo | None:
    if region := _REGION.search(text):
        try:
            return ZoneInfo(region[0])
        except (KeyError, ValueError, OSError):
            pass
    if offset := _OFFSET.search(text):
        return fixed_zone(offset[1])
    words = re.findall(r"[A-Za-z]+", text)
    names = [word for word in words if is_abbreviation(word)]
    if len(names) > 1 and (summer := next((name for name in names if name in _REGIONS), None)):
        return given or ZoneInfo(_REGIONS[summer])
    if {"utc", "gmt"} & {word.lower() for word in words}:
        return UTC
    # People also write the winter's name for a clock that changes, so a zone that is given wins.
    if not names or given:
        return None
    if names[0] in _SEVERAL_ZONES:
        raise FileError(several_zones(names[0]) + ".")
    return timezone(timedelta(hours=_HOURS[names[0]]))


def several_zones(name: str) -> str:
    return f"{name} may mean several zones: add --timezone with one such as America/Chicago"
