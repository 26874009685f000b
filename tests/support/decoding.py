"""Messages to feed a decoder, and its answers in a form that is easy to compare."""

import json
import struct

from sentinel.config.decoding import DecodingSettings
from sentinel.config.stream import StreamSettings
from sentinel.formats.decoder import Decoder
from sentinel.formats.explanation import explanation
from sentinel.records import SECOND_NS, Message

# 2027-01-15T08:00:00Z
NOW = 1_800_000_000


def decoder(kind="readings", message_time=False, **decoding):
    return Decoder(
        StreamSettings(kind=kind, message_time=message_time, decoding=DecodingSettings(**decoding))
    )


def message(topic, payload, after=0, retain=False):
    """It arrives `after` seconds from NOW. A payload that is neither text nor bytes is sent as JSON."""
    if not isinstance(payload, bytes):
        payload = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
    return Message(topic, payload, NOW * SECOND_NS + round(after * SECOND_NS), retain)


def case(messages, readings=None, signal=None):
    """Messages, then the readings and the signal that the last of them gives."""
    return messages if isinstance(messages, list) else [messages], readings or {}, signal


def told(*messages, **settings):
    """The explanation of the last message, once a new decoder has taken the others."""
    taking = decoder(**settings)
    taking.decode(messages[:-1])
    return explanation(taking.explain(messages[-1]))


def values(explained):
    found = {f"{each['source']} {each['metric']}": each["value"] for each in explained["readings"]}
    assert len(found) == len(explained["readings"])
    return found


def counted(*messages, **settings):
    """The index of the message behind each record."""
    return decoder(**settings).decode(messages).origin


def protobuf(*fields):
    """Pairs of field number and value, encoded apart from the product's own schema.

    An int is a varint, a float a double, a one-element list a float32, and the rest are bytes or text.
    """

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        elif isinstance(value, float):
            out += varint(number << 3 | 1) + struct.pack("<d", value)
        elif isinstance(value, list):
            out += varint(number << 3 | 5) + struct.pack("<f", *value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


_METRIC_FIELDS = {"name": 1, "alias": 2, "ms": 3, "type": 4, "null": 7, "properties": 9}
_METRIC_FIELDS |= {"int": 10, "long": 11, "float": 12, "double": 13, "boolean": 14, "template": 18}


def spark_metric(**fields):
    return protobuf(*((_METRIC_FIELDS[name], value) for name, value in fields.items()))


def spark(kind, path, *metrics, after=0):
    payload = protobuf((1, (NOW + after) * 1000), *((2, metric) for metric in metrics))
    return message(f"spBv1.0/mill/{kind}/{path}", payload, after)
