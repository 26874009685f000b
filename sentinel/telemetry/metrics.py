"""Prometheus metrics, built when scraped. Only flagged sources get a series of their own, under a cap."""

import asyncio
import contextlib
from collections.abc import Iterator

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.exposition import generate_latest
from prometheus_client.registry import Collector

from sentinel.core.selection import places
from sentinel.core.views import state_counts
from sentinel.formats import reasons
from sentinel.pipeline.service import Service
from sentinel.pipeline.stream import TOO_FAST, Pipeline
from sentinel.records import SECOND_NS, STATE_NAMES, VERDICT_NAMES, Measure, State, Verdict
from sentinel.telemetry.version import VERSION
from sentinel.trust.machine import SILENT, TOO_MANY_SOURCES

_FLAGGED = (State.QUARANTINED, State.SUSPECT, State.SILENT)
_PATIENCE_SECONDS = 1.0


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._by_stream: dict[str, list[Measure]] = {}
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    async def scrape(self) -> bytes:
        """During a long step of judging, the streams' metrics are those of the scrape before."""
        service = self._service
        self._by_stream = {name: kept for name, kept in self._by_stream.items() if name in service.pipelines}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS), service.pipelines_lock:
                most = service.settings.limits.max_flagged_series
                pipelines = service.pipelines.items()
                self._by_stream = {name: list(_stream_measures(each, most)) for name, each in pipelines}
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for name, about, value, labels in self._measures():
            full_name = f"sentinel_{name}"
            if name not in families:
                kind = "counter" if name.endswith("_total") else "gauge"
                families[name] = Metric(full_name.removesuffix("_total"), about, kind)
            families[name].add_sample(full_name, dict(labels), float(value))
        return iter(families.values())

    def _measures(self) -> Iterator[Measure]:
        service = self._service
        yield Measure("build_info", "The release that is running.", 1, {"version": VERSION})
        yield Measure("ready", "Whether /-/ready answers 200.", not service.problems())
        yield from service.measures()
        for stream, measures in self._by_stream.items():
            for measure in measures:
                yield measure._replace(labels={"stream": stream, **measure.labels})


def _stream_measures(pipeline: Pipeline, most_flagged: int) -> Iterator[Measure]:
    yield from _message_measures(pipeline)
    yield from _engine_measures(pipeline)
    yield from _flagged_measures(pipeline, most_flagged)
    yield from pipeline.decoder.measures()
    yield from pipeline.engine.judge.refusals.measures(*pipeline.clocks_ns)
    yield from pipeline.engine.judge.episodes.measures()
    yield from pipeline.engine.judge.measures()


def _message_measures(pipeline: Pipeline) -> Iterator[Measure]:
    yield Measure("messages_total", "Messages taken in, whatever became of them.", pipeline.messages)
    about = "When the last message arrived, or 0 if none has."
    yield Measure("last_message_timestamp_seconds", about, pipeline.last_message_ns / SECOND_NS)
    # Each reason starts at 0, because increase() cannot see a series appear.
    for reason in sorted({*reasons.REFUSALS, TOO_FAST, *pipeline.refused}):
        about = "Messages that were malformed or past a limit."
        yield Measure("messages_refused_total", about, pipeline.refused[reason], {"reason": reason})
    for reason in sorted({*reasons.IGNORED, *pipeline.ignored}):
        about = "Sound messages that held nothing new to judge."
        yield Measure("messages_ignored_total", about, pipeline.ignored[reason], {"reason": reason})


def _engine_measures(pipeline: Pipeline) -> Iterator[Measure]:
    engine, judge = pipeline.engine, pipeline.engine.judge
    for verdict in Verdict:
        labels = {"verdict": VERDICT_NAMES[verdict]}
        yield Measure("records_total", "Records judged.", engine.verdicts[verdict].sum(), labels)
    for code, reason in zip(*np.nonzero(engine.verdicts), strict=True):
        labels = {"verdict": VERDICT_NAMES[code], "reason": engine.reasons[reason]}
        yield Measure("verdicts_total", "Records judged, by reason.", engine.verdicts[code, reason], labels)
    for kind in sorted({"source", *engine.events}):
        yield Measure(
            "events_total", "Transitions of sources and fleets.", engine.events[kind], {"kind": kind}
        )
    for fleet, table in judge.tables.items():
        for state, count in state_counts(table).items():
            yield Measure("sources", "Sources in each state.", count, {"fleet": fleet, "state": state})
    yield Measure("source_rows", "Rows in use, one for each source in each fleet.", judge.quota.used)
    yield Measure("source_rows_limit", "The setting max_sources.", judge.quota.limit)
    about = "Records not judged because the source tables were full."
    yield Measure("source_rows_refused_total", about, engine.verdicts[:, TOO_MANY_SOURCES].sum())


def _flagged_measures(pipeline: Pipeline, room: int) -> Iterator[Measure]:
    """The worst states come first under the cap, and within a state the sources flagged longest."""
    engine = pipeline.engine
    omitted = 0
    for _, fleet, table, flagged in places({pipeline.name: engine}, _FLAGGED, None, None):
        rows = flagged[table.trust["muted_until_ns"][flagged] <= max(engine.now_ns, 0)]
        shown = rows[np.argsort(table.trust["state_ns"][rows], kind="stable")[:room]]
        room, omitted = room - len(shown), omitted + len(rows) - len(shown)
        states, codes = table.trust["state"][shown].tolist(), table.trust["reason"][shown].tolist()
        for row, state, code in zip(shown.tolist(), states, codes, strict=True):
            reason = engine.reasons[SILENT if state == State.SILENT else code]
            labels = {
                "fleet": fleet,
                "source": table.names[row],
                "state": STATE_NAMES[state],
                "reason": reason,
            }
            yield Measure("source_flagged", "A source that is suspect, quarantined or silent.", 1, labels)
    yield Measure("flagged_series_omitted", "Flagged sources beyond limits.max_flagged_series.", omitted)
