"""A session at the MQTT broker that a worker holds for one lease."""

import asyncio
from collections.abc import Iterable

from msgspec.structs import replace

from sentinel.config.mistakes import SettingsError
from sentinel.config.service import Settings
from sentinel.mqtt.causes import BrokerError
from sentinel.mqtt.connection import Connection
from sentinel.mqtt.packets import IncomingMessage
from sentinel.mqtt.session import Session, status_message
from sentinel.telemetry.logs import log

_REFUSED_SECONDS = 10


class BrokerClient:
    """It does nothing with what the session tells it. One that `subscribes` keeps the status topic."""

    def __init__(self, settings: Settings, client_id: str, *, subscribes: bool) -> None:
        publish = replace(settings.publish, enabled=settings.publish.enabled and subscribes)
        broker, streams = (
            replace(settings.broker, client_id=client_id),
            settings.streams if subscribes else (),
        )
        self._settings = replace(settings, broker=broker, publish=publish, streams=streams)
        self.session = Session(self._settings, self)

    async def keep_connected(self, earlier_filters: Iterable[str] = ()) -> None:
        """A refusal does not end the worker, or one bad moment at the broker could end them all in turn."""
        try:
            while True:
                try:
                    await self.session.run("", set(earlier_filters))
                except (BrokerError, SettingsError) as error:
                    if self.session.problem != str(error):
                        log.error("broker_unavailable", cause=str(error), retrying=True)
                    self.session.problem = str(error)
                    await asyncio.sleep(_REFUSED_SECONDS)
        finally:
            self.session.close(with_will=True)

    async def connecting(self) -> None: ...

    def connected(self, connection: Connection) -> None:
        if self._settings.publish.enabled:
            connection.publish(status_message(self._settings, "online"))
            connection.flush()

    def disconnected(self) -> None: ...

    def subscribed(self, filters: set[str]) -> None: ...

    def heard(self) -> None: ...

    def received(self, connection: Connection, message: IncomingMessage) -> None: ...

    def published(self, mid: int, refusal: str | None) -> None: ...

    def turn_ended(self) -> None: ...
