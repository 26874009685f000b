"""A fleet as the API and Prometheus see it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.records import SECOND_NS, Measure
from sentinel.streams.readings.estimate import bin_groups, histogram, overfull_bins
from sentinel.streams.readings.fleet import Fleet
from sentinel.streams.readings.reasons import BROKEN, CONDITIONS, OVERFULL
from sentinel.streams.readings.sizes import unit_of
from sentinel.streams.readings.wording import colluders_group


def fleet_view(fleet: Fleet, estimate: dict[str, Any] | None) -> dict[str, Any]:
    state = fleet.state
    return {
        "fleet": fleet.name,
        "metric": fleet.metric,
        "unit": unit_of(fleet),
        "period": float(state.bounds.period) or None,
        "ticks": int(state.tick),
        "tick_seconds": float(state.window_ns) / SECOND_NS,
        "references": int(state.context.references),
        "usual_disagreement": float(state.context.unit),
        "conditions": [name for name, holds in zip(CONDITIONS, state.conditions, strict=True) if holds],
        "estimate": estimate,
        "histogram": histogram(fleet),
        "overfull_bins": overfull_bins(fleet),
    }


def fleet_groups(fleet: Fleet) -> dict[str, NDArray[np.intp]]:
    numbers = np.unique(fleet.present["evidence"]["group"]).tolist()
    return bin_groups(fleet) | {colluders_group(number): fleet.group(number) for number in numbers if number}


def fleet_measures(fleet: Fleet, estimate: dict[str, Any] | None) -> Iterator[Measure]:
    state, labels = fleet.state, {"fleet": fleet.name}
    for index, name in enumerate(CONDITIONS):
        if index not in (OVERFULL, BROKEN):
            text = "Whether a trouble of the whole fleet holds."
            yield Measure(
                "fleet_condition", text, int(state.conditions[index]), {**labels, "condition": name}
            )
    gauges = [
        ("fleet_references", "Sources that others are judged against.", state.context.references),
        ("fleet_tick_seconds", "Usual time in which most sources report.", state.window_ns / SECOND_NS),
        (
            "fleet_overfull_bins",
            "Bins with more votes than honesty explains.",
            (state.crowding.excess > 0).sum(),
        ),
        (
            "fleet_bad_clocks",
            "Sources whose stamps are implausible.",
            fleet.present["arrival"]["bad_clock"].sum(),
        ),
    ]
    if estimate:
        votes = estimate["votes"]
        gauges += [
            ("fleet_mean", "Clean estimate of the mean, in the sensors' units.", estimate["mean"]),
            ("fleet_deviation", "Clean estimate of the standard deviation.", estimate["deviation"]),
            (
                "clean_batch_chance_ratio",
                "Chance that a batch is wholly honest.",
                estimate["clean_batch_chance"],
            ),
            ("clean_batch_assumption_holds", "1 while most batches are clean.", estimate["assumption_holds"]),
            (
                "clean_batches_needed",
                "Batches for the confidence set.",
                estimate["batches_needed"] or float("inf"),
            ),
            ("corrupt_votes_ratio", "Share of votes taken to be corrupt.", estimate["corrupt_votes"] / votes),
            (
                "tolerated_votes_ratio",
                "Corrupt share that batches bear.",
                estimate["tolerated_votes"] / votes,
            ),
        ]
    for name, text, value in gauges:
        yield Measure(name, text, float(value), labels)
