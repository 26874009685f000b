"""A source's faults and silences, as episodes."""

import numpy as np

from sentinel.records import Episode
from sentinel.streams.readings.fault_wording import OTHER_UNIT, fault_sentence
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.reasons import GAIN, REASONS
from sentinel.streams.readings.sizes import unit_of
from sentinel.trust.episodes import Episodes
from sentinel.trust.machine import SILENT


def typical_fault(fleet: Fleet, row: int, opened: Episode) -> Episode:
    """An episode as its doubted votes have been on the whole, and not as the latest one was."""
    fault = fleet.sources[row].fault
    opened = opened._replace(start_ns=max(opened.start_ns, int(fault.cleared_ns)))
    if not fault.votes or fault.until_ns < opened.start_ns:
        return opened
    described = fault_sentence(int(fault.reason), unit_of(fleet), fault.extent, fault.value, fault.gain)
    other_unit = fault.reason == GAIN and fleet.sources[row].evidence.other_unit
    summary = OTHER_UNIT if other_unit else described.sentence
    return opened._replace(
        reason=REASONS[fault.reason],
        size=described.size,
        summary=summary,
        low=float(fault.low),
        high=float(fault.high),
    )


def follow_silences(episodes: Episodes, fleet: Fleet, rows: slice, now_ns: int) -> None:
    """A silence lasts from one record to the next. One that many share counts too, with no event."""
    arrival, trust, table = fleet.sources["arrival"][rows], fleet.table.trust[rows], fleet.table
    arrival["missed"] |= trust["silent"] | arrival["excused"] | arrival["cut_off"]
    for row in (rows.start + np.flatnonzero(arrival["missed"] != arrival["missed_told"])).tolist():
        name, last_ns = table.names[row], int(table.trust["last_ns"][row])
        if opened := episodes.open.get((fleet.name, name, True)):
            episodes.end(opened, last_ns)
        else:
            names = (fleet.name, name, table.device_of(row))
            episodes.begin(Episode(*names, REASONS[SILENT], last_ns, now_ns, None, None, "sent nothing"))
    arrival["missed_told"] = arrival["missed"]
