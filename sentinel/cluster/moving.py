"""Moving a single daemon's state in: each stream's learning, and the daemon's session at the broker."""

import asyncio
import contextlib
from pathlib import Path

import msgspec

from sentinel.cluster.archive import Archive
from sentinel.cluster.board import INTAKE, Board, Lease
from sentinel.cluster.catalogue import Catalogue
from sentinel.cluster.layout import Layout
from sentinel.cluster.state import StreamState, Tally
from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.runtime.ledger import Ledger
from sentinel.runtime.migration import settings_of
from sentinel.runtime.outbox import Held
from sentinel.storage.folder import DiskTrouble, StateError, locked
from sentinel.storage.nats.connection import connect
from sentinel.storage.nats.jetstream import Fenced, JetStream, JetStreamError
from sentinel.storage.snapshots import Snapshots, snapshot_files

# Far more than a daemon has journaled and not yet acknowledged, and few enough for a lease.
_RECEIPTS = 8192


def heir_of(old: StreamSettings, catalogue: Catalogue) -> str | None:
    """The workers' stream with the same name, or else the same filter."""
    levels = old.topic.split("/")
    values = {key: levels[each.stream_level - 1 : each.stream_level] for key, each in catalogue.split.items()}
    made = [f"{key}/{value[0]}" for key, value in values.items() if value and value[0] not in ("+", "#")]
    for name in (old.key, *catalogue.whole, *made):
        new = catalogue.settings_of(name)
        alike = new and (new.kind, new.message_time) == (old.kind, old.message_time)
        if new and alike and (name == old.key or new.topic == old.topic):
            return name
    return None


async def move_in(settings: Settings, folder: Path) -> dict[str, int]:
    """Return each stream's count of messages. It may be run again after a failure. Raises `StateError`."""
    if not snapshot_files(folder):
        raise StateError(f"{folder} holds no daemon's state: give --state the daemon's folder")
    with locked(folder):
        try:
            earlier = settings_of(Snapshots(folder).read(), settings)
            ledger = await asyncio.to_thread(Ledger, earlier, folder, [])
        except DiskTrouble as error:
            raise StateError(f"cannot write to {folder}: {error}") from None
        with contextlib.closing(ledger.commits):
            heirs = _heirs(ledger, Catalogue(settings))
            client = await connect(settings.cluster, "sentinel move-in")
            try:
                await _upload(ledger, heirs, Layout(JetStream(client), settings))
            except (JetStreamError, Fenced) as error:
                raise StateError(
                    f"JetStream refused a write ({error}): stop the workers, and make room"
                ) from None
            finally:
                await client.close()
    return {name: ledger.pipelines[old].messages for name, old in heirs.items()}


def _heirs(ledger: Ledger, catalogue: Catalogue) -> dict[str, str]:
    heirs: dict[str, str] = {}
    for old, pipeline in ledger.pipelines.items():
        if pipeline.messages:
            name = heir_of(pipeline.settings, catalogue)
            if name is None or name in heirs:
                fix = "give them one of the same kind, message_time and name, with no stream_level"
                raise StateError(f"the workers have no stream for {old} ({pipeline.settings.topic}): {fix}")
            heirs[name] = old
    return heirs


async def _upload(ledger: Ledger, heirs: dict[str, str], layout: Layout) -> None:
    await layout.open(ledger.instance)
    board = Board(layout, "")
    await board.refresh()
    if layout.instance != ledger.instance or board.heartbeats or (await layout.jet.span(layout.commits)).last:
        fix = "move the state in before the first worker starts, or use another cluster.name"
        raise StateError(
            f"workers named {layout.settings.cluster.name} already have a state of their own: {fix}"
        )

    async def afresh(name: str, lease: Lease) -> Archive:
        held = await board.swap(name, lease, board.leases[name].revision if name in board.leases else 0)
        return Archive(layout, board, name, held)

    filters, receipts = sorted(ledger.commits.subscriptions()), list(ledger.receipts)[-_RECEIPTS:]
    await afresh(INTAKE, Lease(filters=tuple(filters), receipts=tuple(receipts)))
    journal_id = (await layout.jet.span(layout.journal)).description
    for name, old in heirs.items():
        state = StreamState(name, layout.settings, layout.instance, Tally(journal_id, 0))
        state.take_up(ledger.pipelines[old].save())
        if layout.settings.publish.enabled:
            # What the daemon had yet to publish goes with the first stream.
            waiting = msgspec.msgpack.decode(ledger.outbox.save().tobytes(), type=list[Held])
            state.outbox.add(1, [publication for _, publication in waiting])
            ledger.outbox.clear()
        await (await afresh(name, Lease())).write(state.save(), 0)
