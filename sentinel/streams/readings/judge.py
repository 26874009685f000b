"""The readings stream: it sorts records into fleets, and gathers their events."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.config.stream import StreamSettings
from sentinel.records import (
    HOUR_NS,
    Action,
    Codes,
    Episode,
    Event,
    Judged,
    Measure,
    Readings,
    Rows,
    Saved,
    Signal,
    State,
)
from sentinel.stats.fields import as_bytes
from sentinel.streams.judge import Judge
from sentinel.streams.readings import hindsight
from sentinel.streams.readings.admission import Admission, Routed
from sentinel.streams.readings.changes import (
    forget_reporting,
    has_changed_unit,
    keep_habits,
    look_again_ns,
    renamed,
    was_unconverted,
)
from sentinel.streams.readings.collusion import find_colluders
from sentinel.streams.readings.episodes import follow_silences, typical_fault
from sentinel.streams.readings.estimate import Estimates
from sentinel.streams.readings.events import clock_events, condition_events, unusual_event
from sentinel.streams.readings.evidence import even_log_odds
from sentinel.streams.readings.fleet import Fleet, new_records, new_workspace
from sentinel.streams.readings.grouping import Grouping
from sentinel.streams.readings.model import load_model
from sentinel.streams.readings.obeying import Obeying, order_view
from sentinel.streams.readings.presence import Presence
from sentinel.streams.readings.reasons import NO_VALUE, REASONS
from sentinel.streams.readings.sizes import unit_of
from sentinel.streams.readings.standing_orders import StandingOrders
from sentinel.streams.readings.state import Workspace
from sentinel.streams.readings.unchecked import unchecked_rows
from sentinel.streams.readings.views import fleet_groups, fleet_measures, fleet_view
from sentinel.streams.readings.wording import source_evidence
from sentinel.trust.machine import silence
from sentinel.trust.table import SourceTable

# An event, with the place in the batch of the record that it came before or with.
_Placed = tuple[int, Event]

_MOST_TRUSTED_AT_ONCE = 100
_COLUMNS = [field.name for field in fields(Judged) if field.name != "events"]


class ReadingsJudge(Judge[Readings]):
    reasons = REASONS

    def __init__(self, settings: StreamSettings) -> None:
        super().__init__(settings)
        # Training and its evaluation put in another before the first record.
        self.network = load_model()
        self._grouping = Grouping(settings.readings)
        self._fleets: dict[str, Fleet] = {}
        self._admission = Admission(self, self._follow_removals)
        self._presence = Presence()
        self._orders = StandingOrders()
        self._estimates = Estimates(settings.readings.confidence)
        # At least once an hour every fleet is visited, even one that has no records.
        self._rounds_ns = int(np.iinfo(np.int64).min)

    def process(self, batch: Readings) -> Judged:
        records = self._records_of(batch)
        names = self.fleet_names(batch)
        signals = np.flatnonzero(records["signal"] >= Signal.ONLINE).tolist()
        converted = [] if batch.unconverted is None else np.flatnonzero(~np.isnan(batch.unconverted)).tolist()
        events: list[Event] = []
        start = 0
        for stop in [*signals, len(records)]:
            while start < stop:
                events += self._rounds(int(batch.time_ns[start]))
                end = min(stop, int(np.searchsorted(batch.time_ns, self._rounds_ns)))
                if batch.gateway and batch.gateway[start] in self._presence.offline:
                    # It relays readings again, whether or not it has said so.
                    events += self._signal(
                        Signal.GATEWAY_ONLINE, batch.gateway[start], int(batch.time_ns[start])
                    )
                if converted:
                    events += self._follow_conversion(batch, names[start], start)
                    end = min([end, *converted[(later := bisect_right(converted, start)) : later + 1]])
                end = self._presence.first_behind_offline(batch.gateway, start, end)
                routed = self._admission.route(batch, names, start, end)
                events += self._judge_routed(batch, names, records, start, routed)
                start = routed.stop
            if stop < len(records):
                records["reason"][stop] = NO_VALUE
                events += self._signal(
                    Signal(records["signal"][stop]), batch.source[stop], int(batch.time_ns[stop])
                )
                start += 1
        return Judged(
            **{name: as_bytes(records[name]).copy().view(records.dtype[name]) for name in _COLUMNS},
            events=events,
        )

    def fleet_names(self, batch: Readings) -> list[str]:
        return self._grouping.fleets(batch)

    def _follow_conversion(self, batch: Readings, name: str, place: int) -> list[Event]:
        """What was learned of a source in another unit is dropped, and so is any suspicion from it."""
        assert batch.unconverted is not None
        fleet, sent = self._fleets.get(name), batch.unconverted[place]
        if np.isnan(sent) or fleet is None or (row := fleet.table.rows.get(batch.source[place])) is None:
            return []
        if not was_unconverted(fleet, row, sent, batch.value[place]):
            return []
        now_ns, established = int(batch.time_ns[place]), fleet.table.trust[row]["established"]
        self.relearn(name, row, now_ns)
        if established and has_changed_unit(fleet):
            fresh = Fleet(name, fleet.metric, fleet.table, self.settings, self.network, self._workspace)
            keep_habits(fresh, fleet)
            for each in fleet.table.rows.values():
                self.relearn(name, each, now_ns)
            self._fleets[name] = fresh
            for each in fleet.table.rows.values():
                self._orders.apply(fresh, each)
            return self.announce_all(name)
        return self._events(fleet, row, now_ns)

    def _records_of(self, batch: Readings) -> Rows:
        records = new_records(len(batch.time_ns))
        records["time_ns"], records["value"], records["corrected"] = batch.time_ns, batch.value, batch.value
        records["taken_ns"] = batch.time_ns if batch.taken_ns is None else batch.taken_ns
        if batch.signal is not None:
            records["signal"] = batch.signal
        return records

    def _judge_routed(
        self, batch: Readings, names: list[str], records: Rows, start: int, routed: Routed
    ) -> list[Event]:
        """Judge records between which no source is removed. Each fleet takes its own in one go."""
        if batch.gateway is not None and any(gateways := batch.gateway[start : routed.stop]):
            records["gateway"][start : routed.stop] = [
                self._presence.gateway_number(name) for name in gateways
            ]
        for reason, places in routed.refused.items():
            records["reason"][places] = REASONS.index(reason)
        for place in routed.admitted:
            if (name := names[place]) not in self._fleets:
                self._add_fleet(name, batch.metric[place])
            self._fleets[name].make_room()
            self._presence.note_source(source := batch.source[place])
            if self._orders:
                self._orders.welcome(self._fleets[name], self.tables[name].rows[source])
        placed: list[_Placed] = routed.events
        for name, (places, rows) in routed.fleets.items():
            placed += self._judge_fleet(self._fleets[name], records, np.array(places), rows)
        return [event for _, event in sorted(placed, key=lambda pair: pair[0])]

    @cached_property
    def _workspace(self) -> Workspace:
        return new_workspace(self.network)

    def _add_fleet(self, name: str, metric: str) -> Fleet:
        self._fleets[name] = Fleet(
            name, metric, self.tables[name], self.settings, self.network, self._workspace
        )
        return self._fleets[name]

    def _follow_removals(self) -> None:
        self._fleets = {name: fleet for name, fleet in self._fleets.items() if name in self.tables}
        self._presence.tidy(self._fleets.values())

    def _judge_fleet(self, fleet: Fleet, records: Rows, places: Rows, rows: list[int]) -> Iterator[_Placed]:
        own = records.take(places)
        own["row"] = rows
        done = 0
        while done < len(own):
            done = fleet.take_in(own, done)
            if fleet.state.events_pending:
                row = int(fleet.state.pending_row)
                index = done if row < 0 else done - 1
                for event in self._events(fleet, row, int(own["time_ns"][index])):
                    yield int(places[index]), event
        as_bytes(records).put(places, as_bytes(own))

    def _events(self, fleet: Fleet, row: int, now_ns: int) -> list[Event]:
        """Announce what has changed: for one source, or for the whole fleet if `row` is negative."""
        fleet.state.events_pending = False
        rows = slice(0, int(fleet.state.rows)) if row < 0 else slice(row, row + 1)
        evidence, trust = fleet.sources["evidence"][rows], fleet.table.trust[rows]
        changed, held = trust["state"] != trust["announced"], trust["state"] == State.QUARANTINED.value
        follow_silences(self.episodes, fleet, rows, now_ns)
        if row < 0:
            fleet.start_histories()
            if (changed & held).any():
                find_colluders(fleet)
            events = list(condition_events(fleet, now_ns))
            # A whole fleet earns trust at one tick. Each source's next record then brings its own event.
            earned = (trust["state"] == State.TRUSTED.value) & (trust["announced"] == State.LEARNING.value)
            if earned.sum() > _MOST_TRUSTED_AT_ONCE:
                changed &= ~earned
        else:
            events = list(clock_events(fleet, row, now_ns))
        for index in np.flatnonzero(evidence["unusual"] != evidence["unusual_told"]).tolist():
            events.append(unusual_event(fleet, rows.start + index, now_ns))
        revised = held & (trust["reason"] != evidence["told"]) & (evidence["retell_ns"] <= now_ns)
        for index in np.flatnonzero(changed | revised).tolist():
            if changed[index]:
                events.append(self.announce(fleet.name, rows.start + index))
            else:
                events.append(self._diagnosis(fleet, rows.start + index, now_ns))
        return events

    def announce(self, fleet: str, row: int) -> Event:
        self._note_told(self._fleets[fleet], row, int(self.tables[fleet].trust[row]["state_ns"]))
        return super().announce(fleet, row)

    def revised(self, episode: Episode) -> Episode:
        fleet = self._fleets[episode.fleet]
        return (
            episode if episode.is_silence else typical_fault(fleet, fleet.table.rows[episode.source], episode)
        )

    def end_episode(self, opened: Episode, row: int, end_ns: int) -> None:
        """Trust returns long after a fault has last shown."""
        fault = self._fleets[opened.fleet].sources[row].fault
        if opened.reason != "operator" and fault.until_ns >= opened.start_ns:
            end_ns = min(end_ns, int(fault.until_ns))
        super().end_episode(opened, row, end_ns)
        fault.cleared_ns = end_ns

    def may_change(self, records: Rows) -> Rows:
        return hindsight.may_change(records, even_log_odds(self.settings.sensitivity))

    def look_back(self, records: Rows, found: list[Episode], template: Episode) -> list[Episode]:
        # A fleet whose every source has expired is gone, with what it knew of its quantity.
        fleet = self._fleets.get(template.fleet) or Fleet(
            template.fleet,
            template.fleet,
            SourceTable(self.quota),
            self.settings,
            self.network,
            self._workspace,
        )
        even = even_log_odds(self.settings.sensitivity)
        return hindsight.look_back(records, found, template, unit_of(fleet), fleet.state.bounds, even)

    def _diagnosis(self, fleet: Fleet, row: int, now_ns: int) -> Event:
        self._note_told(fleet, row, now_ns)
        muted = bool(fleet.table.trust[row]["muted_until_ns"] > now_ns)
        details = {"muted": muted, **self.explain(fleet.name, row)}
        return Event("diagnosis", now_ns, fleet.name, fleet.table.names[row], details)

    def _note_told(self, fleet: Fleet, row: int, now_ns: int) -> None:
        # The next revision waits until the fault is twice as old.
        evidence, trust = fleet.sources[row].evidence, fleet.table.trust[row]
        evidence.told = trust["reason"]
        evidence.retell_ns = now_ns + (now_ns - int(trust["fault_ns"]) if trust["suspicion"] else 0)

    def _signal(self, signal: Signal, name: str, now_ns: int) -> list[Event]:
        if signal in (Signal.GATEWAY_ONLINE, Signal.GATEWAY_OFFLINE):
            online = signal == Signal.GATEWAY_ONLINE
            if news := self._presence.gateway_changed(self._fleets.values(), name, online, now_ns):
                for fleet in self._fleets.values():
                    follow_silences(self.episodes, fleet, slice(0, int(fleet.state.rows)), now_ns)
            return news
        # Being online is no reading: only a record ends a silence.
        events = []
        for fleet, row in self._presence.device_changed(self._fleets.values(), name, signal, now_ns):
            silence(fleet.table.trust[row], now_ns)
            events += self._events(fleet, row, now_ns)
        return events

    def _patrol(self, now_ns: int) -> list[Event]:
        events = []
        for fleet in self._fleets.values():
            if now_ns >= fleet.state.patrol_ns:
                fleet.patrol(now_ns)
                if fleet.state.events_pending:
                    events += self._events(fleet, -1, now_ns)
        return events

    def _rounds(self, now_ns: int) -> list[Event]:
        if now_ns < self._rounds_ns:
            return []
        events = []
        if moved := renamed(self._fleets.values(), self.settings.decoding, now_ns):
            events = self._admission.remove(moved, now_ns)
        every_ns = look_again_ns(self._fleets.values())
        self._rounds_ns = (now_ns // every_ns + 1) * every_ns
        return events + self._patrol(now_ns) + self._admission.expire(now_ns)

    def advance(self, now_ns: int) -> list[Event]:
        return self._rounds(now_ns) + self._patrol(now_ns)

    def go_live(self) -> None:
        super().go_live()
        for fleet in self._fleets.values():
            forget_reporting(fleet)

    def release(self, fleet: str, row: int, now_ns: int) -> None:
        super().release(fleet, row, now_ns)
        self._fleets[fleet].release(row)

    def objection(self, action: Action) -> str | None:
        return Obeying(self, self._fleets, self._orders, action).objection()

    def obey(self, action: Action, now_ns: int) -> list[Event]:
        events = list(Obeying(self, self._fleets, self._orders, action).events(now_ns))
        self._grouping.ordered = self._orders.groups()
        return events

    def standing_orders(self) -> list[dict[str, Any]]:
        return [order_view(order, self._fleets) for order in self._orders]

    def relearn(self, fleet: str, row: int, now_ns: int) -> None:
        super().relearn(fleet, row, now_ns)
        self._orders.apply(self._fleets[fleet], row)

    def reset(self, fleet: str, row: int) -> None:
        self._fleets[fleet].reset(row)
        arrival, name = self._fleets[fleet].sources[row].arrival, self.tables[fleet].names[row]
        arrival.missed = arrival.missed_told = (fleet, name, True) in self.episodes.open

    def evidence(self, fleet: str, row: int) -> dict[str, Any]:
        return source_evidence(self._fleets[fleet], row)

    def distances(self, fleet: str, since_ns: int, until_ns: int) -> Rows:
        return self._fleets[fleet].distances(since_ns, until_ns)

    def unchecked(self, fleet: str, rows: NDArray[np.intp]) -> Codes:
        return unchecked_rows(self._fleets[fleet], rows)

    def groups(self, fleet: str) -> dict[str, NDArray[np.intp]]:
        return fleet_groups(self._fleets[fleet])

    def fleets(self) -> list[dict[str, Any]]:
        return [fleet_view(*pair) for pair in self._estimates.of(self._fleets.values())]

    def measures(self) -> Iterator[Measure]:
        yield Measure("fleets", "Fleets of readings.", len(self._fleets))
        yield Measure("fleets_limit", "The most fleets of readings.", self.settings.readings.max_fleets)
        yield Measure("gateways", "Gateways known by name.", len(self._presence.gateways) - 1)
        yield Measure("gateways_offline", "Gateways that said they are offline.", len(self._presence.offline))
        yield Measure("standing_orders", "Operators' orders that stand.", len(self._orders))
        yield Measure("absences", "Devices whose last absence is remembered.", len(self._presence.absences))
        for fleet, estimate in self._estimates.of(self._fleets.values()):
            yield from fleet_measures(fleet, estimate)

    def save(self) -> Saved:
        fleets = [fleet.save() for fleet in self._fleets.values()]
        return {
            "fleets": fleets,
            "admission": self._admission.save(),
            "presence": self._presence.save(),
            "orders": self._orders.save(),
            "rounds_ns": self._rounds_ns,
        }

    def load(self, saved: Saved) -> list[str]:
        self._admission.load(saved["admission"])
        self._presence.load(saved["presence"])
        self._orders.load(saved["orders"])
        self._grouping.ordered = self._orders.groups()
        self._rounds_ns = saved["rounds_ns"]
        lost = []
        for kept in saved["fleets"]:
            name = kept["name"]
            fleet = self._add_fleet(name, kept["metric"])
            if kept["state"]["bounds"]["period"][0] == fleet.state.bounds.period:
                fleet.load(kept)
                fleet.configure(self.settings)
            else:
                lost.append(f"the period of fleet {name} changed, so its sources' relations are learned anew")
        return lost

    def warm_up(self) -> None:
        now = np.zeros(1, np.int64)
        self.process(Readings(now, ["source"], ["metric"], np.zeros(1)))
        self._signal(Signal.OFFLINE, "source", 0)
        self.advance(HOUR_NS)
        self.fleets()
