"""Checks of how a source moves from one reading to the next: too roughly, or against its fleet."""

from sentinel.stats.compiled import inner
from sentinel.stats.order import MEAN_SIZE_TO_SIGMA
from sentinel.streams.readings.evidence import add_evidence, patience
from sentinel.streams.readings.jumps import SETTLED_JUMPS, jump_scale
from sentinel.streams.readings.state import MIRRORING, OUTLIERS, ROUGHNESS, FleetState, Sensor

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
        bar = max(_NOISY_IN_SCALES * jump_scale(fleet, sensor) * fleet["gustiness"], 0.5 * fleet["unit"])
        # With no peers to show a rough spell, only far more roughness is a fault.
        bar *= (4.0 if fleet["alone"] else 1.0) / fleet["sensitivity"]
        wait = 8 + 0.4 * patience(fleet)
        excess = -1.0 if sensor["switched"] else min(size / bar - 1, 1.0)
        if excess < 0 and sensor["noise"] < 0.8 * bar:
            # That noise has died away takes less proof than that it was no passing gust.
            excess, wait = max(3 * excess, -2.0), min(wait, 60.0) if sensor["noise"] < 0.2 * bar else wait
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
def check_mirroring(fleet: FleetState, sensor: Sensor) -> None:
    """An inverted source falls when the fleet rises.

    The evidence is a log likelihood ratio against the better of two honest accounts: that the source
    follows the fleet, and that it ignores it. Once it is suspected, only following clears it.
    """
    if fleet["alone"] or sensor["jumps"] <= SETTLED_JUMPS or sensor["at_bound"]:
        return
    own, pull = sensor["travel"], sensor["pull"]
    variance = (1.3 * jump_scale(fleet, sensor) * fleet["gustiness"]) ** 2 + (0.3 * pull) ** 2
    honest = (own - pull) ** 2 if sensor["evidence"][MIRRORING] > 0.5 else min(own**2, (own - pull) ** 2)
    ratio = min(max((honest - (own + pull) ** 2) / (2 * variance), -3.0), 1.5)
    if (own + pull) ** 2 > 9 * variance:
        # One great leap fits neither account, and lingers in the sums for many ticks.
        ratio = min(ratio, 0.0)
    add_evidence(sensor, MIRRORING, (ratio - 0.05) * fleet["sensitivity"] / (10 + 0.5 * patience(fleet)))
