"""Child processes that end with the demo."""

import asyncio
import contextlib
import os
import sys
from collections.abc import AsyncIterator
from pathlib import Path

import click

_GRACE_SECONDS = 5


class Children:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, asyncio.subprocess.Process] = {}
        self._awaited: set[str] = set()

    async def start(self, name: str, module: str, arguments: list[str]) -> None:
        # The user's own settings, passwords among them, are for another broker.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("SENTINEL_")}
        with self._log(name).open("wb") as log:
            # -P keeps a folder named sentinel in the working directory from standing in for the package.
            self._running[name] = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", module, *arguments),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
            )

    async def run(self, name: str, module: str, arguments: list[str]) -> None:
        """Start one that has an end of its own, and wait for that."""
        self._awaited.add(name)
        await self.start(name, module, arguments)
        if await self._running[name].wait():
            raise self._failure(name)

    def check(self) -> None:
        """Raise if one that should go on has ended."""
        for name, process in self._running.items():
            if process.returncode is not None and name not in self._awaited:
                raise self._failure(name)

    async def stop(self) -> None:
        await asyncio.gather(*map(_stop, self._running.values()))

    def _failure(self, name: str) -> click.ClickException:
        lines = self._log(name).read_text(errors="replace").strip().splitlines()
        cause = lines[-1].removeprefix("Error: ") if lines else "no message"
        return click.ClickException(f"the {name} stopped (status {self._running[name].returncode}): {cause}")

    def _log(self, name: str) -> Path:
        return self._folder / f"{name}.log"


@contextlib.asynccontextmanager
async def children_in(folder: Path) -> AsyncIterator[Children]:
    children = Children(folder)
    try:
        yield children
    finally:
        await children.stop()


async def _stop(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
        except TimeoutError:
            # Its state is about to be deleted anyway.
            process.kill()
    await process.wait()
