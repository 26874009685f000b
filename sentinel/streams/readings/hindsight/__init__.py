"""A source's faults, once its later readings are known too.

The judge must decide as each reading comes, so it marks a fault late, goes on marking it after its end, and
misses a slow one. Here each fault is found whole (`candidates`, `faults`), measured (`sizing`), and written
into the records (`marking`).
"""

from collections.abc import Iterator

import numpy as np

from sentinel.records import Correction, Episode, Floats, Rows, State, Verdict
from sentinel.streams.readings.fault_wording import OTHER_UNIT, fault_sentence
from sentinel.streams.readings.hindsight.faults import HOPELESS_LOG_ODDS, find_faults
from sentinel.streams.readings.hindsight.marking import MODELLED, find_spikes, mark
from sentinel.streams.readings.hindsight.series import Series
from sentinel.streams.readings.hindsight.sizing import Sized, sized
from sentinel.streams.readings.reasons import REASONS, SPIKES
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


def _spiky(rows: Rows, heights: Floats) -> Iterator[Sized]:
    for part in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows) > _SPIKE_GAP) + 1):
        if len(part) >= _FEWEST_SPIKES:
            span = slice(int(rows[part[0]]), int(rows[part[-1]]) + 1)
            yield Sized(span, SPIKES, float(np.median(np.abs(heights[part]))))


def _episode(template: Episode, series: Series, fault: Sized, unit: str) -> Episode:
    span, size = fault.span, fault.size * series.unit
    described = fault_sentence(fault.reason, unit, size, float(np.median(series.value[span])), fault.gain)
    start_ns, last_ns = int(series.time_ns[span.start]), int(series.time_ns[span.stop - 1])
    lasts = len(series) - span.stop < (_SPIKE_GAP if fault.reason == SPIKES and series.quarantined[-1] else 1)
    episode = template._replace(
        reason=REASONS[fault.reason],
        start_ns=start_ns,
        end_ns=None if lasts else last_ns,
        outcome=None if lasts else "recovered",
        size=described.size,
        summary=described.sentence,
    )
    if fault.correction != Correction.UNIT:
        return episode
    return episode._replace(start_ns=start_ns if span.start else template.start_ns, summary=OTHER_UNIT)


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
    bad = (records["verdict"][series.places] == Verdict.BAD.value) & np.isin(series.reason, MODELLED)
    free = np.ones(len(series), bool)
    for fault in faults:
        free[fault.span] = False
    rows, heights = find_spikes(series, bad & free, even)
    rows, heights = rows[free[rows]], heights[free[rows]]
    mark(records, series, faults, rows)
    modelled = {REASONS[reason] for reason in MODELLED}
    episodes = [_episode(template, series, fault, unit) for fault in (*faults, *_spiky(rows, heights))]
    return episodes + [episode for episode in found if episode.reason not in modelled]
