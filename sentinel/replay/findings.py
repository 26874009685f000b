"""What a replay found. Every account that it gives, in any form, is made from this."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from sentinel.core.engine import Engine
from sentinel.core.episodes import Finding, findings_of
from sentinel.core.health import Health, Period
from sentinel.records import Batch, Episode, Event, Judged, Rows, Verdict
from sentinel.replay.health import HealthTable
from sentinel.replay.hindsight import Hindsight
from sentinel.replay.history import History, Series

# Findings that concern a whole fleet are told apart by their kind and by this detail, if they have it.
_SUBJECTS = ("item", "feature", "gateway", "limit")
_MOST_FLEET_FINDINGS = 10_000


class Findings:
    """An observer of the judging. It concerns this run's records alone."""

    def __init__(self) -> None:
        self.first_ns: int | None = None
        self.last_ns = 0
        # By fleet and source: its farthest unusual readings.
        self.unusual: dict[tuple[str, str], Event] = {}
        # The first event of each, and how many there were.
        self.fleet_events: dict[tuple[str, str, str], tuple[Event, int]] = {}

        # The rest is known only in hindsight.
        self.series: Sequence[Series] = ()
        self.verdicts = np.zeros(len(Verdict), np.int64)
        # By reason's position, for the records that are not good.
        self.reasons: Counter[int] = Counter()
        self.bad_records: Counter[str] = Counter()
        self.episodes: list[Episode] = []
        # Stays in quarantine that no fault bears out.
        self.withdrawn: list[Episode] = []
        self.health: list[Health] = []
        # Of the health table: the period that was asked for, as far as the file covers it.
        self.period = Period()

    @cached_property
    def by_device(self) -> list[Finding]:
        return findings_of(self.episodes, self.last_ns)

    @cached_property
    def faulty(self) -> set[tuple[str, str]]:
        """The fleet and source of each that had a fault."""
        return {(each.fleet, each.source) for each in self.episodes if not each.is_silence}

    def __call__(self, batch: Batch, judged: Judged) -> None:
        if self.first_ns is None:
            self.first_ns = int(batch.time_ns[0])
        self.last_ns = int(batch.time_ns[-1])
        for event in judged.events:
            self._note(event)

    def look_back(
        self, history: History, engine: Engine, earlier: Sequence[Episode], period: Period
    ) -> Iterator[Rows]:
        """Fill in the rest, once all is judged. Meanwhile yield the revised records, for other outputs.

        `earlier` holds the episodes that had ended before the file.
        """
        hindsight = Hindsight(engine, history.series, earlier)
        self.series = history.series
        self.period = Period(max(period.since_ns, self.first_ns or 0), min(period.until_ns, self.last_ns))
        health = HealthTable(history.series, period, of_readings=engine.settings.kind == "readings")
        for rows in history.by_series():
            hindsight.revise(rows)
            self._count(rows)
            health.add(rows)
            yield rows
        self.episodes, self.withdrawn = hindsight.episodes(), hindsight.withdrawn()
        self.health = health.rows(self.episodes, self.period)

    def _count(self, rows: Rows) -> None:
        verdicts = rows["verdict"]
        self.verdicts += np.bincount(verdicts, minlength=len(Verdict))
        self.reasons.update(dict(enumerate(np.bincount(rows["reason"][verdicts != Verdict.GOOD]).tolist())))
        numbers, counts = np.unique(rows["series"][verdicts == Verdict.BAD], return_counts=True)
        for number, count in zip(numbers.tolist(), counts.tolist(), strict=True):
            self.bad_records[self.series[number].source] += count

    def _note(self, event: Event) -> None:
        details = event.details
        if event.source is None:
            subject = next((str(details[key]) for key in _SUBJECTS if key in details), "")
            key = (event.kind.removesuffix("_ended"), event.fleet, subject)
            if key in self.fleet_events or len(self.fleet_events) < _MOST_FLEET_FINDINGS:
                first, count = self.fleet_events.get(key, (event, 0))
                if event.kind.endswith("_ended"):
                    # Its end tells the whole of it.
                    self.fleet_events[key] = replace(first, details=details), max(count, 1)
                elif details.get("active", True):
                    self.fleet_events[key] = first, count + 1
        elif event.kind == "unusual" and details["active"]:
            known = self.unusual.get((event.fleet, event.source), event)
            self.unusual[event.fleet, event.source] = max(
                known, event, key=lambda each: abs(each.details["size"])
            )
