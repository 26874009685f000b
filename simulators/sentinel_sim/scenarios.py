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

from sentinel_sim.labellers import Labellers
from sentinel_sim.model import DAY_SECONDS, Plan, Simulation, SimulatorError
from sentinel_sim.raters import PROFILES, Attack, Raters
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


def _labellers(summary: str, share: float = 0, onset: float = 0.1, **labellers: Any) -> Scenario:
    return Scenario(summary, Plan(20, 500, 600, share, onset), partial(Labellers, **labellers))


def _raters(summary: str, share: float = 0, *attacks: Attack) -> Scenario:
    """By default half a year."""
    return Scenario(summary, Plan(1000, 40, 4.5 * DAY_SECONDS, share), partial(Raters, attacks=attacks))


_ATTACKS = [
    Attack(aim, profile, slow) for profile in PROFILES for slow in (False, True) for aim in ("push", "nuke")
]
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
    "labellers-honest": _labellers("Labellers who slip now and then"),
    "labellers-apart": _labellers("Honest labellers who each see their own kinds of part", breadth=0.1),
    "labellers-mixed": _labellers(
        "Every kind of lying labeller, and a feature that turns to noise",
        0.2,
        onset=0.3,
        kinds=("flipping", "pushing", "regional", "sleeper"),
        corrupt=("noise",),
    ),
    "labellers-flipping": _labellers("Liars give another class", 0.2, kinds=("flipping",)),
    "labellers-pushing": _labellers(
        "Liars always give the first of two classes", 0.2, kinds=("pushing",), classes=2
    ),
    "labellers-regional": _labellers("Liars flip in one region only", 0.2, kinds=("regional",)),
    "labellers-sleepers": _labellers(
        "A majority earns trust, then turns one by one", 0.6, kinds=("sleeper",)
    ),
    "corrupt-features": _labellers(
        "One feature turns to noise and another inverts", onset=0.5, corrupt=("noise", "inverted")
    ),
    "raters-honest": _raters("Honest raters, harsh critics and a film that becomes a hit"),
    "raters-mixed": _raters(
        "A push and a nuke, each on its own film",
        0.06,
        Attack("push", "average"),
        Attack("nuke", "bandwagon"),
    ),
    **{
        attack.name: _raters(
            f"Fakes with {attack.profile} profiles {attack.aim} a film"
            f" {'over months' if attack.slow else 'in a burst'}",
            0.04,
            attack,
        )
        for attack in _ATTACKS
    },
}


def simulate(name: str, **changes: float | None) -> Simulation:
    """Set up a scenario. `changes` are fields of `Plan`; None keeps the scenario's own."""
    if name not in SCENARIOS:
        raise SimulatorError(f"there is no scenario {name!r}: choose from {', '.join(SCENARIOS)}")
    scenario = SCENARIOS[name]
    given: dict[str, Any] = {key: value for key, value in changes.items() if value is not None}
    return scenario.build(replace(scenario.plan, **given))
