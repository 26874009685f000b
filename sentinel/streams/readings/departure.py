"""The main check: has a source left the place that its peers give it?

Honest residuals are heavy-tailed and last for hours. So the evidence is a cumulative sum whose steps
are capped, and whose pace is set by how long this fleet's honest excursions last. An episode runs
from the first evidence until the sum is back at zero. One that begins with a sharp step is proved
sooner, and one that ends with a step back is dropped at once.
"""

import math

from sentinel.records import DAY_NS
from sentinel.stats.compiled import inner
from sentinel.streams.readings.diagnosis import diagnose
from sentinel.streams.readings.evidence import LEAST_PATIENCE, caution, follow_tail, patience, youth, youth_at
from sentinel.streams.readings.jumps import jump_scale
from sentinel.streams.readings.repeats import STUCK_READINGS_AT
from sentinel.streams.readings.state import DEPARTURE, OFFSET, OUTLIERS, REPEATS, SLOTS, FleetState, Sensor
from sentinel.trust.machine import CEILING

_BAR_IN_SCALES = 2.2
_BAR_IN_UNITS = 1.1
# One tick counts for at most this many bars, so that a brief wild reading proves nothing.
_LARGEST_EXCESS = 3.0
# A step is sharp when it is this far beyond what one honest jump in a thousand reaches.
_SHARP_IN_TAILS = 1.7
_JUMP_TAIL_SHARE = 0.001
# A step that leads this many times as far was only the start of a ramp.
_RAMP_IN_STEPS = 3.0
# Evidence falls in this share of the time in which it rises, and in this many ticks after a step back.
_RECOVERY = 0.33
_RETURN_TICKS = 3.0
_MOST_ENDURANCE = 10.0
_ONLY_DOUBTED, _ONLY_SUSPECT = 0.4, 0.9


@inner
def is_sharp(fleet: FleetState, sensor: Sensor) -> bool:
    """Its departure began with a step that no honest reading in this fleet would take."""
    bar = _SHARP_IN_TAILS * fleet["jump_tail"]
    return bool(
        sensor["surprise"] > bar and sensor["surprise"] ** 2 > min(youth(fleet, sensor), 4.0) * bar**2
    )


@inner
def _set_bar(fleet: FleetState, sensor: Sensor) -> float:
    """Set the residual that counts against a source now. Return the least that would in a calm.

    However well its peers predict it, it may differ from them by as much as honest sources usually do.
    """
    # Noise averages out of the sum, so only the lasting part of the scale sets the bar.
    lasting = math.sqrt(max(sensor["scale"] ** 2 - 0.4 * sensor["rough"] ** 2, (0.4 * sensor["scale"]) ** 2))
    by_peers = _BAR_IN_SCALES * lasting * fleet["turbulence"] * fleet["novelty"] / fleet["sensitivity"]
    least = max(_BAR_IN_UNITS * fleet["unit"], 1.2 * sensor["resolution"], 1e-12)
    least *= math.sqrt(fleet["novelty"]) / fleet["sensitivity"]
    # Quantities such as dust differ little while they are low, and that is when a fault shows.
    least = max(least * math.sqrt(min(fleet["turbulence"], 1.0)), min(least, 1.2 * sensor["resolution"]))
    sensor["bar"] = max(by_peers, least * math.sqrt(max(fleet["turbulence"], 1.0)))
    return float(least)


@inner
def _begin(sensor: Sensor) -> None:
    for index in range(len(sensor["moments"])):
        sensor["moments"][index] = 0.0
    sensor["shape"], sensor["group"], sensor["returned"] = OFFSET, 0, False
    sensor["step"] = sensor["surprise"] = sensor["extent"] = sensor["peak"] = sensor["reach"] = 0.0
    sensor["onset_tick"], sensor["onset_ns"] = sensor["side_tick"], sensor["side_ns"]


@inner
def _begin_with_step(fleet: FleetState, sensor: Sensor, least: float, surprise: float) -> bool:
    """Begin an episode, or begin it anew, if the source or its faction has stepped away."""
    evidence, step = sensor["evidence"][DEPARTURE], sensor["faction_shift"]
    if step == 0.0 and sensor["jumped"] and abs(sensor["jump"]) > 0.9 * least:
        step = sensor["jump"]
    landed = sensor["residual"] * math.copysign(1.0, step) > 0.6 * min(sensor["bar"], abs(step))
    news = evidence <= 0.0 or sensor["step"] == 0.0 or surprise > sensor["surprise"]
    if step == 0.0 or evidence >= 1 or not (landed and news):
        return False
    _begin(sensor)
    sensor["step"], sensor["extent"], sensor["smooth"] = step, abs(step), sensor["residual"]
    sensor["onset_tick"], sensor["onset_ns"] = fleet["tick"], sensor["taken_ns"]
    sensor["surprise"] = surprise if surprise > 1.3 * sensor["wildest"] else 0.0
    sensor["evidence"][DEPARTURE] = max(evidence, 0.2 if sensor["faction_shift"] else 0.05)
    return True


@inner
def _weigh(fleet: FleetState, sensor: Sensor, least: float, surprise: float, flagged: bool) -> float:
    """The evidence that one tick of the present residual brings."""
    bar, sharp, wait = sensor["bar"], is_sharp(fleet, sensor), patience(fleet)
    side = math.copysign(1.0, sensor["smooth"])
    # An inverted source's residual changes sides, which must not release it.
    distance = (
        min(abs(sensor["residual"]), 2 * abs(sensor["smooth"])) if flagged else side * sensor["residual"]
    )
    if sharp or flagged:
        # The fault's size is known, so the question is which of the two the residual is nearer to.
        mark = min(max(0.5 * sensor["extent"], least), 1.3 * bar)
    else:
        mark = max(min(0.8 * bar, 0.6 * sensor["extent"]), 0.5 * bar) if sensor["step"] else bar
        # A liar among its peers moves its residual too, but does not move it within the fleet.
        distance = min(distance, 2.7 * side * (sensor["deviation"] - sensor["offset"]))
    excess = min(max((distance - mark) / bar, -1.0), _LARGEST_EXCESS)

    if sharp and not flagged:
        sensor["extent"] = max(sensor["extent"], abs(sensor["smooth"]))
    elif excess > 0.0 and not sharp:
        sensor["extent"] += (abs(sensor["smooth"]) - sensor["extent"]) / min(sensor["moments"][0] + 1, wait)
    if distance > mark:
        sensor["returned"] = False
    elif max(sensor["jump"] * side, sensor["own_jump"] * side) < -0.5 * max(
        sensor["extent"], 0.6 * sensor["reach"]
    ):
        # It must be the source that moved, not its fleet, and about as abruptly as when it left.
        plain = not flagged or sensor["extent"] > 1.4 * abs(sensor["own_jump"] - sensor["jump"])
        sensor["returned"] |= plain and surprise > max(2.5, min(0.5 * sensor["surprise"], fleet["jump_tail"]))

    if sensor["returned"]:
        return float((distance - mark) / mark / (_RETURN_TICKS + 0.03 * wait * flagged))
    if excess < 0.0:
        # Rough weather hides a fault, but does not disprove it.
        hidden = not (sharp or flagged) and distance > 0.8 * bar / max(fleet["turbulence"], 1.0)
        slowing = max(fleet["turbulence"], 1.0) if flagged else 2.0 if hidden else 1.0
        return float(excess / (_RECOVERY * wait * slowing))
    if sharp or flagged or fleet["tick"] < sensor["parole_tick"]:
        wait = LEAST_PATIENCE + 0.5 * wait if sharp else wait
        return float(excess / (wait if flagged else wait * caution(fleet)))
    return float(excess / (wait * fleet["endurance"] * (1 + youth(fleet, sensor) ** 2)))


@inner
def _most_evidence(fleet: FleetState, sensor: Sensor) -> float:
    """Nobody is convicted of what may be a habit, such as standing in the morning sun.

    A conviction would stop the learning that shows it to be one.
    """
    young, size = youth(fleet, sensor) > 1, abs(sensor["smooth"])
    if is_sharp(fleet, sensor):
        vast = size > 4 * (fleet["level_spread"] + fleet["unit"])
        return _ONLY_SUSPECT if young and not vast else CEILING
    lasted_ns = sensor["taken_ns"] - sensor["onset_ns"]
    familiar = lasted_ns < 1.5 * sensor["outing_ns"] and size < 2 * sensor["outing"]
    return _ONLY_DOUBTED if young or familiar else CEILING


@inner
def _excuse_step(fleet: FleetState, sensor: Sensor) -> None:
    sensor["wildest"] = max(sensor["wildest"], min(sensor["surprise"], 4 * fleet["jump_tail"]))


@inner
def _learn_from_episode(fleet: FleetState, sensor: Sensor) -> None:
    """A departure that came to nothing shows what honest ones are like here."""
    brief = fleet["tick"] - sensor["onset_tick"] < 6 * patience(fleet) * fleet["endurance"]
    # Faults come or go with a step.
    gradual = not (is_sharp(fleet, sensor) or (sensor["returned"] and sensor["peak"] >= 0.8))
    if brief and gradual and sensor["peak"] > 0.4:
        lesson = (0.3 if sensor["peak"] >= 1 else 0.15) * sensor["peak"] * min(1.0, 20 / fleet["voices"])
        fleet["endurance"] = min(fleet["endurance"] * (1 + lesson), _MOST_ENDURANCE)
    lasted_ns = sensor["taken_ns"] - sensor["onset_ns"]
    near = _ONLY_DOUBTED if youth_at(fleet, sensor, sensor["onset_tick"]) > 1 else 0.8
    if gradual and sensor["peak"] >= near and lasted_ns < DAY_NS:
        sensor["outing"] = max(sensor["outing"], sensor["reach"])
        sensor["outing_ns"] = max(sensor["outing_ns"], lasted_ns)
    if sensor["peak"] < 1 and not sensor["outlying"]:
        _excuse_step(fleet, sensor)


@inner
def check_departure(fleet: FleetState, sensor: Sensor, flagged: bool) -> None:
    least = _set_bar(fleet, sensor)
    surprise = abs(sensor["jump"]) / (jump_scale(fleet, sensor) * fleet["gustiness"])
    if not sensor["doubted"] and sensor["evidence"][OUTLIERS] < 0.3:
        fleet["jump_tail"] = follow_tail(fleet["jump_tail"], surprise, _JUMP_TAIL_SHARE, 4.0)
    sensor["wildest"] *= 1 - 1 / (SLOTS * fleet["stride"])
    if not _begin_with_step(fleet, sensor, least, surprise) and sensor["evidence"][DEPARTURE] <= 0.0:
        if abs(sensor["residual"]) <= sensor["bar"]:
            sensor["contested"], sensor["surprise"] = False, 0.0
            return
        _begin(sensor)

    if abs(sensor["residual"]) > _RAMP_IN_STEPS * abs(sensor["step"]) and not flagged:
        _excuse_step(fleet, sensor)
        sensor["surprise"] = 0.0

    # A source that reports seldom speaks for the ticks between, but not for longer than an excursion.
    ticks = min(sensor["cadence_ticks"], 1 + fleet["excursion_ticks"])
    before = sensor["evidence"][DEPARTURE]
    evidence = min(max(before + ticks * _weigh(fleet, sensor, least, surprise, flagged), 0.0), CEILING)
    if sensor["evidence"][REPEATS] >= STUCK_READINGS_AT:
        # A stuck source departs too, but that is no second fault to recover from.
        evidence = min(evidence, max(before, 0.06))
    evidence = min(evidence, max(before, _most_evidence(fleet, sensor)))
    sensor["reach"] = max(sensor["reach"], abs(sensor["smooth"]))
    sensor["evidence"][DEPARTURE], sensor["peak"] = evidence, max(sensor["peak"], evidence)
    if evidence == 0.0:
        _learn_from_episode(fleet, sensor)
    diagnose(fleet, sensor)
