"""When a source reports: its cadence, its clock, and whether a reading is of the past."""

from sentinel.records import SECOND_NS, Signal
from sentinel.stats.compiled import inner
from sentinel.streams.readings.state import Arrival, FleetState, Record
from sentinel.trust.machine import Trust

_FIRST_GAPS = 8
_CADENCE_GAPS, _LONGEST_GAP_GAPS = 16, 2000
# Two gaps this many cadences long mean a new cadence. One gap counts as at most half as many.
_SLOWED = 8
# A stamp is old when it is this far behind the fleet's clock.
_OLD_NS, _OLD_WINDOWS = 60.0 * SECOND_NS, 1.5
# It takes an older one to show a wrong clock. The shares of such stamps raise and end the alert.
_WRONG_WINDOWS = 3
_STAMPS, _WRONG_SHARE, _RIGHT_SHARE = 5, 0.6, 0.1


@inner
def _learn_cadence(arrival: Arrival, trust: Trust, gap_ns: float) -> None:
    """Gaps count by the time that they take, so the rush of a backlog changes nothing."""
    cadence_ns, records = arrival.cadence_ns, trust["records"] - arrival.taught_records
    if records <= _FIRST_GAPS or cadence_ns == 0:
        # The longer of each two gaps is the cadence of a source that sends in pairs.
        typical_ns = max(gap_ns, arrival.gap_ns)
        cadence_ns = typical_ns if records <= 2 or cadence_ns == 0 else min(typical_ns, cadence_ns)
    elif min(gap_ns, arrival.gap_ns) > _SLOWED * cadence_ns:
        cadence_ns = 2 * min(gap_ns, arrival.gap_ns) / _SLOWED
    else:
        share = min(gap_ns / cadence_ns, 1.0)
        cadence_ns += share * (min(gap_ns, _SLOWED / 2 * cadence_ns) - cadence_ns) / _CADENCE_GAPS
        arrival.longest_gap_ns *= 1 - share / _LONGEST_GAP_GAPS
        arrival.taught_run_ns *= 1 - share / _LONGEST_GAP_GAPS
    arrival.cadence_ns, arrival.gap_ns = cadence_ns, gap_ns
    if trust["silent"]:
        gap_ns = min(gap_ns, max(2 * arrival.longest_gap_ns, _SLOWED * cadence_ns))
    arrival.longest_gap_ns = max(arrival.longest_gap_ns, gap_ns)


@inner
def note_arrival(fleet: FleetState, arrival: Arrival, trust: Trust, record: Record) -> bool:
    """Learn the source's cadence and the state of its clock. Say whether the reading is of the past."""
    behind_ns = fleet.clock_ns - record.taken_ns
    gap_ns, stamp_gap_ns = record.time_ns - trust["last_ns"], record.taken_ns - arrival.stamp_ns
    # Old stamps that come at their own pace, or stand still, are a slow clock. Any others are a backlog.
    paced = gap_ns > 0 and (stamp_gap_ns <= 0 or stamp_gap_ns / 2 < gap_ns < 2 * stamp_gap_ns)
    slow_clock = paced and trust["records"] > 0
    arrival.stamp_ns = record.taken_ns
    far_behind = behind_ns > max(_WRONG_WINDOWS * fleet.window_ns, _OLD_NS)
    wrong = record.signal == Signal.BAD_CLOCK.value or (slow_clock and far_behind)
    arrival.wrong_stamps += (wrong - arrival.wrong_stamps) / _STAMPS
    arrival.bad_clock = arrival.wrong_stamps > (_RIGHT_SHARE if arrival.bad_clock else _WRONG_SHARE)
    fleet.events_pending |= arrival.bad_clock != arrival.clock_told

    heard_before = trust["records"] > arrival.taught_records
    if heard_before and trust["unheard_ns"] == 0 and not (arrival.excused or arrival.cut_off):
        _learn_cadence(arrival, trust, max(float(gap_ns), 1.0))
    arrival.excused = arrival.cut_off = arrival.missed = False
    fleet.events_pending |= arrival.missed_told
    arrival.gateway = record.gateway
    return bool(behind_ns > max(_OLD_WINDOWS * fleet.window_ns, _OLD_NS) and not slow_clock)
