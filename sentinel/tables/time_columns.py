"""Which columns of a table hold the time, whole or in parts, and how they make one cell."""

import re
from collections.abc import Collection, Mapping

from sentinel.config.stream import Kind
from sentinel.tables.cells import Cells, cells_of
from sentinel.tables.roles import Header, key_of
from sentinel.tables.sheet import Sheet
from sentinel.tables.times import looks_like_date, other_unit
from sentinel.tables.zones import is_abbreviation

_CLOCK = re.compile(r"\s*\d\d?:\d\d(?!:\w\w:)")
_CALENDAR = {
    "year": ("year", "yr", "yyyy", "yy"),
    "month": ("month", "mo", "mon", "mm"),
    "day": ("day", "dy", "dd"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute", "mn", "mm", "min"),
    "second": ("second", "sec", "ss"),
}
# The roles of a time that is spread over several columns. `time` is always the finest of them.
TIME_ROLES = ("date", *_CALENDAR, "time", "zone")
_TIMELY = re.compile(r"time|date|datum|epoch|yyyy|^(ts\d*|tst|utc)$")
_FIRST_COLUMNS = 20
# Seconds to nanoseconds since 1970, from 2001 on.
_EPOCH = re.compile(r"[1-4]\d{9}(\d{3}){0,3}([.,]\d*)?")


def time_cells(sheet: Sheet, columns: Mapping[str, str]) -> Cells:
    spread = [role for role in TIME_ROLES[:-1] if role in columns]
    cells = sheet.coded(columns["time"])
    if len(spread) > 1:
        rows = zip(*(sheet.cells(columns[role]) for role in spread), strict=True)
        cells = cells_of([_one_time([cell.strip() for cell in row], spread[0] == "date") for row in rows])
    if "zone" in columns:
        zones = sheet.cells(columns["zone"])
        cells = cells_of([f"{time} {zone}" for time, zone in zip(cells.tolist(), zones, strict=True)])
    return cells


def assign_time(sheet: Sheet, header: Header, kind: Kind, ignored: Collection[str]) -> set[str]:
    """Find the column of the time, or the columns of its parts. Return the name of one that is empty."""
    columns, told = header.columns, "time" in header.columns
    header.assign("time")
    if "time" in columns and not told and kind != "readings" and not sheet.sample(columns["time"]):
        return {columns.pop("time")}
    free = [name for name in list(sheet.columns)[:_FIRST_COLUMNS] if name not in ignored]
    if "time" in columns and _holds_clock(sheet, columns["time"]):
        days = sorted(
            (name for name in free if _holds_days(sheet, name)), key=lambda name: key_of(name) != "date"
        )
        if days:
            columns["date"] = days[0]
        elif not told and (whole := next((name for name in free if holds_times(sheet, name)), None)):
            columns["time"] = whole
        else:
            header.assign("date", ["date", "day", "datum"])
    elif not told and not ("time" in columns and holds_times(sheet, columns["time"])):
        # Among features, only the first column may be the time. Beside dates, "Ts" is a temperature.
        others = free[: 1 if kind == "items" else None]
        if dated := next((name for name in others if holds_times(sheet, name)), None):
            columns["time"] = dated
    # Among features, an hour or a month is something to learn from.
    if kind != "items":
        _assign_parts(sheet, header, free)
        zone = header.find(["tzcd", "tz", "timezone"])
        if zone and "time" in columns and _takes_zone(sheet, columns["time"], zone):
            header.assign("zone", [key_of(zone)])
    return set()


def unreadable_time(sheet: Sheet) -> str | None:
    """The first cell of a column that is named as times are, for a table in which none were found."""
    names = (name for name in sheet.columns if _TIMELY.search(key_of(name)) and sheet.holds_words(name))
    return next((sheet.sample(name)[0] for name in names), None)


def _assign_parts(sheet: Sheet, header: Header, free: list[str]) -> None:
    columns = header.columns
    parts: dict[str, str] = {}
    if "time" not in columns:
        if all(header.find(keys) for keys in list(_CALENDAR.values())[:3]):
            parts = _run_of(header, list(_CALENDAR))
    elif "date" not in columns and _holds_days(sheet, columns["time"]):
        clock = next((name for name in free if _holds_clock(sheet, name)), None)
        finer = {"clock": clock} if clock else _run_of(header, list(_CALENDAR)[3:])
        parts = {"date": columns["time"], **finer} if finer else {}
    if parts:
        columns["time"] = parts.popitem()[1]
        columns |= parts


def _run_of(header: Header, roles: list[str]) -> dict[str, str]:
    """The columns of these roles, up to the first that is missing."""
    found = {}
    for role in roles:
        # Beside "max", "min" is no minute.
        name = header.take(key for key in _CALENDAR[role] if key != "min" or not header.count("max"))
        if name is None:
            break
        found[role] = name
    return found


def _one_time(parts: list[str], dated: bool) -> str:
    """
    >>> _one_time(["24", "3", "9", "7"], False), _one_time(["9 Mar 2024", "7:30 pm"], True)
    ('2024-3-9 7:00', '9 Mar 2024 7:30 pm')
    """
    day, clock = (parts[0], parts[1:]) if dated else ("-".join(parts[:3]), parts[3:])
    if not dated and len(parts[0]) == 2:
        day = ("20" if parts[0] < "69" else "19") + day
    elif len(day) == 8 and day.isdigit():
        day = f"{day[:4]}-{day[4:6]}-{day[6:]}"
    if len(clock) == 1 and clock[0].isdigit():
        clock.append("0")
    return f"{day} {':'.join(clock[:1] + [part.zfill(2) for part in clock[1:]])}".strip()


def holds_times(sheet: Sheet, name: str) -> bool:
    """Plain numbers are times only under a name that speaks of one."""
    sample, key = sheet.sample(name, 5), key_of(name)
    timely = _TIMELY.search(key) is not None
    count = sum(looks_like_date(cell) or (timely and _is_stamp(cell)) for cell in sample)
    return count * 2 > len(sample)


def _is_stamp(cell: str) -> bool:
    return other_unit(cell) == "digits" or _EPOCH.fullmatch(cell) is not None


def _holds_days(sheet: Sheet, name: str) -> bool:
    sample = sheet.sample(name, 5)
    return holds_times(sheet, name) and all(
        len(cell) == 8 if cell.isdigit() else ":" not in cell for cell in sample
    )


def _holds_clock(sheet: Sheet, name: str) -> bool:
    sample = sheet.sample(name, 5)
    return any(map(_CLOCK.match, sample)) and not any(map(looks_like_date, sample))


def _takes_zone(sheet: Sheet, time: str, zone: str) -> bool:
    local = all(re.search(r"(^|[ T])\d\d?:\d\d(:[\d.]+)?( ?[AP]M)?$", cell) for cell in sheet.sample(time, 5))
    return local and all(map(is_abbreviation, sheet.sample(zone)))
