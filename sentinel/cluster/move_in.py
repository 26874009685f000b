"""Moving a single daemon's state in: each stream's learning, and the daemon's session at the broker."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sentinel.cluster.leases import INTAKE, HeldLease, Lease, LeaseTable
from sentinel.config.catalogue import Catalogue, narrowed
from sentinel.config.remembered import recalled
from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.pipeline.stream import Pipeline
from sentinel.runtime.loop import ServiceLoop
from sentinel.runtime.migration import load_into
from sentinel.runtime.offline import opened_copy
from sentinel.runtime.outbox import encoded
from sentinel.runtime.state import RuntimeState
from sentinel.storage.folder import DiskTrouble, StateError, locked
from sentinel.storage.interface import Fenced
from sentinel.storage.local.journal import SqliteJournal
from sentinel.storage.local.snapshots import SnapshotFiles, snapshot_files
from sentinel.storage.nats.connection import connect
from sentinel.storage.nats.jetstream import JetStream, JetStreamError
from sentinel.storage.nats.journal import Offsets
from sentinel.storage.nats.namespace import Namespace
from sentinel.storage.nats.snapshots import SnapshotObjects

# Far more than a daemon has journaled and not yet acknowledged, and few enough for a lease.
_RECEIPTS = 8192


def successor_of(old: StreamSettings, catalogue: Catalogue) -> str | None:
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
    """Return each stream's count of records. It may be run again after a failure. Raises `StateError`."""
    if not snapshot_files(folder):
        raise StateError(f"{folder} holds no daemon's state: give --state the daemon's folder")
    with locked(folder):
        earlier = recalled((SnapshotFiles(folder).peek() or {})["settings"], settings)
        async with opened_copy(earlier, folder) as (loop, journal):
            successors = _successors(loop.pipelines, Catalogue(settings))
            client = await connect(settings.cluster, "sentinel move-in")
            try:
                await _upload(loop, journal, successors, Namespace(JetStream(client), settings))
            except (JetStreamError, Fenced, DiskTrouble) as error:
                raise StateError(
                    f"JetStream refused a write ({error}): stop the workers, and make room"
                ) from None
            finally:
                await client.close()
    return {name: int(loop.pipelines[old].engine.verdicts.sum()) for name, old in successors.items()}


def _successors(pipelines: Mapping[str, Pipeline], catalogue: Catalogue) -> dict[str, str]:
    successors: dict[str, str] = {}
    for old, pipeline in pipelines.items():
        if pipeline.has_state:
            name = successor_of(pipeline.settings, catalogue)
            if name is None or name in successors:
                fix = "give them one of the same kind, message_time and name, with no stream_level"
                raise StateError(f"the workers have no stream for {old} ({pipeline.settings.topic}): {fix}")
            successors[name] = old
    return successors


async def _upload(
    loop: ServiceLoop, journal: SqliteJournal, successors: dict[str, str], namespace: Namespace
) -> None:
    await namespace.open(journal.instance)
    table = LeaseTable(namespace, "")
    await table.refresh()
    if (
        namespace.instance != journal.instance
        or table.heartbeats
        or (await namespace.jet.span(namespace.commits)).last
    ):
        fix = "move the state in before the first worker starts, or use another cluster.name"
        raise StateError(
            f"workers named {namespace.settings.cluster.name} already have a state of their own: {fix}"
        )

    async def afresh(name: str, lease: Lease) -> HeldLease:
        revision = table.leases[name].revision if name in table.leases else 0
        return HeldLease(table, name, await table.swap(name, lease, revision))

    filters, receipts = sorted(journal.commits.subscriptions()), list(journal.end.receipts)[-_RECEIPTS:]
    await afresh(INTAKE, Lease(filters=tuple(filters), receipts=tuple(receipts)))
    offsets = msgspec.to_builtins(Offsets((await namespace.jet.span(namespace.journal)).description, 0))
    # What the daemon had yet to publish goes with the first stream.
    waiting = [(1, publication) for _, publication in loop.delivery.outbox.queued()]
    for name, old in successors.items():
        # Under the daemon's way of publishing, so that the first owner brings the retained states in line.
        settings = narrowed(replace(namespace.settings, publish=loop.settings.publish), name)
        assert settings
        state = RuntimeState(settings, namespace.instance)
        load_into(state.pipelines[name], loop.pipelines[old].save())
        saved = state.save() | {"outbox": encoded(waiting), "offsets": offsets, "commit_sequence": 0}
        await SnapshotObjects(namespace, await afresh(name, Lease())).write(saved)
        waiting = []
