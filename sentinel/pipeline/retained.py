"""Keep each retained state true to whether its source is being checked, and whether it is muted.

A mute, or a trouble of a whole fleet, changes no source's state, so no event would bring these up to date.
They are reviewed at moments that the journal's entries decide, whatever their batching.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sentinel.core.engine import Engine
from sentinel.core.selection import is_muted
from sentinel.records import SECOND_NS, Event, Saved, State
from sentinel.streams.unchecked import IMPLIED, SENTENCES, UNCHECKED_NAMES

_REVIEW_NS = 10 * SECOND_NS
# Under message time no clock reaches the stream, so reviews come after this many messages, or so many a row.
_REVIEW_MESSAGES, _REVIEW_MESSAGES_A_ROW = 1024, 2

# A source's fleet and name, and the details to retain.
Retained = tuple[str, str, dict[str, Any]]


class RetainedStates:
    def __init__(self, saved: Saved | None = None) -> None:
        saved = saved or {"told": [], "period": 0, "due_messages": _REVIEW_MESSAGES}
        # The reason last published for each source, where its state does not imply it.
        self._told: dict[tuple[str, str], int] = {
            (fleet, source): UNCHECKED_NAMES.index(reason) for fleet, source, reason in saved["told"]
        }
        self._muted: set[tuple[str, str]] = {(fleet, source) for fleet, source in saved.get("muted", ())}
        self._period: int = saved["period"]
        self.due_messages: int = saved["due_messages"]

    def note(self, event: Event) -> None:
        """An event that changes a retained state has said why its source is not checked."""
        if event.source is not None and event.kind in ("source", "diagnosis", "expired"):
            self._told.pop((event.fleet, event.source), None)
            (self._muted.add if event.details.get("muted") else self._muted.discard)(
                (event.fleet, event.source)
            )
            if (code := UNCHECKED_NAMES.index(event.details.get("unchecked"))) in SENTENCES:
                self._told[event.fleet, event.source] = code

    def all(self, engine: Engine) -> Iterator[Retained]:
        """Of each source that an event has named, as it is when it is yielded."""
        tables = engine.judge.tables
        for fleet, table in list(tables.items()):
            for row in np.flatnonzero(table.trust["announced"] != State.LEARNING).tolist():
                if tables.get(fleet) is table and table.trust[row]["announced"] != State.LEARNING:
                    yield self._retained(engine, fleet, row)

    def after_time(self, engine: Engine, now_ns: int) -> list[Retained]:
        period, self._period = self._period, now_ns // _REVIEW_NS
        return self.review(engine) if period != self._period else []

    def after_messages(self, engine: Engine, messages: int) -> list[Retained]:
        self.due_messages = messages + max(_REVIEW_MESSAGES, _REVIEW_MESSAGES_A_ROW * engine.judge.quota.used)
        return self.review(engine)

    def review(self, engine: Engine) -> list[Retained]:
        """The states that have changed since they were published."""
        tables, before, self._told = engine.judge.tables, self._told, {}
        muted_before, self._muted = self._muted, set()
        for fleet, table in tables.items():
            rows = np.flatnonzero(table.trust["announced"] != State.LEARNING)
            codes = engine.unchecked(fleet, rows) if len(rows) else rows
            telling = codes != IMPLIED[table.trust["state"][rows]]
            for row, code in zip(rows[telling].tolist(), codes[telling].tolist(), strict=True):
                self._told[fleet, table.names[row]] = code
            muted = rows[is_muted(engine, table.trust)[rows]].tolist()
            self._muted.update((fleet, table.names[row]) for row in muted)
        changed = sorted(
            {place for place, _ in before.items() ^ self._told.items()} | muted_before ^ self._muted
        )
        return [
            self._retained(engine, fleet, tables[fleet].rows[source])
            for fleet, source in changed
            if fleet in tables and source in tables[fleet].rows
        ]

    def _retained(self, engine: Engine, fleet: str, row: int) -> Retained:
        source = engine.judge.tables[fleet].names[row]
        details = engine.judge.explain(fleet, row, self._told.get((fleet, source), 0))
        return fleet, source, {"muted": (fleet, source) in self._muted, **details}

    def save(self) -> Saved:
        told = [[*place, UNCHECKED_NAMES[code]] for place, code in sorted(self._told.items())]
        muted = list(map(list, sorted(self._muted)))
        return {"told": told, "muted": muted, "period": self._period, "due_messages": self.due_messages}
