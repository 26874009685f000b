"""One stream's engine: the single door through which records, time and operators reach a judge.

It is deterministic. The same calls, with the records batched in any way, give the same verdicts,
events and saved state.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.config.stream import StreamSettings
from sentinel.core.migrations import upgraded
from sentinel.core.snapshot import VERSION
from sentinel.records import STANDING_VERBS, Action, Batch, Codes, Event, Judged, Saved, Verdict
from sentinel.streams.judge import Judge
from sentinel.streams.unchecked import IMPLIED, Unchecked
from sentinel.trust.table import SourceTable


def _judge_for(settings: StreamSettings) -> Judge[Any]:
    # Imported by name, so that a stream pays for no other kind's imports.
    module = import_module(f"sentinel.streams.{settings.kind}.judge")
    judge: Judge[Any] = getattr(module, f"{settings.kind.title()}Judge")(settings)
    return judge


class Engine:
    def __init__(self, settings: StreamSettings) -> None:
        self.settings = settings
        self.judge = _judge_for(settings)
        self.reasons = self.judge.reasons
        self.now_ns = int(np.iinfo(np.int64).min)
        # Records by verdict and reason, and events by kind, over the stream's whole life.
        self.verdicts = np.zeros((len(Verdict), len(self.reasons)), np.int64)
        self.events: Counter[str] = Counter()
        # Whoever decodes messages sets this. It says since when each publisher has been unreadable.
        self.unreadable: Callable[[], Mapping[str, int]] = dict

    def warm_up(self) -> None:
        """Compile now what the first records would otherwise wait for."""
        if self.settings.compile_at_start:
            _judge_for(self.settings).warm_up()

    def process(self, batch: Batch) -> Judged:
        """Judge records in order. One whose time has gone backwards is judged at the latest time seen."""
        if len(batch.time_ns):
            batch = replace(batch, time_ns=np.maximum(np.maximum.accumulate(batch.time_ns), self.now_ns))
            self.now_ns = int(batch.time_ns[-1])
        judged = self.judge.process(batch)
        np.add.at(self.verdicts, (judged.verdict, judged.reason), 1)
        return replace(judged, events=self._numbered(judged.events))

    def advance(self, now_ns: int) -> list[Event]:
        """Let time pass with no record, so that silence is noticed."""
        self.now_ns = max(self.now_ns, now_ns)
        return self._numbered(self.judge.advance(self.now_ns))

    def resume(self, now_ns: int) -> None:
        """End an outage of the listener, or step over a jump of its clock. No source is blamed for it."""
        for table in self.judge.tables.values():
            if table.rows:
                table.excuse(max(now_ns - self.now_ns, 0))
        self.now_ns = max(self.now_ns, now_ns)
        self.judge.resume(self.now_ns)

    def knows(self, action: Action) -> bool:
        """Whether an order's source is here, or has a standing order that it may take back."""
        tables = self.judge.tables.items()
        if any(action.source in table.rows for fleet, table in tables if action.fleet in (None, fleet)):
            return True
        return (action.undo or action.verb == "forget") and any(
            order["source"] == action.source for order in self.judge.standing_orders()
        )

    def objection(self, action: Action) -> str | None:
        """Why an order about a known source would change nothing."""
        return self.judge.objection(action) if action.verb in STANDING_VERBS else None

    def act(self, action: Action) -> list[Event]:
        """Carry out an operator's order. An unknown source changes nothing."""
        now_ns = max(self.now_ns, action.time_ns)
        if action.verb in STANDING_VERBS:
            return [] if self.judge.objection(action) else self._numbered(self.judge.obey(action, now_ns))
        events = self.judge.obey(action, now_ns) if action.verb == "forget" else []
        for fleet, table in list(self.judge.tables.items()):
            row = table.rows.get(action.source)
            if row is None or action.fleet not in (None, fleet):
                continue
            if action.verb == "forget":
                events += self.judge.forget(fleet, row, now_ns)
                self.judge.episodes.erase(action.fleet, action.source)
                continue
            if action.verb == "mute":
                table.trust[row]["muted_until_ns"] = action.until_ns
            elif action.verb == "quarantine":
                self.judge.hold(fleet, row, now_ns)
            elif action.verb == "release":
                self.judge.release(fleet, row, now_ns)
            else:
                self.judge.relearn(fleet, row, now_ns)
            events += self.judge.announce_all(fleet)
        return self._numbered(events)

    def unchecked(self, fleet: str, rows: NDArray[np.intp]) -> Codes:
        """For each row, why it is not being checked, as an `Unchecked`. It changes nothing."""
        table = self.judge.tables[fleet]
        codes: Codes = np.maximum(self.judge.unchecked(fleet, rows), IMPLIED[table.trust["state"][rows]])
        if unreadable := self.unreadable():
            for at, row in enumerate(rows.tolist()):
                since_ns = unreadable.get(table.publishers[row])
                # A source that has been heard since then sends on another of its publisher's topics.
                if since_ns is not None and table.trust["last_ns"][row] <= since_ns:
                    codes[at] = Unchecked.UNREADABLE
        return codes

    def explain(self, fleet: str, row: int) -> dict[str, Any]:
        """As the judge's, which does not know of messages that never became records."""
        return self.judge.explain(fleet, row, int(self.unchecked(fleet, np.array([row]))[0]))

    def save(self) -> Saved:
        """A copy of the whole state, which later records do not change."""
        return {
            "format": VERSION,
            "kind": self.settings.kind,
            "now_ns": self.now_ns,
            "verdicts": self.verdicts.copy(),
            "events": dict(sorted(self.events.items())),
            "tables": [{"fleet": fleet, **table.save()} for fleet, table in self.judge.tables.items()],
            "limits": {setting: limit.save() for setting, limit in self.judge.limits.items()},
            "refusals": self.judge.refusals.save(),
            "episodes": self.judge.episodes.save(),
            "judge": self.judge.save(),
        }

    def load(self, saved: Saved) -> list[str]:
        """Take up saved state in a new engine of the same kind. Name what the settings cannot keep."""
        saved = upgraded(saved)
        self.now_ns = saved["now_ns"]
        self.verdicts[:, : saved["verdicts"].shape[1]] = saved["verdicts"]
        self.events = Counter(saved["events"])
        for table in saved["tables"]:
            self.judge.tables.setdefault(table["fleet"], SourceTable(self.judge.quota)).load(table)
        for setting in saved["limits"].keys() & self.judge.limits.keys():
            self.judge.limits[setting].load(saved["limits"][setting])
        self.judge.refusals.load(saved["refusals"])
        self.judge.episodes.load(saved["episodes"])
        dropped = self.judge.load(saved["judge"])
        self.judge.begin_missing_episodes()
        return dropped

    def _numbered(self, events: list[Event]) -> list[Event]:
        first = self.events.total() + 1
        self.events.update(event.kind for event in events)
        return [replace(event, number=number) for number, event in enumerate(events, first)]
