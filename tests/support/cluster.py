"""Workers inside the test's own process, which start at once and can be looked into."""

import asyncio
import contextlib
import math
import time
from itertools import count

import pytest

from sentinel.cluster.coordinator import Coordinator
from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.runtime.judging_thread import JudgingThread
from sentinel.runtime.settings import load_settings
from sentinel.storage.nats.connection import connect
from sentinel.storage.nats.jetstream import JetStream
from sentinel.storage.nats.namespace import Namespace
from sentinel.tasks import end_tasks
from tests.support.mosquitto import Client
from tests.support.nats import Nats
from tests.support.workers import store, write_config

READINGS = '[[streams]]\ntopic = "sensors/#"\nmessage_time = true\n'
LIVE_READINGS = '[[streams]]\ntopic = "sensors/#"\n'


async def until(condition, what="the condition", seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        await asyncio.sleep(0.02)
    return value


class Bench(contextlib.AsyncExitStack):
    """One NATS server, whose gateway is the broker unless `broker_url` is changed."""

    def __init__(self, folder, nats):
        super().__init__()
        self.folder, self.nats = folder, nats
        self.broker_url = f"mqtt://127.0.0.1:{nats.servers[0].mqtt_port}"
        self.tasks = {}
        self._names = (f"worker{number}" for number in count())

    def configure(self, streams=READINGS, *, relay=False, **cluster):
        """Without `relay` no worker takes the intake, and the test fills the journal with `store`."""
        self.relay = relay
        self.config = write_config(self.folder, streams, **{"lease_seconds": 2} | cluster)
        self.settings = load_settings(
            self.config, {"cluster.url": self.nats.url, "broker.url": self.broker_url}
        )

    async def namespace(self):
        client = await connect(self.settings.cluster, "test")
        self.push_async_callback(client.close)
        namespace = Namespace(JetStream(client), self.settings)
        await namespace.open()
        return namespace

    async def join(self, *observers, wait=True, compiling=False):
        coordinator = Coordinator(
            await self.namespace(), next(self._names), "", JudgingThread(), list(observers)
        )
        coordinator._avoid_intake_until = 0.0 if self.relay else math.inf
        coordinator.compiling = compiling
        await coordinator.join()
        self.tasks[coordinator] = asyncio.create_task(coordinator.run())
        self.push_async_callback(self.kill, coordinator)
        await self.until(
            lambda: not wait or coordinator.lease_tasks or not coordinator.streams() or len(self.tasks) > 1
        )
        return coordinator

    def start(self, job):
        """A task that ends with the test, even one that fails."""
        task = asyncio.create_task(job)
        self.push_async_callback(end_tasks, [task])
        return task

    async def leave(self, coordinator):
        coordinator.leaving = True
        await until(self.tasks[coordinator].done, "the worker to leave")
        self.tasks.pop(coordinator).result()

    async def kill(self, coordinator):
        if task := self.tasks.pop(coordinator, None):
            await end_tasks([task])
            if not task.cancelled():
                task.result()

    async def until(self, condition, what="the condition"):
        """Fails at once if a worker does."""

        def check():
            for task in self.tasks.values():
                assert not task.done(), task.result()
            return condition()

        return await until(check, what)

    def owners(self):
        owners = [owner for coordinator in self.tasks for owner in coordinator.owners.values()]
        return {owner.name: owner for owner in owners if owner.pipeline}

    async def judged(self, messages, stream="readings"):
        """The stream's owner, once it has judged so many."""

        def owner():
            found = self.owners().get(stream)
            return found if found and found.pipeline.messages >= messages else None

        return await self.until(owner, f"{messages} messages in {stream}")

    async def publish(self, messages):
        """Through the gateway, once a relay listens."""
        await self.until(
            lambda: not any(problem for coordinator in self.tasks for problem in coordinator.problems())
        )
        with Client(self.nats.servers[0].mqtt_port) as client:
            await asyncio.to_thread(client.publish, messages)

    async def store(self, messages):
        await store(await self.namespace(), messages)


@pytest.fixture
async def bench(tmp_path):
    # As a worker does before it takes a stream.
    Engine(StreamSettings()).warm_up()
    with Nats(tmp_path) as nats:
        async with Bench(tmp_path, nats) as made:
            made.configure()
            yield made
