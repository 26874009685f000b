"""The JSON API's reads."""

import asyncio
import time
from typing import Any

from aiohttp import web

from sentinel.core.engine import Engine
from sentinel.core.episode_views import episodes_view
from sentinel.core.episodes import episodes_of, real_spans
from sentinel.core.selection import WORST_FIRST, Wanted, found_items, in_order, ranked
from sentinel.core.views import Place, fleet_detail, item_view, order_views, source_detail
from sentinel.pipeline.publications import to_json
from sentinel.pipeline.service import Service
from sentinel.records import STATE_NAMES
from sentinel.storage.history import NO_HISTORY, History
from sentinel.web.guard import refusal
from sentinel.web.views import brief, places_of, series_at, source_view, status_view

_DEFAULT_LIMIT = 1000
_DEFAULT_ITEMS, _MOST_ITEMS = 20, 200
# Sources explained between two turns of the event loop, so that a long list holds up no message.
_SOURCES_A_TURN = 100
# A status that took longer than the first to make is served again, so as to take this share of the time.
_COSTLY_SECONDS, _STATUS_SHARE = 0.1, 0.05


class Status:
    """With thousands of fleets the status is costly, and open pages must not crowd out the judging."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._view: dict[str, Any] = {}
        self._good_until = 0.0

    async def view(self) -> dict[str, Any]:
        async with self._service.pipelines_lock:
            if time.monotonic() >= self._good_until:
                started = time.thread_time()
                self._view = status_view(self._service)
                if (cost := time.thread_time() - started) > _COSTLY_SECONDS:
                    self._good_until = time.monotonic() + cost / _STATUS_SHARE
        return self._view


SERVICE: web.AppKey[Service] = web.AppKey("service")
HISTORY: web.AppKey[History | None] = web.AppKey("history")
STATUS: web.AppKey[Status] = web.AppKey("status")
routes = web.RouteTableDef()


def as_json(view: object) -> web.Response:
    return web.Response(body=to_json(view), content_type="application/json")


def no_such_source(service: Service) -> web.HTTPException:
    if not service.pipelines and (problems := service.problems()):
        return refusal(web.HTTPServiceUnavailable, f"the daemon is not ready: {problems[0]}")
    return refusal(web.HTTPNotFound, "no such source is known")


def whole_number(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name, str(default))
    if not (text.isdecimal() and len(text) < 19):
        raise refusal(web.HTTPBadRequest, f"{name} must be a whole number, such as {default}")
    return int(text)


def true_or_false(request: web.Request, name: str) -> bool | None:
    if request.query.get(name) not in (None, "true", "false"):
        raise refusal(web.HTTPBadRequest, f"{name} must be true or false")
    return request.query[name] == "true" if name in request.query else None


def _required(request: web.Request, name: str) -> str:
    if name not in request.query:
        raise refusal(web.HTTPBadRequest, f"name the {name}, as in ?{name}=NAME")
    return request.query[name]


def engines_asked(request: web.Request) -> dict[str, Engine]:
    pipelines = request.app[SERVICE].pipelines.items()
    return {name: each.engine for name, each in pipelines if request.query.get("stream", name) == name}


def _wanted(request: web.Request) -> Wanted:
    query = request.query
    names = query["state"].split(",") if "state" in query else STATE_NAMES
    if not set(names) <= set(STATE_NAMES):
        raise refusal(web.HTTPBadRequest, f"state must be among {', '.join(STATE_NAMES)}")
    return Wanted(
        states=tuple(state for state in WORST_FIRST if STATE_NAMES[state] in names),
        fleet=query.get("fleet"),
        source=query.get("source"),
        search=query.get("q"),
        checked=true_or_false(request, "checked"),
        group=query.get("group"),
    )


@routes.get("/api/v1/status")
async def status(request: web.Request) -> web.Response:
    view = await request.app[STATUS].view()
    return as_json(brief(view) if "brief" in request.query else view)


@routes.get("/api/v1/fleet")
async def fleet(request: web.Request) -> web.Response:
    name, history = _required(request, "fleet"), request.app[HISTORY]
    view = fleet_detail(await request.app[STATUS].view(), request.query.get("stream"), name)
    if view is None:
        raise refusal(web.HTTPNotFound, "no such fleet is known")
    past = await asyncio.to_thread(history.read, view["stream"], name, None, None) if history else NO_HISTORY
    return as_json({**view, "events": past["events"], "event_count": past["event_count"]})


@routes.get("/api/v1/source")
async def source(request: web.Request) -> web.Response:
    """One source in one fleet, with its history. Unless a fleet is named, that in which it is worst off."""
    service, history, query = request.app[SERVICE], request.app[HISTORY], request.query
    name = _required(request, "source")
    async with service.pipelines_lock:
        places = places_of(service, name, query.get("stream"), query.get("fleet"))
        if not places:
            raise no_such_source(service)
        place = places[0]
        engine = service.pipelines[place.stream].engine
        view, series = source_detail(engine, place), series_at(engine, place)
        episodes = episodes_of(engine, place.fleet, place.source)
        orders = [each for each in order_views(engine, name) if each["fleet"] == place.fleet]
        view |= episodes_view(episodes, engine.now_ns) | {"orders": orders}
    past = (
        await asyncio.to_thread(history.read, *place, series, real_spans(episodes)) if history else NO_HISTORY
    )
    return as_json({**view, **past})


@routes.get("/api/v1/orders")
async def standing_orders(request: web.Request) -> web.Response:
    async with request.app[SERVICE].pipelines_lock:
        views = [view for engine in engines_asked(request).values() for view in order_views(engine)]
    return as_json({"orders": views})


@routes.get("/api/v1/item")
async def item(request: web.Request) -> web.Response:
    """A rated item as it is now."""
    name = _required(request, "item")
    async with request.app[SERVICE].pipelines_lock:
        view = next(
            filter(None, (item_view(engine, name) for engine in engines_asked(request).values())), None
        )
    if view is None:
        raise refusal(web.HTTPNotFound, "no such item is known")
    return as_json(view)


@routes.get("/api/v1/items")
async def items(request: web.Request) -> web.Response:
    """The rated items that match a search, or else those that were ever attacked."""
    limit = min(whole_number(request, "limit", _DEFAULT_ITEMS), _MOST_ITEMS)
    offset, search = whole_number(request, "offset", 0), request.query.get("q")
    async with request.app[SERVICE].pipelines_lock:
        found = [
            (each, name) for each in engines_asked(request).values() for name in found_items(each, search)
        ]
        views = [item_view(*each) for each in found[offset:][:limit]]
    return as_json({"total": len(found), "limit": limit, "offset": offset, "items": views})


@routes.get("/api/v1/sources")
async def sources(request: web.Request) -> web.StreamResponse:
    """A row for each source in each of its fleets, the worst first."""
    service = request.app[SERVICE]
    limit, offset = whole_number(request, "limit", _DEFAULT_LIMIT), whole_number(request, "offset", 0)
    wanted = _wanted(request)
    async with service.pipelines_lock:
        page: list[Place] = []
        total = 0
        for stream, name, table, rows in ranked(engines_asked(request), wanted):
            if len(page) < limit and total + len(rows) > offset:
                chosen = in_order(table, rows)[max(offset - total, 0) :][: limit - len(page)]
                page += [Place(stream, name, table.names[row]) for row in chosen.tolist()]
            total += len(rows)

    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    await response.prepare(request)
    try:
        await response.write(b'{"total":%d,"limit":%d,"offset":%d,"sources":[' % (total, limit, offset))
        comma = b""
        for start in range(0, len(page), _SOURCES_A_TURN):
            async with service.pipelines_lock:
                views = [source_view(service, place) for place in page[start : start + _SOURCES_A_TURN]]
            if text := b",".join(to_json(view) for view in views if view):
                await response.write(comma + text)
                comma = b","
            await asyncio.sleep(0)
        await response.write_eof(b"]}")
    except ConnectionError:
        pass
    return response
