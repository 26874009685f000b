"""One worker's share of the leases: taking, giving back and losing them, and running a task for each."""

import asyncio
import contextlib
import hashlib
import random
import time
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import msgspec
from msgspec.structs import replace

from sentinel.cluster.lease_task import LeaseTask
from sentinel.cluster.leases import INTAKE, Heartbeat, HeldLease, LeaseTable
from sentinel.cluster.metrics import lease_measures
from sentinel.cluster.owner import Owner
from sentinel.cluster.relay import Relay
from sentinel.cluster.sharing import surplus
from sentinel.config.catalogue import Catalogue
from sentinel.config.remembered import remembered
from sentinel.mqtt.session import Session
from sentinel.records import Measure
from sentinel.runtime.judging_thread import JudgingThread
from sentinel.runtime.metrics import session_measures
from sentinel.runtime.state import Observer
from sentinel.storage.interface import Fenced
from sentinel.storage.nats.namespace import Namespace
from sentinel.tasks import end_tasks
from sentinel.telemetry.logs import log

_MOST_WARNINGS = 5


class Coordinator:
    def __init__(
        self, namespace: Namespace, worker: str, url: str, thread: JudgingThread, observers: list[Observer]
    ) -> None:
        self.namespace = namespace
        self.table = LeaseTable(namespace, worker)
        self.lease_tasks: dict[str, LeaseTask] = {}
        self.leaving = self.compiling = False
        self._worker = worker
        self._url = url
        self._observers = observers
        self._catalogue = Catalogue(namespace.settings)
        self._fingerprint = hashlib.sha256(msgspec.json.encode(remembered(namespace.settings))).hexdigest()[
            :16
        ]
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self.thread = thread
        self._taken = self._lost = 0
        self._intake_worked_at = self._avoid_intake_until = 0.0

    @property
    def owners(self) -> dict[str, Owner]:
        return {
            name: lease_task for name, lease_task in self.lease_tasks.items() if isinstance(lease_task, Owner)
        }

    @property
    def sessions(self) -> list[Session]:
        return [each.client.session for each in self.lease_tasks.values() if each.client]

    def problems(self) -> list[str | None]:
        """Nobody is ready while no worker takes messages in, so that none is sent too early."""
        taking = self.table.owner_of(INTAKE)
        listening = INTAKE in self.lease_tasks or (taking and self.table.heartbeats[taking].listening)
        waiting = None if listening else "no worker is subscribed at the broker"
        compiling = "compiling" if self.compiling else None
        return [compiling, *(lease_task.problem() for lease_task in self.lease_tasks.values()), waiting]

    def streams(self) -> list[str]:
        """All that these settings make, wherever they run."""
        return sorted(name for name in self.table.leases if self._catalogue.settings_of(name))

    async def join(self) -> None:
        await self.table.refresh()
        first = (await self.namespace.jet.span(self.namespace.journal)).first
        for name in (INTAKE, *self._catalogue.whole):
            await self.table.register(name, first - 1)
        await self._send_heartbeat()

    async def run(self) -> None:
        """Until `leaving` is set and every lease is given back."""
        try:
            while not self.leaving or self.lease_tasks:
                await self._withdraw_while_stuck()
                await self._send_heartbeat()
                await self._end_finished()
                await self._share()
                await asyncio.sleep(self.table.heartbeat_seconds / (5 if self.leaving else 1))
            await self._send_heartbeat()
        finally:
            await end_tasks(self._tasks.values())

    def stream_owners(self) -> list[dict[str, Any]]:
        """Who owns each stream, and how far behind it is."""
        rows = []
        for name in self.streams():
            owner = self.table.owner_of(name)
            url, progress = self.table.heartbeats[owner].url if owner else "", self.table.progress_of(name)
            shown = {key: getattr(progress, key) for key in ("behind", "behind_seconds", "gaps")}
            rows.append({"stream": name, "owner": owner, **shown, "url": url or None})
        return rows

    def limits(self) -> list[dict[str, Any]]:
        """The limits of the intake that have acted of late, whichever worker holds it."""
        relaying = self.table.owner_of(INTAKE)
        return self.table.heartbeats[relaying].limits if relaying else []

    def warnings(self) -> list[str]:
        """Those of every live worker."""
        return sorted({warning for each in self._live().values() for warning in each.warnings})

    def measures(self) -> Iterator[Measure]:
        table, streams = self.table, self.streams()
        unowned = sum(table.owner_of(name) is None for name in streams)
        yield Measure("cluster_workers", "Live workers, as this one sees them.", len(self._live()))
        yield Measure("cluster_streams_owned", "Streams that this worker holds.", len(self.owners))
        yield Measure(
            "cluster_intake_held", "Whether this worker holds the intake.", INTAKE in self.lease_tasks
        )
        yield Measure("cluster_streams_unowned", "Streams that no live worker holds.", unowned)
        yield Measure("cluster_leases_taken_total", "Leases that this worker took.", self._taken)
        yield Measure("cluster_leases_lost_total", "Leases that were taken from this worker.", self._lost)
        about = "Times that a new stream was refused for cluster.max_streams."
        yield Measure("cluster_streams_refused_total", about, table.streams_refused)
        yield from session_measures(self.sessions)
        yield from lease_measures(self.lease_tasks.values(), self.namespace.settings, table.now_ns)

    def _live(self) -> dict[str, Heartbeat]:
        heartbeats = self.table.heartbeats.items()
        return {
            worker: each for worker, each in heartbeats if self.table.is_alive(worker) and not each.leaving
        }

    async def _send_heartbeat(self) -> None:
        progress = {name: owner.progress(self.table.now_ns) for name, owner in self.owners.items()}
        relay = self.lease_tasks.get(INTAKE)
        listening = relay is not None and not relay.problem()
        limits = relay.admission.refusals.recent(time.time_ns()) if isinstance(relay, Relay) else []
        drops = relay.receiver.intake.drops.warnings() if isinstance(relay, Relay) and relay.receiver else ()
        refusals = (each.loop.warnings() for each in self.owners.values())
        warnings = list(islice(chain(drops, *refusals), _MOST_WARNINGS))
        heartbeat = Heartbeat(self._fingerprint, self._url, self.leaving, listening, progress, limits)
        await self.table.send_heartbeat(replace(heartbeat, warnings=warnings, compiling=self.compiling))

    async def _end_finished(self) -> None:
        for name, task in list(self._tasks.items()):
            if task.done():
                del self._tasks[name]
                ended = self.lease_tasks.pop(name)
                if not task.cancelled():
                    task.result()
                if isinstance(ended, Owner) and name not in self.table.leases:
                    await ended.clear_removed()
            elif name not in self.table.leases:
                task.cancel()
            elif self.table.leases[name].lease.owner not in (self._worker, ""):
                if not (self.lease_tasks[name].stopping.is_set() or task.cancelling()):
                    self._note_loss(name)
                # At each heartbeat, since nats-py can drop a cancellation.
                task.cancel()

    async def _withdraw_while_stuck(self) -> None:
        """With no heartbeat, the leases lapse."""
        if self.thread.stuck:
            log.error("worker_hangs", effect="others take its streams", fix="please report this as a bug")
        while self.thread.stuck:  # noqa: ASYNC110
            await asyncio.sleep(self.table.heartbeat_seconds)

    async def _share(self) -> None:
        table = self.table
        if self.leaving:
            for lease_task in self.lease_tasks.values():
                lease_task.stopping.set()
            return
        await self._manage_intake()
        if self.compiling:
            return
        able = {worker: each for worker, each in self._live().items() if not each.compiling}
        peers = {worker for worker, each in able.items() if each.fingerprint == self._fingerprint}
        owners = {name: table.owner_of(name) for name in self.streams()}
        # A lease in this worker's name with nothing running was left by a write that had no clear outcome.
        owners |= {
            name: None
            for name, owner in owners.items()
            if owner == self._worker and name not in self.lease_tasks
        }
        extra = surplus(self._worker, peers | {self._worker}, owners)
        free = [name for name, owner in owners.items() if owner is None and name not in self.lease_tasks]
        # In a random order, so that workers seldom reach for the same one.
        for name in random.sample(free, len(free)):
            if extra < 0:
                extra += await self._take(name)
        # Those that are on their way out count first, and then the smallest states move.
        held = sorted(
            self.owners.values(), key=lambda owner: (not owner.stopping.is_set(), owner.snapshots.bytes)
        )
        for owner in held[: max(extra, 0)]:
            owner.stopping.set()

    async def _manage_intake(self) -> None:
        """Take it when it is free. One who cannot reach the broker lets another try."""
        now, timeout_after = time.monotonic(), self.namespace.settings.cluster.lease_seconds
        if (lease_task := self.lease_tasks.get(INTAKE)) is None:
            free = self.table.owner_of(INTAKE) in (None, self._worker)
            if free and now >= self._avoid_intake_until and await self._take(INTAKE):
                self._intake_worked_at = now
        elif lease_task.client is None or lease_task.client.session.connection:
            self._intake_worked_at = now
        elif now - self._intake_worked_at > timeout_after and len(self._live()) > 1:
            self._avoid_intake_until = now + timeout_after
            lease_task.stopping.set()

    async def _take(self, name: str) -> bool:
        if name not in self.table.leases:
            return False
        try:
            held = await self.table.take(name)
        except Fenced:
            return False
        self._taken += 1
        self.lease_tasks[name] = lease_task = self._task_for(name, held)
        self._tasks[name] = asyncio.create_task(self._hold(lease_task), name=f"lease {name}")
        return True

    def _task_for(self, name: str, held: HeldLease) -> LeaseTask:
        if name == INTAKE:
            return Relay(self.namespace, self.table, held)
        return Owner(self.namespace, held, self.thread, self._observers)

    async def _hold(self, lease_task: LeaseTask) -> None:
        try:
            await lease_task.run()
        except Fenced:
            # The relay fences out the owner of a stream that it removes, which is no loss.
            await self.table.refresh()
            if lease_task.name in self.table.leases:
                self._note_loss(lease_task.name)
            return
        with contextlib.suppress(Fenced):
            await lease_task.held.update(owner="")
            log.info("lease_given_back", stream=lease_task.name.lstrip("\0"))

    def _note_loss(self, name: str) -> None:
        self._lost += 1
        log.warning("lease_lost", stream=name.lstrip("\0"), cause="this worker was not heard in time")
