"""Events other than a change of state: unusual readings, clocks, and the troubles of a whole fleet."""

from collections.abc import Iterator

import numpy as np

from sentinel.records import Event
from sentinel.streams.readings.estimate import overfull_bins
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.reasons import CONDITIONS, OVERFULL
from sentinel.streams.readings.wording import CONDITION_SENTENCES, source_evidence, unusual_summary


def condition_events(fleet: Fleet, now_ns: int) -> Iterator[Event]:
    state = fleet.state
    for index in np.flatnonzero(state.conditions != state.told):
        name, active, count = (
            CONDITIONS[index],
            bool(state.conditions[index]),
            int(state.affected[index]),
        )
        summary = CONDITION_SENTENCES[name][not active].format(count=count)
        bins = {"bins": overfull_bins(fleet)} if index == OVERFULL else {}
        yield Event(name, now_ns, fleet.name, None, {"active": active, "summary": summary, **bins})
    state.told[:] = state.conditions


def clock_events(fleet: Fleet, row: int, now_ns: int) -> Iterator[Event]:
    arrival = fleet.sources[row].arrival
    if arrival.bad_clock != arrival.clock_told:
        arrival.clock_told = active = bool(arrival.bad_clock)
        summary = "its clock is wrong, so arrival times are used" if active else "its clock is right again"
        details = {"active": active, "reason": "bad_clock", "summary": summary}
        yield Event("clock", now_ns, fleet.name, fleet.table.names[row], details)


def unusual_event(fleet: Fleet, row: int, now_ns: int) -> Event:
    source, known = fleet.sources[row], source_evidence(fleet, row)
    source.evidence.unusual_told = active = bool(source.evidence.unusual)
    details = {
        "active": active,
        "summary": unusual_summary(fleet, row),
        "muted": bool(fleet.table.trust[row]["muted_until_ns"] > now_ns),
        "since_ns": int(source.excursion.start_ns),
        "size": float(source.seen.residual),
        **{key: known[key] for key in ("metric", "unit", "value", "expected")},
    }
    return Event("unusual", now_ns, fleet.name, fleet.table.names[row], details)
