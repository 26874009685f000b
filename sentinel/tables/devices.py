"""Whether several tables with no source column come from one device or from many, and their names."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from sentinel.tables.times import readable

_EXTENSION = re.compile(r"(\.(csv|tsv|txt|dat|log|rdb|json|jsonl|ndjson|parquet|xlsx?|ods|zip|gz))+$", re.I)
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
_DATE = re.compile(
    r"(?<!\d)(\d\d[-_.]\d\d[-_.](19|20)\d\d|(19|20)\d\d([-_./]?[01]\d([-_./]?[0-3]\d)?)?)"
    rf"((?<=\d\d[-_.]\d\d|\d{{5}})[T _-]?[0-2]\d([-_:.]?[0-5]\d){{1,2}})?(?!\d)"
    rf"|(?<![a-z])({_MONTH})(?![a-z])",
    re.IGNORECASE,
)


class Coverage(NamedTuple):
    """What one table holds, and for which times."""

    # Each sensor with its metric. The sensor is empty where the column names only what is measured.
    series: set[tuple[str, str]]
    first_ns: int
    last_ns: int


def short_names(paths: Sequence[Sequence[str]]) -> list[str]:
    """Each path without its extension, and without the folders or the file name that all have.

    >>> short_names([("data", "hall", "log.csv"), ("data", "attic", "log.csv.gz")])
    ['hall', 'attic']
    """
    names = [[_EXTENSION.sub("", name) for name in path] for path in paths]
    for _ in ("leading", "trailing"):
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*names, strict=False))))
        shared = min(shared, min(map(len, names)) - 1)
        names = [path[shared:][::-1] for path in names]
    short = ["/".join(path) for path in names]
    return short if len(set(short)) == len(short) else ["/".join(path) for path in paths]


def devices_of(names: Sequence[str], coverages: Sequence[Coverage]) -> list[str]:
    """The device of each table. All are empty if the tables go on from one another, or have other sensors.

    Tables whose names differ only in a date are one device's, unless they cover the same times.
    """
    undated = list(map(_undated, names, coverages))
    keys = ({(stem, series) for series in each.series} for stem, each in zip(undated, coverages, strict=True))
    doubled = {key[0] for key in _concurrent(keys, coverages)}
    devices = [name if stem in doubled else stem for name, stem in zip(names, undated, strict=True)]
    owners = defaultdict(set)
    for device, coverage in zip(devices, coverages, strict=True):
        for sensor, metric in coverage.series:
            if not sensor:
                owners[metric].add(device)
    shared = any(len(each) > 1 for each in owners.values())
    if shared or _concurrent((each.series for each in coverages), coverages):
        return [device or name for device, name in zip(devices, names, strict=True)]
    return [""] * len(names)


def _undated(name: str, coverage: Coverage) -> str:
    first, last = (int(readable(end)[:4]) for end in (coverage.first_ns, coverage.last_ns))

    def unless_number(found: re.Match[str]) -> str:
        # Logger 2001 is no year, if its rows are from another.
        is_number = (
            found[0].isdigit() and len(found[0]) < 8 and not first - 1 <= int(found[0][:4]) <= last + 1
        )
        return found[0] if is_number else ""

    return re.sub(r"([-_ ./])[-_ ./]+", r"\1", _DATE.sub(unless_number, name)).strip("-_ ./")


def _concurrent(
    keys: Iterable[Iterable[tuple[str, Hashable]]], coverages: Sequence[Coverage]
) -> set[tuple[str, Hashable]]:
    """The keys that two tables have for most of the shorter one's time. Exports often overlap a little."""
    latest: dict[Hashable, Coverage] = {}
    found = set()
    for own, coverage in sorted(zip(keys, coverages, strict=True), key=lambda pair: pair[1].first_ns):
        for key in own:
            if (other := latest.get(key)) is not None:
                both = min(other.last_ns, coverage.last_ns) - coverage.first_ns
                if 2 * both >= min(each.last_ns - each.first_ns for each in (other, coverage)):
                    found.add(key)
            if other is None or coverage.last_ns > other.last_ns:
                latest[key] = coverage
    return found
