"""Which of a fleet's sources are not being compared with their peers, and why. It changes nothing."""

import numpy as np
from numpy.typing import NDArray

from sentinel.records import Codes
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.reasons import FEW, LATE
from sentinel.streams.readings.state import QUORUM
from sentinel.streams.unchecked import Unchecked
from sentinel.trust.machine import LEARNING


def has_peers(fleet: Fleet) -> bool:
    return bool(fleet.state.voices >= QUORUM and not fleet.state.conditions[FEW])


def unchecked_rows(fleet: Fleet, rows: NDArray[np.intp]) -> Codes:
    state, sources, trust = fleet.state, fleet.sources, fleet.table.trust
    arrival, last_reason = sources["arrival"], sources["reason"][rows]
    codes = np.full(len(rows), Unchecked.CHECKED if has_peers(fleet) else Unchecked.TOO_FEW_PEERS, np.uint8)
    # The reading before a source earned trust had this reason too.
    since_trusted = trust["last_ns"][rows] > trust["state_ns"][rows]
    codes[(last_reason == LEARNING) & since_trusted] = Unchecked.UNKNOWN_RANGE
    # One late reading among timely ones leaves the source's last vote standing.
    stale = state.tick - sources["tick"][rows] > 2 * arrival["cadence_ticks"][rows] + 1
    codes[(last_reason == LATE) & stale] = Unchecked.LATE
    codes[sources["frozen"][rows]] = Unchecked.FLEET_FROZEN
    if state.split_size != 0:
        codes[:] = Unchecked.FLEET_SPLIT
    codes[arrival["excused"][rows]] = Unchecked.FLEET_SILENT
    codes[arrival["cut_off"][rows]] = Unchecked.GATEWAY_OFFLINE
    return codes
