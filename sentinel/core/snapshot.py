"""Saved state as bytes: versioned, checksummed, and made of JSON and plain arrays only.

    magic (8) | version (4) | length of the JSON (8) | JSON | the arrays' bytes | SHA-256 of all before

In the JSON, an array stands as `{"$array": [type, shape]}`, so no saved dictionary is keyed by
users' text. Equal states give equal bytes. The .npy form is avoided because its header is read by
Python's own parser, which in 3.11 fails now and then when two threads use it at once.
"""

import hashlib
import io
import json
import math
import struct
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from sentinel.records import Saved

VERSION = 2

_MAGIC = b"SENTINEL"
_HEAD = struct.Struct("<8sIQ")
_DIGEST_BYTES = hashlib.sha256().digest_size


class DamagedSnapshot(Exception):
    """The bytes are not the ones that were written."""


class NewerSnapshot(Exception):
    """A later release wrote the bytes."""


def pack(saved: Saved) -> bytes:
    return b"".join(packed_parts(saved))


def packed_parts(saved: Saved) -> list[memoryview]:
    """The bytes in order, with the arrays' not copied: that would double the memory, and hold the GIL."""
    arrays: list[np.ndarray] = []

    def set_aside(value: object) -> dict[str, Any]:
        if not isinstance(value, np.ndarray):
            raise TypeError(f"saved state holds a {type(value).__name__}")
        if value.dtype.hasobject:
            raise ValueError("saved state holds an array of objects, which only pickle could keep")
        arrays.append(value)
        return {"$array": [dtype_to_descr(value.dtype), value.shape]}

    text = json.dumps(saved, default=set_aside, separators=(",", ":")).encode()
    parts = [memoryview(_HEAD.pack(_MAGIC, VERSION, len(text))), memoryview(text)]
    parts += (array.ravel().view(np.uint8).data for array in arrays)
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return [*parts, memoryview(digest.digest())]


def unpack(data: bytes) -> Saved:
    if len(data) < _HEAD.size + _DIGEST_BYTES or not data.startswith(_MAGIC):
        raise DamagedSnapshot("it does not begin as a snapshot does")
    if hashlib.sha256(memoryview(data)[:-_DIGEST_BYTES]).digest() != data[-_DIGEST_BYTES:]:
        raise DamagedSnapshot("its checksum does not match")
    _, version, length = _HEAD.unpack_from(data)
    if version > VERSION:
        raise NewerSnapshot(f"it has format {version}, and this release reads up to {VERSION}")
    source = io.BytesIO(data)
    source.seek(_HEAD.size)
    text = source.read(length)

    def take_up(fields: dict[str, Any]) -> Any:
        if fields.keys() != {"$array"}:
            return fields
        # Arrays were written in the order in which the JSON names them.
        description, shape = fields["$array"]
        kind = descr_to_dtype(description)
        raw = np.empty(math.prod(shape) * kind.itemsize, np.uint8)
        source.readinto(raw.data)
        return raw.view(kind).reshape(shape)

    saved: Saved = json.loads(text, object_hook=take_up)
    return saved
