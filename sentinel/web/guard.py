"""Who may ask for what.

                      on loopback     beyond it
    health            anyone          anyone
    metrics           local callers   anyone
    the page, reads   local callers   the token
    actions           the token       the token

A local caller names this machine as its `Host`. A web page that has pointed its own name at 127.0.0.1
cannot, and a proxy that says it is one does not count. The token travels in a header and never in a
cookie, so no browser adds it for another page. Whatever another page asks for is refused, token or not.
"""

import ipaddress
import secrets
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from sentinel.pipeline.publications import to_json

_HEALTH = ("/-/healthy", "/-/ready")
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="Sentinel"'}
_EVERY_RESPONSE = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def refusal(kind: type[web.HTTPException], message: str, **options: Any) -> web.HTTPException:
    return kind(text=to_json({"error": message}).decode(), content_type="application/json", **options)


def is_loopback(host: str) -> bool:
    """
    >>> [is_loopback(host) for host in ("localhost", "::1", "127.0.0.2", "0.0.0.0", "localhost.example")]
    [True, True, True, False, False]
    """
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_local(request: web.Request) -> bool:
    host = request.headers.get("Host", "localhost")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return is_loopback(name) and not any(header in request.headers for header in _PROXY_HEADERS)


def _is_from_another_page(request: web.Request) -> bool:
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site is not None:
        return site not in ("same-origin", "none")
    # Browsers leave that header out over plain HTTP to another machine.
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")


def guard(token: str, on_loopback: bool) -> Middleware:
    def has_token(request: web.Request) -> bool:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and given.isascii() and secrets.compare_digest(given.strip(), token)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        reading = request.method in ("GET", "HEAD")
        if reading and request.path in _HEALTH:
            return await handler(request)
        allowed = has_token(request) or (reading and on_loopback and _is_local(request))
        if reading and request.path == "/":
            # Anyone may link to the page, which holds no data. To a stranger it is the form for the token.
            response = await handler(request)
            if not allowed:
                response.set_status(401)
                response.headers.update(_CHALLENGE)
            return response
        if _is_from_another_page(request):
            raise refusal(web.HTTPForbidden, "another web page may not use this API")
        if not (allowed or (reading and request.path == "/metrics" and not on_loopback)):
            message = "this needs the token that `sentinel token` prints, as Authorization: Bearer TOKEN"
            raise refusal(web.HTTPUnauthorized, message, headers=_CHALLENGE)
        return await handler(request)

    return check


async def add_safety_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _EVERY_RESPONSE.items():
        response.headers.setdefault(name, value)
