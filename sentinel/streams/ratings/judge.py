"""The judge of a ratings stream.

A tick comes after a set number of ratings, whatever the batching, and is the only moment at which the
scale and the norms change, or ratings and items are dropped at a limit. Queries do not count towards it:
they teach nothing.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sentinel.config.ratings import LARGEST_RATING
from sentinel.config.stream import StreamSettings
from sentinel.records import Episode, Event, Judged, Measure, Ratings, Rows, Saved, Verdict
from sentinel.streams.judge import Judge
from sentinel.streams.ratings import hindsight, lookup, monitor
from sentinel.streams.ratings.arrays import (
    NEVER_NS,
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
from sentinel.trust.table import SourceTable

FLEET = "ratings"

_LONGEST_TICK = 1024
# All items are recounted once the scale or the mean has moved by this share of the scale.
_DRIFT = 0.05


class RatingsJudge(Judge[Ratings]):
    reasons = REASONS

    def __init__(self, settings: StreamSettings) -> None:
        super().__init__(settings)
        self.table = self.tables[FLEET] = SourceTable(self.quota)
        self.store = Store(settings, self.table)
        self.offered = 0  # ratings, refused ones included
        self.next_tick = self.next_norms = 1
        self.accepted = (-LARGEST_RATING, LARGEST_RATING)
        # Announced and not yet ended, as (item, direction).
        self.attacks: list[tuple[int, int]] = []
        self.now_ns = -NEVER_NS
        self._take_given_scale()

    def process(self, batch: Ratings) -> Judged:
        records = np.zeros(len(batch.time_ns), RECORD)
        records["time_ns"], records["value"], records["predicted"] = batch.time_ns, batch.rating, np.nan
        offered = self.offered + np.cumsum(~np.isnan(batch.rating))
        events: list[Event] = []
        start = 0
        while start < len(records):
            end = min(int(offered.searchsorted(self.next_tick)) + 1, len(records))
            events += self._make_room(batch, start)
            end, news = self._admit(batch, records, start, end)
            events += self._judge(records[start:end], batch.timed) + news
            self.offered, start = int(offered[end - 1]), end
            if self.offered == self.next_tick:
                events += self._tick(batch.timed)
        fields = ("verdict", "reason", "state", "certainty", "predicted")
        verdict, reason, state, certainty, predicted = (records[field].copy() for field in fields)
        return Judged(verdict, reason, state, certainty, predicted, events=events)

    def _needs_room(self, batch: Ratings, at: int) -> bool:
        user = batch.user[at]
        if user in self.table.rows or not (user and batch.item[at]) or math.isnan(batch.rating[at]):
            return False
        return self.quota.needs_room((batch.topic or batch.user)[at], int(batch.time_ns[at]))

    def _make_room(self, batch: Ratings, at: int) -> list[Event]:
        if not self._needs_room(batch, at):
            return []
        now_ns = int(batch.time_ns[at])
        events = self.advance(now_ns) if batch.timed else []
        return events + self.make_room_for((batch.topic or batch.user)[at], now_ns)

    def _admit(self, batch: Ratings, records: Rows, start: int, end: int) -> tuple[int, list[Event]]:
        """Route records from `start`. Return where that stopped, and the news of a limit that stopped it.

        It stops before a record for which raters must be evicted, since who goes depends on all before it.
        """
        publishers, quota, span = batch.topic or batch.user, self.quota, records[start:end]
        routed: list[tuple[int, int, int, int]] = []
        news: list[Event] = []
        for at, value, now_ns in zip(
            range(start, end), span["value"].tolist(), span["time_ns"].tolist(), strict=True
        ):
            if news or (routed and quota.used >= quota.limit and self._needs_room(batch, at)):
                break
            routed.append(route := self._route(batch.user[at], batch.item[at], value, publishers[at], now_ns))
            if route[2] == TOO_MANY_SOURCES:
                news = quota.refuse(now_ns)
            elif route[2] == TOO_MANY_ITEMS:
                # Only items under attack are left by then, which are no publisher's fault.
                news = self.refusals.note("ratings.max_items", self.store.limits.max_items, list, now_ns)
        span = span[: len(routed)]
        span["rater"], span["item"], span["reason"], span["verdict"] = zip(*routed, strict=True)
        self.store.fit(len(routed))
        return start + len(routed), news

    def _route(
        self, user: str, item: str, value: float, publisher: str, now_ns: int
    ) -> tuple[int, int, int, int]:
        """A record's rater, item, reason and verdict, as far as they are known before judging it."""
        if not user:
            return NOBODY, NOBODY, NO_USER, Verdict.BAD
        if not item:
            return self.table.rows.get(user, NOBODY), NOBODY, NO_ITEM, Verdict.BAD
        if math.isnan(value):
            return self.table.rows.get(user, NOBODY), self.store.item_rows.get(item, NOBODY), QUERY, 0
        rater = self.table.heard_from(user, publisher)
        if rater is None:
            if not self.quota.allows(publisher, now_ns):
                return NOBODY, NOBODY, TOO_MANY_SOURCES, Verdict.UNKNOWN
            rater = self.table.admit(user, publisher)
        if not self.accepted[0] <= value <= self.accepted[1]:
            return rater, NOBODY, OFF_SCALE, Verdict.BAD
        row = self.store.admit_item(item)
        return rater, row, TOO_MANY_ITEMS if row == NOBODY else OK, 0

    def _judge(self, records: Rows, timed: bool) -> list[Event]:
        events: list[Event] = []
        at, work = 0, self.store.work
        while at < len(records):
            if not timed:
                work["due_ns"] = NEVER_NS
            elif records[at]["time_ns"] > work["due_ns"]:
                events += self.advance(int(records[at]["time_ns"]))
            reached = judge_records(self.store.memory, records, at)
            if reached == at:
                self.store.widen_pools(int(records[at]["item"]))
            else:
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
        details = {**attack, "active": kind == "attack", "summary": monitor.summary_of(attack, kind)}
        return Event(kind, now_ns, FLEET, None, details)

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
        usual = max(min(self.offered // 8, _LONGEST_TICK), 1)
        # Small limits need looking after more often than the norms do.
        coming = min(usual, max(smallest_limit // 16, 1))
        self.next_tick += coming
        events: list[Event] = []
        if not timed:
            ended = [attack for attack in self.attacks if store.items["ends"][attack] < stream["serial"]]
            events += [self._close(*attack, self.now_ns) for attack in ended]
        # Raters return after years, so they expire only when the table is nearly full.
        if self.quota.used >= 0.9 * self.quota.limit:
            # With no times, no rater is ever seen to be gone, so the weakest go.
            events += self.expire(FLEET, self.now_ns) if timed else self.sweep(FLEET, self.now_ns)
        changed, cleared, cuts = store.tidy(coming)
        self._recount(changed)
        for rater in cleared:
            reweigh(store.memory, rater, self.now_ns)
        for setting, count, spenders in cuts:
            name, value = f"ratings.{setting}", getattr(limits, setting)
            events += self.refusals.note(name, value, spenders.copy, self.now_ns, refused=0, evicted=count)
        if self.offered >= self.next_norms:
            self.next_norms = self.offered + usual
            if not limits.scale:
                self.accepted = learn_scale(stream, store.raters)
            learn_norms(store.memory)
            self._follow_scale()
        return events + self._news()

    def _take_given_scale(self) -> None:
        stream, given = self.store.stream, self.settings.ratings.scale
        if given:
            stream["low"], stream["high"] = stream["floor"], stream["ceiling"] = self.accepted = given

    def _follow_scale(self) -> None:
        """Offsets were taken from the mean, and from ratings clipped to the scale, as those then were."""
        stream, raters = self.store.stream, self.store.raters
        now, width = (stream["floor"], stream["mean"], stream["ceiling"]), stream["high"] - stream["low"]
        if np.abs(stream["counted_for"] - now).max() > _DRIFT * width:
            stream["counted_for"] = now
            raters["offset"][np.abs(raters["offset"]) > width] = 0.0
            self._recount(np.flatnonzero(self.store.item_sizes))

    def _recount(self, items: NDArray[Any], *, at_once: bool = True) -> None:
        """Without `at_once`, each item has changed by one rating, which a large one may put off."""
        memory = self.store.memory
        memory.items["uncounted"][items] += memory.item_spans["size"][items] if at_once else 1
        memory.items["queued"][items] = True
        memory.queue[: len(items)], self.store.work["queued"] = items, len(items)
        reweigh(memory, NOBODY, self.now_ns)

    def advance(self, now_ns: int) -> list[Event]:
        before_ns, self.now_ns = self.now_ns, now_ns
        ends = sorted((int(self.store.items["ends_ns"][attack]), attack) for attack in self.attacks)
        self.store.work["due_ns"] = next((end_ns for end_ns, _ in ends if end_ns >= now_ns), NEVER_NS)
        # An attack may come to light only after its end, and events never go back in time.
        return [self._close(*attack, max(end_ns, before_ns)) for end_ns, attack in ends if end_ns < now_ns]

    def resume(self, now_ns: int) -> None:
        ends_ns = self.store.items["ends_ns"]
        for attack in self.attacks:
            ends_ns[attack] = min(int(ends_ns[attack]) + now_ns - self.now_ns, NEVER_NS)
        self.now_ns = now_ns

    def reset(self, fleet: str, row: int) -> None:
        items = self.store.items_of(row)
        self.store.remove_rater(row)
        self._recount(items, at_once=False)

    def forget(self, fleet: str, row: int, now_ns: int) -> list[Event]:
        return super().forget(fleet, row, now_ns) + self._news()

    def hold(self, fleet: str, row: int, now_ns: int) -> None:
        super().hold(fleet, row, now_ns)
        self._reweigh(row)

    def release(self, fleet: str, row: int, now_ns: int) -> None:
        super().release(fleet, row, now_ns)
        rater = self.store.raters[row]
        if rater["charged"] > 0:
            for field in ("charged", "attack_chance", "part_odds", "choice_logs", "value_logs", "ring_log"):
                rater[field] = 0
            rater["profile_odds"], rater["pardoned"] = 1.0, self.store.stream["serial"]
        self._reweigh(row)

    def _reweigh(self, row: int) -> None:
        if self.store.raters[row]["born"] > 0:
            reweigh(self.store.memory, row, self.now_ns)
            self._recount(self.store.items_of(row))

    def announce_all(self, fleet: str) -> list[Event]:
        return self._news() + super().announce_all(fleet)

    def evidence(self, fleet: str, row: int) -> dict[str, Any]:
        return monitor.rater_evidence(self.store, row)

    def groups(self, fleet: str) -> dict[str, NDArray[np.intp]]:
        return lookup.fakes_by_item(self.store)

    def find_items(self, words: Sequence[str]) -> list[str]:
        return lookup.find_items(self.store, self.attacks, words)

    def all_items(self) -> Iterator[dict[str, Any]]:
        return (monitor.describe_item(self.store, row) for row in self.store.item_rows.values())

    def describe_item(self, name: str) -> dict[str, Any] | None:
        view = lookup.item_view(self.store, self.attacks, name)
        return view and {"fleet": FLEET, **view}

    def look_back(self, records: Rows, found: list[Episode], template: Episode) -> list[Episode]:
        return hindsight.look_back(records, found)

    def fleets(self) -> list[dict[str, Any]]:
        return [{"fleet": FLEET, **monitor.overview(self.store, self.attacks)}]

    def measures(self) -> Iterator[Measure]:
        return monitor.measures(self.store, self.attacks)

    def save(self) -> Saved:
        return {
            "store": self.store.save(),
            "offered": self.offered,
            "next_tick": self.next_tick,
            "next_norms": self.next_norms,
            "accepted": list(self.accepted),
            "attacks": [list(attack) for attack in self.attacks],
            "now_ns": self.now_ns,
        }

    def load(self, saved: Saved) -> list[str]:
        self.store.load(saved["store"])
        self.offered, self.next_tick = saved["offered"], saved["next_tick"]
        self.next_norms = saved["next_norms"]
        self.accepted, self.now_ns = tuple(saved["accepted"]), saved["now_ns"]
        self.attacks = [(item, direction) for item, direction in saved["attacks"]]
        self._take_given_scale()
        limit = self.settings.ratings.max_ratings
        return [f"the ratings beyond the newest {limit:,}"] if self.store.stream["stored"] > limit else []

    def warm_up(self) -> None:
        self.process(Ratings(np.zeros(2, np.int64), ["a", "a"], ["b", "b"], np.ones(2)))
        self.reset(FLEET, 0)
