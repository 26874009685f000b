"""Read-only views of pipelines, as JSON values."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sentinel.edges.pipeline import Pipeline
from sentinel.edges.pipeline.publications import iso_times, with_dates
from sentinel.edges.service import Service
from sentinel.records import STATE_NAMES, VERDICT_NAMES, State
from sentinel.trust.table import SourceTable

VERSION = version("sensor-sentinel")
WORST_FIRST = (State.QUARANTINED, State.SUSPECT, State.SILENT, State.TRUSTED, State.LEARNING)


class Place(NamedTuple):
    """Where a source is. Unlike a row number, it cannot come to mean another source."""

    stream: str
    fleet: str
    source: str


def rows_in(table: SourceTable, state: State) -> NDArray[np.intp]:
    return np.flatnonzero(table.trust["used"] & (table.trust["state"] == state))


def state_counts(table: SourceTable) -> dict[str, int]:
    counts = np.bincount(table.trust["state"][table.trust["used"]], minlength=len(State))
    return dict(zip(STATE_NAMES, counts.tolist(), strict=True))


def places(
    pipelines: Iterable[Pipeline], states: Iterable[State], fleet: str | None, source: str | None
) -> Iterator[tuple[str, str, SourceTable, NDArray[np.intp]]]:
    """The stream, fleet, table and rows of the matching sources, state by state."""
    tables = [
        (pipeline.name, name, table)
        for pipeline in pipelines
        for name, table in pipeline.engine.judge.tables.items()
        if fleet in (None, name) and (source is None or source in table.rows)
    ]
    for state in states:
        for stream, name, table in tables:
            rows = rows_in(table, state)
            yield stream, name, table, rows if source is None else rows[rows == table.rows[source]]


def source_view(service: Service, place: Place) -> dict[str, Any] | None:
    """None if the source has gone."""
    pipeline = service.pipelines.get(place.stream)
    table = pipeline.engine.judge.tables.get(place.fleet) if pipeline else None
    if pipeline is None or table is None or (row := table.rows.get(place.source)) is None:
        return None
    trust = table.trust[row]
    first_seen, last_seen = iso_times([trust["first_ns"], trust["last_ns"]])
    return {
        **place._asdict(),
        **with_dates(pipeline.engine.judge.explain(place.fleet, row)),
        "records": int(trust["records"]),
        "first_seen": first_seen,
        "last_seen": last_seen,
        "muted": bool(trust["muted_until_ns"] > max(pipeline.engine.now_ns, 0)),
    }


def stream_view(pipeline: Pipeline) -> dict[str, Any]:
    engine = pipeline.engine
    counts = {fleet: state_counts(table) for fleet, table in engine.judge.tables.items()}
    return {
        "stream": pipeline.name,
        "kind": pipeline.settings.kind,
        "topic": pipeline.settings.topic,
        "messages": pipeline.messages,
        "last_message": iso_times([pipeline.last_message_ns])[0] if pipeline.messages else None,
        "refused": dict(pipeline.refused),
        "ignored": dict(pipeline.ignored),
        "undecoded": pipeline.decoder.undecoded(),
        "verdicts": dict(zip(VERDICT_NAMES, engine.verdicts.sum(axis=1).tolist(), strict=True)),
        "sources": {state: sum(each[state] for each in counts.values()) for state in STATE_NAMES},
        "fleets": [{**fleet, "states": counts.get(fleet["fleet"], {})} for fleet in engine.judge.fleets()],
    }


def status_view(service: Service) -> dict[str, Any]:
    problems = service.problems()
    return {
        "version": VERSION,
        "ready": not problems,
        "problems": problems,
        **service.status(),
        "streams": [stream_view(pipeline) for pipeline in service.pipelines.values()],
    }
