"""A reading's verdict: its features, the model's odds that it is faulty, and what follows from them."""

import math

from sentinel.records import Rows, State, Verdict
from sentinel.stats.compiled import inner
from sentinel.stats.network import evaluate
from sentinel.streams.readings.correction import note_believed, predict
from sentinel.streams.readings.diagnosis import has_stepped, likeliest_fault
from sentinel.streams.readings.evidence import (
    is_intermittent,
    is_wholly_bad,
    note_lapse,
    suspect_at,
)
from sentinel.streams.readings.excuses import excused_faults
from sentinel.streams.readings.features.part import is_at_rest
from sentinel.streams.readings.features.parts import describe_parts
from sentinel.streams.readings.observation import Observation
from sentinel.streams.readings.physics import in_other_unit, is_switching, is_too_sudden
from sentinel.streams.readings.prediction import expected_now
from sentinel.streams.readings.reasons import (
    BAD_CLOCK,
    DRIFT,
    FAULTS,
    FEW,
    FLEET_FROZEN,
    FLEET_SPLIT,
    GAIN,
    NOISY,
    SPIKES,
    STUCK,
    TOO_FEW_PEERS,
)
from sentinel.streams.readings.repair import is_rejoining
from sentinel.streams.readings.state import QUORUM, Arrays, FleetState, Record, Source
from sentinel.streams.readings.summary import has_only_rested
from sentinel.trust.machine import LEARNING, OK, Trust

# The model is asked only once a source has this many votes. Until then these are its odds.
FIRST_VOTES = 8
_PRIOR_LOG_ODDS = -4.0
_LARGEST_LOG_ODDS = 20.0
_LEAST_ODDS = math.exp(-_LARGEST_LOG_ODDS)
# The scores are float32, and a larger one's odds would overflow.
_LARGEST_SCORE = 80.0
# In log odds above even ones: a reading is bad from the first. The second is enough once its source's
# recent readings average the third.
_BAD_AT, _STILL_BAD_AT, _DOUBTED_AT = 2.7, 0.5, 1.0
# And this is enough after a plain step that has held for so many votes.
_HELD_BAD_AT, _HELD_VOTES = 1.2, 8
# A lapse is a reading above the first, after one below the second.
_LAPSE_AT, _SOUND_AT = 3.5, -1.5
# Nothing is learned from a reading above this.
_PLAIN_LOG_ODDS = 5.0
# The model cannot see that a majority has left a reference instrument.
_DEPARTED_LOG_ODDS = 8.0
_KIND_VOTES = 8
_STALE_WINDOWS = 4
_STAYING_SHARE = 0.25
# Half the width of the band in which honest readings usually lie, in mean residuals.
_BAND_SCALES = 5.0


@inner
def _can_be_told(fault: int, arrays: Arrays, source: Source) -> bool:
    """A fault that was found stays in view, or losing its peers would clear a source."""
    fleet = arrays.state[0]
    if source.evidence.lasting >= 1:
        return True
    if is_switching(fleet.context, source.seen, arrays.typical[0].seen):
        return fault == STUCK
    return fleet.voices >= QUORUM or fault in (STUCK, NOISY, SPIKES)


@inner
def _ask_model(arrays: Arrays, source: Source, features: Rows) -> float:
    """The log odds that the reading has a fault that can be told. The model's first class is no fault."""
    typical, scores = arrays.typical[0], arrays.work.layers[-1]
    describe_parts(source.parts, typical.parts, source.seen, typical.seen, arrays.state[0].context, features)
    evaluate(arrays.network, features, arrays.work.layers)
    odds, sound, kinds = _LEAST_ODDS, 1.0, source.evidence.kinds
    excused = excused_faults(arrays.state[0], source)
    for kind in range(len(FAULTS)):
        own_odds, is_excused = (
            math.exp(min(scores[1 + kind] - scores[0], _LARGEST_SCORE)),
            excused >> kind & 1,
        )
        scores[1 + kind] = own_odds * _can_be_told(STUCK + kind, arrays, source) * (1 - is_excused)
        odds += scores[1 + kind]
        sound += own_odds * is_excused
    for kind in range(len(FAULTS)):
        kinds[kind] += (scores[1 + kind] / (sound + odds) - kinds[kind]) / _KIND_VOTES
    odds = max(odds / sound, _LEAST_ODDS)
    return min(math.log(odds), _LARGEST_LOG_ODDS)


@inner
def _has_no_scale(fleet: FleetState, seen: Observation) -> bool:
    """Neither it nor most of its fleet has known anything but rest, as in the dark."""
    return fleet.only_rested and has_only_rested(seen.fit, fleet.context)


@inner
def _bad_at(source: Source, even: float) -> float:
    """One reading must speak loudly. Less is needed of one that bears out those before it."""
    if source.evidence.recent_log_odds > even + _DOUBTED_AT:
        return _STILL_BAD_AT
    return _HELD_BAD_AT if source.parts.step.votes >= _HELD_VOTES and has_stepped(source) else _BAD_AT


@inner
def _is_level_stale(fleet: FleetState) -> bool:
    """The first sources to report after an outage, or after a file, meet the level from before it."""
    return fleet.voters < QUORUM and fleet.clock_ns - fleet.level_ns > _STALE_WINDOWS * fleet.window_ns


@inner
def _decide(fleet: FleetState, source: Source, trust: Trust, log_odds: float) -> tuple[int, int]:
    evidence, standing = source.evidence, trust["standing"]
    if is_wholly_bad(evidence, trust):
        return Verdict.BAD.value, int(trust["reason"])
    if fleet.split_size != 0:
        return Verdict.UNKNOWN.value, FLEET_SPLIT
    if source.frozen:
        return Verdict.UNKNOWN.value, FLEET_FROZEN
    waking = _has_no_scale(fleet, source.seen) and not is_at_rest(source.seen.reading, fleet.context)
    if waking or (not trust["established"] and standing == State.LEARNING.value):
        return Verdict.UNKNOWN.value, LEARNING
    even = suspect_at(fleet)
    if log_odds > even + _bad_at(source, even) and not _is_level_stale(fleet):
        return Verdict.BAD.value, likeliest_fault(evidence) if evidence.log_odds > even else SPIKES
    if fleet.conditions[FEW]:
        return Verdict.UNKNOWN.value, TOO_FEW_PEERS
    if log_odds > even:
        return Verdict.UNKNOWN.value, likeliest_fault(evidence)
    return Verdict.GOOD.value, BAD_CLOCK if source.arrival.bad_clock else OK


@inner
def certainty_of(log_odds: float, trust: Trust) -> float:
    """An operator's word is certain."""
    return 1.0 if trust["held"] else 1 / (1 + math.exp(-log_odds))


@inner
def _take_reading(arrays: Arrays, seen: Observation, value: float) -> None:
    """On a circle, a reading is taken as the turn nearest to what was expected."""
    fleet = arrays.state[0]
    period, expected = (
        fleet.bounds.period,
        expected_now(seen, fleet.context) if seen.votes else fleet.context.level,
    )
    if fleet.tick == 1:
        expected = arrays.sources[arrays.voters[0]].seen.reading if fleet.voters else value
    seen.reading = value - period * math.floor((value - expected) / period + 1 / 2) if period else value
    seen.reading_residual, seen.reading_elapsed_ns = seen.reading - expected, fleet.clock_ns - seen.time_ns


@inner
def _find_odds(arrays: Arrays, source: Source, record: Record, features: Rows) -> float:
    fleet, seen, evidence = arrays.state[0], source.seen, source.evidence
    if seen.votes < FIRST_VOTES:
        # What was known of it before an upgrade stands until then.
        return evidence.log_odds if evidence.lasting > 0 else _PRIOR_LOG_ODDS
    predict(arrays, source, record, seen.reading)
    record.tolerance = max(_BAND_SCALES * seen.noise, fleet.context.unit)
    if (
        fleet.split_size != 0
        or source.frozen
        or _has_no_scale(fleet, seen)
        or (is_rejoining(source, fleet.context) and not evidence.departed)
    ):
        return _PRIOR_LOG_ODDS
    record.log_odds = _ask_model(arrays, source, features)
    # A source that always was in another unit lies in its place, so the model sees nothing.
    stepped = evidence.other_unit or (seen.accused and has_stepped(source))
    other_unit = in_other_unit(fleet.bounds, seen, arrays.typical[0].seen, fleet.context, stepped)
    evidence.other_unit = other_unit and not source.instrument
    if evidence.other_unit:
        evidence.kinds[GAIN - STUCK] = 1.0
    if evidence.departed:
        evidence.kinds[DRIFT - STUCK] = 1.0
        return max(record.log_odds, _DEPARTED_LOG_ODDS)
    impossible = evidence.other_unit or is_too_sudden(seen, fleet.context)
    if impossible:
        return max(record.log_odds, _PLAIN_LOG_ODDS)
    # The features weigh a step one vote late. Until then, a reading that stays out keeps the last one's odds.
    strayed = max(abs(seen.reading_residual - seen.residual), abs(seen.jump - seen.residual))
    stays = strayed < _STAYING_SHARE * abs(seen.residual) and evidence.log_odds > _BAD_AT
    return max(record.log_odds, evidence.log_odds) if stays else record.log_odds


@inner
def judge_reading(arrays: Arrays, source: Source, trust: Trust, record: Record, features: Rows) -> None:
    fleet, seen, evidence = arrays.state[0], source.seen, source.evidence
    _take_reading(arrays, seen, record.value)
    log_odds, even = _find_odds(arrays, source, record, features), suspect_at(fleet)
    record.verdict, record.reason = _decide(fleet, source, trust, log_odds)
    if record.verdict != Verdict.UNKNOWN.value:
        record.certainty = certainty_of(log_odds if record.verdict == Verdict.BAD.value else -log_odds, trust)
    if log_odds > even + _LAPSE_AT and evidence.log_odds < even + _SOUND_AT:
        note_lapse(evidence, SPIKES, seen.reading_residual)
    evidence.log_odds = record.comparison.log_odds = log_odds
    flagged = trust["standing"] > State.TRUSTED.value
    seen.believed = log_odds < even and (not flagged or (is_intermittent(evidence) and not trust["held"]))
    seen.accused = not seen.believed and (flagged or has_stepped(source) or log_odds > even + _PLAIN_LOG_ODDS)
    if seen.believed and not abs(seen.reading_residual) > record.tolerance:
        note_believed(fleet, record.value)
