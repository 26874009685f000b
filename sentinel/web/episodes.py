"""The API's episodes and findings.

A large fleet may have an episode for every source. So they are chosen and sorted in a thread, and only those
of the page that is asked for are revised and formatted.
"""

import asyncio
import heapq
from collections import Counter
from collections.abc import Mapping
from typing import Any

from aiohttp import web

from sentinel.core.dates import iso_time
from sentinel.core.engine import Engine
from sentinel.core.episode_views import devices_by_urgency, finding_counts, finding_view
from sentinel.core.episodes import episode_view, findings_of, kept_episodes, revised
from sentinel.records import Episode
from sentinel.web.api import SERVICE, as_json, engines_asked, true_or_false, whole_number

_DEFAULT_LIMIT, _MOST_LIMIT = 100, 1000

routes = web.RouteTableDef()

_ByStream = Mapping[str, list[Episode]]


def _page(request: web.Request) -> dict[str, int]:
    limit = min(whole_number(request, "limit", _DEFAULT_LIMIT), _MOST_LIMIT)
    return {"limit": limit, "offset": whole_number(request, "offset", 0)}


async def _matching(request: web.Request) -> tuple[dict[str, Engine], _ByStream]:
    lasts = true_or_false(request, "open")
    names = {name: request.query[name] for name in ("source", "device", "fleet") if name in request.query}
    async with request.app[SERVICE].pipelines_lock:
        engines = engines_asked(request)
        kept = {stream: kept_episodes(engine) for stream, engine in engines.items()}

    def chosen(episodes: list[Episode]) -> list[Episode]:
        for field, name in names.items():
            episodes = [each for each in episodes if getattr(each, field) == name]
        return episodes if lasts is None else [each for each in episodes if (each.end_ns is None) == lasts]

    return engines, await asyncio.to_thread(lambda: {stream: chosen(own) for stream, own in kept.items()})


def _newest(found: _ByStream, limit: int, offset: int) -> list[tuple[str, Episode]]:
    # The names and the time of detection settle ties, so that pages neither repeat nor skip one.
    keyed = (
        (-each.start_ns, stream, each[:4], each.detected_ns, at)
        for stream, own in found.items()
        for at, each in enumerate(own)
    )
    return [
        (stream, found[stream][at]) for _, stream, *_, at in heapq.nsmallest(offset + limit, keyed)[offset:]
    ]


@routes.get("/api/v1/episodes")
async def episodes(request: web.Request) -> web.Response:
    """Faults and silences, the newest first."""
    page = _page(request)
    engines, found = await _matching(request)
    newest = await asyncio.to_thread(_newest, found, **page)
    async with request.app[SERVICE].pipelines_lock:
        shown = [(stream, revised(engines[stream], each)) for stream, each in newest]
    # To revise an episode may move its start.
    shown.sort(key=lambda pair: -pair[1].start_ns)
    views = [{"stream": stream, **episode_view(each)} for stream, each in shown]
    return as_json({"total": sum(map(len, found.values())), **page, "episodes": views})


def _most_urgent(
    found: _ByStream, nows_ns: Mapping[str, int], limit: int, offset: int
) -> tuple[Counter[str], dict[tuple[str, str], list[Episode]]]:
    """The counts of all findings, and the episodes of one page's by stream and device."""
    counts = Counter(finding_counts([]))
    keyed = []
    for stream, own in found.items():
        counts.update(finding_counts(own))
        # Streams take turns, so that a thousand fake raters hide no sensor.
        ranked = enumerate(devices_by_urgency(own, nows_ns[stream]))
        keyed += [(over, place, stream, device) for place, (over, device) in ranked]
    chosen: dict[tuple[str, str], list[Episode]] = {key[2:]: [] for key in sorted(keyed)[offset:][:limit]}
    for stream, own in found.items():
        for each in own:
            if (stream, each.device) in chosen:
                chosen[stream, each.device].append(each)
    return counts, chosen


@routes.get("/api/v1/findings")
async def findings(request: web.Request) -> web.Response:
    """One for each device that had a fault or has stopped reporting. Those that last come first."""
    page = _page(request)
    engines, found = await _matching(request)
    nows_ns = {stream: engine.now_ns for stream, engine in engines.items()}
    counts, chosen = await asyncio.to_thread(_most_urgent, found, nows_ns, **page)
    views: list[dict[str, Any]] = []
    for (stream, _), own in chosen.items():
        engine, now_ns = engines[stream], nows_ns[stream]
        async with request.app[SERVICE].pipelines_lock:
            (finding,) = findings_of([revised(engine, each) for each in own], now_ns)
        place = {"stream": stream, "kind": engine.settings.kind, "now": iso_time(now_ns)}
        views.append(place | finding_view(finding, now_ns))
        await asyncio.sleep(0)
    return as_json({**counts, **page, "findings": views})
