"""Findings as plain sentences and JSON values. Sizes are in the sensor's own units."""

from typing import Any

import numpy as np

from sentinel.records import State
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.observation import PEERS
from sentinel.streams.readings.reasons import (
    COLLUDING,
    DEVICE_ERROR,
    DRIFT,
    FEW,
    GAIN,
    INVERTED,
    NOISY,
    OFFSET,
    OUT_OF_RANGE,
    OVERFULL_BIN,
    SPIKES,
    STUCK,
)
from sentinel.trust.machine import OPERATOR

_LISTED_PARTNERS = 20
_SCANNED_ROWS = 64
_WARMEST_CELSIUS = 55

_FAULTS = {
    OPERATOR: "quarantined by an operator",
    STUCK: "stuck at {value}",
    OFFSET: "{size} {side} its peers",
    DRIFT: "drifting, now {size} {side} its peers",
    GAIN: "moves {gain} times as far as its peers, now {size} {side} them",
    INVERTED: "moves against its peers, now {size} {side} them",
    NOISY: "noisy, by about ±{size}",
    SPIKES: "spikes of about {size}",
    OUT_OF_RANGE: "sends values outside the physical bounds",
    DEVICE_ERROR: "reports errors in place of values",
    COLLUDING: "{size} {side} its peers, together with {others} other sources",
    OVERFULL_BIN: "crowds an overfull bin, {size} {side} the fleet's level",
}

# For each condition: when it begins, and when it ends.
CONDITION_SENTENCES = {
    "too_few_peers": (
        "fewer than three sources are trusted, so each is checked only against itself",
        "enough trusted sources to compare again",
    ),
    "split": (
        "{count} sources parted from the rest at once, and there is no telling which side is right",
        "the sources agree again",
    ),
    "frozen": ("{count} sources froze together, as behind a frozen gateway", "the frozen sources move again"),
    "silent": (
        "{count} sources fell silent together, as behind a dead gateway",
        "the silent sources are back",
    ),
    "overfull": (
        "more votes crowd a narrow range than an honest fleet would put there",
        "no bin is overfull",
    ),
    "batch_assumption": (
        "too many votes are corrupt for clean batches, so the robust estimate is in use",
        "most batches are clean again",
    ),
}


def _amount(number: float, digits: int = 3) -> str:
    return f"{float(f'{number:.{digits}g}'):.10g}"


def unit_of(fleet: Fleet) -> str:
    if fleet.unit is not None:
        return fleet.unit
    if fleet.metric in ("temperature", "dewpoint"):
        # Only declared Fahrenheit is converted, and a fleet that reads this high may well be in it.
        return "°" if fleet.state.context.level > _WARMEST_CELSIUS else "°C"
    return "%" if fleet.metric == "humidity" else ""


def _sized(fleet: Fleet, number: float, digits: int = 3) -> str:
    return f"{_amount(number, digits)} {unit_of(fleet)}".rstrip()


def _side(size: float) -> str:
    return "above" if size > 0 else "below"


def unusual_summary(fleet: Fleet, row: int) -> str:
    source = fleet.sources[row]
    if not source.evidence.unusual:
        quarantined = fleet.table.trust[row]["suspicion"] >= 1
        return "is now quarantined" if quarantined else "is back to its usual readings"
    size = float(source.seen.residual)
    apart = f"{_sized(fleet, abs(size))} {_side(size)} what was expected"
    return f"reads {_sized(fleet, source.sent, 6)}, which is {apart}, and the change looks real"


def _summary(fleet: Fleet, row: int) -> str:
    source, trust = fleet.sources[row], fleet.table.trust[row]
    state = int(trust["state"])
    if state == State.SILENT:
        return "has stopped reporting"
    if state == State.LEARNING:
        return "too new to judge"
    if state == State.TRUSTED:
        if source.evidence.unusual:
            return unusual_summary(fleet, row)
        return "agrees with its peers" if _is_compared(fleet) else "consistent with its own past"
    moments = source.parts.agreement
    gain = moments.covariance / moments.expected_variance if moments.expected_variance else 1.0
    if source.evidence.other_unit and trust["reason"] == GAIN:
        return f"reads {_amount(source.sent, 4)}, as its peers would in Fahrenheit"
    return _FAULTS.get(int(trust["reason"]), "departs from its peers").format(
        value=_sized(fleet, source.sent, 8),
        size=_sized(fleet, abs(trust["size"])),
        side=_side(trust["size"]),
        gain=_amount(gain, 2),
        others=len(fleet.group(int(source.evidence.group))) - 1 if trust["reason"] == COLLUDING else 0,
    )


def _is_compared(fleet: Fleet) -> bool:
    return not fleet.state.conditions[FEW]


def _peers(fleet: Fleet, row: int) -> list[str]:
    """The references that a source is judged against: its closest, then some that set the level."""
    fit, present = fleet.sources[row].seen.fit, fleet.present
    closest = fit.peers[: fit.peer_count][
        present["born_tick"][fit.peers[: fit.peer_count]] <= fit.chosen_tick
    ]
    rows = np.r_[closest, : min(len(present), _SCANNED_ROWS)]
    rows = rows[present["voice"][rows] & present["seen"]["believed"][rows] & (rows != row)]
    return [fleet.table.names[peer] for peer in dict.fromkeys(rows.tolist())][:PEERS]


def source_evidence(fleet: Fleet, row: int) -> dict[str, Any]:
    source, names = fleet.sources[row], fleet.table.names
    seen, sums = source.seen, source.evidence
    compared = _is_compared(fleet) and seen.fit.samples > 0
    checks = {
        "lasting fault": sums.lasting,
        "single readings": max(sums.intermittent, sums.impossible),
        "overfull bin": sums.crowding,
    }
    value = float(seen.reading % period if (period := fleet.state.bounds.period) else seen.reading)
    evidence: dict[str, Any] = {
        "summary": _summary(fleet, row),
        "metric": fleet.metric,
        "unit": unit_of(fleet),
        "value": value if source.tick else None,
        # On a circle, the turn nearest to the value.
        "expected": value - float(seen.reading_residual) if compared else None,
        "peers": _peers(fleet, row) if compared else [],
        "checks": {name: round(float(level), 3) for name, level in checks.items() if level},
        "unusual": bool(sums.unusual),
        "bad_clock": bool(source.arrival.bad_clock),
    }
    if fleet.table.trust[row]["reason"] == COLLUDING:
        partners = fleet.group(int(sums.group))[: _LISTED_PARTNERS + 1]
        evidence["colluding_with"] = [names[other] for other in partners if other != row][:_LISTED_PARTNERS]
    return evidence
