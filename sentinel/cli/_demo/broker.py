"""The demo's embedded broker, on loopback only."""

import contextlib
import logging
import socket
from collections.abc import AsyncIterator

from amqtt.broker import Broker

LOOPBACK = "127.0.0.1"


@contextlib.asynccontextmanager
async def embedded_broker() -> AsyncIterator[int]:
    """Give its port, which is never 1883, where real devices would find it."""
    # amqtt and the client warn of every connection that ends.
    for library in ("amqtt", "transitions", "mqtt"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker({"listeners": {"default": {"bind": f"{LOOPBACK}:{port}"}}, "plugins": plugins})
    await broker.start()
    try:
        yield port
    finally:
        await broker.shutdown()


def free_port(usual: int) -> int:
    """The usual port if it is free, and otherwise 0, which leaves the choice to whoever listens."""
    try:
        socket.create_server((LOOPBACK, usual)).close()
    except OSError:
        return 0
    return usual
