"""Cells to times, as people and programs spell them."""

import contextlib
import functools
import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal

import numpy as np

from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS, Times
from sentinel.tables.options import Spelling, Unsettled
from sentinel.tables.problems import Problem, quoted
from sentinel.tables.zones import abbreviated, fixed_zone, several_zones

NO_TIME = int(np.iinfo(np.int64).min)
UNIT_NS = {"days": DAY_NS, "hours": HOUR_NS, "minutes": 60 * SECOND_NS, "s": SECOND_NS}
UNIT_NS |= {"ms": 1_000_000, "us": 1000, "ns": 1}
DATE_ORDERS = ("dmy", "mdy", "ymd")

# The years 1824 to 2116, so that the difference of any two times fits in 64 bits.
_LIMIT_NS = 1 << 62
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EXCEL_EPOCH = datetime(1899, 12, 30)
_LONGEST_CELL = 80

_TO_SHAPE = str.maketrans("123456789", "000000000")
_BYTES_TO_SHAPE = bytes.maketrans(b"123456789", b"000000000")
_ISO_SHAPE = re.compile(r"0000-00-00[T ]00:00:00(\.0{1,9})?(Z|\+00:00|\+00)?")
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d*)?(?:[eE][+-]?\d{1,2})?", re.ASCII)
_DIGIT = re.compile(r"\d")
_DIGITS = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])(?:(?:[01]\d|2[0-3])(?:[0-5]\d){0,2})?")
_CLOCK = re.compile(
    r"(?:^|[\s,T_])(?:at )?(?P<hour>\d\d?)(?P<mark>[:.])(?P<minute>\d\d)"
    r"(?:(?P=mark)(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?(?![\d.])"
    r"\s*(?:(?P<half>[AP])(?:\.?M)?\b\.?)?"
    r"\s*(?:(?P<utc>Z\b|UTC|GMT)|(?!OCT|SEPT|SAT)(?P<zone>(?-i:[A-Z]{2,4}T|MES?Z))\b)?"
    r"\s*(?P<offset>[+-]\d\d?(?::?\d\d)?)?(?:\s*(?:UTC|\(.*\)|\[.*\]))?",
    re.ASCII | re.IGNORECASE,
)
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\.?", re.ASCII)
_MONTH_NAME = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)


def parse_times(cells: list[str], spelling: Spelling) -> tuple[Times, dict[int, Problem]]:
    """A cell that is no time gives `NO_TIME`, and a problem under its row."""
    times = _parse_uniform(cells, spelling)
    if times is not None:
        return times, {}
    distinct = dict.fromkeys(cells)
    if spelling.time_unit is None and sum(bool(other_unit(cell)) for cell in distinct) * 2 > len(distinct):
        raise Unsettled("time_unit")
    known = {cell: parse_time(cell, spelling) for cell in distinct}
    times = np.fromiter(map(known.__getitem__, cells), np.int64, len(cells))
    return times, {row: _problem(cells[row]) for row in np.flatnonzero(times == NO_TIME).tolist()}


def parse_time(cell: str, spelling: Spelling) -> int:
    """Nanoseconds since 1970, or `NO_TIME`.

    >>> {parse_time(cell, Spelling()) for cell in ("2 Jan 1970 1:00 am", "90000", "1970-01-02T02:00+01")}
    {90000000000000}
    """
    text = " ".join(cell.split())
    if len(text) > _LONGEST_CELL:
        return NO_TIME
    try:
        time_ns = _from_number(text, spelling) if _NUMBER.fullmatch(text) else _from_words(text, spelling)
    except (ValueError, OverflowError):
        return NO_TIME
    return time_ns if abs(time_ns) < _LIMIT_NS else NO_TIME


def looks_like_date(cell: str) -> bool:
    """Whether a cell spells out a date. A plain number does not."""
    if _NUMBER.fullmatch(cell.strip()) or not _DIGIT.search(cell):
        return False
    return any(parse_time(cell, Spelling(UTC, order)) != NO_TIME for order in DATE_ORDERS)


def other_unit(cell: str) -> str | None:
    """What a number could be besides a count since 1970: "digits" for 20240131, "excel" for 45322.5."""
    text = cell.strip()
    if _DIGITS.fullmatch(text):
        return "digits"
    # The years 1982 to 2064 in a spreadsheet, and a few hours of 1 January 1970 otherwise.
    return "excel" if re.fullmatch(r"[345]\d{4}(?:[.,]\d*)?", text) else None


def date_readings(cell: str) -> dict[str, date]:
    """The day that a cell is in each order in which it is one. It is empty unless the cell needs an order."""
    text = _split_clock(" ".join(cell.split()))[0] if len(cell) <= _LONGEST_CELL else ""
    return _readings_of(text) if _needs_order(text) else {}


def readable(time_ns: int) -> str:
    return (_EPOCH + timedelta(seconds=time_ns // SECOND_NS)).strftime("%Y-%m-%d %H:%M:%S")


def _problem(cell: str) -> Problem:
    if not cell.strip():
        return Problem("no_time", "the time is empty")
    if looks_like_date(cell) and (clock := _CLOCK.search(cell)) and clock["zone"]:
        return Problem("not_a_time", several_zones(clock["zone"]))
    return Problem("not_a_time", f"{quoted(cell)} is not a date and time between the years 1824 and 2116")


def _parse_uniform(cells: list[str], spelling: Spelling) -> Times | None:
    """Read a column at numpy's speed, if every cell has the same machine-made shape."""
    shape = cells[0].translate(_TO_SHAPE)
    iso = _ISO_SHAPE.fullmatch(shape)
    if not (iso and (iso[2] or spelling.zone is None)) and shape != "0" * 10:
        return None
    joined = ("\n".join(cells) + "\n").encode()
    if joined.translate(_BYTES_TO_SHAPE) != f"{shape}\n".encode() * len(cells):
        return None
    size = iso.start(2) if iso and iso[2] else len(shape)
    matrix = np.frombuffer(joined, np.uint8).reshape(len(cells), -1)
    texts = np.ascontiguousarray(matrix[:, :size]).view(f"S{size}").ravel()
    if not iso:
        # 2024072021 may be an hour in July.
        plain = spelling.time_unit in ("epoch", "s") or not (spelling.time_unit or other_unit(cells[0]))
        plain = plain and matrix[:, 0].max() < ord("4")
        return texts.astype(np.int64) * SECOND_NS if plain else None
    centuries = texts.astype("S2")
    if not np.all((centuries == b"19") | (centuries == b"20")) or np.any(
        matrix[:, size:-1] != list(shape[size:].encode())
    ):
        return None
    try:
        return texts.astype("datetime64[ns]").view(np.int64)
    except ValueError:
        return None


def _since_epoch_ns(moment: datetime, zone: tzinfo | None) -> int:
    return (moment.replace(tzinfo=moment.tzinfo or zone or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000


def _from_number(text: str, spelling: Spelling) -> int:
    if spelling.time_unit == "digits":
        return _since_epoch_ns(datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S"), spelling.zone)
    number = int(text) if text.isdigit() else Decimal(text.replace(",", "."))
    if spelling.time_unit == "excel":
        # A day's fraction is rarely saved finely enough to mean less than a second.
        return _since_epoch_ns(_EXCEL_EPOCH + timedelta(seconds=round(number * 86400)), spelling.zone)
    if spelling.time_unit in UNIT_NS:
        return int(number * UNIT_NS[spelling.time_unit])
    # From 1973 on, a number's size gives its unit away.
    size = abs(float(number))
    return int(
        number * UNIT_NS["s" if size < 1e11 else "ms" if size < 1e14 else "us" if size < 1e17 else "ns"]
    )


def _split_clock(text: str) -> tuple[str, re.Match[str] | None]:
    # With dots, a date and a clock look alike.
    leading = _NUMERIC_DATE.match(text)
    clock = _CLOCK.search(text, leading.end() if leading else 0)
    if clock is None:
        return text, None
    return f"{text[: clock.start()]} {text[clock.end() :]}".strip(" ,"), clock


def _from_words(text: str, spelling: Spelling) -> int:
    if not re.search(r"[.,]\d{7}", text):
        with contextlib.suppress(ValueError):
            return _since_epoch_ns(datetime.fromisoformat(text), spelling.zone)
    rest, clock = _split_clock(text)
    day = _parse_date(rest, spelling.date_order)
    moment = datetime(day.year, day.month, day.day)
    if clock is None:
        return _since_epoch_ns(moment, spelling.zone)
    hour, minute, second = int(clock["hour"]), int(clock["minute"]), int(clock["second"] or 0)
    if hour > (12 if clock["half"] else 24) or minute > 59 or second > 60:
        raise ValueError(text)
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] in "Pp" else 0)
    moment += timedelta(hours=hour, minutes=minute, seconds=second)
    zone = _zone_of(clock, spelling, day.year)
    return _since_epoch_ns(moment, zone) + int((clock["fraction"] or "")[:9].ljust(9, "0"))


def _zone_of(clock: re.Match[str], spelling: Spelling, year: int) -> tzinfo | None:
    if clock["offset"] or clock["utc"]:
        return fixed_zone(clock["offset"] or "+0")
    if not clock["zone"]:
        return spelling.zone
    if (zone := abbreviated(clock["zone"], spelling.zone, year)) is None:
        raise ValueError(clock["zone"])
    return zone


def _needs_order(text: str) -> bool:
    match = _NUMERIC_DATE.fullmatch(text)
    return match is not None and len(match[1]) <= 2


@functools.lru_cache(maxsize=4096)
def _readings_of(text: str) -> dict[str, date]:
    """The days that three numbers can mean, by order."""
    parts = re.findall(r"\d+", text)
    orders = ["ymd"] if len(parts[0]) == 4 else DATE_ORDERS
    days = {}
    for order in orders:
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        with contextlib.suppress(ValueError):
            pattern = "%Y %m %d" if len(year) == 4 else "%y %m %d"
            days[order] = datetime.strptime(f"{year} {month} {day}", pattern).date()
    return days


@functools.lru_cache(maxsize=4096)
def _parse_date(text: str, order: str | None) -> date:
    if _NUMERIC_DATE.fullmatch(text):
        days = _readings_of(text)
        if order is not None and _needs_order(text):
            days = {order: days[order]} if order in days else {}
        if len(set(days.values())) > 1:
            raise Unsettled("date_order")
        if not days:
            raise ValueError(text)
        return next(iter(days.values()))
    if not _MONTH_NAME.search(text):
        raise ValueError(text)
    from dateutil import parser

    # dateutil would skip a word in capitals, such as the name of a zone, and invent what is missing.
    words = parser.parserinfo()
    for name in re.findall(r"[^\W\d]+", text):
        if not (words.month(name) or words.weekday(name) is not None or words.jump(name)):
            raise ValueError(text)
    first, second = (parser.parse(text, default=datetime(2000 + n, n, n), dayfirst=True) for n in (1, 3))
    if first.date() != second.date():
        raise ValueError(text)
    return first.date()
