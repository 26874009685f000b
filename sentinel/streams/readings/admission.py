"""Who gets a fleet and a source row, and who is evicted to make room.

Three limits are shared among publishers: `max_sources`, `readings.max_fleets`, and
`readings.max_bulk_sources`, which keeps a few wide messages from filling the memory that a million real
sources may use. Nothing here knows how a fleet is judged.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sentinel.records import DAY_NS, Event, Readings, Saved, Signal
from sentinel.streams.judge import Judge
from sentinel.trust.limit import Holdings, Limit
from sentinel.trust.table import SourceTable, is_flagged

# A publisher's rows beyond this many are bulk, for as long as they are new or are channels of one device.
_ORDINARY_ROWS = 64


@dataclass(slots=True)
class Routed:
    """Where the records before `stop` go. A place is a position in the batch."""

    stop: int
    # By fleet, the places of its records and their rows.
    fleets: dict[str, tuple[list[int], list[int]]] = field(default_factory=dict)
    # The places whose source got a new row. Its fleet may be new too, with a table and nothing else.
    admitted: list[int] = field(default_factory=list)
    # The places that got no row, by the name of the reason.
    refused: dict[str, list[int]] = field(default_factory=dict)
    # Each comes before those of the record at its place.
    events: list[tuple[int, Event]] = field(default_factory=list)


def publisher_of(topic: str, source: str) -> str:
    """The topic, but the source where the topic goes on to name the metric.

    >>> publisher_of("shed/humidity", "shed"), publisher_of("gateway", "gateway/probe")
    ('shed', 'gateway')
    """
    return source if topic.startswith(f"{source}/") else topic


class Admission:
    """It alone adds to and removes from the judge's `tables`.

    `on_removal` is called whenever sources may have been removed, so that the judge drops the fleets
    that have no table.
    """

    def __init__(self, judge: Judge[Readings], on_removal: Callable[[], None]) -> None:
        settings = judge.settings.readings
        self._judge, self._tables, self._on_removal = judge, judge.tables, on_removal
        self._fleets = judge.add_limit("readings.max_fleets", settings.max_fleets)
        # Rows stop being bulk unseen, so this counts too many until it is full and counts again.
        self._bulk = judge.add_limit("readings.max_bulk_sources", settings.max_bulk_sources)

    def route(self, batch: Readings, fleets: list[str], start: int, end: int) -> Routed:
        """Find rows for the records from `start`, once all before it are judged.

        It stops short of `end` at a record for which others must be evicted, because who goes depends on
        every earlier record. It always gets past `start`.
        """
        routed = Routed(end)
        known: dict[str, tuple[dict[str, int], list[int], list[int]]] = {}
        sources = batch.source
        for place in range(start, end):
            fleet = fleets[place]
            share = known.get(fleet)
            if share is None or (row := share[0].get(sources[place])) is None:
                row = self._row_of(batch, fleet, place, place == start, routed)
                if routed.stop == place:
                    break
                if row is None:
                    continue
                table = self._tables[fleet]
                places, rows = routed.fleets.setdefault(fleet, ([], []))
                # While a table has rows from an older format, each record is looked at.
                share = known[fleet] = ({} if table.unattributed else table.rows, places, rows)
            share[1].append(place)
            share[2].append(row)
        return routed

    def expire(self, now_ns: int) -> list[Event]:
        """Remove the sources that are gone, and the fleets that have none left."""
        expiry_ns = int(self._judge.settings.expiry_days * DAY_NS)
        due = [
            (fleet, row)
            for fleet, table in self._tables.items()
            for row in np.flatnonzero(table.expired(now_ns, expiry_ns)).tolist()
        ]
        return self.remove(due, now_ns)

    def save(self) -> Saved:
        return {"bulk": [list(pair) for pair in sorted(self._bulk.held.items())]}

    def load(self, saved: Saved) -> None:
        """Call it once the tables are loaded."""
        self._fleets.recount(table.founder for table in self._tables.values())
        self._bulk.recount(publisher for publisher, count in saved["bulk"] for _ in range(count))

    def _row_of(self, batch: Readings, fleet: str, place: int, may_evict: bool, routed: Routed) -> int | None:
        source, table = batch.source[place], self._tables.get(fleet)
        publisher = publisher_of(batch.topic[place], source) if batch.topic else source
        device = batch.device[place] if batch.device else ""
        if table is not None and (row := table.rows.get(source)) is not None:
            if row in table.unattributed:
                table.attribute(row, publisher, device)
            return row
        failed = batch.signal is not None and int(batch.signal[place]) == Signal.BAD_READING
        if math.isnan(batch.value[place]) and not failed:
            routed.refused.setdefault("no_value", []).append(place)
            return None
        now_ns, charged = int(batch.time_ns[place]), []
        # A table's width is its owner's choice, and no publisher's.
        for limit in self._limits_on(fleet, publisher, published=batch.topic is not None):
            if limit.needs_room(publisher, now_ns):
                if not may_evict:
                    routed.stop = place
                    return None
                routed.events += [(place, event) for event in self._make_room(limit, publisher, now_ns)]
            if not limit.allows(publisher, now_ns):
                reason = "too_many_fleets" if limit is self._fleets else "too_many_sources"
                routed.refused.setdefault(reason, []).append(place)
                routed.events += [(place, event) for event in limit.refuse(now_ns)]
                return None
            charged.append(limit)
        if self._bulk in charged:
            self._bulk.take(publisher)
        if self._fleets in charged:
            self._fleets.take(publisher)
            self._tables[fleet] = SourceTable(self._judge.quota, publisher)
        routed.admitted.append(place)
        return self._tables[fleet].admit(source, publisher, device)

    def _limits_on(self, fleet: str, publisher: str, *, published: bool) -> Iterator[Limit]:
        """Those that a new row counts against. Room made in one may remove the fleet, so that comes last."""
        if published and self._judge.quota.held.get(publisher, 0) >= _ORDINARY_ROWS:
            yield self._bulk
        yield self._judge.quota
        if fleet not in self._tables:
            yield self._fleets

    def _make_room(self, limit: Limit, publisher: str, now_ns: int) -> list[Event]:
        if limit is self._fleets:
            return self._evict_fleets(publisher, now_ns)
        if limit is self._bulk:
            return self._evict_bulk(publisher, now_ns)
        events = self._judge.make_room_for(publisher, now_ns)
        self._drop_empty_fleets()
        return events

    def _evict_fleets(self, asker: str, now_ns: int) -> list[Event]:
        """A fleet is worth its records, and more if it holds a flagged source, which eviction would clear."""
        names: list[str] = []
        columns: list[tuple[Any, ...]] = []
        for fleet, table in self._tables.items():
            trust = table.trust[: len(table.names)]
            if not trust["held"].any():
                flagged = is_flagged(trust).any()
                names.append(fleet)
                columns.append(
                    (
                        # Whoever reports in all fleets has spent them, whoever came first.
                        asker if asker in table.publishers else table.founder,
                        flagged or trust["established"].any(),
                        trust["records"].sum() + flagged * 2**48,
                        table.quiet_ns(now_ns)[trust["used"]].min(initial=np.iinfo(np.int64).max),
                    )
                )
        owners, established, worth, quiet_ns = ([each[at] for each in columns] for at in range(4))
        holdings = Holdings(
            owners, np.array(established, bool), np.array(worth, np.int64), np.array(quiet_ns, np.int64)
        )
        evicted, events = self._fleets.make_room(asker, holdings, now_ns)
        places = [(names[at], row) for at in evicted for row in sorted(self._tables[names[at]].rows.values())]
        return events + self.remove(places, now_ns)

    def _evict_bulk(self, asker: str, now_ns: int) -> list[Event]:
        places = self._bulk_places()
        holdings = self._judge.holdings(places, now_ns)
        self._bulk.recount(holdings.publisher)
        if not self._bulk.needs_room(asker, now_ns):
            return []
        evicted, events = self._bulk.make_room(asker, holdings, now_ns)
        for index in evicted:
            self._bulk.give_back(holdings.publisher[index])
        return events + self.remove([places[index] for index in evicted], now_ns)

    def _bulk_places(self) -> list[tuple[str, int]]:
        """The fleet and row of each bulk source. A publisher's first rows are its ordinary ones."""
        held = self._judge.quota.held
        beyond = {
            publisher: count - _ORDINARY_ROWS for publisher, count in held.items() if count > _ORDINARY_ROWS
        }
        places = []
        for fleet, table in reversed(self._tables.items()):
            trust = table.trust[: len(table.names)]
            bulk = trust["used"] & ~trust["established"]
            bulk[list(table.part_of)] = True
            for row in np.flatnonzero(bulk & ~trust["held"])[::-1].tolist():
                if beyond.get(publisher := table.publishers[row]):
                    beyond[publisher] -= 1
                    places.append((fleet, row))
        return places[::-1]

    def remove(self, places: list[tuple[str, int]], now_ns: int) -> list[Event]:
        events = [event for fleet, row in places for event in self._judge.forget(fleet, row, now_ns)]
        self._drop_empty_fleets()
        return events

    def _drop_empty_fleets(self) -> None:
        for fleet in [fleet for fleet, table in self._tables.items() if not table.rows]:
            self._fleets.give_back(self._tables.pop(fleet).founder)
        self._on_removal()
