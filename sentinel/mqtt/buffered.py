"""The only code that leans on paho's private methods."""

import contextlib
import io
import socket
from collections.abc import Callable
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.exception import MalformedPacket

_CHUNK_BYTES = 1 << 16


class BufferedClient(paho.Client):
    """paho makes three system calls to read a message and one to acknowledge it. This shares them out.

    It only moves bytes: every packet is still paho's to parse and to build.
    """

    deliver: Callable[[paho.MQTTMessage], None]

    def __init__(self, *args: Any, **options: Any) -> None:
        self._incoming = io.BytesIO()
        self.outgoing = bytearray()
        self.dry = False
        self._sending = b""
        super().__init__(*args, **options)

    def _handle_publish(self) -> MQTTErrorCode:
        try:
            return super()._handle_publish()
        except MalformedPacket:
            # paho hangs up on some properties that brokers let through, and the message would come back
            # for ever. Read as 3.1.1, they spoil only their own payload, which is counted and acknowledged.
            protocol, self._protocol = self._protocol, paho.MQTTv311
            try:
                return super()._handle_publish()
            finally:
                self._protocol = protocol

    def _handle_on_message(self, message: paho.MQTTMessage) -> None:
        # paho's own takes two locks and searches for callbacks by topic, of which there are none.
        self.deliver(message)

    def _sock_recv(self, bufsize: int) -> bytes:
        if data := self._incoming.read(bufsize):
            return data
        self.dry = True
        self._incoming = io.BytesIO(super()._sock_recv(_CHUNK_BYTES))
        self.dry = False
        return self._incoming.read(bufsize)

    def _sock_send(self, buf: bytes | bytearray) -> int:
        self.outgoing += buf
        return len(buf)

    def send_buffered(self) -> bool:
        """Whether all has gone. TLS and websockets must be offered the same bytes again after a stall."""
        while self._sending or self.outgoing:
            if not self._sending:
                self._sending = bytes(self.outgoing[:_CHUNK_BYTES])
                del self.outgoing[:_CHUNK_BYTES]
            try:
                sent = super()._sock_send(self._sending)
            except BlockingIOError:
                return False
            if not sent:
                return False
            self._sending = self._sending[sent:]
        return True

    def _sock_close(self) -> None:
        # paho closes the socket as soon as it believes that its DISCONNECT has gone.
        with contextlib.suppress(OSError):
            self.send_buffered()
        super()._sock_close()

    def ping(self) -> None:
        self._send_pingreq()

    def hang_up(self) -> None:
        """Close the socket without a DISCONNECT, so that the broker publishes the will."""
        self._sock_close()

    def send_without_delay(self) -> None:
        # A websocket wraps the real socket.
        plain: Any = getattr(self.socket(), "_socket", self.socket())
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
