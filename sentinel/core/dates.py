"""Times in nanoseconds as ISO 8601 text."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sentinel.records import Times


def iso_times(times_ns: Times | Sequence[int]) -> list[str]:
    """
    >>> iso_times([1_500_000_000])
    ['1970-01-01T00:00:01.500Z']
    """
    moments = np.asarray(times_ns, "datetime64[ns]")
    texts: list[str] = np.datetime_as_string(moments, unit="ms", timezone="UTC").tolist()
    return texts


@functools.lru_cache(maxsize=16)
def iso_time(time_ns: int) -> str:
    """The events of one tick share their time."""
    return iso_times([time_ns])[0]


def with_dates(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Give `since_ns`, which JavaScript cannot hold exactly, as `since` too."""
    since_ns = fields.get("since_ns")
    return {**fields} if since_ns is None else {**fields, "since": iso_time(since_ns)}
