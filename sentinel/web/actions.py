"""The one endpoint that changes anything."""

import asyncio
import time
from datetime import datetime
from functools import partial
from typing import Annotated

import msgspec
from aiohttp import web

from sentinel.core.views import Place
from sentinel.pipeline.service import Service
from sentinel.records import SECOND_NS, STANDING_VERBS, Action, Verb
from sentinel.storage.folder import DiskTrouble
from sentinel.web.api import HISTORY, SERVICE, as_json, no_such_source
from sentinel.web.guard import refusal
from sentinel.web.views import places_of, series_at, source_view

routes = web.RouteTableDef()

_LONGEST_MUTE_SECONDS = 366 * 86400
_LONGEST_GROUP, _LAST_YEAR = 1024, 2200


class Order(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    verb: Verb
    source: str
    stream: str | None = None
    fleet: str | None = None
    # Of a mute, which 0 ends.
    seconds: Annotated[float, msgspec.Meta(ge=0, le=_LONGEST_MUTE_SECONDS)] | None = None
    # Of a standing order. See `Action`.
    undo: bool = False
    at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    group: Annotated[str, msgspec.Meta(min_length=1, max_length=_LONGEST_GROUP)] | None = None

    def mistake(self) -> str | None:
        if (self.verb == "mute") != (self.seconds is not None):
            return "a mute needs seconds, and no other verb takes them"
        if self.undo and self.verb not in STANDING_VERBS:
            return f"undo is for {', '.join(STANDING_VERBS)}"
        if self.at and (self.verb != "real" or not 1970 < self.at.year < _LAST_YEAR):
            return "only real takes at, which is a time within the fault"
        if (self.verb == "group" and not self.undo) != (self.group is not None):
            return "a move needs the name of its group, and no other order takes one"
        return None if (self.group or "").isprintable() else "a group's name must be printable"


async def _read_order(request: web.Request) -> Order:
    try:
        order = msgspec.json.decode(await request.read(), type=Order)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        example = '{"verb": "mute", "source": "sensors/7", "seconds": 3600}'
        raise refusal(web.HTTPBadRequest, f"{error}; an example is {example}") from None
    if mistake := order.mistake():
        raise refusal(web.HTTPBadRequest, mistake)
    return order


def _action_of(order: Order) -> Action:
    now_ns = time.time_ns()
    # The engine's time may lag behind, so a mute that is to end does not end "now" but long ago.
    until_ns = now_ns + round(order.seconds * SECOND_NS) if order.seconds else 0
    at_ns = round(order.at.timestamp() * 1000) * 1_000_000 if order.at else 0
    return Action(
        order.verb, order.source, now_ns, order.fleet, until_ns, order.undo, at_ns, order.group or ""
    )


def _check_known(service: Service, action: Action, stream: str | None) -> None:
    """In a cluster, another worker may know the source."""
    engines = [each.engine for name, each in service.pipelines.items() if stream in (None, name)]
    objections = [engine.objection(action) for engine in engines if engine.knows(action)]
    if not objections and "cluster" not in service.status():
        raise no_such_source(service)
    if objections and None not in objections:
        raise refusal(web.HTTPBadRequest, f"nothing was done: {objections[0]}")


@routes.post("/api/v1/actions")
async def act(request: web.Request) -> web.Response:
    """Answers once the order is journaled and carried out, with the source as it then is in each fleet."""
    service, history, order = request.app[SERVICE], request.app[HISTORY], await _read_order(request)
    action, clustered = _action_of(order), "cluster" in service.status()
    async with service.pipelines_lock:
        _check_known(service, action, order.stream)
        places = places_of(service, order.source, order.stream, order.fleet)
        series = [series_at(service.pipelines[place.stream].engine, place) for place in places]
    try:
        await service.act(action, order.stream)
    except LookupError:
        raise no_such_source(service) from None
    except DiskTrouble as error:
        outcome = "not every owner has confirmed it" if clustered else "nothing was done"
        raise refusal(web.HTTPServiceUnavailable, f"{outcome}: {error}") from None
    erased = []
    async with service.pipelines_lock:
        views = [source_view(service, place) or _gone(place, order.verb) for place in places]
        for place, number in zip(places, series, strict=True):
            if history and (pipeline := service.pipelines.get(place.stream)):
                if order.verb == "forget":
                    erased.append(partial(history.erase, *place, number, pipeline.engine.now_ns))
                else:
                    history.note(pipeline, action._replace(fleet=place.fleet))
    for erase in erased:
        await asyncio.to_thread(erase)
    return as_json({"verb": order.verb, "sources": views})


def _gone(place: Place, verb: str) -> dict[str, str | None]:
    return {**place._asdict(), "state": None, "summary": "forgotten" if verb == "forget" else "moved"}
