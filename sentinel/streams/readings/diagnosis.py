"""What is wrong with a source: the fault's name, its size and its start."""

from sentinel.stats.compiled import inner
from sentinel.streams.readings.reasons import (
    COLLUDING,
    DRIFT,
    FAULTS,
    GAIN,
    INVERTED,
    NOISY,
    OFFSET,
    OVERFULL_BIN,
    SPIKES,
    STUCK,
)
from sentinel.streams.readings.state import Evidence, Source

# A wrong gain follows its peers this closely, and is out by this share.
_GAIN_CORRELATION, _GAIN_ERROR = 0.98, 0.25
# For white noise, a deviation in mean jumps.
_DEVIATION_JUMPS = 0.886
# Noise alone makes steps that are less sharp than this.
_PLAIN_SHARPNESS = 2.5
_PLAIN_CORRELATION = 0.3
# It has stopped after so many equal votes, if that is also so many times its longest run before.
_STOPPED_VOTES, _STOPPED_RUNS = 32, 3


@inner
def likeliest_fault(evidence: Evidence) -> int:
    best = 0
    for kind in range(len(FAULTS)):
        best = kind if evidence.kinds[kind] > evidence.kinds[best] else best
    return STUCK + best


@inner
def is_shift(reason: int) -> bool:
    return reason in (OFFSET, DRIFT, GAIN, COLLUDING)


@inner
def has_stepped(source: Source) -> bool:
    step = source.parts.step
    height = abs(step.standing.height) * (step.votes > 0)
    return bool(height > max(_PLAIN_SHARPNESS * step.standing.blur, abs(source.evidence.error) / 2))


@inner
def has_reversed(source: Source) -> bool:
    moments = source.parts.agreement
    return bool(min(-moments.correlation, moments.usual_correlation) > _PLAIN_CORRELATION)


@inner
def has_wrong_gain(source: Source) -> bool:
    moments = source.parts.agreement
    swings = moments.correlation > _GAIN_CORRELATION and moments.expected_variance > source.seen.unit**2
    return bool(swings and abs(moments.covariance / moments.expected_variance - 1) > _GAIN_ERROR)


@inner
def _shape(source: Source, reason: int) -> int:
    """The model is surer that a source has shifted than how. So the plain signs of each way overrule it."""
    evidence = source.evidence
    if evidence.other_unit or has_wrong_gain(source):
        return GAIN
    if evidence.group:
        return COLLUDING
    if has_stepped(source):
        return OFFSET
    return DRIFT if abs(source.parts.anchor.moved) > abs(evidence.error) else reason


@inner
def _has_stopped(source: Source) -> bool:
    """To the model, a source that is stuck far from its peers, or along with them, may look offset."""
    repeats = source.parts.repeats
    return bool(repeats.run > max(_STOPPED_VOTES, _STOPPED_RUNS * repeats.longest_run))


@inner
def note_fault(source: Source, reason: int, size: float, now_ns: int) -> None:
    """Count a vote that shows the fault. The commonest reason is found as Boyer and Moore find a majority."""
    fault, moments = source.fault, source.parts.agreement
    alike = reason == fault.reason or (is_shift(reason) and is_shift(fault.reason))
    if fault.votes == 0:
        fault.low = fault.high = 0.0
    fault.low, fault.high = min(fault.low, source.seen.residual), max(fault.high, source.seen.residual)
    if fault.lead == 0:
        fault.reason, fault.votes, alike = reason, fault.votes * alike, True
    fault.lead += 1 if reason == fault.reason else -1
    if alike:
        fault.votes += 1
        fault.extent += (size - fault.extent) / fault.votes
    if reason == STUCK:
        fault.value = source.sent
    fault.gain = moments.covariance / moments.expected_variance if moments.expected_variance else 1.0
    fault.until_ns = now_ns


@inner
def diagnose(source: Source, now_ns: int) -> tuple[int, float, int]:
    """The reason, the size and the start of what speaks most against a source."""
    evidence, seen, parts = source.evidence, source.seen, source.parts
    if evidence.crowding > max(evidence.lasting, evidence.intermittent):
        return OVERFULL_BIN, seen.place + seen.settled, now_ns
    if max(evidence.intermittent, evidence.impossible) > 2 * evidence.lasting:
        return int(evidence.lapse), evidence.lapse_size, now_ns
    reason = STUCK if _has_stopped(source) else likeliest_fault(evidence)
    # An inversion begins with a step, so it is only told from an offset once the source has moved.
    against = parts.agreement.moves_together < 0 and not has_stepped(source)
    if reason == INVERTED and parts.agreement.correlation > -_PLAIN_CORRELATION and not against:
        reason = OFFSET
    if reason == STUCK:
        return reason, seen.residual, parts.repeats.start_ns
    if reason in (NOISY, SPIKES):
        return reason, _DEVIATION_JUMPS * parts.roughness.recent, now_ns
    since_ns = parts.step.standing.time_ns if has_stepped(source) else source.excursion.start_ns
    return (
        _shape(source, reason) if is_shift(reason) else reason,
        evidence.error,
        since_ns if source.excursion.votes else now_ns,
    )
