"""`--report`: what the status page would show after the last record, as one file of bounded size."""

from collections import Counter, defaultdict, deque
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from sentinel.core.dates import iso_time, iso_times
from sentinel.core.engine import Engine
from sentinel.core.episode_views import MOST_EPISODES, episodes_view, finding_counts, finding_view
from sentinel.core.health import devices_by_health
from sentinel.core.selection import in_order, ranked
from sentinel.core.views import Place, attacked_items, engine_view, fleet_detail, group_names, source_detail
from sentinel.pipeline.publications import to_json
from sentinel.records import VERDICT_NAMES, Batch, Episode, Judged, Rows, Verdict
from sentinel.replay.findings import Findings
from sentinel.storage.history.notes import event_note, is_news
from sentinel.storage.history.points import POINT, as_columns, joined, thinned_evenly
from sentinel.tables.opening import STANDARD_STREAM
from sentinel.tables.problems import harmless
from sentinel.telemetry.version import VERSION
from sentinel.web.page import report_page

# The worst sources are listed, and the worst of those have a chart. The charts share points and episodes.
MOST_LISTED, MOST_CHARTED = 2000, 300
_CHART_POINTS, _MOST_POINTS_A_CHART = 90_000, 2000
_MOST_FLEETS = 200
_CHART_EPISODES = 9000
# Until the end nobody knows which sources will be worst, so all are kept, thinned to share this many.
_KEPT_POINTS = 1_000_000
_NOTES_EACH, _MOST_NOTED = 100, 50_000
# Only a bad reading has an estimate in its place.
_POINT = np.dtype([*POINT.descr, ("corrected", "<f4")])


class Report:
    """An observer of the judging, and then of the revised records."""

    def __init__(self, path: Path, engine: Engine, findings: Findings) -> None:
        # The folders are the sender's own business.
        self._title = "standard input" if path == STANDARD_STREAM else harmless(path.name, 200)
        self._engine, self._findings = engine, findings
        self._parts: list[Rows] = [np.zeros(0, _POINT)]
        self._notes: defaultdict[tuple[str, str | None], deque[dict[str, Any]]] = defaultdict(
            lambda: deque(maxlen=_NOTES_EACH)
        )
        self._note_counts: Counter[tuple[str, str | None]] = Counter()

    def add_points(self, rows: Rows) -> None:
        points = np.zeros(len(rows), _POINT)
        points["series"], points["time_ns"], points["count"] = rows["series"], rows["time_ns"], 1
        if self._engine.settings.kind == "items":
            missed = rows["comparison"]["missed"]
            points["bad"], kept = missed == 1, ~np.isnan(missed)
            expected: Any = np.nan
        else:
            points["bad"], expected = rows["verdict"] == Verdict.BAD, rows["predicted"]
            kept = ~np.isnan(rows["value"]) | (points["bad"] > 0)
        # A liar may send what no float32 holds.
        with np.errstate(over="ignore"):
            points["value"] = points["low"] = points["high"] = rows["value"]
            points["expected"], points["tolerance"] = expected, rows["tolerance"]
            mended = (self._engine.settings.kind == "readings") & (points["bad"] > 0)
            points["corrected"] = np.where(mended, rows["corrected"], np.nan)
        points, most = points[kept], max(_KEPT_POINTS // len(self._findings.series), 4)
        self._parts.append(thinned_evenly(points, most) if len(points) > most else points)

    def __call__(self, batch: Batch, judged: Judged) -> None:
        for event in filter(is_news, judged.events):
            key = (event.fleet, event.source)
            if event.source is None or key in self._notes or len(self._notes) < _MOST_NOTED:
                self._notes[key].appendleft(event_note(event).fields)
                self._note_counts[key] += 1

    def write(self, out: IO[bytes], *, timed: bool, unreadable: int) -> None:
        engine, findings = self._engine, self._findings
        stream = engine_view(engine)
        stream["fleets"] = sorted(stream["fleets"], key=lambda each: -each["states"]["quarantined"])[
            :_MOST_FLEETS
        ]
        # The engine counts over all runs with one state, and without hindsight.
        stream["verdicts"] = dict(zip(VERDICT_NAMES, findings.verdicts.tolist(), strict=True))
        status = {"version": VERSION, "ready": True, "problems": [], "streams": [stream]}
        first_ns = findings.first_ns
        data = {
            "title": self._title,
            "timed": timed,
            "first_ms": None if first_ns is None else first_ns // 1_000_000,
            "unreadable": unreadable,
            "findings": self._findings_view(),
            "health": self._health_view(),
            "status": status,
            "fleets": [
                (fleet_detail(status, None, name) or {}) | self._events(name, None)
                for name in (fleet["fleet"] for fleet in stream["fleets"])
            ],
            "sources": self._sources(),
            "items": attacked_items(engine),
            "groups": group_names(engine, MOST_LISTED),
        }
        out.write(report_page(to_json(data)).html.encode())

    def _findings_view(self) -> dict[str, Any]:
        findings, settings = self._findings, self._engine.settings
        place = {"stream": settings.key, "kind": settings.kind, "now": iso_time(findings.last_ns)}
        # Each source that a finding names must be among those listed.
        sizes = accumulate(len(each.episodes) for each in findings.by_device)
        shown = findings.by_device[: max(sum(size <= MOST_LISTED for size in sizes), 1)]
        return {
            **finding_counts(findings.episodes),
            "devices": len(
                {each.device for each in findings.series} | {each.device for each in findings.episodes}
            ),
            "findings": [place | finding_view(each, findings.last_ns) for each in shown],
        }

    def _health_view(self) -> dict[str, Any]:
        findings = self._findings
        rows = islice(chain.from_iterable(devices_by_health(findings.health)), MOST_LISTED)
        since, until = iso_times(findings.period) if findings.health else (None, None)
        return {
            "since": since,
            "until": until,
            "total": len(findings.health),
            "rows": [{"stream": self._engine.settings.key, **row._asdict()} for row in rows],
        }

    def _places(self) -> list[Place]:
        """The findings come first, as in the summary. Their sources may have expired since."""
        stream = self._engine.settings.key
        found = dict.fromkeys(key for finding in self._findings.by_device for key in finding.episodes)
        others = (
            (fleet, table.names[row])
            for _, fleet, table, rows in ranked({stream: self._engine})
            for row in in_order(table, rows).tolist()
            if (fleet, table.names[row]) not in found
        )
        return [Place(stream, *key) for key in islice(chain(found, others), MOST_LISTED)]

    def _detail(self, place: Place, points: Rows) -> dict[str, Any]:
        table = self._engine.judge.tables.get(place.fleet)
        if table and place.source in table.rows:
            return source_detail(self._engine, place)
        seen = (
            [iso_time(int(time_ns)) for time_ns in points["time_ns"][[0, -1]]] if len(points) else [None] * 2
        )
        return {
            **place._asdict(),
            "expired": True,
            "kind": self._engine.settings.kind,
            "now": iso_time(self._findings.last_ns),
            "state": "silent",
            "checked": False,
            "unchecked": "silent",
            "summary": "stopped reporting, and was forgotten",
            "records": int(points["count"].sum()),
            "first_seen": seen[0],
            "last_seen": seen[1],
            "other_fleets": [],
        }

    def _sources(self) -> list[dict[str, Any]]:
        findings, places, points = self._findings, self._places(), joined(self._parts)
        series = np.ascontiguousarray(points["series"])
        numbers = {each[:2]: number for number, each in enumerate(findings.series)}
        episodes: defaultdict[tuple[str, str], list[Episode]] = defaultdict(list)
        for episode in findings.episodes:
            episodes[episode.fleet, episode.source].append(episode)
        charted = max(min(len(places), MOST_CHARTED), 1)
        most = min(_CHART_POINTS // charted, _MOST_POINTS_A_CHART)
        views = []
        for rank, place in enumerate(places):
            number = np.uint64(numbers.get(place[1:], len(numbers)))
            own = points[series.searchsorted(number) : series.searchsorted(number, "right")]
            view = self._detail(place, own) | self._events(place.fleet, place.source)
            most_episodes = min(_CHART_EPISODES // charted, MOST_EPISODES) if rank < MOST_CHARTED else 0
            view |= episodes_view(episodes[place[1:]], findings.last_ns, most_episodes)
            if rank < MOST_CHARTED:
                view["points"] = as_columns(own if len(own) <= most else thinned_evenly(own, most))
                if np.isnan(own["corrected"]).all():
                    del view["points"]["corrected"]
            else:
                view |= {"points": None, "peers_now": [], "events": view["events"][:4]}
            views.append(view)
        return views

    def _events(self, fleet: str, source: str | None) -> dict[str, Any]:
        key = (fleet, source)
        return {"events": list(self._notes.get(key, ())), "event_count": self._note_counts[key]}
