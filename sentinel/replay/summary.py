"""The closing summary: which sources, what fault, since when and how large. It has a bounded length."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS, State, Verdict
from sentinel.replay.findings import Episode, Findings, Offender, worst_first
from sentinel.replay.input_summary import how_read
from sentinel.replay.run import Outcome
from sentinel.tables.problems import counted, harmless
from sentinel.tables.times import readable

_DETAILED_SOURCES = 20
_FAULTS_EACH = 2
_NAMED = 24
_FLEET_FINDINGS = 8
_SENTENCE_CHARS = 200


class Summary:
    def __init__(self, findings: Findings, outcome: Outcome) -> None:
        self._findings = findings
        self._outcome = outcome
        self._judge = outcome.engine.judge
        self._kind = outcome.loaded.settings.kind

    def lines(self) -> list[str]:
        # An event has the evidence of an episode's beginning, and the engine has the latest.
        for fleet, source, row in self._in_state(State.QUARANTINED):
            self._findings.quarantine(fleet, source, self._judge.explain(fleet, row))
        sections = (self._overview(), self._quarantined(), self._lesser(), self._unusual(), self._fleets())
        return [line for section in map(list, sections) if section for line in ("", *section)][1:]

    def _overview(self) -> Iterator[str]:
        findings, loaded = self._findings, self._outcome.loaded
        total = int(findings.verdicts.sum())
        sources = len({name for table in self._judge.tables.values() for name in table.rows})
        yield from how_read(loaded)
        yield from (f"Not kept from the saved state: {harmless(what, 200)}" for what in self._outcome.dropped)
        if findings.first_ns is None or not total:
            yield "There was no record to judge."
            return
        span = (
            f", {self._when(findings.first_ns)} to {self._when(findings.last_ns)} UTC" if loaded.timed else ""
        )
        yield f"{counted(total, self._kind[:-1])} from {counted(sources, 'source')}{span}."
        if self._kind == "readings":
            fleets = [f"{harmless(name)} ({len(table.rows):,})" for name, table in self._judge.tables.items()]
            yield f"Fleets: {_listed(fleets, 8)}."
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

    def _quarantined(self) -> Iterator[str]:
        end_ns = self._findings.last_ns
        ranked = worst_first(self._findings.offenders, end_ns)
        if not ranked:
            if self._findings.verdicts.any():
                judged = self._findings.verdicts[[Verdict.GOOD, Verdict.BAD]].any()
                yield "No source was quarantined" + (
                    "." if judged else ", but there was too little to judge by."
                )
            return
        still = sum(offender.current is not None for _, offender in ranked)
        yield f"Quarantined: {len(ranked):,}, of which {still:,} still at the end. Longest and largest first:"
        rows = [("source", "fault", "since", "until", "")]
        for (fleet, source), offender in ranked[:_DETAILED_SOURCES]:
            for place, episode in enumerate(_telling(offender)):
                name = self._name(fleet, source) if place == 0 else ""
                until = "the end" if episode.until_ns is None else self._when(episode.until_ns)
                sentence = harmless(episode.summary, _SENTENCE_CHARS)
                if place == 0 and offender.episodes > 1:
                    sentence += (
                        f" ({offender.episodes:,} episodes, {self._span(offender.total_ns(end_ns))} in all)"
                    )
                rows.append((name, episode.reason, self._when(episode.since_ns), until, sentence))
        yield from _aligned(rows)
        if rest := [self._name(*key) for key, _ in ranked[_DETAILED_SOURCES:]]:
            yield f"  Also: {_listed(rest, _NAMED)}."
        if rest or any(offender.episodes > 1 for _, offender in ranked):
            yield "  --events writes every episode."

    def _lesser(self) -> Iterator[str]:
        for state in (State.SUSPECT, State.SILENT):
            if names := sorted(self._name(fleet, source) for fleet, source, _ in self._in_state(state)):
                yield f"{state.name.title()} at the end: {_listed(names, _NAMED // 2)}."
        quarantined = {source for _, source in self._findings.offenders}
        if others := [
            f"{harmless(source)} ({count:,})"
            for source, count in self._findings.bad_records.most_common()
            if source not in quarantined
        ]:
            yield f"Never quarantined, but with bad {self._kind}: {_listed(others, _NAMED // 3)}."

    def _unusual(self) -> Iterator[str]:
        findings = self._findings
        # One that was quarantined is listed there.
        events = [(key, event) for key, event in findings.unusual.items() if key not in findings.offenders]
        if events:
            yield "Unusual, but believed:"
        for key, event in events[:_FLEET_FINDINGS]:
            sentence = harmless(event.details["summary"], _SENTENCE_CHARS)
            yield f"  {self._when(event.time_ns)}  {self._name(*key)} {sentence}"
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
            sentence = harmless(event.details["summary"], _SENTENCE_CHARS)
            yield f"  {self._when(event.time_ns)}  {fleet}{sentence}{again}"
        if len(events) > _FLEET_FINDINGS:
            yield f"  and {len(events) - _FLEET_FINDINGS:,} more, which --events writes."

    def _in_state(self, state: State) -> Iterator[tuple[str, str, int]]:
        for fleet, table in self._judge.tables.items():
            for row in np.flatnonzero(table.trust["state"][: len(table.names)] == state).tolist():
                yield fleet, table.names[row], row

    def _name(self, fleet: str, source: str) -> str:
        return harmless(source) + (f" {harmless(fleet, 30)}" if len(self._judge.tables) > 1 else "")

    def _when(self, time_ns: int) -> str:
        if self._outcome.loaded.timed:
            return readable(time_ns)[:-3]
        row = (time_ns - (self._findings.first_ns or 0)) // SECOND_NS + 1
        return f"row {row:,}" if row > 0 else "an earlier run"

    def _span(self, span_ns: int) -> str:
        if not self._outcome.loaded.timed:
            return counted(span_ns // SECOND_NS, "row")
        units = (("days", DAY_NS), ("hours", HOUR_NS), ("minutes", 60 * SECOND_NS))
        unit, unit_ns = next((unit for unit in units if span_ns >= 2 * unit[1]), ("seconds", SECOND_NS))
        return f"{span_ns / unit_ns:.0f} {unit}"


def _telling(offender: Offender) -> list[Episode]:
    """The episode that still lasts and the worst of the others, in the order in which they came."""
    episodes = {
        each.since_ns: each for each in (offender.current, offender.heaviest, offender.longest) if each
    }
    return sorted(list(episodes.values())[:_FAULTS_EACH], key=lambda episode: episode.since_ns)


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield ("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))).rstrip()


def _listed(names: Iterable[str], most: int) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
