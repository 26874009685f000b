"""The HTTP server: health, readiness, metrics, the status page and its API."""

import asyncio
import contextlib
import errno
import logging
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from sentinel.config.mistakes import SettingsError
from sentinel.pipeline.service import Service
from sentinel.storage.history import History
from sentinel.telemetry.logs import log
from sentinel.telemetry.metrics import Metrics
from sentinel.web import actions, api, episodes, health
from sentinel.web.access import advertised, new_token, read_token, write_token
from sentinel.web.guard import add_safety_headers, guard, is_loopback
from sentinel.web.listener import Listener
from sentinel.web.page import live_page

_LARGEST_REQUEST_BYTES = 1 << 16
_REACHED_AT = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def make_app(service: Service, token: str, history: History | None = None) -> web.Application:
    collector = Metrics(service)
    document = live_page()

    async def healthy(_: web.Request) -> web.Response:
        if service.stuck:
            return web.Response(status=503, text="judging is stuck: restart, and report this as a bug\n")
        return web.Response(text="healthy\n")

    async def ready(_: web.Request) -> web.Response:
        problems = service.problems()
        return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ready"]) + "\n")

    async def metrics(_: web.Request) -> web.Response:
        body = await collector.scrape()
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def page(_: web.Request) -> web.Response:
        policy = {"Content-Security-Policy": f"{document.policy}; frame-ancestors 'none'"}
        return web.Response(text=document.html, content_type="text/html", headers=policy)

    check = guard(token, on_loopback=is_loopback(service.settings.listen_address[0]))
    app = web.Application(middlewares=[check], client_max_size=_LARGEST_REQUEST_BYTES)
    app[api.SERVICE], app[api.HISTORY], app[api.STATUS] = service, history, api.Status(service)
    app[health.ONE_AT_A_TIME] = asyncio.Lock()
    app.on_response_prepare.append(add_safety_headers)
    app.add_routes([web.get("/-/healthy", healthy), web.get("/-/ready", ready), web.get("/metrics", metrics)])
    app.add_routes([web.get("/", page), *api.routes, *episodes.routes, *health.routes, *actions.routes])
    return app


@contextlib.asynccontextmanager
async def serving(service: Service, folder: Path, history: History | None = None) -> AsyncIterator[None]:
    """Serve, and leave the token and the address in the folder. Raises `SettingsError` or `StateError`."""
    settings, stored = service.settings, read_token(folder)
    token = stored or new_token()
    app, listener = make_app(service, token, history), Listener()
    app.middlewares.insert(0, listener.middleware())
    logging.getLogger("aiohttp.server").addFilter(_is_own_fault)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    assert runner.server
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(runner.cleanup)
        try:
            host, port = await stack.enter_async_context(
                listener.listening(runner.server, *settings.listen_address)
            )
        except OSError as error:
            cause = "another program has that port" if error.errno == errno.EADDRINUSE else error.strerror
            raise SettingsError(f"cannot listen on {settings.listen}: {cause}; change --listen") from None
        log.info("listening", url=_url(host, port))
        try:
            if stored is None:
                write_token(folder, token)
            stack.enter_context(advertised(folder, _url(_REACHED_AT.get(host, host), port)))
        except OSError as error:
            # A full disk must not stop a daemon that is about to wait for room.
            log.error("commands_unavailable", cause=error.strerror, fix="free some space, and start again")
        yield


def _is_own_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each malformed or abandoned request, with its bytes and so its token."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError | ConnectionError)


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
