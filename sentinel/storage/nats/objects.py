"""Objects in JetStream's object store, in its usual format, so that `nats object` lists and fetches them.

nats-py's own `put` gives up at an election and names its chunks at random, so a killed upload could never
be cleared away. Here the chunks carry the object's name.
"""

import asyncio
import base64
import hashlib

import msgspec

from sentinel.storage.nats.jetstream import JetStream

_CHUNK_BYTES = 256 << 10


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode()


class Objects:
    """A name is one or more subject tokens, and is never used twice."""

    def __init__(self, jet: JetStream, bucket: str) -> None:
        self._jet = jet
        self._bucket = bucket
        self._stream = f"OBJ_{bucket}"

    async def put(self, name: str, data: bytes | memoryview) -> None:
        size = min(_CHUNK_BYTES, self._jet.client.max_payload // 2)
        starts = range(0, len(data), size)
        for start in starts:
            once = {"Nats-Msg-Id": f"{name}/{start}"}
            await self._jet.publish(self._chunks(name), bytes(data[start : start + size]), once)
        digest = (await asyncio.to_thread(hashlib.sha256, data)).digest()
        description = {
            "name": name,
            "bucket": self._bucket,
            "nuid": name,
            "size": len(data),
            "chunks": len(starts),
            "digest": f"SHA-256={_base64(digest)}",
            "options": {"max_chunk_size": size},
        }
        await self._jet.publish(
            self._description(name), msgspec.json.encode(description), {"Nats-Rollup": "sub"}
        )

    async def get(self, name: str) -> bytes:
        """Whatever there is of it, for the caller to check."""
        chunks, after = [], 0
        while record := await self._jet.following(self._stream, self._chunks(name), after):
            chunks.append(record.data)
            after = record.sequence
        return b"".join(chunks)

    async def names(self, prefix: str) -> list[str]:
        """Those that are one token longer than `prefix`, unfinished ones too."""
        subjects = await self._jet.subjects(self._stream, self._chunks(f"{prefix}.*"))
        return [subject.removeprefix(self._chunks("")) for subject in subjects]

    async def delete(self, name: str) -> None:
        await self._jet.purge(self._stream, self._description(name))
        await self._jet.purge(self._stream, self._chunks(name))

    def _chunks(self, name: str) -> str:
        return f"$O.{self._bucket}.C.{name}"

    def _description(self, name: str) -> str:
        return f"$O.{self._bucket}.M.{_base64(name.encode())}"
