"""The usual names of columns, by the role that they play. Earlier names win."""

import functools
import re
from collections.abc import Iterable

_NAMES = {
    "time": "time timestamp datetime lastchanged lastupdated ts tst timeutc timestamputc datetimeutc utc "
    "timems timestampms unixtime unixtimestamp epoch createdat recordedat measuredat observedat receivedat "
    "ratedat eventtime date",
    "source": "source sourceid sensorid sensor sensorname entityid entity deviceid device devicename deveui "
    "stationid station stationname nodeid node moteid mote",
    "metric": "metric metricname field measurement variable parameter quantity measure property sensortype",
    "value": "value val reading state measuredvalue",
    "label": "label class classlabel target",
    "user": "user userid rater raterid reviewer reviewerid customer customerid username uid",
    "item": "item itemid movieid movie productid product bookid book isbn asin businessid iid",
    "rating": "rating score stars rate overall bookrating vote",
}
USUAL = {role: names.split() for role, names in _NAMES.items()}
ROLES = tuple(USUAL)
ROLE_OF = {key: role for role, keys in USUAL.items() for key in keys}
ITEM_IDS = ["item", "itemid", "task", "taskid"]
LABELLERS = ["labeller", "labeler", "annotator", "annotatorid", "worker", "workerid"]
# Without an item's id, these may be features.
CROWD_WORKERS = [
    name + suffix
    for name in (
        *("labeller", "labeler", "annotator", "worker", "rater", "performer", "coder", "assessor", "grader"),
        *("judge", "reviewer", "contributor", "turker", "user"),
    )
    for suffix in ("", "id", "name")
]
# These are as often something else, so they count only where the table's shape calls for the role.
POSSIBLE = {
    "source": [
        *("topic", "host", "name", "location", "room", "site", "probe", "serial", "mac", "tag", "stationsid"),
        *(
            "logger",
            "stationno",
            "siteid",
            "siteno",
            "sensorindex",
            "loggerid",
            "locationid",
            "feedid",
            "stn",
            "id",
        ),
    ],
    "metric": ["type", "kind", "key", "channel"],
}
UNITS = ["unit", "units", "unitofmeasurement", "uom", "attributesunitofmeasurement"]
# Never a sensor or a metric.
BOOKKEEPING = {
    *("", "id", "index", "row", "entryid", "note", "notes", "comment", "comments", "remark", "remarks"),
    *("lat", "latitude", "lon", "lng", "longitude", "fault", "lastreported", "correction", *UNITS),
    *("ele", "rowid"),
}
# A table may have one of these after each of its values, all under one name.
ONE_FOR_EACH_VALUE = {"flag", "flags", "status", "quality", "qc", *UNITS}

_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_UNNAMED = re.compile(r"Unnamed: \d+")


@functools.lru_cache(maxsize=1 << 18)
def key_of(name: str) -> str:
    """A column's name without case, spacing, punctuation or a unit in brackets.

    >>> key_of(" Sensor_ID "), key_of("userId"), key_of("Time (UTC)")
    ('sensorid', 'userid', 'time')
    """
    return "" if is_unnamed(name) else "".join(filter(str.isalnum, _BRACKETS.sub("", name).lower()))


def unnamed(position: int) -> str:
    """The name of a column that has none, as pandas would save it."""
    return f"Unnamed: {position}"


def is_unnamed(name: str) -> bool:
    return _UNNAMED.fullmatch(name) is not None


class Header:
    """Column names, from which each role takes at most one."""

    def __init__(self, names: Iterable[str]) -> None:
        # The name that each role has taken.
        self.columns: dict[str, str] = {}
        self._free: dict[str, list[str]] = {}
        for name in names:
            self._free.setdefault(key_of(name), []).append(name)

    def find(self, keys: Iterable[str]) -> str | None:
        # Of `time` and `_time`, the first is more likely to be meant.
        return next((min(self._free[key], key=len) for key in keys if self._free.get(key)), None)

    def assign(self, role: str, keys: Iterable[str] | None = None) -> None:
        if role not in self.columns and (name := self.take(keys or USUAL[role])) is not None:
            self.columns[role] = name

    def count(self, key: str) -> int:
        return len(self._free.get(key, ()))

    def take(self, keys: Iterable[str]) -> str | None:
        name = self.find(keys)
        if name is not None:
            self._free[key_of(name)].remove(name)
        return name

    def take_named(self, wanted: str) -> str | None:
        """The column that a user means: the one spelled so, or else one that is spelled nearly so."""
        alike = self._free.get(key_of(wanted), [])
        if wanted not in alike:
            return self.take([key_of(wanted)])
        alike.remove(wanted)
        return wanted
