"""The API's health table, from episodes, history's counts and the judge's samples."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from aiohttp import web

from sentinel.core.dates import iso_time
from sentinel.core.engine import Engine
from sentinel.core.episodes import kept_episodes, real_spans, revised
from sentinel.core.health import LATEST_NS, Health, Names, Period, Tally, devices_by_health, health_rows
from sentinel.records import DAY_NS, Episode, Rows
from sentinel.stats.robust import row_medians
from sentinel.storage.history import History
from sentinel.storage.history.points import Counts, series_of
from sentinel.web.api import HISTORY, SERVICE, as_json, engines_asked, whole_number
from sentinel.web.guard import refusal
from sentinel.web.views import metric_of

_DEFAULT_LIMIT = 1000

# Each table reads all of history, and many at once would take every thread that the charts need.
ONE_AT_A_TIME: web.AppKey[asyncio.Lock] = web.AppKey("health")
routes = web.RouteTableDef()


class _Known(NamedTuple):
    """A copy of what the table needs of one engine. `first_ns` is when each source was first heard."""

    stream: str
    kind: str
    now_ns: int
    first_ns: dict[Names, int]
    metrics: dict[str, str]
    episodes: list[Episode]
    # By fleet: its sources' names by row, and their `Judge.distances`.
    distances: dict[str, tuple[list[str], Rows]]


def _known(stream: str, engine: Engine, fleet: str | None, asked: Period) -> _Known:
    first_ns: dict[Names, int] = {}
    distances = {}
    for name, table in engine.judge.tables.items():
        if fleet in (None, name):
            distances[name] = list(table.names), engine.judge.distances(name, *asked)
            times_ns = table.trust["first_ns"].tolist()
            first_ns |= {
                (name, source, table.device_of(row)): times_ns[row] for source, row in table.rows.items()
            }
    episodes = [
        each if each.is_silence else revised(engine, each)
        for each in kept_episodes(engine)
        if fleet in (None, each.fleet)
    ]
    fleets = {names[0] for names in first_ns} | {each.fleet for each in episodes}
    metrics = {name: metric_of(engine, name) for name in fleets}
    return _Known(stream, engine.settings.kind, engine.now_ns, first_ns, metrics, episodes, distances)


def _biases(known: _Known) -> dict[tuple[str, str], float]:
    biases: dict[tuple[str, str], float] = {}
    for fleet, (names, samples) in known.distances.items():
        pairs = zip(names, row_medians(samples).tolist(), strict=True)
        biases |= {(fleet, name): median for name, median in pairs if not math.isnan(median)}
    return biases


def _tallies(known: _Known, counts: dict[int, Counts], since_ns: int) -> Iterator[tuple[Names, Tally]]:
    """Of the sources that the engine has, and of those that have expired since the period began."""
    first_ns, biases = dict(known.first_ns), _biases(known)
    last_ns: dict[Names, int] = {}
    for each in known.episodes:
        if each[:3] in first_ns or (each.end_ns or 0) >= since_ns:
            first_ns[each[:3]] = min(first_ns.get(each[:3], LATEST_NS), each.start_ns)
            last_ns[each[:3]] = max(last_ns.get(each[:3], -LATEST_NS), each.start_ns)
    series = series_of([names[1] for names in first_ns], [known.metrics[names[0]] for names in first_ns])
    present = set(series[: len(known.first_ns)].tolist())
    for (names, from_ns), number in zip(first_ns.items(), series.tolist(), strict=True):
        if names not in known.first_ns and number in present:
            # It has moved to another fleet, and its history with it.
            continue
        own = counts.get(number, Counts(from_ns, 0, 0))
        until_ns = known.now_ns if names in known.first_ns else last_ns[names]
        yield names, Tally(min(from_ns, own.first_ns), until_ns, own.records, own.bad, biases.get(names[:2]))


def _table(
    known: _Known, asked: Period, history: History | None, days: float
) -> tuple[Period, list[list[Health]]]:
    """The period as far as history covers it, and each device's rows."""
    since_ns = max(asked.since_ns, known.now_ns - int(days * DAY_NS))
    real: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for each in known.episodes:
        if spans := real_spans([each]):
            real[int(series_of([each.source], [known.metrics[each.fleet]])[0])] += spans
    counts = history.counts(known.stream, since_ns, asked.until_ns, real) if history else {}
    tallies = dict(_tallies(known, counts, since_ns))
    first_ns = min((each.first_ns for each in tallies.values()), default=LATEST_NS)
    period = Period(max(since_ns, first_ns), min(asked.until_ns, known.now_ns))
    episodes = (each for each in known.episodes if each[:3] in tallies)
    rows = health_rows(tallies.items(), episodes, period, of_readings=known.kind == "readings")
    return period, devices_by_health(rows)


def _view(
    streams: list[_Known], asked: Period, history: History | None, days: float, limit: int, offset: int
) -> dict[str, Any]:
    periods, keyed = [], []
    for known in streams:
        # A labeller's history holds only labels that had a prediction, and no verdicts.
        counted = None if known.kind == "items" else history
        period, devices = _table(known, asked, counted, days)
        periods += [period] if devices else []
        more = {"stream": known.stream} | ({} if counted else {"records": None})
        # Streams take turns, so that a thousand raters hide no sensor.
        keyed += [(place, known.stream, more, own) for place, own in enumerate(devices)]
    rows = [(row, more) for *_, more, own in sorted(keyed) for row in own]
    return {
        "since": iso_time(min(each.since_ns for each in periods)) if periods else None,
        "until": iso_time(max(each.until_ns for each in periods)) if periods else None,
        "total": len(rows),
        "limit": limit,
        "offset": offset,
        "rows": [row._asdict() | more for row, more in rows[offset:][:limit]],
    }


def _asked_period(request: web.Request) -> Period:
    bounds = {}
    for end in request.query.keys() & {"since", "until"}:
        try:
            moment = datetime.fromisoformat(request.query[end])
        except ValueError:
            raise refusal(web.HTTPBadRequest, f"{end} must be a time, such as 2026-03-01T12:00Z") from None
        time_ns = round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000) * 1_000_000
        bounds[f"{end}_ns"] = min(max(time_ns, 1 - LATEST_NS), LATEST_NS - 1)
    period = Period(**bounds)
    if period.since_ns >= period.until_ns:
        raise refusal(web.HTTPBadRequest, "until must be later than since")
    return period


@routes.get("/api/v1/health")
async def health(request: web.Request) -> web.Response:
    """A row for each source in each of its fleets. The devices that did worst come first."""
    service, asked = request.app[SERVICE], _asked_period(request)
    limit, offset = whole_number(request, "limit", _DEFAULT_LIMIT), whole_number(request, "offset", 0)
    kept = service.settings.history
    history = request.app[HISTORY] if kept.max_megabytes else None
    async with request.app[ONE_AT_A_TIME]:
        async with service.pipelines_lock:
            engines = engines_asked(request).items()
            streams = [
                _known(name, each, request.query.get("fleet"), asked)
                for name, each in engines
                if each.verdicts.any()
            ]
        return as_json(await asyncio.to_thread(_view, streams, asked, history, kept.days, limit, offset))
