"""Replay's flags as keyword arguments, and its errors in their words."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from typing import Any, Literal, TypedDict, get_args
from zoneinfo import ZoneInfo

from sentinel.config.mistakes import SettingsError, converted
from sentinel.config.stream import Kind, StreamSettings
from sentinel.tables.options import ReadOptions, Spelling
from sentinel.tables.problems import FileError
from sentinel.tables.roles import ROLES


class RecordOptions(TypedDict, total=False):
    """Each means what replay's flag of that name does. `settings` is a stream's table in a config file."""

    sensitivity: float
    settings: Mapping[str, Any]
    metric: str
    categorical: str | Sequence[str]
    timezone: str | tzinfo
    date_order: Literal["dmy", "mdy", "ymd"]
    decimal: Literal["point", "comma"]
    time_unit: Literal["days", "hours", "minutes", "s", "ms", "us", "ns", "excel"]


class FrameOptions(RecordOptions, total=False):
    kind: Kind
    time_column: str
    source_column: str
    metric_column: str
    value_column: str
    label_column: str
    user_column: str
    item_column: str
    rating_column: str
    ignore_column: str | Sequence[str]


def read_options(given: Mapping[str, Any], allowed: type) -> ReadOptions:
    """`allowed` is one of the classes above."""
    known = allowed.__annotations__
    for name, value in given.items():
        if name not in known:
            raise TypeError(f"there is no option {name!r}. The options are {', '.join(known)}.")
        words = [each for each in get_args(known[name]) if isinstance(each, str)]
        if words and value not in (*words, None):
            raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(words)}.")
    return ReadOptions(
        kind=given.get("kind"),
        columns={role: str(own) for role in ROLES if (own := given.get(f"{role}_column")) is not None},
        ignored=_names(given.get("ignore_column")),
        categorical=_names(given.get("categorical")),
        metric=given.get("metric"),
        spelling=Spelling(
            _zone(given.get("timezone")), *map(given.get, ("date_order", "time_unit", "decimal"))
        ),
    )


def stream_settings(given: Mapping[str, Any], kind: Kind) -> StreamSettings:
    stream = {**(given.get("settings") or {}), "kind": kind}
    if given.get("sensitivity") is not None:
        stream["sensitivity"] = float(given["sensitivity"])
    try:
        return converted({"streams": [stream]}).streams[0]
    except SettingsError as error:
        raise ValueError(str(error).replace("streams[0].", "")) from None


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return () if given is None else (given,) if isinstance(given, str) else tuple(map(str, given))


def _zone(given: str | tzinfo | None) -> tzinfo | None:
    try:
        return ZoneInfo(given) if isinstance(given, str) else given
    except (KeyError, ValueError, OSError):
        raise ValueError(f"timezone {given!r} is unknown: use a name such as 'Europe/Paris'.") from None


def in_python_words(text: str) -> str:
    """The readers speak of flags and lines.

    >>> in_python_words("line 3: add --date-order dmy, or use --source-column")
    "row 3: add date_order='dmy', or use source_column="
    """
    text = re.sub(r"\bline (?=\d)", "row ", text).replace(", or --header if the file has none", "")
    text = re.sub(r"--(kind|date-order|decimal|time-unit) (?!or\b)([a-z]+)", r"--\1'\2'", text)
    return re.sub(r"--([a-z][a-z-]+)", lambda flag: flag[1].replace("-", "_") + "=", text)


@contextlib.contextmanager
def value_errors() -> Iterator[None]:
    try:
        yield
    except FileError as error:
        raise ValueError(in_python_words(str(error))) from None
