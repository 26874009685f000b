"""Read-only views of engines, as JSON values."""

from collections.abc import Mapping
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from sentinel.core.dates import iso_time, iso_times, with_dates
from sentinel.core.engine import Engine
from sentinel.core.selection import found_items, groups_in, in_order, is_muted, rows_in, unchecked_groups
from sentinel.records import STATE_NAMES, VERDICT_NAMES, State
from sentinel.stats.robustness import expected_error
from sentinel.streams.unchecked import SENTENCES, UNCHECKED_NAMES
from sentinel.trust.table import SourceTable

_FLAGGED = (State.QUARANTINED, State.SUSPECT, State.SILENT)
_MOST_OTHER_FLEETS = 20
_NAMED_UNCHECKED = 20
# Of the groups of a fleet, and of the attacked items, in a report.
_MOST_KEPT = 200


class Place(NamedTuple):
    """Where a source is. Unlike a row number, it cannot come to mean another source."""

    stream: str
    fleet: str
    source: str


def state_counts(table: SourceTable) -> dict[str, int]:
    counts = np.bincount(table.trust["state"][table.trust["used"]], minlength=len(State))
    return dict(zip(STATE_NAMES, counts.tolist(), strict=True))


def source_row(engine: Engine, place: Place) -> dict[str, Any]:
    table = engine.judge.tables[place.fleet]
    row = table.rows[place.source]
    trust = table.trust[row]
    first_seen, last_seen, until = iso_times([trust["first_ns"], trust["last_ns"], trust["muted_until_ns"]])
    muted = bool(is_muted(engine, trust))
    return {
        **place._asdict(),
        **with_dates(engine.explain(place.fleet, row)),
        "records": int(trust["records"]),
        "first_seen": first_seen,
        "last_seen": last_seen,
        "muted": muted,
        "muted_until": until if muted else None,
    }


def source_detail(engine: Engine, place: Place) -> dict[str, Any]:
    """A source's row, with how its peers are doing and how it is doing in the stream's other fleets."""
    view, tables = source_row(engine, place), engine.judge.tables

    def brief_view(fleet: str, source: str) -> dict[str, Any]:
        found = engine.explain(fleet, tables[fleet].rows[source])
        kept = {key: found.get(key) for key in ("state", "checked", "value")}
        return {"fleet": fleet, "source": source, **kept}

    others = [fleet for fleet, table in tables.items() if fleet != place.fleet and place.source in table.rows]
    return {
        **view,
        "kind": engine.settings.kind,
        "now": _now(engine),
        "peers_now": [brief_view(place.fleet, peer) for peer in view.get("peers", ())],
        "other_fleets": [brief_view(fleet, place.source) for fleet in others[:_MOST_OTHER_FLEETS]],
        "other_fleet_count": len(others),
    }


def order_views(engine: Engine, source: str | None = None) -> list[dict[str, Any]]:
    """The standing orders, in the order in which they were given."""
    views = []
    for order in sorted(engine.judge.standing_orders(), key=itemgetter("given_ns")):
        if source in (None, order["source"]):
            times = {
                name: (at_ns := order.pop(f"{name}_ns")) and iso_time(at_ns) for name in ("given", "start")
            }
            views.append({"stream": engine.settings.key, **order, **times})
    return views


def _unchecked_view(engine: Engine, fleet: str) -> list[dict[str, Any]]:
    table = engine.judge.tables[fleet]
    return [
        {
            "reason": UNCHECKED_NAMES[code],
            "summary": SENTENCES[code],
            "source_count": len(rows),
            "muted": int(is_muted(engine, table.trust)[rows].sum()),
            "sources": [table.names[row] for row in in_order(table, rows)[:_NAMED_UNCHECKED]],
            "group": f"unchecked:{UNCHECKED_NAMES[code]}",
        }
        for code, rows in unchecked_groups(engine, fleet).items()
    ]


def group_names(engine: Engine, most: int) -> list[dict[str, Any]]:
    """The groups of every fleet, each with the names of at most so many of its sources."""
    return [
        {"fleet": fleet, "group": group, "sources": [table.names[row] for row in rows[:most].tolist()]}
        for fleet, table in engine.judge.tables.items()
        for group, rows in islice(groups_in(engine, fleet).items(), _MOST_KEPT)
    ]


def attacked_items(engine: Engine) -> list[dict[str, Any] | None]:
    return [item_view(engine, name) for name in found_items(engine, None)[:_MOST_KEPT]]


def item_view(engine: Engine, name: str) -> dict[str, Any] | None:
    view = engine.judge.describe_item(name)
    return view and {"stream": engine.settings.key, "now": _now(engine), **view}


def _now(engine: Engine) -> str | None:
    return iso_times([engine.now_ns])[0] if engine.verdicts.any() else None


def recent_limits(engine: Engine, *clocks_ns: int) -> list[dict[str, Any]]:
    return [with_dates(limit) for limit in engine.judge.refusals.recent(*clocks_ns)]


def _flagged_devices(engine: Engine) -> dict[str, int]:
    """How many devices have a source that is not muted in each flagged state, or one that is not checked."""
    devices: dict[str, set[str]] = {name: set() for name in ("quarantined", "suspect", "silent", "unchecked")}
    for fleet, table in engine.judge.tables.items():
        groups = [(STATE_NAMES[state], rows_in(table, state)) for state in _FLAGGED]
        groups += [("unchecked", rows) for rows in unchecked_groups(engine, fleet).values()]
        muted = is_muted(engine, table.trust)
        for name, rows in groups:
            devices[name].update(map(table.device_of, rows[~muted[rows]].tolist()))
    return {name: len(own) for name, own in devices.items()}


def engine_view(engine: Engine) -> dict[str, Any]:
    tables = engine.judge.tables
    counts = {fleet: state_counts(table) for fleet, table in tables.items()}

    def muted(table: SourceTable) -> dict[str, int]:
        states = table.trust["state"][is_muted(engine, table.trust)]
        return dict(zip(STATE_NAMES, np.bincount(states, minlength=len(State)).tolist(), strict=True))

    return {
        "stream": engine.settings.key,
        "kind": engine.settings.kind,
        "now": _now(engine),
        "verdicts": dict(zip(VERDICT_NAMES, engine.verdicts.sum(axis=1).tolist(), strict=True)),
        "sources": {state: sum(each[state] for each in counts.values()) for state in STATE_NAMES},
        "flagged_devices": _flagged_devices(engine),
        "limits": recent_limits(engine, engine.now_ns),
        "fleets": [
            {
                **fleet,
                "states": counts[fleet["fleet"]],
                "muted": muted(tables[fleet["fleet"]]),
                "unchecked": _unchecked_view(engine, fleet["fleet"]),
            }
            for fleet in engine.judge.fleets()
        ],
    }


def fleet_detail(status: Mapping[str, Any], stream: str | None, name: str) -> dict[str, Any] | None:
    """One fleet of a status, with what a chart needs to know of its stream."""
    for own in status["streams"]:
        for fleet in own["fleets"] if stream in (None, own["stream"]) else ():
            if fleet["fleet"] == name:
                view = {**fleet, **{key: own[key] for key in ("stream", "kind", "now")}}
                return view | (
                    {"robustness": _with_curve(fleet["robustness"])} if fleet.get("robustness") else {}
                )
    return None


def _with_curve(robustness: dict[str, Any]) -> dict[str, Any]:
    """Theorem 2's error for each share of fakes, at today's bias, unless the judge gives a curve."""
    shares = np.linspace(0, 1, 41)
    errors = expected_error(robustness["k"], shares, robustness["mu"], robustness["positive_share"])
    return {"curve": np.c_[shares, errors].round(6).tolist(), **robustness}
