"""What a replay found, gathered batch by batch. It keeps a few numbers for each source, not its events."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sentinel.records import Batch, Event, Judged, Ratings, Readings, Signal, Verdict

# Findings that concern a whole fleet are told apart by their kind and by this detail, if they have it.
_SUBJECTS = ("item", "feature", "gateway", "limit")
_MOST_FLEET_FINDINGS = 10_000


@dataclass
class Episode:
    """One stay in quarantine. `until_ns` is None while it lasts."""

    reason: str
    since_ns: int
    size: float | None
    summary: str
    until_ns: int | None = None

    def length_ns(self, end_ns: int) -> int:
        return (end_ns if self.until_ns is None else self.until_ns) - self.since_ns

    def weight(self, end_ns: int) -> float:
        """The squared error that it caused, roughly."""
        size = self.size or 0.0
        return size * size * self.length_ns(end_ns)


@dataclass
class Offender:
    episodes: int = 0
    ended_ns: int = 0
    # Of the episodes that have ended.
    longest: Episode | None = None
    heaviest: Episode | None = None
    current: Episode | None = None

    def release(self, time_ns: int) -> None:
        episode, self.current = self.current, None
        if episode is not None:
            episode.until_ns = time_ns
            self.ended_ns += episode.length_ns(time_ns)
            self.longest = max(self.longest or episode, episode, key=lambda each: each.length_ns(time_ns))
            self.heaviest = max(self.heaviest or episode, episode, key=lambda each: each.weight(time_ns))

    def total_ns(self, end_ns: int) -> int:
        return self.ended_ns + (self.current.length_ns(end_ns) if self.current else 0)

    def weight(self, end_ns: int) -> float:
        return max(episode.weight(end_ns) for episode in (self.current, self.heaviest) if episode)


class Findings:
    """An observer of a replay."""

    def __init__(self) -> None:
        self.first_ns: int | None = None
        self.last_ns = 0
        self.verdicts = np.zeros(len(Verdict), np.int64)
        # By reason's position, for the records that are not good.
        self.reasons: Counter[int] = Counter()
        # By fleet and source.
        self.offenders: dict[tuple[str, str], Offender] = {}
        self.bad_records: Counter[str] = Counter()
        # By fleet and source: its farthest unusual readings.
        self.unusual: dict[tuple[str, str], Event] = {}
        # The first event of each, and how many there were.
        self.fleet_events: dict[tuple[str, str, str], tuple[Event, int]] = {}

    def __call__(self, batch: Batch, judged: Judged) -> None:
        if self.first_ns is None:
            self.first_ns = int(batch.time_ns[0])
        self.last_ns = int(batch.time_ns[-1])
        verdicts, reasons = judged.verdict, judged.reason
        if isinstance(batch, Readings) and batch.signal is not None:
            verdicts, reasons = verdicts[batch.signal < Signal.ONLINE], reasons[batch.signal < Signal.ONLINE]
        self.verdicts += np.bincount(verdicts, minlength=len(Verdict))
        self.reasons.update(dict(enumerate(np.bincount(reasons[verdicts != Verdict.GOOD]).tolist())))
        sources = batch.user if isinstance(batch, Ratings) else batch.source
        self.bad_records.update(
            map(sources.__getitem__, np.flatnonzero(judged.verdict == Verdict.BAD).tolist())
        )
        for event in judged.events:
            self._note(event)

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
        elif event.kind in ("source", "diagnosis") and details["state"] == "quarantined":
            self.quarantine(event.fleet, event.source, details)
        elif event.kind in ("source", "expired") and (event.fleet, event.source) in self.offenders:
            self.offenders[event.fleet, event.source].release(event.time_ns)

    def quarantine(self, fleet: str, source: str, details: Mapping[str, Any]) -> None:
        """Begin an episode, or bring the current one up to date."""
        offender = self.offenders.setdefault((fleet, source), Offender())
        offender.episodes += offender.current is None
        offender.current = Episode(
            details["reason"], details["since_ns"], details["size"], details["summary"]
        )


def worst_first(
    offenders: dict[tuple[str, str], Offender], end_ns: int
) -> list[tuple[tuple[str, str], Offender]]:
    """By a source's better place in its own fleet: for time in quarantine, or for the size of its error."""
    places: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for measure in (Offender.total_ns, Offender.weight):
        counts: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
        for _, key in sorted((-measure(offender, end_ns), key) for key, offender in offenders.items()):
            places[key].append(next(counts[key[0]]))
    return sorted(offenders.items(), key=lambda entry: (sorted(places[entry[0]]), entry[0]))
