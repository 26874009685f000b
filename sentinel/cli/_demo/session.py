"""Start the broker, the daemon and the fleets, tell what happens, and stop them all."""

import asyncio
import contextlib
import json
import math
import signal
import tempfile
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import aiomqtt
import click
from rich.console import Console

from sentinel.cli._demo.broker import LOOPBACK, embedded_broker, free_port
from sentinel.cli._demo.children import Children, children_in
from sentinel.cli._demo.commentary import Commentary
from sentinel.cli._demo.fleets import DAEMON_CONFIG, FLEETS, DemoFleet
from sentinel.cli._demo.folder import PREFIX, STATE
from sentinel.config.service import Settings
from sentinel.tasks import end_tasks
from sentinel.web.access import new_token, read_address, write_token

_POLL_SECONDS = 0.1
_CLOCK_TOPIC = "demo/clock"


async def run_demo(listen: str | None, duration: float | None, seed: int) -> None:
    usual_port = Settings().listen_address[1]
    try:
        host, port = Settings(listen=listen).listen_address if listen else (LOOPBACK, free_port(usual_port))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--listen") from None
    commentary = Commentary(Console(highlight=False, markup=False, emoji=False))
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    with tempfile.TemporaryDirectory(prefix=PREFIX) as folder:
        async with embedded_broker() as broker_port, children_in(Path(folder)) as children:
            show = _Show(Path(folder), broker_port, children, commentary, seed)
            try:
                await _race(show.play(host, port, duration), stopping.wait())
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
        config = self.folder / "sentinel.toml"
        config.write_text(DAEMON_CONFIG)
        # The state folder is temporary, so the link carries the token that the page's buttons need.
        state, token = self.folder / STATE, new_token()
        state.mkdir(mode=0o700)
        write_token(state, token)
        options = [f"--broker={self._broker_url}", f"--listen={address}", f"--state={state}"]
        await self.children.start("daemon", "sentinel", ["run", str(config), *options])
        while (url := read_address(state)) is None:
            await asyncio.sleep(_POLL_SECONDS)
            self.children.check()
        page = f"{url}/"
        self.commentary.open(self._broker_url, page, token, state)
        ready, compiling = asyncio.Event(), asyncio.Lock()
        async with aiomqtt.Client(LOOPBACK, self.broker_port) as client:
            await client.subscribe([("sentinel/events/#", 0), (_CLOCK_TOPIC, 0)])
            others = [self._follow(fleet, ready, compiling) for fleet in FLEETS[1:]]
            await _race(self._lead(f"{page}-/ready", ready, duration), *others, self._listen(client))

    @property
    def _broker_url(self) -> str:
        return f"mqtt://{LOOPBACK}:{self.broker_port}"

    async def _lead(self, ready_url: str, ready: asyncio.Event, duration: float | None) -> None:
        """Bring on the sensors as soon as the daemon is ready, and return when time is up."""
        async with aiohttp.ClientSession() as http:
            while not await _answers(http, ready_url):  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
        await self._enter(FLEETS[0])
        ready.set()
        await asyncio.sleep(duration or math.inf)

    async def _follow(self, fleet: DemoFleet, ready: asyncio.Event, compiling: asyncio.Lock) -> None:
        """Bring on another kind once it is compiled, and never return."""
        # The readings come first: on a small machine, a second compiler doubles the wait for them.
        await ready.wait()
        async with compiling:
            await self.children.run(f"{fleet.kind} compiler", "sentinel", ["compile", fleet.kind])
        await self._enter(fleet)
        await asyncio.Future()

    async def _enter(self, fleet: DemoFleet) -> None:
        path = self.folder / f"{fleet.kind}.json"
        options = [f"--broker={self._broker_url}", f"--seed={self.seed}", f"--faults={path}"]
        name = f"{fleet.kind} simulator"
        await self.children.start(name, "sentinel_sim", fleet.simulator_arguments() + options)
        while True:
            # The simulator writes this just before its first message.
            with contextlib.suppress(FileNotFoundError, ValueError):
                return self.commentary.begin(fleet, json.loads(path.read_bytes()))
            await asyncio.sleep(_POLL_SECONDS)

    async def _listen(self, client: aiomqtt.Client) -> None:
        while True:
            # On a busy machine the broker falls behind. This waits in the same queue as the records,
            # so no fault counts as injected before it has reached the daemon.
            await client.publish(_CLOCK_TOPIC, time.monotonic())
            while len(client.messages):
                message = await anext(client.messages)
                # The broker is open to anyone on this machine, so not every message need make sense.
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    tell = (
                        self.commentary.tick if message.topic.value == _CLOCK_TOPIC else self.commentary.hear
                    )
                    tell(json.loads(message.payload))
            await asyncio.sleep(_POLL_SECONDS)
            self.children.check()


async def _race(*jobs: Coroutine[Any, Any, Any]) -> None:
    """Run until one job ends, and raise its error if it has one."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await end_tasks(tasks)
    for task in done:
        task.result()


async def _answers(http: aiohttp.ClientSession, url: str) -> bool:
    with contextlib.suppress(aiohttp.ClientError, TimeoutError):
        async with http.get(url, timeout=aiohttp.ClientTimeout(2)) as response:
            return response.status == 200
    return False
