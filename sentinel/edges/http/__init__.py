"""The HTTP server: health, readiness, metrics and the read-only API."""

import contextlib
import errno
from collections.abc import AsyncIterator

from aiohttp import web
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from sentinel.config.service import Settings
from sentinel.edges.http import api
from sentinel.edges.logs import log
from sentinel.edges.metrics import make_registry
from sentinel.edges.service import Service
from sentinel.edges.settings import SettingsError


def make_app(service: Service) -> web.Application:
    registry = make_registry(service)

    async def healthy(_: web.Request) -> web.Response:
        return web.Response(text="healthy\n")

    async def ready(_: web.Request) -> web.Response:
        problems = service.problems()
        return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ready"]) + "\n")

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app[api.SERVICE] = service
    app.add_routes([web.get("/-/healthy", healthy), web.get("/-/ready", ready), web.get("/metrics", metrics)])
    app.add_routes(api.routes)
    return app


@contextlib.asynccontextmanager
async def serving(app: web.Application, settings: Settings) -> AsyncIterator[None]:
    """Raises `SettingsError` if the address cannot be had."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *settings.listen_address).start()
        except OSError as error:
            cause = "another program has that port" if error.errno == errno.EADDRINUSE else error.strerror
            raise SettingsError(f"cannot listen on {settings.listen}: {cause}; change --listen") from None
        host, port = runner.addresses[0][:2]
        log.info("listening", url=f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        yield
    finally:
        await runner.cleanup()
