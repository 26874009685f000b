"""Publish messages in order, at a chosen speed."""

import asyncio
import logging
import math
import socket
import ssl
from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import aiomqtt

from sentinel_sim.model import SECOND_NS, SimulatorError
from sentinel_sim.payloads import Message

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
# Messages sent and not yet acknowledged. One connection keeps their order.
_IN_FLIGHT = 64
_PATIENCE_SECONDS = 30
_REFUSED_LOGIN = (134, 135)
# Every failure is raised as well as logged, and one line about it is enough.
_SILENCE = logging.Logger(__name__, logging.CRITICAL)


@dataclass(frozen=True, slots=True)
class Broker:
    """A user and password in the URL apply where none is given apart."""

    url: str = field(repr=False)
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    @property
    def address(self) -> str:
        """The host and port, with no secret."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    def client(self) -> aiomqtt.Client:
        try:
            url = urlsplit(self.url)
            port = url.port or _PORTS.get(url.scheme, 0)
            if url.scheme not in _PORTS or not url.hostname or "@" in url.path + url.query + url.fragment:
                raise ValueError
        except ValueError:
            raise SimulatorError(
                "--broker must look like mqtt://HOST:PORT (or mqtts, ws, wss), with %-escapes in any password"
            ) from None
        secure, web = url.scheme in ("mqtts", "wss"), url.scheme.startswith("ws")
        if not secure and (self.ca_file or self.cert_file):
            raise SimulatorError(f"certificates need TLS: begin --broker with {url.scheme}s://")
        client = aiomqtt.Client(
            url.hostname,
            port,
            username=self.username or unquote(url.username or "") or None,
            password=self.password or unquote(url.password or "") or None,
            tls_context=self._tls() if secure else None,
            transport="websockets" if web else "tcp",
            websocket_path=(url.path or "/mqtt") if web else None,
            logger=_SILENCE,
            timeout=_PATIENCE_SECONDS,
            max_inflight_messages=_IN_FLIGHT,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        )
        client.pending_calls_threshold = _IN_FLIGHT
        return client

    def _tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file)
        except OSError as error:
            raise SimulatorError(f"cannot load the certificates, which must be PEM files: {error}") from None
        return context


async def publish(broker: Broker, messages: Iterable[Message], speed: float = math.inf) -> int:
    """Send at QoS 1, `speed` times as fast as the records' own times. Return the number acknowledged."""
    asyncio.get_running_loop().set_exception_handler(_ignore_closed_socket)
    connected = False
    try:
        async with broker.client() as client:
            connected = True
            tasks = [asyncio.create_task(job) for job in (_send(client, messages, speed), _lost(client))]
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                return next(task for task in tasks if task.done()).result()
            finally:
                await _cancel(tasks)
    except aiomqtt.MqttError as error:
        if connected:
            raise SimulatorError(f"lost the broker at {broker.address} before the end") from None
        fix = "check --broker, and that the broker is running"
        if isinstance(error, aiomqtt.MqttCodeError) and error.rc in _REFUSED_LOGIN:
            fix = "check --username and SENTINEL_SIM_PASSWORD"
        elif "CERTIFICATE" in str(error):
            fix = "check the host's name, and give its authority with --ca-file"
        raise SimulatorError(f"cannot connect to {broker.address} ({error}): {fix}") from None


async def _send(client: aiomqtt.Client, messages: Iterable[Message], speed: float) -> int:
    clock = asyncio.get_running_loop().time
    flying: deque[asyncio.Task[None]] = deque()
    sent, began, first_ns = 0, 0.0, None
    try:
        for time_ns, topic, payload in messages:
            if time_ns is not None:
                if first_ns is None:
                    began, first_ns = clock(), time_ns
                early = began + (time_ns - first_ns) / SECOND_NS / speed - clock()
                if early > 0:
                    await asyncio.sleep(early)
            while flying and (len(flying) == _IN_FLIGHT or flying[0].done()):
                await flying.popleft()
            # Tasks start in the order of their creation, and each sends before it first waits.
            flying.append(asyncio.create_task(client.publish(topic, payload, qos=1)))
            sent += 1
        while flying:
            await flying.popleft()
    finally:
        await _cancel(flying)
    return sent


async def _lost(client: aiomqtt.Client) -> int:
    """Raise as soon as the connection ends. A publication would only wait for its timeout."""
    async for _ in client.messages:
        pass
    raise aiomqtt.MqttError("the connection ended")


def _ignore_closed_socket(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """aiomqtt may ask to write to a socket that has just closed. `_lost` reports that in one line."""
    if not isinstance(context.get("exception"), OSError):
        loop.default_exception_handler(context)


async def _cancel(tasks: Collection[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
