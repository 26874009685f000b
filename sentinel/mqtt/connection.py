"""One MQTT connection: paho, driven by the event loop, acknowledging only when told to.

A connection is never reopened, so an acknowledgement cannot reach a session that it was not meant for.
"""

import asyncio
import contextlib
import functools
import time
from collections.abc import Sequence
from typing import Any, Protocol

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from sentinel.config.service import BrokerSettings
from sentinel.mqtt import causes
from sentinel.mqtt.buffered import BufferedClient
from sentinel.mqtt.causes import BrokerError
from sentinel.pipeline.publications import Publication

# Unacknowledged messages that an MQTT 5 broker may send. What is sent takes no room in its queue,
# which in Mosquitto holds only 1,000 by default, so this is the burst that is safe however slow the disk.
RECEIVE_MAXIMUM = 16_384
_SEND_MAXIMUM, _USUAL_WINDOW = 256, 20
_READ_TURN_SECONDS = 0.02
_CONNACK_SECONDS = 10
_PINGS_A_KEEPALIVE, _MOST_UNANSWERED_PINGS = 2, 3


class Listener(Protocol):
    def heard(self) -> None:
        """The broker has sent something, which is about to be read."""

    def received(self, connection: "Connection", message: paho.MQTTMessage) -> None: ...

    def published(self, mid: int, refusal: str | None) -> None: ...

    def turn_ended(self) -> None:
        """All that was read has been handed over."""


class Connection:
    def __init__(
        self,
        settings: BrokerSettings,
        client_id: str,
        will: Publication | None,
        listener: Listener,
        *,
        v5: bool,
    ) -> None:
        """Raises `SettingsError`. Secrets are read anew for each connection, so they can be rotated."""
        self.v5 = v5
        self.session_present = False
        # Publications that may await the broker's answer at once.
        self.window = _SEND_MAXIMUM
        self.paused = False
        # Whether the last turn of reading left something unread.
        self._unread = False
        # 3.1.1 does not tell the broker's window, but no more than it is ever acknowledged at once.
        self._most_acknowledged, self._window_full_at = _USUAL_WINDOW, 0.0
        # Whether the cause of its end is known, and will be avoided.
        self.end_explained = False
        # How long the broker will keep the session, if it has said.
        self.granted_expiry_seconds: int | None = None
        self._settings = settings
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._accepted = asyncio.Event()
        self._ended = asyncio.Event()
        self._cause: BrokerError | None = None
        self._answers: dict[int, list[ReasonCode]] = {}
        self._answered = asyncio.Event()
        self._largest_packet = 1 << 28
        self._keepalive_seconds = settings.keepalive_seconds
        self._unanswered_pings = 0
        self._stalled = False
        self._descriptor: int | None = None
        self._next_turn: asyncio.Handle | None = None
        self._client = self._configured_client(client_id, will)

    @property
    def is_open(self) -> bool:
        return self._accepted.is_set() and not self._ended.is_set()

    @property
    def behind(self) -> bool:
        """Whether messages come faster than they are read, or under 3.1.1 than they are acknowledged."""
        held_back = time.monotonic() - self._window_full_at < _READ_TURN_SECONDS
        return (self._unread or held_back) and self.is_open and not self.paused

    def explain_end(self) -> None:
        self.end_explained = True

    async def open(self) -> None:
        """Raises `BrokerError`. Messages can arrive before it returns."""
        try:
            await asyncio.to_thread(self._dial)
        except (OSError, UnicodeError) as error:
            raise causes.failure(self._settings, error) from None
        connected: Any = self._client.socket()
        self._client.send_without_delay()
        self._descriptor = connected.fileno()
        self._loop.add_reader(connected.fileno(), self._read)
        self.flush()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CONNACK_SECONDS):
                await self._answered.wait()
        if not self._accepted.is_set():
            raise self._cause or causes.hung_up(self._settings)

    async def keep_alive(self) -> None:
        """Run until the connection ends, and raise the cause as `BrokerError`.

        paho would ping only once the keep-alive has run out, when NATS's gateway may already have hung up.
        And it would blame the broker for a silence that is this side's own pause or stall.
        """
        while not self._ended.is_set():
            try:
                async with asyncio.timeout(self._keepalive_seconds / _PINGS_A_KEEPALIVE):
                    await self._ended.wait()
            except TimeoutError:
                self._ping()
        assert self._cause
        raise self._cause

    async def subscribe(self, filters: list[str]) -> dict[str, ReasonCode]:
        """The broker's answer for each filter. It never returns if the connection ends first."""
        qos: int = self._settings.qos
        if self.v5:
            once = SubscribeOptions.RETAIN_SEND_IF_NEW_SUB
            options = SubscribeOptions(qos, noLocal=True, retainHandling=once)
            _, mid = self._client.subscribe([(each, options) for each in filters])
        else:
            _, mid = self._client.subscribe([(each, qos) for each in filters])
        return dict(zip(filters, await self._answer(mid), strict=False))

    async def watch(self, topic: str) -> None:
        """Subscribe to a value that the broker retains, and get it now. A refusal is passed over."""
        await self._answer(self._client.subscribe(topic, 0)[1])

    async def unsubscribe(self, filters: list[str]) -> None:
        await self._answer(self._client.unsubscribe(filters)[1])

    def acknowledge(self, mids: Sequence[int]) -> None:
        self._most_acknowledged = max(self._most_acknowledged, len(mids))
        if not self.v5 and 2 * len(mids) >= self._most_acknowledged:
            self._window_full_at = time.monotonic()
        if self.is_open:
            for mid in mids:
                self._client.ack(mid, 1)
            self.flush()

    def publish(self, publication: Publication) -> int | None:
        """Queue it for `flush`, and return its packet id, or None if it is too large ever to be sent."""
        topic, payload, retain, _ = publication
        topic_bytes = len(topic.encode())
        if topic_bytes > 65535 or topic_bytes + len(payload) + 16 > self._largest_packet:
            return None
        return self._client.publish(topic, payload, 1, retain).mid

    def flush(self) -> None:
        if self._descriptor is None:
            return
        self._client.loop_write()
        try:
            done = self._client.send_buffered()
        except OSError:
            # The reader sees the end too, after whatever the broker said last.
            done = True
        if self._descriptor is not None and not done:
            self._loop.add_writer(self._descriptor, self.flush)
        elif self._descriptor is not None and self._stalled:
            self._loop.remove_writer(self._descriptor)
        self._stalled = not done

    def pause(self, paused: bool) -> None:
        """Stop reading or go on, for a broker that sends more than it was asked to."""
        if paused == self.paused or self._descriptor is None:
            return
        self.paused = paused
        if paused:
            self._loop.remove_reader(self._descriptor)
        else:
            self._loop.add_reader(self._descriptor, self._read)
            self._read_soon()

    def close(self, *, with_will: bool) -> None:
        if self.is_open and not with_will:
            self._client.disconnect()
            self.flush()
        self._client.hang_up()
        self._end(None)

    def _configured_client(self, client_id: str, will: Publication | None) -> BufferedClient:
        settings, address = self._settings, self._settings.address
        client = BufferedClient(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if self.v5 else False,
            protocol=paho.MQTTv5 if self.v5 else paho.MQTTv311,
            transport="websockets" if address.websockets else "tcp",
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.max_inflight_messages = 0
        if address.websockets:
            client.ws_set_options(address.path)
        if context := causes.tls_context(settings):
            client.tls_set_context(context)
            client.tls_insecure_set(not settings.verify)
        if user := settings.credentials[0]:
            client.username_pw_set(user, causes.password(settings) or None)
        if will:
            client.will_set(will.topic, will.payload, 1, will.retain)
        published = self._listener.published
        client.deliver = functools.partial(self._listener.received, self)
        client.on_publish = lambda _, __, mid, reason, ___: published(
            mid, str(reason) if reason.is_failure else None
        )
        client.on_connect = self._on_connect
        client.on_disconnect = lambda _, __, flags, reason, ___: self._on_disconnect(flags, reason)
        client.on_subscribe = client.on_unsubscribe = self._on_answer
        client.on_socket_close = lambda *_: self._stop_watching()
        # With this set, paho queues packets and leaves the writing to `flush`.
        client.on_socket_register_write = lambda *_: None
        return client

    def _dial(self) -> None:
        address, keepalive = self._settings.address, self._settings.keepalive_seconds
        if not self.v5:
            self._client.connect(address.host, address.port, keepalive)
            return
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval = self._settings.session_expiry_seconds
        properties.ReceiveMaximum = RECEIVE_MAXIMUM
        self._client.connect(address.host, address.port, keepalive, clean_start=False, properties=properties)

    async def _answer(self, mid: int | None) -> list[ReasonCode]:
        self.flush()
        while mid is None or mid not in self._answers:
            self._answered.clear()
            await self._answered.wait()
        return self._answers.pop(mid)

    def _ping(self) -> None:
        if self._unanswered_pings >= _MOST_UNANSWERED_PINGS:
            self._end(causes.failure(self._settings, TimeoutError()))
            self.close(with_will=True)
        elif self.is_open:
            self._unanswered_pings += not self.paused
            self._client.ping()
            self.flush()

    def _read_soon(self) -> None:
        """The selector knows nothing of bytes that are already buffered."""
        self._next_turn = self._next_turn or self._loop.call_soon(self._read)

    def _read(self) -> None:
        if self._next_turn:
            self._next_turn.cancel()
            self._next_turn = None
        if self.paused or self._descriptor is None:
            return
        client = self._client
        client.dry, self._unanswered_pings = False, 0
        deadline = time.monotonic() + _READ_TURN_SECONDS
        try:
            self._listener.heard()
            while not (client.dry or self.paused or self._descriptor is None):
                client.loop_read()
                if time.monotonic() > deadline:
                    break
            connected = client.socket()
            self._unread = not client.dry
            if connected and (not client.dry or getattr(connected, "pending", int)()):
                self._read_soon()
            self._listener.turn_ended()
        except Exception as error:
            # Half a packet may have been read, so the only way on is a new connection.
            self._end(causes.failure(self._settings, error))
            self.close(with_will=True)

    def _on_connect(
        self,
        _: object,
        __: object,
        flags: paho.ConnectFlags,
        reason: ReasonCode,
        properties: Properties | None,
    ) -> None:
        if reason.is_failure:
            self._end(causes.refusal(self._settings, reason))
            return
        self.session_present = flags.session_present
        self.window = min(getattr(properties, "ReceiveMaximum", _SEND_MAXIMUM), _SEND_MAXIMUM)
        self._largest_packet = getattr(properties, "MaximumPacketSize", self._largest_packet)
        self._keepalive_seconds = getattr(properties, "ServerKeepAlive", 0) or self._keepalive_seconds
        self.granted_expiry_seconds = getattr(properties, "SessionExpiryInterval", None)
        self._accepted.set()
        self._answered.set()

    def _on_answer(self, _: object, __: object, mid: int, reasons: list[ReasonCode], ___: object) -> None:
        self._answers[mid] = reasons
        self._answered.set()

    def _on_disconnect(self, flags: paho.DisconnectFlags, reason: ReasonCode) -> None:
        self._end(causes.refusal(self._settings, reason) if flags.is_disconnect_packet_from_server else None)

    def _end(self, cause: BrokerError | None) -> None:
        lost = BrokerError(f"the connection to {self._settings.address} was lost: see the broker's log")
        self._cause = (
            self._cause or cause or (lost if self._accepted.is_set() else causes.hung_up(self._settings))
        )
        self._ended.set()
        self._answered.set()

    def _stop_watching(self) -> None:
        if self._descriptor is not None:
            self._loop.remove_reader(self._descriptor)
            self._loop.remove_writer(self._descriptor)
            self._descriptor = None
