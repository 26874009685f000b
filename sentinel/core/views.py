"""Read-only views of engines, as JSON values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sentinel.core.dates import iso_times, with_dates
from sentinel.core.engine import Engine
from sentinel.records import STATE_NAMES, VERDICT_NAMES, State
from sentinel.stats.robustness import expected_error
from sentinel.trust.table import SourceTable

WORST_FIRST = (State.QUARANTINED, State.SUSPECT, State.SILENT, State.TRUSTED, State.LEARNING)

_MOST_SORTED_BY_NAME = 5000
_MOST_SEARCHED_WORDS = 4
_MOST_OTHER_FLEETS = 20


class Place(NamedTuple):
    """Where a source is. Unlike a row number, it cannot come to mean another source."""

    stream: str
    fleet: str
    source: str


def rows_in(table: SourceTable, state: State) -> NDArray[np.intp]:
    return np.flatnonzero(table.trust["used"] & (table.trust["state"] == state))


def state_counts(table: SourceTable) -> dict[str, int]:
    counts = np.bincount(table.trust["state"][table.trust["used"]], minlength=len(State))
    return dict(zip(STATE_NAMES, counts.tolist(), strict=True))


def places(
    engines: Mapping[str, Engine], states: Iterable[State], fleet: str | None, source: str | None
) -> Iterator[tuple[str, str, SourceTable, NDArray[np.intp]]]:
    """The stream, fleet, table and rows of the matching sources, state by state."""
    tables = [
        (stream, name, table)
        for stream, engine in engines.items()
        for name, table in engine.judge.tables.items()
        if fleet in (None, name) and (source is None or source in table.rows)
    ]
    for state in states:
        for stream, name, table in tables:
            rows = rows_in(table, state)
            yield stream, name, table, rows if source is None else rows[rows == table.rows[source]]


def ranked(
    engines: Mapping[str, Engine],
    states: Iterable[State] = WORST_FIRST,
    fleet: str | None = None,
    source: str | None = None,
    search: str | None = None,
) -> Iterator[tuple[str, str, SourceTable, NDArray[np.intp]]]:
    """As `places`, in groups, the worst first: by state, with the muted last. `in_order` sorts a group.

    A name matches `search` if it holds each of its words, in any case.
    """
    groups = defaultdict(list)
    for stream, engine in engines.items():
        for name, table in engine.judge.tables.items():
            if fleet in (None, name) and (source is None or source in table.rows):
                rows = _matching(table, source, search)
                keys = 2 * table.trust["state"][rows] + _muted(engine, table.trust)[rows]
                for key in np.flatnonzero(np.bincount(keys)).tolist():
                    groups[divmod(key, 2)].append((stream, name, table, rows[keys == key]))
    return (group for state in states for muted in (0, 1) for group in groups[state, muted])


def in_order(table: SourceTable, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Rows of one state: the largest fault first, and else by name, or in a large group as they came."""
    if len(rows) <= _MOST_SORTED_BY_NAME:
        rows = np.array(sorted(rows.tolist(), key=table.names.__getitem__), np.intp)
    if table.trust["state"][rows[0]] in (State.QUARANTINED, State.SUSPECT):
        return rows[np.argsort(-np.abs(table.trust["size"][rows]), kind="stable")]
    return rows


def _matching(table: SourceTable, source: str | None, search: str | None) -> NDArray[np.intp]:
    rows = np.flatnonzero(table.trust["used"]) if source is None else np.array([table.rows[source]])
    names = table.names
    for word in (search or "").casefold().split()[:_MOST_SEARCHED_WORDS]:
        rows = np.array([row for row in rows.tolist() if word in names[row].casefold()], np.intp)
    return rows


def _muted(engine: Engine, trust: Any) -> Any:
    return trust["muted_until_ns"] > max(engine.now_ns, 0)


def source_row(engine: Engine, place: Place) -> dict[str, Any]:
    table = engine.judge.tables[place.fleet]
    row = table.rows[place.source]
    trust = table.trust[row]
    first_seen, last_seen, until = iso_times([trust["first_ns"], trust["last_ns"], trust["muted_until_ns"]])
    muted = bool(_muted(engine, trust))
    return {
        **place._asdict(),
        **with_dates(engine.judge.explain(place.fleet, row)),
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
        found = engine.judge.explain(fleet, tables[fleet].rows[source])
        return {"fleet": fleet, "source": source, **{key: found.get(key) for key in ("state", "value")}}

    others = (fleet for fleet, table in tables.items() if fleet != place.fleet and place.source in table.rows)
    return {
        **view,
        "kind": engine.settings.kind,
        "now": _now(engine),
        "peers_now": [brief_view(place.fleet, peer) for peer in view.get("peers", ())],
        "other_fleets": [brief_view(fleet, place.source) for fleet in islice(others, _MOST_OTHER_FLEETS)],
    }


def _now(engine: Engine) -> str | None:
    return iso_times([engine.now_ns])[0] if engine.verdicts.any() else None


def recent_limits(engine: Engine, *clocks_ns: int) -> list[dict[str, Any]]:
    return [with_dates(limit) for limit in engine.judge.refusals.recent(*clocks_ns)]


def engine_view(engine: Engine) -> dict[str, Any]:
    tables = engine.judge.tables
    counts = {fleet: state_counts(table) for fleet, table in tables.items()}

    def muted(table: SourceTable) -> dict[str, int]:
        states = table.trust["state"][_muted(engine, table.trust)]
        return dict(zip(STATE_NAMES, np.bincount(states, minlength=len(State)).tolist(), strict=True))

    return {
        "stream": engine.settings.key,
        "kind": engine.settings.kind,
        "now": _now(engine),
        "verdicts": dict(zip(VERDICT_NAMES, engine.verdicts.sum(axis=1).tolist(), strict=True)),
        "sources": {state: sum(each[state] for each in counts.values()) for state in STATE_NAMES},
        "limits": recent_limits(engine, engine.now_ns),
        "fleets": [
            {**fleet, "states": counts[fleet["fleet"]], "muted": muted(tables[fleet["fleet"]])}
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
