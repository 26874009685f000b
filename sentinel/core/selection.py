"""Which sources and rated items a view lists, and in what order. Nothing here changes an engine."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sentinel.core.engine import Engine
from sentinel.records import State
from sentinel.streams.unchecked import UNCHECKED_NAMES
from sentinel.trust.table import SourceTable

WORST_FIRST = (State.QUARANTINED, State.SUSPECT, State.SILENT, State.TRUSTED, State.LEARNING)
_MOST_SORTED_BY_NAME = 5000
_MOST_SEARCHED_WORDS = 4
_NO_ROWS = np.zeros(0, np.intp)


class Wanted(NamedTuple):
    """Which sources to list. A name matches `search` if it holds each of its words, in any case."""

    states: Sequence[State] = WORST_FIRST
    fleet: str | None = None
    source: str | None = None
    search: str | None = None
    checked: bool | None = None
    group: str | None = None


_ALL = Wanted()


def rows_in(table: SourceTable, state: State) -> NDArray[np.intp]:
    return np.flatnonzero(table.trust["used"] & (table.trust["state"] == state))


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
    engines: Mapping[str, Engine], wanted: Wanted = _ALL
) -> Iterator[tuple[str, str, SourceTable, NDArray[np.intp]]]:
    """As `places`, in groups that `in_order` sorts.

    The names that a search gives in full come first. Then the worst: by state, with the trusted sources
    that are not being checked ahead of the others, and the muted last.
    """
    groups = defaultdict(list)
    places_of_states = np.argsort(WORST_FIRST)
    for stream, engine in engines.items():
        for name, table in engine.judge.tables.items():
            if wanted.fleet not in (None, name) or not len(rows := _matching(engine, name, wanted)):
                continue
            states = table.trust["state"][rows]
            looseness = [_looseness(table.names[row], wanted.search) for row in rows] if wanted.search else 0
            checked = engine.unchecked(name, rows) == 0
            sound, muted = checked & (states == State.TRUSTED.value), is_muted(engine, table.trust)[rows]
            keys = ((np.multiply(looseness, len(State)) + places_of_states[states]) * 2 + sound) * 2 + muted
            if wanted.checked is not None:
                rows, keys = rows[checked == wanted.checked], keys[checked == wanted.checked]
            for key in np.flatnonzero(np.bincount(keys)).tolist():
                groups[key].append((stream, name, table, rows[keys == key]))
    return (group for key in sorted(groups) for group in groups[key])


def in_order(table: SourceTable, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Rows of one state: the largest fault first, and else by name, or in a large group as they came."""
    if len(rows) <= _MOST_SORTED_BY_NAME:
        rows = np.array(sorted(rows.tolist(), key=table.names.__getitem__), np.intp)
    if table.trust["state"][rows[0]] in (State.QUARANTINED, State.SUSPECT):
        return rows[np.argsort(-np.abs(table.trust["size"][rows]), kind="stable")]
    return rows


def _words(search: str | None) -> list[str]:
    return (search or "").casefold().split()[:_MOST_SEARCHED_WORDS]


def _looseness(name: str, search: str) -> int:
    """0 for the name itself, 1 if the search gives whole levels of it in any case, and else 2.

    >>> [_looseness(name, "s1") for name in ("s1", "sensors/S1", "tele/s1/SENSOR", "sensors/s10")]
    [0, 1, 1, 2]
    """
    search = search.strip()
    return 0 if name == search else 1 if f"/{search.casefold()}/" in f"/{name.casefold()}/" else 2


def _matching(engine: Engine, fleet: str, wanted: Wanted) -> NDArray[np.intp]:
    table = engine.judge.tables[fleet]
    if wanted.source is None:
        rows = np.flatnonzero(table.trust["used"])
    elif wanted.source in table.rows:
        rows = np.array([table.rows[wanted.source]])
    else:
        return _NO_ROWS
    if wanted.states != WORST_FIRST:
        rows = rows[np.isin(table.trust["state"][rows], wanted.states)]
    if wanted.group is not None:
        rows = np.intersect1d(rows, groups_in(engine, fleet).get(wanted.group, _NO_ROWS))
    for word in _words(wanted.search):
        rows = np.array([row for row in rows.tolist() if word in table.names[row].casefold()], np.intp)
    return rows


def is_muted(engine: Engine, trust: Any) -> Any:
    return trust["muted_until_ns"] > max(engine.now_ns, 0)


def unchecked_groups(engine: Engine, fleet: str) -> dict[int, NDArray[np.intp]]:
    """By reason, the trusted sources that are not being checked. Any other state says as much itself."""
    rows = rows_in(engine.judge.tables[fleet], State.TRUSTED)
    codes = engine.unchecked(fleet, rows) if len(rows) else rows
    return {code: rows[codes == code] for code in np.unique(codes[codes > 0])[::-1].tolist()}


def groups_in(engine: Engine, fleet: str) -> dict[str, NDArray[np.intp]]:
    """All the rows of each group of which a view names a few."""
    unchecked = unchecked_groups(engine, fleet).items()
    return engine.judge.groups(fleet) | {
        f"unchecked:{UNCHECKED_NAMES[code]}": rows for code, rows in unchecked
    }


def found_items(engine: Engine, search: str | None) -> list[str]:
    """The rated items that match, as sources do. With no `search`, those that were ever attacked."""
    names = engine.judge.find_items(_words(search))
    if search:
        names.sort(key=lambda name: _looseness(name, search))
    return names
