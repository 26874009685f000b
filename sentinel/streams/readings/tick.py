"""The close of a tick: with every vote in, each voter is set against its peers and its past."""

from sentinel.stats.compiled import inner
from sentinel.streams.readings.correction import follow_error
from sentinel.streams.readings.crowding import check_bins, count_votes
from sentinel.streams.readings.evidence import count_vote, report
from sentinel.streams.readings.excursion import follow_excursion
from sentinel.streams.readings.features.parts import update_parts
from sentinel.streams.readings.fitting import refit
from sentinel.streams.readings.frozen import check_frozen, is_still
from sentinel.streams.readings.history import remember
from sentinel.streams.readings.instrument import follow_instruments, keeps_its_place, set_against_instruments
from sentinel.streams.readings.level import deviation_at, find_level, gather
from sentinel.streams.readings.prediction import consult_peers, follow_vote, place_vote
from sentinel.streams.readings.reasons import FROZEN, SPLIT
from sentinel.streams.readings.repair import check_repair
from sentinel.streams.readings.split import check_split, note_leap
from sentinel.streams.readings.state import RESTARTED_COLUMNS, Arrays, FleetState
from sentinel.streams.readings.summary import summarise
from sentinel.streams.readings.unusual import check_unusual
from sentinel.streams.readings.verdict import FIRST_VOTES
from sentinel.streams.readings.voices import give_voices
from sentinel.trust.machine import establish

# So a flood of names that are each used once takes no history.
HISTORY_AT_VOTES = 3
_TRUSTED_AT_VOTES = 20
# A large fleet earns trust over several ticks, so that the events hold up no answers.
_TRUSTED_A_TICK, _MOST_TRUSTING_TICKS = 128, 8
_CENSUS_TICKS = 8


@inner
def _observe(arrays: Arrays, count: int) -> float:
    """Bring each voter's observation up to date. Return a leap that one of them made, or 0."""
    fleet, sources, voters, leap = arrays.state[0], arrays.sources, arrays.voters, 0.0
    for index in range(fleet.voters):
        source = sources[voters[index]]
        place_vote(source, fleet.context)
        if note_leap(fleet, source):
            leap += source.leap
    follow_instruments(fleet, sources)
    for index in range(fleet.voters):
        consult_peers(fleet, sources, sources[voters[index]].seen)
        set_against_instruments(fleet, sources[voters[index]])
    summarise(arrays, count)
    return leap


@inner
def _weigh(arrays: Arrays, row: int, now_ns: int) -> None:
    source, trust = arrays.sources[row], arrays.trust[row]
    fleet, typical, seen = arrays.state[0], arrays.typical[0], source.seen
    follow_vote(seen, fleet.context)
    follow_excursion(source.excursion, seen, fleet.context)
    update_parts(source.parts, typical.parts, seen, typical.seen, fleet.context, arrays.work.inputs[0])
    if seen.votes > FIRST_VOTES:
        count_vote(fleet, source, trust)
        follow_error(source.error_model, seen, trust["suspicion"] > 0 or not seen.believed)
    if seen.fit.samples == 0:
        source.accepted.place = seen.fit.place[0]
    if not (source.instrument or source.evidence.departed) and check_repair(fleet, source, arrays.history):
        for column in RESTARTED_COLUMNS:
            arrays.source_columns[row, column] = 0.0
    report(fleet, source, trust, arrays.history, now_ns)
    check_unusual(fleet, source, trust)
    ticks = min(1 + fleet.voices // _TRUSTED_A_TICK, _MOST_TRUSTING_TICKS)
    known = seen.votes >= _TRUSTED_AT_VOTES + source.history_row % ticks and seen.fit.samples > 0
    if known and not trust["established"] and trust["suspicion"] == 0:
        establish(trust, now_ns)
        fleet.events_pending = True


@inner
def _learn(arrays: Arrays) -> None:
    fleet: FleetState = arrays.state[0]
    remember(fleet, arrays.sources, arrays.history)
    for index in range(fleet.voters):
        row = arrays.voters[index]
        source, seen = arrays.sources[row], arrays.sources[row].seen
        if source.history_row == 0:
            fleet.events_pending |= seen.votes >= HISTORY_AT_VOTES
        elif keeps_its_place(fleet, source):
            continue
        elif fleet.tick >= seen.fit.due_tick and refit(
            fleet, arrays.sources, arrays.history, row, arrays.work
        ):
            # Or the change of fit would look like a jump.
            seen.deviation = deviation_at(source, fleet.context, fleet.context.level)


@inner
def close_tick(arrays: Arrays, now_ns: int) -> None:
    fleet, sources, voters, trust = arrays.state[0], arrays.sources, arrays.voters, arrays.trust
    count = gather(fleet, sources, voters, arrays.work.panel)
    find_level(fleet, sources, voters, count, arrays.work)
    leap = _observe(arrays, count)
    # What visits every row waits longer when few of them vote in a tick.
    wait_ticks = fleet.rows // (_CENSUS_TICKS * fleet.voters)
    visits = fleet.tick % (1 + wait_ticks) == 0
    if visits and (leap != 0 or fleet.split_size != 0 or fleet.conditions[SPLIT] > 0):
        check_split(fleet, sources, trust, leap)
    still_ns = 0
    for index in range(fleet.voters if fleet.split_size == 0 else 0):
        source = sources[voters[index]]
        _weigh(arrays, voters[index], now_ns)
        if not source.frozen and source.evidence.lasting < 1 and is_still(fleet, source):
            still_ns = max(still_ns, source.parts.repeats.start_ns)
    if visits and (still_ns or fleet.affected[FROZEN]):
        check_frozen(fleet, sources, still_ns)
    count_votes(fleet, arrays.typical[0].seen, sources, trust, voters)
    if fleet.tick >= fleet.census_tick:
        fleet.census_tick = (
            fleet.tick + min(1 + fleet.tick // (2 * _CENSUS_TICKS), _CENSUS_TICKS) + wait_ticks
        )
        give_voices(fleet, sources, trust, arrays.devices, now_ns)
        check_bins(fleet, arrays.typical[0].seen, arrays.work.values)
    if fleet.split_size == 0:
        _learn(arrays)
