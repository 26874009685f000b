"""The judge of labelled items.

Items wait in a queue and go through the compiled code together. The queue is emptied before anything
that Python decides from the state (a new name, upkeep, a sweep), so batching changes nothing.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from sentinel.config.stream import StreamSettings
from sentinel.records import (
    DAY_NS,
    HOUR_NS,
    Event,
    Items,
    Judged,
    Rows,
    Saved,
    State,
)
from sentinel.stats.forest.arrays import NONE
from sentinel.stats.forest.model import BLOCK
from sentinel.streams.items import hindsight
from sentinel.streams.items.admission import Admission
from sentinel.streams.items.crowd.standing import in_crowd
from sentinel.streams.items.crowd_verdicts import judge_named, review
from sentinel.streams.items.evidence import LABELLER
from sentinel.streams.items.learner import Learner
from sentinel.streams.items.queries import ItemsQueries
from sentinel.streams.items.reasons import ABSTAINED, NAME_TOO_LONG, NO_FEATURES, QUERY, REASONS, WRONG_TYPE
from sentinel.streams.items.schema import Features, too_long
from sentinel.streams.items.scoring import CASE, UNHEARD_OF, hear_labeller, judge_cases
from sentinel.streams.items.second_look import MOMENTS, nats_in_hindsight
from sentinel.streams.items.standing import reconsider, review_candidates
from sentinel.trust.machine import (
    OK,
    TOO_MANY_SOURCES,
    describe,
    establish,
    set_suspicion,
    silence,
)
from sentinel.trust.table import REFUSED, SourceTable, grown

_LONGEST_QUEUE = 1024
# People pause, so a labeller is silent only after a day, and four times its longest pause.
_SILENT_AFTER_NS, _SILENT_AFTER_PAUSES = DAY_NS, 4.0


class ItemsJudge(ItemsQueries):
    reasons = REASONS

    def __init__(self, settings: StreamSettings) -> None:
        super().__init__(settings)
        # All of a stream's labellers teach one model, so they are one fleet.
        self.fleet = "items"
        self.table = self.tables[self.fleet] = SourceTable(self.quota)
        self.learner = Learner(settings, self.fleet)
        self.crowd = self.learner.crowd
        self.crowd.on_forget = lambda rows: self.on_items_forgotten(self._item_rows(rows))
        self._admission = Admission(self, self.learner)
        self.labellers: Rows = np.zeros(8, LABELLER)
        self._sweep_ns = int(np.iinfo(np.int64).min)
        self._labelled = 0
        self._removed: dict[int, str] = {}
        self._rows: list[bytearray] = []
        self._queue: list[tuple[Any, ...]] = []
        self._done: list[Rows] = []
        self._predicted: list[str | None] = []
        # By place in the batch, the serial of each label's item and the code of its class.
        self._named: dict[int, tuple[int, int]] = {}
        self._events: list[Event] = []

    def process(self, batch: Items) -> Judged:
        publishers, items = batch.topic or batch.source, batch.item or [""] * len(batch.source)
        for time_ns, name, publisher, item, features, label in zip(
            batch.time_ns.tolist(), batch.source, publishers, items, batch.features, batch.label, strict=True
        ):
            if time_ns >= self._sweep_ns:
                self._flush()
                self._events += self._sweep(time_ns)
            source = self._row_of(name, publisher, time_ns)
            row, code, refusal = self._encode(source, item, features, label, time_ns)
            case = (time_ns, source, code, refusal, 0, 0, NONE, 0.0, self._in_crowd(source), 0)
            labelled = refusal == OK and code != NONE
            if item and refusal == OK:
                self._judge_named(item, row if features else None, case)
            else:
                self._rows.append(row)
                self._queue.append(case)
                if labelled and self.crowd.serial:
                    self.crowd.workers[source]["without_id"] += 1
            if labelled and features:
                self._labelled += 1
                if self._labelled % BLOCK == 0:
                    self._flush()
                    self._tend(time_ns)
            if len(self._queue) >= _LONGEST_QUEUE:
                self._flush()
        self._flush()
        return self._answers(batch.label)

    def _in_crowd(self, source: int) -> bool:
        """Whether other workers' labels judge a source. That depends on the queue, so none is kept then."""
        if source == REFUSED or not self.crowd.serial:
            return False
        self._flush()
        self._fit_rows()
        return bool(in_crowd(self.crowd.workers[source], self.labellers[source]))

    def _fit_rows(self) -> None:
        self.labellers = grown(self.labellers, len(self.table.names))
        self.crowd.workers = grown(self.crowd.workers, len(self.table.names))

    def _judge_named(self, item: str, row: bytearray | None, given: tuple[Any, ...]) -> None:
        self._flush()
        self._fit_rows()
        cases, crowd, (now_ns, source, code, *_) = np.array([given], CASE), self.crowd, given
        judge_named(self.learner, self.table.trust, self.labellers, item, row, cases)
        if code >= 0:
            self._named[len(self._predicted)] = (crowd.items[crowd.rows[item]]["serial"], code)
            if crowd.is_due:
                before = self.table.trust["reason"].copy()
                self._review_crowd(now_ns)
                self._events += self._diagnoses(before, now_ns) + self.announce_all(self.fleet)
        cases["state"] = self.table.trust["state"][source]
        self._announce_changes([source])
        self._finish(cases)

    def _diagnoses(self, reasons_before: Rows, now_ns: int) -> list[Event]:
        """A ring shows only once several of its members have been caught."""
        trust = self.table.trust
        staying = (trust["announced"] == State.QUARANTINED.value) & (trust["state"] == trust["announced"])
        events = []
        for row in np.flatnonzero(staying & (trust["reason"] != reasons_before)).tolist():
            details = {"muted": bool(trust["muted_until_ns"][row] > now_ns), **self.explain(self.fleet, row)}
            events.append(Event("diagnosis", now_ns, self.fleet, self.table.names[row], details))
        return events

    def _review_crowd(self, now_ns: int) -> None:
        self._release_rows()
        self._fit_rows()
        size = len(self.table.names)
        review(self.crowd, self.table.trust[:size], self.labellers[:size], self.settings.sensitivity, now_ns)

    def _row_of(self, name: str, publisher: str, now_ns: int) -> int:
        row = self.table.heard_from(name, publisher)
        if row is not None:
            return row
        if self.quota.needs_room(publisher, now_ns):
            self._flush()
            self._events += self.make_room_for(publisher, now_ns)
            self._release_rows()
        if self.quota.allows(publisher, now_ns):
            return self._reattached(self.table.admit(name, publisher))
        if news := self.quota.refuse(now_ns):
            self._flush()
            self._events += news
        return REFUSED

    def _reattached(self, row: int) -> int:
        if self.crowd.serial:
            self._flush()
            self._fit_rows()
            self.crowd.reattach(self.table.names[row], row)
        return row

    def _tend(self, now_ns: int) -> None:
        learner = self.learner
        if learner.stream["candidate_count"][0]:
            candidates = learner.candidates["source"][: learner.stream["candidate_count"][0]].tolist()
            learner.candidates["source"][np.flatnonzero(list(map(self._in_crowd, candidates)))] = NONE
            review_candidates(learner.arrays, learner.monitor, self.table.trust, self.labellers, now_ns)
            self._announce_changes(candidates)
        self._events += learner.tend(now_ns)
        if self._labelled in MOMENTS:
            self._look_back(now_ns)

    def _look_back(self, now_ns: int) -> None:
        arrays, trust, evidence = (
            self.learner.arrays,
            self.table.trust,
            nats_in_hindsight(self.learner.monitor),
        )
        doubted = [
            reconsider(arrays, trust[row], self.labellers[row], row, nats, now_ns)
            for row, nats in evidence.items()
            if not self._in_crowd(row)
        ]
        self._announce_changes(evidence)
        if any(doubted):
            self.learner.forest.distrust_past()
        self.learner.forest.renew()

    def _announce_changes(self, rows: Iterable[int]) -> None:
        trust = self.table.trust
        changed = [row for row in rows if row != NONE and trust["state"][row] != trust["announced"][row]]
        self._events += [self.announce(self.fleet, row) for row in changed]

    def _encode(
        self, source: int, item: str, features: Features, label: str | None, now_ns: int
    ) -> tuple[bytearray, int, int]:
        """An item's row, the code of its label, and why it is refused."""
        schema = self.learner.schema
        row, novel, mistyped = schema.encode(features)
        if source == REFUSED:
            return row, NONE, TOO_MANY_SOURCES
        if too_long(item):
            return row, NONE, NAME_TOO_LONG
        if label is None:
            return row, NONE, OK if mistyped is None else WRONG_TYPE
        if not (features or item):
            return row, NONE, NO_FEATURES
        if not novel and mistyped is None and label in schema.classes.of:
            return row, schema.classes.of[label], OK
        self._flush()
        # A quarantined source names nothing, and has no vote on a feature's type.
        trusts = self.table.trust
        quarantined = trusts["standing"][source] == State.QUARANTINED
        while mistyped is not None:
            if quarantined or not self.learner.object_to_type(features, mistyped, source, trusts):
                return row, NONE, WRONG_TYPE
            row, _, mistyped = schema.encode(features)
        if quarantined:
            return row, schema.classes.of.get(label, UNHEARD_OF), OK
        publisher, established = self.table.publishers[source], bool(trusts["established"][source])
        refusal, news = self._admission.admit(features, label, publisher, established, now_ns)
        self._events += news
        return schema.encode(features)[0], schema.classes.of[label] if refusal == OK else NONE, refusal

    def _flush(self) -> None:
        self._release_rows()
        if not self._queue:
            return
        cases, rows = np.array(self._queue, CASE), self.learner.schema.matrix(self._rows)
        self._queue, self._rows = [], []
        self.labellers = grown(self.labellers, len(self.table.names))
        at = 0
        while at < len(cases):
            at = judge_cases(self.learner.arrays, self.table.trust, self.labellers, rows, cases, at)
            if at < len(cases):
                self._events.append(self.announce(self.fleet, int(cases["source"][at])))
            at += 1
        self._finish(cases)

    def _finish(self, cases: Rows) -> None:
        # Named now, because upkeep may give a class's code to another.
        names = self.learner.schema.classes.names
        self._predicted += [None if code == NONE else names[code] for code in cases["predicted"].tolist()]
        self._done.append(cases)

    def _answers(self, labels: list[str | None]) -> Judged:
        cases = self._done[0] if len(self._done) == 1 else np.concatenate([np.zeros(0, CASE), *self._done])
        predicted, events = self._predicted, self._events
        self._done, self._predicted, self._events = [], [], []
        pairs = zip(labels, predicted, strict=True)
        compared = np.zeros(len(labels), hindsight.COMPARISON)
        compared["missed"] = [np.nan if None in pair else pair[0] != pair[1] for pair in pairs]
        compared[["item", "said"]][list(self._named)], self._named = list(self._named.values()), {}
        if self.settings.items.abstain_below:
            unsure = cases["certainty"] < self.settings.items.abstain_below
            cases["reason"][unsure & (cases["reason"] == QUERY)] = ABSTAINED
            predicted = [None if abstain else name for name, abstain in zip(predicted, unsure, strict=True)]
        verdict, reason, state, certainty = (
            cases[field].copy() for field in ("verdict", "reason", "state", "certainty")
        )
        return Judged(verdict, reason, state, certainty, predicted, comparison=compared, events=events)

    def announce(self, fleet: str, row: int) -> Event:
        # Every change of state passes here, an operator's too.
        self._release_rows()
        trust = self.table.trust[row]
        if trust["state"] != State.SILENT:
            self.learner.follow(row, trust)
        return super().announce(fleet, row)

    def _sweep(self, now_ns: int) -> list[Event]:
        self._sweep_ns = now_ns + HOUR_NS
        events = self.expire(self.fleet, now_ns)
        size = len(self.table.names)
        trust = self.table.trust[:size]
        allowed_ns = np.maximum(
            _SILENT_AFTER_PAUSES * self.labellers["longest_gap_ns"][:size], _SILENT_AFTER_NS
        )
        quiet_ns = self.table.quiet_ns(now_ns)
        for row in np.flatnonzero(trust["established"] & ~trust["silent"] & (quiet_ns > allowed_ns)):
            silence(trust[row], now_ns)
        return events + self.announce_all(self.fleet)

    def advance(self, now_ns: int) -> list[Event]:
        return self._sweep(now_ns) if now_ns >= self._sweep_ns else []

    def resume(self, now_ns: int) -> None:
        # An outage is no sign that the established sources have gone.
        trust, stream = self.table.trust, self.learner.stream[0]
        heard_ns = (trust["last_ns"] + trust["unheard_ns"])[trust["established"]]
        stream["established_ns"] = heard_ns.max(initial=stream["established_ns"])

    def hold(self, fleet: str, row: int, now_ns: int) -> None:
        super().hold(fleet, row, now_ns)
        if self.crowd.count:
            self._review_crowd(now_ns)

    def release(self, fleet: str, row: int, now_ns: int) -> None:
        super().release(fleet, row, now_ns)
        if self.crowd.count:
            self.crowd.pardon(row)
            self._review_crowd(now_ns)

    def relearn(self, fleet: str, row: int, now_ns: int) -> None:
        super().relearn(fleet, row, now_ns)
        if self.crowd.count:
            self._reattached(row)
            self._review_crowd(now_ns)

    def reset(self, fleet: str, row: int) -> None:
        self.labellers[row] = np.zeros((), LABELLER)
        self._removed.setdefault(row, self.table.names[row])

    def _release_rows(self) -> None:
        """One pass over the windows serves all the rows that a sweep has freed."""
        if self._removed:
            self.learner.detach_sources(self._removed)
            self._removed = {}

    def save(self) -> Saved:
        self._release_rows()
        return {
            "learner": self.learner.save(),
            "labellers": self.labellers[: len(self.table.names)].copy(),
            "clocks": [self._sweep_ns, self._labelled],
            "crowd": self.crowd.save(len(self.table.names)) if self.crowd.serial else None,
            "admission": self._admission.save(),
        }

    def load(self, saved: Saved) -> list[str]:
        self.labellers = grown(saved["labellers"].astype(LABELLER), 8)
        self._sweep_ns, self._labelled = saved["clocks"]
        self._admission.load(saved["admission"])
        if saved["crowd"]:
            self.crowd.load(saved["crowd"])
        return self.learner.load(saved["learner"])

    def warm_up(self) -> None:
        # Of four sources, one lies from the start and is quarantined.
        count = 16 * BLOCK
        features: list[dict[str, float | str]] = [{"x": float(at % 3)} for at in range(count)]
        labels: list[str | None] = [str((at + (at % 4 == 0)) % 3) for at in range(count)]
        self.process(Items(np.zeros(count, np.int64), [str(at % 4) for at in range(count)], features, labels))
        named = Items(np.zeros(BLOCK, np.int64), ["1", "2"] * (BLOCK // 2), features[:BLOCK], labels[:BLOCK])
        self.process(replace(named, item=[str(at // 2) for at in range(BLOCK)]))
        trust = self.table.trust[0]
        hear_labeller(trust, self.labellers[0], 0)
        establish(trust, 0)
        set_suspicion(trust, 1.0, OK, 0.0, 0)
        describe(trust, OK, 0.0, 0)
        self.fleets()
        silence(self.table.trust[0], 0)
