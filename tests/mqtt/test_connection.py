"""One connection, with no daemon around it."""

import asyncio
import contextlib

import pytest
from aiohttp import web

from sentinel.config.service import BrokerSettings
from sentinel.mqtt.causes import BrokerError
from sentinel.mqtt.connection import Connection
from sentinel.pipeline.publications import Publication
from tests.support.environment import free_port
from tests.support.mosquitto import Mosquitto

VERSIONS = pytest.mark.parametrize("v5", [True, False])
TRANSPORTS = pytest.mark.parametrize(
    "transport", [{}, {"tls": True}, {"websockets": True}, {"tls": True, "websockets": True}], ids=str
)


class Inbox:
    def __init__(self, *, pause_at=None):
        self.messages, self.answered, self._pause_at = [], [], pause_at

    def heard(self): ...

    def turn_ended(self): ...

    def received(self, connection, message):
        self.messages.append(message)
        if len(self.messages) == self._pause_at:
            connection.pause(True)

    def published(self, mid, refusal):
        self.answered.append((mid, refusal))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


@contextlib.asynccontextmanager
async def connected(broker, inbox, *, v5, will=None, with_will=False, **settings):
    settings = BrokerSettings(broker.url, ca_file=str(getattr(broker, "ca_file", "")), **settings)
    connection = Connection(settings, "tester", will, inbox, v5=v5)
    try:
        await connection.open()
        yield connection
    finally:
        connection.close(with_will=with_will)


@VERSIONS
@TRANSPORTS
async def test_large_messages_go_both_ways_and_a_goodbye_cancels_the_will(tmp_path, transport, v5):
    # Several reads and frames long. Mosquitto takes minutes over megabytes on a websocket.
    inbox, large = Inbox(), bytes(range(256)) * 800
    with Mosquitto(tmp_path, **transport) as broker, broker.subscriber("out/#") as watcher:
        async with connected(broker, inbox, v5=v5, will=Publication("out/will", b"gone")) as connection:
            await connection.subscribe(["in"])
            mid = connection.publish(Publication("out/large", large))
            connection.flush()
            await asyncio.to_thread(broker.publish, [("in", large)])
            await until(lambda: inbox.messages and inbox.answered)
        await until(lambda: "tester disconnected" in broker.log())
        broker.publish([("out/last", b"")])
        await until(lambda: watcher.messages and watcher.messages[-1].topic == "out/last")
    assert inbox.answered == [(mid, None)]
    assert [each.topic for each in watcher.messages] == ["out/large", "out/last"]
    assert watcher.messages[0].payload == inbox.messages[0].payload == large


@TRANSPORTS
async def test_a_pause_takes_effect_at_once_and_loses_nothing(tmp_path, transport):
    inbox = Inbox(pause_at=3)
    with Mosquitto(tmp_path, **transport) as broker:
        async with connected(broker, inbox, v5=True) as connection:
            await connection.subscribe(["in"])
            # The loop is held meanwhile, so that one read brings many.
            broker.publish([("in", number) for number in range(3000)])
            await until(lambda: connection.paused)
            await asyncio.sleep(0.1)
            assert len(inbox.messages) == 3
            connection.pause(False)
            await until(lambda: len(inbox.messages) >= 3000)
    assert [int(each.payload) for each in inbox.messages] == list(range(3000))


async def test_packet_ids_go_round_and_leave_out_zero(tmp_path):
    inbox = Inbox()
    with Mosquitto(tmp_path) as broker:
        async with connected(broker, inbox, v5=False) as connection:
            for _ in range(14):
                last = [connection.publish(Publication("out", b"")) for _ in range(5000)][-1]
                connection.flush()
                await until(lambda last=last: inbox.answered[-1:] == [(last, None)])
    assert [mid for mid, _ in inbox.answered] == [1 + count % 65_535 for count in range(70_000)]


@VERSIONS
async def test_messages_left_in_the_session_at_qos_2_are_taken_once(tmp_path, v5):
    """Another program may have used the client id before."""
    first, second = Inbox(), Inbox()
    with Mosquitto(tmp_path) as broker:
        async with connected(broker, Inbox(), v5=v5, qos=2) as connection:
            await connection.subscribe(["in"])
        broker.publish([("in", 1)], qos=2)
        async with connected(broker, first, v5=v5) as connection:
            await until(lambda: first.messages)
            connection.acknowledge([first.messages[0].mid])
            await connection.subscribe(["in"])
        async with connected(broker, second, v5=v5):
            broker.publish([("in", 2)])
            await until(lambda: second.messages)
    assert [(each.qos, each.payload) for each in first.messages + second.messages] == [(2, b"1"), (1, b"2")]


async def test_a_broker_that_gives_the_id_to_another_client_ends_the_connection(tmp_path):
    with Mosquitto(tmp_path) as broker:
        async with connected(broker, Inbox(), v5=True) as first, connected(broker, Inbox(), v5=True):
            with pytest.raises(BrokerError, match=r"own --client-id|was lost"):
                await first.keep_alive()


@pytest.mark.parametrize(("scheme", "hint"), [("ws", "is no MQTT websocket"), ("mqtt", "ws://")])
async def test_a_web_server_in_place_of_a_broker_is_named(scheme, hint):
    runner, port = web.AppRunner(web.Application()), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    connection = Connection(BrokerSettings(f"{scheme}://127.0.0.1:{port}"), "tester", None, Inbox(), v5=True)
    try:
        with pytest.raises(BrokerError, match=hint):
            await connection.open()
    finally:
        connection.close(with_will=True)
        await runner.cleanup()


async def test_a_name_with_several_addresses_is_told_of_as_one_refusal():
    connection = Connection(BrokerSettings(f"mqtt://localhost:{free_port()}"), "id", None, Inbox(), v5=True)
    with pytest.raises(BrokerError, match="refused the connection"):
        await connection.open()
