"""The judge of a ratings stream.

A tick comes after a set number of ratings, whatever the batching, and is the only moment at which the
scale and the norms change or anything is evicted. Queries do not count towards it: they teach nothing.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.config.ratings import LARGEST_RATING
from sentinel.config.stream import StreamSettings
from sentinel.records import HOUR_NS, Event, Judged, Measure, Ratings, Rows, Saved, State, Verdict
from sentinel.streams.judge import Judge
from sentinel.streams.ratings import monitor
from sentinel.streams.ratings.layout import (
    DIRECTIONS,
    NO_ITEM,
    NO_USER,
    NOBODY,
    OFF_SCALE,
    QUERY,
    REASONS,
    TOO_MANY_ITEMS,
)
from sentinel.streams.ratings.loop import RECORD, judge_records, reweigh
from sentinel.streams.ratings.norms import learn_norms
from sentinel.streams.ratings.scale import learn_scale
from sentinel.streams.ratings.store import Store
from sentinel.trust.machine import OK, TOO_MANY_SOURCES
from sentinel.trust.table import REFUSED, SourceTable

FLEET = "ratings"

_LONGEST_TICK = 1024
# An attack has ended after this many of its own average gaps without a fake, and at least an hour.
# The wait is longer while few fakes have come, and the average is unsure.
_QUIET_GAPS = 12
_NEVER = 2**63 - 1


class RatingsJudge(Judge[Ratings]):
    reasons = REASONS

    def __init__(self, settings: StreamSettings) -> None:
        super().__init__(settings)
        self.table = self.tables[FLEET] = SourceTable(self.quota)
        self.store = Store(settings, self.table)
        self.offered = 0  # ratings, refused ones included
        self.next_tick = 1
        self.accepted = settings.ratings.scale or (-LARGEST_RATING, LARGEST_RATING)
        # Announced and not yet ended, as (item, direction).
        self.attacks: list[tuple[int, int]] = []
        self.now_ns = self.listening_since_ns = -_NEVER

    def process(self, batch: Ratings) -> Judged:
        records = np.zeros(len(batch.time_ns), RECORD)
        records["time_ns"], records["value"], records["predicted"] = batch.time_ns, batch.rating, np.nan
        offered = self.offered + np.cumsum(~np.isnan(batch.rating))
        events: list[Event] = []
        start = 0
        while start < len(records):
            end = min(int(offered.searchsorted(self.next_tick)) + 1, len(records))
            self._admit(records[start:end], batch.user[start:end], batch.item[start:end])
            events += self._judge(records[start:end], batch.timed)
            self.offered, start = int(offered[end - 1]), end
            if self.offered == self.next_tick:
                events += self._tick(batch.timed)
        fields = ("verdict", "reason", "state", "certainty", "predicted")
        verdict, reason, state, certainty, predicted = (records[field].copy() for field in fields)
        return Judged(verdict, reason, state, certainty, predicted, events=events)

    def _admit(self, records: Rows, users: list[str], items: list[str]) -> None:
        routed = list(map(self._route, users, items, records["value"].tolist()))
        records["rater"], records["item"], records["reason"], records["verdict"] = zip(*routed, strict=True)
        self.store.fit(len(records))

    def _route(self, user: str, item: str, value: float) -> tuple[int, int, int, int]:
        """A record's rater, item, reason and verdict, as far as they are known before judging it."""
        if not user:
            return NOBODY, NOBODY, NO_USER, Verdict.BAD
        if not item:
            return self.table.rows.get(user, NOBODY), NOBODY, NO_ITEM, Verdict.BAD
        if math.isnan(value):
            return self.table.rows.get(user, NOBODY), self.store.item_rows.get(item, NOBODY), QUERY, 0
        rater = self.table.admit(user)
        if rater == REFUSED:
            return NOBODY, NOBODY, TOO_MANY_SOURCES, Verdict.UNKNOWN
        if not self.accepted[0] <= value <= self.accepted[1]:
            return rater, NOBODY, OFF_SCALE, Verdict.BAD
        row = self.store.admit_item(item)
        return rater, row, TOO_MANY_ITEMS if row == NOBODY else OK, 0

    def _judge(self, records: Rows, timed: bool) -> list[Event]:
        events: list[Event] = []
        at = 0
        while at < len(records):
            # The kernel stops before the first record that comes after an attack's end.
            due_ns = (
                min((self._end_ns(*attack) for attack in self.attacks), default=_NEVER) if timed else _NEVER
            )
            if records[at]["time_ns"] > due_ns:
                events += self.advance(int(records[at]["time_ns"]))
                continue
            end = (
                at + int(records["time_ns"][at:].searchsorted(due_ns, "right"))
                if self.attacks
                else len(records)
            )
            reached = judge_records(self.store.memory, records[:end], at)
            if reached == at:
                self.store.widen_pools(int(records[at]["item"]))
                continue
            at, self.now_ns = reached, int(records[reached - 1]["time_ns"])
            events += self._news()
        return events

    def _news(self) -> list[Event]:
        """Announce what the kernels have noted."""
        memory, work = self.store.memory, self.store.work
        alarms, changed = int(work["alarms"]), int(work["changed"])
        if not (alarms or changed):
            return []
        work["alarms"] = work["changed"] = 0
        events = []
        for alarm in memory.alarms[:alarms].tolist():
            attack = (alarm // 2, alarm % 2)
            if attack in self.attacks:
                self.attacks.remove(attack)
                events.append(self._attack_event("attack_withdrawn", *attack, self.now_ns))
            else:
                self.attacks.append(attack)
                events.append(self._attack_event("attack", *attack, self.now_ns))
        rows = self.table.unannounced() if changed > len(memory.changed) else memory.changed[:changed]
        trust = self.table.trust
        news = [row for row in sorted(set(rows.tolist())) if trust[row]["state"] != trust[row]["announced"]]
        return events + [self.announce(FLEET, row) for row in news]

    def _attack_event(self, kind: str, item: int, direction: int, now_ns: int) -> Event:
        attack = monitor.describe_attack(self.store, item, direction)
        return Event(kind, now_ns, FLEET, None, {**attack, "summary": monitor.summary_of(attack, kind)})

    def _quiet_needed(self, item: int, direction: int, unit: str) -> int:
        known = self.store.memory.items[item]
        length = int(known["until" + unit][direction]) - int(known["since" + unit][direction])
        return int(length * math.expm1(_QUIET_GAPS / (known["fakes"][direction] + 1)))

    def _end_ns(self, item: int, direction: int) -> int:
        """When an attack will have ended, if no more fakes come."""
        last_ns = max(int(self.store.memory.items[item]["until_ns"][direction]), self.listening_since_ns)
        return min(last_ns + max(self._quiet_needed(item, direction, "_ns"), HOUR_NS), _NEVER)

    def _close(self, item: int, direction: int, now_ns: int) -> Event:
        """End an attack. Its raters stay quarantined, and a later one is judged afresh."""
        event = self._attack_event("attack_ended", item, direction, now_ns)
        known = self.store.items[item]
        known["closed"][direction], known["evidence"][direction] = known["until"][direction], 0.0
        self.attacks.remove((item, direction))
        return event

    def _tick(self, timed: bool) -> list[Event]:
        store, stream = self.store, self.store.stream
        limits = self.settings.ratings
        smallest_limit = min(limits.max_ratings, limits.max_items, self.quota.limit)
        coming = max(min(self.offered // 8, smallest_limit // 16, _LONGEST_TICK), 1)
        self.next_tick += coming
        events: list[Event] = []
        if not timed:
            for item, direction in list(self.attacks):
                quiet = stream["serial"] - store.items[item]["until"][direction]
                if quiet > max(self._quiet_needed(item, direction, ""), _LONGEST_TICK):
                    events.append(self._close(item, direction, self.now_ns))
        if self.quota.used >= 0.9 * self.quota.limit:
            events += self._make_room()
        self._learn_scale()
        self._refresh(store.tidy(coming))
        learn_norms(store.memory)
        return events + self._news()

    def _learn_scale(self) -> None:
        stream, given = self.store.stream, self.settings.ratings.scale
        if given:
            stream["low"], stream["high"] = stream["floor"], stream["ceiling"] = given
        self.accepted = given or learn_scale(stream, self.store.raters)

    def _make_room(self) -> list[Event]:
        """Raters return after years, so they expire only when the table is nearly full."""
        return self.sweep(FLEET, self.now_ns)

    def _refresh(self, items: NDArray[np.int32]) -> None:
        """Recount items that have lost ratings."""
        memory = self.store.memory
        memory.items["uncounted"][items] += 1
        memory.items["queued"][items] = True
        memory.queue[: len(items)], self.store.work["queued"] = items, len(items)
        reweigh(memory, NOBODY, self.now_ns)

    def advance(self, now_ns: int) -> list[Event]:
        ends = sorted((self._end_ns(*attack), attack) for attack in self.attacks)
        return [self._close(*attack, end_ns) for end_ns, attack in ends if end_ns < now_ns]

    def resume(self, now_ns: int) -> None:
        self.listening_since_ns = now_ns

    def reset(self, fleet: str, row: int) -> None:
        self._refresh(self.store.remove_rater(row))

    def announce_all(self, fleet: str) -> list[Event]:
        """The engine calls this after an operator's order, which takes effect on the ratings here."""
        self.store.fit()
        raters, trust = self.store.raters, self.table.trust[: len(self.table.names)]
        pardoned = (raters["charged"] > 0) & (trust["suspicion"] == 0)
        for field in ("charged", "attack_chance", "part_odds", "choice_logs", "value_logs", "twin_log"):
            raters[field][pardoned] = 0
        raters["profile_odds"][pardoned], raters["pardoned"][pardoned] = 1.0, self.store.stream["serial"]
        reweighed = (trust["standing"] == State.QUARANTINED) != (raters["weight"] == 0)
        for row in np.flatnonzero(pardoned | (reweighed & (raters["born"] > 0))).tolist():
            reweigh(self.store.memory, row, self.now_ns)
        return self._news() + super().announce_all(fleet)

    def evidence(self, fleet: str, row: int) -> dict[str, Any]:
        own, trust = self.store.memory.raters[row], self.table.trust[row]
        ratings = int(self.store.memory.rater_spans[row]["size"])
        found: dict[str, Any] = {
            "ratings": ratings,
            "weight": float(own["weight"]),
            "offset": float(own["offset"]),
            "profile_odds": float(own["profile_odds"]),
        }
        summary = f"nothing is held against its {ratings} ratings"
        if trust["held"]:
            summary = f"an operator has set its {ratings} ratings aside"
        elif trust["standing"] in (State.SUSPECT, State.QUARANTINED):
            item = self.store.item_names[own["target"]] if own["target"] != NOBODY else None
            found |= {"item": item, "direction": DIRECTIONS[own["direction"]]}
            summary = f"it joined a {found['direction']} on {item or 'an item'}"
            summary += f", with a rating {own['part_size']:+.2g} from the forecast"
        return {**found, "summary": summary}

    def fleets(self) -> list[dict[str, Any]]:
        return [{"fleet": FLEET, **monitor.overview(self.store, self.attacks)}]

    def measures(self) -> Iterator[Measure]:
        return monitor.measures(self.store, self.attacks)

    def save(self) -> Saved:
        return {
            "store": self.store.save(),
            "offered": self.offered,
            "next_tick": self.next_tick,
            "accepted": list(self.accepted),
            "attacks": [list(attack) for attack in self.attacks],
            "now_ns": self.now_ns,
            "listening_since_ns": self.listening_since_ns,
        }

    def load(self, saved: Saved) -> list[str]:
        self.store.load(saved["store"])
        self.offered, self.next_tick = saved["offered"], saved["next_tick"]
        self.accepted = self.settings.ratings.scale or tuple(saved["accepted"])
        self.attacks = [(item, direction) for item, direction in saved["attacks"]]
        self.now_ns, self.listening_since_ns = saved["now_ns"], saved["listening_since_ns"]
        return []

    def warm_up(self) -> None:
        self.process(Ratings(np.zeros(2, np.int64), ["a", "a"], ["b", "b"], np.ones(2)))
        self.reset(FLEET, 0)
