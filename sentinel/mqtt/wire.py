"""A stream of bytes to the broker: TCP or TLS, bare or in a websocket."""

import asyncio
import socket
import ssl
import time
from collections.abc import Callable
from typing import cast

from sentinel.config.service import Address
from sentinel.mqtt.websocket import NoWebsocket, Websocket

# All that is read at once is handled before the loop goes on: about a thousand readings.
_READ_BYTES = 1 << 16
_DIAL_SECONDS, _HANDSHAKE_SECONDS = 5, 10
# A read that fills the buffer shows that more waits, unless no other follows within this time.
_BACKLOG_SECONDS = 0.1


class Wire(asyncio.BufferedProtocol):
    def __init__(
        self, address: Address, on_data: Callable[[bytes], None], on_end: Callable[[], None]
    ) -> None:
        self._address = address
        self._on_data, self._on_end = on_data, on_end
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._websocket: Websocket | None = None
        self._settled = asyncio.Event()
        self._transport: asyncio.Transport | None = None
        self._backlog_until = 0.0
        self._tls_error: ssl.SSLError | None = None

    @property
    def has_backlog(self) -> bool:
        return time.monotonic() < self._backlog_until

    async def open(self, tls: ssl.SSLContext | None) -> None:
        """Raises `OSError`, or `UnicodeError` for a host name that cannot be looked up."""
        host, port = self._address.host, self._address.port
        # For a name with several addresses, asyncio's own dialling gives an error that tells no cause.
        plain = await asyncio.to_thread(socket.create_connection, (host, port), _DIAL_SECONDS)
        async with asyncio.timeout(_HANDSHAKE_SECONDS):
            await asyncio.get_running_loop().create_connection(
                lambda: self, sock=plain, ssl=tls, server_hostname=host if tls else None
            )
            if self._address.websockets:
                self._websocket = Websocket(self._address)
                self.write(b"")
                await self._settled.wait()
                if not self._websocket.is_open:
                    raise self._tls_error or NoWebsocket

    def write(self, data: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(self._websocket.wrap(data) if self._websocket else data)

    def pause(self, paused: bool) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.pause_reading() if paused else self._transport.resume_reading()

    def close(self) -> None:
        """What the system has taken is still sent. Nothing waits for a broker that has stalled."""
        if transport := self._transport:
            self._transport = None
            transport.abort()

    # What asyncio calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        data, websocket = bytes(self._buffer[:nbytes]), self._websocket
        self._backlog_until = time.monotonic() + _BACKLOG_SECONDS if nbytes == _READ_BYTES else 0.0
        if websocket is None:
            self._on_data(data)
            return
        if data := websocket.unwrap(data):
            self._on_data(data)
        self.write(b"")
        if websocket.has_ended:
            self.close()
        elif websocket.is_open:
            self._settled.set()

    def connection_lost(self, exc: Exception | None) -> None:
        # Under TLS 1.3, a broker refuses a client's certificate only after the handshake.
        self._tls_error = exc if isinstance(exc, ssl.SSLError) else None
        self._transport = None
        self._settled.set()
        self._on_end()
