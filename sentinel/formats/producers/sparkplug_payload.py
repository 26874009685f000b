"""The part of Sparkplug B's Protocol Buffers schema that holds numbers. Other fields are passed over."""

import zlib
from functools import cache
from typing import Any

from sentinel.config.decoding import DecodingSettings
from sentinel.formats.reasons import MALFORMED, TOO_LARGE, Unusable

# Field numbers and types are those of the specification's chapter 6. A star marks a repeated field.
# Text is declared as bytes, so that one badly encoded name costs no other metric.
_SCHEMA = {
    "Payload": {
        "timestamp": (1, "uint64"),
        "metrics": (2, "*Metric"),
        "uuid": (4, "bytes"),
        "body": (5, "bytes"),
    },
    "Metric": {
        **{
            "name": (1, "bytes"),
            "alias": (2, "uint64"),
            "timestamp": (3, "uint64"),
            "datatype": (4, "uint32"),
        },
        **{"is_null": (7, "bool"), "properties": (9, "Properties"), "template": (18, "Template")},
        **{"int": (10, "uint32"), "long": (11, "uint64"), "float": (12, "float"), "double": (13, "double")},
    },
    "Properties": {"keys": (1, "*bytes"), "values": (2, "*Property")},
    "Property": {"int": (3, "uint32"), "text": (8, "bytes")},
    "Template": {"metrics": (2, "*Metric"), "is_definition": (5, "bool")},
}
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def parse_payload(data: bytes, limits: DecodingSettings) -> Any:
    from google.protobuf.message import DecodeError

    try:
        payload = _payload_class().FromString(data)
        if payload.uuid == b"SPBV1.0_COMPRESSED":
            data = zlib.decompressobj(_ZLIB_OR_GZIP).decompress(payload.body, limits.max_payload_bytes + 1)
            if len(data) > limits.max_payload_bytes:
                raise Unusable(TOO_LARGE, "the payload expands beyond max_payload_bytes")
            payload = _payload_class().FromString(data)
    except (DecodeError, zlib.error):
        raise Unusable(MALFORMED, "the payload is not Sparkplug B") from None
    return payload


@cache
def _payload_class() -> Any:
    """Built on first use from a description, so that no generated code ties us to one protobuf release."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    described = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto", syntax="proto2")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            label = described.LABEL_REPEATED if kind.startswith("*") else described.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if (kind := kind.lstrip("*")) in _SCHEMA:
                field.type, field.type_name = described.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = described.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))
