"""The loop over a fleet's records: ticks, votes, and readings that cannot vote."""

import math

from sentinel.records import SECOND_NS, Rows, Signal, Verdict
from sentinel.stats.compiled import borrowing_kernel, inner
from sentinel.streams.readings.arrival import note_arrival
from sentinel.streams.readings.correction import correct, predict
from sentinel.streams.readings.diagnosis import note_fault
from sentinel.streams.readings.evidence import is_wholly_bad, note_value, report
from sentinel.streams.readings.level import note_shift
from sentinel.streams.readings.physics import check_value
from sentinel.streams.readings.reasons import DEVICE_ERROR, LATE, NO_VALUE
from sentinel.streams.readings.silence import patrol
from sentinel.streams.readings.state import Arrays, FleetState, Record, Source
from sentinel.streams.readings.tick import close_tick
from sentinel.streams.readings.verdict import FIRST_VOTES, certainty_of, judge_reading
from sentinel.streams.readings.voices import is_reference
from sentinel.trust.machine import OK, Trust, hear

# A tick closes when a source comes round again and this share of the usual voters has voted,
_QUORATE = 0.7
# or, whoever has voted, after this many of the median source's cadence.
_LONGEST_TICK = 2.5
_SHORTEST_WINDOW_NS = 0.1 * SECOND_NS
_TURNOUT_KEPT = 0.9
# A source's cadence in ticks is averaged over these votes. After its first, a gap counts as so many at most.
_CADENCE_VOTES, _FIRST_VOTES, _LONGEST_GAP = 32, 3, 4


@inner
def _tick_is_over(fleet: FleetState, source: Source, time_ns: int) -> bool:
    if fleet.voters == 0:
        return False
    if source.tick == fleet.tick and fleet.voiced >= _QUORATE * fleet.turnout:
        return source.voice or fleet.voiced == 0
    if fleet.window_ns == 0:
        return source.tick == fleet.tick
    return time_ns - fleet.tick_ns > _LONGEST_TICK * max(fleet.window_ns, _SHORTEST_WINDOW_NS)


@inner
def _open_tick(fleet: FleetState, time_ns: int) -> None:
    # The sources to wait for are those that have a voice and are still there.
    fleet.turnout = min(fleet.voices, max(fleet.voiced / _QUORATE, _TURNOUT_KEPT * fleet.turnout) + 1)
    fleet.tick += 1
    fleet.tick_ns = time_ns
    fleet.voters = fleet.voiced = 0


@inner
def _is_copy(source: Source, trust: Trust, record: Record) -> bool:
    """The same value at the same instant is one reading written twice. It gets the same verdict."""
    same_time = record.time_ns == trust["last_ns"] and record.taken_ns == source.arrival.stamp_ns
    return bool(same_time and record.value == source.sent and source.tick > 0 and not trust["silent"])


@inner
def _cast_vote(arrays: Arrays, row: int) -> None:
    """A source has one vote in a tick, however often it sends."""
    fleet, source = arrays.state[0], arrays.sources[row]
    source.taken_ns = fleet.clock_ns
    if source.tick == fleet.tick:
        return
    arrival, votes = source.arrival, source.seen.votes
    if source.tick == 0:
        source.born_tick, source.voice, source.weight = fleet.tick, fleet.tick == 1, 1.0
    else:
        missed = float(fleet.tick - source.tick)
        missed = min(missed, _LONGEST_GAP * arrival.cadence_ticks) if votes > _FIRST_VOTES else missed
        arrival.cadence_ticks += (missed - arrival.cadence_ticks) / min(max(votes, 1), _CADENCE_VOTES)
        if is_reference(source) and votes:
            note_shift(fleet, source, arrays.work.values)
    source.tick, arrays.voters[fleet.voters] = fleet.tick, row
    fleet.voters += 1
    fleet.voiced += source.voice


@inner
def _judge(arrays: Arrays, record: Record, features: Rows) -> None:
    fleet, source, trust = arrays.state[0], arrays.sources[record.row], arrays.trust[record.row]
    late = note_arrival(fleet, source.arrival, trust, record)
    hear(trust, record.time_ns)
    fleet.events_pending |= trust["state"] != trust["announced"]
    failed = record.signal == Signal.BAD_READING.value
    fault = (
        DEVICE_ERROR if failed else check_value(fleet.bounds, record.value, source.checked_tick != fleet.tick)
    )
    source.checked_tick = fleet.tick
    note_value(source.evidence, fault)
    follows_sound = source.seen.believed and source.verdict != Verdict.BAD.value
    if fault != OK:
        if source.seen.votes >= FIRST_VOTES and not late:
            predict(arrays, source, record, math.nan)
        note_fault(source, fault, 0.0, record.time_ns)
        report(fleet, source, trust, arrays.history, record.time_ns)
        record.verdict, record.reason, record.certainty = Verdict.BAD.value, fault, 1.0
    elif not late:
        judge_reading(arrays, source, trust, record, features)
        _cast_vote(arrays, record.row)
    elif is_wholly_bad(source.evidence, trust):
        record.verdict, record.reason = Verdict.BAD.value, trust["reason"]
        record.certainty = certainty_of(source.evidence.log_odds, trust)
    else:
        record.reason = LATE
    if record.verdict == Verdict.BAD.value:
        correct(fleet, source, record, follows_sound)
        source.corrected, source.uncertainty = record.corrected, record.uncertainty
        source.correction = record.correction
    source.sent, source.verdict = record.value, record.verdict
    source.reason, source.certainty = record.reason, record.certainty


@borrowing_kernel
def take_in(arrays: Arrays, records: Rows, start: int, features: Rows) -> int:
    """Judge records from `start` on. Stop early when events are pending, and return where to go on from.

    `features` has a row for each record whose features are to be kept, or else one for all.
    """
    fleet = arrays.state[0]
    for place in range(start, len(records)):
        record = records[place]
        source, trust, now_ns = arrays.sources[record.row], arrays.trust[record.row], record.time_ns
        if math.isnan(record.value) and record.signal != Signal.BAD_READING.value:
            record.reason, record.state = NO_VALUE, trust["state"]
            continue
        if _is_copy(source, trust, record):
            hear(trust, now_ns)
            record.verdict, record.reason = source.verdict, source.reason
            record.certainty, record.state = source.certainty, trust["state"]
            if source.verdict == Verdict.BAD.value:
                record.corrected, record.uncertainty = source.corrected, source.uncertainty
                record.correction = source.correction
            continue
        if fleet.tick == 0:
            fleet.tick, fleet.born_ns = 1, now_ns
            fleet.tick_ns = fleet.clock_ns = fleet.led_ns = fleet.patrol_ns = record.taken_ns
        if now_ns >= fleet.patrol_ns:
            patrol(fleet, arrays.sources, arrays.trust, now_ns)
        clock_ns = max(fleet.clock_ns, min(record.taken_ns, now_ns))
        if _tick_is_over(fleet, source, clock_ns):
            close_tick(arrays, now_ns)
            _open_tick(fleet, clock_ns)
        if fleet.events_pending:
            fleet.pending_row = -1
            return place
        fleet.clock_ns, fleet.rows = clock_ns, max(fleet.rows, record.row + 1)
        _judge(arrays, record, features[min(place, len(features) - 1)])
        record.state = trust["state"]
        if fleet.events_pending:
            fleet.pending_row = record.row
            return place + 1
    return len(records)
