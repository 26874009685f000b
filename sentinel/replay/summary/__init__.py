"""The closing summary: which sources, what fault, since when and how large. It has a bounded length."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sentinel.core.selection import unchecked_groups
from sentinel.records import State, Verdict
from sentinel.replay.input_summary import how_read
from sentinel.replay.run import Outcome
from sentinel.replay.summary.faults import fault_lines
from sentinel.replay.summary.health import health_lines
from sentinel.replay.summary.text import SENTENCE_CHARS, Words, listed
from sentinel.streams.unchecked import SENTENCES, Unchecked
from sentinel.tables.problems import counted, harmless

_NAMED = 12
_FLEET_FINDINGS = 8


class Summary:
    def __init__(self, outcome: Outcome) -> None:
        self._findings = outcome.findings
        self._outcome = outcome
        self._judge = outcome.engine.judge
        self._kind = outcome.loaded.settings.kind
        # One item can have many labels.
        self._records = "labels" if self._kind == "items" else self._kind
        self._words = Words(outcome.findings, timed=outcome.loaded.timed)

    def lines(self) -> list[str]:
        faults = fault_lines(self._findings, self._kind, self._words)
        sections = [self._overview(), faults, self._lesser(), self._unusual(), self._fleets()]
        if self._kind == "readings" and self._findings.series:
            sections.append(health_lines(self._findings, self._words))
        return [line for section in map(list, sections) if section for line in ("", *section)][1:]

    def _overview(self) -> Iterator[str]:
        findings, loaded = self._findings, self._outcome.loaded
        total = int(findings.verdicts.sum())
        sources = len({series.source for series in findings.series})
        yield from how_read(loaded)
        yield from (f"Not kept from the saved state: {harmless(what, 200)}" for what in self._outcome.dropped)
        if findings.first_ns is None or not total:
            yield "There was no record to judge."
            return
        span = (
            f", {self._words.when(findings.first_ns)} to {self._words.when(findings.last_ns)} UTC"
            if loaded.timed
            else ""
        )
        yield f"{counted(total, self._records[:-1])} from {counted(sources, 'source')}{span}."
        if self._kind == "readings":
            fleets = [f"{harmless(name)} ({count:,})" for name, count in self._words.fleet_sizes.items()]
            yield f"Fleets: {listed(fleets, 8)}."
        counts = (
            (verdict, findings.verdicts[verdict]) for verdict in (Verdict.GOOD, Verdict.BAD, Verdict.UNKNOWN)
        )
        yield (
            ", ".join(f"{count:,} {verdict.name.lower()} ({count / total:.1%})" for verdict, count in counts)
            + "."
        )
        if causes := ", ".join(
            f"{self._judge.reasons[reason]} {count:,}" for reason, count in (+findings.reasons).most_common(8)
        ):
            yield f"Bad or unknown, by reason: {causes}."

    def _lesser(self) -> Iterator[str]:
        findings = self._findings
        for state in (State.QUARANTINED, State.SUSPECT):
            if names := sorted(self._words.name(fleet, source) for fleet, source in self._in_state(state)):
                yield f"{state.name.title()} at the end ({len(names):,}): {listed(names, _NAMED)}."
        yield from self._unchecked()
        if cleared := sorted(
            {self._words.name(*each[:2]) for each in findings.withdrawn if each[:2] not in findings.faulty}
        ):
            yield f"Quarantined at some time, but sound in hindsight: {listed(cleared, _NAMED)}."
        faulty = {source for _, source in findings.faulty}
        if others := [
            f"{harmless(source)} ({count:,})"
            for source, count in findings.bad_records.most_common()
            if source not in faulty
        ]:
            yield f"No lasting fault, but some bad {self._records}: {listed(others, _NAMED)}."

    def _unchecked(self) -> Iterator[str]:
        """Silences are findings, and the overview counts the records that came too early to judge."""
        names: defaultdict[int, list[str]] = defaultdict(list)
        for fleet, table in self._judge.tables.items() if self._kind == "readings" else ():
            for code, rows in unchecked_groups(self._outcome.engine, fleet).items():
                if code < Unchecked.LEARNING:
                    names[code] += (self._words.name(fleet, table.names[row]) for row in rows.tolist())
        for code, own in names.items():
            yield f"Not checked at the end, since each {SENTENCES[code]}: {listed(sorted(own), _NAMED)}."

    def _unusual(self) -> Iterator[str]:
        findings = self._findings
        # One that had a fault is listed there.
        events = [(key, event) for key, event in findings.unusual.items() if key not in findings.faulty]
        if events:
            yield "Unusual, but believed:"
        for key, event in events[:_FLEET_FINDINGS]:
            sentence = harmless(event.details["summary"], SENTENCE_CHARS)
            yield f"  {self._words.when(event.time_ns)}  {self._words.name(*key)} {sentence}"
        if len(events) > _FLEET_FINDINGS:
            yield f"  and {len(events) - _FLEET_FINDINGS:,} more, which --events writes."

    def _fleets(self) -> Iterator[str]:
        events = list(self._findings.fleet_events.values())
        if events:
            yield "In the fleet as a whole:"
        # The first of each kind come first, so that a flood of one kind hides no other.
        seen: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
        places = [next(seen[event.kind]) for event, _ in events]
        for at in sorted(np.argsort(places, kind="stable")[:_FLEET_FINDINGS].tolist()):
            event, count = events[at]
            fleet = f"{harmless(event.fleet)}: " if self._kind == "readings" and event.fleet else ""
            again = f" ({count:,} times)" if count > 1 else ""
            sentence = harmless(event.details["summary"], SENTENCE_CHARS)
            yield f"  {self._words.when(event.time_ns)}  {fleet}{sentence}{again}"
        if len(events) > _FLEET_FINDINGS:
            yield f"  and {len(events) - _FLEET_FINDINGS:,} more, which --events writes."

    def _in_state(self, state: State) -> Iterator[tuple[str, str]]:
        for fleet, table in self._judge.tables.items():
            yield from (
                (fleet, table.names[row])
                for row in np.flatnonzero(table.trust["state"] == state.value).tolist()
            )
