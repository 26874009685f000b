"""The owner of one stream: it fences out every earlier owner, and runs the service loop on JetStream."""

import asyncio
from collections.abc import Sequence

from sentinel.cluster.lease_task import LeaseTask
from sentinel.cluster.leases import HeldLease, StreamProgress
from sentinel.cluster.orders import Request, keep_answering
from sentinel.cluster.publisher import FencedPublisher
from sentinel.config.catalogue import narrowed
from sentinel.notify.notifier import Notifier
from sentinel.pipeline.stream import Pipeline
from sentinel.records import SECOND_NS
from sentinel.runtime.judging_thread import JudgingThread
from sentinel.runtime.loop import ServiceLoop
from sentinel.runtime.state import Observer
from sentinel.storage.nats.journal import JetStreamJournal
from sentinel.storage.nats.ledger import LedgerRecords
from sentinel.storage.nats.namespace import Namespace
from sentinel.storage.nats.removal import clear_stream
from sentinel.storage.nats.snapshots import SnapshotObjects
from sentinel.tasks import together
from sentinel.telemetry.logs import log


class Owner(LeaseTask):
    def __init__(
        self, namespace: Namespace, held: HeldLease, thread: JudgingThread, observers: Sequence[Observer]
    ) -> None:
        super().__init__(held)
        settings = narrowed(namespace.settings, self.name)
        assert settings
        self.snapshots = SnapshotObjects(namespace, held)
        self.journal = JetStreamJournal(namespace, settings, held.epoch, held.lease.begins_after)
        ledger = LedgerRecords(namespace, self.name, held.epoch)
        notifier = Notifier(settings, ledger) if settings.notify.enabled else None
        self.loop = ServiceLoop(
            settings, self.journal, self.snapshots, thread, self.stopping, observers, notifier
        )
        self._namespace, self._thread = namespace, thread
        # Whether `stream_level` made it.
        self._split = all(each.key != self.name for each in namespace.settings.streams)

    @property
    def pipeline(self) -> Pipeline | None:
        """None until it is restored."""
        return self.loop.pipelines.get(self.name)

    def problem(self) -> str | None:
        if unsaved := self.loop.checkpoints.problem:
            return f"cannot save the stream {self.name}: {unsaved}"
        return super().problem() or (None if self.pipeline else f"restoring the stream {self.name}")

    def progress(self, now_ns: int) -> StreamProgress:
        """`now_ns` is JetStream's time. A heartbeat cannot wait for a step, so this reads beside one."""
        if (pipeline := self.pipeline) is None:
            return StreamProgress()
        journal, behind = self.journal, self.journal.reader.behind
        late_ns = max(now_ns - journal.latest_ns, 0) if behind and journal.latest_ns else 0
        return StreamProgress(
            behind,
            round(late_ns / SECOND_NS, 1),
            journal.offsets.gaps,
            journal.offsets.position,
            pipeline.engine.judge.quota.used,
            pipeline.last_message_ns,
            unproven=self._split and not self._has_findings(),
        )

    async def perform(self) -> None:
        loop = self.loop
        try:
            await self.journal.chain.claim()
            await loop.restore()
            self.failure = None
            log.info("stream_taken", stream=self.name, messages=loop.pipelines[self.name].messages)
            orders = keep_answering(self._namespace, self.name, self._carry_out)
            await together(self._judge(), self._keep_publishing(), orders)
        finally:
            self.client, loop.restored = None, False
            await loop.checkpoints.abandon()
            await self.journal.close()

    async def clear_removed(self) -> None:
        """Call it once `run` has ended, and only if the stream was removed."""
        await self.snapshots.delete_last_upload()
        await clear_stream(self._namespace, self.name, self.held.epoch)

    async def _judge(self) -> None:
        await self.loop.notifying(self.loop.run())
        await self.loop.delivery.finish()
        await self.loop.checkpoints.take()

    async def _keep_publishing(self) -> None:
        """Any topic can make a stream, so such a stream connects only once it has something to publish."""
        if not self.loop.settings.publish.enabled:
            return
        while self._split and not self._has_findings():  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        publisher = self.client = FencedPublisher(self._namespace, self.name, self.loop.delivery)
        await together(publisher.keep_connected(), publisher.keep_fencing(self.journal.chain))

    async def _carry_out(self, request: Request) -> bool:
        """Whether the stream has the source."""
        action = request.action
        while True:
            async with self._thread.lock:
                # Only a restored stream can tell a repeated order, or an unknown source.
                if self.pipeline:
                    if self.journal.has_order(request.id):
                        return True
                    if not self.pipeline.engine.knows(action) or self.pipeline.engine.objection(action):
                        return False
                    break
            await asyncio.sleep(0.1)
        await self.loop.carry_out(self.journal.add_order(request.id, action))
        log.info("action", verb=action.verb, source=action.source, fleet=action.fleet, stream=self.name)
        return True

    def _has_findings(self) -> bool:
        """Whether it has anything to publish, or a source that is past learning."""
        tables = list(self.pipeline.engine.judge.tables.values()) if self.pipeline else []
        return bool(len(self.loop.delivery.outbox)) or any(own.trust["announced"].any() for own in tables)
