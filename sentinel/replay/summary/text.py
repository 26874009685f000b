"""How the summary writes names, times and tables."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from sentinel.core.health import Health
from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS, Episode
from sentinel.replay.finding_outputs import row_at
from sentinel.replay.findings import Findings
from sentinel.tables.problems import counted, harmless
from sentinel.tables.times import readable

SENTENCE_CHARS = 200


class Words:
    def __init__(self, findings: Findings, *, timed: bool) -> None:
        self._findings, self._timed = findings, timed
        self.fleet_sizes = Counter(series.fleet for series in findings.series)

    def name(self, fleet: str, source: str) -> str:
        return harmless(source) + (f" {harmless(fleet, 30)}" if len(self.fleet_sizes) > 1 else "")

    def part(self, of: Episode | Health) -> str:
        """What tells a source from the others of its device."""
        channel = of.source.removeprefix(of.device).lstrip("/")
        return harmless(f"{channel} {of.fleet if len(self.fleet_sizes) > 1 else ''}".strip(), 40)

    def when(self, time_ns: int) -> str:
        if self._timed:
            return readable(time_ns)[:-3]
        row = row_at(self._findings, time_ns)
        return f"row {row:,}" if row > 0 else "an earlier run"

    def span(self, span_ns: int) -> str:
        if not self._timed:
            return counted(span_ns // SECOND_NS, "row")
        units = (("days", DAY_NS), ("hours", HOUR_NS), ("minutes", 60 * SECOND_NS))
        unit, unit_ns = next((unit for unit in units if span_ns >= 2 * unit[1]), ("seconds", SECOND_NS))
        return f"{span_ns / unit_ns:.0f} {unit}"


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first row names the columns. One with nothing else in it is left out."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return (("  " + "  ".join(row)).rstrip() for row in zip(*padded, strict=True))


def listed(names: Iterable[str], most: int) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
