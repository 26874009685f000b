"""Accept HTTP connections under a limit, so that no client can use up the process's descriptors."""

import asyncio
import contextlib
import errno
import resource
import socket
import time
from collections.abc import AsyncIterator, Callable

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from sentinel.tasks import end_tasks
from sentinel.telemetry.logs import log

MOST_CONNECTIONS = 128
IDLE_SECONDS = 30.0
# Connections that wait in the kernel take no descriptor.
_BACKLOG = 2048
_QUIET_SECONDS = 600


class Listener:
    """At the limit, the connection that has gone longest without a whole request makes room."""

    def __init__(self) -> None:
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = MOST_CONNECTIONS if descriptors < 0 else min(MOST_CONNECTIONS, descriptors // 4)
        # Each in order of time: since when they have waited for a request, and those being answered.
        self._idle: dict[asyncio.Transport, float] = {}
        self._busy: dict[asyncio.Transport, None] = {}
        self._quiet_until = 0.0

    def middleware(self) -> Middleware:
        @web.middleware
        async def note_request(request: web.Request, handler: Handler) -> web.StreamResponse:
            transport = request.transport
            # A body that is still on its way may never come.
            if transport not in self._idle or not request.content.is_eof():
                return await handler(request)
            del self._idle[transport]
            self._busy[transport] = None
            try:
                return await handler(request)
            finally:
                self._busy.pop(transport, None)
                self._idle[transport] = time.monotonic()

        return note_request

    @contextlib.asynccontextmanager
    async def listening(
        self, protocol: Callable[[], asyncio.Protocol], host: str, port: int
    ) -> AsyncIterator[tuple[str, int]]:
        """Gives the first address that it is bound to. Raises `OSError` if it cannot be."""
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        with contextlib.ExitStack() as stack:
            servers, failures = [], []
            for family, address in dict.fromkeys((each[0], each[4]) for each in found):
                try:
                    server = socket.create_server(address, family=family, backlog=_BACKLOG)
                except OSError as error:
                    failures.append(error)
                else:
                    servers.append(stack.enter_context(server))
            # `localhost` names ::1 even where there is no IPv6.
            if fatal := [each for each in failures if not servers or each.errno == errno.EADDRINUSE]:
                raise fatal[0]
            jobs = [self._keep_closing_idle(), *(self._keep_accepting(each, protocol) for each in servers)]
            tasks = [asyncio.create_task(job) for job in jobs]
            try:
                yield servers[0].getsockname()[:2]
            finally:
                await end_tasks(tasks)

    async def _keep_accepting(self, server: socket.socket, protocol: Callable[[], asyncio.Protocol]) -> None:
        loop = asyncio.get_running_loop()
        server.setblocking(False)
        while True:
            try:
                client, _ = await loop.sock_accept(server)
                self._make_room()
                transport, _ = await loop.connect_accepted_socket(protocol, client)
            except OSError as error:
                self._warn(f"cannot accept a connection: {error.strerror}")
                await asyncio.sleep(0.1)
            else:
                self._idle[transport] = time.monotonic()

    async def _keep_closing_idle(self) -> None:
        while True:
            await asyncio.sleep(IDLE_SECONDS / 10)
            for transport, since in list(self._idle.items()):
                if time.monotonic() - since > IDLE_SECONDS:
                    del self._idle[transport]
                    transport.abort()

    def _make_room(self) -> None:
        if len(self._idle) + len(self._busy) < self._most:
            return
        # One that is closing keeps its descriptor until the client has read all that it was sent.
        self._idle = {
            transport: since
            for transport, since in self._idle.items()
            if not transport.is_closing() or transport.get_write_buffer_size()
        }
        if len(self._idle) + len(self._busy) >= self._most:
            self._warn(f"{self._most} connections are open, so the longest idle are being closed")
            among = self._idle or self._busy
            oldest = next(iter(among))
            del among[oldest]
            oldest.abort()

    def _warn(self, cause: str) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            log.warning("http_overloaded", cause=cause, fix="find the client that holds them open")
