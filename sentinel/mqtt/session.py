"""A persistent session: connect, subscribe, check the answers, and do it again for as long as it takes."""

import asyncio
import random
import time
from collections.abc import Callable
from typing import Protocol

import structlog
from paho.mqtt.client import topic_matches_sub

from sentinel.config.mistakes import SettingsError
from sentinel.config.service import Settings
from sentinel.formats.topics import subscriptions_for
from sentinel.mqtt.causes import BrokerError
from sentinel.mqtt.connection import Connection, Listener
from sentinel.mqtt.drops import DROPS_TOPIC
from sentinel.pipeline.publications import Publication

log = structlog.get_logger()

_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 15.0
# A connection that is dropped sooner than this does not reset the back-off.
_STABLE_SECONDS = 10.0
# Some brokers refuse a subscription by hanging up.
_TRIES_AT_DROPS_TOPIC = 2


class SessionHandler(Listener, Protocol):
    async def connecting(self) -> None:
        """Return when a connection may be made."""

    def connected(self, connection: Connection) -> None: ...

    def disconnected(self) -> None: ...

    def subscribed(self, filters: set[str]) -> None:
        """The broker's session now holds these and no others."""


def back_off(failures: int, draw: Callable[[float, float], float] = random.uniform) -> float:
    """Seconds to wait. The jitter keeps a broker's clients from all returning at once."""
    longest = min(_FIRST_WAIT_SECONDS * 2.0 ** min(failures, 20), _LONGEST_WAIT_SECONDS)
    return draw(longest / 2, longest)


def status_message(settings: Settings, word: str) -> Publication:
    return Publication(f"{settings.publish.prefix}/status", word.encode(), retain=True)


def client_id_of(settings: Settings, instance: str) -> str:
    return settings.broker.client_id or f"sentinel-{instance}"


async def _connect(settings: Settings, client_id: str, listener: Listener) -> Connection:
    will = status_message(settings, "offline") if settings.publish.enabled else None
    versions = {"auto": [True, False], "5": [True], "3.1.1": [False]}[settings.broker.protocol]
    while True:
        connection = Connection(settings.broker, client_id, will, listener, v5=versions.pop(0))
        try:
            await connection.open()
        except (BrokerError, asyncio.CancelledError) as error:
            connection.close(with_will=True)
            if not (versions and isinstance(error, BrokerError) and error.try_older_protocol):
                raise
        else:
            return connection


class Session:
    def __init__(self, settings: Settings, handler: SessionHandler) -> None:
        self.filters = subscriptions_for(stream.topic for stream in settings.streams)
        self.connection: Connection | None = None
        self.connections = 0
        self.refused: list[str] = []
        # Why messages are not arriving, or None if all is well.
        self.problem: str | None = f"connecting to {settings.broker.address}"
        # Set once it has subscribed, or has failed for a reason that may pass.
        self.tried = asyncio.Event()
        self._settings = settings
        self._handler = handler
        self._stale: list[str] = []
        self._expiry_seconds = settings.broker.session_expiry_seconds
        asked = any(topic_matches_sub(each, DROPS_TOPIC) for each in self.filters)
        self._tries_at_drops_topic = _TRIES_AT_DROPS_TOPIC if self.filters and not asked else 0

    async def run(self, instance: str, earlier_filters: set[str]) -> None:
        """Raises `BrokerError` or `SettingsError` for a wrong setting, but only before its first success."""
        self._stale = sorted(earlier_filters - set(self.filters))
        client_id, failures = client_id_of(self._settings, instance), 0
        while True:
            await self._handler.connecting()
            started = time.monotonic()
            try:
                await self._serve(await _connect(self._settings, client_id, self._handler))
            except (BrokerError, SettingsError) as error:
                if not self.connections and (isinstance(error, SettingsError) or error.lasting):
                    raise
                self._report("broker_unavailable", str(error))
            connection = self.connection
            self.close(with_will=True)
            stable = connection and (connection.end_explained or time.monotonic() - started > _STABLE_SECONDS)
            failures = 0 if stable else failures + 1
            await asyncio.sleep(back_off(failures))

    def close(self, *, with_will: bool) -> None:
        if self.connection:
            self.connection.close(with_will=with_will)
            self.connection = None
            self._handler.disconnected()

    async def _serve(self, connection: Connection) -> None:
        self.connection = connection
        self.connections += 1
        log.info(
            "connected",
            broker=str(self._settings.broker.address),
            protocol="5" if connection.v5 else "3.1.1",
            session="resumed" if connection.session_present else "new",
        )
        self._check_expiry(connection.granted_expiry_seconds)
        self._handler.connected(connection)
        subscribing = asyncio.create_task(self._subscribe(connection), name="subscribe")
        try:
            await connection.keep_alive()
        finally:
            subscribing.cancel()

    async def _subscribe(self, connection: Connection) -> None:
        wanted, failures = self.filters, 0
        while wanted:
            answers = await connection.subscribe(wanted)
            for topic_filter, answer in answers.items():
                if not answer.is_failure and answer.value < self._settings.broker.qos:
                    log.warning(
                        "qos_lowered", topic=topic_filter, effect="an outage or a crash loses messages"
                    )
            wanted = self.refused = [
                each for each in wanted if each not in answers or answers[each].is_failure
            ]
            if self._stale:
                await connection.unsubscribe(self._stale)
                self._stale = []
            if wanted:
                fix = "let this user subscribe to it in the broker's ACL, or narrow the filter"
                self._report("subscription_refused", f"the broker refused {', '.join(wanted)}: {fix}")
                failures += 1
                await asyncio.sleep(back_off(failures + 2))
        self._handler.subscribed(set(self.filters))
        self.problem = None
        self.tried.set()
        log.info("subscribed", topics=self.filters)
        if self._tries_at_drops_topic:
            self._tries_at_drops_topic -= 1
            await connection.watch(DROPS_TOPIC)
            self._tries_at_drops_topic = _TRIES_AT_DROPS_TOPIC

    def _check_expiry(self, granted_seconds: int | None) -> None:
        if granted_seconds is not None and granted_seconds < self._expiry_seconds and self.filters:
            self._expiry_seconds = granted_seconds
            log.warning(
                "session_expiry_shortened",
                asked_seconds=self._settings.broker.session_expiry_seconds,
                granted_seconds=granted_seconds,
                effect="a longer outage loses all its messages",
                fix="raise the broker's limit on session expiry",
            )

    def _report(self, event: str, problem: str) -> None:
        """One line for each cause, however many attempts meet it."""
        if problem != self.problem:
            log.error(event, cause=problem, retrying=True)
        self.problem = problem
        self.tried.set()
