"""What people see of an items stream: sentences, the fleet's view, and metrics. Nothing here changes it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.records import Codes, Measure, Rows
from sentinel.stats.certainty import certainty
from sentinel.stats.forest.arrays import LEAF_SIZES, Row
from sentinel.stats.forest.voting import allowance
from sentinel.streams.items.arrays import CERTAINTY_STEPS
from sentinel.streams.items.bins import BINS, FLAGS
from sentinel.streams.items.crowd import views as crowd_views
from sentinel.streams.items.learner import Learner
from sentinel.streams.unchecked import Unchecked

# The most features, bins or classes that a view or a labelled metric lists.
_LISTED = 20

_ESTIMATES = {
    "beta": ("items_noise_rate", "Estimated share of recent labels that were redrawn (beta)."),
    "mu": ("items_noise_bias", "Estimated chance that a redrawn label is positive: 1 push, 0 nuke (mu)."),
    "positive_share": ("items_positive_share", "Estimated true share of the positive class (f)."),
    "knn_error": ("items_knn_error", "Share of believed labels that a plain k-NN vote missed."),
    "forecast_error": ("items_forecast_error", "The k-NN error that the estimated noise should cause."),
}


def source_evidence(trust: Row, labeller: Row, classes: list[str | None]) -> dict[str, Any]:
    missed, expected = float(labeller["missed"]), float(labeller["expected"])
    compared = bool(labeller["compared"])
    habit = None
    if labeller["lead"] >= 3 and labeller["said"] >= 0:
        habit = {"says": classes[labeller["said"]], "instead_of": classes[labeller["instead_of"]]}
    if trust["held"]:
        summary = "quarantined by an operator"
    elif trust["silent"]:
        summary = "has stopped sending"
    elif not compared:
        summary = "no label of its own has yet been compared with other sources'"
    else:
        summary = (
            f"{missed:.0%} of its recent labels contradict the other sources, where {expected:.0%} is usual"
        )
        if habit and trust["suspicion"] > 0:
            summary += f"; mostly it says {habit['says']} for {habit['instead_of']}"
    return {
        "summary": summary,
        "labelled": int(labeller["labelled"]),
        "disagreement": missed if compared else None,
        "expected_disagreement": expected if compared else None,
        "habit": habit,
    }


def unchecked_rows(labellers: Rows, rows: NDArray[np.intp], in_crowd: Rows) -> Codes:
    """A labeller is checked only against what the others have taught."""
    compared = in_crowd | (labellers["compared"][rows] > 0)
    return np.where(compared, Unchecked.CHECKED, Unchecked.TOO_FEW_PEERS).astype(np.uint8)


def _scores(learner: Learner) -> dict[str, Any]:
    """Recent accuracy against believed labels: of all, and of the answers at or above each certainty."""
    answered, right, sure = np.cumsum(learner.scores[::-1], axis=0)[::-1].T.tolist()
    curve = [
        {
            "certainty": step / CERTAINTY_STEPS,
            "answered": count / answered[0],
            "accuracy": right[step] / count,
        }
        for step, count in enumerate(answered)
        if count >= 0.5
    ]
    return {
        "accuracy": curve[0]["accuracy"] if curve else None,
        "certainty": sure[0] / answered[0] if curve else None,
        "accuracy_by_certainty": curve,
    }


def _suspect_features(learner: Learner) -> list[dict[str, Any]]:
    features = learner.histograms.arrays.features
    return [
        {
            "feature": learner.schema.features.names[column],
            "since_ns": int(features["flagged_ns"][column]),
            "information": float(features["information"][column]),
        }
        for column in np.flatnonzero(features["flagged"])[:_LISTED]
    ]


def _describe_bin(learner: Learner, column: int, at: int, counts: Any) -> dict[str, Any]:
    """A bin, its usual class, and that class's certainty (Algorithm 3) before and among the latest items."""
    bins, schema = learner.histograms.arrays, learner.schema
    codes, usual = schema.categories[column], bins.reference[column, at]
    edges = [-math.inf, *bins.edges[column].tolist(), math.inf]
    low, high = (edge if codes is None and math.isfinite(edge) else None for edge in edges[at : at + 2])
    # The last bin of a categorical feature holds all its later categories.
    named = codes is not None and at < len(codes.names) and (at < BINS - 1 or len(codes.names) == BINS)
    label, state = int(usual.argmax()), learner.forest.arrays.state[0]
    before, now = (
        certainty(float(part[label]), float(part.sum()), allowance(state, float(part.sum())))
        for part in (usual, counts)
    )
    return {
        "feature": schema.features.names[column],
        "flag": FLAGS[bins.flags[column, at]] or None,
        "above": low,
        "up_to": high,
        "category": codes.names[at] if codes is not None and named else None,
        "items": int(counts.sum()),
        "share": float(counts.sum()) / len(learner.latest()),
        "usual_share": float(usual.sum() / max(bins.reference[column].sum(), 1)),
        "usual_class": schema.classes.names[label] if usual.any() else None,
        "usual_certainty": before,
        "certainty": now,
    }


def _bins(learner: Learner) -> dict[str, Any]:
    """The flagged bins, and whole histograms of the most suspect, then the most telling, features."""
    bins, latest, recent = learner.histograms.arrays, learner.latest(), learner.monitor.arrays
    if not len(latest) or not bins.reference.any():
        return {"flagged_bins": [], "flagged_bin_count": 0, "histograms": []}
    counts = learner.histograms.count(recent.columns[:, latest].T, recent.items["label"][latest])
    order = np.lexsort((-bins.features["information"], ~bins.flags.any(1), ~bins.features["flagged"]))
    shown = [column for column in order.tolist() if bins.reference[column].any()][:4]
    return {
        "flagged_bins": [
            _describe_bin(learner, column, at, counts[column, at])
            for column, at in np.argwhere(bins.flags)[:_LISTED].tolist()
        ],
        "flagged_bin_count": int(np.count_nonzero(bins.flags)),
        "histograms": [
            {
                "feature": learner.schema.features.names[column],
                "bins": [
                    _describe_bin(learner, column, at, counts[column, at])
                    for at in range(BINS)
                    if bins.reference[column, at].any() or counts[column, at].any()
                ],
            }
            for column in shown
        ],
    }


def fleet_view(learner: Learner, sources: list[str]) -> dict[str, Any]:
    forest, schema, monitor = learner.forest.arrays, learner.schema, learner.monitor
    sizes = np.bincount(forest.items["label"][forest.items["serial"] > 0])
    commonest = [code for code in np.argsort(-sizes, kind="stable")[:_LISTED].tolist() if sizes[code]]
    scores = _scores(learner)
    summary = "waiting for labelled items"
    if scores["accuracy"] is not None:
        summary = f"predicts {scores['accuracy']:.1%} of recent labels from sources that are not quarantined"
    crowd = crowd_views.fleet_view(learner.crowd, schema.classes.names, sources)
    return {
        "fleet": learner.fleet,
        "summary": crowd["summary"] if crowd and crowd["labels"] > crowd["items"] else summary,
        "crowd": crowd,
        "taught": learner.forest.serial,
        "remembered": int(sizes.sum()),
        "features": len(schema.features.of),
        "classes": len(schema.classes.of),
        "commonest_classes": [
            {"class": schema.classes.names[code], "items": int(sizes[code])} for code in commonest
        ],
        **scores,
        "corruption": float(forest.state["corruption"][0]),
        "leaf_size": math.ceil(LEAF_SIZES[forest.state["level"][0]]),
        "drifts": learner.forest.drifts,
        "suspect_features": _suspect_features(learner),
        "suspect_feature_count": int(learner.histograms.arrays.features["flagged"].sum()),
        **_bins(learner),
        "robustness": monitor.estimate
        and {
            **monitor.estimate,
            "k": monitor.settings.neighbours,
            "error_budget": monitor.settings.error_budget,
            "headroom_low": monitor.low,
        },
    }


def measures(learner: Learner) -> Iterator[Measure]:
    forest, schema, bins = learner.forest.arrays, learner.schema, learner.histograms.arrays
    fleet, scores, estimate = {"fleet": learner.fleet}, _scores(learner), learner.monitor.estimate
    categories = max((len(codes.of) for codes in schema.categories if codes is not None), default=0)
    samples = [
        ("items_accuracy", "Share of recent believed labels that were predicted.", scores["accuracy"]),
        ("items_certainty", "Mean certainty of recent predictions.", scores["certainty"]),
        (
            "items_corruption",
            "Share of taught labels against a confident vote.",
            forest.state["corruption"][0],
        ),
        ("items_taught_total", "Items that the forest has learned.", learner.forest.serial),
        ("items_drifts_total", "Times that stale items were dropped.", learner.forest.drifts),
        (
            "items_dropped_categories_total",
            "Categories past a limit, read as missing.",
            schema.dropped_categories,
        ),
        ("items_flagged_features", "Features that are ignored as corrupt.", bins.features["flagged"].sum()),
        ("items_flagged_bins", "Bins that are overfull or overrun.", np.count_nonzero(bins.flags)),
        ("items_headroom_low", "1 while few more fakes would break the error budget.", learner.monitor.low),
    ]
    if estimate:
        samples += [(name, text, estimate[key]) for key, (name, text) in _ESTIMATES.items()]
        room = math.inf if estimate["headroom"] is None else estimate["headroom"]
        samples.append(("items_headroom", "More fake items that would break the error budget.", room))
    yield from (
        Measure(name, text, float(value), fleet) for name, text, value in samples if value is not None
    )
    for suspect in _suspect_features(learner):
        labels = {**fleet, "feature": suspect["feature"]}
        yield Measure("items_feature_flagged", "1 for a feature that is ignored as corrupt.", 1.0, labels)
    yield from crowd_views.measures(learner.crowd, fleet)
    tables = {
        "labels": (learner.crowd.count, learner.crowd.max_labels),
        "features": (len(schema.features.of), schema.max_features),
        "classes": (len(schema.classes.of), schema.max_classes),
        "categories": (categories, schema.max_categories),
        "nodes": (forest.trees["used"].max(), forest.nodes.shape[1]),
        "window": (np.count_nonzero(forest.items["serial"]), len(forest.items)),
        "monitor": (len(learner.monitor.held()), len(learner.monitor.arrays.items)),
    }
    for part, (name, text) in enumerate([("used", "Rows in use."), ("limit", "Rows allowed.")]):
        for table, sizes in tables.items():
            yield Measure(f"items_table_{name}", text, float(sizes[part]), {**fleet, "table": table})
