"""The summary's health table: a row for each of the devices that did worst."""

from collections import Counter
from collections.abc import Iterator

from sentinel.core.health import Health, devices_by_health, percent
from sentinel.replay.findings import Findings
from sentinel.replay.summary.text import Words, aligned, listed
from sentinel.tables.problems import counted, harmless

_MOST_DEVICES, _MOST_BIASES = 8, 3


def health_lines(findings: Findings, words: Words) -> Iterator[str]:
    since_ns, until_ns = findings.period
    if since_ns > until_ns:
        yield "The health table is empty, since its period lies outside the file."
        return
    devices = devices_by_health(findings.health)
    yield f"Health from {words.when(since_ns)} to {words.when(until_ns)}, the worst first:"
    rows = [_row(own, words) for own in devices[:_MOST_DEVICES]]
    yield from aligned([("source", "uptime", "bad", "bias", "open faults"), *rows])
    if len(devices) > _MOST_DEVICES:
        yield f"  and {len(devices) - _MOST_DEVICES:,} more, which --health writes."


def _row(own: list[Health], words: Words) -> tuple[str, ...]:
    uptime = max((row.uptime for row in own if row.uptime is not None), default=None)
    records = sum(row.records for row in own)
    bad = sum(row.records * (row.bad_share or 0) for row in own) / records if records else None
    biases = (f"{words.part(row)} {row.bias:+.2f}".lstrip() for row in own if row.bias is not None)
    faults = Counter(reason for row in own for reason in row.open_faults)
    named = (
        f"{reason} ({counted(count, 'metric')})" if len(own) > 1 else reason
        for reason, count in faults.items()
    )
    return (
        harmless(own[0].device),
        percent(uptime),
        percent(bad),
        listed(biases, _MOST_BIASES),
        ", ".join(named),
    )
