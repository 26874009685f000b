"""Start the broker, the daemon and the fleets, tell what happens, and stop them all."""

import asyncio
import contextlib
import json
import logging
import math
import os
import signal
import socket
import tempfile
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import aiomqtt
import click
from amqtt.broker import Broker
from rich.console import Console

from sentinel.cli._demo.cast import CAST, Troupe
from sentinel.cli._demo.children import Children, children_in
from sentinel.cli._demo.commentary import Commentary
from sentinel.config.service import Settings

_LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 0.1
_STAGING = "sentinel.cli._demo.staging"


async def run_demo(listen: str | None, duration: float | None, seed: int) -> None:
    usual_port = Settings().listen_address[1]
    try:
        host, port = Settings(listen=listen).listen_address if listen else (_LOOPBACK, _free_port(usual_port))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--listen") from None
    commentary = Commentary(Console(highlight=False, markup=False, emoji=False))
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    with tempfile.TemporaryDirectory(prefix="sentinel-demo-") as folder:
        async with _broker() as broker_port, children_in(Path(folder)) as children:
            show = _Show(Path(folder), broker_port, children, commentary, seed)
            try:
                await _race(show.play(host, port or _free_port(0), duration), stopping.wait())
            except click.ClickException:
                # Ctrl-C reaches the children too, and their leaving is then no failure.
                if not stopping.is_set():
                    raise
            commentary.close()


@dataclass
class _Show:
    folder: Path
    broker_port: int
    children: Children
    commentary: Commentary
    seed: int

    async def play(self, host: str, port: int, duration: float | None) -> None:
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        page = f"http://{address}/".replace("//0.0.0.0:", f"//{_LOOPBACK}:").replace("[::]", "[::1]")
        options = [argument for troupe in CAST for argument in troupe.daemon_arguments()]
        options += [f"--broker={self._broker_url}", f"--listen={address}", f"--state={self.folder / 'state'}"]
        await self.children.start("daemon", _STAGING, ["run", "--message-time", "--protocol=3.1.1", *options])
        self.commentary.open(self._broker_url, page)
        ready, compiling = asyncio.Event(), asyncio.Lock()
        async with aiomqtt.Client(_LOOPBACK, self.broker_port) as client:
            await client.subscribe("sentinel/events/#")
            others = [self._follow(troupe, ready, compiling) for troupe in CAST[1:]]
            await _race(self._lead(f"{page}-/ready", ready, duration), *others, self._listen(client))

    @property
    def _broker_url(self) -> str:
        return f"mqtt://{_LOOPBACK}:{self.broker_port}"

    async def _lead(self, ready_url: str, ready: asyncio.Event, duration: float | None) -> None:
        """Bring on the sensors as soon as the daemon is ready, and return when time is up."""
        async with aiohttp.ClientSession() as http:
            while not await _answers(http, ready_url):  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
        await self._enter(CAST[0])
        ready.set()
        await asyncio.sleep(duration or math.inf)

    async def _follow(self, troupe: Troupe, ready: asyncio.Event, compiling: asyncio.Lock) -> None:
        """Bring on another kind once it is compiled, and never return."""
        if os.cpu_count() == 1:
            # The readings need the only core first.
            await ready.wait()
        async with compiling:
            await self.children.run(f"{troupe.kind} compiler", _STAGING, ["compile", troupe.kind])
        await ready.wait()
        await self._enter(troupe)
        await asyncio.Future()

    async def _enter(self, troupe: Troupe) -> None:
        path = self.folder / f"{troupe.kind}.json"
        options = [f"--broker={self._broker_url}", f"--seed={self.seed}", f"--faults={path}"]
        name = f"{troupe.kind} simulator"
        await self.children.start(name, "sentinel_sim", troupe.simulator_arguments() + options)
        while True:
            # The simulator writes this just before its first message.
            with contextlib.suppress(FileNotFoundError, ValueError):
                return self.commentary.begin(troupe, json.loads(path.read_bytes()))
            await asyncio.sleep(_POLL_SECONDS)

    async def _listen(self, client: aiomqtt.Client) -> None:
        while True:
            self.commentary.tick()
            while len(client.messages):
                self.commentary.hear((await anext(client.messages)).payload)
            await asyncio.sleep(_POLL_SECONDS)
            self.children.check()


async def _race(*jobs: Coroutine[Any, Any, Any]) -> None:
    """Run until one job ends, and raise its error if it has one."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def _answers(http: aiohttp.ClientSession, url: str) -> bool:
    with contextlib.suppress(aiohttp.ClientError, TimeoutError):
        async with http.get(url, timeout=aiohttp.ClientTimeout(2)) as response:
            return response.status == 200
    return False


@contextlib.asynccontextmanager
async def _broker() -> AsyncIterator[int]:
    """Never on 1883, where this machine's real devices and clients would find it."""
    # amqtt and the client warn of every connection that ends.
    for library in ("amqtt", "transitions", "mqtt"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    port = _free_port(0)
    anonymous = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker({"listeners": {"default": {"bind": f"{_LOOPBACK}:{port}"}}, "plugins": anonymous})
    await broker.start()
    try:
        yield port
    finally:
        await broker.shutdown()


def _free_port(usual: int) -> int:
    """The usual port if it is free, and otherwise any that is."""
    try:
        probe = socket.create_server((_LOOPBACK, usual))
    except OSError:
        probe = socket.create_server((_LOOPBACK, 0))
    with probe:
        return int(probe.getsockname()[1])
