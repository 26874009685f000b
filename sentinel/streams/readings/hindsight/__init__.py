"""A source's faults, once its later readings are known too.

The judge must decide as each reading comes, so it marks a fault late, goes on marking it after its end, and
misses a slow one. Here each fault is found whole (`candidates`, `faults`), measured (`sizing`), and written
into the records (`marking`).
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sentinel.records import Correction, Episode, Floats, Rows, State, Verdict
from sentinel.streams.readings.fault_wording import OTHER_UNIT, fault_sentence
from sentinel.streams.readings.hindsight.faults import HOPELESS_LOG_ODDS, find_faults
from sentinel.streams.readings.hindsight.marking import MODELLED, find_spikes, mark, mark_copies
from sentinel.streams.readings.hindsight.series import Series
from sentinel.streams.readings.hindsight.sizing import Sized, sized
from sentinel.streams.readings.reasons import DEVICE_ERROR, OUT_OF_RANGE, OVERFULL_BIN, REASONS, SPIKES
from sentinel.streams.readings.state import Bounds

# With fewer readings, what the judge said stands.
FEWEST_READINGS = 50
# Spikes are one episode if there are this many, with no more than so many readings between any two.
_FEWEST_SPIKES, _SPIKE_GAP = 5, 300


def may_change(records: Rows, even: float) -> Rows:
    """By record, whether hindsight could find or clear a fault at it."""
    doubted: Rows = records["comparison"]["log_odds"] > even + HOPELESS_LOG_ODDS
    doubted |= records["state"] == State.QUARANTINED.value
    return doubted


def _clusters(rows: Rows) -> list[slice]:
    """Of sorted rows, the parts that make an episode of single bad readings."""
    edges = [0, *(np.flatnonzero(np.diff(rows) > _SPIKE_GAP) + 1).tolist(), len(rows)]
    return [slice(start, stop) for start, stop in pairwise(edges) if stop - start >= _FEWEST_SPIKES]


def _spiky(rows: Rows, heights: Floats) -> Iterator[Sized]:
    for part in _clusters(rows):
        span = slice(int(rows[part][0]), int(rows[part][-1]) + 1)
        yield Sized(span, SPIKES, float(np.median(np.abs(heights[part]))))


def _until(episode: Episode, records: Rows, last: int, *, intermittent: bool) -> Episode:
    """It lasts if it reaches the source's last record, or may show again."""
    quarantined = records["state"][-1] == State.QUARANTINED.value
    later = records[last + 1 :]
    following = np.count_nonzero(~np.isnan(later["value"]) & (later["time_ns"] > records["time_ns"][last]))
    if following < (_SPIKE_GAP if intermittent and quarantined else 1):
        return episode._replace(end_ns=None, outcome=None)
    return episode._replace(end_ns=int(records["time_ns"][last]), outcome="recovered")


def _impossible(template: Episode, records: Rows, unit: str) -> Iterator[Episode]:
    for reason in (OUT_OF_RANGE, DEVICE_ERROR):
        rows = np.flatnonzero((records["reason"] == reason) & (records["verdict"] == Verdict.BAD.value))
        for part in _clusters(rows):
            first, last = rows[part][[0, -1]].tolist()
            summary = fault_sentence(reason, unit, 0.0, 0.0, 1.0).sentence
            episode = template._replace(
                reason=REASONS[reason], start_ns=int(records["time_ns"][first]), summary=summary
            )
            yield _until(episode, records, last, intermittent=2 * len(rows[part]) < last - first)


def _episode(template: Episode, records: Rows, series: Series, fault: Sized, unit: str) -> Episode:
    span, size = fault.span, fault.size * series.unit
    described = fault_sentence(fault.reason, unit, size, float(np.median(series.value[span])), fault.gain)
    start_ns, summary = int(series.time_ns[span.start]), described.sentence
    if fault.correction == Correction.UNIT:
        start_ns, summary = start_ns if span.start else template.start_ns, OTHER_UNIT
    episode = template._replace(
        reason=REASONS[fault.reason], start_ns=start_ns, size=described.size, summary=summary
    )
    return _until(episode, records, int(series.places[span.stop - 1]), intermittent=fault.reason == SPIKES)


def look_back(
    records: Rows, found: list[Episode], template: Episode, unit: str, bounds: Bounds, even: float
) -> list[Episode]:
    """See `Judge.look_back`. `template` names the source, and `even` is the log odds of a doubt."""
    series = Series(records, bounds)
    if len(series) < FEWEST_READINGS:
        return found
    faults: list[Sized] = []
    for candidate in find_faults(series, even):
        faults.append(sized(series, candidate, faults[-1].span.stop if faults else 0))
    bad = series.bad & np.isin(series.reason, MODELLED)
    free = np.ones(len(series), bool)
    for fault in faults:
        free[fault.span] = False
    rows, heights = find_spikes(series, bad & free, even)
    rows, heights = rows[free[rows]], heights[free[rows]]
    mark(records, series, faults, rows)
    mark_copies(records)
    episodes = [_episode(template, records, series, each, unit) for each in (*faults, *_spiky(rows, heights))]
    crowding = [each for each in found if each.reason == REASONS[OVERFULL_BIN]]
    return [*episodes, *_impossible(template, records, unit), *crowding]
