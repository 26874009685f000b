"""MQTT 5 and 3.1.1 packets, to and from bytes. Section numbers are those of the OASIS standard for MQTT 5.

paho's public classes handle the properties and the reason codes, which come a few times a connection.
Messages and acknowledgements are framed here, since paho's client takes longer over one than judging does.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sentinel.pipeline.publications import Publication

PING = bytes([PacketTypes.PINGREQ << 4, 0])
GOODBYE = bytes([PacketTypes.DISCONNECT << 4, 0])
FIRST_FAILURE = 0x80

_ID_PACKET = struct.Struct("!BBH")
_NO_PROPERTIES = b"\0"
# 3.8.3.1: leave out the client's own messages, and send the retained ones only for a new subscription.
_NO_LOCAL, _RETAINED_IF_NEW = 0x04, 0x10
# MQTT 5's code for each of 3.1.1's answers to a CONNECT.
_CONNACK_CODES = {0: 0, 1: 0x84, 2: 0x85, 3: 0x88, 4: 0x86, 5: 0x87}


class MalformedPacket(ValueError):
    pass


class IncomingMessage(msgspec.Struct, gc=False):
    """A PUBLISH from the broker."""

    # Empty if it is not UTF-8.
    topic: str
    payload: bytes
    qos: int
    retain: bool
    dup: bool
    # Its packet id, or 0 at QoS 0.
    mid: int


class Control(NamedTuple):
    """Any other packet."""

    kind: int
    body: bytes

    @property
    def mid(self) -> int:
        return self.body[0] << 8 | self.body[1]


class Reader:
    """Takes the broker's bytes in pieces of any size."""

    def __init__(self, *, v5: bool) -> None:
        self._v5 = v5
        self._unfinished: list[bytes] = []
        self._missing_bytes = 0

    def feed(self, data: bytes) -> list[IncomingMessage | Control]:
        """The packets that are now whole. Raises `MalformedPacket`, after which the stream is useless."""
        if self._unfinished:
            self._unfinished.append(data)
            self._missing_bytes -= len(data)
            if self._missing_bytes > 0:
                return []
            data, self._unfinished = b"".join(self._unfinished), []
        packets: list[IncomingMessage | Control] = []
        at, size = 0, len(data)
        while at < size:
            try:
                length, start = _read_length(data, at + 1)
            except IndexError:
                length, start = 1, size
            if (end := start + length) > size:
                self._unfinished, self._missing_bytes = [data[at:]], end - size
                break
            if (kind := data[at] >> 4) == PacketTypes.PUBLISH:
                packets.append(self._delivery(data, data[at], start, end))
            else:
                packets.append(Control(kind, data[start:end]))
            at = end
        return packets

    def _delivery(self, data: bytes, flags: int, start: int, end: int) -> IncomingMessage:
        """3.3. Properties are stepped over unread, so no publisher's odd one can hold up the session."""
        qos, mid = flags >> 1 & 3, 0
        try:
            at = topic_end = start + 2 + (data[start] << 8 | data[start + 1])
            if qos:
                mid, at = data[at] << 8 | data[at + 1], at + 2
            if self._v5:
                length, at = _read_length(data, at)
                at += length
        except IndexError:
            at = end + 1
        if at > end or qos == 3 or (qos and not mid):
            raise MalformedPacket("a message's header is malformed")
        try:
            topic = data[start + 2 : topic_end].decode()
        except UnicodeDecodeError:
            topic = ""
        return IncomingMessage(topic, data[at:end], qos, flags & 1 != 0, flags & 8 != 0, mid)


def _read_length(data: bytes, at: int) -> tuple[int, int]:
    """1.5.5: a variable byte integer, and where it ends. Raises `IndexError` if it is cut short."""
    if (length := data[at]) < 0x80:
        return length, at + 1
    length &= 0x7F
    for place in (1, 2, 3):
        length |= (data[at + place] & 0x7F) << 7 * place
        if data[at + place] < 0x80:
            return length, at + place + 1
    raise MalformedPacket("a length has more than four bytes")


def reason(kind: int, code: int) -> ReasonCode:
    """A code that the standard does not have for this kind of packet counts as an unspecified error."""
    try:
        return ReasonCode(kind, identifier=code)
    except (KeyError, ValueError):
        return ReasonCode(kind, identifier=FIRST_FAILURE)


def read_connack(body: bytes) -> tuple[bool, ReasonCode, Any]:
    """3.2: whether the session was there, the answer, and the properties.

    A broker that speaks only 3.1.1 refuses MQTT 5 in its own form, which has no properties.
    """
    properties: Any = Properties(PacketTypes.CONNACK)  # type: ignore[no-untyped-call]
    if len(body) > 2:
        properties.unpack(body[2:])
    code = body[1] if body[1] >= FIRST_FAILURE else _CONNACK_CODES.get(body[1], FIRST_FAILURE)
    return bool(body[0] & 1), reason(PacketTypes.CONNACK, code), properties


def read_answers(packet: Control, *, v5: bool) -> list[ReasonCode]:
    """3.9 and 3.11: the answer for each filter of a SUBSCRIBE or an UNSUBSCRIBE."""
    start = sum(_read_length(packet.body, 2)) if v5 else 2
    return [reason(packet.kind, code) for code in packet.body[start:]]


def _packet(kind: int, flags: int, body: bytes) -> bytes:
    head, length = [kind << 4 | flags], len(body)
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + body


def _counted(data: bytes) -> bytes:
    return len(data).to_bytes(2) + data


def connect(
    client_id: str,
    credentials: tuple[str, str],
    will: Publication | None,
    keepalive_seconds: int,
    properties: dict[str, int] | None,
) -> bytes:
    """3.1, for a session that lasts. With no properties it is 3.1.1."""
    flags, level, packed, fields = 0, 4, b"", [_counted(client_id.encode())]
    if properties is not None:
        wanted: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        for name, value in properties.items():
            setattr(wanted, name, value)
        level, packed = 5, wanted.pack()
    if will:
        # The will is sent at QoS 1.
        flags |= 0x0C | will.retain << 5
        fields += [_NO_PROPERTIES * (level == 5), _counted(will.topic.encode()), _counted(will.payload)]
    for flag, text in zip((0x80, 0x40), credentials, strict=True):
        if text:
            flags |= flag
            fields.append(_counted(text.encode()))
    head = _counted(b"MQTT") + struct.pack("!BBH", level, flags, keepalive_seconds) + packed
    return _packet(PacketTypes.CONNECT, 0, head + b"".join(fields))


def subscribe(mid: int, filters: Sequence[str], qos: int, *, v5: bool, news_only: bool) -> bytes:
    """3.8. `news_only` leaves out what the client has had already, which only MQTT 5 can ask for."""
    options = bytes([qos | (_NO_LOCAL | _RETAINED_IF_NEW) * (v5 and news_only)])
    wanted = b"".join(_counted(each.encode()) + options for each in filters)
    return _packet(PacketTypes.SUBSCRIBE, 2, mid.to_bytes(2) + _NO_PROPERTIES * v5 + wanted)


def unsubscribe(mid: int, filters: Sequence[str], *, v5: bool) -> bytes:
    unwanted = b"".join(_counted(each.encode()) for each in filters)
    return _packet(PacketTypes.UNSUBSCRIBE, 2, mid.to_bytes(2) + _NO_PROPERTIES * v5 + unwanted)


def publish(mid: int, topic: bytes, payload: bytes, *, retain: bool, v5: bool) -> bytes:
    """3.3, at QoS 1."""
    body = b"".join((len(topic).to_bytes(2), topic, mid.to_bytes(2), _NO_PROPERTIES * v5, payload))
    return _packet(PacketTypes.PUBLISH, 2 | retain, body)


def acknowledgements(kind: int, mids: Iterable[int]) -> bytes:
    """3.4, 3.5 and 3.7. For a success, both versions have the same form."""
    pack, first = _ID_PACKET.pack, kind << 4
    return b"".join([pack(first, 2, mid) for mid in mids])
