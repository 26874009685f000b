"""Sources that have stopped reporting, alone or behind one gateway."""

from sentinel.records import DAY_NS, SECOND_NS, Rows
from sentinel.stats.compiled import borrowing_kernel, inner
from sentinel.streams.readings.conditions import gateway_size, set_condition
from sentinel.streams.readings.reasons import OUTAGE
from sentinel.streams.readings.state import QUORUM, Arrival, FleetState
from sentinel.trust.machine import Trust, silence

# A source is silent after the longest of these.
_CADENCES, _LONGEST_GAPS, _LEAST_NS = 10, 3, 10.0 * SECOND_NS
# A few gaps say little about the next, above all from a source that reports on change.
_TELLING_RECORDS = 20
# For a source that is known from a file, until its live cadence is known too.
_LEAST_TAUGHT_NS = 1.0 * DAY_NS
# One that is this far on the way to silence counts towards an outage.
_FADING = 0.4


@inner
def _lateness(fleet: FleetState, arrival: Arrival, trust: Trust, now_ns: int) -> float:
    """A source's present silence while someone was listening, where 1 is longer than its habits explain."""
    allowed_ns = max(
        _CADENCES * max(arrival.cadence_ns, fleet.window_ns), _LONGEST_GAPS * arrival.longest_gap_ns
    )
    silent_ns = now_ns - max(trust["last_ns"] + trust["unheard_ns"], arrival.awake_ns)
    records = trust["records"] - arrival.taught_records
    if records <= QUORUM:
        return float(silent_ns / max(allowed_ns, _LEAST_TAUGHT_NS))
    return float(silent_ns / max(allowed_ns * (1 + _TELLING_RECORDS / records), _LEAST_NS))


@inner
def _is_awaited(arrival: Arrival, trust: Trust) -> bool:
    return bool(trust["records"] > QUORUM and not (trust["silent"] or arrival.cut_off))


@borrowing_kernel
def patrol(fleet: FleetState, sources: Rows, trust: Rows, now_ns: int) -> None:
    """Find the silent sources. Many that fell silent together are one outage, and keep their states."""
    fleet.patrol_ns = now_ns + max(int(2 * fleet.window_ns), SECOND_NS)
    expected = fading = overdue = excused = 0
    for row in range(fleet.rows):
        arrival = sources[row].arrival
        if _is_awaited(arrival, trust[row]):
            expected += 1
            excused += arrival.excused
            if not arrival.excused:
                lateness = _lateness(fleet, arrival, trust[row], now_ns)
                fading += lateness > _FADING
                overdue += lateness > 1
    outage = fading >= gateway_size(expected) or (fading >= QUORUM and fleet.conditions[OUTAGE] > 0)
    # Once a gateway is back, the sources that did not come back with it are silent on their own.
    if 0 < excused < gateway_size(expected) / 2 and not outage:
        for row in range(fleet.rows):
            sources[row].arrival.excused = False
        excused = 0
    for row in range(fleet.rows if overdue else 0):
        arrival = sources[row].arrival
        if _is_awaited(arrival, trust[row]) and not arrival.excused:
            lateness = _lateness(fleet, arrival, trust[row], now_ns)
            if outage and lateness > _FADING:
                arrival.excused = fleet.events_pending = True
                excused += 1
            elif lateness > 1:
                silence(trust[row], now_ns)
                fleet.events_pending = True
    set_condition(fleet, OUTAGE, excused > 0, excused)
