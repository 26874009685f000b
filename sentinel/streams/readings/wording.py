"""Findings as plain sentences and JSON values. Sizes are in the sensor's own units."""

from typing import Any

import numpy as np

from sentinel.records import State
from sentinel.streams.readings.fault_wording import fault_summary
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.observation import PEERS
from sentinel.streams.readings.reasons import COLLUDING
from sentinel.streams.readings.sizes import side, sized, unit_of
from sentinel.streams.readings.unchecked import has_peers

_LISTED_PARTNERS = 20
_SCANNED_ROWS = 64
# A source this far from the level, in honest sources' usual disagreements, cannot be said to agree.
_FAR_UNITS = 5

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


def unusual_summary(fleet: Fleet, row: int) -> str:
    source = fleet.sources[row]
    if not source.evidence.unusual:
        quarantined = fleet.table.trust[row]["suspicion"] >= 1
        return "is now quarantined" if quarantined else "is back to its usual readings"
    size = float(source.seen.residual)
    apart = f"{sized(fleet, abs(size))} {side(size)} what was expected"
    return f"reads {sized(fleet, source.sent, 6)}, which is {apart}, and the change looks real"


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
        offset, residual = float(source.seen.fit.offset), float(source.seen.reading_residual)
        role = "is a reference instrument, and " if source.instrument else ""
        # As after an operator's order, or in a shower.
        if abs(residual) > _FAR_UNITS * max(source.seen.unit, source.seen.noise):
            return (
                f"{role}is believed, though it reads {sized(fleet, abs(residual))} {side(residual)} its peers"
            )
        if abs(offset) > _FAR_UNITS * fleet.state.context.unit:
            return (
                f"{role}moves with its peers, at its usual {sized(fleet, abs(offset), 2)} {side(offset)} them"
            )
        return f"{role}agrees with its peers"
    return fault_summary(fleet, row)


def colluders_group(number: int) -> str:
    return f"colluders:{number}"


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
    compared = has_peers(fleet) and seen.fit.samples > 0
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
        group = fleet.group(int(sums.group))
        partners = [names[other] for other in group[: _LISTED_PARTNERS + 1] if other != row]
        evidence |= {
            "colluding_with": partners[:_LISTED_PARTNERS],
            "colluding_count": len(group) - 1,
            "group": colluders_group(int(sums.group)),
        }
    return evidence
