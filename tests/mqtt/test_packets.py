"""The packets, against the standard's layouts and against bytes that no broker should send."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import convert_connack_rc_to_reason_code
from paho.mqtt.packettypes import PacketTypes

from sentinel.mqtt import packets
from sentinel.mqtt.packets import Control, IncomingMessage, MalformedPacket, Reader

STREAM = (
    b"\x30\x07\x00\x03a/b\x001"
    # Sent again and retained, with a content type.
    b"\x3b\x0d\x00\x01t\x01\x02\x04\x03\x00\x01x2.5"
    b"\xd0\x00"
    b"\x32\x87\x01\x00\x02\xff\xfe\x00\x09\x00" + b"y" * 128 + b"\x40\x03\x00\x07\x87"
)
PACKETS = [
    IncomingMessage("a/b", b"1", qos=0, retain=False, dup=False, mid=0),
    IncomingMessage("t", b"2.5", qos=1, retain=True, dup=True, mid=258),
    Control(PacketTypes.PINGRESP, b""),
    IncomingMessage("", b"y" * 128, qos=1, retain=False, dup=False, mid=9),
    Control(PacketTypes.PUBACK, b"\x00\x07\x87"),
]


def read(data, size, *, v5=True):
    reader = Reader(v5=v5)
    return [packet for at in range(0, len(data), size) for packet in reader.feed(data[at : at + size])]


def test_how_the_bytes_are_split_changes_nothing():
    for size in range(1, len(STREAM) + 1):
        assert read(STREAM, size) == PACKETS


@pytest.mark.parametrize("v5", [True, False])
@pytest.mark.parametrize("length", [127, 128, 16_383, 16_384, 2_097_151, 2_097_152])
def test_a_message_is_read_as_written_at_each_size_of_length(length, v5):
    payload = b"x" * (length - 6 - v5)
    written = packets.publish(65_535, "é".encode(), payload, retain=True, v5=v5)
    assert len(written) == 1 + -(-length.bit_length() // 7) + length
    assert read(written, 4096, v5=v5) == [IncomingMessage("é", payload, 1, True, False, 65_535)]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\x30\x80\x80\x80\x80\x01", id="a length of five bytes"),
        pytest.param(b"\x30\x03\x00\x09a" + b"\xd0\x00" * 9, id="a topic that runs into the next packet"),
        pytest.param(b"\x30\x04\x00\x01a\x05", id="properties that run past the end"),
        pytest.param(b"\x32\x06\x00\x01a\x00\x00\x00", id="a packet id of zero"),
        pytest.param(b"\x36\x06\x00\x01a\x00\x01\x00", id="QoS 3"),
        pytest.param(b"\x30\x00", id="no topic"),
    ],
)
def test_a_malformed_packet_is_refused(data):
    with pytest.raises(MalformedPacket):
        read(data, len(data))


@given(st.binary(max_size=60), st.booleans())
def test_any_bytes_give_the_same_packets_or_the_same_refusal_whole_and_one_by_one(data, v5):
    def outcome(size):
        try:
            return read(b"\x32" + data, size, v5=v5)
        except MalformedPacket:
            return None

    assert outcome(1) == outcome(100)


@pytest.mark.parametrize("code", range(7))
def test_the_older_versions_answers_have_the_names_that_paho_gives_them(code):
    assert str(packets.read_connack(bytes([0, code]))[1]) == str(convert_connack_rc_to_reason_code(code))


def test_an_unknown_reason_code_is_a_refusal():
    granted, unknown = packets.read_answers(Control(PacketTypes.SUBACK, b"\x00\x01\x00\x01\xfe"), v5=True)
    assert (granted.value, unknown.is_failure) == (1, True)
