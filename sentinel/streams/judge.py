"""What the engine needs from each kind of stream.

A judge is deterministic: the same records give the same verdicts, events and saved state however
they are batched, and across `save` and `load`. Its records' times never go backwards.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from sentinel.config.stream import StreamSettings
from sentinel.records import (
    DAY_NS,
    STATE_NAMES,
    Action,
    Batch,
    Codes,
    Episode,
    Event,
    Judged,
    Measure,
    Rows,
    Saved,
    State,
)
from sentinel.streams.unchecked import IMPLIED, SENTENCES, UNCHECKED_NAMES
from sentinel.trust.episodes import Episodes, in_time_order
from sentinel.trust.limit import Holdings, Limit
from sentinel.trust.machine import SILENT, TRUST, hold, pardon
from sentinel.trust.refusals import Refusals
from sentinel.trust.table import SourceTable, is_flagged

Records = TypeVar("Records", bound=Batch)


class Judge(ABC, Generic[Records]):
    # `COMMON_REASONS`, then the kind's own. Saved state holds positions, so only ever append.
    reasons: ClassVar[tuple[str, ...]]

    def __init__(self, settings: StreamSettings) -> None:
        self.settings = settings
        # The engine saves and loads these four. Limits are by setting, and tables by fleet.
        self.episodes = Episodes()
        self.refusals = Refusals()
        self.limits: dict[str, Limit] = {}
        self.tables: dict[str, SourceTable] = {}
        self.quota = self.add_limit("max_sources", settings.max_sources)
        # Is given the rows of `all_items` that are about to leave it.
        self.on_items_forgotten: Callable[[Iterator[dict[str, Any]]], None] = lambda rows: None

    def add_limit(self, setting: str, value: int) -> Limit:
        """A limit that publishers share. After `load`, the judge must `recount` who holds its entries."""
        limit = self.limits[setting] = Limit(setting, value, self.refusals)
        return limit

    @abstractmethod
    def process(self, batch: Records) -> Judged:
        """Judge a batch of any length, none included."""

    @abstractmethod
    def advance(self, now_ns: int) -> list[Event]:
        """Time has passed with no record."""

    def resume(self, now_ns: int) -> None:
        """Nobody was listening until now. The source tables already allow for that; other timers must too."""

    def go_live(self) -> None:
        """The records so far came from a file, which may not show who publishes a source, or how often."""
        for table in self.tables.values():
            table.unattributed = set(table.rows.values())

    def hold(self, fleet: str, row: int, now_ns: int) -> None:
        """Quarantine a source on an operator's word."""
        hold(self.tables[fleet].trust[row], now_ns)

    def release(self, fleet: str, row: int, now_ns: int) -> None:
        """Clear a source on an operator's word. A judge that keeps its own account of evidence drops it."""
        pardon(self.tables[fleet].trust[row], now_ns)

    def relearn(self, fleet: str, row: int, now_ns: int) -> None:
        """Learn a source anew. An operator's quarantine outlasts it, since only a release ends one."""
        trust = self.tables[fleet].trust[row]
        held, since_ns = bool(trust["held"]), int(trust["fault_ns"])
        pardon(trust, now_ns, relearn=True)
        self.reset(fleet, row)
        if held:
            self.hold(fleet, row, since_ns)

    def objection(self, action: Action) -> str | None:
        """Why a standing order cannot be carried out, if it cannot. It changes nothing."""
        return "this is for sensors alone: release a labeller or a rater that was accused wrongly"

    def obey(self, action: Action, now_ns: int) -> list[Event]:
        """Give or undo a standing order to which there is no objection. `forget` drops them all."""
        return []

    def standing_orders(self) -> list[dict[str, Any]]:
        """As JSON values, each with its `verb`, its `source`, and the `fleet` that it is in if any."""
        return []

    def episodes_of(self, fleet: str | None = None, source: str | None = None) -> list[Episode]:
        """Those that last and those that are still kept, in the order in which they began."""

        def matches(episode: Episode) -> bool:
            return fleet in (None, episode.fleet) and source in (None, episode.source)

        lasting = map(self.revised, filter(matches, self.episodes.open.values()))
        return in_time_order([*filter(matches, self.episodes.ended()), *lasting])

    @abstractmethod
    def reset(self, fleet: str, row: int) -> None:
        """Drop what was learned about a source, which leaves its row fit for another."""

    @abstractmethod
    def evidence(self, fleet: str, row: int) -> dict[str, Any]:
        """Why a source is in its state, as JSON values, with one plain sentence as `summary`."""

    @abstractmethod
    def fleets(self) -> list[dict[str, Any]]:
        """A view of each fleet, as JSON values of bounded size, with its name as `fleet`."""

    @abstractmethod
    def measures(self) -> Iterator[Measure]:
        """The kind's own metrics, in a bounded number of series."""

    @abstractmethod
    def save(self) -> Saved:
        """A copy of all state but what the engine saves. Later records do not change the copy."""

    @abstractmethod
    def load(self, saved: Saved) -> list[str]:
        """Take up saved state, once `tables` is loaded. Name whatever the settings cannot keep."""

    @abstractmethod
    def warm_up(self) -> None:
        """Compile every kernel, on a judge that is thrown away afterwards."""

    def unchecked(self, fleet: str, rows: NDArray[np.intp]) -> Codes:
        """For each row, the `Unchecked` reason that the kind's own detectors have, or 0."""
        return np.zeros(len(rows), np.uint8)

    def distances(self, fleet: str, since_ns: int, until_ns: int) -> Rows:
        """By row, samples of how far the source lay from its fleet within a period, with NaN for gaps."""
        return np.zeros((len(self.tables[fleet].names), 0))

    def groups(self, fleet: str) -> dict[str, NDArray[np.intp]]:
        """All the rows of each group of which a view names a few, by the name that it gives as `group`."""
        return {}

    def find_items(self, words: Sequence[str]) -> list[str]:
        """The items whose folded names hold each word. With no word, only the attacked or unsettled."""
        return []

    def describe_item(self, name: str) -> dict[str, Any] | None:
        """A rated or labelled item as it is now, as JSON values with its `fleet`. None if it is unknown."""
        return None

    def all_items(self) -> Iterator[dict[str, Any]]:
        """What is made of each rated or labelled item that is known."""
        return iter(())

    def source_scores(self) -> dict[str, dict[str, Any]]:
        """By name, each labeller's `accuracy`, `quality` and `confusions` against the consensus."""
        return {}

    @abstractmethod
    def look_back(self, records: Rows, found: list[Episode], template: Episode) -> list[Episode]:
        """Revise one source's records in place, now that all are known. Return its faults as they then are.

        `records` are in the order of judging, with `time_ns`, `value`, and the columns of `Judged`.
        `found` holds the source's stays in quarantine, in order. `template` names it, for a new episode.
        """

    def may_change(self, records: Rows) -> Rows:
        """By record, whether it gives cause to `look_back` at its source."""
        flagged: Rows = np.isin(records["state"], (State.SUSPECT.value, State.QUARANTINED.value))
        return flagged

    def fleet_names(self, batch: Records) -> Sequence[str]:
        """The fleet of each record."""
        return list(self.tables) * len(batch.time_ns)

    def explain(self, fleet: str, row: int, unchecked: int | None = None) -> dict[str, Any]:
        """A source's state and the evidence for it. It changes nothing.

        `unchecked` takes the place of the judge's own reason, for a caller that knows more.
        """
        trust = self.tables[fleet].trust[row]
        # numpy is very slow to compare a number with an enum.
        state = int(trust["state"])
        flagged = state in (State.SUSPECT, State.QUARANTINED)
        reason = trust["reason"] if flagged else SILENT if state == State.SILENT else None
        if unchecked is None:
            unchecked = int(self.unchecked(fleet, np.array([row]))[0])
        unchecked = max(unchecked, int(IMPLIED[state]))
        return {
            "state": STATE_NAMES[state],
            "checked": not unchecked,
            "unchecked": UNCHECKED_NAMES[unchecked],
            "reason": None if reason is None else self.reasons[reason],
            "since_ns": int(trust["fault_ns"] if flagged else trust["state_ns"]),
            "size": float(trust["size"]) if flagged else None,
            **self.evidence(fleet, row),
            **({"summary": SENTENCES[unchecked]} if unchecked in SENTENCES and not flagged else {}),
        }

    def announce(self, fleet: str, row: int) -> Event:
        """The event for a row whose state is unannounced. Call it before judging a later record."""
        table = self.tables[fleet]
        trust = table.trust[row]
        details = {
            "previous": STATE_NAMES[trust["announced"]],
            "muted": bool(trust["muted_until_ns"] > trust["state_ns"]),
            **self.explain(fleet, row),
        }
        if details["state"] == "quarantined":
            self._begin_episode(fleet, row, details)
        elif opened := self.episodes.open.get((fleet, table.names[row], False)):
            self.end_episode(opened, row, int(trust["state_ns"]))
        trust["announced"] = trust["state"]
        return Event("source", int(trust["state_ns"]), fleet, table.names[row], details)

    def _begin_episode(self, fleet: str, row: int, known: dict[str, Any]) -> None:
        table = self.tables[fleet]
        names = (fleet, table.names[row], table.device_of(row))
        times_ns = (known["since_ns"], int(table.trust[row]["state_ns"]), None)
        size = None if table.trust[row]["held"] else known["size"]
        self.episodes.begin(Episode(*names, known["reason"], *times_ns, size, known["summary"]))

    def begin_missing_episodes(self) -> None:
        """For the quarantined sources of a state that was saved without its episodes."""
        for fleet, table in self.tables.items():
            for row in np.flatnonzero(table.trust["announced"] == State.QUARANTINED.value).tolist():
                if (fleet, table.names[row], False) not in self.episodes.open:
                    self._begin_episode(fleet, row, self.explain(fleet, row))

    def end_episode(self, opened: Episode, row: int, end_ns: int) -> None:
        self.episodes.end(self.revised(opened), end_ns)

    def revised(self, episode: Episode) -> Episode:
        """An open episode, with all that has been learned since it was detected."""
        table = self.tables[episode.fleet]
        row = table.rows[episode.source]
        if (
            episode.is_silence
            or table.trust[row]["state"] != State.QUARANTINED.value
            or table.trust[row]["held"]
        ):
            return episode
        known = self.explain(episode.fleet, row)
        # A source stays quarantined while it recovers, and its fault is not what it shows then.
        if abs(known["size"]) < abs(episode.size or 0.0) / 2:
            return episode
        return episode._replace(reason=known["reason"], size=known["size"], summary=known["summary"])

    def announce_all(self, fleet: str) -> list[Event]:
        return [self.announce(fleet, int(row)) for row in self.tables[fleet].unannounced()]

    def forget(self, fleet: str, row: int, now_ns: int) -> list[Event]:
        """Remove a source. One that no event ever named goes without one."""
        table = self.tables[fleet]
        name, trust = table.names[row], table.trust[row]
        named = trust["announced"] != State.LEARNING or trust["state_ns"] != trust["first_ns"]
        # Nothing is known of a fault beyond its source's last record. A silence has lasted until now.
        if opened := self.episodes.open.get((fleet, name, False)):
            self.end_episode(opened._replace(outcome="expired"), row, int(trust["last_ns"]))
        if opened := self.episodes.open.get((fleet, name, True)):
            self.episodes.end(opened._replace(outcome="expired"), now_ns)
        self.reset(fleet, row)
        table.remove(row)
        return [Event("expired", now_ns, fleet, name, {"summary": "forgotten"})] if named else []

    def make_room_for(self, publisher: str, now_ns: int) -> list[Event]:
        """Evict sources for a publisher's new one, when `quota.needs_room`. Judge all earlier records first.

        A flagged source stays, so that a flood launders nobody.
        """
        places = [
            (fleet, row)
            for fleet, table in self.tables.items()
            for row in np.flatnonzero(table.trust["used"] & ~is_flagged(table.trust)).tolist()
        ]
        evicted, events = self.quota.make_room(publisher, self.holdings(places, now_ns), now_ns)
        return events + [event for index in evicted for event in self.forget(*places[index], now_ns)]

    def holdings(self, places: Sequence[tuple[str, int]], now_ns: int) -> Holdings:
        """Sources, by fleet and row, as the entries of a limit. They are worth their records."""
        publishers: list[str] = []
        parts, quiet_ns = [np.zeros(0, TRUST)], [np.zeros(0, np.int64)]
        for fleet, run in groupby(places, itemgetter(0)):
            table, rows = self.tables[fleet], [row for _, row in run]
            publishers += map(table.publishers.__getitem__, rows)
            parts.append(table.trust[rows])
            quiet_ns.append(table.quiet_ns(now_ns)[rows])
        established = np.concatenate([part["established"] | is_flagged(part) for part in parts])
        records = np.concatenate([part["records"] for part in parts])
        return Holdings(publishers, established, records, np.concatenate(quiet_ns))

    def expire(self, fleet: str, now_ns: int) -> list[Event]:
        """Remove the sources that are gone."""
        due = self.tables[fleet].expired(now_ns, int(self.settings.expiry_days * DAY_NS))
        return [event for row in np.flatnonzero(due).tolist() for event in self.forget(fleet, row, now_ns)]

    def sweep(self, fleet: str, now_ns: int) -> list[Event]:
        """Remove the sources that are gone, or that must make room."""
        due = self.tables[fleet].sweep(now_ns, int(self.settings.expiry_days * DAY_NS))
        return [event for row in due for event in self.forget(fleet, int(row), now_ns)]
