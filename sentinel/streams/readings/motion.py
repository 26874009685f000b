"""Checks of how a source moves from one reading to the next: too roughly, or against its fleet."""

from sentinel.stats.compiled import inner
from sentinel.stats.order import MEAN_SIZE_TO_SIGMA
from sentinel.streams.readings.evidence import add_evidence, caution, patience, youth
from sentinel.streams.readings.jumps import SETTLED_JUMPS, jump_scale
from sentinel.streams.readings.state import DEPARTURE, MIRRORING, OUTLIERS, ROUGHNESS, FleetState, Sensor

SPIKE_EVIDENCE = 0.2
# Spikes add up only if they come more often than once in this many votes.
_SPIKE_MEMORY = 60
_NOISY_IN_SCALES = 1.6
# After this many more large jumps than small ones its readings are bad, however patient the fleet is.
_SHAKING_JUMPS = 20


@inner
def check_roughness(fleet: FleetState, sensor: Sensor) -> None:
    """A noisy source jumps far at most readings. Any other teaches what its usual jump is."""
    size = abs(sensor["jump"])
    sensor["noise"] += 0.1 * (MEAN_SIZE_TO_SIGMA * size - sensor["noise"])
    settled, sensor["shaking"] = sensor["jumps"] > SETTLED_JUMPS, False
    add_evidence(sensor, OUTLIERS, -SPIKE_EVIDENCE / _SPIKE_MEMORY)
    # Peers at a bound do not show how rough the going is.
    if settled and not fleet["squeezed"]:
        bar = max(
            _NOISY_IN_SCALES * jump_scale(fleet, sensor) * fleet["gustiness"],
            0.5 * fleet["unit"],
            0.3 * sensor["spread"],
        )
        # With no peers to show a rough spell, only far more roughness is a fault.
        bar *= (4.0 if fleet["alone"] else 1.0) / fleet["sensitivity"]
        wait = 8 + 0.4 * patience(fleet)
        # A steady climb is no noise, however steep.
        excess = -1.0 if sensor["switched"] else min(min(size, 3 * abs(sensor["swerve"])) / bar - 1, 1.0)
        if excess < 0 and sensor["noise"] < 0.8 * bar:
            # That noise has died away takes less proof than that it was no passing gust.
            excess, wait = max(3 * excess, -2.0), min(wait, 60.0) if sensor["noise"] < 0.2 * bar else wait
        elif sensor["evidence"][ROUGHNESS] < 1:
            excess /= caution(fleet)
        # A young source that has gone far from its usual place may honestly be rougher out there.
        afield = abs(sensor["deviation"] - sensor["offset"]) > 3 * sensor["noise"]
        if excess < 0 or sensor["evidence"][ROUGHNESS] < 0.3 or not (afield and youth(fleet, sensor) > 1):
            add_evidence(sensor, ROUGHNESS, excess / wait)
        sensor["shaking"] = (
            sensor["noise"] > 1.5 * bar and sensor["evidence"][ROUGHNESS] * wait > _SHAKING_JUMPS
        )
        size = min(size, 4 * jump_scale(fleet, sensor))
    if sensor["votes"] > 1 and not sensor["at_bound"] and not (sensor["doubted"] and settled):
        sensor["jumps"] += 1
        memory = min(sensor["jumps"], 300 + 30 * fleet["excursion_ticks"])
        sensor["rough"] += (MEAN_SIZE_TO_SIGMA * size - sensor["rough"]) / memory


@inner
def _mirror_ratio(sensor: Sensor, own: float, pull: float, noise: float) -> float:
    """The log likelihood ratio that `own` is the reverse of `pull`, against the better of two honest
    accounts: that it follows, and that it ignores it. Once it is suspected, only following clears it.
    """
    variance = noise**2 + (0.3 * pull) ** 2
    honest = (own - pull) ** 2 if sensor["evidence"][MIRRORING] > 0.5 else min(own**2, (own - pull) ** 2)
    ratio = min(max((honest - (own + pull) ** 2) / (2 * variance), -3.0), 1.5)
    # One great leap fits no account, and lingers in the sums for many ticks.
    return float(min(ratio, 0.0) if (own + pull) ** 2 > 9 * variance else ratio)


@inner
def check_mirroring(fleet: FleetState, sensor: Sensor) -> None:
    """An inverted source falls when the fleet rises, and is low while its peers are high."""
    if sensor["jumps"] <= SETTLED_JUMPS or sensor["at_bound"]:
        return
    wait, so_far, evidence = patience(fleet), sensor["evidence"][MIRRORING], 0.0
    if not fleet["alone"]:
        noise = 1.3 * jump_scale(fleet, sensor) * fleet["gustiness"]
        evidence = (_mirror_ratio(sensor, sensor["travel"], sensor["pull"], noise) - 0.05) / (10 + 0.5 * wait)
    if sensor["peers_used"] and youth(fleet, sensor) < 1 and (so_far >= 1 or not fleet["alone"]):
        usual = fleet["usual_level"] + sensor["offset"]
        noise = max(sensor["scale"] * fleet["turbulence"], 0.4 * fleet["unit"], 1e-12)
        expected = fleet["level"] + sensor["expected"]
        ratio = _mirror_ratio(sensor, sensor["vote"] - usual, expected - usual, noise)
        # Until its departure changes sides, an offset explains it as well. So does a value that stands still.
        one_sided = sensor["evidence"][DEPARTURE] > 0.3 and sensor["side_tick"] <= sensor["onset_tick"]
        explained = one_sided or sensor["run"] > 2 + sensor["usual_run"]
        evidence += (min(ratio, 0.0) if explained else ratio) / (wait * fleet["endurance"])
    elif fleet["alone"] and so_far < 1:
        # It cannot be proved now, and the doubt may be all that keeps the fleet from having enough peers.
        evidence = -1 / wait
    add_evidence(sensor, MIRRORING, evidence * fleet["sensitivity"])
