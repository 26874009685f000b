"""A stream's snapshots. One counts as saved only once its lease names it, which is a compare-and-set."""

import asyncio
import time
from collections.abc import Collection

from msgspec.structs import replace

from sentinel.cluster.board import Board, Held, Stored
from sentinel.cluster.layout import Layout
from sentinel.core.snapshot import DamagedSnapshot, NewerSnapshot, pack, unpack
from sentinel.records import Saved
from sentinel.storage.folder import StateError
from sentinel.storage.nats.subjects import token_of
from sentinel.telemetry.logs import log


class Archive:
    def __init__(self, layout: Layout, board: Board, name: str, held: Held) -> None:
        self.held = held
        self.epoch = held.revision
        self.bytes = 0
        self.stored_at = time.time()
        self.damaged: set[Stored] = set()
        self._layout = layout
        self._board = board
        self._name = name
        self._uploads = 0

    async def read(self) -> tuple[Saved | None, int]:
        """The newest sound snapshot, if there ever was one, and its last commit. Raises `StateError`."""
        for stored in self.held.lease.snapshots:
            data = await self._layout.objects.get(stored.name)
            try:
                self.bytes = len(data)
                return await asyncio.to_thread(unpack, data), stored.commit_sequence
            except NewerSnapshot as error:
                raise StateError(f"a newer release saved {self._name} ({error}): upgrade") from None
            except DamagedSnapshot as error:
                self.damaged.add(stored)
                log.error("snapshot_damaged", stream=self._name, object=stored.name, cause=str(error))
        if self.held.lease.snapshots:
            fix = "restore NATS from a backup, or give the stream a new name to learn afresh"
            raise StateError(f"every snapshot of {self._name} is damaged: {fix}")
        return None, 0

    async def write(self, saved: Saved, commit_sequence: int) -> None:
        """Raises `Fenced`, or `JetStreamError` if there is no room. One call at a time."""
        layout, prefix = self._layout, token_of(self._name)
        data = await asyncio.to_thread(pack, saved)
        self._uploads += 1
        stored = Stored(f"{prefix}.{self.epoch}-{self._uploads}", commit_sequence)
        await self._clear_away()
        await layout.objects.put(stored.name, data)
        kept = (stored, *(each for each in self.held.lease.snapshots if each not in self.damaged))[:2]
        self.held = await self._board.swap(
            self._name, replace(self.held.lease, snapshots=kept), self.held.revision
        )
        self.bytes, self.stored_at = len(data), time.time()
        self.damaged.clear()
        await self._clear_away()
        # The commit at that sequence stays, so the chain is never empty.
        if oldest := kept[-1].commit_sequence:
            await layout.jet.purge(layout.commits, layout.subject("commits", self._name), before=oldest)

    async def _clear_away(self) -> None:
        kept = {each.name for each in self.held.lease.snapshots}
        await clear_away(self._layout, self._name, self.epoch, kept)


async def clear_away(layout: Layout, stream: str, epoch: int, kept: Collection[str] = ()) -> None:
    """Delete a stream's snapshots and unfinished uploads, but nothing of an owner later than `epoch`."""
    for name in await layout.objects.names(token_of(stream)):
        if name not in kept and int(name.rpartition(".")[2].partition("-")[0]) <= epoch:
            await layout.objects.delete(name)
