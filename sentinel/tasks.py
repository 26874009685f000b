"""Running tasks together or in a thread, and ending them for certain."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Executor
from typing import Any, TypeVar

Result = TypeVar("Result")

_AGAIN_SECONDS = 1.0


async def end_tasks(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Cancel them until they have ended, and discard their outcomes. None outlives the caller.

    Once is not enough: nats-py, aiomqtt and Python 3.11's `wait_for` can each drop a cancellation.
    """
    tasks = list(tasks)
    interrupted: asyncio.CancelledError | None = None
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        try:
            await asyncio.wait(running, timeout=_AGAIN_SECONDS)
        except asyncio.CancelledError as error:
            interrupted = error
    for task in tasks:
        if not task.cancelled():
            task.exception()
    if interrupted:
        raise interrupted


async def together(main: Coroutine[Any, Any, None], *helpers: Coroutine[Any, Any, None]) -> None:
    """Run until `main` returns or any of them raises."""
    tasks = [asyncio.create_task(each) for each in (main, *helpers)]
    try:
        while not tasks[0].done():
            running = [task for task in tasks if not task.done()]
            for task in (await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
    finally:
        await end_tasks(tasks)


async def in_thread(work: Callable[[], Result], executor: Executor | None = None) -> Result:
    """As `asyncio.to_thread`, but a cancellation waits for the work, so that none goes on unguarded."""
    future = asyncio.get_running_loop().run_in_executor(executor, work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        while not future.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        future.exception()
        raise
