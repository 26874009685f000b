"""A stream's snapshots. One counts as saved only once its lease names it, which is a compare-and-set."""

import asyncio
from collections.abc import Collection
from typing import Protocol

import msgspec
import numpy as np
import structlog

from sentinel.config.catalogue import narrowed
from sentinel.config.remembered import recalled, remembered
from sentinel.core.snapshot import DamagedSnapshot, NewerSnapshot, packed_parts, unpack
from sentinel.records import Saved
from sentinel.storage.folder import DiskTrouble, StateError
from sentinel.storage.nats.jetstream import JetStreamError
from sentinel.storage.nats.namespace import Namespace
from sentinel.storage.nats.subjects import token_of

log = structlog.get_logger()


class Stored(msgspec.Struct, frozen=True):
    """A snapshot in the object store, and the sequence of the last commit that it holds."""

    name: str
    commit_sequence: int


class SnapshotIndex(Protocol):
    """The lease of a stream, as far as snapshots need it."""

    name: str
    epoch: int

    @property
    def snapshots(self) -> tuple[Stored, ...]:
        """Newest first."""

    async def name_snapshots(self, snapshots: tuple[Stored, ...]) -> None:
        """Raises `Fenced`."""


def _packed(saved: Saved) -> memoryview:
    """Unlike `bytes.join`, numpy lets other threads run while it copies."""
    return np.concatenate([np.frombuffer(part, np.uint8) for part in packed_parts(saved)]).data


class SnapshotObjects:
    """A `SnapshotStore`."""

    def __init__(self, namespace: Namespace, index: SnapshotIndex) -> None:
        self.bytes = 0
        self._damaged: set[Stored] = set()
        self._namespace = namespace
        self._index = index
        self._uploads = 0

    @property
    def damaged_count(self) -> int:
        return len(self._damaged)

    async def read(self) -> Saved | None:
        name = self._index.name
        for stored in self._index.snapshots:
            data = await self._namespace.objects.get(stored.name)
            try:
                saved, self.bytes = await asyncio.to_thread(unpack, data), len(data)
                return self._upgraded(saved) | {"commit_sequence": stored.commit_sequence}
            except NewerSnapshot as error:
                raise StateError(f"a newer release saved {name} ({error}): upgrade") from None
            except DamagedSnapshot as error:
                self._damaged.add(stored)
                log.error("snapshot_damaged", stream=name, object=stored.name, cause=str(error))
        if self._index.snapshots:
            fix = "restore NATS from a backup, or give the stream a new name to learn afresh"
            raise StateError(f"every snapshot of {name} is damaged: {fix}")
        return None

    async def write(self, saved: Saved) -> None:
        index, data = self._index, await asyncio.to_thread(_packed, saved)
        self._uploads += 1
        stored = Stored(self._last_upload, saved["commit_sequence"])
        try:
            await self._clear_away()
            await self._namespace.objects.put(stored.name, data)
            sound = (each for each in index.snapshots if each not in self._damaged)
            await index.name_snapshots((stored, *sound)[:2])
            self.bytes = len(data)
            self._damaged.clear()
            await self._clear_away()
        except JetStreamError as error:
            raise DiskTrouble(f"{error}; give JetStream more room") from error

    async def delete_last_upload(self) -> None:
        """For a removed stream. `clear_away` finds objects by their chunks, which may be gone already."""
        await self._namespace.objects.delete(self._last_upload)

    @property
    def _last_upload(self) -> str:
        return f"{token_of(self._index.name)}.{self._index.epoch}-{self._uploads}"

    def _upgraded(self, saved: Saved) -> Saved:
        """Format 1 held the one pipeline under a name of its own, and the settings of every stream."""
        if "pipeline" not in saved:
            return saved
        current, name = self._namespace.settings, self._index.name
        settings = narrowed(recalled(saved["settings"], current), name) or narrowed(current, name)
        assert settings
        return {
            "settings": remembered(settings),
            "streams": [saved["pipeline"]],
            "parked": [],
            "set_aside": saved["tally"]["set_aside"],
            "outbox": saved["outbox"],
            "offsets": saved["tally"],
        }

    async def _clear_away(self) -> None:
        kept = {each.name for each in self._index.snapshots}
        await clear_away(self._namespace, self._index.name, self._index.epoch, kept)


async def clear_away(namespace: Namespace, stream: str, epoch: int, kept: Collection[str] = ()) -> None:
    """Delete a stream's snapshots and unfinished uploads, but nothing of an owner later than `epoch`."""
    for name in await namespace.objects.names(token_of(stream)):
        if name not in kept and int(name.rpartition(".")[2].partition("-")[0]) <= epoch:
            await namespace.objects.delete(name)
