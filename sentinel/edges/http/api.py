"""The read-only JSON API."""

import asyncio

from aiohttp import web

from sentinel.edges.pipeline.publications import to_json
from sentinel.edges.service import Service
from sentinel.edges.views import WORST_FIRST, Place, places, source_view, status_view
from sentinel.records import STATE_NAMES

SERVICE: web.AppKey[Service] = web.AppKey("service")
routes = web.RouteTableDef()

_DEFAULT_LIMIT = 1000
# Sources explained between two turns of the event loop, so that a long list holds up no message.
_SOURCES_A_TURN = 100


def bad_request(message: str) -> web.HTTPBadRequest:
    return web.HTTPBadRequest(text=to_json({"error": message}).decode(), content_type="application/json")


def whole_number(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name, str(default))
    if not (text.isdecimal() and len(text) < 19):
        raise bad_request(f"{name} must be a whole number, such as {default}")
    return int(text)


@routes.get("/api/v1/status")
async def status(request: web.Request) -> web.Response:
    return web.Response(body=to_json(status_view(request.app[SERVICE])), content_type="application/json")


@routes.get("/api/v1/sources")
async def sources(request: web.Request) -> web.StreamResponse:
    """A row for each source in each of its fleets, the worst states first."""
    service, query = request.app[SERVICE], request.query
    limit, offset = whole_number(request, "limit", _DEFAULT_LIMIT), whole_number(request, "offset", 0)
    wanted = query["state"].split(",") if "state" in query else STATE_NAMES
    if not set(wanted) <= set(STATE_NAMES):
        raise bad_request(f"state must be among {', '.join(STATE_NAMES)}")
    states = [state for state in WORST_FIRST if STATE_NAMES[state] in wanted]
    pipelines = [each for name, each in service.pipelines.items() if query.get("stream", name) == name]
    page: list[Place] = []
    total = 0
    for stream, fleet, table, rows in places(pipelines, states, query.get("fleet"), query.get("source")):
        chosen = rows[max(offset - total, 0) :][: limit - len(page)]
        page += [Place(stream, fleet, table.names[row]) for row in chosen.tolist()]
        total += len(rows)

    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    await response.prepare(request)
    try:
        await response.write(b'{"total":%d,"limit":%d,"offset":%d,"sources":[' % (total, limit, offset))
        comma = b""
        for start in range(0, len(page), _SOURCES_A_TURN):
            views = (source_view(service, place) for place in page[start : start + _SOURCES_A_TURN])
            if text := b",".join(to_json(view) for view in views if view):
                await response.write(comma + text)
                comma = b","
            await asyncio.sleep(0)
        await response.write_eof(b"]}")
    except ConnectionError:
        pass
    return response
