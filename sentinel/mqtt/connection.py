"""One MQTT connection, which acknowledges a message only when told to.

A connection is never reopened, so an acknowledgement cannot reach a session that it was not meant for.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Sequence
from typing import Protocol

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from sentinel.config.service import BrokerSettings
from sentinel.mqtt import causes, packets
from sentinel.mqtt.causes import BrokerError
from sentinel.mqtt.packets import Control, IncomingMessage
from sentinel.mqtt.wire import Wire
from sentinel.pipeline.publications import Publication

# Unacknowledged messages that an MQTT 5 broker may send. What is sent takes no room in its queue,
# which in Mosquitto holds only 1,000 by default, so this is the burst that is safe however slow the disk.
RECEIVE_MAXIMUM = 16_384
_SEND_MAXIMUM, _USUAL_WINDOW = 256, 20
_HELD_BACK_SECONDS = 0.02
_LAST_ID = 65_535
_CONNACK_SECONDS = 10
_PINGS_A_KEEPALIVE, _MOST_UNANSWERED_PINGS = 2, 3


class Listener(Protocol):
    def heard(self) -> None:
        """The broker has sent something, which is about to be read."""

    def received(self, connection: "Connection", message: IncomingMessage) -> None: ...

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
        # 3.1.1 does not tell the broker's window, but no more than it is ever acknowledged at once.
        self._most_acknowledged, self._window_full_at = _USUAL_WINDOW, 0.0
        # Whether the cause of its end is known, and will be avoided.
        self.end_explained = False
        # How long the broker will keep the session, if it has said.
        self.granted_expiry_seconds: int | None = None
        self._settings = settings
        self._listener = listener
        self._accepted = asyncio.Event()
        self._ended = asyncio.Event()
        self._cause: BrokerError | None = None
        self._answers: dict[int, list[ReasonCode]] = {}
        self._answered = asyncio.Event()
        self._largest_packet = 1 << 28
        self._keepalive_seconds = settings.keepalive_seconds
        self._unanswered_pings = 0
        self._tls = causes.tls_context(settings)
        self._wire = Wire(settings.address, self._on_data, lambda: self._end(None))
        self._reader = packets.Reader(v5=v5)
        # Read, and not yet handed over because of a pause.
        self._unhandled: deque[IncomingMessage | Control] = deque()
        self._outgoing = bytearray(self._greeting(client_id, will))
        self._last_id = 0
        self._unanswered_ids: set[int] = set()
        # Only subscriptions that another client left in the session bring QoS 2.
        self._ids_at_qos_2: set[int] = set()

    @property
    def is_open(self) -> bool:
        return self._accepted.is_set() and not self._ended.is_set()

    @property
    def behind(self) -> bool:
        """Whether messages come faster than they are read, or under 3.1.1 than they are acknowledged."""
        held_back = time.monotonic() - self._window_full_at < _HELD_BACK_SECONDS
        return (self._wire.has_backlog or held_back) and self.is_open and not self.paused

    def explain_end(self) -> None:
        self.end_explained = True

    async def open(self) -> None:
        """Raises `BrokerError`. Messages can arrive before it returns."""
        try:
            await self._wire.open(self._tls)
        except (OSError, UnicodeError) as error:
            raise causes.failure(self._settings, error) from None
        self.flush()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CONNACK_SECONDS):
                await self._answered.wait()
        if not self._accepted.is_set():
            raise self._cause or causes.hung_up(self._settings)

    async def keep_alive(self) -> None:
        """Run until the connection ends, and raise the cause as `BrokerError`.

        It pings early, since NATS's gateway may hang up as soon as the keep-alive has run out. And it does
        not blame the broker for a silence that is this side's own pause or stall.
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
        mid, qos = self._new_id(), self._settings.qos
        self._outgoing += packets.subscribe(mid, filters, qos, v5=self.v5, news_only=True)
        return dict(zip(filters, await self._answer(mid), strict=False))

    async def watch(self, topic: str) -> None:
        """Subscribe to a value that the broker retains, and get it now. A refusal is passed over."""
        mid = self._new_id()
        self._outgoing += packets.subscribe(mid, [topic], 0, v5=self.v5, news_only=False)
        await self._answer(mid)

    async def unsubscribe(self, filters: list[str]) -> None:
        mid = self._new_id()
        self._outgoing += packets.unsubscribe(mid, filters, v5=self.v5)
        await self._answer(mid)

    def acknowledge(self, mids: Sequence[int]) -> None:
        self._most_acknowledged = max(self._most_acknowledged, len(mids))
        if not self.v5 and 2 * len(mids) >= self._most_acknowledged:
            self._window_full_at = time.monotonic()
        if self._ids_at_qos_2:
            for mid in mids:
                kind = PacketTypes.PUBREC if mid in self._ids_at_qos_2 else PacketTypes.PUBACK
                self._outgoing += packets.acknowledgements(kind, [mid])
            self._ids_at_qos_2.difference_update(mids)
        else:
            self._outgoing += packets.acknowledgements(PacketTypes.PUBACK, mids)
        self.flush()

    def publish(self, publication: Publication) -> int | None:
        """Queue it for `flush`, and return its packet id, or None if it is too large ever to be sent."""
        topic, payload = publication.topic.encode(), publication.payload
        if len(topic) > 65535 or len(topic) + len(payload) + 16 > self._largest_packet:
            return None
        mid = self._new_id()
        self._outgoing += packets.publish(mid, topic, payload, retain=publication.retain, v5=self.v5)
        return mid

    def flush(self) -> None:
        if self._outgoing:
            self._wire.write(bytes(self._outgoing))
            self._outgoing.clear()

    def pause(self, paused: bool) -> None:
        """Stop reading or go on, for a broker that sends more than it was asked to."""
        if paused == self.paused or self._ended.is_set():
            return
        self.paused = paused
        self._wire.pause(paused)
        if self._unhandled and not paused:
            asyncio.get_running_loop().call_soon(self._on_data, b"")

    def close(self, *, with_will: bool) -> None:
        """Without a DISCONNECT, the broker publishes the will."""
        if self.is_open and not with_will:
            self._outgoing += packets.GOODBYE
        self.flush()
        self._end(None)

    def _greeting(self, client_id: str, will: Publication | None) -> bytes:
        settings, user = self._settings, self._settings.credentials[0]
        wishes = {"SessionExpiryInterval": settings.session_expiry_seconds, "ReceiveMaximum": RECEIVE_MAXIMUM}
        credentials = user, causes.password(settings) if user else ""
        return packets.connect(
            client_id, credentials, will, settings.keepalive_seconds, wishes if self.v5 else None
        )

    def _new_id(self) -> int:
        """Callers keep to `window`, so one is always free."""
        assert len(self._unanswered_ids) < _LAST_ID
        while (mid := self._last_id % _LAST_ID + 1) in self._unanswered_ids:
            self._last_id = mid
        self._last_id = mid
        self._unanswered_ids.add(mid)
        return mid

    async def _answer(self, mid: int) -> list[ReasonCode]:
        self.flush()
        while mid not in self._answers:
            self._answered.clear()
            await self._answered.wait()
        return self._answers.pop(mid)

    def _ping(self) -> None:
        if self._unanswered_pings >= _MOST_UNANSWERED_PINGS:
            self._end(causes.failure(self._settings, TimeoutError()))
        elif self.is_open:
            self._unanswered_pings += not self.paused
            self._outgoing += packets.PING
            self.flush()

    def _on_data(self, data: bytes) -> None:
        if self._ended.is_set():
            return
        self._unanswered_pings = 0
        unhandled, received = self._unhandled, self._listener.received
        try:
            self._listener.heard()
            unhandled.extend(self._reader.feed(data))
            while unhandled and not self.paused:
                packet = unhandled.popleft()
                if isinstance(packet, Control):
                    self._on_control(packet)
                    continue
                if packet.qos == 2:
                    self._ids_at_qos_2.add(packet.mid)
                received(self, packet)
            self._listener.turn_ended()
        except Exception as error:
            # The only way on is a new connection, on which the broker sends again what is unacknowledged.
            self._end(causes.failure(self._settings, error) if self._accepted.is_set() else None)

    def _on_control(self, packet: Control) -> None:
        kind, body = packet
        if kind == PacketTypes.CONNACK:
            self._on_connack(body)
        elif kind == PacketTypes.DISCONNECT:
            self._end(causes.refusal(self._settings, packets.reason(kind, body[0] if body else 0)))
        elif not self._accepted.is_set():
            self._end(None)
        elif kind == PacketTypes.PUBACK:
            self._unanswered_ids.discard(packet.mid)
            refused = len(body) > 2 and body[2] >= packets.FIRST_FAILURE
            self._listener.published(packet.mid, str(packets.reason(kind, body[2])) if refused else None)
        elif kind in (PacketTypes.SUBACK, PacketTypes.UNSUBACK):
            self._unanswered_ids.discard(packet.mid)
            self._answers[packet.mid] = packets.read_answers(packet, v5=self.v5)
            self._answered.set()
        elif kind == PacketTypes.PUBREL:
            self._outgoing += packets.acknowledgements(PacketTypes.PUBCOMP, [packet.mid])
            self.flush()
        elif kind != PacketTypes.PINGRESP:
            raise packets.MalformedPacket(f"a packet of type {kind} is not for a client")

    def _on_connack(self, body: bytes) -> None:
        self.session_present, reason, properties = packets.read_connack(body)
        if reason.is_failure:
            self._end(causes.refusal(self._settings, reason))
            return
        self.window = min(getattr(properties, "ReceiveMaximum", _SEND_MAXIMUM), _SEND_MAXIMUM)
        self._largest_packet = getattr(properties, "MaximumPacketSize", self._largest_packet)
        self._keepalive_seconds = getattr(properties, "ServerKeepAlive", 0) or self._keepalive_seconds
        self.granted_expiry_seconds = getattr(properties, "SessionExpiryInterval", None)
        self._accepted.set()
        self._answered.set()

    def _end(self, cause: BrokerError | None) -> None:
        lost = BrokerError(f"the connection to {self._settings.address} was lost: see the broker's log")
        self._cause = (
            self._cause or cause or (lost if self._accepted.is_set() else causes.hung_up(self._settings))
        )
        self._wire.close()
        self._unhandled.clear()
        self._ended.set()
        self._answered.set()
