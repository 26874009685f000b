"""`--report`: what the status page would show after the last record, as one file of bounded size."""

from collections import defaultdict, deque
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from sentinel.core.engine import Engine
from sentinel.core.selection import in_order, ranked
from sentinel.core.views import Place, attacked_items, engine_view, fleet_detail, group_names, source_detail
from sentinel.pipeline.publications import to_json
from sentinel.records import Batch, Judged, Rows
from sentinel.replay.findings import Findings, worst_first
from sentinel.storage.history.notes import event_note, is_news
from sentinel.storage.history.points import NO_POINTS, as_columns, joined, points_of, thinned_evenly
from sentinel.tables.opening import STANDARD_STREAM
from sentinel.tables.problems import harmless
from sentinel.telemetry.version import VERSION
from sentinel.web.page import report_page
from sentinel.web.views import series_at

# The worst sources are listed, and the worst of those have a chart. The charts share the points.
MOST_LISTED, MOST_CHARTED = 2000, 300
_CHART_POINTS, _MOST_POINTS_A_CHART = 90_000, 2000
_MOST_FLEETS = 200
# Until the end nobody knows which sources will be worst, so all are kept, thinned to share this many.
_KEPT_POINTS = 1_000_000
_NOTES_EACH, _MOST_NOTED = 100, 50_000


class Report:
    """An observer of a replay."""

    def __init__(self, path: Path) -> None:
        # The folders are the sender's own business.
        self._title = "standard input" if path == STANDARD_STREAM else harmless(path.name, 200)
        self._findings = Findings()
        self._parts: list[Rows] = [NO_POINTS]
        self._unthinned = 0
        self._notes: defaultdict[tuple[str, str | None], deque[dict[str, Any]]] = defaultdict(
            lambda: deque(maxlen=_NOTES_EACH)
        )

    def __call__(self, batch: Batch, judged: Judged) -> None:
        self._findings(batch, judged)
        self._parts.append(points_of(batch, judged))
        self._unthinned += len(self._parts[-1])
        if self._unthinned > max(_KEPT_POINTS, len(self._parts[0])):
            points = joined(self._parts)
            most = max(_KEPT_POINTS // len(np.unique(points["series"])), 4)
            self._parts, self._unthinned = [thinned_evenly(points, most)], 0
        for event in filter(is_news, judged.events):
            key = (event.fleet, event.source)
            if event.source is None or key in self._notes or len(self._notes) < _MOST_NOTED:
                self._notes[key].appendleft(event_note(event).fields)

    def write(self, out: IO[bytes], engine: Engine, *, timed: bool, unreadable: int) -> None:
        stream = engine_view(engine)
        stream["fleets"] = sorted(stream["fleets"], key=lambda each: -each["states"]["quarantined"])[
            :_MOST_FLEETS
        ]
        status = {"version": VERSION, "ready": True, "problems": [], "streams": [stream]}
        first_ns = self._findings.first_ns
        data = {
            "title": self._title,
            "timed": timed,
            "first_ms": None if first_ns is None else first_ns // 1_000_000,
            "unreadable": unreadable,
            "offenders": len(self._findings.offenders),
            "status": status,
            "fleets": [
                {
                    **(fleet_detail(status, None, name) or {}),
                    "events": list(self._notes.get((name, None), ())),
                }
                for name in (fleet["fleet"] for fleet in stream["fleets"])
            ],
            "sources": self._sources(engine),
            "items": attacked_items(engine),
            "groups": group_names(engine, MOST_LISTED),
        }
        out.write(report_page(to_json(data)).html.encode())

    def _places(self, engine: Engine) -> list[Place]:
        """Whatever was ever quarantined comes first, as in the summary: a past fault is a finding too."""
        stream, tables, findings = engine.settings.key, engine.judge.tables, self._findings
        offenders = (
            Place(stream, fleet, source)
            for (fleet, source), _ in worst_first(findings.offenders, findings.last_ns)
            if fleet in tables and source in tables[fleet].rows
        )
        others = (
            Place(stream, fleet, table.names[row])
            for _, fleet, table, rows in ranked({stream: engine})
            for row in in_order(table, rows).tolist()
            if (fleet, table.names[row]) not in findings.offenders
        )
        return list(islice(chain(offenders, others), MOST_LISTED))

    def _sources(self, engine: Engine) -> list[dict[str, Any]]:
        places, points = self._places(engine), joined(self._parts)
        series = np.ascontiguousarray(points["series"])
        most = min(_CHART_POINTS // max(min(len(places), MOST_CHARTED), 1), _MOST_POINTS_A_CHART)
        views = []
        for rank, place in enumerate(places):
            offender = self._findings.offenders.get(place[1:])
            view: dict[str, Any] = source_detail(engine, place) | {
                "episodes": offender.episodes if offender else 0,
                "events": list(self._notes.get(place[1:], ())),
                "points": None,
            }
            if offender and not offender.current and (worst := offender.longest):
                view["past_fault"] = {
                    "summary": worst.summary,
                    "reason": worst.reason,
                    "since_ms": worst.since_ns // 1_000_000,
                    "until_ms": (worst.until_ns or 0) // 1_000_000,
                }
            if rank < MOST_CHARTED:
                number = np.uint64(series_at(engine, place))
                own = points[series.searchsorted(number) : series.searchsorted(number, "right")]
                view["points"] = as_columns(own if len(own) <= most else thinned_evenly(own, most))
            else:
                view |= {"peers_now": [], "events": view["events"][:4]}
            views.append(view)
        return views
