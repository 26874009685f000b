"""One stream's ledger of notifications. It is a chain, so only the stream's latest owner can write it."""

from sentinel.storage.nats.chain import Chain, body_of
from sentinel.storage.nats.namespace import Namespace

_PART_BYTES = 128 << 10
# Each part begins with these flags. A writer that died leaves parts with no last one.
_FIRST, _LAST = 1, 2


def ledger_subject(namespace: Namespace, stream: str) -> str:
    # No stream has a name with a NUL.
    return namespace.subject("commits", f"{stream}\0ledger")


class LedgerRecords:
    """A `LedgerStore`. Reading it fences out every earlier owner."""

    def __init__(self, namespace: Namespace, stream: str, epoch: int) -> None:
        self._jet, self._commits = namespace.jet, namespace.commits
        self._subject = ledger_subject(namespace, stream)
        self._chain = Chain(self._jet, self._commits, self._subject, epoch)

    async def read(self) -> bytes | None:
        await self._chain.claim()
        whole, parts, sequence = None, list[bytes](), 0
        while record := await self._jet.following(self._commits, self._subject, sequence):
            sequence = record.sequence
            if body := body_of(record):
                parts = [body[1:]] if body[0] & _FIRST else [*parts, body[1:]]
                whole = b"".join(parts) if body[0] & _LAST else whole
        return whole

    async def write(self, ledger: bytes) -> None:
        first = 0
        for start in range(0, len(ledger), _PART_BYTES):
            end = start + _PART_BYTES
            flags = _FIRST * (start == 0) | _LAST * (end >= len(ledger))
            await self._chain.append(bytes([flags]) + ledger[start:end])
            first = first or self._chain.sequence
        await self._jet.purge(self._commits, self._subject, before=first)
