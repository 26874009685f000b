"""The episodes and the health table, as rows and as CSV."""

from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

from sentinel.core.episodes import episode_view
from sentinel.core.health import Health
from sentinel.records import SECOND_NS, Episode
from sentinel.replay.findings import Findings
from sentinel.tables.csv_out import guarded

EPISODE_COLUMNS = (
    "source",
    "fleet",
    "device",
    "reason",
    "start",
    "detected",
    "end",
    "outcome",
    "size",
    "summary",
)


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else guarded(str(value))


def write_header(out: IO[bytes], columns: Sequence[str]) -> None:
    out.write(f"{','.join(columns)}\n".encode())


def write_rows(out: IO[bytes], columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    for row in rows:
        out.write(f"{','.join(_cell(row[name]) for name in columns)}\n".encode())


def write_episodes(out: IO[bytes], findings: Findings, *, timed: bool) -> None:
    def view(episode: Episode) -> dict[str, Any]:
        if timed:
            return episode_view(episode)
        times_ns = {"start": episode.start_ns, "detected": episode.detected_ns, "end": episode.end_ns}
        rows = {name: None if at_ns is None else row_at(findings, at_ns) for name, at_ns in times_ns.items()}
        return episode_view(episode) | rows

    write_header(out, EPISODE_COLUMNS)
    write_rows(out, EPISODE_COLUMNS, map(view, findings.episodes))


def row_at(findings: Findings, time_ns: int) -> int:
    """In a table with no times, the number of a row. Those of an earlier run are below 1."""
    return (time_ns - (findings.first_ns or 0)) // SECOND_NS + 1


def health_rows(health: Iterable[Health]) -> list[dict[str, Any]]:
    return [row._asdict() | {"open_faults": " ".join(row.open_faults)} for row in health]


def write_health(out: IO[bytes], health: Iterable[Health]) -> None:
    write_header(out, Health._fields)
    write_rows(out, Health._fields, health_rows(health))
