"""The one endpoint that changes anything."""

import asyncio
import time
from functools import partial
from typing import Annotated, Literal

import msgspec
from aiohttp import web

from sentinel.core.views import Place
from sentinel.records import SECOND_NS, Action
from sentinel.storage.folder import DiskTrouble
from sentinel.web.api import HISTORY, SERVICE, as_json, no_such_source
from sentinel.web.guard import refusal
from sentinel.web.views import places_of, series_at, source_view

routes = web.RouteTableDef()

_LONGEST_MUTE_SECONDS = 366 * 86400


class Order(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    verb: Literal["mute", "quarantine", "release", "relearn", "forget"]
    source: str
    stream: str | None = None
    fleet: str | None = None
    # Of a mute, which 0 ends.
    seconds: Annotated[float, msgspec.Meta(ge=0, le=_LONGEST_MUTE_SECONDS)] | None = None


async def _read_order(request: web.Request) -> Order:
    try:
        order = msgspec.json.decode(await request.read(), type=Order)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        example = '{"verb": "mute", "source": "sensors/7", "seconds": 3600}'
        raise refusal(web.HTTPBadRequest, f"{error}; an example is {example}") from None
    if (order.verb == "mute") != (order.seconds is not None):
        raise refusal(web.HTTPBadRequest, "a mute needs seconds, and no other verb takes them")
    return order


@routes.post("/api/v1/actions")
async def act(request: web.Request) -> web.Response:
    """Answers once the order is journaled and carried out, with the source as it then is in each fleet."""
    service, history, order = request.app[SERVICE], request.app[HISTORY], await _read_order(request)
    async with service.pipelines_lock:
        places = places_of(service, order.source, order.stream, order.fleet)
        series = [series_at(service.pipelines[place.stream].engine, place) for place in places]
    # In a cluster, another worker may know the source.
    clustered = "cluster" in service.status()
    if not places and not clustered:
        raise no_such_source(service)
    now_ns = time.time_ns()
    # The engine's time may lag behind, so a mute that is to end does not end "now" but long ago.
    until_ns = now_ns + round(order.seconds * SECOND_NS) if order.seconds else 0
    action = Action(order.verb, order.source, now_ns, order.fleet, until_ns)
    try:
        await service.act(action, order.stream)
    except LookupError:
        raise no_such_source(service) from None
    except DiskTrouble as error:
        outcome = "not every owner has confirmed it" if clustered else "nothing was done"
        raise refusal(web.HTTPServiceUnavailable, f"{outcome}: {error}") from None
    erased = []
    async with service.pipelines_lock:
        views = [source_view(service, place) or _forgotten(place) for place in places]
        for place, number in zip(places, series, strict=True):
            if history and (pipeline := service.pipelines.get(place.stream)):
                if order.verb == "forget":
                    erased.append(partial(history.erase, *place, number, pipeline.engine.now_ns))
                else:
                    history.note(pipeline, action._replace(fleet=place.fleet))
    for erase in erased:
        await asyncio.to_thread(erase)
    return as_json({"verb": order.verb, "sources": views})


def _forgotten(place: Place) -> dict[str, str | None]:
    return {**place._asdict(), "state": None, "summary": "forgotten"}
