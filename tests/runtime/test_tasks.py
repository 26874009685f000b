"""Ending tasks, and keeping a connection alive, where libraries do not."""

import asyncio
import contextlib
from unittest.mock import Mock

from sentinel.config.service import BrokerSettings
from sentinel.mqtt.connection import Connection
from sentinel.tasks import end_tasks
from tests.support.mosquitto import Mosquitto


async def drop_cancellations(count):
    for _ in range(count):
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Future()
    await asyncio.Future()


async def test_a_task_that_drops_cancellations_ends_even_if_its_ender_is_cancelled(monkeypatch):
    monkeypatch.setattr("sentinel.tasks._AGAIN_SECONDS", 0.01)
    stubborn = asyncio.create_task(drop_cancellations(3))
    ender = asyncio.create_task(end_tasks([stubborn]))
    await asyncio.sleep(0)
    ender.cancel()
    await asyncio.wait([ender], timeout=60)

    assert (stubborn.cancelled(), ender.cancelled()) == (True, True)


async def test_pings_come_well_within_the_keepalive_and_a_pause_is_not_the_brokers_silence(
    tmp_path, monkeypatch
):
    timeout, waits = asyncio.timeout, []

    def hurried(seconds):
        waits.append(seconds)
        if len(waits) == 20:
            twentieth.set()
        return timeout(0)

    with Mosquitto(tmp_path) as broker:
        settings, twentieth = BrokerSettings(broker.url, keepalive_seconds=600), asyncio.Event()
        connection = Connection(settings, "id", None, Mock(), v5=True)
        await connection.open()
        connection.pause(True)
        monkeypatch.setattr(asyncio, "timeout", hurried)
        tasks = [asyncio.create_task(job) for job in (connection.keep_alive(), twentieth.wait())]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await end_tasks(tasks)

        assert (connection.is_open, set(waits)) == (True, {300})
        connection.close(with_will=False)
