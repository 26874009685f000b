"""The named scenarios.

>>> run = simulate("mixed", seed=1, rounds=100)
>>> list(run.whole().columns)
['source', 'metric', 'value']
>>> run.faults[0].kind
'offset'
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sentinel_sim.model import Plan, Simulation, SimulatorError
from sentinel_sim.readings.fleet import Fleet
from sentinel_sim.readings.world import DUST, HUMIDITY, PRESSURE, TEMPERATURE, WIND


@dataclass(frozen=True, slots=True)
class Scenario:
    summary: str
    plan: Plan
    build: Callable[[Plan], Simulation]


def _sensors(summary: str, share: float = 0, sources: int = 40, rounds: int = 2016, **fleet: Any) -> Scenario:
    """By default a week of readings, five minutes apart."""
    return Scenario(summary, Plan(sources, rounds, 300, share), partial(Fleet, **fleet))


_ALONE = ("offset", "stuck", "noisy", "spiking", "upside-down", "drifting")
_EVERY_FAULT = (*_ALONE, "silent", "colluding", "sybil", "colluding", "sybil", "colluding", "sybil")

SCENARIOS: dict[str, Scenario] = {
    "honest": _sensors("Thermometers that differ only honestly"),
    "mixed": _sensors("Every kind of fault in one fleet", 13 / 60, 60, kinds=_EVERY_FAULT, stagger=0.3),
    "recovery": _sensors("Faults that end", 0.1, kinds=_ALONE[:4], stagger=0.1, lasting=0.25),
    "concentrated": _sensors(
        "Liars pile their values up at +2σ", 0.02, 1000, rounds=600, kinds=("concentrated",)
    ),
    "colluding": _sensors("A group moves together", 0.25, kinds=("colluding",)),
    "creeping-majority": _sensors("Sensors turn one after another", 0.6, kinds=("colluding",), stagger=0.8),
    "sybil-flood": _sensors("New names outnumber the fleet, and agree", 3, kinds=("sybil",), stagger=0.02),
    "churn": _sensors(
        "New names keep replacing honest sensors", 0.01, 1000, rounds=1000, kinds=_ALONE, churn=0.002
    ),
    "pressure": _sensors("Honest barometers near 100,000 Pa", quantity=PRESSURE, kinds=_ALONE),
    "whole-degrees": _sensors(
        "Honest thermometers that round to 1 °C", quantity=replace(TEMPERATURE, decimals=0), kinds=_ALONE
    ),
    "skewed": _sensors("Honest dust sensors, log-normal", quantity=DUST, kinds=_ALONE),
    "two-modes": _sensors(
        "Honest thermometers, a third in a warmer place",
        quantity=replace(TEMPERATURE, second_mode=6),
        kinds=_ALONE,
    ),
    "saturated": _sensors("Honest hygrometers that often rest at 100", quantity=HUMIDITY, kinds=_ALONE),
    "calm": _sensors("Honest anemometers that often rest at 0", quantity=WIND, kinds=_ALONE),
}


def simulate(name: str, **changes: float | None) -> Simulation:
    """Set up a scenario. `changes` are fields of `Plan`; None keeps the scenario's own."""
    if name not in SCENARIOS:
        raise SimulatorError(f"there is no scenario {name!r}: choose from {', '.join(SCENARIOS)}")
    scenario = SCENARIOS[name]
    given: dict[str, Any] = {key: value for key, value in changes.items() if value is not None}
    return scenario.build(replace(scenario.plan, **given))
