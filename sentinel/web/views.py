"""Read-only views of a running service, as JSON values."""

from collections.abc import Mapping
from typing import Any

from sentinel.core.dates import iso_times
from sentinel.core.engine import Engine
from sentinel.core.selection import Wanted, ranked
from sentinel.core.views import Place, engine_view, recent_limits, source_row
from sentinel.pipeline.service import Service
from sentinel.pipeline.stream import Pipeline
from sentinel.storage.history.points import series_of
from sentinel.telemetry.version import VERSION

_CHARTS = {"histogram", "histograms", "accuracy_by_certainty", "flagged_bins", "exposed"}


def places_of(service: Service, source: str, stream: str | None, fleet: str | None) -> list[Place]:
    """Each fleet that a source is in, that in which it is worst off first."""
    engines = {name: each.engine for name, each in service.pipelines.items() if stream in (None, name)}
    found = ranked(engines, Wanted(fleet=fleet, source=source))
    return [Place(stream, fleet, source) for stream, fleet, _, _ in found]


def source_view(service: Service, place: Place) -> dict[str, Any] | None:
    """None if the source has gone."""
    pipeline = service.pipelines.get(place.stream)
    table = pipeline.engine.judge.tables.get(place.fleet) if pipeline else None
    if pipeline is None or table is None or place.source not in table.rows:
        return None
    return source_row(pipeline.engine, place)


def series_at(engine: Engine, place: Place) -> int:
    """The number under which history keeps a source's points."""
    return int(series_of([place.source], [metric_of(engine, place.fleet)])[0])


def metric_of(engine: Engine, fleet: str) -> str:
    """Only readings have one. A fleet that has no source left is taken to bear its metric's name."""
    if engine.settings.kind != "readings":
        return ""
    table = engine.judge.tables.get(fleet)
    return (
        engine.judge.evidence(fleet, next(iter(table.rows.values())))["metric"]
        if table and table.rows
        else fleet
    )


def stream_view(pipeline: Pipeline) -> dict[str, Any]:
    return {
        **engine_view(pipeline.engine),
        "topic": pipeline.settings.topic,
        "message_time": pipeline.settings.message_time,
        "messages": pipeline.messages,
        "last_message": iso_times([pipeline.last_message_ns])[0] if pipeline.messages else None,
        "refused": dict(pipeline.refused),
        "ignored": dict(pipeline.ignored),
        "undecoded": pipeline.decoder.undecoded(),
        "limits": recent_limits(pipeline.engine, *pipeline.clocks_ns),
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


def brief(status: Mapping[str, Any]) -> dict[str, Any]:
    """A status without the charts of its fleets."""
    streams = [
        {
            **stream,
            "fleets": [{key: fleet[key] for key in fleet.keys() - _CHARTS} for fleet in stream["fleets"]],
        }
        for stream in status["streams"]
    ]
    return {**status, "streams": streams}
