"""What people see of a crowd: its items, its workers and its metrics. Nothing here changes it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sentinel.records import Measure, Rows
from sentinel.stats.forest.arrays import NONE, Row
from sentinel.streams.items.crowd.arrays import WORKER, Pairs
from sentinel.streams.items.crowd.scores import score
from sentinel.streams.items.crowd.store import Crowd
from sentinel.streams.items.reasons import RING, UNINFORMATIVE
from sentinel.trust.machine import SUSPECT_AT

Classes = Sequence[str | None]

# An item is settled at this certainty, if it rests on more than one believed label.
SETTLED_AT = 0.95
# The most items of a fleet's view, and labels of an item's.
_LISTED_ITEMS, _LISTED_LABELS = 20, 100


def _assessed(crowd: Crowd, rows: Rows | slice) -> tuple[Rows, Rows, Rows]:
    """By item: its class or NONE, that class's chance, and whether it is settled."""
    items = crowd.items[rows]
    if not len(items):
        return np.zeros(0, np.intp), np.zeros(0), np.zeros(0, bool)
    chances = crowd.consensus(rows)
    certainty = chances.max(1) * items["heard"]
    settled = (certainty >= SETTLED_AT) & (items["believed"] > 1.5)
    return np.where(items["heard"], chances.argmax(1), NONE), certainty, settled


def item_rows(crowd: Crowd, classes: Classes, rows: Rows, labels: Rows) -> Iterator[dict[str, Any]]:
    """`labels` includes all those of `rows`."""
    label, certainty, settled = _assessed(crowd, rows)
    chosen = np.full(len(crowd.names), NONE)
    chosen[rows] = label
    item, said = labels["item"], labels["said"]
    given, agreeing = (
        np.bincount(item[which], minlength=len(chosen)) for which in (said != NONE, said == chosen[item])
    )
    for at, row in enumerate(rows.tolist()):
        yield {
            "item": crowd.names[row],
            "label": None if label[at] == NONE else classes[label[at]],
            "certainty": float(certainty[at]),
            "settled": bool(settled[at]),
            "labels": int(given[row]),
            "agreeing": 0 if label[at] == NONE else int(agreeing[row]),
        }


def _unsettled(crowd: Crowd) -> Rows:
    """The items that most need another label come first."""
    _, certainty, settled = _assessed(crowd, slice(None))
    order = np.argsort(certainty, kind="stable")
    rows: Rows = order[~settled[order]]
    return rows


def find_items(crowd: Crowd, words: Sequence[str]) -> list[str]:
    names = [crowd.names[row] for row in _unsettled(crowd).tolist()]
    if words:
        names = list(dict.fromkeys([*names, *crowd.names]))
    return [name for name in names if all(word in name.casefold() for word in words)]


def item_view(crowd: Crowd, classes: Classes, sources: Sequence[str], row: int) -> dict[str, Any]:
    labels = crowd.labels[(crowd.labels["item"] == row) & (crowd.labels["said"] != NONE)]
    return {
        **next(item_rows(crowd, classes, np.array([row]), labels)),
        "given": [
            {
                "source": None if label["worker"] < 0 else sources[label["worker"]] or None,
                "label": classes[label["said"]],
                "believed": bool(label["lying"] < 0.5 and not label["ignored"]),
            }
            for label in labels[-_LISTED_LABELS:]
        ],
    }


def fleet_view(crowd: Crowd, classes: Classes, sources: Sequence[str]) -> dict[str, Any] | None:
    if not crowd.names:
        return None
    unsettled, count = _unsettled(crowd), len(crowd.names)
    item, said = crowd.labels["item"], crowd.labels["said"]
    # A dispute takes two believed labels that differ.
    believed = (crowd.labels["lying"] < 0.5) & ~crowd.labels["ignored"] & (said != NONE)
    answers = np.bincount(Pairs(item[believed], said[believed]).worker, minlength=count)
    disputed = unsettled[answers[unsettled] > 1].tolist()
    return {
        "summary": f"{count - len(unsettled):,} of {count:,} items are settled, from {crowd.count:,} labels",
        "items": count,
        "labels": crowd.count,
        "settled": count - len(unsettled),
        "forgotten": crowd.forgotten,
        "disputed": [item_view(crowd, classes, sources, row) for row in disputed[:_LISTED_ITEMS]],
        "disputed_count": len(disputed),
    }


def _swaps(worker: Row, classes: Classes) -> list[str] | None:
    one, other = worker["swapped"].tolist()
    return None if one == other else sorted(map(str, (classes[one], classes[other])))


def _scores(worker: Row, classes: Classes) -> dict[str, Any]:
    confusions = zip(worker["confused"].tolist(), worker["confused_share"].tolist(), strict=True)
    return {
        **{
            name: float(worker[name]) if worker["scored"] and not np.isnan(worker[name]) else None
            for name in ("accuracy", "quality")
        },
        "confusions": [
            {"says": classes[said], "instead_of": classes[truth], "share": share}
            for (said, truth), share in sorted(confusions, key=lambda each: -each[1])
            if share
        ],
    }


def worker_evidence(trust: Row, worker: Row, classes: Classes) -> dict[str, Any]:
    """In place of the forest's, for a worker that the crowd judges."""
    swaps, fitted = _swaps(worker, classes), bool(worker["scored"])
    summary = "its labels have only just met other workers'"
    if fitted:
        summary = f"{worker['accuracy']:.0%} of its labels match the consensus"
    if trust["reason"] == UNINFORMATIVE:
        summary += "; it answers much the same whatever the item"
    elif trust["suspicion"] >= SUSPECT_AT:
        summary += (
            "; it has given the same wrong answers as others"
            if trust["reason"] == RING
            else "; it has been nearly always wrong"
        )
    elif swaps:
        summary += f"; it swaps {swaps[0]} and {swaps[1]}, which is allowed for"
    return {
        "summary": summary,
        "disagreement": 1 - float(worker["accuracy"]) if fitted else None,
        "expected_disagreement": None,
        "habit": swaps and {"says": swaps[0], "instead_of": swaps[1]},
        **_scores(worker, classes),
    }


def worker_scores(crowd: Crowd, classes: Classes, sources: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By name, forgotten workers too: the scores of those with a label that another's stands beside."""
    labels = crowd.labels[crowd.labels["said"] != NONE]
    believed = (1 - labels["lying"]) * ~labels["ignored"]
    labels = labels[crowd.items["believed"][labels["item"]] - believed > 0.5]
    if not len(labels):
        return {}
    names = [*sources, *reversed(crowd.former)]
    workers, truth = np.zeros(len(names), WORKER), _assessed(crowd, slice(None))[0][labels["item"]]
    score(workers, labels["worker"] % len(names), labels["said"], truth)
    return {names[row]: _scores(workers[row], classes) for row in np.flatnonzero(workers["scored"]).tolist()}


def measures(crowd: Crowd, fleet: dict[str, str]) -> Iterator[Measure]:
    settled = _assessed(crowd, slice(None))[2].sum()
    yield Measure("items_known", "Items with an id whose labels are held.", float(len(crowd.names)), fleet)
    yield Measure("items_settled", "Those of them that need no further label.", float(settled), fleet)
    yield Measure("items_forgotten_total", "Items dropped to make room.", float(crowd.forgotten), fleet)
