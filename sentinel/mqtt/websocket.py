"""MQTT's bytes inside a websocket. It does no I/O itself."""

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.protocol import State
from websockets.typing import Origin, Subprotocol
from websockets.uri import parse_uri

from sentinel.config.service import Address

# Some brokers limit the size of a frame. A packet may span several.
_FRAME_BYTES = 1 << 16


class NoWebsocket(ConnectionError):
    """The server did not agree to one."""


class Websocket:
    def __init__(self, address: Address) -> None:
        place = str(address).removesuffix(address.path.partition("?")[0])
        self._protocol = ClientProtocol(
            parse_uri(place + address.path),
            origin=Origin("http" + place.removeprefix("ws")),
            subprotocols=[Subprotocol("mqtt")],
            max_size=None,
        )
        self._protocol.send_request(self._protocol.connect())

    @property
    def is_open(self) -> bool:
        return self._protocol.state is State.OPEN

    @property
    def has_ended(self) -> bool:
        return self._protocol.handshake_exc is not None or self._protocol.state > State.OPEN

    def unwrap(self, data: bytes) -> bytes:
        self._protocol.receive_data(data)
        frames = (each for each in self._protocol.events_received() if isinstance(each, Frame))
        return b"".join(each.data for each in frames if each.opcode in (Opcode.BINARY, Opcode.CONT))

    def wrap(self, data: bytes) -> bytes:
        """What there is to send, with whatever the websocket has to say itself, such as a pong."""
        for at in range(0, len(data) if self.is_open else 0, _FRAME_BYTES):
            self._protocol.send_binary(data[at : at + _FRAME_BYTES])
        return b"".join(self._protocol.data_to_send())
