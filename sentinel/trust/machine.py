"""A source's state, and every way in which it changes.

Detectors bring evidence, in units where 1 is enough to quarantine; they never write a state.
A detector either adds each piece with `weigh`, or keeps its own account and states the total with
`set_suspicion`. Suspicion is kept between 0 and `CEILING`:

    learning or trusted --(0.5)--> suspect --(1)--> quarantined
    suspect or quarantined --(0)--> trusted, or learning if it was never established

The gap between entering and leaving is the hysteresis. The ceiling bounds the time to recover.
A quarantined source that stops sending stays quarantined, so that silence launders nobody.
"""

from typing import Any

import numpy as np

from sentinel.records import State
from sentinel.stats.compiled import kernel

# One row of a `TRUST` array.
Trust = Any

TRUST = np.dtype(
    [
        ("records", np.int64),  # 0 for a row that is free, or whose first record is not yet judged
        ("first_ns", np.int64),
        ("last_ns", np.int64),
        ("state_ns", np.int64),  # when the state last changed
        ("fault_ns", np.int64),  # when suspicion last left zero
        ("muted_until_ns", np.int64),
        ("unheard_ns", np.int64),  # of its present silence, the part when nobody was listening
        ("suspicion", np.float64),
        ("size", np.float64),  # of the fault, in the source's own units
        ("state", np.uint8),
        ("announced", np.uint8),  # the state that the last event gave
        ("standing", np.uint8),  # the state, silence aside
        ("reason", np.uint8),
        ("established", np.bool_),
        ("held", np.bool_),  # quarantined by an operator, until one releases it
        ("silent", np.bool_),
        ("used", np.bool_),
    ]
)

# Every judge's reasons begin with these.
COMMON_REASONS = ("ok", "learning", "quarantined", "operator", "silent", "too_many_sources")
OK, LEARNING, QUARANTINED, OPERATOR, SILENT, TOO_MANY_SOURCES = range(len(COMMON_REASONS))

SUSPECT_AT = 0.5
CEILING = 2.0


@kernel
def settle(trust: Trust, now_ns: int) -> None:
    """Derive the state from the other fields."""
    if trust["held"] or trust["suspicion"] >= 1.0:
        trust["standing"] = State.QUARANTINED.value
    elif trust["suspicion"] <= 0.0:
        trust["standing"] = State.TRUSTED.value if trust["established"] else State.LEARNING.value
        trust["reason"] = OK
        trust["size"] = 0.0
    elif trust["suspicion"] >= SUSPECT_AT and trust["standing"] != State.QUARANTINED.value:
        trust["standing"] = State.SUSPECT.value
    elif trust["standing"] == State.LEARNING.value and trust["established"]:
        trust["standing"] = State.TRUSTED.value
    state = trust["standing"]
    if trust["silent"] and state != State.QUARANTINED.value:
        state = State.SILENT.value
    if state != trust["state"]:
        trust["state"] = state
        trust["state_ns"] = now_ns


@kernel
def hear(trust: Trust, now_ns: int) -> None:
    """Count a record, which also ends a silence."""
    if trust["records"] == 0:
        trust["first_ns"] = now_ns
        trust["state_ns"] = now_ns
    trust["records"] += 1
    trust["last_ns"], trust["unheard_ns"] = now_ns, 0
    if trust["silent"]:
        trust["silent"] = False
        settle(trust, now_ns)


@kernel
def establish(trust: Trust, now_ns: int) -> None:
    """Enough is known of the source to trust it. From now on no newcomer can evict it."""
    trust["established"] = True
    settle(trust, now_ns)


@kernel
def silence(trust: Trust, now_ns: int) -> None:
    trust["silent"] = True
    settle(trust, now_ns)


@kernel
def set_suspicion(trust: Trust, suspicion: float, reason: int, size: float, now_ns: int) -> None:
    """State a source's whole suspicion. Only a rise sets reason and size."""
    if suspicion > trust["suspicion"] and not trust["held"]:
        if trust["suspicion"] <= 0.0:
            trust["fault_ns"] = now_ns
        trust["reason"], trust["size"] = reason, size
    trust["suspicion"] = min(max(suspicion, 0.0), CEILING)
    settle(trust, now_ns)


@kernel
def weigh(trust: Trust, evidence: float, reason: int, size: float, now_ns: int) -> None:
    """Add evidence against a source, or for it when negative."""
    set_suspicion(trust, trust["suspicion"] + evidence, reason, size, now_ns)


@kernel
def describe(trust: Trust, reason: int, size: float, since_ns: int) -> None:
    """Refine what is said of a suspicion, whose fault may have begun before the first evidence came."""
    if trust["suspicion"] > 0.0 and not trust["held"]:
        trust["reason"], trust["size"] = reason, size
        trust["fault_ns"] = min(trust["fault_ns"], since_ns)


def hold(trust: Trust, now_ns: int) -> None:
    """Quarantine on an operator's word."""
    trust["held"], trust["reason"], trust["size"], trust["fault_ns"] = True, OPERATOR, 0.0, now_ns
    settle(trust, now_ns)


def pardon(trust: Trust, now_ns: int, *, relearn: bool = False) -> None:
    """Drop all suspicion on an operator's word. With `relearn`, trust has to be earned again."""
    trust["held"], trust["suspicion"] = False, 0.0
    if relearn:
        trust["established"] = False
    settle(trust, now_ns)
