"""The summary's table of faults: one finding for each device, with its metrics below it."""

from collections.abc import Iterator

from sentinel.config.stream import Kind
from sentinel.core.episodes import Finding, faulty_devices, telling_faults, total_ns
from sentinel.records import Episode, Verdict
from sentinel.replay.findings import Findings
from sentinel.replay.summary.text import SENTENCE_CHARS, Words, aligned, listed
from sentinel.tables.problems import counted, harmless
from sentinel.trust.episodes import in_time_order

_MOST_DEVICES, _MOST_ROWS, _MOST_NAMED = 20, 36, 24
_SOURCES_EACH = 6
_NOUNS = {"readings": "device", "items": "labeller", "ratings": "rater"}

_Row = tuple[str, ...]


def fault_lines(findings: Findings, kind: Kind, words: Words) -> Iterator[str]:
    yield from _headline(findings, kind)
    rows: list[_Row] = []
    shown = 0
    while shown < min(len(findings.by_device), _MOST_DEVICES) and len(rows) < _MOST_ROWS:
        rows += _device_rows(findings.by_device[shown], findings, words)
        shown += 1
    if rows:
        yield from aligned([("source", "metric", "fault", "since", "until", ""), *rows])
    if rest := [harmless(finding.device) for finding in findings.by_device[shown:]]:
        yield f"  Also: {listed(rest, _MOST_NAMED)}."
    if rows and len(findings.episodes) > len(rows):
        yield f"  --episodes writes all {len(findings.episodes):,} faults and silences."


def _headline(findings: Findings, kind: Kind) -> Iterator[str]:
    faulty, still = map(len, faulty_devices(findings.episodes))
    if faulty:
        devices = {each.device for each in findings.series} | {each.device for each in findings.episodes}
        everyone = counted(len(devices), _NOUNS[kind])
        yield f"Faulty: {faulty:,} of {everyone}, {still:,} still at the end. The worst first:"
    elif findings.verdicts.any():
        judged = findings.verdicts[[Verdict.GOOD, Verdict.BAD]].any()
        none = "No lasting fault was found" if findings.withdrawn else "No source was quarantined"
        yield none + ("." if judged else ", but there was too little to judge by.")
        if findings.by_device:
            yield f"{counted(len(findings.by_device), 'device')} stopped reporting:"


def _device_rows(finding: Finding, findings: Findings, words: Words) -> Iterator[_Row]:
    """Its sources that fell silent share one row."""
    faulty = [
        faults
        for own in finding.episodes.values()
        if (faults := [each for each in own if not each.is_silence])
    ]
    rows = [row for faults in faulty[:_SOURCES_EACH] for row in _source_rows(faults, findings, words)]
    if len(faulty) > _SOURCES_EACH:
        rows.append((f"and {len(faulty) - _SOURCES_EACH:,} more", "", "", "", ""))
    silences = {key: each for key, own in finding.episodes.items() for each in own if each.is_silence}
    if silences:
        last = in_time_order(silences.values())[-1]
        part = counted(len(silences), "metric") if len(silences) > 1 else words.part(last)
        until = "the end" if last.end_ns is None else "it expired"
        rows.append((part, last.reason, words.when(last.start_ns), until, last.summary))
    return ((harmless(finding.device) if place == 0 else "", *row) for place, row in enumerate(rows))


def _source_rows(faults: list[Episode], findings: Findings, words: Words) -> Iterator[_Row]:
    now_ns = findings.last_ns
    for place, fault in enumerate(telling_faults(faults, now_ns)):
        sentence = harmless(fault.summary, SENTENCE_CHARS)
        if place == 0 and len(faults) > 1:
            total = words.span(total_ns(faults, findings.first_ns or 0, now_ns))
            sentence += f" ({len(faults):,} episodes, {total} in all)"
        until = "the end" if fault.end_ns is None else words.when(fault.end_ns)
        yield (
            words.part(fault) if place == 0 else "",
            fault.reason,
            words.when(fault.start_ns),
            until,
            sentence,
        )
