"""Findings as plain sentences and JSON values. Sizes are in the sensor's own units."""

from typing import Any

from sentinel.records import State
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.state import (
    CHECKS,
    COLLUDING,
    DEVICE_ERROR,
    DRIFT,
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

_FAULTS = {
    OPERATOR: "quarantined by an operator",
    STUCK: "stuck at {value}",
    OFFSET: "{size} {side} its peers",
    DRIFT: "drifting, now {size} {side} its peers",
    GAIN: "moves {gain} times as far as its peers{hint}, now {size} {side} them",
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
        "fewer than three trusted sources are alike, so each is checked only against itself",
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
        return "°" if fleet.state["level"] > 55 else "°C"
    return "%" if fleet.metric == "humidity" else ""


def _summary(fleet: Fleet, row: int) -> str:
    sensor, trust = fleet.sensors[row], fleet.table.trust[row]
    state = int(trust["state"])
    if state == State.SILENT:
        return "has stopped reporting"
    if state == State.LEARNING:
        return "too new to judge"
    if state == State.TRUSTED:
        return "agrees with its peers" if sensor["peers_used"] else "consistent with its own past"
    fahrenheit = fleet.metric == "temperature" and abs(sensor["gain"] - 1.8) < 0.15
    unit = f" {unit_of(fleet)}".rstrip()
    return _FAULTS.get(int(trust["reason"]), "departs from its peers").format(
        value=_amount(sensor["value"], 8) + unit,
        size=_amount(abs(trust["size"])) + unit,
        side="above" if trust["size"] > 0 else "below",
        gain=_amount(sensor["gain"], 2),
        hint=", as Fahrenheit would" if fahrenheit else "",
        others=len(fleet.group(int(sensor["group"]))) - 1 if trust["reason"] == COLLUDING else 0,
    )


def source_evidence(fleet: Fleet, row: int) -> dict[str, Any]:
    sensor, names = fleet.sensors[row], fleet.table.names
    model = fleet.models[sensor["seat"]]
    count, mask = int(model["count"]), int(model["mask"]) if sensor["peers_used"] else 0
    peers = sorted(
        zip(model["weights"][:count].tolist(), model["peers"][:count].tolist(), range(count), strict=True)
    )
    # On a circle, the turn nearest to the value.
    expected = fleet.state["level"] + sensor["expected"] + sensor["value"] - sensor["vote"]
    evidence: dict[str, Any] = {
        "summary": _summary(fleet, row),
        "metric": fleet.metric,
        "unit": unit_of(fleet),
        "value": float(sensor["value"]) if sensor["votes"] else None,
        "expected": float(expected) if sensor["peers_used"] else None,
        "peers": [names[peer] for _, peer, index in reversed(peers) if mask >> index & 1 and names[peer]],
        "checks": {
            name: round(sum, 3) for name, sum in zip(CHECKS, sensor["evidence"].tolist(), strict=True) if sum
        },
        "bad_clock": bool(sensor["bad_clock"]),
    }
    if fleet.table.trust[row]["reason"] == COLLUDING:
        partners = fleet.group(int(sensor["group"]))[: _LISTED_PARTNERS + 1]
        evidence["colluding_with"] = [names[other] for other in partners if other != row][:_LISTED_PARTNERS]
    return evidence
