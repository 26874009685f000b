"""The types that cross layers.

Records travel in batches of columns, all of one length and in the order in which they are judged.
Times are nanoseconds since 1970, in UTC.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

SECOND_NS = 1_000_000_000
HOUR_NS = 3600 * SECOND_NS
DAY_NS = 24 * HOUR_NS

Times = NDArray[np.int64]
Floats = NDArray[np.float64]
Codes = NDArray[np.uint8]
# A structured array: one row for each thing, with named fields.
Rows = NDArray[Any]
# Nested dictionaries whose leaves are JSON values or arrays.
Saved = dict[str, Any]


class Verdict(IntEnum):
    UNKNOWN = 0
    GOOD = 1
    BAD = 2


class State(IntEnum):
    LEARNING = 0
    TRUSTED = 1
    SUSPECT = 2
    QUARANTINED = 3
    SILENT = 4


class Correction(IntEnum):
    """How a bad reading's true value was estimated."""

    NONE = 0
    # The fault is undone, which keeps the sensor's own detail.
    OFFSET = 1
    DRIFT = 2
    GAIN = 3
    UNIT = 4
    # The reading is replaced: by what its peers imply, or by its source's readings around it.
    PEERS = 5
    NEIGHBOURS = 6


VERDICT_NAMES = tuple(verdict.name.lower() for verdict in Verdict)
STATE_NAMES = tuple(state.name.lower() for state in State)
CORRECTION_NAMES = ("", *(correction.name.lower() for correction in Correction if correction))


class Signal(IntEnum):
    """What a row of readings says besides, or instead of, a value."""

    NONE = 0
    # The value is sound, but its own stamp was implausible and has been set aside.
    BAD_CLOCK = 1
    # The device reported an error for this metric. The value is NaN.
    BAD_READING = 2
    # The rest have no value and an empty metric. For a gateway, `source` names the gateway.
    ONLINE = 3
    OFFLINE = 4
    GATEWAY_ONLINE = 5
    GATEWAY_OFFLINE = 6
    # It reports, and has nothing to measure for now, as a plug that is off has no voltage.
    IDLE = 7


class Message(NamedTuple):
    """One MQTT message. `retain` means that the broker replayed it on subscription."""

    topic: str
    payload: bytes
    arrived_ns: int
    retain: bool = False


@dataclass(frozen=True, slots=True)
class Readings:
    """`time_ns` drives the engine. `taken_ns` is the reading's own plausible stamp, or else `time_ns`.

    NaN with no signal is a gap. `topic` is absent for a table, where fleet rules match the source.
    `gateway` names what relayed each row, or is empty where the format does not say.
    `device` names the device that a source is one channel of, or is empty for a source that stands alone.
    `unconverted` is NaN, but for the first reading of a series in a newly declared unit: its value as sent.
    """

    time_ns: Times
    source: list[str]
    metric: list[str]
    value: Floats
    taken_ns: Times | None = None
    signal: Codes | None = None
    topic: list[str] | None = None
    gateway: list[str] | None = None
    device: list[str] | None = None
    unconverted: Floats | None = None


@dataclass(frozen=True, slots=True)
class Items:
    """A missing feature is left out. An item with no label asks for a prediction and teaches nothing."""

    time_ns: Times
    source: list[str]
    features: list[dict[str, float | str]]
    label: list[str | None]
    # The id of the thing labelled, or empty for a record that names none.
    item: list[str] | None = field(default=None, kw_only=True)
    # Who published each. A table has none.
    topic: list[str] | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class Ratings:
    """A NaN rating asks for a prediction and teaches nothing. `timed` is false for a file with no times."""

    time_ns: Times
    user: list[str]
    item: list[str]
    rating: Floats
    timed: bool = True
    # Who published each. A table has none.
    topic: list[str] | None = field(default=None, kw_only=True)


Batch = Readings | Items | Ratings


@dataclass(frozen=True, slots=True)
class Event:
    """A transition. `details` holds JSON values, always with one plain sentence as `summary`.

    The kind `source` is a change of state, with `state`, `previous`, `reason`, `since_ns` and `size`
    in its details; `expired` is a source's removal. `diagnosis` revises a quarantined source's reason,
    `clock` concerns its stamps, and `unusual` tells of readings that are far out but believed.
    Other kinds have no source, and say in `active` whether they begin.
    `limit` names a setting that has begun to refuse records, and who spent it.
    `number` counts a stream's events from 1, and is the same after any restart.
    """

    kind: str
    time_ns: int
    fleet: str
    source: str | None
    details: Mapping[str, Any]
    number: int = 0


class Episode(NamedTuple):
    """One fault of a source, or one silence. Every account of the past is made from these.

    `device` is the source itself, unless that is one channel of a device. `detected_ns` is when the source
    was quarantined or missed, and None for a fault that only hindsight found. `end_ns` is None while it
    lasts. `size` is typical of the whole episode, in the source's own units.
    """

    fleet: str
    source: str
    device: str
    reason: str
    start_ns: int
    detected_ns: int | None
    end_ns: int | None
    size: float | None
    summary: str
    # Why it ended: the source recovered, or was removed while it lasted. Or an operator called it real.
    outcome: Literal["recovered", "expired", "real"] | None = None
    # The range of its errors, as the live judge saw them.
    low: float = 0.0
    high: float = 0.0

    @property
    def is_silence(self) -> bool:
        return self.reason == "silent"


@dataclass(frozen=True, slots=True)
class Judged:
    """One row for each record of a batch. `reason` indexes the engine's `reasons`.

    `predicted` is a class or None for items, and a number or NaN for ratings and readings.
    For readings, `tolerance` is half the width of the band around it that would have passed, and
    `corrected` is the best estimate of the true value. That is the value itself unless it is bad, and NaN
    where nothing supports an estimate. `uncertainty` is an estimate's standard error.

    `comparison` is what the judge's own `look_back` needs to know of each record.
    """

    verdict: Codes
    reason: Codes
    state: Codes
    certainty: Floats
    predicted: Floats | list[str | None]
    tolerance: Floats | None = None
    corrected: Floats | None = None
    uncertainty: Floats | None = None
    correction: Codes | None = None
    comparison: Rows | None = None
    events: list[Event] = field(default_factory=list)


class Measure(NamedTuple):
    """One sample for Prometheus, named without the `sentinel_` prefix. A counter's name ends in `_total`."""

    name: str
    help: str
    value: float
    labels: Mapping[str, str] = {}


STANDING_VERBS = ("real", "reference", "group")
Verb = Literal["mute", "quarantine", "release", "relearn", "forget", "real", "reference", "group"]


class Action(NamedTuple):
    """An operator's order about a source, in one fleet or in all. `until_ns` ends a mute.

    An order with one of `STANDING_VERBS` stands until another with `undo` takes it back. `at_ns` lies in
    the episode that was real, or is 0 for the latest. `group` names those to judge the source with.
    """

    verb: Verb
    source: str
    time_ns: int
    fleet: str | None = None
    until_ns: int = 0
    undo: bool = False
    at_ns: int = 0
    group: str = ""
